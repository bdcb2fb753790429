//! Proving a guard: one agent holds a file, and another must be refused it by the holder's name.

use std::io;
use std::path::Path;

use serde_json::{Value, json};
use swarm_api::Result;
use swarm_api::v1::{Files, ReleaseRequest, ReserveRequest};
use swarm_checkout::{CONFIG_PATH, REPOSITORY_VARIABLES};
use tokio::process::Command;

use super::Reached;
use crate::{Target, child, failed};

/// How long the hold outlives a doctor that was killed.
const HOLD_MS: u64 = 60_000;

pub(super) async fn probe(root: &Path, cluster: &Reached, target: Target) -> Result<String> {
    let name = target.name();
    if !root.join(CONFIG_PATH).exists() {
        let cause = format!("the hook is silent, since there is no {CONFIG_PATH}");
        return Err(failed(cause, format!("run `swarm setup {name}`")));
    }
    // Agents are remembered, and belong to a principal, so each principal has one pair for good.
    let doctor = format!("doctor-{:08x}", crc32fast::hash(cluster.client.principal().as_bytes()));
    let project = &cluster.client.scope().project;
    let mut holder = format!("{doctor}-holder");
    let client = cluster.client.scoped(project, &holder);
    let file = format!("swarm-doctor-{:016x}", rand::random::<u64>());
    let files = Some(Files::paths(vec![file.clone()]));
    let reason = "swarm doctor".into();
    let request =
        ReserveRequest { files: files.clone(), reason, ttl_ms: HOLD_MS, ..Default::default() };
    if let Err(error) = client.reserve(request).await {
        // Whoever holds the whole tree serves as well.
        let held = error.conflicts.iter().find(|it| !it.waiting).map(|it| it.holder.clone());
        holder = held.ok_or(error)?;
    }

    let mut hook = Command::new("swarm");
    hook.args(["hook", name]).current_dir(root).env_remove("SWARM_CELL");
    hook.env("SWARM_AGENT", format!("{doctor}-editor"));
    hook.env("SWARM_PROJECT", project).env("SWARM_CLUSTER", &cluster.id);
    let refusal = match target {
        Target::Git => try_commit(hook, root, &file).await,
        _ => try_edit(hook, root, &file, target).await,
    };
    client.call(ReleaseRequest { files, ..Default::default() }).await?;

    let fix = "put this release of `swarm` on PATH, and check that the cluster answers promptly";
    match refusal.map_err(|error| failed(format!("`swarm hook {name}`: {error}"), fix))? {
        Some(reason) if reason.contains(&holder) => {
            Ok("refuses a file that another agent holds".into())
        }
        Some(reason) => Err(failed(format!("it refuses without naming the holder: {reason}"), fix)),
        None => Err(failed("it lets through a file that another agent holds", fix)),
    }
}

/// Announces an edit as the CLI would. Gives the reason if it is refused.
async fn try_edit(
    mut hook: Command,
    root: &Path,
    file: &str,
    target: Target,
) -> io::Result<Option<String>> {
    let path = root.join(file);
    let (tool, input) = match target {
        Target::Codex => {
            let patch = format!("*** Begin Patch\n*** Add File: {file}\n+\n*** End Patch\n");
            ("apply_patch", json!({ "command": patch }))
        }
        Target::Opencode => ("write", json!({ "filePath": path.to_string_lossy(), "content": "" })),
        _ => ("Write", json!({ "file_path": path.to_string_lossy(), "content": "" })),
    };
    let event = json!({
        "hook_event_name": "PreToolUse",
        "session_id": "swarm-doctor",
        "cwd": root.to_string_lossy(),
        "tool_name": tool,
        "tool_input": input,
    });
    let answer = child::succeed(&mut hook, &event.to_string()).await?;
    let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
    let answer = &answer["hookSpecificOutput"];
    let reason = answer["permissionDecisionReason"].as_str().unwrap_or_default();
    Ok((answer["permissionDecision"] == "deny").then(|| reason.into()))
}

/// Stages the file in an index of its own, and asks the guard. The user's hooks are not run.
async fn try_commit(mut hook: Command, root: &Path, file: &str) -> io::Result<Option<String>> {
    let folder = tempfile::tempdir()?;
    let index = folder.path().join("index");
    let git = async |args: &[&str]| {
        let mut git = Command::new("git");
        for name in REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        child::succeed(git.args(args).current_dir(root).env("GIT_INDEX_FILE", &index), "").await
    };
    // Before the first commit there is nothing to read.
    let _ = git(&["read-tree", "HEAD"]).await;
    let blob = git(&["hash-object", "-w", "--stdin"]).await?;
    let entry = format!("100644,{},{file}", String::from_utf8_lossy(&blob).trim());
    git(&["update-index", "--add", "--cacheinfo", &entry]).await?;
    let output = child::run(hook.env("GIT_INDEX_FILE", &index), "").await?;
    Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into()))
}
