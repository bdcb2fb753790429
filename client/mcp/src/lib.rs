//! Swarm's tools for coding agents, over MCP.
