//! A place in which to run commands.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Cmd, binaries};

/// A folder on a [`Machine`](crate::Machine), usually a git checkout.
#[derive(Clone)]
pub struct Folder {
    pub(crate) path: PathBuf,
    /// All that its commands see.
    pub(crate) env: BTreeMap<String, OsString>,
}

impl Folder {
    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Another folder of the same machine, from this one. It need not exist yet.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self { path: self.path.join(path), env: self.env.clone() }
    }

    /// Any program, to be run here.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Cmd {
        let mut command = Command::new(program);
        command.current_dir(&self.path).env_clear().envs(&self.env);
        Cmd::new(command)
    }

    /// `swarm` with these arguments, split at spaces. No shell sees them.
    pub fn swarm(&self, words: &str) -> Cmd {
        self.command(binaries().join("swarm")).args(words)
    }

    /// Runs `git` with these arguments, split at spaces, and gives its trimmed output.
    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        self.command("git").args(words).ok().stdout.trim().to_owned()
    }

    /// Writes a file, making its folders.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }

    /// Commits everything, and gives the commit's id.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.git("add --all");
        self.command("git").args("commit --quiet --allow-empty --message").arg(message).ok();
        self.git("rev-parse HEAD")
    }
}
