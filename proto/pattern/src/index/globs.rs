//! The globs of an index. Each is filed in the folder that it spells out, under the most telling
//! piece of plain text in the rest of it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::tree::{Tree, VISIT_COST};
use super::{Entries, Found, PROBE_COST, is_plain};
use crate::segment::Segment;
use crate::{Budget, OverBudget, Pattern};

#[derive(Clone, Debug)]
pub(super) struct Globs<K> {
    tree: Tree<Shelves<K>>,
}

/// Which piece of a glob's text it is filed under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    /// The last segment of `**/mod.rs`.
    Name,
    /// The same, backwards. Such a glob is filed twice, to be found by `m*` and by `*.rs`.
    NameBackwards,
    /// A folder that every match is in: `**/pkg/**`.
    Folder,
    /// The start of the first segment with a wildcard: `test*/**`.
    FirstHead,
    /// The start of the last segment: `**/test*`.
    LastHead,
    /// The end of the last segment, backwards: `**/*.rs`. It is empty if nothing else is known.
    LastTail,
}

/// No shelf is empty, and neither is any set of entries on one.
type Shelves<K> = BTreeMap<Piece, Shelf<K>>;
type Shelf<K> = BTreeMap<Vec<u8>, Entries<K>>;

impl<K> Default for Globs<K> {
    fn default() -> Self {
        Self { tree: Tree::default() }
    }
}

impl<K: Ord + Clone> Globs<K> {
    pub fn is_empty(&self) -> bool {
        self.tree.is_empty()
    }

    pub fn insert(&mut self, shape: &[Segment], entry: &(K, Pattern)) {
        let (folder, rest) = split(shape);
        for (piece, label) in labels(rest) {
            let add = |shelves: &mut Shelves<K>| {
                shelves.entry(piece).or_default().entry(label).or_default().insert(entry.clone())
            };
            self.tree.insert(folder, add, |_, _| {});
        }
    }

    pub fn remove(&mut self, shape: &[Segment], entry: &(K, Pattern)) {
        let (folder, rest) = split(shape);
        for (piece, label) in labels(rest) {
            let take = |shelves: &mut Shelves<K>| {
                let Some(shelf) = shelves.get_mut(&piece) else { return false };
                let Some(entries) = shelf.get_mut(&label) else { return false };
                let was_there = entries.remove(entry);
                if entries.is_empty() {
                    shelf.remove(&label);
                }
                if shelf.is_empty() {
                    shelves.remove(&piece);
                }
                was_there
            };
            self.tree.remove(folder, take, |_, _| {});
        }
    }

    pub fn search<'a>(
        &'a self,
        query: &[Segment],
        found: &mut Found<'a, K>,
        budget: &mut Budget,
    ) -> Result<(), OverBudget> {
        let plain = is_plain(query);
        self.tree.follow(query, budget, |id, depth, budget| match &query[depth..] {
            // Everything here is spelled out beneath the query.
            [] if plain => self.tree.walk(id, budget, |node, budget| {
                node.value.values().try_for_each(|shelf| longer(shelf, b"", found, budget))
            }),
            rest @ [first, ..] if first.is_globstar() => {
                self.tree.walk(id, budget, |node, budget| consult(&node.value, rest, found, budget))
            }
            rest => consult(&self.tree.node(id).value, rest, found, budget),
        })
    }
}

/// Splits a glob into the folder that it spells out and the rest.
fn split<'a, 's>(shape: &'a [Segment<'s>]) -> (&'a [Segment<'s>], &'a [Segment<'s>]) {
    shape.split_at(shape.iter().take_while(|segment| !segment.glob).count())
}

fn labels(rest: &[Segment]) -> Vec<(Piece, Vec<u8>)> {
    let (Some(first), Some(last)) = (rest.first(), rest.last()) else { return Vec::new() };
    if !last.glob {
        return vec![
            (Piece::Name, last.folded.into()),
            (Piece::NameBackwards, backwards(last.folded)),
        ];
    }
    let folders =
        rest.iter().filter(|segment| !segment.glob).map(|one| (Piece::Folder, one.folded));
    let heads = [(Piece::LastHead, last.ends.head), (Piece::FirstHead, first.ends.head)];
    // Most files share their extension with many others, so it does not count towards the length.
    let tail = last.ends.tail;
    let telling = tail.rfind('.').unwrap_or(tail.len());
    match folders.chain(heads).max_by_key(|(_, text)| text.len()) {
        Some((piece, text)) if text.len() > telling => vec![(piece, text.into())],
        _ => vec![(Piece::LastTail, backwards(tail))],
    }
}

