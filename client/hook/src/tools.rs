//! What a tool call means to Swarm, and which files it would change.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Cli;

const PATCH_HEADERS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

#[derive(Debug, PartialEq)]
pub(crate) enum Tool {
    /// It changes these files, named from the session's folder. There are none if the call is in a
    /// form that is not understood.
    Edit(Vec<PathBuf>),
    /// A shell command that may make a git commit.
    Commit,
    /// One of Swarm's MCP tools.
    Swarm,
    Other,
}

impl Tool {
    pub fn of(cli: Cli, name: &str, input: &Value) -> Self {
        let swarm_prefix = if cli == Cli::OpenCode { "swarm_" } else { "mcp__swarm__" };
        let texts = |keys: &'static [&str]| keys.iter().filter_map(|key| input[key].as_str());
        match &*name.to_ascii_lowercase() {
            "edit" | "write" | "multiedit" | "notebookedit" => {
                let edits = input["edits"].as_array().into_iter().flatten();
                let paths = texts(&["file_path", "notebook_path", "filePath"])
                    .chain(edits.filter_map(|edit| edit["filePath"].as_str()));
                Self::Edit(paths.filter(|path| !path.is_empty()).map(expand_home).collect())
            }
            "apply_patch" | "patch" => {
                let patches = texts(&["command", "input", "patchText"]).chain(input.as_str());
                Self::Edit(patches.flat_map(patched).map(PathBuf::from).collect())
            }
            "bash" | "shell" | "shell_command" | "exec_command" => {
                let words = input["command"].as_array().into_iter().flatten();
                let words = texts(&["command", "cmd"]).chain(words.filter_map(Value::as_str));
                let folder = input["workdir"].as_str().unwrap_or_default();
                Self::of_shell(&words.collect::<Vec<_>>().join("\n"), Path::new(folder))
            }
            _ if name.starts_with(swarm_prefix) => Self::Swarm,
            _ => Self::Other,
        }
    }

    /// Codex takes `cd DIR && apply_patch <<EOF` for an edit. No other shell command is understood.
    fn of_shell(script: &str, folder: &Path) -> Self {
        let call = ["apply_patch", "applypatch"].iter().filter_map(|name| script.find(name)).min();
        if let Some((before, patch)) = call.map(|at| script.split_at(at)) {
            let steps = before.split(['&', ';', '\n']);
            let moves = steps.filter_map(|step| step.trim().strip_prefix("cd "));
            let folder = moves.fold(folder.to_owned(), |folder, to| {
                folder.join(expand_home(to.trim().trim_matches(['"', '\''])))
            });
            let paths: Vec<_> = patched(patch).map(|path| folder.join(path)).collect();
            if !paths.is_empty() {
                return Self::Edit(paths);
            }
        }
        if script.contains("commit") { Self::Commit } else { Self::Other }
    }
}

/// Codex forgives space around a header, so it is forgiven here too.
fn patched(patch: &str) -> impl Iterator<Item = &str> {
    let named = patch.lines().filter_map(|line| {
        PATCH_HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header))
    });
    named.map(str::trim).filter(|path| !path.is_empty())
}

fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
