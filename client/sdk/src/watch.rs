//! Following a project's history.

use std::collections::VecDeque;
use std::fmt;

use crate::driver::{Feed, Handle};
use crate::v1::{Event, EventFilter, WatchRequest, WatchResponse};
use crate::{Client, Result};

impl Client {
    /// Follows the events after the cursor `after`, or from now on. It returns once the watch is in
    /// place, so nothing that happens later is missed.
    pub async fn watch(&self, after: Option<u64>, filter: EventFilter) -> Result<Watch> {
        let request =
            WatchRequest { scope: Some(self.scope().clone()), after, filter: Some(filter) };
        let driver = self.shared.driver.clone();
        let mut feed = driver.watch(request.clone())?;
        let first = feed.first(self.deadline).await?;
        let cursor = after.unwrap_or(first.cursor);
        let (feed, events) = (Some(feed), VecDeque::new());
        let mut watch = Watch { driver, request, feed, events, cursor, received: cursor };
        watch.accept(first);
        Ok(watch)
    }
}

/// A project's events, in order and without gaps or repeats.
///
/// It resumes by itself on any node. A slow reader costs bounded memory, since the watch pauses
/// until the reader has caught up. Dropping it ends the watch.
pub struct Watch {
    driver: Handle,
    request: WatchRequest,
    feed: Option<Feed>,
    /// Received and not yet returned.
    events: VecDeque<Event>,
    cursor: u64,
    /// The history has been received up to here.
    received: u64,
}

impl Watch {
    /// The next event. Cancel-safe.
    ///
    /// It has no deadline, and waits while the cluster is out of reach. An error, such as
    /// `HISTORY_TRIMMED`, is one that waiting would not cure; calling again tries anew.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.events.pop_front() {
                self.cursor = if self.events.is_empty() { self.received } else { event.seq };
                return Ok(event);
            }
            let feed = match &mut self.feed {
                Some(feed) => feed,
                None => {
                    self.request.after = Some(self.received);
                    self.feed.insert(self.driver.watch(self.request.clone())?)
                }
            };
            match feed.next().await {
                Some(batch) => self.accept(batch?),
                None => self.feed = None,
            }
        }
    }

    /// Where a new watch would have to start to give just the events not yet returned.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    fn accept(&mut self, batch: WatchResponse) {
        self.events = batch.events.into();
        self.events.retain(|event| event.seq > self.received);
        self.received = self.received.max(batch.cursor);
        if self.events.is_empty() {
            self.cursor = self.received;
        }
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("cursor", &self.cursor).finish_non_exhaustive()
    }
}
