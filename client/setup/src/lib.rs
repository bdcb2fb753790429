//! Connects agent CLIs and git to Swarm, and checks the result.

mod child;
mod codex;
mod doctor;
mod file;
mod git;
mod json;
mod owned;
mod setup;
mod trust;

use std::fmt::Display;

use swarm_api::v1::{Error, ErrorCode};

pub use doctor::{Check, Doctor, Status};
pub use setup::{Action, Change, Outcome, Report, Target, set_up};
pub use trust::trust_codex_hooks;

fn failed(cause: impl Display, fix: impl Into<String>) -> Error {
    Error::new(ErrorCode::FailedPrecondition, cause.to_string()).with_hint(fix)
}
