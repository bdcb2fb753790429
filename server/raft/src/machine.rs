//! The state machine that the log drives.

use std::any::Any;
use std::fmt;

use bytes::Bytes;
use prost::Message;
use swarm_store::{Batch, Space};

use crate::{Fatal, Time};

/// A deterministic state machine that buffers its changes to [`Space::State`].
///
/// The calls come one at a time on a Tokio thread, while the machine's own readers may run beside
/// them. After an error the machine is not called again.
pub trait Machine: Send + Sync + 'static {
    /// The answer to one command. It is encoded only for a command that another node forwarded.
    type Reply: Message + Default + 'static;

    /// Applies the commands of one entry in order, and returns one reply for each.
    ///
    /// `index` rises with gaps, since some entries hold no commands. After a restart, the entries
    /// since the last flush that reached the disk are applied again.
    fn apply(&self, index: u64, time: Time, commands: &[Bytes]) -> Result<Vec<Self::Reply>, Fatal>;

    /// Roughly how much [`flush`](Self::flush) would write now. Asked after every entry.
    fn buffered_bytes(&self) -> usize;

    /// Empties the buffer into `write`, which must be called even if there are no changes.
    ///
    /// Hold the lock that readers take across the call, so that they find each record in the
    /// buffer or in storage. `write` does not wait for the disk.
    fn flush(&self, write: impl FnOnce(Changes) -> Result<(), Fatal>) -> Result<(), Fatal>;

    /// Under the readers' lock: calls `install`, which may replace the whole state space, then
    /// drops the buffer and all live state and loads them from storage.
    ///
    /// This is also the first call at start, so a new machine need load nothing itself.
    fn replace(&self, install: impl FnOnce() -> Result<(), Fatal>) -> Result<(), Fatal>;
}

/// Changes to [`Space::State`], which take effect together and in order.
#[derive(Debug, Default)]
pub struct Changes(pub(crate) Batch);

impl Changes {
    /// Sets the value under `key`.
    pub fn put(&mut self, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        self.0.put(Space::State, key, value);
    }

    /// Removes `key`, if it is there.
    pub fn delete(&mut self, key: impl Into<Bytes>) {
        self.0.delete(Space::State, key);
    }

    /// Removes the keys from `start` up to, but not including, `end`.
    pub fn delete_range(&mut self, start: impl Into<Bytes>, end: impl Into<Bytes>) {
        self.0.delete_range(Space::State, start, end);
    }
}

/// A [`Machine`] without its type, so that openraft is compiled once, in this crate.
pub(crate) trait AnyMachine: Send + Sync {
    fn apply(&self, index: u64, time: Time, commands: &[Bytes]) -> Result<Replies, Fatal>;
    fn buffered_bytes(&self) -> usize;
    fn flush(&self, write: &mut dyn FnMut(Changes) -> Result<(), Fatal>) -> Result<(), Fatal>;
    fn replace(&self, install: &mut dyn FnMut() -> Result<(), Fatal>) -> Result<(), Fatal>;
}

impl<M: Machine> AnyMachine for M {
    fn apply(&self, index: u64, time: Time, commands: &[Bytes]) -> Result<Replies, Fatal> {
        let replies = Machine::apply(self, index, time, commands)?;
        assert_eq!(replies.len(), commands.len(), "a machine must answer each command once");
        Ok(Box::new(replies))
    }

    fn buffered_bytes(&self) -> usize {
        Machine::buffered_bytes(self)
    }

    fn flush(&self, write: &mut dyn FnMut(Changes) -> Result<(), Fatal>) -> Result<(), Fatal> {
        Machine::flush(self, write)
    }

    fn replace(&self, install: &mut dyn FnMut() -> Result<(), Fatal>) -> Result<(), Fatal> {
        Machine::replace(self, install)
    }
}

/// The `Vec<Machine::Reply>` of one entry.
pub(crate) type Replies = Box<dyn AnyReplies>;

pub(crate) trait AnyReplies: Any + Send + Sync {
    fn encode_each(&self) -> Vec<Bytes>;
}

impl<R: Message + 'static> AnyReplies for Vec<R> {
    fn encode_each(&self) -> Vec<Bytes> {
        self.iter().map(|reply| reply.encode_to_vec().into()).collect()
    }
}

impl fmt::Debug for dyn AnyReplies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("replies")
    }
}
