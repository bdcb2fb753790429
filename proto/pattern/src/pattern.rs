//! The parsed pattern.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::{fmt, slice};

use crate::fold::{Spelling, is_mark};
use crate::normalise::{Syntax, forward_slashes, normalise};
use crate::segment::{Alternative, is_glob};
use crate::{
    Budget, MAX_LITERAL_BYTES, MAX_PATTERN_BYTES, OverBudget, PatternError, braces, index, overlap,
};

/// A set of paths relative to the repository root. Cloning is cheap.
///
/// Patterns are equal if they differ only by case, Unicode form or normalisation. A literal never
/// equals a parsed pattern.
#[derive(Clone)]
pub struct Pattern(Arc<Parsed>);

struct Parsed {
    whole: Spelling,
    /// Empty if `whole` has no brace, and so is the only alternative.
    expanded: Vec<Spelling>,
    literal: bool,
    /// False if every alternative matches only its own text.
    glob: bool,
    cost: usize,
}

impl Pattern {
    /// Reads and normalises a pattern that a person or an agent wrote.
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        check_length(text, MAX_PATTERN_BYTES)?;
        if text.chars().any(char::is_control) {
            return Err(PatternError::ControlCharacter);
        }
        let mut cost = reading_cost(text);
        let text = normalise(&forward_slashes(text), Syntax::Braced)?;
        // `dir/` grows, and what is stored must parse again.
        check_length(&text, MAX_PATTERN_BYTES)?;
        let mut expanded = Vec::new();
        if text.contains('{') {
            for alternative in braces::expand(&text, &mut cost)? {
                cost += reading_cost(&alternative);
                expanded.push(Spelling::new(normalise(&alternative, Syntax::Expanded)?, &mut cost));
            }
        }
        let glob = is_glob(&text) || expanded.iter().any(|one| is_glob(&one.text));
        let whole = Spelling::new(text, &mut cost);
        Self::finish(Parsed { whole, expanded, literal: false, glob, cost })
    }

    /// Takes a path from git or a hook as it is: only `/` has a meaning. `.`, `..` and needless
    /// slashes are resolved.
    pub fn literal(path: &str) -> Result<Self, PatternError> {
        check_length(path, MAX_LITERAL_BYTES)?;
        let mut cost = reading_cost(path);
        let whole = Spelling::new(normalise(path, Syntax::Literal)?, &mut cost);
        Self::finish(Parsed { whole, expanded: Vec::new(), literal: true, glob: false, cost })
    }

    fn finish(mut parsed: Parsed) -> Result<Self, PatternError> {
        if parsed.alternatives().any(|one| one.glob && has_mark_after_wildcard(one.folded())) {
            return Err(PatternError::MarkAfterWildcard);
        }
        parsed.cost += parsed.alternatives().map(index::filing_cost).sum::<usize>();
        Ok(Self(Arc::new(parsed)))
    }

    /// The normalised text, in its original case. Giving it to the constructor that made this
    /// pattern yields an equal one with the same text.
    pub fn text(&self) -> &str {
        &self.0.whole.text
    }

    /// Whether this came from [`Pattern::literal`].
    pub fn is_literal(&self) -> bool {
        self.0.literal
    }

    /// The [`Budget`] units that parsing this pattern and filing it in an index take. Spend them
    /// before parsing the next pattern of a request.
    pub fn cost(&self) -> u64 {
        self.0.cost as u64
    }

    /// A path that shows the two patterns to conflict, if they do.
    ///
    /// Both match the path, with one exception: a plain path may turn out to be a folder, so `lib`
    /// conflicts with `lib/*.ts`, and the witness then lies beneath it.
    pub fn overlap(&self, other: &Self, budget: &mut Budget) -> Result<Option<String>, OverBudget> {
        for ours in self.alternatives() {
            for theirs in other.alternatives() {
                if let Some(witness) = overlap::conflict(ours, theirs, budget)? {
                    return Ok(Some(witness));
                }
            }
        }
        Ok(None)
    }

    /// Whether this pattern matches `path`, whose text is read as a literal. Unlike in
    /// [`Pattern::overlap`], `lib` does not cover `lib/x.ts`.
    pub fn matches(&self, path: &Self, budget: &mut Budget) -> Result<bool, OverBudget> {
        let path = Alternative { spelling: &path.0.whole, glob: false };
        for ours in self.alternatives() {
            if overlap::common(ours, path, budget)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn alternatives(&self) -> impl Iterator<Item = Alternative<'_>> {
        self.0.alternatives()
    }

    fn identity(&self) -> (bool, &str) {
        (self.0.literal, self.0.whole.folded())
    }
}

impl Parsed {
    fn alternatives(&self) -> impl Iterator<Item = Alternative<'_>> {
        let all =
            if self.expanded.is_empty() { slice::from_ref(&self.whole) } else { &self.expanded };
        all.iter()
            .map(|spelling| Alternative { spelling, glob: self.glob && is_glob(&spelling.text) })
    }
}

fn check_length(text: &str, limit: usize) -> Result<(), PatternError> {
    if text.len() > limit { Err(PatternError::TooLong { limit }) } else { Ok(()) }
}

fn reading_cost(text: &str) -> usize {
    16 + text.len() / 2
}

/// Such a mark could compose with whatever the wildcard matched. Without one, joining pieces of
/// two folded patterns always gives a folded name, which is what makes overlap exact.
fn has_mark_after_wildcard(folded: &str) -> bool {
    folded.split(['*', '?', ']']).skip(1).any(|rest| rest.starts_with(is_mark))
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Pattern {}

impl PartialOrd for Pattern {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Pattern {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_literal() { "Literal" } else { "Pattern" };
        f.debug_tuple(kind).field(&self.text()).finish()
    }
}
