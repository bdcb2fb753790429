//! Guards agents' edits and delivers their mail.
