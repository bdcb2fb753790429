//! Trying several addresses at once, so that a silent one cannot hide one that works.

use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::{FuturesUnordered, StreamExt};
use rand::SeedableRng;
use rand::rngs::StdRng;
use swarm_link::Address;
use tokio::time::{Instant, sleep, sleep_until};

use crate::backoff::Backoff;
use crate::fault::Fault;

/// One try at one address. It must do nothing until it is polled.
pub(crate) type Attempt<T> = BoxFuture<'static, Result<T, Fault>>;

/// How eager a [`Race`] is.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// The time before the first attempt.
    pub delay: Duration,
    /// The head start that each address has on the next, unless it fails sooner.
    pub stagger: Duration,
    /// The pauses between the attempts at one address.
    pub backoff: Backoff,
}

/// Attempts at each address, repeated until the race is dropped.
pub(crate) struct Race<T> {
    addresses: Vec<Address>,
    attempt: Box<dyn Fn(Address) -> Attempt<T> + Send>,
    pace: Pace,
    rng: StdRng,
    /// The failures so far of each address that has been started.
    failures: Vec<u32>,
    next_start_at: Instant,
    running: FuturesUnordered<BoxFuture<'static, (usize, Result<T, Fault>)>>,
}

impl<T: 'static> Race<T> {
    pub fn new(
        addresses: Vec<Address>,
        pace: Pace,
        rng: &mut StdRng,
        attempt: impl Fn(Address) -> Attempt<T> + Send + 'static,
    ) -> Self {
        Self {
            addresses,
            attempt: Box::new(attempt),
            pace,
            rng: StdRng::from_rng(rng),
            failures: Vec::new(),
            next_start_at: Instant::now() + pace.delay,
            running: FuturesUnordered::new(),
        }
    }

    /// The addresses tried so far.
    pub fn started(&self) -> &[Address] {
        &self.addresses[..self.failures.len()]
    }

    /// The next attempt to end. Cancel-safe.
    pub async fn next(&mut self) -> (Address, Result<T, Fault>) {
        loop {
            let more = self.failures.len() < self.addresses.len();
            // Even a timer that is already due costs a millisecond, which a hook cannot spare.
            if more && self.next_start_at <= Instant::now() {
                self.next_start_at = Instant::now() + self.pace.stagger;
                self.failures.push(0);
                self.start(self.failures.len() - 1);
                continue;
            }
            tokio::select! {
                biased;
                Some((index, result)) = self.running.next() => {
                    if result.is_err() {
                        self.failures[index] = self.failures[index].saturating_add(1);
                        self.next_start_at = Instant::now();
                        self.start(index);
                    }
                    return (self.addresses[index].clone(), result);
                }
                () = sleep_until(self.next_start_at), if more => {}
                else => std::future::pending().await,
            }
        }
    }

    fn start(&mut self, index: usize) {
        let pause = self.pace.backoff.pause(self.failures[index], &mut self.rng);
        let attempt = (self.attempt)(self.addresses[index].clone());
        self.running.push(Box::pin(async move {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            (index, attempt.await)
        }));
    }
}
