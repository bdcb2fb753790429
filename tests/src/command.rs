//! Running a program and looking at what it did.

use std::ffi::OsStr;
use std::fmt;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::wait::poll;

/// A command that is yet to run.
#[must_use]
pub struct Cmd(Command);

impl Cmd {
    pub(crate) fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null());
        Self(command)
    }

    /// Adds one argument, spaces and all.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    /// Adds arguments, split at spaces.
    pub fn args(mut self, words: &str) -> Self {
        self.0.args(words.split_whitespace());
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Runs it as this agent.
    pub fn agent(self, name: &str) -> Self {
        self.env("SWARM_AGENT", name)
    }

    /// Gives it this on stdin.
    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).and_then(|()| file.rewind()).unwrap();
        self.0.stdin(file);
        self
    }

    /// The command itself, for a test that wires up its streams another way.
    pub fn into_inner(self) -> Command {
        self.0
    }

    /// Starts it in the background, in a process group of its own.
    pub fn spawn(mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        self.0.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).process_group(0);
        let words = std::iter::once(self.0.get_program()).chain(self.0.get_args());
        let name = format!("{:.300}", words.collect::<Vec<_>>().join(" ".as_ref()).display());
        let child = self.0.spawn().unwrap_or_else(|error| panic!("{name}: {error}"));
        Running { name, child, stdout, stderr }
    }

    /// Runs it to its end, however that turns out.
    #[track_caller]
    pub fn run(self) -> Ran {
        self.spawn().wait()
    }

    /// Runs it, expecting success.
    #[track_caller]
    pub fn ok(self) -> Ran {
        self.run().exits(0)
    }

    /// Runs it with `--json`, expecting success and one document.
    #[track_caller]
    pub fn json(self) -> Value {
        self.arg("--json").ok().json()
    }

    /// Runs it with `--json`, expecting the exit code `exit`, and gives the error.
    #[track_caller]
    pub fn refused(self, exit: i32) -> Value {
        let ran = self.arg("--json").run().exits(exit);
        let error = ran.json()["error"].take();
        assert!(error.is_object(), "no error in the output of {ran}");
        error
    }
}

/// A process in the background. Dropping this kills it, and whatever is in its group.
pub struct Running {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    /// What it has said on stderr so far.
    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Waits until `text` shows on stdout or stderr.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        let shown = poll(|| {
            let has_ended = !self.is_running();
            let shown = self.stdout().contains(text) || self.stderr().contains(text);
            (shown || has_ended).then_some(shown)
        });
        assert!(shown == Some(true), "no {text:?} from {}", self.so_far());
    }

    /// Whether it has yet to end.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends a signal to it alone.
    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        assert!(self.is_running(), "too late to signal {}", self.so_far());
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Ends it with SIGKILL, leaving its children to fend for themselves.
    #[track_caller]
    pub fn kill(mut self) -> Ran {
        self.signal(Signal::KILL);
        self.wait()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Ran {
        let ended = poll(|| (!self.is_running()).then_some(()));
        assert!(ended.is_some(), "gave up waiting for {}", self.so_far());
        self.so_far()
    }

    fn so_far(&mut self) -> Ran {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        Ran { name: self.name.clone(), code, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Once it has been waited for, its id may be another process's.
        if self.is_running() {
            if std::thread::panicking() {
                eprintln!("still running: {}", self.so_far());
            }
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// What a process did.
pub struct Ran {
    name: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// What it said on stderr.
    pub stderr: String,
}

impl Ran {
    /// Checks the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code} from {self}");
        self
    }

    /// Checks that stdout has `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout of {self}");
        self
    }

    /// Checks that stderr has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr of {self}");
        self
    }

    /// Stdout as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(json) = serde_json::from_str(&self.stdout) else { panic!("not JSON: {self}") };
        json
    }

    /// Stdout as JSON Lines.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let lines = self.stdout.lines().map(serde_json::from_str).collect();
        let Ok(lines) = lines else { panic!("not JSON Lines: {self}") };
        lines
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, code, stdout, stderr } = self;
        write!(f, "`{name}` (exit code {code:?})\n--- stdout\n{stdout}--- stderr\n{stderr}---")
    }
}