fn backwards(text: &str) -> Vec<u8> {
    text.bytes().rev().collect()
}

/// Finds the globs of one folder that may overlap `rest`, the part of the query beneath it.
fn consult<'a, K>(
    shelves: &'a Shelves<K>,
    rest: &[Segment],
    found: &mut Found<'a, K>,
    budget: &mut Budget,
) -> Result<(), OverBudget> {
    let (Some(first), Some((last, folders))) = (rest.first(), rest.split_last()) else {
        return Ok(());
    };
    let (head, tail) = (last.ends.head, last.ends.tail);
    for (piece, shelf) in shelves {
        budget.charge(2 + (first.folded.len() + last.folded.len() + folders.len()) / 16)?;
        match piece {
            Piece::Name if !last.glob => exact(shelf, last.folded, found, budget)?,
            Piece::Name if head.len() >= tail.len() => {
                longer(shelf, head.as_bytes(), found, budget)?;
            }
            Piece::NameBackwards if head.len() < tail.len() => {
                longer(shelf, &backwards(tail), found, budget)?;
            }
            Piece::Name | Piece::NameBackwards => {}
            Piece::Folder if is_plain(folders) && !last.is_globstar() => {
                folders.iter().try_for_each(|one| exact(shelf, one.folded, found, budget))?;
            }
            Piece::Folder => longer(shelf, b"", found, budget)?,
            Piece::FirstHead | Piece::LastHead | Piece::LastTail => {
                let (text, segment) = match piece {
                    Piece::FirstHead => (Cow::from(first.ends.head.as_bytes()), first),
                    Piece::LastHead => (head.as_bytes().into(), last),
                    _ => (backwards(tail).into(), last),
                };
                shorter(shelf, &text, !segment.glob, found, budget)?;
                if segment.glob {
                    longer(shelf, &text, found, budget)?;
                }
            }
        }
    }
    Ok(())
}

fn exact<'a, K>(
    shelf: &'a Shelf<K>,
    text: &str,
    found: &mut Found<'a, K>,
    budget: &mut Budget,
) -> Result<(), OverBudget> {
    budget.charge(PROBE_COST + text.len() / 32)?;
    shelf.get(text.as_bytes()).map_or(Ok(()), |entries| found.add(entries, budget))
}

/// Finds the labels that start with `text`.
fn longer<'a, K>(
    shelf: &'a Shelf<K>,
    text: &[u8],
    found: &mut Found<'a, K>,
    budget: &mut Budget,
) -> Result<(), OverBudget> {
    budget.charge(PROBE_COST)?;
    let from_text = shelf.range::<[u8], _>((Included(text), Unbounded));
    for (_, entries) in from_text.take_while(|(label, _)| label.starts_with(text)) {
        budget.charge(VISIT_COST + text.len() / 32)?;
        found.add(entries, budget)?;
    }
    Ok(())
}

/// Finds the labels that `text` starts with; `text` itself only if `inclusive`.
fn shorter<'a, K>(
    shelf: &'a Shelf<K>,
    text: &[u8],
    inclusive: bool,
    found: &mut Found<'a, K>,
    budget: &mut Budget,
) -> Result<(), OverBudget> {
    let mut bound = if inclusive { Included(text) } else { Excluded(text) };
    loop {
        budget.charge(PROBE_COST + text.len() / 8)?;
        let Some((label, entries)) = shelf.range::<[u8], _>((Unbounded, bound)).next_back() else {
            return Ok(());
        };
        // No prefix longer than what this label shares with `text` is left, or it would sort later.
        let shared = label.iter().zip(text).take_while(|(a, b)| a == b).count();
        bound = if shared == label.len() {
            found.add(entries, budget)?;
            Excluded(&text[..shared])
        } else {
            Included(&text[..shared])
        };
    }
}
