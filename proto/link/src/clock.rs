//! Wall-clock time, injected so that a test or a simulation can set it.

use std::time::{SystemTime, UNIX_EPOCH};

/// A source of wall-clock time, which may jump in either direction.
///
/// Measure durations and deadlines with [`tokio::time`] instead: it is monotonic, and a
/// simulation controls it too.
pub trait Clock: Send + Sync + 'static {
    /// Milliseconds since the Unix epoch.
    fn wall_ms(&self) -> u64;
}

/// The operating system's clock. A time before the epoch reads as zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn wall_ms(&self) -> u64 {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        u64::try_from(elapsed.as_millis()).unwrap_or(u64::MAX)
    }
}
