//! The swarm.v1 API: messages, operations, errors and limits.
