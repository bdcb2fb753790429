//! Following an epic by push, until it is done or nothing more will happen by itself.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use swarm_api::Needs;
use swarm_api::v1::{
    Agent, AgentChange, Cell, CellChange, CellEvent, ErrorCode, Event, EventFilter, EventKind,
    JobKind, Lane, LaneChange, ListAgentsRequest, ListCellsRequest, ListEventsRequest,
    ListLanesRequest, Stage, Status, event::Kind,
};
use swarm_sdk::{Client, Watch};

use crate::Result;

/// How often in a row a landing is paused, or one agent hands a job back, to count as stuck.
const MAX_SETBACKS: u32 = 3;

/// News of an epic.
#[derive(Clone, Debug)]
pub enum Update {
    /// One of its cells changed, or a lane that they land in.
    Event(Event),
    /// No connected worker can take some of its jobs. Said once for each need.
    Unserved(Unserved),
    /// Every cell has closed.
    Closed,
    /// All that is left is blocked or keeps being set back, or waits for a cell that does.
    Stuck {
        /// The cells at the root of it, each with the reason.
        causes: Vec<(String, String)>,
    },
}

/// Jobs that ask for something that no connected worker has.
#[derive(Clone, Debug)]
pub struct Unserved {
    /// The kind of job.
    pub kind: JobKind,
    /// What it asks of a worker.
    pub needs: Needs,
    /// The cells that have such a job ahead of them.
    pub cells: Vec<String>,
}

/// One epic's cells, kept up to date.
pub struct Follower {
    client: Client,
    epic: String,
    gives_up: bool,
    watch: Watch,
    /// Between surveys only the status, stage and attempt of each are kept fresh.
    cells: BTreeMap<String, Cell>,
    /// How many jobs each agent has handed back since any got further, and why the last time.
    handed_back: BTreeMap<String, (u32, String)>,
    /// The pauses seen in each lane. Earlier ones may have had a cause that is mended now.
    pauses: BTreeMap<String, u32>,
    told: BTreeSet<(JobKind, Needs)>,
    pending: VecDeque<Update>,
    survey_due: bool,
    workers_changed: bool,
}

impl Follower {
    /// Follows `epic` from `cursor`, or from now. If it `gives_up`, a paused landing or a job that
    /// workers keep handing back counts as stuck; otherwise only blocked cells do.
    pub async fn new(
        client: &Client,
        epic: &str,
        cursor: Option<u64>,
        gives_up: bool,
    ) -> Result<Self> {
        let client = client.patient();
        let watch = client.watch(cursor, filter()).await?;
        let mut follower = Self {
            client,
            epic: epic.into(),
            gives_up,
            watch,
            cells: BTreeMap::new(),
            handed_back: BTreeMap::new(),
            pauses: BTreeMap::new(),
            told: BTreeSet::new(),
            pending: VecDeque::new(),
            survey_due: true,
            workers_changed: true,
        };
        follower.list().await?;
        Ok(follower)
    }

