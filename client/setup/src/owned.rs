//! Files that are wholly ours: the skill, the subagents and OpenCode's plugin.
//!
//! Each ends with a checksum of the rest. That tells a file from any release of Swarm, which may be
//! replaced or removed, from one that somebody has edited.

use crate::file::Edit;
use crate::{Action, Target};

const STAMP: &str = "Written by `swarm setup`, which leaves this file alone once it is edited:";
const SKILL: &str = include_str!("../templates/skill.md");
/// Name, description and instructions.
const SUBAGENTS: [(&str, &str, &str); 2] = [
    (
        "swarm-planner",
        "Splits a task into subtasks with separate files, for a swarm. Reads, and changes nothing.",
        include_str!("../templates/planner.md"),
    ),
    (
        "swarm-worker",
        "Does one subtask of a swarm. Give it the prompt from swarm_spawn_subtask, unchanged.",
        include_str!("../templates/worker.md"),
    ),
];

/// The paths and contents of a CLI's files.
pub(crate) fn files(target: Target) -> Vec<(String, String)> {
    let (skills, agents, extra) = match target {
        Target::Claude => (".claude", ".claude", ""),
        Target::Opencode => (".opencode", ".opencode", "mode: subagent\n"),
        Target::Codex => (".agents", ".codex", ""),
        Target::Git => return Vec::new(),
    };
    let markdown = |text: &str| stamped(text, "<!--", " -->");
    let mut files = vec![(format!("{skills}/skills/swarm/SKILL.md"), markdown(SKILL))];
    for (name, description, body) in SUBAGENTS {
        files.push(if target == Target::Codex {
            let head = format!("name = {name:?}\ndescription = {description:?}");
            let text = format!("{head}\ndeveloper_instructions = '''\n{body}'''\n");
            (format!("{agents}/agents/{name}.toml"), stamped(&text, "#", ""))
        } else {
            let text =
                format!("---\nname: {name}\ndescription: {description}\n{extra}---\n\n{body}");
            (format!("{agents}/agents/{name}.md"), markdown(&text))
        });
    }
    if target == Target::Opencode {
        files.push((PLUGIN_PATH.into(), stamped(swarm_hook::OPENCODE_PLUGIN, "//", "")));
    }
    files
}

pub(crate) const PLUGIN_PATH: &str = ".opencode/plugins/swarm.js";

pub(crate) fn place(edit: &mut Edit, content: String, action: Action) {
    if !edit.text.is_empty() && !is_pristine(&edit.text) {
        edit.keep("the file");
    } else {
        edit.text = if action == Action::Install { content } else { String::new() };
    }
}

fn stamped(text: &str, open: &str, close: &str) -> String {
    let body = text.trim_end();
    format!("{body}\n\n{open} {}{close}\n", stamp(body))
}

fn stamp(body: &str) -> String {
    format!("{STAMP} {:08x}", crc32fast::hash(body.trim_end().as_bytes()))
}

fn is_pristine(text: &str) -> bool {
    text.trim_end().rsplit_once('\n').is_some_and(|(body, last)| last.contains(&stamp(body)))
}
