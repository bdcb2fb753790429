//! The crate against real git, with local bare repositories as remotes.

mod config;
mod discovery;
mod landing;
mod paths;
mod remote;
mod sandbox;
mod snapshot;
mod worktree;
