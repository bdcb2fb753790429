//! The pre-commit guard.

use std::path::Path;

use swarm_api::limits::MAX_PAGE;
use swarm_sdk::v1::{Conflict, Files, Hold, ListReservationsRequest};
use swarm_sdk::{Error, ErrorCode, Result};
use tokio::time::Instant;

use crate::site::{Site, session_root, unusable};
use crate::{Settings, same_agent};

const MAX_CONFLICTS_SHOWN: usize = 20;

/// Refuses a commit of `index`, made in `folder`, that changes files which somebody else holds.
/// It reserves nothing.
pub async fn check_commit(settings: &Settings, folder: &Path, index: Option<&Path>) -> Result<()> {
    let Some(root) = session_root(settings, folder) else { return Ok(()) };
    let site = Site::open(settings, &root, folder).await?;
    let paths = site.needing_holds(site.repository.staged_paths(index).await.map_err(unusable)?);
    if paths.is_empty() {
        return Ok(());
    }
    let check = async {
        let agent = settings.agent.as_deref().unwrap_or_default();
        let client = site.connect(agent, settings.deadline()).await?;
        let mut committers = if agent.is_empty() { site.notes.committing() } else { Vec::new() };
        committers.push(client.scope().agent.clone());
        let mut holds = Vec::new();
        for paths in paths.chunks(MAX_PAGE) {
            let request =
                ListReservationsRequest { files: Some(Files::paths(paths)), ..Default::default() };
            holds.extend(client.all_reservations(request).await?.holds);
        }
        holds.retain(|hold| !committers.iter().any(|name| same_agent(name, &hold.agent)));
        holds.sort_by_key(|hold| hold.id);
        holds.dedup_by_key(|hold| hold.id);
        Ok(holds)
    };
    let holds = site.check(Instant::now() + settings.deadline(), check).await?;
    if holds.is_empty() {
        return Ok(());
    }
    let conflicts = holds.into_iter().take(MAX_CONFLICTS_SHOWN).map(|hold| conflict(hold, &paths));
    let error = Error::new(ErrorCode::Conflict, "this commit changes files that others hold")
        .with_hint("unstage them, or mail the holder; if that is you, set SWARM_AGENT to the name");
    Err(Error { conflicts: conflicts.collect(), ..error })
}

fn conflict(hold: Hold, paths: &[String]) -> Conflict {
    let pattern = crate::edit::pattern_of(&hold);
    let guarded = swarm_checkout::Scope::Only(pattern.as_slice());
    let path = paths.iter().find(|path| guarded.contains(path).unwrap_or(false));
    let path = path.unwrap_or(&hold.pattern).clone();
    let Hold { agent: holder, cell, pattern, reason, exclusive, expires_at_ms, .. } = hold;
    let (witness, waiting) = (path.clone(), false);
    Conflict { path, holder, cell, pattern, witness, reason, exclusive, expires_at_ms, waiting }
}
