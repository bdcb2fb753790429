//! From what a user types to patterns and paths relative to the root of the repository.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use swarm_pattern::{MAX_LITERAL_BYTES, Pattern, PatternError};

use crate::git::path_text;
use crate::{Error, Repository, Result};

impl Repository {
    /// Reads a pattern as a person or an agent typed it. This runs no git process.
    ///
    /// It is relative to the root, unless it is absolute or starts with `./` or `../`, which mean
    /// the folder that the repository was discovered from. A folder stands for all beneath it.
    /// Links among its folders are followed, so that it names files as git does.
    pub fn pattern(&self, typed: &str) -> Result<Pattern> {
        let invalid = |cause| Error::invalid("pattern", typed, cause);
        check_size(typed).map_err(invalid)?;
        // Backslashes that escape brackets are left for the pattern language to read.
        let escapes = typed.contains("\\]") || typed.contains("\\)");
        let text = if escapes { typed.to_owned() } else { typed.replace('\\', "/") };

        let mut segments = text.split('/').peekable();
        let mut place = self.start_of(&text).to_owned();
        let is_name = |place: &Path, segment: &str| {
            let real_folder = || !segment.contains('*') && place.join(segment).is_dir();
            !segment.contains(['*', '?', '{', '\\']) || real_folder()
        };
        while let Some(segment) = segments.next_if(|segment| is_name(&place, segment)) {
            place.push(segment);
        }
        let rest: Vec<_> = segments.collect();
        let names_folder = matches!(text.rsplit('/').next(), Some("" | "." | ".."));
        let inside = self.inside(&place, names_folder || !rest.is_empty(), typed)?;

        // Braces in a real folder's name are not a choice, and `?` is the nearest way to say them.
        let start = inside.replace(['{', '}', '\\'], "?");
        let start = if start.is_empty() { "." } else { &start };
        let parse = |text: String| match Pattern::parse(&text) {
            Err(PatternError::OutsideRoot) => Err(self.outside(typed)),
            parsed => parsed.map_err(invalid),
        };
        if rest.is_empty() {
            let slash = if names_folder || self.is_folder(&inside) { "/" } else { "" };
            return parse(format!("{start}{slash}"));
        }
        let pattern = parse(format!("{start}/{}", rest.join("/")))?;
        if escapes && self.is_folder(pattern.text()) {
            return parse(format!("{}/", pattern.text()));
        }
        Ok(pattern)
    }

    /// Reads the path of one file, in which no character is special, from the same starting points
    /// as [`pattern`](Self::pattern). The file need not exist. This runs no git process.
    pub fn literal(&self, typed: &str) -> Result<Pattern> {
        let invalid = |cause| Error::invalid("path", typed, cause);
        check_size(typed).map_err(invalid)?;
        let inside = self.inside(&self.start_of(typed).join(typed), false, typed)?;
        Pattern::literal(&inside).map_err(invalid)
    }

    fn start_of(&self, text: &str) -> &Path {
        match text.split('/').next() {
            Some("") => Path::new("/"),
            Some("." | "..") => &self.current_dir,
            _ => &self.root,
        }
    }

    /// Makes `path` relative to the root. To git a link is a file, so one at the end of a path in
    /// the checkout is followed only if it is used as a folder.
    fn inside(&self, path: &Path, as_folder: bool, typed: &str) -> Result<String> {
        let unfollowed =
            Some(real_parent(path)).filter(|it| !as_folder && it.starts_with(&self.root));
        let real = unfollowed.unwrap_or_else(|| real_path(path));
        let relative = real.strip_prefix(&self.root).map_err(|_| self.outside(typed))?;
        path_text(relative.as_os_str().as_bytes())
    }

    fn is_folder(&self, relative: &str) -> bool {
        self.root.join(relative).symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
    }

    fn outside(&self, typed: &str) -> Error {
        Error::Outside { path: typed.into(), root: self.root.clone() }
    }
}

fn check_size(typed: &str) -> Result<(), PatternError> {
    match typed.len() {
        0 => Err(PatternError::Empty),
        1..=MAX_LITERAL_BYTES => Ok(()),
        _ => Err(PatternError::TooLong { limit: MAX_LITERAL_BYTES }),
    }
}

/// An absolute path with its links, `.` and `..` resolved. It need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let mut real = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            real.pop();
        } else {
            real.push(component);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}

/// Like [`real_path`], but a link at the very end is not followed.
pub fn real_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => real_path(path),
    }
}
