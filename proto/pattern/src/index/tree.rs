//! A tree of folded names. Nodes live in one vector, so neither a walk nor a drop recurses.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use super::PROBE_COST;
use crate::segment::Segment;
use crate::{Budget, OverBudget};

/// A node's place in the vector. It depends on history, so no result or charge may depend on it.
pub(super) type Id = usize;

pub(super) const ROOT: Id = 0;

/// Budget units for stepping to a node that is probably not in the cache.
pub(super) const VISIT_COST: usize = 6;

#[derive(Clone, Debug, Default)]
pub(super) struct Node<V> {
    pub name: Arc<str>,
    pub parent: Id,
    children: BTreeMap<Arc<str>, Id>,
    /// The entries here and beneath. Only the root outlives its last one.
    pub count: usize,
    pub value: V,
}

#[derive(Clone, Debug)]
pub(super) struct Tree<V> {
    nodes: Vec<Node<V>>,
    free: Vec<Id>,
}

impl<V: Default> Default for Tree<V> {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], free: Vec::new() }
    }
}

impl<V: Default> Tree<V> {
    pub fn node(&self, id: Id) -> &Node<V> {
        &self.nodes[id]
    }

    pub fn is_empty(&self) -> bool {
        self.nodes[ROOT].count == 0
    }

    /// Lets `add` put an entry at `path`; it says whether the entry is new. Reports each node made.
    pub fn insert(
        &mut self,
        path: &[Segment],
        add: impl FnOnce(&mut V) -> bool,
        mut made: impl FnMut(&str, Id),
    ) {
        let mut id = ROOT;
        for segment in path {
            id = self.nodes[id].children.get(segment.folded).copied().unwrap_or_else(|| {
                let child = self.grow(id, segment.folded.into());
                made(segment.folded, child);
                child
            });
        }
        if add(&mut self.nodes[id].value) {
            while id != ROOT {
                self.nodes[id].count += 1;
                id = self.nodes[id].parent;
            }
            self.nodes[ROOT].count += 1;
        }
    }

    fn grow(&mut self, parent: Id, name: Arc<str>) -> Id {
        let id = self.free.pop().unwrap_or(self.nodes.len());
        let children = BTreeMap::new();
        let node = Node { name: name.clone(), parent, children, count: 0, value: V::default() };
        match self.nodes.get_mut(id) {
            Some(slot) => *slot = node,
            None => self.nodes.push(node),
        }
        self.nodes[parent].children.insert(name, id);
        id
    }

    /// Lets `take` remove an entry from `path`; it says whether there was one. Reports each node
    /// that is dropped as a result.
    pub fn remove(
        &mut self,
        path: &[Segment],
        take: impl FnOnce(&mut V) -> bool,
        mut dropped: impl FnMut(&str, Id),
    ) {
        let child =
            |id: Id, segment: &Segment| self.nodes[id].children.get(segment.folded).copied();
        let Some(mut id) = path.iter().try_fold(ROOT, child) else { return };
        if !take(&mut self.nodes[id].value) {
            return;
        }
        while id != ROOT {
            let parent = self.nodes[id].parent;
            self.nodes[id].count -= 1;
            if self.nodes[id].count == 0 {
                let name = std::mem::take(&mut self.nodes[id]).name;
                self.nodes[parent].children.remove(&name);
                self.free.push(id);
                dropped(&name, id);
            }
            id = parent;
        }
        self.nodes[ROOT].count -= 1;
    }

    /// Follows `shape` down from the root, as far as its end or its first `**`. Visits each node
    /// reached, with the number of segments that led there.
    pub fn follow(
        &self,
        shape: &[Segment],
        budget: &mut Budget,
        mut visit: impl FnMut(Id, usize, &mut Budget) -> Result<(), OverBudget>,
    ) -> Result<(), OverBudget> {
        // Only a glob forks the walk, so a plain path never allocates here.
        let mut forks = Vec::new();
        let mut next = (!self.is_empty()).then_some((ROOT, 0));
        while let Some((id, depth)) = next.take().or_else(|| forks.pop()) {
            visit(id, depth, budget)?;
            let children = &self.nodes[id].children;
            let Some(segment) = shape.get(depth).filter(|one| !one.is_globstar()) else { continue };
            let comparing = segment.folded.len() / 32;
            budget.charge(PROBE_COST + comparing)?;
            if !segment.glob {
                next = children.get(segment.folded).map(|&child| (child, depth + 1));
                continue;
            }
            let head = segment.ends.head;
            let from_head = children.range::<str, _>((Included(head), Unbounded));
            for (name, &child) in from_head.take_while(|(name, _)| name.starts_with(head)) {
                budget.charge(VISIT_COST + comparing)?;
                if segment.may_match(name) {
                    forks.push((child, depth + 1));
                }
            }
        }
        Ok(())
    }

    /// Visits `top` and every node beneath it.
    pub fn walk<'a>(
        &'a self,
        top: Id,
        budget: &mut Budget,
        mut visit: impl FnMut(&'a Node<V>, &mut Budget) -> Result<(), OverBudget>,
    ) -> Result<(), OverBudget> {
        let mut pending = Vec::new();
        let mut next = Some(top);
        while let Some(id) = next {
            let node = &self.nodes[id];
            visit(node, budget)?;
            budget.charge(node.children.len() * VISIT_COST)?;
            pending.extend(node.children.values());
            next = pending.pop();
        }
        Ok(())
    }
}
