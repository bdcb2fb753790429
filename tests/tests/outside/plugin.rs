//! The OpenCode plugin in Node.js, called as OpenCode calls it, with the real `swarm` behind it.

use swarm_tests::Machine;

use crate::program;

const SCRIPT: &str = r#"
import assert from "node:assert/strict"
import { Swarm } from "./plugin.mjs"

const prompts = []
const client = { session: { prompt: async (request) => prompts.push(request) } }
const plugin = await Swarm({ client, directory: process.cwd() })
const before = async (tool, args) => {
  await plugin["tool.execute.before"]({ tool, sessionID: "s1" }, { args })
  return args
}
const after = async (output) => {
  await plugin["tool.execute.after"]({ tool: "read", sessionID: "s1" }, output)
  return output
}
const idle = () => plugin.event({ event: { type: "session.idle", properties: { sessionID: "s1" } } })

await assert.rejects(before("edit", { filePath: "src/app.rs" }), /ann holds src/)
await before("write", { filePath: "new.rs" })
assert.deepEqual(await before("swarm_hive_start", { id: "a" }), { id: "a", caller: "s1" })

assert.match((await after({ content: [] })).content[0].text, /URGENT: Fire/)
assert.deepEqual(await after({ output: "text" }), { output: "text" })
await idle()
await idle()
assert.equal(prompts.length, 1)
assert.match(prompts[0].body.parts[0].text, /Fire/)

process.env.PATH = "/nonexistent"
await assert.rejects(before("edit", { filePath: "new.rs" }), /cannot check this edit/)
await before("read", { filePath: "new.rs" })
"#;

#[test]
fn the_plugin_blocks_stamps_and_delivers_and_fails_closed() {
    let machine = Machine::with_nodes(1);
    let repo = machine.repo("shop");
    repo.write(".swarm/config.toml", "");
    repo.write("plugin.mjs", swarm_hook::OPENCODE_PLUGIN);
    repo.write("script.mjs", SCRIPT);
    repo.swarm("reserve src").agent("ann").ok();
    repo.swarm("reserve README.md").agent("bob").ok();
    repo.swarm("mail send bob Fire now --importance urgent").agent("ann").ok();
    repo.command(program("node")).arg("script.mjs").agent("bob").ok();
    repo.swarm("reservations").ok().prints("new.rs");
}
