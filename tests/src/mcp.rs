//! A client of `swarm mcp` that speaks raw JSON-RPC.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::{Cmd, PATIENCE};

/// A running server. Dropping this kills it.
pub struct Mcp {
    child: Child,
    lines: Receiver<String>,
    /// Answers that came while another was awaited.
    early: Vec<Value>,
    last_id: u64,
}

impl Mcp {
    /// Starts a command such as `repo.swarm("mcp")`, and initialises it.
    pub fn start(command: Cmd) -> Self {
        let mut mcp = Self::spawn(command);
        let client = json!({ "name": "test", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        let answer = mcp.request("initialize", hello);
        assert_eq!(answer["result"]["protocolVersion"], "2025-06-18", "{answer}");
        mcp.write(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        mcp
    }

    /// Starts it and says nothing.
    pub fn spawn(command: Cmd) -> Self {
        let mut command = command.into_inner();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || stdout.lines().try_for_each(|it| sender.send(it.unwrap())));
        Self { child, lines, early: Vec::new(), last_id: 0 }
    }

    /// Writes one line, whatever is in it.
    pub fn write(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    /// Sends a request without waiting, and gives its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.write(request.to_string());
        id
    }

    /// The whole answer to a request. Every line on the way must be JSON-RPC.
    #[track_caller]
    pub fn answer(&mut self, id: u64) -> Value {
        loop {
            if let Some(at) = self.early.iter().position(|it| it["id"] == id) {
                return self.early.remove(at);
            }
            let line = self.lines.recv_timeout(PATIENCE).expect("the server should answer");
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            assert_eq!(message["jsonrpc"], "2.0", "not protocol: {line}");
            self.early.push(message);
        }
    }

    /// Sends a request and gives its whole answer.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.answer(id)
    }

    /// Starts a call of a tool, for [`finish`](Self::finish).
    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// The JSON that a tool gave, as an error if it set `isError`.
    #[track_caller]
    pub fn finish(&mut self, id: u64) -> Result<Value, Value> {
        let answer = self.answer(id);
        let text = answer["result"]["content"][0]["text"].as_str();
        let Some(Ok(value)) = text.map(serde_json::from_str) else { panic!("no JSON in {answer}") };
        if answer["result"]["isError"] == true { Err(value) } else { Ok(value) }
    }

    /// Calls a tool, expecting success.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        match self.finish(id) {
            Ok(value) => value,
            Err(refusal) => panic!("{tool} was refused: {refusal}"),
        }
    }

    /// Calls a tool, expecting a refusal with an `error` and a `hint`.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        let refusal = self.finish(id).expect_err("the call should be refused");
        for key in ["error", "hint"] {
            assert!(refusal[key].as_str().is_some_and(|it| !it.is_empty()), "{refusal}");
        }
        refusal
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
