//! What can go wrong, sorted by who has to act on it.

use std::io;
use std::path::Path;

use swarm_api::v1::{self, ErrorCode};

use crate::Exit;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. It converts to the API's error, which is the one to show.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cluster, or a rule applied on its behalf, said no.
    #[error(transparent)]
    Refused(#[from] v1::Error),
    /// Git or the remote failed.
    #[error(transparent)]
    Git(#[from] swarm_checkout::Error),
    /// One of the project's commands failed.
    #[error("{name} (`{script}`) {exit}{}{output}", if .output.is_empty() { "" } else { ":\n" })]
    Command {
        /// Its key in the project's settings, such as `verify`.
        name: &'static str,
        /// Its text.
        script: String,
        /// How it ended.
        exit: Exit,
        /// The end of what it printed.
        output: String,
    },
    /// This machine could not read or write a file, or start a process.
    #[error("{what}: {cause}")]
    Io {
        /// The file, or what was being tried.
        what: String,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn refused(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        v1::Error::new(ErrorCode::FailedPrecondition, cause).with_hint(hint).into()
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { what: path.display().to_string(), cause }
    }

    /// Whether it is a refusal with this code.
    pub fn is(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Refused(error) if error.code() == code)
    }

    /// Whether the cluster certainly did not make the change that was asked of it.
    pub(crate) fn is_definite(&self) -> bool {
        !self.is(ErrorCode::OutcomeUnknown)
    }

    /// The cause, what stands in the way and the hint, as feedback for a later attempt.
    pub(crate) fn explain(&self) -> String {
        let Self::Refused(error) = self else { return self.to_string() };
        let mut lines = vec![error.to_string()];
        lines.extend(error.conflicts.iter().map(|conflict| {
            let owner = if conflict.cell.is_empty() { &conflict.holder } else { &conflict.cell };
            format!("{} belongs to {owner}", conflict.path)
        }));
        lines.extend((!error.hint.is_empty()).then(|| error.hint.clone()));
        lines.join("\n")
    }
}

impl From<Error> for v1::Error {
    fn from(error: Error) -> Self {
        let failed = Self::new(ErrorCode::FailedPrecondition, error.to_string());
        match error {
            Error::Refused(error) => error,
            Error::Command { .. } => failed.with_hint("fix what it reports, and try again"),
            Error::Git(_) | Error::Io { .. } => failed,
        }
    }
}

/// The first few of `items`, for a sentence.
pub fn some_of(items: &[String]) -> String {
    const MAX_NAMED: usize = 10;
    let named = items[..items.len().min(MAX_NAMED)].join(", ");
    match items.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
