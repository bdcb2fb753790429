//! End-to-end tests of the real binaries, with a module for each subject.

mod access;
mod cells;
mod holds;
mod identity;
mod local;
mod mail;
mod manners;
mod recovery;
mod work;
