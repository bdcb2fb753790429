//! Telling a broken machine from a run of bad cells, as far as a worker can.

use std::collections::BTreeSet;
use std::time::Duration;

use swarm_api::limits::MAX_LABELS;

/// How many different cells may fail here in a row before the machine is the likelier cause.
const MAX_CELLS_BLAMED: usize = 2;
const FIRST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(5 * 60);

/// How one slot's recent jobs went.
#[derive(Debug, Default)]
pub(super) struct Health {
    /// The cells that have been charged with a doubtful failure since the last success.
    blamed: BTreeSet<String>,
    /// The jobs in a row that went wrong through no known fault of their cells.
    troubles: u32,
    /// Cells that were handed back. They wait their turn, lest one starve all those behind it.
    pub avoid: Vec<String>,
}

impl Health {
    pub fn succeeded(&mut self) {
        (self.blamed, self.troubles) = Default::default();
    }

    pub fn troubled(&mut self, cell: &str) {
        self.avoid.drain(..self.avoid.len().saturating_sub(MAX_LABELS - 1));
        self.avoid.push(cell.to_owned());
        self.troubles = self.troubles.saturating_add(1);
    }

    /// The job got as far as a fault that is the cell's.
    pub fn cell_failed(&mut self) {
        self.troubles = 0;
    }

    /// Whether a failure that could be either's is to count against the cell.
    pub fn blames(&mut self, cell: &str) -> bool {
        if self.blamed.len() < MAX_CELLS_BLAMED {
            self.blamed.insert(cell.to_owned());
        }
        self.blamed.contains(cell)
    }

    /// How long to leave jobs to other workers.
    pub fn rest(&self) -> Duration {
        match self.troubles.checked_sub(1) {
            Some(doublings) => LONGEST_REST.min(FIRST_REST * 2u32.pow(doublings.min(16))),
            None => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_third_cell_in_a_row_is_not_blamed_until_something_succeeds() {
        let mut health = Health::default();
        assert_eq!(["a", "b", "c", "a"].map(|cell| health.blames(cell)), [true, true, false, true]);
        health.succeeded();
        assert!(health.blames("c"));
    }

    #[test]
    fn rests_grow_to_their_limit() {
        let mut health = Health::default();
        assert_eq!(health.rest(), Duration::ZERO);
        health.troubled("a");
        assert_eq!(health.rest(), FIRST_REST);
        (0..100).for_each(|_| health.troubled("a"));
        assert_eq!((health.rest(), health.avoid.len()), (LONGEST_REST, MAX_LABELS));
    }
}
