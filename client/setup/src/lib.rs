//! Connects agent CLIs and git to Swarm, and checks the result.
