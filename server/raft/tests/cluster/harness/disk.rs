//! A disk that can be slow, and can lose power at a chosen moment.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use swarm_store::{
    ALL, Batch, Direction, KeyRange, MemoryStorage, OnSynced, Result, Space, Storage, View, Visitor,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outage {
    /// When part of a snapshot has reached the disk.
    WhileStaging,
    /// Between switching to a snapshot and syncing.
    AtSwitch { lucky_writes: usize },
}

#[derive(Default)]
pub struct Disk {
    pub memory: Arc<MemoryStorage>,
    pub sync_delay: Mutex<Duration>,
    pub outage: Mutex<Option<Outage>>,
}

impl Disk {
    /// Cuts the power, and returns the disk with only what was synced.
    pub fn crash(&self) -> Self {
        Self { memory: Arc::new(self.memory.crash(0)), ..Self::default() }
    }

    pub fn is_staging(&self) -> bool {
        let mut found = false;
        let _ = self.scan(Space::Staging, ALL, Direction::Forward, &mut |_, _| {
            found = true;
            ControlFlow::Break(())
        });
        found
    }
}

impl View for Disk {
    fn get(&self, space: Space, key: &[u8]) -> Result<Option<Bytes>> {
        self.memory.get(space, key)
    }

    fn scan(&self, space: Space, range: KeyRange, order: Direction, visit: Visitor) -> Result<()> {
        self.memory.scan(space, range, order, visit)
    }
}

impl Storage for Disk {
    fn write(&self, batch: Batch) -> Result<()> {
        self.memory.write(batch)?;
        if *self.outage.lock() == Some(Outage::WhileStaging) && self.is_staging() {
            self.memory.crash(usize::MAX);
        }
        Ok(())
    }

    fn switch_state(&self, batch: Batch) -> Result<()> {
        self.memory.switch_state(batch)?;
        if let Some(Outage::AtSwitch { lucky_writes }) = *self.outage.lock() {
            self.memory.crash(lucky_writes);
        }
        Ok(())
    }

    fn sync_then(&self, done: OnSynced) {
        let (memory, delay) = (self.memory.clone(), *self.sync_delay.lock());
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            memory.sync_then(done);
        });
    }

    fn freeze(&self) -> Box<dyn View> {
        self.memory.freeze()
    }
}
