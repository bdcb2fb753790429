//! A node of a Swarm cluster.
