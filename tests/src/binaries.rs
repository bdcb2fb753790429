//! The programs under test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

/// The folder that holds `swarm` and `swarmd`: `SWARM_BIN_DIR`, or else a fresh build, since
/// `cargo test` does not build the programs of other packages.
pub fn binaries() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let given = env::var_os("SWARM_BIN_DIR");
        given.map_or_else(build, |path| std::fs::canonicalize(path).expect("SWARM_BIN_DIR"))
    });
    &FOLDER
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "-p", "swarm", "-p", "swarmd"]);
    cargo.arg("--message-format=json-render-diagnostics").current_dir(env!("CARGO_MANIFEST_DIR"));
    // Some build scripts watch the variables that cargo gives a test, and would run again.
    for (name, _) in env::vars_os() {
        let is = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        if is("CARGO_PKG_") || is("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let output = cargo.stderr(Stdio::inherit()).output().expect("cargo runs");
    assert!(output.status.success(), "swarm and swarmd do not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut programs =
        messages.flatten().filter_map(|it| it["executable"].as_str().map(PathBuf::from));
    programs.next().and_then(|it| it.parent().map(Into::into)).expect("cargo names the programs")
}
