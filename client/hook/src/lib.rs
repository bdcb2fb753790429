//! Guards agents' edits and delivers their mail.
//!
//! An agent CLI runs the hook around every tool call, so it does as little as it can: it looks for
//! a checkout without running git, and connects only for an edit or for mail. It starts no node.

mod commit;
mod edit;
mod event;
mod install;
mod mail;
mod notes;
mod site;
mod tools;

use std::path::Path;
use std::time::Duration;

pub use commit::check_commit;
pub use event::{Answer, Cli, Event};
pub use install::{OPENCODE_PLUGIN, command_hooks};
use swarm_sdk::{Error, Result};

use crate::event::Moment;
use crate::site::Site;
use crate::tools::Tool;

/// How long an edit waits for the cluster: enough for a new leader to be elected.
const EDIT_DEADLINE: Duration = Duration::from_secs(5);
/// How long a look for mail waits. Mail that is missed is shown after a later call.
const MAIL_DEADLINE: Duration = Duration::from_secs(1);
/// The longest deadline that can be asked for, which is well within an agent CLI's patience.
const MAX_DEADLINE: Duration = Duration::from_secs(20);

/// What the flags and variables of the hook's process say.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The agent that every caller is.
    pub agent: Option<String>,
    /// The project of the repository that the session runs in.
    pub project: Option<String>,
    /// That project's cluster.
    pub cluster: Option<String>,
    /// How long to try the cluster.
    pub timeout: Option<Duration>,
    /// The cell that the session was started for.
    pub cell: Option<String>,
    /// `work` or `review`, if a worker started it.
    pub job: Option<String>,
    /// The attempt that it was started for.
    pub attempt: Option<u32>,
}

impl Settings {
    /// How long the check of an edit or a commit may take.
    pub fn deadline(&self) -> Duration {
        self.deadline_or(EDIT_DEADLINE)
    }

    fn deadline_or(&self, default: Duration) -> Duration {
        self.timeout.unwrap_or(default).min(MAX_DEADLINE)
    }

    /// Whether the hook has anything to say to a session in `folder`.
    pub fn is_active_in(&self, folder: &Path) -> bool {
        site::session_root(self, folder).is_some()
    }
}

/// Answers one event. Whatever keeps an edit from being checked denies it; any other trouble is
/// passed over, since no agent should be held up by mail that cannot be fetched.
pub async fn answer(settings: &Settings, event: &Event) -> Answer {
    if event.is_edit() {
        return edit::guard(settings, event).await.unwrap_or_else(|error| deny(&error));
    }
    let Some(root) = site::session_root(settings, &event.cwd) else { return Answer::Silence };
    if let (Moment::PreToolUse, Tool::Swarm) = (event.moment, &event.tool) {
        return event.stamped();
    }
    let attended = attend(settings, event, &root);
    let answer = tokio::time::timeout(settings.deadline_or(MAIL_DEADLINE), attended).await;
    answer.ok().and_then(Result::ok).unwrap_or(Answer::Silence)
}

async fn attend(settings: &Settings, event: &Event, root: &Path) -> Result<Answer> {
    let commits = event.tool == Tool::Commit;
    if event.moment == Moment::Other || event.moment == Moment::PreToolUse && !commits {
        return Ok(Answer::Silence);
    }
    let site = Site::open(settings, root, &event.cwd).await?;
    let agent = site.callers.agent_of(&event.caller);
    if event.moment == Moment::PreToolUse {
        return site.notes.begin_commit(&agent).map(|()| Answer::Silence);
    }
    // A command that fails or is declined has no PostToolUse, so any later one ends the commit.
    site.notes.end_commit(&agent);
    let client = site.connect(&agent, settings.deadline_or(MAIL_DEADLINE)).await?;
    match event.moment {
        Moment::PostToolUse => mail::announce(&site, &client).await,
        _ => mail::detain(&site, &client, event.was_detained).await,
    }
}

fn deny(error: &Error) -> Answer {
    let lines = [format!("Swarm blocked this edit: {}", error.message), error.hint.clone()];
    Answer::Deny(lines.join("\n").trim_end().to_owned())
}

/// Others' words, kept to one short line so that they cannot pass for the hook's own.
fn one_line(text: &str) -> String {
    const MAX_BYTES: usize = 300;
    swarm_api::names::excerpt(text, MAX_BYTES).replace(char::is_control, " ")
}

fn same_agent(one: &str, other: &str) -> bool {
    swarm_api::names::fold(one) == swarm_api::names::fold(other)
}
