//! What does the work: the seam for coding agents, and commands from the worker's config.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::Deserialize;
use swarm_api::names::check_name;
use swarm_api::v1::{self, Cell, JobKind};
use swarm_sdk::Home;
use tokio_util::sync::CancellationToken;

use crate::{Error, Exit, Result, Transcript, shell, supervise};

/// The file, in `SWARM_HOME`, that names this machine's runners.
pub const WORKER_CONFIG: &str = "worker.toml";

/// One job, as a runner is given it.
#[derive(Clone, Debug)]
pub struct Task {
    /// Work or review.
    pub kind: JobKind,
    /// What it concerns.
    pub cell: Cell,
    /// The worktree to run in.
    pub folder: PathBuf,
    /// The task in full, as Markdown.
    pub task_file: PathBuf,
    /// Where the runner may write its summary, report or review.
    pub result_file: PathBuf,
    /// The `SWARM_*` variables and `PATH`, for every process that the runner starts.
    pub environment: Vec<(&'static str, OsString)>,
    /// How long it may take.
    pub time_limit: Duration,
    /// Where its output goes.
    pub output: Transcript,
    /// Cancelled when it must stop.
    pub stop: CancellationToken,
}

/// Something that can work on a cell or review one. It must start processes with [`supervise`].
pub trait Runner: Send + Sync {
    /// Does the task. Success means that the work is ready to verify, or the review approves.
    /// An error means that this machine could not try, and does not count against the cell.
    fn run<'a>(&'a self, task: &'a Task) -> BoxFuture<'a, Result<Exit>>;
}

/// A shell command, which gets the task on its input.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandRunner {
    /// The command line. No text of a task is ever put into it.
    pub run: String,
}

impl Runner for CommandRunner {
    fn run<'a>(&'a self, task: &'a Task) -> BoxFuture<'a, Result<Exit>> {
        Box::pin(async move {
            let input = File::open(&task.task_file).map_err(Error::io(&task.task_file))?;
            let mut command = shell(&self.run, &task.folder);
            command.envs(task.environment.iter().cloned()).stdin(input);
            supervise(command, task.time_limit, &task.output, &task.stop).await
        })
    }
}

/// The runners that a worker offers. The first takes the cells that name none.
#[derive(Clone, Default)]
pub struct Runners(Vec<(String, Arc<dyn Runner>)>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    runners: BTreeMap<String, toml::Spanned<CommandRunner>>,
}

impl Runners {
    /// The `wanted` runners of this machine's config, or else all of them in the order written.
    pub fn load(home: &Home, wanted: &[String]) -> Result<Self> {
        let path = home.path().join(WORKER_CONFIG);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.map_err(Error::io(&path))?,
        };
        Ok(Self::parse(&text, wanted).map_err(|error| error.at(path.display().to_string()))?)
    }

    fn parse(text: &str, wanted: &[String]) -> swarm_api::Result<Self> {
        const HINT: &str = "give each runner a table such as [runners.NAME] with run = \"COMMAND\"";
        let invalid = |cause: String| v1::Error::invalid("", cause).with_hint(HINT);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let written: Written = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            invalid(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })?;
        let mut written = Vec::from_iter(written.runners);
        written.sort_by_key(|(_, runner)| runner.span().start);
        let mut all = Self::default();
        for (name, runner) in written {
            check_name("runners", &name)?;
            all.add(name, Arc::new(runner.into_inner()));
        }
        if wanted.is_empty() {
            return Ok(all);
        }
        let pick = |name: &String| {
            let runner = all.get(name).ok_or_else(|| invalid(format!("it has no runner {name:?}")));
            Ok((name.clone(), runner?))
        };
        wanted.iter().map(pick).collect::<swarm_api::Result<_>>().map(Self)
    }

    /// Offers one more.
    pub fn add(&mut self, name: impl Into<String>, runner: Arc<dyn Runner>) {
        self.0.push((name.into(), runner));
    }

    /// Their names, in order.
    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The runner of that name, or the first if `name` is empty.
    pub(crate) fn get(&self, name: &str) -> Option<Arc<dyn Runner>> {
        self.0.iter().find(|(own, _)| name.is_empty() || own == name).map(|(_, it)| it.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: &str = "\u{feff}[runners.zed]\r\nrun = 'z'\r\n[runners.abe]\r\nrun = 'a'";

    #[test]
    fn runners_come_in_the_order_written_or_asked_for() {
        assert_eq!(Runners::parse(TWO, &[]).unwrap().names(), ["zed", "abe"]);
        assert_eq!(Runners::parse(TWO, &["abe".into()]).unwrap().names(), ["abe"]);
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        let message = |text, wanted| Runners::parse(text, wanted).err().unwrap().message;
        assert!(message("[runners.a]\nrnu = 'x'", &[]).starts_with("line 2: unknown field `rnu`"));
        assert_eq!(message(TWO, &["bob".into()]), "it has no runner \"bob\"");
    }
}
