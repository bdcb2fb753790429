//! Coordinates coding agents across machines.
