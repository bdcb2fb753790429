//! Committing the working files and bringing them back, leaving index, `HEAD` and branch alone.

use swarm_pattern::{Budget, Pattern};

use crate::git::line;
use crate::history::Change;
use crate::index::Index;
use crate::{CommitId, Error, Repository, Result};

/// The files that an operation concerns.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// Every file.
    All,
    /// The files that a hold on these patterns would guard, so `lib` takes in `lib/x.ts`.
    Only(&'a [Pattern]),
}

impl Scope<'_> {
    /// Whether the file at `path`, from the root of the repository, is among them.
    pub fn contains(self, path: &str) -> Result<bool> {
        let Self::Only(patterns) = self else { return Ok(true) };
        let invalid = |cause: &dyn ToString| Error::invalid("path", path, cause.to_string());
        let literal = Pattern::literal(path).map_err(|cause| invalid(&cause))?;
        for pattern in patterns {
            if pattern
                .overlap(&literal, &mut Budget::unlimited())
                .map_err(|cause| invalid(&cause))?
                .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn covers(self, path: &[u8]) -> Result<bool> {
        self.contains(&String::from_utf8_lossy(path))
    }

    pub(crate) fn select(self, changes: Vec<Change>) -> Result<Vec<Change>> {
        let mut selected = Vec::new();
        for change in changes {
            if self.covers(&change.path)? {
                selected.push(change);
            }
        }
        Ok(selected)
    }
}

/// A commit of the working files. No ref keeps it until it is published.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The commit.
    pub commit: CommitId,
    /// Folders whose files were left out: each is a repository of its own, or a submodule that
    /// has been edited.
    pub nested_repositories: Vec<String>,
}

impl Repository {
    /// Commits the working files, with untracked ones and without ignored ones that are untracked.
    ///
    /// Outside `scope` the commit is like its first parent. What is checked out, and whatever else
    /// is using git here, does not matter. A submodule is recorded as the commit it is at.
    pub async fn snapshot(
        &self,
        parents: &[CommitId],
        message: &str,
        scope: Scope<'_>,
    ) -> Result<Snapshot> {
        let (tree, nested_repositories) = self.working_tree(parents.first(), scope).await?;
        Ok(Snapshot {
            commit: self.commit_tree(&tree, parents, message).await?,
            nested_repositories,
        })
    }

    /// Like [`snapshot`](Self::snapshot), but gives `None` if the files in `scope` are as they are
    /// in `earlier`, which may be any commit.
    pub async fn snapshot_if_changed(
        &self,
        earlier: &CommitId,
        parents: &[CommitId],
        message: &str,
        scope: Scope<'_>,
    ) -> Result<Option<Snapshot>> {
        let (tree, nested_repositories) = self.working_tree(parents.first(), scope).await?;
        if scope.select(self.changes(earlier.as_str(), &tree).await?)?.is_empty() {
            return Ok(None);
        }
        let commit = self.commit_tree(&tree, parents, message).await?;
        Ok(Some(Snapshot { commit, nested_repositories }))
    }

    /// Makes the working files in `scope` those of `commit`, and returns the paths that it wrote
    /// or deleted. It overwrites edits and deletes untracked files, so take a snapshot first.
    /// Ignored files stay, unless `commit` has a file in their place.
    pub async fn restore(&self, commit: &CommitId, scope: Scope<'_>) -> Result<Vec<String>> {
        let index = Index::copy(self).await?;
        index.add_working_files(scope).await?;
        let current = index.write_tree().await?;
        let changes = scope.select(self.changes(&current, commit.as_str()).await?)?;
        let wanted = self.apply(&current, &changes).await?;
        // A two-way merge leaves alone every file on which the trees agree, even an edited one.
        index.git("read-tree").args(["-m", "-u", &current, &wanted]).run().await?;
        Ok(changes.iter().map(|change| String::from_utf8_lossy(&change.path).into()).collect())
    }

    /// The tree of the working files in `scope`, and of `base` elsewhere.
    pub(crate) async fn working_tree(
        &self,
        base: Option<&CommitId>,
        scope: Scope<'_>,
    ) -> Result<(String, Vec<String>)> {
        let index = Index::copy(self).await?;
        let mut nested = index.add_working_files(scope).await?;
        nested.extend(self.edited_submodules(&index, scope).await?);
        let tree = index.write_tree().await?;
        let base = match (base, scope) {
            (Some(commit), _) => commit.to_string(),
            (None, Scope::All) => return Ok((tree, nested)),
            (None, Scope::Only(_)) => self.empty_tree().await?,
        };
        let all = self.changes(&base, &tree).await?;
        let (count, mut changes) = (all.len(), scope.select(all)?);
        nested.extend(self.drop_stray_links(&mut changes).await?);
        nested.sort();
        nested.dedup();
        let tree = if changes.len() == count { tree } else { self.apply(&base, &changes).await? };
        Ok((tree, nested))
    }

    pub(crate) async fn empty_tree(&self) -> Result<String> {
        Ok(line(&self.git("mktree").run().await?))
    }
}
