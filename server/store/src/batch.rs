//! Changes that are written together.

use bytes::Bytes;

use crate::Space;

/// Changes that take effect together, in the order in which they were added.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    pub(crate) changes: Vec<(Space, Change)>,
}

#[derive(Debug, Clone)]
pub(crate) enum Change {
    Put { key: Bytes, value: Bytes },
    Delete { key: Bytes },
    // `start` is below `end`, since RocksDB stops all writes after an inverted range.
    DeleteRange { start: Bytes, end: Bytes },
    Clear,
}

impl Batch {
    /// Returns an empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the value under `key`.
    pub fn put(&mut self, space: Space, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        self.changes.push((space, Change::Put { key: key.into(), value: value.into() }));
    }

    /// Removes `key`, if it is there.
    pub fn delete(&mut self, space: Space, key: impl Into<Bytes>) {
        self.changes.push((space, Change::Delete { key: key.into() }));
    }

    /// Removes the keys from `start` up to, but not including, `end`.
    pub fn delete_range(&mut self, space: Space, start: impl Into<Bytes>, end: impl Into<Bytes>) {
        let (start, end) = (start.into(), end.into());
        if start < end {
            self.changes.push((space, Change::DeleteRange { start, end }));
        }
    }

    /// Removes every key of `space`.
    pub fn clear(&mut self, space: Space) {
        self.changes.push((space, Change::Clear));
    }
}
