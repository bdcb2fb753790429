//! Points the tests at the prebuilt RocksDB, if there is one.

mod rpath;

fn main() {
    rpath::emit();
}
