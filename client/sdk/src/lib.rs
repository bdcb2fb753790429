//! The Rust client of a Swarm cluster.
