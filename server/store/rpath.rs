//! Shared by the build script of every package that links RocksDB.

/// Lets this package's binaries and tests find a prebuilt RocksDB with no variable set.
///
/// Cargo applies a link argument only to the package that prints it. So each such package must
/// call this itself, and no other package is affected.
pub fn emit() {
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    if let Ok(dir) = std::env::var("ROCKSDB_LIB_DIR") {
        // Unlike `-Wl,`, this form keeps a comma in the path.
        for argument in ["-Xlinker", "-rpath", "-Xlinker", &dir] {
            println!("cargo::rustc-link-arg={argument}");
        }
    }
}
