//! File patterns and their exact overlap.
