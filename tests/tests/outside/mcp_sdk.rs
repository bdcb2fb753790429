//! `swarm mcp` as the official MCP SDK for TypeScript sees it.

use swarm_tests::Machine;

use crate::program;

#[test]
fn the_official_sdk_calls_every_listed_tool() {
    let machine = Machine::with_nodes(1);
    let client = machine.repo("shop").command(program("node"));
    let client = client.env("NODE_PATH", program("../npm/node_modules"));
    client.stdin(include_str!("mcp_sdk.js")).ok().prints("every tool was called");
}
