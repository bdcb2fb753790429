//! Swarm's tools for coding agents, over MCP.

mod arguments;
mod call;
mod refusal;
mod reply;
mod schema;
mod tools;

pub use call::Call;
pub use refusal::Refusal;
pub use reply::{MAX_REPLY_BYTES, clip, iso, page};
pub use tools::{Reply, Tool, ToolSet, tools};
