//! Opening a data folder that is in use, too new, torn or damaged.

use std::fs;
use std::path::{Path, PathBuf};

use swarm_store::{Batch, Error, RocksStorage, Space, Storage};
use tempfile::TempDir;

use crate::{keys, put, sync};

/// A closed folder whose write-ahead log holds three synced writes.
fn used_folder() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let storage = RocksStorage::open(dir.path()).unwrap();
    for key in ["a", "b", "c"] {
        put(&storage, Space::Log, &[key]);
        sync(&storage);
    }
    dir
}

fn newest(dir: &Path, extension: &str) -> PathBuf {
    let files = fs::read_dir(dir.join("db")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|found| found == extension)).max().unwrap()
}

fn edit(path: PathBuf, change: impl FnOnce(&mut Vec<u8>)) {
    let mut content = fs::read(&path).unwrap();
    change(&mut content);
    fs::write(path, content).unwrap();
}

fn refusal(dir: &TempDir) -> Error {
    RocksStorage::open(dir.path()).err().expect("the folder should be refused")
}

#[test]
fn a_switched_state_survives_reopening() {
    let dir = used_folder();
    let storage = RocksStorage::open(dir.path()).unwrap();
    put(&storage, Space::State, &["old"]);
    put(&storage, Space::Staging, &["new"]);
    storage.switch_state(Batch::new()).unwrap();
    drop(storage);
    let storage = RocksStorage::open(dir.path()).unwrap();
    assert_eq!(keys(&storage, Space::State), ["new"]);
    assert_eq!(keys(&storage, Space::Log), ["a", "b", "c"]);
}

#[test]
fn a_folder_in_use_is_refused() {
    let dir = used_folder();
    let _first = RocksStorage::open(dir.path()).unwrap();
    assert_eq!(refusal(&dir), Error::InUse { dir: dir.path().into() });
}

#[test]
fn a_newer_format_is_refused() {
    let dir = used_folder();
    assert_eq!(fs::read_to_string(dir.path().join("FORMAT")).unwrap(), "1\n");
    fs::write(dir.path().join("FORMAT"), "2\n").unwrap();
    assert_eq!(refusal(&dir), Error::NewerFormat { dir: dir.path().into(), found: 2 });
}

#[test]
fn a_torn_tail_needs_no_repair() {
    let dir = used_folder();
    edit(newest(dir.path(), "log"), |wal| wal.truncate(wal.len() - 5));
    assert_eq!(keys(&RocksStorage::open(dir.path()).unwrap(), Space::Log), ["a", "b"]);

    let dir = used_folder();
    edit(newest(dir.path(), "log"), |wal| wal.extend([0; 4096]));
    assert_eq!(keys(&RocksStorage::open(dir.path()).unwrap(), Space::Log), ["a", "b", "c"]);
}

#[test]
fn damage_is_reported_rather_than_skipped() {
    let harms: [fn(&Path); 5] = [
        |dir| edit(newest(dir, "log"), |wal| wal[20] ^= 1),
        |dir| fs::remove_file(dir.join("db/CURRENT")).unwrap(),
        |dir| fs::remove_dir_all(dir.join("db")).unwrap(),
        |dir| fs::write(dir.join("FORMAT"), "one").unwrap(),
        |dir| {
            // Reopening moves the write-ahead log into a table file.
            drop(RocksStorage::open(dir).unwrap());
            fs::remove_file(newest(dir, "sst")).unwrap();
        },
    ];
    for (case, harm) in harms.iter().enumerate() {
        let dir = used_folder();
        harm(dir.path());
        let error = refusal(&dir);
        assert!(matches!(error, Error::Damaged { .. }), "case {case}: {error}");
    }
}
