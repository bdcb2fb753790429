//! End-to-end tests of the real binaries, with a module for each subject.

mod local;
