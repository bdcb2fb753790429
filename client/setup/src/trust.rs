//! Codex skips, without a word, any hook whose hash its user has not recorded as trusted.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use serde_json::{Map, Value, json};
use swarm_api::Result;
use tokio::process::Command;

use crate::child::Server;
use crate::failed;

const COMMAND: &str = "swarm hook codex";

/// Has the Codex `program` record, in `codex_home`, that it trusts the hooks in force in `folder`
/// that run `swarm hook codex`. No other hook is trusted. It is an error if Codex sees none.
pub async fn trust_codex_hooks(
    program: impl AsRef<OsStr>,
    codex_home: impl AsRef<Path>,
    folder: impl AsRef<Path>,
) -> Result<()> {
    codex_hooks(program.as_ref(), codex_home.as_ref(), folder.as_ref(), true).await.map(drop)
}

/// Our hooks as Codex listed them, before any was trusted.
pub(crate) async fn codex_hooks(
    program: &OsStr,
    codex_home: &Path,
    folder: &Path,
    trust: bool,
) -> Result<Vec<Value>> {
    let trouble = |error| {
        let fix = "install a current Codex, and check that `codex app-server` starts";
        failed(format!("cannot ask {} about its hooks: {error}", program.display()), fix)
    };
    let mut command = Command::new(program);
    command.arg("app-server").env("CODEX_HOME", codex_home).current_dir(folder);
    let mut server = Server::start(&mut command).map_err(trouble)?;
    let hooks = converse(&mut server, folder, trust).await;
    server.close().await;
    let hooks = hooks.map_err(trouble)?;
    if hooks.is_empty() {
        let fix = "trust the project in Codex, and run `swarm setup codex` in its main checkout";
        return Err(failed(format!("Codex sees no Swarm hook in {}", folder.display()), fix));
    }
    Ok(hooks)
}

pub(crate) fn is_trusted(hook: &Value) -> bool {
    hook["trustStatus"] == "trusted" || hook["isManaged"] == true
}

async fn converse(server: &mut Server, folder: &Path, trust: bool) -> io::Result<Vec<Value>> {
    let client = json!({ "name": "swarm", "version": env!("CARGO_PKG_VERSION") });
    server.call("initialize", json!({ "clientInfo": client })).await?;
    server.notify("initialized").await?;
    let listed = server.call("hooks/list", json!({ "cwds": [folder.to_string_lossy()] })).await?;
    let hooks = listed["data"][0]["hooks"].as_array().into_iter().flatten();
    let hooks: Vec<_> = hooks.filter(|hook| hook["command"] == COMMAND).cloned().collect();

    let entry = |hook: &Value| {
        Some((hook["key"].as_str()?.to_owned(), json!({ "trusted_hash": hook["currentHash"] })))
    };
    let state: Map<_, _> = hooks.iter().filter(|it| !is_trusted(it)).filter_map(entry).collect();
    if trust && !state.is_empty() {
        let edit = json!({ "keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state });
        server.call("config/batchWrite", json!({ "edits": [edit] })).await?;
    }
    Ok(hooks)
}
