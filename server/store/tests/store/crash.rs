//! The simulated crash.

use swarm_store::{Batch, Error, MemoryStorage, Space, Storage};

use crate::{keys, put, sync};

#[test]
fn a_crash_keeps_synced_writes_and_a_prefix_of_the_rest() {
    for (lucky_writes, expected) in [(0, &["a"][..]), (1, &["a", "b"]), (9, &["a", "b", "c"])] {
        let storage = MemoryStorage::new();
        put(&storage, Space::Log, &["a"]);
        sync(&storage);
        put(&storage, Space::Log, &["b"]);
        put(&storage, Space::Log, &["c"]);
        assert_eq!(keys(&storage.crash(lucky_writes), Space::Log), expected);
    }
}

#[test]
fn a_crashed_storage_acknowledges_nothing() {
    let storage: &dyn Storage = &{
        let storage = MemoryStorage::new();
        storage.crash(0);
        storage
    };
    assert_eq!(storage.write(Batch::new()), Err(Error::Closed));
    assert_eq!(futures::executor::block_on(storage.sync()), Err(Error::Closed));
}
