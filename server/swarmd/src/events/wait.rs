//! Waiting for a queued reservation.

use swarm_api::Result;
use swarm_api::v1::{AwaitReservationRequest, AwaitReservationResponse};

use crate::core::Core;

/// Returns once the wait is over. It is woken by the wait's own event, and never polls.
pub async fn await_reservation(
    core: &Core,
    principal: &str,
    request: &AwaitReservationRequest,
) -> Result<AwaitReservationResponse> {
    let project = request.scope.as_ref().map_or("", |scope| &scope.project);
    core.barrier().await?;
    loop {
        let time = core.time();
        let subscription = {
            let state = core.replica.read();
            if let Some(outcome) = state.wait_outcome(principal, request, time)? {
                return Ok(outcome);
            }
            core.replica.feed.follow_wait(project, state.latest_event(project), request.waiter_id)
        };
        if subscription.next().await.detached {
            core.rejoin().await?;
        }
    }
}
