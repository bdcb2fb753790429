//! Checks of programs: runners, the MCP server and the agent CLIs.

use std::io;
use std::path::Path;

use serde_json::json;
use swarm_api::Result;
use tokio::process::Command;
use toml_edit::DocumentMut;

use super::{Check, Status};
use crate::child::{self, Server};
use crate::file::{Edit, unusable};
use crate::setup::plan;
use crate::trust::{codex_hooks, is_trusted};
use crate::{Action, Target, codex, failed, owned};

/// The next major version moves the servers' config and changes what plugins may do.
const OPENCODE_MAJOR: &str = "1";
/// Tools that every worker and coordinator needs.
const NEEDED_TOOLS: [&str; 3] = ["swarmmail_init", "swarmmail_reserve", "swarm_complete"];

/// Starts an agent's program. A command runner is only parsed: to run it would be to do a job.
pub(super) async fn runner(config: &Path, name: &str) -> Check {
    let attempt = async {
        let document = Edit::open(config.into())?.text.parse::<DocumentMut>();
        let document = document.map_err(|error| unusable(config, error))?;
        let setting = |key| document.get("runners")?.get(name)?.get(key);
        let text = |key| setting(key)?.as_str();
        if let Some(script) = text("run") {
            let parsed = child::succeed(Command::new("sh").arg("-n"), script).await;
            parsed.map_err(|error| unusable(config, error))?;
            return Ok("its command is valid shell; it was not run".into());
        }
        let cli = text("cli").unwrap_or(name);
        let mut command = Command::new(text("program").unwrap_or(cli));
        let variables = setting("env").and_then(|it| it.as_table_like()).into_iter();
        command.envs(
            variables.flat_map(|it| it.iter()).filter_map(|(key, it)| Some((key, it.as_str()?))),
        );
        version(command, cli).await
    };
    Check::of(&format!("runner {name}"), attempt.await, "")
}

/// Starts `swarm mcp` from `PATH`, as an agent would, and lists its tools.
pub(super) async fn tools(root: &Path) -> Check {
    let attempt = async {
        let mut server = Server::start(Command::new("swarm").arg("mcp").current_dir(root))?;
        let client = json!({ "name": "swarm-doctor", "version": env!("CARGO_PKG_VERSION") });
        let hello =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        server.call("initialize", hello).await?;
        server.notify("notifications/initialized").await?;
        let listed = server.call("tools/list", json!({})).await?;
        server.close().await;
        let tools = listed["tools"].as_array().map(Vec::as_slice).unwrap_or_default();
        match NEEDED_TOOLS.iter().find(|name| tools.iter().all(|tool| tool["name"] != **name)) {
            Some(missing) => Err(io::Error::other(format!("it has no tool {missing}"))),
            None => Ok(format!("`swarm mcp` lists {} tools", tools.len())),
        }
    };
    let fix = "put this release of `swarm` on PATH, and run `swarm mcp` to see what it says";
    Check::of("tools", attempt.await.map_err(|it| failed(format!("`swarm mcp`: {it}"), fix)), fix)
}

/// Checks an agent CLI and its config, unless nothing of ours is in that.
pub(super) async fn agent(root: &Path, target: Target) -> Option<Check> {
    let name = target.name();
    let has_files = owned::files(target).iter().any(|(path, _)| root.join(path).exists());
    let has_entries =
        plan(root, target, Action::Undo).is_ok_and(|it| it.iter().any(Edit::is_change));
    if !has_files && !has_entries {
        return None;
    }
    let again = format!("run `swarm setup {name}`");
    let edits = match plan(root, target, Action::Install) {
        Ok(edits) => edits,
        Err(error) => return Some(Check::of(name, Err(error), &again)),
    };
    if let Some(edit) = edits.iter().find(|edit| edit.is_change()) {
        let detail = format!("{} is missing, incomplete or out of date", edit.path.display());
        return Some(Check::new(name, Status::Failed, detail).fixed_by(again));
    }
    if target == Target::Claude && claude_hooks_are_off(root) {
        let check = Check::new(name, Status::Failed, "this project's settings turn all hooks off");
        return Some(check.fixed_by("remove `disableAllHooks` from the settings in .claude"));
    }
    // The config may be a teammate's, who uses another CLI.
    if child::find(name).is_none() {
        let check =
            Check::new(name, Status::Warning, format!("set up, but `{name}` is not on PATH"));
        return Some(check.fixed_by("install it, if you mean to use it"));
    }
    let attempt = async {
        let version = version(Command::new(name), name).await?;
        if target == Target::Codex {
            let hooks = codex_hooks(name.as_ref(), &codex::home()?, root, false).await?;
            if !hooks.iter().all(is_trusted) {
                return Err(failed("Codex does not trust Swarm's hooks, and skips them", &again));
            }
            if hooks.iter().any(|hook| hook["enabled"] == false) {
                return Err(failed("one of Swarm's hooks is switched off", "enable it in Codex"));
            }
        }
        Ok(version)
    };
    let check = Check::of(name, attempt.await, &again);
    Some(match edits.iter().flat_map(|edit| &edit.kept).next() {
        Some(kept) if check.status == Status::Ok => Check::new(name, Status::Warning, kept)
            .fixed_by(format!("if that is not on purpose, remove it and {again}")),
        _ => check,
    })
}

fn claude_hooks_are_off(root: &Path) -> bool {
    let setting = |name: &str| {
        let text = Edit::open(root.join(".claude").join(name)).ok()?.text;
        serde_json::from_str::<serde_json::Value>(&text).ok()?["disableAllHooks"].as_bool()
    };
    setting("settings.local.json").or_else(|| setting("settings.json")).unwrap_or(false)
}

async fn version(mut command: Command, cli: &str) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let printed = child::succeed(command.arg("--version"), "").await.map_err(|error| {
        failed(
            format!("`{program} --version`: {error}"),
            format!("install {cli}, or correct its path"),
        )
    })?;
    let version = String::from_utf8_lossy(&printed).trim().to_owned();
    let major = version.trim_start_matches(|c: char| !c.is_ascii_digit()).split('.').next();
    if cli == Target::Opencode.name() && major != Some(OPENCODE_MAJOR) {
        let cause = format!("OpenCode {version} is not supported, and may not guard edits");
        return Err(failed(cause, format!("npm install --global opencode-ai@{OPENCODE_MAJOR}")));
    }
    Ok(format!("runs, as {version}"))
}
