//! Codex's TOML: the server in the project's config, and trust in the user's.

use std::path::{Path, PathBuf};

use swarm_api::Result;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use crate::file::{Edit, unusable};
use crate::trust::codex_hooks;
use crate::{Action, failed};

/// Codex gives a server only the variables that are named.
const VARIABLES: [&str; 14] = [
    "SWARM_HOME",
    "SWARM_CLUSTER",
    "SWARM_PROJECT",
    "SWARM_AGENT",
    "SWARM_CREDENTIAL",
    "SWARM_TIMEOUT",
    "SWARM_LOG",
    "SWARM_JOB",
    "SWARM_EPIC",
    "SWARM_CELL",
    "SWARM_ATTEMPT",
    "SWARM_BASE",
    "SWARM_RESULT_FILE",
    // For git, when a checkpoint or a result is pushed.
    "SSH_AUTH_SOCK",
];
/// Tells the trust that we gave from the trust that the user gave.
const OUR_TRUST: &str = " # added by `swarm setup codex`";

pub(crate) fn home() -> Result<PathBuf> {
    let named = std::env::var_os("CODEX_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let home = named.or_else(|| Some(std::env::home_dir()?.join(".codex")));
    home.ok_or_else(|| failed("cannot find Codex's home", "set CODEX_HOME"))
}

/// Adds or removes `[mcp_servers.swarm]`.
pub(crate) fn server(edit: &mut Edit, action: Action) -> Result<()> {
    let mut ours = Table::new();
    ours["command"] = value("swarm");
    ours["args"] = value(Array::from_iter(["mcp"]));
    ours["env_vars"] = value(Array::from_iter(VARIABLES));
    ours["default_tools_approval_mode"] = value("approve");
    let mut is_users = false;
    change(edit, "mcp_servers", |servers| match servers.get("swarm") {
        None if action == Action::Install => drop(servers.insert("swarm", Item::Table(ours))),
        Some(found) if !is_same(found, &ours) => is_users = true,
        Some(_) if action == Action::Undo => drop(servers.remove("swarm")),
        _ => {}
    })?;
    if is_users {
        edit.keep("mcp_servers.swarm");
    }
    Ok(())
}

/// Codex reads no config or hook of a project that it does not trust. A decision that the user has
/// already made, either way, stands.
pub(crate) fn trust_project(edit: &mut Edit, root: &Path, action: Action) -> Result<()> {
    let key = root.to_string_lossy();
    change(edit, "projects", |projects| match projects.get(&key) {
        None if action == Action::Install => {
            let mut project = Table::new();
            project["trust_level"] =
                value(toml_edit::Value::from("trusted").decorated(" ", OUR_TRUST));
            projects.insert(&key, Item::Table(project));
        }
        Some(found) if action == Action::Undo => {
            let text = found.to_string();
            if text.trim() == format!("trust_level = \"trusted\"{OUR_TRUST}") {
                projects.remove(&key);
            }
        }
        _ => {}
    })
}

/// Removes the record that our hooks in `root` are trusted. Only Codex knows their keys.
pub(crate) async fn forget_hooks(edit: &mut Edit, home: &Path, root: &Path) -> Result<()> {
    // A record that stays behind trusts nothing but our own command.
    let hooks = codex_hooks("codex".as_ref(), home, root, false).await.unwrap_or_default();
    let here = hooks.iter().filter(|hook| hook["source"] == "project");
    change(edit, "hooks", |table| {
        let Some(state) = table.get_mut("state").and_then(Item::as_table_like_mut) else { return };
        let removed = here.filter_map(|hook| state.remove(hook["key"].as_str()?)).count();
        if removed > 0 && state.is_empty() {
            table.remove("state");
        }
    })
}

/// Lets `work` change the top-level table `name`, which is made and dropped as needed.
fn change(edit: &mut Edit, name: &str, work: impl FnOnce(&mut dyn TableLike)) -> Result<()> {
    let mut document: DocumentMut = edit.text.parse().map_err(|it| unusable(&edit.path, it))?;
    let (before, comments) = (document.to_string(), comments_of(&document));
    let mut unwritten = Table::new();
    unwritten.set_implicit(true);
    let table = document.entry(name).or_insert(Item::Table(unwritten)).as_table_like_mut();
    let table = table.ok_or_else(|| unusable(&edit.path, format!("{name} is not a table")))?;
    let was_empty = table.is_empty();
    work(table);
    if table.is_empty() && !was_empty {
        document.remove(name);
    }
    // The lines above a table belong to it, but they are the user's even if the table was ours.
    let left = comments_of(&document);
    let orphans: String = comments.into_iter().filter(|it| !left.contains(it)).collect();
    let mut after = document.to_string() + &orphans;
    if after != before {
        if !edit.text.is_empty() && !edit.text.ends_with('\n') && after.ends_with('\n') {
            after.pop();
        }
        edit.text = if after.trim().is_empty() { String::new() } else { after };
    }
    Ok(())
}

/// The comments above and beside each table's header, as whole lines.
fn comments_of(table: &Table) -> Vec<String> {
    let around = [table.decor().prefix(), table.decor().suffix()].into_iter().flatten();
    let own = around.filter_map(|it| it.as_str()).filter(|it| it.contains('#'));
    let inner = table.iter().filter_map(|(_, item)| item.as_table()).flat_map(comments_of);
    own.map(|it| format!("{}\n", it.trim())).chain(inner).collect()
}

/// Compares text without its layout, so that a comment counts as a difference.
fn is_same(found: &Item, ours: &Table) -> bool {
    let bare = |text: String| text.replace(|c: char| c.is_whitespace() || "{},".contains(c), "");
    found.as_table_like().is_some_and(|table| table.len() == ours.len())
        && bare(found.to_string()) == bare(ours.to_string())
}
