//! Mail that the rules send by themselves.

use std::collections::BTreeSet;

use swarm_api::{
    limits::MAX_LINE_BYTES,
    names::{SYSTEM, excerpt},
    v1::{Importance, MessageHeader, MessageKind},
};

use crate::{
    agents::AgentId,
    cells::CellNo,
    holds::{HoldId, Owner},
    project::Tx,
};

const MAX_PATTERNS_LISTED: usize = 20;

/// News of a cell. The variant settles its kind, its weight and who gets it.
#[derive(Clone, Copy)]
pub(crate) enum Notice {
    Progress,
    Blocker,
    Submitted,
    /// For the author too.
    Approved(AgentId),
    /// A rejection, or trouble at landing.
    SentBack(AgentId),
    /// The agent's attempt was ended for it.
    TakenFrom(AgentId),
    Failed,
    Closed,
    /// Work has stopped until a person acts.
    NeedsPerson,
}

impl Tx<'_> {
    /// Posts news of a cell on its epic's thread. `what` completes a sentence about the cell.
    pub fn tell(&mut self, cell: CellNo, notice: Notice, what: &str, body: &str) {
        use {Importance as I, MessageKind as K};
        let (kind, importance, also) = match notice {
            Notice::Progress => (K::Progress, I::Low, 0),
            Notice::Blocker => (K::Blocker, I::Urgent, 0),
            Notice::Submitted | Notice::Closed => (K::Completion, I::Normal, 0),
            Notice::Approved(author) => (K::Verdict, I::Normal, author),
            Notice::SentBack(author) => (K::Verdict, I::High, author),
            Notice::TakenFrom(agent) => (K::Loss, I::Urgent, agent),
            Notice::Failed => (K::Loss, I::Normal, 0),
            Notice::NeedsPerson => (K::Blocker, I::Urgent, self.human_of(cell)),
        };
        let mut to = BTreeSet::from([self.view().overseer(cell), also]);
        to.retain(|agent| kind != K::Progress && ![0, self.caller].contains(agent));

        let cell = &self.project.board[cell].cell;
        let subject = format!("{} {what}: {}", cell.id, cell.spec().title);
        // What an agent said is sent in its name, and what befell it in the cluster's.
        let said = matches!(notice, Notice::Progress | Notice::Blocker | Notice::Submitted);
        let header = MessageHeader {
            from: if said || kind == K::Verdict { self.caller_name() } else { SYSTEM.to_owned() },
            subject: excerpt(&subject, MAX_LINE_BYTES),
            thread: if cell.epic.is_empty() { cell.id.clone() } else { cell.epic.clone() },
            importance: importance.into(),
            kind: kind.into(),
            cell: cell.id.clone(),
            ..Default::default()
        };
        self.post(header, &body.to_owned(), &to);
    }

    /// The agent of the person who started the cell's epic, or made the cell.
    fn human_of(&mut self, cell: CellNo) -> AgentId {
        let board = &self.project.board;
        let state = board[board.epic_of(cell).unwrap_or(cell)].cell.epic_state.as_ref();
        let overseer = &self.project.agents[self.view().overseer(cell)].agent;
        let principal = state.map_or(&overseer.principal, |state| &state.human).clone();
        self.agent_of_principal(&principal)
    }

    pub fn tell_of_lost_holds(&mut self, agent: AgentId, owner: Owner, ids: &[HoldId], how: &str) {
        let holds = &self.project.holds;
        let mut list: Vec<_> =
            ids.iter().take(MAX_PATTERNS_LISTED).map(|id| holds[*id].text()).collect();
        let more =
            if ids.len() > 1 { format!(" (and {} more)", ids.len() - 1) } else { String::new() };
        let subject = format!("your hold on {}{more} {how}", list.first().unwrap_or(&""));
        list.extend((ids.len() > MAX_PATTERNS_LISTED).then_some("…"));
        let body = format!(
            "You no longer hold:\n{}\n\nStop editing these files, or reserve them again.",
            list.join("\n")
        );
        let (board, record) = (&self.project.board, &self.project.agents[agent]);
        let epic = match owner {
            Owner::Cell(cell) => board.epic_of(cell),
            Owner::Agent(_) => board.number(&record.last_epic),
        };
        let header = MessageHeader {
            from: SYSTEM.to_owned(),
            subject: excerpt(&subject, MAX_LINE_BYTES),
            thread: epic.map(|epic| board[epic].cell.id.clone()).unwrap_or_default(),
            importance: Importance::Urgent.into(),
            kind: MessageKind::Loss.into(),
            cell: self.view().names_of(owner).1.to_owned(),
            ..Default::default()
        };
        self.post(header, &body, &BTreeSet::from([agent]));
    }

    /// Tells a coordinator, once, that the caller has run out of work since its last cell.
    pub fn tell_of_idleness(&mut self) {
        let record = &self.project.agents[self.caller];
        let epic = self.project.board.number(&record.last_epic).filter(|_| !record.idle_told);
        let Some(epic) = epic.map(|epic| &self.project.board[epic]) else { return };
        let header = MessageHeader {
            from: SYSTEM.to_owned(),
            subject: format!("{} is idle", record.agent.name),
            thread: epic.cell.id.clone(),
            importance: Importance::Low.into(),
            kind: MessageKind::Idle.into(),
            ..Default::default()
        };
        let body = "No cell that it can take is ready.".to_owned();
        self.post(header, &body, &BTreeSet::from([epic.coordinator]));
        self.project.agents.edit(self.caller).idle_told = true;
    }
}
