//! An extractive summary of a thread, in about two hundred tokens.

use std::collections::BTreeSet;

use swarm_api::{
    names::{SYSTEM, excerpt},
    v1::{Importance, MessageHeader, MessageKind, SummarizeThreadResponse},
};

const MAX_KEY_POINTS: usize = 6;
const MAX_ACTION_ITEMS: usize = 4;
const MAX_PARTICIPANTS: usize = 30;
const MAX_POINT_BYTES: usize = 140;
/// How a line that asks for something begins, in lower case.
const ACTION_OPENINGS: &[&str] =
    &["[ ]", "to do", "todo", "action:", "please ", "need ", "needs ", "请", "需要", "待办"];

#[derive(Default)]
pub(super) struct Summary {
    participants: BTreeSet<String>,
    /// The cells whose latest news has been seen, which outdates what came before.
    cells: BTreeSet<String>,
    /// Newest first, each with its weight.
    points: Vec<(i32, String)>,
    actions: Vec<String>,
}

impl Summary {
    /// Takes the messages from the newest to the oldest.
    pub fn add_earlier(&mut self, header: &MessageHeader, body: &str) {
        if header.from != SYSTEM && self.participants.len() < MAX_PARTICIPANTS {
            self.participants.insert(header.from.clone());
        }
        if !header.cell.is_empty() && !self.cells.insert(header.cell.clone()) {
            return;
        }
        let quote = |text: &str| excerpt(&format!("{}: {text}", header.from), MAX_POINT_BYTES);
        let lines = body.lines().map(|line| line.trim().trim_start_matches(['-', '*', ' ']));
        let mut lines = lines.filter(|line| !line.is_empty()).peekable();
        let point = match lines.peek() {
            Some(first) if **first != header.subject => {
                quote(&format!("{} — {first}", header.subject))
            }
            _ => quote(&header.subject),
        };
        if header.kind() == MessageKind::Blocker || header.ack_required {
            self.actions.push(point.clone());
        } else {
            self.actions.extend(lines.filter(|line| asks(line)).take(MAX_ACTION_ITEMS).map(quote));
        }
        self.points.push((header.importance.max(Importance::Low.into()), point));
    }

    pub fn finish(mut self) -> SummarizeThreadResponse {
        // The weightiest, and among equals the newest; then told in the order in which they came.
        let mut points: Vec<_> = self.points.into_iter().enumerate().collect();
        points.sort_by_key(|(age, (weight, _))| (-weight, *age));
        points.truncate(MAX_KEY_POINTS);
        points.sort_by_key(|(age, _)| std::cmp::Reverse(*age));
        self.actions.truncate(MAX_ACTION_ITEMS);
        SummarizeThreadResponse {
            participants: self.participants.into_iter().collect(),
            key_points: points.into_iter().map(|(_, (_, point))| point).collect(),
            action_items: self.actions,
            ..Default::default()
        }
    }
}

fn asks(line: &str) -> bool {
    let opening: String = line.chars().take(8).flat_map(char::to_lowercase).collect();
    line.ends_with(['?', '？']) || ACTION_OPENINGS.iter().any(|word| opening.starts_with(word))
}
