//! Times the whole `swarm hook` process against three local nodes.
//!
//! ```text
//! make build
//! SWARM_BIN_DIR=target/release cargo run -p swarm-tests --example hook_latency
//! ```

use std::time::{Duration, Instant};

use serde_json::json;
use swarm_tests::{Cmd, Machine};

const RUNS: usize = 100;

fn main() {
    let machine = Machine::with_nodes(3);
    let repo = machine.repo("shop");
    // With no `project`, the hook needs its second git process.
    repo.write(".swarm/config.toml", "");
    repo.git("remote add origin https://example.com/team/shop.git");
    repo.swarm("reserve src").agent("ann").ok();
    let hook = |moment: &str, tool: &str, path: &str| {
        let event = json!({
            "hook_event_name": moment, "session_id": "s1", "cwd": repo.path(),
            "tool_name": tool, "tool_input": { "file_path": path },
        });
        repo.swarm("hook claude").stdin(event.to_string())
    };

    println!("{:<24}{:>10}{:>10}   ({RUNS} runs each)", "", "median", "p95");
    time("swarm --version", Some("swarm"), |_| repo.swarm("--version"));
    time("edit of a free file", None, |n| hook("PreToolUse", "Edit", &format!("new/{n}.rs")));
    time("edit of its own file", None, |_| hook("PreToolUse", "Edit", "new/0.rs"));
    time("edit that is blocked", Some("ann holds"), |_| hook("PreToolUse", "Edit", "src/app.rs"));
    time("look for mail", None, |_| hook("PostToolUse", "Read", "README.md"));
    time("any other tool", None, |_| hook("PreToolUse", "Read", "README.md"));
}

/// Each run must print `expected`, or with `None` nothing, so that no failure is timed.
fn time(name: &str, expected: Option<&str>, command: impl Fn(usize) -> Cmd) {
    let run = |n| {
        let mut command = command(n).into_inner();
        let start = Instant::now();
        let output = command.output().unwrap();
        let elapsed = start.elapsed();
        let printed = String::from_utf8_lossy(&output.stdout);
        let as_expected = expected.map_or(printed.is_empty(), |text| printed.contains(text));
        assert!(output.status.success() && as_expected, "{name}: {output:?}");
        elapsed
    };
    let mut times: Vec<Duration> = (0..RUNS).map(run).collect();
    times.sort();
    println!("{name:<24}{:>10.1?}{:>10.1?}", times[RUNS / 2], times[RUNS * 95 / 100]);
}