    /// The epic's cells, in the order of their ids' text.
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.values()
    }

    /// The cell that an event is about.
    pub fn cell_of(&self, event: &Event) -> Option<&Cell> {
        let Some(Kind::Cell(event)) = &event.kind else { return None };
        self.cells.get(&event.cell)
    }

    /// The next news. Cancel-safe.
    pub async fn next(&mut self) -> Result<Update> {
        loop {
            if let Some(update) = self.pending.pop_front() {
                return Ok(update);
            } else if self.workers_changed {
                self.name_unserved().await?;
                self.workers_changed = false;
            } else if self.survey_due {
                self.survey().await?;
                self.survey_due = false;
            } else {
                match self.watch.next().await {
                    Err(error) if error.code() == ErrorCode::HistoryTrimmed => {
                        self.watch = self.client.watch(None, filter()).await?;
                        self.survey_due = true;
                    }
                    event => self.take(event?),
                }
            }
        }
    }

    fn take(&mut self, event: Event) {
        match &event.kind {
            Some(Kind::Agent(it)) => {
                self.workers_changed |=
                    matches!(it.change(), AgentChange::Left | AgentChange::Lost);
                return;
            }
            Some(Kind::Cell(it)) if it.epic == self.epic => self.take_cell(it),
            Some(Kind::Lane(it)) if self.cells().any(|cell| is_in_lane(cell, &it.target)) => {
                if it.change() == LaneChange::Paused {
                    *self.pauses.entry(it.target.clone()).or_default() += 1;
                    self.survey_due = true;
                }
            }
            _ => return,
        }
        self.pending.push_back(Update::Event(event));
    }

    fn take_cell(&mut self, event: &CellEvent) {
        let Some(cell) = self.cells.get_mut(&event.cell) else {
            self.survey_due = true;
            return;
        };
        (cell.status, cell.stage, cell.attempt) = (event.status, event.stage, event.attempt);
        use CellChange::{Approved, Failed, HandedBack, Rejected, ReviewAbandoned, Submitted};
        match event.change() {
            HandedBack | ReviewAbandoned => {
                let (times, note) = self.handed_back.entry(event.agent.clone()).or_default();
                *times += 1;
                note.clone_from(&event.note);
            }
            Submitted | Approved | Rejected | Failed => self.handed_back.clear(),
            _ => {}
        }
        // While a cell is being worked the end is not near, which spares most surveys.
        let may_end = event.status() != Status::InProgress || event.change() == ReviewAbandoned;
        self.survey_due |= may_end && !self.cells().any(|cell| cell.stage() == Stage::Working);
    }

    /// Reads the cells afresh, and returns how far the history had got by then.
    async fn list(&mut self) -> Result<u64> {
        let request = ListCellsRequest { epic: self.epic.clone(), ..Default::default() };
        let cells = self.client.all_cells(request.clone()).await?;
        let cursor = self.client.call(ListCellsRequest { limit: 1, ..request }).await?.cursor;
        let cells = cells.into_iter().filter(|cell| cell.id != self.epic);
        self.cells = cells.map(|cell| (cell.id.clone(), cell)).collect();
        Ok(cursor)
    }

    async fn survey(&mut self) -> Result<()> {
        let lanes = self.client.all_lanes(ListLanesRequest::default()).await?;
        let cursor = self.list().await?;
        let ending = if self.cells().all(|cell| cell.status() == Status::Closed) {
            Update::Closed
        } else if let Some(causes) = self.stuck(&lanes) {
            Update::Stuck { causes }
        } else {
            return Ok(());
        };
        // What led to the end is told before it.
        let mut request = ListEventsRequest {
            after: Some(self.watch.cursor()),
            filter: Some(EventFilter { epic: self.epic.clone(), ..filter() }),
            ..Default::default()
        };
        let mut updates = Vec::new();
        while request.after < Some(cursor) {
            let Ok(page) = self.client.call(request.clone()).await else { break };
            let events = page.events.into_iter();
            updates.extend(
                events.filter(|it| matches!(it.kind, Some(Kind::Cell(_)))).map(Update::Event),
            );
            request.after = Some(page.cursor);
        }
        self.pending.extend(updates.into_iter().chain([ending]));
        Ok(())
    }

    /// The causes, if every unclosed cell is stuck or waits for one that is.
    fn stuck(&self, lanes: &[Lane]) -> Option<Vec<(String, String)>> {
        let causes =
            self.cells().filter_map(|cell| Some((cell.id.clone(), self.cause(cell, lanes)?)));
        let causes: Vec<_> = causes.collect();
        let mut dependents = BTreeMap::<_, Vec<_>>::new();
        for cell in self.cells() {
            cell.waiting_for.iter().for_each(|id| dependents.entry(id).or_default().push(&cell.id));
        }
        let mut next: Vec<_> = causes.iter().map(|(id, _)| id).collect();
        let mut stuck = BTreeSet::new();
        while let Some(id) = next.pop() {
            if stuck.insert(id) {
                next.extend(dependents.remove(id).unwrap_or_default());
            }
        }
        let all =
            self.cells().all(|cell| cell.status() == Status::Closed || stuck.contains(&cell.id));
        all.then_some(causes)
    }

    fn cause(&self, cell: &Cell, lanes: &[Lane]) -> Option<String> {
        if cell.status() == Status::Blocked {
            return Some(format!("blocked: {}", cell.blocker));
        }
        if let Some(closure) = &cell.closure {
            return (!closure.satisfies_dependents).then(|| format!("closed: {}", closure.reason));
        }
        if !self.gives_up {
            return None;
        }
        if let Some(lane) = lanes.iter().find(|lane| is_in_lane(cell, &lane.target)) {
            let seen = self.pauses.get(&lane.target).copied().unwrap_or_default();
            let paused = lane.pauses.min(seen) >= MAX_SETBACKS;
            return paused
                .then(|| format!("landing on {} is paused: {}", lane.target, lane.paused));
        }
        let is_idle = cell.is_ready() || cell.stage() == Stage::Review && cell.reviewer.is_empty();
        let (agent, (_, note)) = self.handed_back.iter().find(|(_, it)| it.0 >= MAX_SETBACKS)?;
        is_idle.then(|| format!("{agent} keeps handing jobs back: {note}"))
    }

    async fn name_unserved(&mut self) -> Result<()> {
        let request = ListAgentsRequest { present_only: true, ..Default::default() };
        let agents = self.client.all_agents(request).await?;
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        for cell in self.cells().filter(|cell| cell.status() != Status::Closed) {
            let ahead: &[_] = match cell.stage() {
                Stage::Landing => &[JobKind::Landing],
                Stage::Review => &[JobKind::Review, JobKind::Landing],
                _ => &[JobKind::Work, JobKind::Review, JobKind::Landing],
            };
            let needs =
                ahead.iter().filter_map(|kind| Some((*kind, Needs::of(cell.spec(), *kind)?)));
            let mut unmet =
                needs.filter(|(_, needs)| !agents.iter().any(|it| self.serves(it, needs)));
            if let Some(first) = unmet.next() {
                wanted.entry(first).or_default().push(cell.id.clone());
            }
        }
        self.told.retain(|told| wanted.contains_key(told));
        for ((kind, needs), cells) in wanted {
            if self.told.insert((kind, needs.clone())) {
                self.pending.push_back(Update::Unserved(Unserved { kind, needs, cells }));
            }
        }
        Ok(())
    }

    fn serves(&self, agent: &Agent, needs: &Needs) -> bool {
        let abilities = agent.presence.as_ref().and_then(|presence| presence.abilities.as_ref());
        abilities.is_some_and(|it| {
            (it.epic.is_empty() || it.epic == self.epic) && needs.met_by(&agent.name, it)
        })
    }
}

fn filter() -> EventFilter {
    let kinds = [EventKind::Cell, EventKind::Lane, EventKind::Agent];
    EventFilter { kinds: kinds.map(Into::into).into(), ..Default::default() }
}

fn is_in_lane(cell: &Cell, target: &str) -> bool {
    cell.stage() == Stage::Landing && cell.spec().target == target
}
