//! Finds a path that two alternatives both cover.

use std::borrow::Cow;

use crate::search::{self, Product};
use crate::segment::{Alternative, Ends, Segment, has_wildcard};
use crate::{Budget, OverBudget, name};

/// A path that both match or, failing that, one spelled out beneath the other's plain path.
pub(crate) fn conflict(
    a: Alternative,
    b: Alternative,
    budget: &mut Budget,
) -> Result<Option<String>, OverBudget> {
    if let Some(path) = common(a, b, budget)? {
        return Ok(Some(path));
    }
    let (outer, inner) = if a.folded().len() < b.folded().len() { (a, b) } else { (b, a) };
    let folder = outer.folded();
    let is_beneath = inner.folded().strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
    if !is_beneath || (outer.glob || inner.glob) && has_wildcard(folder) {
        return Ok(None);
    }
    // The search tries a class's own text first, so this match starts with `folder`.
    let anything = vec![Some(Segment::STAR), None];
    Pair { a: steps(inner, budget)?, b: anything }.witness(budget)
}

/// A path that both match.
pub(crate) fn common(
    a: Alternative,
    b: Alternative,
    budget: &mut Budget,
) -> Result<Option<String>, OverBudget> {
    let (folded_a, folded_b) = (a.folded(), b.folded());
    budget.charge(4 + (folded_a.len() + folded_b.len()) / 8)?;
    if !a.glob && !b.glob {
        return Ok((folded_a == folded_b).then(|| a.spelling.text.clone()));
    }
    if !Ends::of(folded_a, a.glob).agree(Ends::of(folded_b, b.glob)) {
        return Ok(None);
    }
    if a.glob && b.glob {
        return Pair { a: steps(a, budget)?, b: steps(b, budget)? }.witness(budget);
    }
    let (glob, path) = if a.glob { (a, b) } else { (b, a) };
    Ok(matches(glob, path, budget)?.then(|| path.spelling.text.clone()))
}

/// Matches a plain path without a search. On a mismatch only the latest `**` takes one more name,
/// since it can absorb whatever an earlier one could.
fn matches(glob: Alternative, path: Alternative, budget: &mut Budget) -> Result<bool, OverBudget> {
    let (mut segments, mut names) = (glob.segments(), path.segments());
    let mut retry = None;
    loop {
        let segment = segments.next();
        budget.charge(6 + segment.map_or(0, |segment| segment.folded.len() / 4))?;
        if segment.is_some_and(|segment| segment.is_globstar()) {
            if segments.clone().next().is_none() {
                return Ok(names.next().is_some());
            }
            retry = Some((segments.clone(), names.clone()));
            continue;
        }
        let Some(name) = names.next() else { return Ok(segment.is_none()) };
        if let Some(segment) = segment
            && name::common(&segment, &name, budget)?.is_some()
        {
            continue;
        }
        let Some((after_globstar, unabsorbed)) = &mut retry else { return Ok(false) };
        unabsorbed.next();
        (segments, names) = (after_globstar.clone(), unabsorbed.clone());
    }
}

/// One segment, or `None` for any number of them.
type Step<'a> = Option<Segment<'a>>;

fn steps<'a>(of: Alternative<'a>, budget: &mut Budget) -> Result<Vec<Step<'a>>, OverBudget> {
    budget.charge(8 + of.folded().len() / 4)?;
    let mut steps = Vec::with_capacity(8);
    for segment in of.segments() {
        budget.charge(5)?;
        steps.push((!segment.is_globstar()).then_some(segment));
    }
    // A final `**` matches what is beneath a folder, and not the folder itself.
    if let Some(None) = steps.last() {
        steps.push(Some(Segment::STAR));
    }
    Ok(steps)
}

/// A state is a position in each list of steps.
struct Pair<'a> {
    a: Vec<Step<'a>>,
    b: Vec<Step<'a>>,
}

impl Pair<'_> {
    fn state(&self, i: usize, j: usize) -> usize {
        i * (self.b.len() + 1) + j
    }

    fn witness(&self, budget: &mut Budget) -> Result<Option<String>, OverBudget> {
        Ok(search::witness(self, budget)?.map(|names| names.join("/")))
    }
}

impl<'a> Product for Pair<'a> {
    type Piece = Cow<'a, str>;

    fn state_count(&self) -> usize {
        self.state(self.a.len(), self.b.len()) + 1
    }

    fn accepts(&self, state: usize) -> bool {
        state + 1 == self.state_count()
    }

    fn moves(
        &self,
        state: usize,
        moves: &mut Vec<(usize, Option<Self::Piece>)>,
        budget: &mut Budget,
    ) -> Result<(), OverBudget> {
        let (i, j) = (state / (self.b.len() + 1), state % (self.b.len() + 1));
        let (a, b) = (self.a.get(i), self.b.get(j));
        if let Some(None) = a {
            moves.push((self.state(i + 1, j), None));
        }
        if let Some(None) = b {
            moves.push((self.state(i, j + 1), None));
        }
        let (a, b, next) = match (a, b) {
            (Some(Some(a)), Some(Some(b))) => (a, b, self.state(i + 1, j + 1)),
            (Some(Some(a)), Some(None)) => (a, &Segment::STAR, self.state(i + 1, j)),
            (Some(None), Some(Some(b))) => (&Segment::STAR, b, self.state(i, j + 1)),
            _ => return Ok(()),
        };
        moves.extend(name::common(a, b, budget)?.map(|name| (next, Some(name))));
        Ok(())
    }
}
