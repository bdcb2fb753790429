//! Which agent a session or subagent of an agent CLI is.
