//! Real agent CLIs in a user's checkout.

use serde_json::json;
use swarm_tests::{Cmd, Folder};

use crate::model::Step;
use crate::program;
use crate::sandbox::isolated;

/// A headless session that may edit files and call Swarm's tools.
fn session(checkout: &Folder, cli: &str, prompt: &str) -> Cmd {
    let command = checkout.command(program(cli));
    match cli {
        "claude" => command.args("--permission-mode acceptEdits --allowedTools mcp__swarm -p"),
        "codex" => command.args("exec --sandbox workspace-write"),
        _ => command.args("run --title test --dir").arg(checkout.path()),
    }
    .arg(prompt)
}

#[test]
fn each_cli_obeys_the_scripted_model() {
    isolated(|sandbox| {
        let machine = sandbox.machine();
        let checkout = machine.repo("shop");
        for cli in ["claude", "codex", "opencode"] {
            let marker = format!("job-of-{cli}");
            let unknown = Step::Call("no_such_tool", json!({}));
            let repeat = Step::then(|heard| Step::Say(heard.into()));
            sandbox.model.script(&marker, [Step::write(cli, "hello\n"), unknown, repeat]);
            session(&checkout, cli, &marker).ok().prints("no_such_tool");
            assert_eq!(std::fs::read_to_string(checkout.path().join(cli)).unwrap(), "hello\n");
            assert_eq!(sandbox.model.heard(&marker).len(), 3);
        }
    });
}
