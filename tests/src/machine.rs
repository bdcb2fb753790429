//! A scratch home, and the nodes in it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs, iter, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use swarm_local::Local;
use swarm_sdk::{Client, Home, Options};
use tempfile::TempDir;

use crate::wait::poll;
use crate::{Cmd, Folder, PATIENCE, binaries, eventually, wait_until};

const GIT_CONFIG: &str = "\
[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n\
[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// What one person's computer has. Its user logs in as `tester`.
pub struct Machine {
    root: Folder,
    _scratch: TempDir,
}

impl Default for Machine {
    fn default() -> Self {
        Self::new()
    }
}

impl Machine {
    /// A machine with nothing configured.
    pub fn new() -> Self {
        let scratch = TempDir::with_prefix("swarm-test-").unwrap();
        let path = scratch.path().canonicalize().unwrap();
        let search = env::var_os("PATH").unwrap_or_default();
        let search = iter::once(binaries().to_owned()).chain(env::split_paths(&search));
        let env: [(&str, OsString); _] = [
            ("PATH", env::join_paths(search).unwrap()),
            ("HOME", path.join("home").into()),
            ("USER", "tester".into()),
            ("SWARM_HOME", path.join("home/.swarm").into()),
            // Well within a test's patience, so that the command gets to say what went wrong.
            ("SWARM_TIMEOUT", (PATIENCE / 2).as_secs().to_string().into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_CEILING_DIRECTORIES", path.parent().unwrap().into()),
        ];
        let root = Folder { path, env: env.map(|(name, value)| (name.into(), value)).into() };
        root.write("home/.gitconfig", GIT_CONFIG);
        Self { root, _scratch: scratch }
    }

    /// A machine that runs a cluster of `count` nodes.
    #[track_caller]
    pub fn with_nodes(count: usize) -> Self {
        let machine = Self::new();
        machine.swarm(&format!("up --nodes {count}")).ok();
        machine
    }

    /// Sets a variable for every later command, and so for the nodes that they start.
    #[must_use]
    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.root.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// Another machine, which has joined this one's cluster as the member `name`.
    #[track_caller]
    pub fn teammate(&self, name: &str) -> Self {
        let (invite, other) = (self.swarm("invite").json(), Self::new());
        other.swarm("join --name").arg(name).arg(invite["invite"].as_str().unwrap()).ok();
        other
    }

    /// The top folder, which is in no repository.
    pub fn root(&self) -> &Folder {
        &self.root
    }

    /// Its `SWARM_HOME`.
    pub fn home(&self) -> Home {
        Home::new(&self.root.env["SWARM_HOME"])
    }

    /// `swarm`, run outside any repository.
    pub fn swarm(&self, words: &str) -> Cmd {
        self.root.swarm(words)
    }

    /// A new repository with no remote, whose `main` has `README.md` and `src/app.rs`.
    #[track_caller]
    pub fn repo(&self, name: &str) -> Folder {
        self.root.command("git").args("init --quiet").arg(name).ok();
        let repo = self.root.join(name);
        repo.write("README.md", format!("# {name}\n"));
        repo.write("src/app.rs", "fn main() {}\n");
        repo.commit("Begin");
        repo
    }

    /// A clone of `origin`, which may be on another machine.
    #[track_caller]
    pub fn clone_repo(&self, origin: &Path, name: &str) -> Folder {
        self.root.command("git").args("clone --quiet").arg(origin).arg(name).ok();
        self.root.join(name)
    }

    /// An SDK client of the default cluster, for `agent` in `project`.
    pub async fn client(&self, project: &str, agent: &str) -> Client {
        self.client_through(&[]).await.scoped(project, agent)
    }

    /// An SDK client with no scope that dials only `addresses`, or if there are none, any node.
    pub async fn client_through(&self, addresses: &[&str]) -> Client {
        let profile = self.home().default_profile().unwrap().expect("a cluster is configured");
        let pinned = addresses.iter().map(|address| address.parse().unwrap()).collect();
        let options = Options { deadline: Some(PATIENCE / 2), pinned, ..Options::default() };
        Client::connect(&profile, options).await.unwrap()
    }

    /// The local nodes, running or not, oldest first.
    pub fn nodes(&self) -> Vec<Node> {
        let nodes = Local::new(&self.home()).nodes().unwrap().into_iter();
        nodes.map(|(local, info)| Node { id: info.id, address: info.address, local }).collect()
    }

    /// The leader, once there is one.
    #[track_caller]
    pub fn leader(&self) -> Node {
        self.node_in_role("leader")
    }

    /// A follower, once there is one.
    #[track_caller]
    pub fn follower(&self) -> Node {
        self.node_in_role("follower")
    }

    #[track_caller]
    fn node_in_role(&self, role: &str) -> Node {
        eventually(role, || {
            let status: Value = self.swarm("cluster status").json();
            let id = &status["nodes"].as_array()?.iter().find(|node| node["role"] == role)?["id"];
            self.nodes().into_iter().find(|node| *id == node.id)
        })
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        for (node, info) in Local::new(&self.home()).nodes().unwrap_or_default() {
            if let Some(pid) = node.pid() {
                let _ = send(pid, Signal::KILL);
                poll(|| node.pid().is_none().then_some(()));
            }
            if thread::panicking() {
                let log = fs::read_to_string(node.log()).unwrap_or_default();
                let lines: Vec<&str> = log.lines().collect();
                let tail = lines[lines.len().saturating_sub(30)..].join("\n");
                eprintln!("--- the end of node {}'s log\n{tail}", info.id);
            }
        }
    }
}

/// One of a machine's nodes.
pub struct Node {
    /// Its id in the cluster.
    pub id: u64,
    /// Where it listens.
    pub address: String,
    local: swarm_local::Node,
}

impl Node {
    /// Its process, if it is running.
    pub fn pid(&self) -> Option<u32> {
        self.local.pid()
    }

    /// Its data folder.
    pub fn data(&self) -> PathBuf {
        self.local.folder().join("data")
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.local.log()).unwrap()
    }

    /// Sends it a signal.
    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        send(self.pid().expect("the node is running"), signal).unwrap();
    }

    /// Ends it with SIGKILL, and waits until it is gone.
    #[track_caller]
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        wait_until("a killed node to end", || self.pid().is_none());
    }
}

fn send(pid: u32, signal: Signal) -> rustix::io::Result<()> {
    kill_process(Pid::from_raw(pid.cast_signed()).expect("a pid is positive"), signal)
}
