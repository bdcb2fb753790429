//! What one run of the hook leaves for the next, in `hook/<project>/` under `SWARM_HOME`.
//!
//! ```text
//! committing/<agent>   the name of an agent whose shell is making a commit
//! marks/<subject>      the id of the newest message that an agent has been told of
//! ```
//!
//! Names are hashed. Losing any of it costs a repeated notice or a refused commit, so none is synced.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use swarm_api::names::fold;
use swarm_sdk::{Home, Result};

use crate::site::unusable;

/// How long a commit is expected for, which includes its user's answer to a permission prompt.
const COMMIT_WINDOW: Duration = Duration::from_secs(10 * 60);
/// How long a mark that has not moved is kept.
const MARK_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) struct Notes {
    commits: PathBuf,
    marks: PathBuf,
}

impl Notes {
    pub fn new(home: &Home, project: &str) -> Self {
        let folder = home.path().join("hook").join(file_name(project));
        Self { commits: folder.join("committing"), marks: folder.join("marks") }
    }

    /// Git's hook is not told which session runs it, so the session's own hook says so first.
    pub fn begin_commit(&self, agent: &str) -> Result<()> {
        fs::create_dir_all(&self.commits)
            .and_then(|()| fs::write(self.commits.join(file_name(agent)), agent))
            .map_err(unusable)
    }

    pub fn end_commit(&self, agent: &str) {
        // Usually there is none, and one that stays lapses.
        let _ = fs::remove_file(self.commits.join(file_name(agent)));
    }

    pub fn committing(&self) -> Vec<String> {
        sweep(&self.commits, COMMIT_WINDOW).into_iter().flat_map(fs::read_to_string).collect()
    }

    /// Raises one of an agent's marks to `id`, and gives what it was. Of hooks that run at once,
    /// only one sees it rise.
    pub fn raise(&self, mark: &str, agent: &str, id: u64) -> Result<u64> {
        let raise = || -> io::Result<u64> {
            fs::create_dir_all(&self.marks)?;
            let path = self.marks.join(file_name(&format!("{mark} {}", fold(agent))));
            let mut options = File::options();
            let mut file =
                options.read(true).write(true).create(true).truncate(false).open(path)?;
            file.lock()?;
            let mut bytes = [0; 8];
            let before = file.read_exact(&mut bytes).map_or(0, |()| u64::from_be_bytes(bytes));
            if id > before {
                file.write_all_at(&id.to_be_bytes(), 0)?;
            }
            if before == 0 {
                sweep(&self.marks, MARK_RETENTION);
            }
            Ok(before)
        };
        raise().map_err(unusable)
    }
}

/// Removes the files that are older than `limit`, and gives the rest.
fn sweep(folder: &Path, limit: Duration) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let (old, recent): (Vec<_>, _) = files.partition(|file| {
        let written = file.metadata().and_then(|metadata| metadata.modified());
        written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > limit))
    });
    for file in old {
        let _ = fs::remove_file(file);
    }
    recent
}

fn file_name(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
