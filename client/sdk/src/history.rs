//! Reading a project's past events.

use swarm_api::limits::MAX_PAGE;

use crate::v1::{EventFilter, ListEventsRequest, ListEventsResponse};
use crate::{Client, ErrorCode, Result};

impl Client {
    /// The first `limit` events after the cursor `after` that pass `filter`.
    pub async fn events_after(
        &self,
        after: u64,
        filter: &EventFilter,
        limit: usize,
    ) -> Result<ListEventsResponse> {
        let mut all = ListEventsResponse { cursor: after, ..Default::default() };
        while all.events.len() < limit {
            let page = self.events_page(Some(all.cursor), filter, limit - all.events.len()).await?;
            all.events.extend(page.events);
            (all.cursor, all.latest) = (page.cursor, page.latest);
            if all.cursor >= all.latest {
                break;
            }
        }
        Ok(all)
    }

    /// The last `limit` events that pass `filter`, oldest first.
    pub async fn latest_events(
        &self,
        filter: &EventFilter,
        limit: usize,
    ) -> Result<ListEventsResponse> {
        let latest = self.events_page(None, &EventFilter::default(), 1).await?.latest;
        // The history reads only forwards, so look further and further back until enough pass.
        let mut reach = limit as u64;
        loop {
            let after = latest.checked_sub(reach);
            let found = match self.last_events_after(after, filter, limit).await {
                Err(error) if error.code() == ErrorCode::HistoryTrimmed => {
                    return self.last_events_after(None, filter, limit).await;
                }
                found => found?,
            };
            if after.is_none() || found.events.len() == limit {
                return Ok(found);
            }
            reach = reach.saturating_mul(8);
        }
    }

    async fn last_events_after(
        &self,
        after: Option<u64>,
        filter: &EventFilter,
        limit: usize,
    ) -> Result<ListEventsResponse> {
        let mut all = self.events_page(after, filter, MAX_PAGE).await?;
        loop {
            all.events.drain(..all.events.len().saturating_sub(limit));
            if all.cursor >= all.latest {
                all.latest = all.cursor;
                return Ok(all);
            }
            let page = self.events_page(Some(all.cursor), filter, MAX_PAGE).await?;
            all.events.extend(page.events);
            all.cursor = page.cursor;
        }
    }

    async fn events_page(
        &self,
        after: Option<u64>,
        filter: &EventFilter,
        limit: usize,
    ) -> Result<ListEventsResponse> {
        let (filter, limit) = (Some(filter.clone()), limit.min(MAX_PAGE) as u32);
        self.call(ListEventsRequest { scope: None, after, filter, limit }).await
    }
}
