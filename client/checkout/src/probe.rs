//! Finding out, before an epic starts, whether its work could be shared and landed.

use crate::{BranchName, Error, RefName, Remote, Result};

impl Remote {
    /// Checks that the remote can be read, and takes a ref under the prefix and a branch under
    /// `swarm/`. What is pushed is an empty commit without history, and it is deleted again.
    ///
    /// Returns the refs that the remote would not let it delete, to be shown as a warning.
    pub async fn probe(&self) -> Result<Vec<RefName>> {
        let name = format!("probe-{:016x}", rand::random::<u64>());
        let branch = BranchName::parse(&format!("swarm/{name}"))?;
        self.tip(&branch).await?;

        let tree = self.repository.empty_tree().await?;
        let message = "Check that Swarm can push here";
        let commit = self.repository.commit_tree(&tree, &[], message).await?;
        let ours = format!("; if it takes no refs under {}, set `ref_prefix`", self.prefix());
        let mut left = Vec::new();
        for (name, advice) in [(self.prefix().join(&name)?, ours.as_str()), (branch.to_ref(), "")] {
            let pushed = self.push(&[], &[format!("{commit}:{name}")]).await;
            if let Err(Error::Refused { remote, message }) = pushed {
                let message = format!("{message}\nSwarm was trying to create {name}{advice}");
                return Err(Error::Refused { remote, message });
            }
            // A push whose answer was lost may have arrived, so this is tried after one too.
            if self.push(&[], &[format!(":{name}")]).await.is_err() {
                left.push(name);
            }
            pushed?;
        }
        Ok(left)
    }

    /// Refuses, with [`Error::CheckedOut`], a target that is checked out in the local repository
    /// while that serves as the remote.
    pub async fn check_target(&self, branch: &BranchName) -> Result<()> {
        if self.name().is_some() {
            return Ok(());
        }
        let command = self.repository.git("worktree").args(["list", "--porcelain", "-z"]);
        let listing = command.run().await?;
        let (wanted, mut folder) = (format!("branch {}", branch.to_ref()), String::new());
        for field in crate::git::fields(&listing).map(String::from_utf8_lossy) {
            if let Some(path) = field.strip_prefix("worktree ") {
                folder = path.to_owned();
            } else if field == wanted {
                return Err(Error::CheckedOut { branch: branch.clone(), path: folder.into() });
            }
        }
        Ok(())
    }
}
