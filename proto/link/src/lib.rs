//! How Swarm's programs reach each other: clock, network, certificates and TLS.

mod clock;

pub use clock::{Clock, SystemClock};
