//! How Swarm's programs reach each other: clock, network, certificates and TLS.
