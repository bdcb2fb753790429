//! Narrows many patterns down to the few that may overlap another.
//!
//! Plain paths and globs live in two trees of names. Which things a search looks at follows from
//! the contents alone, and it charges for each, so its cost does not depend on their order.

mod globs;
mod paths;
mod tree;

use std::collections::BTreeSet;

use self::globs::Globs;
use self::paths::Paths;
use crate::segment::{Alternative, Segment, has_wildcard};
use crate::{Budget, OverBudget, Pattern};

/// Budget units for one look-up in an ordered map.
const PROBE_COST: usize = 12;

/// Budget units for gathering, sorting and cloning one key.
const KEY_COST: usize = 8;

/// A set of (pattern, key) pairs that can be searched by overlap.
#[derive(Clone, Debug)]
pub struct PatternIndex<K> {
    paths: Paths<K>,
    globs: Globs<K>,
}

/// The pairs filed in one place. The pattern is kept so that removing one of a key's patterns
/// leaves its others.
type Entries<K> = BTreeSet<(K, Pattern)>;

impl<K> Default for PatternIndex<K> {
    fn default() -> Self {
        Self { paths: Paths::default(), globs: Globs::default() }
    }
}

impl<K: Ord + Clone> PatternIndex<K> {
    /// Adds the pair, unless it is there already. [`Pattern::cost`] covers the work.
    pub fn insert(&mut self, pattern: &Pattern, key: K) {
        let entry = (key, pattern.clone());
        for shape in shapes(pattern) {
            if is_plain(&shape) {
                self.paths.insert(&shape, &entry);
            } else {
                self.globs.insert(&shape, &entry);
            }
        }
    }

    /// Removes the pair, if it is there.
    pub fn remove(&mut self, pattern: &Pattern, key: &K) {
        let entry = (key.clone(), pattern.clone());
        for shape in shapes(pattern) {
            if is_plain(&shape) {
                self.paths.remove(&shape, &entry);
            } else {
                self.globs.remove(&shape, &entry);
            }
        }
    }

    /// Whether the index holds no pair.
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.globs.is_empty()
    }

    /// The keys, sorted and distinct, of every pattern that overlaps `query`, and perhaps of some
    /// that do not. The result and the charge depend only on the pairs now in the index.
    pub fn candidates(&self, query: &Pattern, budget: &mut Budget) -> Result<Vec<K>, OverBudget> {
        let mut found = Found { keys: Vec::new() };
        for shape in shapes(query) {
            budget.charge(shape.iter().map(|one| 3 + one.folded.len() / 8).sum())?;
            self.paths.search(&shape, &mut found, budget)?;
            self.globs.search(&shape, &mut found, budget)?;
        }
        found.keys.sort_unstable();
        found.keys.dedup();
        Ok(found.keys.into_iter().cloned().collect())
    }
}

/// The keys that a search has gathered so far, with repeats.
struct Found<'a, K> {
    keys: Vec<&'a K>,
}

impl<'a, K> Found<'a, K> {
    fn add(&mut self, entries: &'a Entries<K>, budget: &mut Budget) -> Result<(), OverBudget> {
        budget.charge(entries.len() * KEY_COST)?;
        self.keys.extend(entries.iter().map(|(key, _)| key));
        Ok(())
    }
}

/// The lists of segments by which a pattern is filed and searched for. An alternative with brackets
/// has a second, with those read as text, through which `app/[id]` meets what is beneath it.
fn shapes(pattern: &Pattern) -> impl Iterator<Item = Vec<Segment<'_>>> {
    pattern.alternatives().flat_map(|alternative| {
        let mut shape = Vec::with_capacity(8);
        shape.extend(alternative.segments());
        let is_bracketed = |one: &Segment| one.glob && !has_wildcard(one.folded);
        let spelled = shape.iter().any(is_bracketed).then(|| {
            shape.iter().map(|one| if is_bracketed(one) { one.plain() } else { *one }).collect()
        });
        [Some(shape), spelled].into_iter().flatten()
    })
}

fn is_plain(shape: &[Segment]) -> bool {
    shape.iter().all(|segment| !segment.glob)
}

/// Budget units for inserting `alternative`. The first folders of a path are usually in the tree
/// already, while deeper ones are priced as new.
pub(crate) fn filing_cost(alternative: Alternative) -> usize {
    let depth = 1 + alternative.folded().bytes().filter(|&byte| byte == b'/').count();
    let once = 30 + depth * PROBE_COST + depth.saturating_sub(8) * 50;
    match (alternative.glob, alternative.folded().contains('[')) {
        (false, _) => once,
        (true, false) => once + 50,
        (true, true) => 2 * once + 50,
    }
}
