//! What an agent CLI is given so that it runs the hook.

use serde_json::{Map, Value, json};

/// The source of the OpenCode plugin. It runs `swarm` from `PATH`.
pub const OPENCODE_PLUGIN: &str = include_str!("plugin.js");

/// A CLI lets an edit through once this has passed, so the hook's own deadline must come first.
const CLI_TIMEOUT_SECONDS: u64 = 30;

/// The `{"hooks": ...}` settings for `cli`, which is `claude` or `codex`.
///
/// They name no tools, so that a later `swarm` can guard more of them under the same settings.
pub fn command_hooks(cli: &str) -> Value {
    let command = format!("swarm hook {cli}");
    let hook = json!({ "type": "command", "command": command, "timeout": CLI_TIMEOUT_SECONDS });
    let events = ["PreToolUse", "PostToolUse", "Stop", "SubagentStop"];
    let hooks = events.map(|event| (event.to_owned(), json!([{ "hooks": [hook] }])));
    json!({ "hooks": Map::from_iter(hooks) })
}
