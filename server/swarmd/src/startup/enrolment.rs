//! A new node's side of enrolment.

use std::path::Path;
use std::time::Duration;

use http::uri::PathAndQuery;
use swarm_api::v1::{self, EnrollRequest, EnrollResponse, ErrorCode, InviteCode};
use swarm_link::{Address, Fingerprint, Identity, NodeChains, PendingNode, connect_pinned};
use tokio::time::{Instant, sleep, timeout};
use tonic_prost::ProstCodec;

use crate::core::unavailable;
use crate::pb::NodeRecord;
use crate::{Config, Error};

/// How long a new node keeps trying while the cluster is unreachable or has no leader.
const ENROL_PATIENCE: Duration = Duration::from_secs(30);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Saves the node's certificates in `tls`, and completes `record`.
pub async fn enrol(
    config: &Config,
    invite: &InviteCode,
    tls: &Path,
    address: &Address,
    record: &mut NodeRecord,
) -> Result<Identity, Error> {
    let root = Fingerprint::try_from(&*invite.root_sha256);
    let root = root.map_err(|error| Error::Join(format!("the invite is damaged: {error}")))?;
    let pending = PendingNode::resume(tls)?;
    let request = EnrollRequest {
        secret: invite.secret.clone(),
        signing_request: pending.node_request().pem().into(),
        principal: String::new(),
        node_address: address.to_string(),
        issuer_signing_request: pending.issuer_request().pem().into(),
    };
    let response = ask_any(config, &invite.addresses, root, &request).await.map_err(|error| {
        Error::Join(match &*error.hint {
            "" => error.to_string(),
            _ if error.code() == ErrorCode::Unauthenticated => {
                format!("{error}; ask an admin for a new one (`swarm invite --node`)")
            }
            hint => format!("{error}; {hint}"),
        })
    })?;
    let chains = NodeChains { node: response.certificate_chain, issuer: response.issuer_chain };
    let identity = pending.finish(&chains, root)?;
    identity.save(tls)?;
    record.id = response.node_id;
    record.cluster_id = response.cluster_id;
    record.seeds = response.addresses;
    Ok(identity)
}

/// Tries each node in turn, since one may be down or unable to sign.
async fn ask_any(
    config: &Config,
    addresses: &[String],
    root: Fingerprint,
    request: &EnrollRequest,
) -> swarm_api::Result<EnrollResponse> {
    let deadline = Instant::now() + ENROL_PATIENCE;
    loop {
        let mut failures = Vec::new();
        for address in addresses {
            let answer = timeout(ATTEMPT_TIMEOUT, ask(config, address, root, request)).await;
            match answer.unwrap_or_else(|_| Err(unavailable(format!("{address} does not answer"))))
            {
                Err(error) if error.is_transient() => failures.push(error),
                Err(error) if error.code() == ErrorCode::FailedPrecondition => failures.push(error),
                decided => return decided,
            }
        }
        let causes: Vec<_> = failures.iter().map(v1::Error::to_string).collect();
        let causes = causes.join("; ");
        if Instant::now() >= deadline || !failures.iter().any(v1::Error::is_transient) {
            return Err(unavailable(causes).with_hint("the same command can be run again"));
        }
        tracing::warn!(causes, "cannot enrol yet");
        sleep(RETRY_PAUSE).await;
    }
}

async fn ask(
    config: &Config,
    address: &str,
    root: Fingerprint,
    request: &EnrollRequest,
) -> swarm_api::Result<EnrollResponse> {
    let unfit = |cause: String| v1::Error::new(ErrorCode::FailedPrecondition, cause);
    let address = address.parse::<Address>().map_err(|error| unfit(error.to_string()))?;
    let channel =
        connect_pinned(&address, root, config.network.clone(), config.clock.clone()).await;
    let channel = channel.map_err(|error| match error.is_unreachable() {
        true => unavailable(error),
        false => unfit(error.to_string()),
    })?;
    let mut grpc = tonic::client::Grpc::new(channel);
    grpc.ready().await.map_err(unavailable)?;
    let path = PathAndQuery::from_static("/swarm.v1.SwarmService/Enroll");
    let response = grpc.unary(tonic::Request::new(request.clone()), path, ProstCodec::default());
    response
        .await
        .map(tonic::Response::into_inner)
        .map_err(|status| v1::Error::from_status(&status))
}
