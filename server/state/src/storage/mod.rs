//! How state lies in an ordered key-value store.

mod key;
mod records;
mod table;

use std::fmt;

pub(crate) use key::{Key, Tag};
pub(crate) use records::Records;
pub(crate) use table::{Row, Table};

/// A key, with its new value or `None` to delete it.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

/// Stored data cannot be read. The node must stop, since it can no longer agree with the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(pub String);

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Fault {}

/// Reads the store to which [`crate::State::take_changes`] is written.
pub trait Disk: Send + Sync {
    /// The value of `key`.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Fault>;

    /// Visits the keys in `from..to`, in either order, until `visit` returns false.
    fn scan(
        &self,
        from: &[u8],
        to: &[u8],
        backward: bool,
        visit: &mut dyn FnMut(&[u8], &[u8]) -> bool,
    ) -> Result<(), Fault>;
}
