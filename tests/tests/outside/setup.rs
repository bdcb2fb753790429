//! What the real agent CLIs make of `swarm setup`.

use std::fs;

use swarm_tests::Folder;

use crate::sandbox::isolated;

fn status(repo: &Folder, name: &str) -> String {
    let report = repo.swarm("doctor --json").run().json();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    check.unwrap()["status"].as_str().unwrap().to_owned()
}

#[test]
fn codex_trusts_only_our_hooks_and_only_until_that_is_undone() {
    isolated(|sandbox| {
        let machine = sandbox.machine();
        let repo = machine.repo("shop");
        let path = machine.root().path().join("home/.codex/config.toml");
        let config = || fs::read_to_string(&path).unwrap();
        let before = config();
        let theirs =
            r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#;
        repo.write(".codex/hooks.json", theirs);

        repo.swarm("setup codex").ok();
        assert!(config().contains(":stop:1:0") && !config().contains(":stop:0:0"), "{}", config());
        assert_eq!(status(&repo, "codex"), "ok");

        fs::write(&path, config().replace("sha256:", "sha256:0")).unwrap();
        assert_eq!(status(&repo, "codex"), "failed");
        repo.swarm("setup codex").ok();
        assert_eq!(status(&repo, "codex"), "ok");

        repo.swarm("setup codex --undo").ok();
        assert_eq!(config(), before);
    });
}

#[test]
fn claude_code_and_opencode_find_the_skill_and_the_subagents() {
    isolated(|sandbox| {
        let machine = sandbox.machine();
        let [claude, opencode] = ["claude", "opencode"].map(|cli| {
            let repo = machine.repo(cli);
            repo.swarm("setup").arg(cli).ok();
            assert_eq!(status(&repo, cli), "ok");
            repo
        });
        sandbox.model.script("Hello", []);
        let session =
            claude.command("claude").args("-p Hello --output-format stream-json --verbose");
        let events = session.ok().json_lines();
        let init = events.iter().find(|event| event["subtype"] == "init").unwrap();
        for (list, name) in
            [("skills", "swarm"), ("agents", "swarm-planner"), ("agents", "swarm-worker")]
        {
            assert!(init[list].as_array().unwrap().contains(&name.into()), "{init}");
        }
        let agents = opencode.command("opencode").args("agent list").ok();
        agents.prints("swarm-planner (subagent)").prints("swarm-worker (subagent)");
        opencode.command("opencode").args("debug skill").ok().prints("skills/swarm/SKILL.md");
    });
}
