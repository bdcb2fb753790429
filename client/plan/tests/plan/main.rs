//! Plans through the public API.

mod forms;
mod graph;
mod schema;

use serde_json::{Value, json};
use swarm_plan::Plan;

fn plan_of(subtasks: impl Into<Value>) -> String {
    json!({"epic": {"title": "Epic"}, "subtasks": subtasks.into()}).to_string()
}

#[track_caller]
fn valid(text: &str) -> Plan {
    let (plan, warnings) = Plan::parse(text).unwrap();
    assert_eq!(warnings, []);
    plan
}

/// The lines that a user would be shown.
#[track_caller]
fn problems(text: &str) -> Vec<String> {
    Plan::parse(text).unwrap_err().to_string().lines().map(str::to_owned).collect()
}
