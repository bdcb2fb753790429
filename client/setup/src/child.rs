//! Other programs, given a limited time.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// How long a program may take over one answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a server may take to exit once its input has ended.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
/// The most that is read from one server.
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// A server that speaks JSON-RPC on its standard streams, a message to a line.
pub(crate) struct Server {
    child: Child,
    input: ChildStdin,
    output: BufReader<Take<ChildStdout>>,
    last_id: u64,
}

impl Server {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn()?;
        let input = child.stdin.take().expect("stdin is piped");
        let output = child.stdout.take().expect("stdout is piped").take(MAX_OUTPUT_BYTES);
        Ok(Self { child, input, output: BufReader::new(output), last_id: 0 })
    }

    pub async fn notify(&mut self, method: &str) -> io::Result<()> {
        self.send(json!({ "jsonrpc": "2.0", "method": method })).await
    }

    /// The result of a request. The server's own messages are passed over.
    pub async fn call(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.last_id += 1;
        let id = self.last_id;
        let exchange = async {
            self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
                .await?;
            loop {
                let mut line = String::new();
                if self.output.read_line(&mut line).await? == 0 {
                    return Err(io::Error::other("it ended without an answer"));
                }
                let mut message: Value = serde_json::from_str(&line)?;
                if message["id"] == id && message["method"].is_null() {
                    return match message["error"]["message"].as_str() {
                        Some(refusal) => Err(io::Error::other(refusal)),
                        None => Ok(message["result"].take()),
                    };
                }
            }
        };
        let answer = patiently(exchange).await;
        answer.map_err(|error| io::Error::other(format!("{method}: {error}")))
    }

    /// Lets it end by itself, since killing a launcher script would orphan the real program.
    pub async fn close(mut self) {
        drop(self.input);
        let _ = timeout(EXIT_PATIENCE, self.child.wait()).await;
    }

    async fn send(&mut self, message: Value) -> io::Result<()> {
        self.input.write_all(format!("{message}\n").as_bytes()).await
    }
}

async fn patiently<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::other(format!("no answer in {} seconds", PATIENCE.as_secs()));
    timeout(PATIENCE, work).await.map_err(late)?
}

/// Runs a command to its end, with `input` on its stdin.
pub(crate) async fn run(command: &mut Command, input: &str) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn()?;
    patiently(async {
        // A program need not read its input.
        let _ = child.stdin.take().expect("stdin is piped").write_all(input.as_bytes()).await;
        child.wait_with_output().await
    })
    .await
}

/// Like [`run`], for a command that must succeed. Gives its stdout.
pub(crate) async fn succeed(command: &mut Command, input: &str) -> io::Result<Vec<u8>> {
    let Output { status, stdout, stderr } = run(command, input).await?;
    if status.success() {
        return Ok(stdout);
    }
    Err(io::Error::other(format!("{status}: {}", String::from_utf8_lossy(&stderr).trim())))
}

/// Where `program` is on `PATH`.
pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(program)).find(|it| is_executable(it))
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}
