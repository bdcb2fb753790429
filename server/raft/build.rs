//! Compiles the disk and wire formats, and points the tests at the prebuilt RocksDB.

#[path = "../store/rpath.rs"]
mod rpath;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rpath::emit();
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(["swarm/raft/v1/service.proto"], ["proto"])?;
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".")
        .skip_debug([".swarm.raft.v1.Commands"])
        .build_transport(false)
        .compile_fds(files)?;
    Ok(())
}
