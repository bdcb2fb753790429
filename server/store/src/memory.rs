//! Storage in memory, with simulated crashes.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::batch::Change;
use crate::{Batch, Direction, Error, KeyRange, OnSynced, Result, Space, Storage, View, Visitor};

/// Storage that uses no thread, file or clock, and so can run in a deterministic simulation.
#[derive(Default)]
pub struct MemoryStorage {
    disk: Mutex<Disk>,
}

#[derive(Default)]
struct Disk {
    /// Always `durable` with `unsynced` applied.
    visible: Spaces,
    durable: Spaces,
    unsynced: Vec<Write>,
    crashed: bool,
}

struct Write {
    batch: Batch,
    switch_state: bool,
}

/// A clone shares each map until one side changes it.
#[derive(Clone, Default)]
struct Spaces([Arc<BTreeMap<Bytes, Bytes>>; 4]);

impl MemoryStorage {
    /// Returns an empty storage.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cuts the power, and returns what a restart would find: all that was synced, and the first
    /// `lucky_writes` of the writes since. From now on every call on `self` fails, so that tasks
    /// which outlive the crash can do no harm.
    pub fn crash(&self, lucky_writes: usize) -> Self {
        let mut disk = self.disk.lock();
        disk.crashed = true;
        disk.unsynced.truncate(lucky_writes);
        disk.persist();
        let (visible, durable) = (disk.durable.clone(), disk.durable.clone());
        Self { disk: Mutex::new(Disk { visible, durable, ..Disk::default() }) }
    }

    fn with_disk<T>(&self, action: impl FnOnce(&mut Disk) -> T) -> Result<T> {
        let mut disk = self.disk.lock();
        if disk.crashed { Err(Error::Closed) } else { Ok(action(&mut disk)) }
    }

    fn record(&self, write: Write) -> Result<()> {
        self.with_disk(|disk| {
            disk.visible.apply(&write);
            disk.unsynced.push(write);
        })
    }
}

impl Disk {
    fn persist(&mut self) {
        for write in self.unsynced.drain(..) {
            self.durable.apply(&write);
        }
    }
}

impl Spaces {
    fn apply(&mut self, write: &Write) {
        for (space, change) in &write.batch.changes {
            let map = Arc::make_mut(&mut self.0[*space as usize]);
            match change {
                Change::Put { key, value } => drop(map.insert(key.clone(), value.clone())),
                Change::Delete { key } => drop(map.remove(key)),
                Change::DeleteRange { start, end } => {
                    map.extract_if(start..end, |_, _| true).for_each(drop);
                }
                Change::Clear => map.clear(),
            }
        }
        if write.switch_state {
            self.0[Space::State as usize] = std::mem::take(&mut self.0[Space::Staging as usize]);
        }
    }
}

impl View for Spaces {
    fn get(&self, space: Space, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.0[space as usize].get(key).cloned())
    }

    fn scan(
        &self,
        space: Space,
        range: KeyRange<'_>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<()> {
        use Bound::{Excluded, Included};
        // A `BTreeMap` panics on bounds in the wrong order.
        match range {
            (Included(start), Included(end)) if start == end => {}
            (Included(start) | Excluded(start), Included(end) | Excluded(end)) if start >= end => {
                return Ok(());
            }
            _ => {}
        }
        let mut records = self.0[space as usize].range::<[u8], _>(range);
        let _ = match direction {
            Direction::Forward => records.try_for_each(|(key, value)| visit(key, value)),
            Direction::Backward => records.rev().try_for_each(|(key, value)| visit(key, value)),
        };
        Ok(())
    }
}

impl View for MemoryStorage {
    fn get(&self, space: Space, key: &[u8]) -> Result<Option<Bytes>> {
        self.with_disk(|disk| disk.visible.get(space, key))?
    }

    fn scan(
        &self,
        space: Space,
        range: KeyRange<'_>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<()> {
        self.with_disk(|disk| disk.visible.clone())?.scan(space, range, direction, visit)
    }
}

impl Storage for MemoryStorage {
    fn write(&self, batch: Batch) -> Result<()> {
        self.record(Write { batch, switch_state: false })
    }

    fn switch_state(&self, batch: Batch) -> Result<()> {
        self.record(Write { batch, switch_state: true })
    }

    fn sync_then(&self, done: OnSynced) {
        done(self.with_disk(Disk::persist));
    }

    fn freeze(&self) -> Box<dyn View> {
        Box::new(self.disk.lock().visible.clone())
    }
}
