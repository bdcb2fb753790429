//! Plans: reading and validating them.
