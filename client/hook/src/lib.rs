//! Guards agents' edits and delivers their mail.

mod install;

pub use install::{OPENCODE_PLUGIN, command_hooks};
