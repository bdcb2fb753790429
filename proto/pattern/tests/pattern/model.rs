//! An obvious matcher for small patterns. It works on generated syntax trees, so it shares neither
//! the parser nor the algorithm of the crate.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// The letters of enumerated names: those that patterns use, and one that none does.
const LETTERS: &str = "ab.x";

type IsMember = fn(char) -> bool;

const CLASSES: [(&str, IsMember); 3] = [
    ("[ab]", |c| c == 'a' || c == 'b'),
    ("[!a]", |c| c != 'a'),
    ("[.-a]", |c| ('.'..='a').contains(&c)),
];

#[derive(Clone, Debug)]
pub enum Atom {
    Text(&'static str),
    Any,
    Star,
    Class(&'static str, IsMember),
    Either(&'static str, &'static str),
}

#[derive(Clone, Debug)]
pub enum Part {
    Name(Vec<Atom>),
    Globstar,
}

pub fn atoms(longest: usize) -> impl Strategy<Value = Vec<Atom>> {
    let atom = prop_oneof![
        6 => select(&["a", "b", "A", "."][..]).prop_map(Atom::Text),
        1 => Just(Atom::Any),
        3 => Just(Atom::Star),
        1 => select(&CLASSES[..]).prop_map(|(text, members)| Atom::Class(text, members)),
        1 => select(&[("a", "b"), ("ab", "b")][..]).prop_map(|(x, y)| Atom::Either(x, y)),
    ];
    vec(atom, 1..=longest).prop_filter("has another meaning", |atoms| {
        !matches!(&*name_text(atoms), "." | ".." | "**")
    })
}

pub fn parts() -> impl Strategy<Value = Vec<Part>> {
    vec(prop_oneof![3 => atoms(2).prop_map(Part::Name), 1 => Just(Part::Globstar)], 1..=3)
}

pub fn name_text(atoms: &[Atom]) -> String {
    let text = |atom: &Atom| match *atom {
        Atom::Text(text) | Atom::Class(text, _) => text.to_owned(),
        Atom::Any => "?".to_owned(),
        Atom::Star => "*".to_owned(),
        Atom::Either(x, y) => format!("{{{x},{y}}}"),
    };
    atoms.iter().map(text).collect()
}

pub fn text(parts: &[Part]) -> String {
    let text = |part: &Part| match part {
        Part::Name(atoms) => name_text(atoms),
        Part::Globstar => "**".to_owned(),
    };
    parts.iter().map(text).collect::<Vec<_>>().join("/")
}

/// `name` is in lower case.
pub fn name_matches(atoms: &[Atom], name: &str) -> bool {
    let Some((atom, rest)) = atoms.split_first() else { return name.is_empty() };
    (0..=name.len()).any(|length| {
        let (taken, left) = name.split_at(length);
        let fits = match *atom {
            Atom::Text(text) => taken.eq_ignore_ascii_case(text),
            Atom::Any => length == 1,
            Atom::Star => true,
            Atom::Class(text, members) => {
                taken == text || length == 1 && taken.starts_with(members)
            }
            Atom::Either(x, y) => taken == x || taken == y,
        };
        fits && name_matches(rest, left)
    })
}

pub fn path_matches(parts: &[Part], path: &[&str]) -> bool {
    match parts {
        [] => path.is_empty(),
        [Part::Globstar] => !path.is_empty(),
        [Part::Globstar, rest @ ..] => (0..=path.len()).any(|n| path_matches(rest, &path[n..])),
        [Part::Name(atoms), rest @ ..] => {
            !path.is_empty() && name_matches(atoms, path[0]) && path_matches(rest, &path[1..])
        }
    }
}

/// Whether `outer` is a plain path that `inner` spells out and goes on beneath.
pub fn spelled_beneath(outer: &[Part], inner: &[Part]) -> bool {
    let shared = |(a, b): (&Part, &Part)| spellings(a).iter().any(|one| spellings(b).contains(one));
    outer.len() < inner.len() && outer.iter().zip(inner).all(shared)
}

fn spellings(part: &Part) -> Vec<String> {
    let Part::Name(atoms) = part else { return Vec::new() };
    atoms.iter().fold(vec![String::new()], |starts, atom| {
        let ends = match *atom {
            Atom::Text(text) | Atom::Class(text, _) => vec![text],
            Atom::Either(x, y) => vec![x, y],
            Atom::Any | Atom::Star => vec![],
        };
        let join = |start| ends.iter().map(move |end| format!("{start}{end}").to_lowercase());
        starts.into_iter().flat_map(join).collect()
    })
}

/// Every valid name of up to `longest` letters or classes' own texts.
pub fn names(longest: usize) -> Vec<String> {
    let pieces = LETTERS.split_inclusive(|_| true).chain(CLASSES.map(|(text, _)| text));
    let mut all = Vec::new();
    let mut level = vec![String::new()];
    for _ in 0..longest {
        level = level.iter().flat_map(|name| pieces.clone().map(|p| name.clone() + p)).collect();
        all.extend(level.iter().filter(|name| !matches!(name.as_str(), "." | "..")).cloned());
    }
    all
}

/// Every path of up to `deepest` of `names`.
pub fn paths<'a>(names: &[&'a str], deepest: usize) -> Vec<Vec<&'a str>> {
    let mut all = Vec::new();
    let mut level = vec![Vec::new()];
    for _ in 0..deepest {
        let deeper = |path: &Vec<&'a str>| -> Vec<_> {
            names.iter().map(|name| [&path[..], &[*name]].concat()).collect()
        };
        level = level.iter().flat_map(deeper).collect();
        all.extend(level.clone());
    }
    all
}
