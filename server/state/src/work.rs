//! The work that one command may cause. It is counted, not timed, so that every replica stops a
//! costly command at the same step.

use swarm_api::{
    Result,
    limits::{MAX_PATTERNS, WORK_BUDGET},
    names::{check_count, excerpt},
    v1::{Error, ErrorCode, Files},
};
use swarm_pattern::{Budget, OverBudget, Pattern, PatternError, PatternIndex};

/// What a lookup in memory costs, in the units of [`Budget`].
pub(crate) const LOOKUP: u64 = 10;
/// What a read or write of a stored record costs.
pub(crate) const RECORD: u64 = 150;

pub(crate) struct Work(Budget);

impl Work {
    pub fn new() -> Self {
        Self(Budget::new(WORK_BUDGET))
    }

    pub fn spent(&self) -> u64 {
        WORK_BUDGET - self.0.remaining()
    }

    pub fn spend(&mut self, units: u64) -> Result<()> {
        self.0.spend(units).map_err(too_costly)
    }

    /// Counts work that comes after a rule's checks, and so can no longer be refused.
    pub fn count(&mut self, units: u64) {
        let _spent_in_full = self.0.spend(units);
    }

    pub fn overlap(&mut self, a: &Pattern, b: &Pattern) -> Result<Option<String>> {
        a.overlap(b, &mut self.0).map_err(too_costly)
    }

    pub fn matches(&mut self, pattern: &Pattern, path: &Pattern) -> Result<bool> {
        pattern.matches(path, &mut self.0).map_err(too_costly)
    }

    pub fn candidates<K: Ord + Clone>(
        &mut self,
        index: &PatternIndex<K>,
        pattern: &Pattern,
    ) -> Result<Vec<K>> {
        index.candidates(pattern, &mut self.0).map_err(too_costly)
    }

    /// Parses a list of globs, or of exact paths.
    pub fn parse(&mut self, field: &str, texts: &[String], literal: bool) -> Result<Vec<Pattern>> {
        check_count(field, texts.len(), MAX_PATTERNS)?;
        let parse_one = |(index, text): (usize, &String)| {
            let pattern = parse(text, literal)
                .map_err(|error| bad_pattern(text, &error).at(format!("{field}[{index}]")))?;
            self.spend(pattern.cost())?;
            Ok(pattern)
        };
        texts.iter().enumerate().map(parse_one).collect()
    }

    /// Parses a request's `files`, leaving out repeats.
    pub fn parse_files(&mut self, files: Option<&Files>) -> Result<Vec<Pattern>> {
        let Some(files) = files else { return Ok(Vec::new()) };
        check_count("files", files.patterns.len() + files.paths.len(), MAX_PATTERNS)?;
        let mut patterns = self.parse("files.patterns", &files.patterns, false)?;
        patterns.extend(self.parse("files.paths", &files.paths, true)?);
        Ok(distinct(patterns))
    }
}

pub(crate) fn parse(text: &str, literal: bool) -> std::result::Result<Pattern, PatternError> {
    if literal { Pattern::literal(text) } else { Pattern::parse(text) }
}

/// Keeps the first of equal patterns.
pub(crate) fn distinct(mut patterns: Vec<Pattern>) -> Vec<Pattern> {
    if patterns.len() > 1 {
        let mut seen = std::collections::BTreeSet::new();
        patterns.retain(|pattern| seen.insert(pattern.clone()));
    }
    patterns
}

pub(crate) fn texts<'a>(patterns: impl IntoIterator<Item = &'a Pattern>) -> Vec<String> {
    patterns.into_iter().map(|pattern| pattern.text().to_owned()).collect()
}

fn bad_pattern(text: &str, error: &PatternError) -> Error {
    let code = match error {
        PatternError::TooLong { .. } | PatternError::TooManyAlternatives => {
            ErrorCode::LimitExceeded
        }
        _ => ErrorCode::InvalidArgument,
    };
    Error::new(code, format!("{:?}: {error}", excerpt(text, 200)))
        .with_hint("give a path or glob inside the repository, from its root, such as src/**")
}

fn too_costly(_: OverBudget) -> Error {
    Error::new(ErrorCode::LimitExceeded, "the request needs more work than one command may take")
        .with_hint("split it, or use fewer and simpler patterns")
}
