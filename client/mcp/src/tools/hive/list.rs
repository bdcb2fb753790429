//! Listing cells.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use swarm_api::v1::{self, CellType, ListCellsRequest};

use super::show::{BRIEF_BYTES, FIELD_BYTES, LIST_BYTES};
use super::{Status, Type, find, show};
use crate::{Call, Reply, page};

const DEFAULT_LIMIT: usize = 20;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Query {
    id: String,
    status: Option<Status>,
    r#type: Option<Type>,
    ready: bool,
    parent_id: String,
    limit: Option<usize>,
    /// The last cell's next_offset
    offset: usize,
}

pub async fn cells(call: Call, args: Query) -> Reply {
    let cells = if args.id.is_empty() {
        let parent = match &*args.parent_id {
            "" => String::new(),
            id => find::cell(&call, id).await?.id,
        };
        let request = ListCellsRequest {
            statuses: Vec::from_iter(args.status.map(|it| v1::Status::from(it).into())),
            r#type: args.r#type.map(CellType::from).unwrap_or_default().into(),
            ready: args.ready,
            parent,
            ..Default::default()
        };
        call.client().all_cells(request).await?
    } else {
        find::matching(&call, &args.id).await?
    };
    let room = if cells.len() == 1 && !args.id.is_empty() { usize::MAX } else { BRIEF_BYTES };
    let asked = cells.iter().skip(args.offset).take(args.limit.unwrap_or(DEFAULT_LIMIT));
    let mut shown = page(asked.map(|cell| show::cell(cell, room)), LIST_BYTES);
    let next = args.offset + shown.len();
    if let Some(last) = shown.last_mut().filter(|_| next < cells.len()) {
        last["next_offset"] = next.into();
    }
    Ok(shown.into())
}

#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

pub async fn ready(call: Call, _: Nothing) -> Reply {
    let request = ListCellsRequest { ready: true, ..Default::default() };
    let cells = call.client().all_cells(request).await?;
    // A coordinator asks on behalf of others, so another's cell is only passed over, not hidden.
    let is_free = |assignee: &str| assignee.is_empty() || find::is_caller(&call, assignee);
    Ok(match cells.iter().find(|cell| is_free(&cell.spec().assignee)).or(cells.first()) {
        Some(cell) => show::cell(cell, FIELD_BYTES),
        None => json!({ "message": "No ready cells" }),
    })
}
