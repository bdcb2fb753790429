//! The plain paths of an index, found by how they start or by any name in them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::tree::{Id, ROOT, Tree, VISIT_COST};
use super::{Entries, Found, PROBE_COST};
use crate::segment::Segment;
use crate::{Budget, OverBudget, Pattern};

#[derive(Clone, Debug)]
pub(super) struct Paths<K> {
    tree: Tree<Entries<K>>,
    /// Every node but the root, so that `**/x` need not walk the tree.
    by_ending: BTreeSet<(Ending, Id)>,
}

impl<K> Default for Paths<K> {
    fn default() -> Self {
        Self { tree: Tree::default(), by_ending: BTreeSet::new() }
    }
}

impl<K: Ord + Clone> Paths<K> {
    pub fn is_empty(&self) -> bool {
        self.tree.is_empty()
    }

    pub fn insert(&mut self, path: &[Segment], entry: &(K, Pattern)) {
        let made = |name: &str, id| _ = self.by_ending.insert((Ending::of(name), id));
        self.tree.insert(path, |entries| entries.insert(entry.clone()), made);
    }

    pub fn remove(&mut self, path: &[Segment], entry: &(K, Pattern)) {
        let dropped = |name: &str, id| _ = self.by_ending.remove(&(Ending::of(name), id));
        self.tree.remove(path, |entries| entries.remove(entry), dropped);
    }

    pub fn search<'a>(
        &'a self,
        query: &[Segment],
        found: &mut Found<'a, K>,
        budget: &mut Budget,
    ) -> Result<(), OverBudget> {
        let spelled = query.iter().take_while(|segment| !segment.glob).count();
        self.tree.follow(query, budget, |id, depth, budget| {
            if depth == query.len() && depth == spelled {
                return self.tree.walk(id, budget, |node, budget| found.add(&node.value, budget));
            }
            // A path is a candidate if the query is spelled out beneath it, or may match it.
            if depth <= spelled || depth == query.len() {
                found.add(&self.tree.node(id).value, budget)?;
            }
            match &query[depth..] {
                rest @ [first, ..] if first.is_globstar() => self.beneath(id, rest, found, budget),
                _ => Ok(()),
            }
        })
    }

    /// Finds the paths beneath `top` that may match `rest`, which starts with `**`.
    fn beneath<'a>(
        &'a self,
        top: Id,
        rest: &[Segment],
        found: &mut Found<'a, K>,
        budget: &mut Budget,
    ) -> Result<(), OverBudget> {
        let Some(last) = rest.last() else { return Ok(()) };
        let mut gather = |id, budget: &mut Budget| {
            self.tree.walk(id, budget, |node, budget| {
                budget.charge(1 + last.folded.len() / 32)?;
                if last.may_match(&node.name) { found.add(&node.value, budget) } else { Ok(()) }
            })
        };
        let Some(starts) = self.shortcut(top, rest, budget)? else { return gather(top, budget) };
        for start in starts {
            let mut above = start;
            while above != top && above != ROOT {
                budget.charge(VISIT_COST)?;
                above = self.tree.node(above).parent;
            }
            if above == top {
                gather(start, budget)?;
            }
        }
        Ok(())
    }

    /// Nodes anywhere in the tree, one of which every match of `rest` passes through, provided that
    /// they are fewer than the paths beneath `top`.
    fn shortcut(
        &self,
        top: Id,
        rest: &[Segment],
        budget: &mut Budget,
    ) -> Result<Option<Vec<Id>>, OverBudget> {
        let name = rest.iter().rfind(|segment| !segment.glob).map(|segment| segment.folded);
        let tail = rest.last().map_or("", |last| last.ends.tail);
        budget.charge(PROBE_COST + rest.len() + name.map_or(0, str::len) / 4)?;
        let endings = match name.map(Ending::of) {
            Some(ending) => ending..=ending,
            None if tail.is_empty() => return Ok(None),
            None => Ending::all_with(tail),
        };
        let limit = self.tree.node(top).count;
        let mut starts = Vec::new();
        for &(_, id) in self.by_ending.range((*endings.start(), ROOT)..=(*endings.end(), Id::MAX)) {
            budget.charge(1)?;
            starts.push(id);
            if starts.len() >= limit {
                return Ok(None);
            }
        }
        Ok(Some(starts))
    }
}

/// A fixed-size stand-in for a name, ordered so that names which end alike are neighbours. Two
/// names may share one, which only adds candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Ending {
    /// The last bytes of the name, the very last being the most significant.
    reversed: u128,
    /// FNV-1a of the whole name, which tells apart those with a long common ending.
    hash: u32,
}

impl Ending {
    fn of(name: &str) -> Self {
        let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        Self { reversed: reversed(name, 0), hash: name.bytes().fold(0x811c_9dc5, mix) }
    }

    fn all_with(tail: &str) -> RangeInclusive<Self> {
        Self { reversed: reversed(tail, 0), hash: 0 }..=Self {
            reversed: reversed(tail, u8::MAX),
            hash: u32::MAX,
        }
    }
}

fn reversed(text: &str, padding: u8) -> u128 {
    let mut bytes = [padding; 16];
    bytes.iter_mut().zip(text.bytes().rev()).for_each(|(slot, byte)| *slot = byte);
    u128::from_be_bytes(bytes)
}
