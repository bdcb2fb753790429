//! The shape of names and short texts, checked alike by clients and nodes.

use crate::{
    Result,
    limits::{MAX_LINE_BYTES, MAX_NAME_BYTES},
    v1::Error,
};

/// The sender of the cluster's own mail.
pub const SYSTEM: &str = "swarm";
/// The recipient that means an epic's coordinator.
pub const COORDINATOR: &str = "coordinator";
/// The recipient that means the person who started an epic.
pub const HUMAN: &str = "human";
/// The recipient that means everyone in an epic.
pub const ALL: &str = "all";

const MAX_BRANCH_BYTES: usize = 240;

/// The form in which names of agents and principals are compared.
pub fn fold(name: &str) -> String {
    name.to_lowercase()
}

/// The start of `text`, at most `max_bytes` long, with an ellipsis if it was cut.
pub fn excerpt(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()))])
}

/// Text of any shape, up to `max_bytes`.
pub fn check_size(field: &str, text: &str, max_bytes: usize) -> Result<()> {
    if text.len() <= max_bytes {
        return Ok(());
    }
    Err(Error::over_limit(field, format!("{} bytes is over the limit of {max_bytes}", text.len()))
        .with_hint("shorten it, or put it in a file and name the file"))
}

/// A list of up to `max` items.
pub fn check_count(field: &str, count: usize, max: usize) -> Result<()> {
    if count <= max {
        return Ok(());
    }
    Err(Error::over_limit(field, format!("{count} items is over the limit of {max}"))
        .with_hint("split the request, or use fewer and wider items"))
}

/// A short text that says something.
pub fn check_line(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(field, "it is empty").with_hint(format!("give a {field}")));
    }
    check_size(field, text, MAX_LINE_BYTES)
}

/// The name of an agent or principal: letters and digits of any script, and `-_.@+/:` inside.
pub fn check_name(field: &str, name: &str) -> Result<()> {
    check_size(field, name, MAX_NAME_BYTES)?;
    let inner = |c: char| c.is_alphanumeric() || "-_.@+/:".contains(c);
    if !name.starts_with(char::is_alphanumeric) || !name.chars().all(inner) {
        return Err(Error::invalid(field, format!("{name:?} is not a name"))
            .with_hint("start with a letter or digit, and use only those and - _ . @ + / :"));
    }
    // `coordinator` is allowed, since prompts often call an agent that. Mail to it still goes to
    // the epic's coordinator where there is one.
    if [SYSTEM, HUMAN, ALL].iter().any(|word| name.eq_ignore_ascii_case(word)) {
        return Err(Error::invalid(field, format!("{name:?} has a meaning of its own in mail"))
            .with_hint("choose another name"));
    }
    Ok(())
}

/// A cell's id, which also has to serve as one segment of a git ref.
pub fn check_cell_id(field: &str, id: &str) -> Result<()> {
    check_size(field, id, MAX_NAME_BYTES)?;
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if id.chars().all(plain) && is_ref(id) {
        return Ok(());
    }
    Err(Error::invalid(field, format!("{id:?} cannot be a cell's id"))
        .with_hint("use ASCII letters and digits, with - _ or single dots between them"))
}

/// A branch or ref name that git accepts and cannot take for an option.
pub fn check_ref(field: &str, name: &str) -> Result<()> {
    check_size(field, name, MAX_BRANCH_BYTES)?;
    if is_ref(name) {
        return Ok(());
    }
    Err(Error::invalid(field, format!("{name:?} is not a valid name for a git branch or ref"))
        .with_hint("use a name such as main or feature/login"))
}

/// The rules of git-check-ref-format(1).
fn is_ref(name: &str) -> bool {
    let segment = |s: &str| !s.is_empty() && !s.starts_with('.') && !s.ends_with(".lock");
    name.split('/').all(segment)
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !name.contains("..")
        && !name.contains("@{")
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !matches!(name, "@" | "HEAD")
}

/// A full SHA-1 or SHA-256 commit id.
pub fn check_commit(field: &str, id: &str) -> Result<()> {
    if matches!(id.len(), 40 | 64) && id.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f')) {
        return Ok(());
    }
    Err(Error::invalid(field, format!("{:?} is not a full commit id", excerpt(id, 80)))
        .with_hint("give what `git rev-parse` prints"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_take_any_script_but_no_markup_or_reserved_word() {
        for name in ["BlueLake", "审查员", "ann@host-1", "w/2", &"a".repeat(MAX_NAME_BYTES)] {
            assert_eq!(check_name("agent", name), Ok(()));
        }
        for name in ["", "-x", "a b", "a\u{1b}[2J", "Human", &"a".repeat(MAX_NAME_BYTES + 1)] {
            assert_eq!(check_name("agent", name).unwrap_err().field, "agent");
        }
    }

    #[test]
    fn refs_cannot_be_options_or_revisions() {
        assert_eq!(check_ref("target", "swarm/sw-1a.2"), Ok(()));
        for name in ["", "-f", "a..b", "a b", "a/", "a//b", ".a", "a.lock", "a^", "HEAD", "a@{1}"] {
            assert!(check_ref("target", name).is_err(), "{name}");
        }
    }

    #[test]
    fn an_excerpt_keeps_whole_characters_within_its_size() {
        assert_eq!(excerpt("你好世界", 12), "你好世界");
        assert_eq!(excerpt("你好世界", 11), "你好…");
    }
}
