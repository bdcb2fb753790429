//! What can go wrong, in words fit to show a user.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{BranchName, CommitId};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message is complete, and holds neither credentials nor terminal escapes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The `git` program cannot be started.
    #[error("cannot run git: {0}; install git 2.39 or later and put it on PATH")]
    NoGit(io::Error),
    /// The folder is in no repository.
    #[error("{0:?} is not in a git repository; change to one, or run `git init`")]
    NoRepository(PathBuf),
    /// The folder is a bare repository or the inside of `.git`.
    #[error("{0:?} is not in a working tree; change to a checkout, or make one with `git clone`")]
    NoWorkingTree(PathBuf),
    /// Nothing has been committed on the current branch.
    #[error("the repository at {0:?} has no commits yet; make a first one with `git commit`")]
    NoCommits(PathBuf),
    /// The text names no commit in this repository.
    #[error("{0:?} is not a commit in this repository; check the name, or fetch it")]
    UnknownRevision(String),
    /// A name, path or pattern cannot be used.
    #[error("{text:?} is not a valid {what}: {cause}")]
    Invalid {
        /// What was expected, such as "branch name".
        what: &'static str,
        /// What was given.
        text: String,
        /// Why it will not do.
        cause: String,
    },
    /// The project's settings cannot be used.
    #[error("{place}: {cause}")]
    Config {
        /// The file, and the line where there is one.
        place: String,
        /// What is wrong there.
        cause: String,
    },
    /// A path leads out of the checkout.
    #[error("{path:?} is outside the repository at {root:?}; name a path inside it")]
    Outside {
        /// The path as it was typed.
        path: String,
        /// The root of the checkout.
        root: PathBuf,
    },
    /// A file's name is not text, so it can be neither reserved nor reported.
    #[error("the file name \"{0}\" is not UTF-8; rename the file, or add it to .gitignore")]
    NotUtf8(String),
    /// The configured remote is not one of the repository's.
    #[error("there is no git remote {0:?}; add it with `git remote add`, or change `remote` in {path}", path = crate::CONFIG_PATH)]
    UnknownRemote(String),
    /// The remote could not be reached or read. A push that ends so may have taken effect.
    #[error("cannot reach {remote}: {message}")]
    Unreachable {
        /// The remote's description.
        remote: String,
        /// What git said.
        message: String,
    },
    /// The remote answered, and would not take a push.
    #[error("{remote} refused the push: {message}")]
    Refused {
        /// The remote's description.
        remote: String,
        /// What the remote said.
        message: String,
    },
    /// The remote no longer has a commit.
    #[error("{remote} does not have commit {commit}; the ref that kept it may have been deleted")]
    MissingCommit {
        /// The remote's description.
        remote: String,
        /// The commit asked for.
        commit: CommitId,
    },
    /// Moving the branch would pull it from under someone's working files.
    #[error(
        "branch {branch} is checked out in {path:?}, and Swarm never moves a checked-out branch; \
         switch that checkout to another branch, or choose another target"
    )]
    CheckedOut {
        /// The branch.
        branch: BranchName,
        /// Where it is checked out.
        path: PathBuf,
    },
    /// A git command ran out of time and was ended.
    #[error("git {command} did not finish within {}", humantime::format_duration(*.limit))]
    Timeout {
        /// The subcommand.
        command: &'static str,
        /// The time it had.
        limit: Duration,
    },
    /// A git command failed.
    #[error("git {command} failed: {message}")]
    Git {
        /// The subcommand.
        command: &'static str,
        /// What git said.
        message: String,
    },
    /// A file or folder could not be read or written.
    #[error("{path:?}: {cause}")]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn invalid(what: &'static str, text: &str, cause: impl ToString) -> Self {
        const MAX_QUOTED_CHARS: usize = 200;
        let mut quoted: String = text.chars().take(MAX_QUOTED_CHARS).collect();
        if quoted.len() < text.len() {
            quoted.push('…');
        }
        Self::Invalid { what, text: quoted, cause: printable(&cause.to_string()) }
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

/// Replaces what a terminal would act on, keeping line breaks.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}
