//! The cluster's own clock.

use std::sync::Arc;

use parking_lot::Mutex;
use swarm_link::Clock;
use tokio::time::Instant;

/// A moment, as the leader stamps it on an entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Time {
    /// Milliseconds since the Unix epoch, for showing to people. It may jump either way.
    pub wall_ms: u64,
    /// The cluster's monotonic clock, for deadlines. Along the log it never goes back and never
    /// gains on real time. It loses a little at a change of leader, and stands still while the
    /// node that next leads is down.
    pub clock_ms: u64,
}

/// Runs on from the last reading that this node learned from someone else.
///
/// A reading is learned after it was taken, so the clock can only lag. No two machines' clocks are
/// ever compared.
pub(crate) struct ClusterClock {
    wall: Arc<dyn Clock>,
    anchor: Mutex<Anchor>,
}

struct Anchor {
    clock_ms: u64,
    at: Instant,
    /// The term in which this node last stamped. Anchoring on those entries would lose the time
    /// that each took to commit, and could put a later stamp before an earlier one.
    own_term: Option<u64>,
}

impl Anchor {
    fn new(clock_ms: u64) -> Self {
        Self { clock_ms, at: Instant::now(), own_term: None }
    }
}

impl ClusterClock {
    pub fn new(wall: Arc<dyn Clock>) -> Self {
        Self { wall, anchor: Mutex::new(Anchor::new(0)) }
    }

    pub fn now(&self) -> Time {
        let wall_ms = self.wall.wall_ms();
        let anchor = self.anchor.lock();
        Time { wall_ms, clock_ms: anchor.clock_ms + anchor.at.elapsed().as_millis() as u64 }
    }

    /// The caller leads in `term` and has applied all entries of earlier terms.
    pub fn stamp(&self, term: u64) -> Time {
        self.anchor.lock().own_term = Some(term);
        self.now()
    }

    /// Takes note of an entry that is being applied.
    pub fn observe(&self, term: u64, clock_ms: u64) {
        let mut anchor = self.anchor.lock();
        if anchor.own_term != Some(term) {
            *anchor = Anchor::new(clock_ms);
        }
    }

    /// Carries on from a reading that was stored with the state.
    pub fn resume(&self, clock_ms: u64) {
        *self.anchor.lock() = Anchor::new(clock_ms);
    }
}
