//! Pauses between tries.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;

/// Pauses that double from `first` up to `longest`.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The pause after so many failures in a row. Up to half is taken off at random, so that
    /// clients which failed together do not return together.
    pub fn pause(self, failures: u32, rng: &mut StdRng) -> Duration {
        let Some(doublings) = failures.checked_sub(1) else { return Duration::ZERO };
        let full = self.first.saturating_mul(2u32.saturating_pow(doublings)).min(self.longest);
        full.mul_f64(rng.random_range(0.5..=1.0))
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn pauses_grow_within_their_bounds() {
        let backoff = Backoff { first: Duration::from_millis(20), longest: Duration::from_secs(1) };
        let mut rng = StdRng::seed_from_u64(1);
        for (failures, full_ms) in [(0, 0), (1, 20), (3, 80), (7, 1000), (u32::MAX, 1000)] {
            let pause_ms = backoff.pause(failures, &mut rng).as_millis();
            assert!((full_ms / 2..=full_ms).contains(&pause_ms), "{failures}: {pause_ms}");
        }
    }
}
