//! Swarm's use of a git repository.
