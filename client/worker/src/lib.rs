//! Works, reviews and lands cells.
