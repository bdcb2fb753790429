//! Commit ids, branch names and ref names. None can be read by git as an option, a revision
//! expression, a refspec or a wildcard.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// The longest branch or ref name.
pub const MAX_REF_BYTES: usize = 1024;

/// The full id of a commit, SHA-1 or SHA-256, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommitId(String);

impl CommitId {
    /// Checks a full id. [`Repository::resolve`](crate::Repository::resolve) takes short ones.
    pub fn parse(text: &str) -> Result<Self> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase()))
        } else {
            Err(Error::invalid("commit id", text, "it must be 40 or 64 hexadecimal digits"))
        }
    }

    /// The first digits, for people to read.
    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

/// A branch's name without `refs/heads/`, such as `main` or `swarm/epic`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BranchName(String);

impl BranchName {
    /// Checks a name by the rules of `git check-ref-format --branch`.
    pub fn parse(text: &str) -> Result<Self> {
        let fault = match text {
            "HEAD" | "@" => Some("git reserves that name"),
            _ if text.starts_with('-') => Some("it starts with a dash"),
            _ if text.starts_with("refs/") => Some("give the name alone, such as \"main\""),
            _ => ref_fault(text),
        };
        fault.map_or(Ok(Self(text.into())), |cause| Err(Error::invalid("branch name", text, cause)))
    }

    /// The branch's full name.
    pub fn to_ref(&self) -> RefName {
        RefName(format!("refs/heads/{self}"))
    }
}

/// A ref's full name, such as `refs/swarm/epic/base`, or a prefix of such names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RefName(String);

impl RefName {
    /// Checks a name by the rules of `git check-ref-format`.
    pub fn parse(text: &str) -> Result<Self> {
        let fault = if text.starts_with("refs/") {
            ref_fault(text)
        } else {
            Some("it must start with \"refs/\"")
        };
        fault.map_or(Ok(Self(text.into())), |cause| Err(Error::invalid("ref name", text, cause)))
    }

    /// The name `self/rest`. `rest` may have several parts.
    pub fn join(&self, rest: &str) -> Result<Self> {
        Self::parse(&format!("{self}/{rest}"))
    }

    /// Whether this name lies strictly beneath `prefix`.
    pub fn is_under(&self, prefix: &RefName) -> bool {
        self.0.strip_prefix(&prefix.0).is_some_and(|rest| rest.starts_with('/'))
    }

    pub(crate) fn default_prefix() -> Self {
        Self("refs/swarm".into())
    }
}

fn ref_fault(text: &str) -> Option<&'static str> {
    if text.len() > MAX_REF_BYTES {
        Some("it is too long")
    } else if text.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c)) {
        Some("it has a space, a control character or one of ~ ^ : ? * [ \\")
    } else if text.contains("..") || text.contains("@{") || text.ends_with('.') {
        Some("it has \"..\" or \"@{\", or ends with a dot")
    } else if text.split('/').any(str::is_empty) {
        Some("it is empty, or has a leading, trailing or doubled slash")
    } else if text.split('/').any(|part| part.starts_with('.') || part.ends_with(".lock")) {
        Some("a part of it starts with a dot or ends with \".lock\"")
    } else {
        None
    }
}

macro_rules! text_conversions {
    ($($name:ident),*) => {$(
        impl $name {
            /// The text, as git writes it.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                Self::parse(text)
            }
        }
    )*};
}

text_conversions!(CommitId, BranchName, RefName);
