//! Finds a name that two segments both match.

use std::borrow::Cow;

use crate::class::{self, Class};
use crate::search::{self, Product};
use crate::segment::{Segment, has_wildcard};
use crate::{Budget, OverBudget};

/// Stands in a witness where any character would do.
const FILLER: char = 'x';

/// A name that both segments match. It is never empty, `.` or `..`.
pub(crate) fn common<'a>(
    a: &Segment<'a>,
    b: &Segment<'a>,
    budget: &mut Budget,
) -> Result<Option<Cow<'a, str>>, OverBudget> {
    budget.charge(2 + (a.folded.len() + b.folded.len()) / 32)?;
    if a.glob && b.glob {
        // Routes such as `[id]` meet themselves far more often than anything else.
        if a.folded == b.folded && !has_wildcard(a.folded) {
            return Ok(Some(Cow::Borrowed(a.text)));
        }
        let name = if a.ends.agree(b.ends) { search(a, b, budget)? } else { None };
        return Ok(name.map(Cow::Owned));
    }
    let (name, other) = if a.glob { (b, a) } else { (a, b) };
    if !other.may_match(name.folded) {
        return Ok(None);
    }
    let (head, tail) = (other.ends.head.len(), other.ends.tail.len());
    let matched = !other.glob
        || match other.folded.get(head..other.folded.len() - tail) {
            Some("*" | "**") => head + tail <= name.folded.len(),
            _ => search(name, other, budget)?.is_some(),
        };
    Ok(matched.then_some(Cow::Borrowed(name.text)))
}

fn search(a: &Segment, b: &Segment, budget: &mut Budget) -> Result<Option<String>, OverBudget> {
    budget.charge(24 + 2 * (a.folded.len() + b.folded.len()))?;
    let pair = Pair { a: compile(a), b: compile(b) };
    let Some(chars) = search::witness(&pair, budget)? else { return Ok(None) };
    let mut name = String::from_iter(chars);
    // `x.rs` and `notes.x` read better than the equally true `.rs` and `notes.`.
    if name.starts_with('.') && a.folded.starts_with('*') && b.folded.starts_with('*') {
        name.insert(0, FILLER);
    }
    if name.ends_with('.') && a.folded.ends_with('*') && b.folded.ends_with('*') {
        name.push(FILLER);
    }
    Ok(Some(name))
}

/// One character of a segment, and so one state of its automaton.
enum Token {
    Char(Letter),
    Any,
    Star,
    /// An opening bracket. It either matches itself, and the text of the class follows as plain
    /// characters, or matches a member and skips to `end`.
    Class {
        members: Class,
        end: usize,
    },
}

#[derive(Clone, Copy)]
struct Letter {
    folded: char,
    shown: char,
}

fn compile(segment: &Segment) -> Vec<Token> {
    // Outside ASCII, folding can change the number of characters, so the original case is dropped.
    let shown = if segment.text.is_ascii() { segment.text } else { segment.folded };
    let spans = if segment.glob { class::spans(segment.folded) } else { Vec::new() };
    let mut spans = spans.into_iter().peekable();
    let mut plain_until = if segment.glob { 0 } else { usize::MAX };
    let mut tokens = Vec::with_capacity(segment.folded.len());
    for ((at, folded), shown) in segment.folded.char_indices().zip(shown.chars()) {
        let token = if let Some(span) = spans.next_if(|span| span.start == at) {
            plain_until = span.end;
            let body: Vec<char> = segment.folded[at + 1..span.end - 1].chars().collect();
            Token::Class { members: Class::new(&body), end: tokens.len() + body.len() + 2 }
        } else {
            match folded {
                '*' if at >= plain_until => Token::Star,
                '?' if at >= plain_until => Token::Any,
                _ => Token::Char(Letter { folded, shown }),
            }
        };
        tokens.push(token);
    }
    tokens
}

/// What a move of one automaton consumes.
#[derive(Clone, Copy)]
enum Takes<'a> {
    One(Letter),
    Member(&'a Class),
    Anything,
}

/// The consuming moves from position `at`, each with the position that it leads to.
fn steps(tokens: &[Token], at: usize) -> impl Iterator<Item = (Takes<'_>, usize)> {
    let steps = match tokens.get(at) {
        None => [None, None],
        Some(Token::Char(letter)) => [Some((Takes::One(*letter), at + 1)), None],
        Some(Token::Any) => [Some((Takes::Anything, at + 1)), None],
        Some(Token::Star) => [Some((Takes::Anything, at)), None],
        Some(Token::Class { members, end }) => [
            Some((Takes::One(Letter { folded: '[', shown: '[' }), at + 1)),
            Some((Takes::Member(members), *end)),
        ],
    };
    steps.into_iter().flatten()
}

/// A character that both moves consume.
fn both(a: Takes, b: Takes, budget: &mut Budget) -> Result<Option<char>, OverBudget> {
    use Takes::{Anything, Member, One};
    Ok(match (a, b) {
        (One(a), One(b)) => (a.folded == b.folded).then_some(a.shown),
        (One(letter), Anything) | (Anything, One(letter)) => Some(letter.shown),
        (One(letter), Member(class)) | (Member(class), One(letter)) => {
            class.contains(letter.folded, budget)?.then_some(letter.shown)
        }
        (Member(a), Member(b)) => a.pick(Some(b), budget)?,
        (Member(class), Anything) | (Anything, Member(class)) => class.pick(None, budget)?,
        (Anything, Anything) => Some(FILLER),
    })
}

/// A state is a position in each segment and a stage. Stages 0, 1 and 2 mean that the input so far
/// is that many dots, and so not yet a name.
struct Pair {
    a: Vec<Token>,
    b: Vec<Token>,
}

const STAGES: usize = 4;
const NAMED: usize = STAGES - 1;

impl Pair {
    fn state(&self, i: usize, j: usize, stage: usize) -> usize {
        (i * (self.b.len() + 1) + j) * STAGES + stage
    }
}

impl Product for Pair {
    type Piece = char;

    fn state_count(&self) -> usize {
        self.state(self.a.len(), self.b.len(), NAMED) + 1
    }

    fn accepts(&self, state: usize) -> bool {
        state + 1 == self.state_count()
    }

    fn moves(
        &self,
        state: usize,
        moves: &mut Vec<(usize, Option<char>)>,
        budget: &mut Budget,
    ) -> Result<(), OverBudget> {
        let (place, stage) = (state / STAGES, state % STAGES);
        let (i, j) = (place / (self.b.len() + 1), place % (self.b.len() + 1));
        if let Some(Token::Star) = self.a.get(i) {
            moves.push((self.state(i + 1, j, stage), None));
        }
        if let Some(Token::Star) = self.b.get(j) {
            moves.push((self.state(i, j + 1, stage), None));
        }
        for (a, next_i) in steps(&self.a, i) {
            for (b, next_j) in steps(&self.b, j) {
                if let Some(c) = both(a, b, budget)? {
                    let stage = if c == '.' { NAMED.min(stage + 1) } else { NAMED };
                    moves.push((self.state(next_i, next_j, stage), Some(c)));
                }
            }
        }
        Ok(())
    }
}
