//! What agent CLIs send to a hook, and the answers that they understand.

use std::io::{self, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tools::Tool;

/// The largest event, which carries the whole of a file that is written.
const MAX_EVENT_BYTES: u64 = 64 << 20;

/// The program that runs the hook. They differ only in how they name tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// OpenCode, through [`OPENCODE_PLUGIN`](crate::OPENCODE_PLUGIN).
    OpenCode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) enum Moment {
    PreToolUse,
    PostToolUse,
    Stop,
    SubagentStop,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Sent {
    hook_event_name: Moment,
    session_id: String,
    agent_id: Option<String>,
    cwd: Option<PathBuf>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    stop_hook_active: Option<bool>,
}

/// One thing that an agent is about to do, or has done.
#[derive(Debug)]
pub struct Event {
    pub(crate) moment: Moment,
    pub(crate) caller: String,
    /// Absolute.
    pub(crate) cwd: PathBuf,
    pub(crate) tool: Tool,
    /// The agent is stopping after a turn that a hook made it take.
    pub(crate) was_detained: bool,
    input: Value,
}

/// What the hook has to say.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Carry on. This is also how an edit is permitted: "allow" would skip the user's own prompt.
    Silence,
    /// The call must not be made, for this reason.
    Deny(String),
    /// Carry on, and show the model this.
    Tell(String),
    /// Make the call with these arguments.
    Rewrite(Value),
    /// The agent must not stop yet, for this reason.
    Detain(String),
}

impl Event {
    /// Reads one event as JSON.
    pub fn read(cli: Cli, input: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        if input.take(MAX_EVENT_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_EVENT_BYTES {
            return Err(io::Error::other(format!("it is larger than {MAX_EVENT_BYTES} bytes")));
        }
        let sent: Sent =
            serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes))?;
        let subagent = sent.agent_id.as_deref().filter(|id| !id.is_empty());
        let cwd = sent.cwd.filter(|cwd| !cwd.as_os_str().is_empty());
        Ok(Self {
            moment: sent.hook_event_name,
            caller: swarm_callers::caller(&sent.session_id, subagent),
            cwd: std::path::absolute(cwd.unwrap_or_else(|| ".".into()))?,
            tool: Tool::of(cli, &sent.tool_name.unwrap_or_default(), &sent.tool_input),
            was_detained: sent.stop_hook_active == Some(true),
            input: sent.tool_input,
        })
    }

    /// Whether files are about to be edited, so that a failure of the hook must deny.
    pub fn is_edit(&self) -> bool {
        self.moment == Moment::PreToolUse && matches!(self.tool, Tool::Edit(_))
    }

    /// The call with its `caller`, in place of any that the model wrote.
    pub(crate) fn stamped(&self) -> Answer {
        let mut input = self.input.as_object().cloned().unwrap_or_default();
        input.insert("caller".into(), self.caller.clone().into());
        Answer::Rewrite(input.into())
    }

    /// What to print for `answer`, if anything.
    pub fn reply(&self, answer: Answer) -> Option<Value> {
        let mut output = match answer {
            Answer::Silence => return None,
            Answer::Detain(reason) => {
                return Some(json!({ "decision": "block", "reason": reason }));
            }
            Answer::Deny(reason) => {
                json!({ "permissionDecision": "deny", "permissionDecisionReason": reason })
            }
            Answer::Tell(text) => json!({ "additionalContext": text }),
            Answer::Rewrite(input) => {
                json!({ "permissionDecision": "allow", "updatedInput": input })
            }
        };
        output["hookEventName"] = json!(self.moment);
        Some(json!({ "hookSpecificOutput": output }))
    }
}
