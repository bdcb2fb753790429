//! The pre-commit guard.
//!
//! A hook that is a shell script gets one more line, so that it keeps its name and place, on which
//! hook managers depend. Any other hook is set aside, and called by ours.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use swarm_api::Result;
use tokio::process::Command;

use crate::child::is_executable;
use crate::file::{Edit, unwritable};
use crate::{Action, Change, Outcome, Report, child, failed};

/// Hooks may be committed, and so reach people who do not have Swarm.
const GUARD: &str = "if command -v swarm >/dev/null; then swarm hook git || exit; else \
    echo 'swarm is not on PATH, so reservations were not checked' >&2; fi # added by `swarm setup git`\n";
const ASIDE: &str = "pre-commit.before-swarm";

/// Where git looks for the hook, which `core.hooksPath` decides.
pub(crate) async fn hook_path(root: &Path) -> Result<PathBuf> {
    let mut git = Command::new("git");
    git.args(["rev-parse", "--git-path", "hooks"]).current_dir(root);
    let answer = child::succeed(&mut git, "").await;
    let answer =
        answer.map_err(|it| failed(format!("git: {it}"), "check `git config core.hooksPath`"))?;
    Ok(root
        .join(OsStr::from_bytes(answer.strip_suffix(b"\n").unwrap_or(&answer)))
        .join("pre-commit"))
}

pub(crate) fn is_guarded(hook: &Path) -> bool {
    is_executable(hook)
        && Edit::open(hook.into()).is_ok_and(|it| it.text.contains("swarm hook git"))
}

fn install(hook: &Path, report: &mut Report) -> Result<()> {
    let folder = hook.parent().unwrap_or(hook);
    if folder.exists() && !folder.is_dir() {
        let cause = format!("git looks for hooks in {}, which is not a folder", folder.display());
        return Err(failed(cause, "unset core.hooksPath, or point it at a folder"));
    }
    if is_guarded(hook) {
        return Ok(());
    }
    if hook.symlink_metadata().is_ok() {
        if let Ok(mut edit) = Edit::open(hook.into())
            && is_executable(hook)
            && !hook.is_symlink()
            && let Some(at) = start_of_shell_script(&edit.text)
        {
            edit.text.insert_str(at, GUARD);
            return report.save(&edit);
        }
        let aside = hook.with_file_name(ASIDE);
        if aside.symlink_metadata().is_ok() {
            let cause = format!("{} is in the way", aside.display());
            return Err(failed(cause, "move it, or call `swarm hook git` from your own hook"));
        }
        fs::rename(hook, &aside).map_err(|error| unwritable(&aside, error))?;
        report.changes.push(Change { path: aside, outcome: Outcome::Created });
    }
    let mut edit = Edit::open(hook.into())?;
    (edit.text, edit.executable) = (wrapper(), true);
    report.save(&edit)
}

fn undo(hook: &Path, report: &mut Report) -> Result<()> {
    // What cannot be read as text was not written by us.
    let Ok(mut edit) = Edit::open(hook.into()) else { return Ok(()) };
    let aside = hook.with_file_name(ASIDE);
    if edit.text != wrapper() {
        edit.text = edit.text.replace(GUARD, "");
    } else if aside.symlink_metadata().is_ok() {
        fs::rename(&aside, hook).map_err(|error| unwritable(hook, error))?;
        report.changes.push(Change { path: aside, outcome: Outcome::Removed });
        report.changes.push(Change { path: edit.path, outcome: Outcome::Updated });
        return Ok(());
    } else {
        edit.text.clear();
    }
    report.save(&edit)
}

pub(crate) async fn set_up(root: &Path, action: Action, report: &mut Report) -> Result<()> {
    let hook = hook_path(root).await?;
    if action == Action::Install { install(&hook, report) } else { undo(&hook, report) }
}

/// Its last line does not end the script, so that people can add to it.
fn wrapper() -> String {
    let call = r#"if [ -x "$earlier" ]; then "$earlier" "$@" || exit; fi"#;
    format!("#!/bin/sh\n{GUARD}earlier=\"$(dirname \"$0\")/{ASIDE}\"\n{call}\n")
}

/// Where the commands begin, if the first line names a Bourne shell.
fn start_of_shell_script(text: &str) -> Option<usize> {
    let (first, _) = text.split_once('\n')?;
    let mut words = first.strip_prefix("#!")?.split(['/', ' ']);
    words
        .any(|word| ["sh", "bash", "dash", "ksh", "zsh"].contains(&word))
        .then_some(first.len() + 1)
}
