//! When each presence runs out, as one leader sees it. The caller supplies the time.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

/// How often the leader looks for silent presences.
pub const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// The most time between two sweeps that counts as silence. For the rest, it was the leader that
/// was paused or without a quorum, and heartbeats could not have been answered.
const MAX_COUNTED_GAP: Duration = Duration::from_millis(250);
/// After a gap this long clients may have gone elsewhere, so all get their full timeout again.
const OUTAGE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Roster {
    term: u64,
    /// A presence that is not here yet gets its full timeout from the next sweep.
    leases: BTreeMap<u64, Lease>,
    last_sweep: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lease {
    Until(Instant),
    /// Its expiry has been proposed and may commit at any time, so nothing renews it in this term.
    Doomed,
}

impl Roster {
    /// The roster of `term`, which begins empty, unless a later term has begun.
    pub fn of_term(&mut self, term: u64) -> Option<&mut Self> {
        if term > self.term {
            *self = Self { term, ..Self::default() };
        }
        (term == self.term).then_some(self)
    }

    pub fn renew(&mut self, id: u64, until: Instant) {
        if let Lease::Until(deadline) = self.leases.entry(id).or_insert(Lease::Until(until)) {
            *deadline = until.max(*deadline);
        }
    }

    pub fn is_doomed(&self, id: u64) -> bool {
        self.leases.get(&id) == Some(&Lease::Doomed)
    }

    /// Takes the open presences with their timeouts, just after a quorum has confirmed the term.
    /// Returns those to expire, including any whose expiry has been proposed in vain.
    pub fn sweep(&mut self, now: Instant, open: impl Iterator<Item = (u64, Duration)>) -> Vec<u64> {
        let gap = self.last_sweep.replace(now).map_or(OUTAGE, |last| now - last);
        let lease = |(id, timeout)| {
            let deadline = match self.leases.get(&id) {
                Some(Lease::Doomed) => return (id, Lease::Doomed),
                Some(Lease::Until(deadline)) if gap < OUTAGE => {
                    (*deadline + gap.saturating_sub(MAX_COUNTED_GAP)).min(now + timeout)
                }
                _ => now + timeout,
            };
            (id, if deadline <= now { Lease::Doomed } else { Lease::Until(deadline) })
        };
        self.leases = open.map(lease).collect();
        let doomed = self.leases.iter().filter(|(_, lease)| **lease == Lease::Doomed);
        doomed.map(|(id, _)| *id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(1);

    /// Sweeps one presence at the usual pace from `start`, and tells when it is doomed.
    fn doomed_after(roster: &mut Roster, start: Instant) -> Duration {
        let mut waits = (0..100).map(|sweeps| SWEEP_INTERVAL * sweeps);
        waits.find(|wait| sweep(roster, start + *wait)).unwrap()
    }

    fn sweep(roster: &mut Roster, now: Instant) -> bool {
        roster.sweep(now, [(7, TIMEOUT)].into_iter()) == [7]
    }

    #[test]
    fn a_doomed_presence_stays_doomed_for_the_term_and_no_longer() {
        let (mut roster, start) = (Roster::default(), Instant::now());
        assert_eq!(doomed_after(roster.of_term(1).unwrap(), start), TIMEOUT);
        roster.renew(7, start + 100 * TIMEOUT);
        assert!(roster.is_doomed(7) && sweep(&mut roster, start + 10 * TIMEOUT));
        assert_eq!(doomed_after(roster.of_term(2).unwrap(), start + 11 * TIMEOUT), TIMEOUT);
        assert!(roster.of_term(1).is_none());
    }

    #[test]
    fn a_heartbeat_keeps_a_presence_for_its_timeout() {
        let (mut roster, start) = (Roster::default(), Instant::now());
        (0..9).for_each(|sweeps| assert!(!sweep(&mut roster, start + SWEEP_INTERVAL * sweeps)));
        let heard = start + SWEEP_INTERVAL * 9;
        roster.renew(7, heard + TIMEOUT);
        assert_eq!(doomed_after(&mut roster, heard), TIMEOUT);
    }

    #[test]
    fn the_leaders_own_pause_is_not_silence() {
        for (pause_ms, left_ms) in [(1500, 800), (60_000, 1000)] {
            let (mut roster, start) = (Roster::default(), Instant::now());
            sweep(&mut roster, start);
            let woken = start + Duration::from_millis(pause_ms);
            assert_eq!(doomed_after(&mut roster, woken), Duration::from_millis(left_ms));
        }
    }
}
