//! Character classes: `[ab]`, `[a-z]` and `[!a]`.

use std::ops::Range;

use crate::{Budget, OverBudget, fold};

/// An inclusive range of code points.
type Run = (u32, u32);

const LAST: u32 = char::MAX as u32;

/// Where to look for a witness's character, most readable first. Together they cover everything.
const PREFERRED: [Run; 4] =
    [(b'a' as u32, b'z' as u32), (b'0' as u32, b'9' as u32), (b'!' as u32, LAST), (0, b' ' as u32)];

/// The byte ranges of the classes in `text`, brackets included. A class ends within its segment and
/// has at least one member, so the brackets of `a[1` and `a[]` are ordinary text.
pub(crate) fn spans(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut spans = Vec::new();
    let mut start = None;
    for (at, byte) in bytes.iter().enumerate() {
        match (byte, start) {
            (b'/', _) => start = None,
            (b'[', None) => start = Some(at),
            (b']', Some(from)) if !matches!(&bytes[from + 1..at], b"" | b"!" | b"^") => {
                spans.push(from..at + 1);
                start = None;
            }
            _ => {}
        }
    }
    spans
}

/// A set of characters. It never holds a combining mark, which is only part of a character.
pub(crate) struct Class {
    runs: Vec<Run>,
}

impl Class {
    /// Reads what stands between the brackets. A backward range, as in `[sign-in]`, is three
    /// characters.
    pub fn new(body: &[char]) -> Self {
        let negated = matches!(body, ['!' | '^', ..]);
        let mut rest = &body[usize::from(negated)..];
        let mut runs = Vec::with_capacity(rest.len());
        loop {
            let (low, high, tail) = match rest {
                [low, '-', high, tail @ ..] if low <= high => (low, high, tail),
                [only, tail @ ..] => (only, only, tail),
                [] => break,
            };
            runs.push((u32::from(*low), u32::from(*high)));
            rest = tail;
        }
        Self { runs: if negated { complement(runs) } else { runs } }
    }

    pub fn contains(&self, c: char, budget: &mut Budget) -> Result<bool, OverBudget> {
        budget.charge(self.runs.len() / 4 + if c.is_ascii() { 1 } else { 4 })?;
        let within = |&(low, high): &Run| (low..=high).contains(&u32::from(c));
        Ok(self.runs.iter().any(within) && !fold::is_mark(c))
    }

    /// A character of a folded name that is in this class, and in `other` if there is one. It is a
    /// dot only if nothing else will do, since dots alone may not make a name.
    pub fn pick(
        &self,
        other: Option<&Class>,
        budget: &mut Budget,
    ) -> Result<Option<char>, OverBudget> {
        let others = other.map_or(&[(0, LAST)][..], |other| &other.runs);
        let mut dot = None;
        for window in PREFERRED {
            for ours in &self.runs {
                budget.charge(1 + others.len() / 2)?;
                for theirs in others {
                    let low = window.0.max(ours.0).max(theirs.0);
                    let high = window.1.min(ours.1).min(theirs.1);
                    for code in low..=high {
                        budget.charge(if code < 0x80 { 1 } else { fold::CHAR_COST })?;
                        match char::from_u32(code) {
                            Some('.') => dot = Some('.'),
                            Some(c) if c != '/' && fold::is_stable(c) => return Ok(Some(c)),
                            _ => {}
                        }
                    }
                }
            }
        }
        Ok(dot)
    }
}

fn complement(mut runs: Vec<Run>) -> Vec<Run> {
    runs.sort_unstable();
    let mut gaps = Vec::with_capacity(runs.len() + 1);
    let mut next = 0;
    for (low, high) in runs {
        if next < low {
            gaps.push((next, low - 1));
        }
        next = next.max(high + 1);
    }
    if next <= LAST {
        gaps.push((next, LAST));
    }
    gaps
}
