//! Pushing the event history to those who wait on it.

mod feed;
mod wait;
mod watch;

pub use feed::Feed;
pub use wait::await_reservation;
pub use watch::watch;
