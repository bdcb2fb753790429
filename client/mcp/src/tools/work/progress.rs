//! Progress and checkpoints.

use std::time::{Duration, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use swarm_api::v1::{AbandonCellRequest, Checkpoint, ClaimCellRequest};
use swarm_worker::{Desk, Progress, Project, Restored};

use crate::tools::hive::create::Directives;
use crate::tools::hive::find;
use crate::tools::hive::show::{self, FIELD_BYTES};
use crate::{Call, Refusal, Reply, clip, iso};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Report {
    bead_id: String,
    status: Status,
    message: String,
    progress_percent: Option<f64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[default]
    #[serde(alias = "进行中")]
    InProgress,
    Blocked,
    Completed,
    Failed,
}

pub async fn report(call: Call, args: Report) -> Reply {
    let percent = args.progress_percent.map(percent).transpose()?;
    let id = find::cell_to_work_on(&call, &args.bead_id).await?.id;
    let desk = call.project().await?.desk(&id).await?;
    let mut progress = Progress { percent, message: args.message, blocker: String::new() };
    let (status, advice) = match args.status {
        Status::InProgress => ("in_progress", ""),
        Status::Completed => ("completed", "; call swarm_complete to submit the work"),
        Status::Failed => return give_up(&call, &desk, progress.message).await,
        Status::Blocked => {
            let said = Some(&*progress.message).filter(|it| !it.trim().is_empty());
            progress.blocker = said.unwrap_or("no reason was given").into();
            ("blocked", "")
        }
    };
    let progressed = desk.progress(progress).await?;
    let saved = match progressed.checkpoint {
        None => String::new(),
        Some(Ok(_)) => " [checkpoint created]".into(),
        Some(Err(error)) => {
            format!(" [checkpoint failed: {}]", clip(&error.to_string(), FIELD_BYTES))
        }
    };
    let percent = progressed.cell.progress_percent;
    let message = format!("Progress reported: {status} ({percent}%){saved}{advice}");
    Ok(json!({ "success": true, "bead_id": id, "message": message }))
}

fn percent(given: f64) -> Result<u32, Refusal> {
    if !(0.0..=100.0).contains(&given) {
        return Err(Refusal::new(
            format!("progress_percent: {given} is no percentage"),
            "use 0 to 100",
        ));
    }
    Ok(given as u32)
}

async fn give_up(call: &Call, desk: &Desk, note: String) -> Reply {
    // This keeps the work for the next attempt, and proves that the present one is the caller's,
    // so the claim that follows only tells its token.
    desk.checkpoint("", &note).await?;
    let id = &desk.cell().id;
    let claim = call.client().call(ClaimCellRequest { id: id.clone(), ..Default::default() });
    let token = claim.await?.assignment.unwrap_or_default().token;
    let request =
        AbandonCellRequest { cell: id.clone(), token, failed: true, note, ..Default::default() };
    let cell = call.client().call(request).await?.cell.unwrap_or_default();
    let message = format!("Progress reported: failed; the cell is now {}", show::status(&cell));
    Ok(json!({ "success": true, "bead_id": id, "message": message }))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Save {
    bead_id: String,
    checkpoint_name: String,
    /// Notes for whoever carries on
    reason: String,
    progress_percent: Option<f64>,
    directives: Directives,
    error_context: String,
}

pub async fn checkpoint(call: Call, args: Save) -> Reply {
    let percent = args.progress_percent.map(percent).transpose()?;
    let cell = find::cell_to_work_on(&call, &args.bead_id).await?;
    let project = call.project().await?;
    let desk = project.desk(&cell.id).await?;
    if percent.is_some_and(|percent| percent != cell.progress_percent) {
        let blocker = if cell.owner.is_empty() { String::new() } else { cell.blocker };
        desk.progress(Progress { percent, message: cell.progress_message, blocker }).await?;
    }
    let notes = args.directives.after(format!("{}\n\n{}", args.reason, args.error_context).trim());
    let saved = desk.checkpoint(&args.checkpoint_name, &notes).await?;
    Ok(json!({
        "success": true,
        "checkpoint_timestamp": saved.created_at_ms,
        "summary": summary(&cell.id, &saved),
        "bead_id": cell.id,
        "epic_id": cell.epic,
        "files_tracked": changed_files(&call, &project, &saved).await?.len(),
        "commit": saved.commit,
    }))
}

fn summary(cell: &str, checkpoint: &Checkpoint) -> String {
    let Checkpoint { number, name, progress_percent, notes, .. } = checkpoint;
    let name = if name.is_empty() { String::new() } else { format!(" ({name})") };
    let notes = clip(notes, FIELD_BYTES);
    format!("Checkpoint {number}{name} of {cell}, at {progress_percent}%. {notes}").trim().into()
}

async fn changed_files(
    call: &Call,
    project: &Project,
    checkpoint: &Checkpoint,
) -> Result<Vec<String>, Refusal> {
    let commit = checkpoint.commit.parse()?;
    project.remote().fetch_commit(&commit, &checkpoint.r#ref.parse()?).await?;
    Ok(call.repository().changed_paths(&checkpoint.base.parse()?, &commit).await?)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Restore {
    bead_id: String,
    /// Or its number
    checkpoint_name: String,
}

pub async fn restore(call: Call, args: Restore) -> Reply {
    let id = find::cell_to_work_on(&call, &args.bead_id).await?.id;
    let which = Some(&*args.checkpoint_name).filter(|name| !name.is_empty());
    let Restored { checkpoint, saved, paths, conflicts } =
        call.project().await?.desk(&id).await?.restore(which).await?;
    Ok(json!({
        "success": true,
        "bead_id": id,
        "summary": summary(&id, &checkpoint),
        "files_restored": show::some(&paths, FIELD_BYTES),
        "conflicts": show::some(&conflicts, FIELD_BYTES),
        "undo_with": saved.number.to_string(),
    }))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Recover {
    epic_id: String,
    bead_id: String,
}

pub async fn recover(call: Call, args: Recover) -> Reply {
    let is_own = args.epic_id.is_empty() && !find::owned(&call).await?.is_empty();
    let (epic, cells) = if is_own || !args.bead_id.is_empty() {
        let cell = find::own_cell(&call, &args.bead_id).await?;
        (cell.epic.clone(), vec![cell])
    } else {
        let epic = find::epic(&call, &args.epic_id).await?.id;
        let cells = find::members(&call, &epic).await?;
        (epic, cells)
    };
    // The checkpoints of a cell that has succeeded are gone from the remote.
    let unfinished = cells.iter().filter(|cell| !cell.succeeded());
    let saved = unfinished.filter_map(|cell| Some((cell, cell.checkpoint.as_ref()?)));
    let Some((cell, saved)) = saved.max_by_key(|(_, saved)| saved.created_at_ms) else {
        let message = "No unfinished work has a checkpoint";
        return Ok(json!({ "found": false, "message": message, "epic_id": epic }));
    };
    let files = changed_files(&call, &call.project().await?, saved).await?;
    let taken = UNIX_EPOCH + Duration::from_millis(saved.created_at_ms);
    Ok(json!({
        "found": true,
        "context": {
            "id": saved.commit,
            "epic_id": epic,
            "bead_id": cell.id,
            "strategy": null,
            "files": show::some(&cell.spec().files, FIELD_BYTES),
            "dependencies": show::some(&cell.spec().dependencies, FIELD_BYTES),
            "directives": {},
            "recovery": {
                "last_checkpoint": saved.created_at_ms,
                "files_modified": show::some(&files, FIELD_BYTES),
                "progress_percent": saved.progress_percent,
                "last_message": clip(&saved.notes, FIELD_BYTES),
            },
            "created_at": iso(cell.created_at_ms),
            "updated_at": iso(saved.created_at_ms),
        },
        "summary": summary(&cell.id, saved),
        "age_seconds": taken.elapsed().unwrap_or_default().as_secs(),
    }))
}
