//! Who holds what, and who is waiting.

use std::collections::BTreeSet;

use swarm_api::{
    Result,
    v1::{ListReservationsRequest, ListReservationsResponse, Waiter},
};

use crate::{
    page::{self, Page},
    project::View,
    work::Work,
};

type Ids<'a> = Box<dyn Iterator<Item = u64> + 'a>;

impl<'a> View<'a> {
    pub fn list_reservations(
        self,
        request: &ListReservationsRequest,
    ) -> Result<ListReservationsResponse> {
        // A token is the hold to go on with, or else the waiter.
        let [hold_from, waiter_from] = page::parse_token(&request.page_token)?;
        let hold_from = if waiter_from == 0 { hold_from } else { u64::MAX };
        let (holds, waiters) = self.overlapping(request, hold_from, waiter_from)?;
        let agent = self.project.agents.find(&request.agent).map(|id| self.project.agents.name(id));
        let wanted = |(its_agent, its_cell): (&str, &str)| {
            (request.agent.is_empty() || agent == Some(its_agent))
                && (request.cell.is_empty() || request.cell == its_cell)
        };
        let (mut page, mut response) =
            (Page::new(request.limit), ListReservationsResponse::default());
        for id in holds {
            if !page.has_room() {
                response.next_page_token = page::token([id, 0]);
                return Ok(response);
            }
            if wanted(self.names_of(self.project.holds[id].owner())) {
                page.add(&mut response.holds, self.hold(id));
            }
        }
        for id in waiters {
            if !page.has_room() {
                response.next_page_token = page::token([0, id]);
                break;
            }
            let record = &self.project.queue[id].record;
            if wanted((&record.waiter.agent, &record.waiter.cell)) {
                let expires_at_ms = self.now.wall_of(record.deadline);
                page.add(&mut response.waiters, Waiter { expires_at_ms, ..record.waiter.clone() });
            }
        }
        Ok(response)
    }

    /// The holds and the waiters that overlap the request's files, or all if it names none.
    fn overlapping(
        self,
        request: &ListReservationsRequest,
        hold_from: u64,
        waiter_from: u64,
    ) -> Result<(Ids<'a>, Ids<'a>)> {
        let (holds, queue, mut work) = (&self.project.holds, &self.project.queue, Work::new());
        let patterns = work.parse_files(request.files.as_ref())?;
        if patterns.is_empty() {
            let holds = holds.rows.range(hold_from..).map(|(id, _)| *id);
            let waiters = queue.rows.range(waiter_from..).map(|(id, _)| *id);
            return Ok((Box::new(holds), Box::new(waiters)));
        }
        let (mut held, mut awaited) = (BTreeSet::new(), BTreeSet::new());
        for pattern in &patterns {
            for id in work.candidates(&holds.by_pattern, pattern)? {
                if id >= hold_from && work.overlap(pattern, &holds[id].pattern)?.is_some() {
                    held.insert(id);
                }
            }
            for (id, place) in work.candidates(&queue.by_pattern, pattern)? {
                if id >= waiter_from && work.overlap(pattern, &queue[id].patterns[place])?.is_some()
                {
                    awaited.insert(id);
                }
            }
        }
        Ok((Box::new(held.into_iter()), Box::new(awaited.into_iter())))
    }
}
