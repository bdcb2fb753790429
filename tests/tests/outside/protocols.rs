//! The three model APIs, each with the tool names of the CLI that speaks it.

use serde_json::{Value, json};

use crate::model::Step;

/// What each reply claims to have used.
const INPUT_TOKENS: u64 = 100;
const OUTPUT_TOKENS: u64 = 10;

#[derive(Clone, Copy)]
pub enum Protocol {
    /// Claude Code's.
    Messages,
    /// Codex's.
    Responses,
    /// OpenCode's.
    Chat,
}

impl Protocol {
    pub fn at(path: &str) -> Option<Self> {
        match path {
            "/v1/messages" => Some(Self::Messages),
            "/v1/responses" => Some(Self::Responses),
            "/v1/chat/completions" => Some(Self::Chat),
            _ => None,
        }
    }

    /// The text of a conversation, cut at each of the model's tool calls.
    pub fn turns(self, request: &Value) -> Vec<String> {
        let history = if matches!(self, Self::Responses) { "input" } else { "messages" };
        let mut turns = vec![String::new()];
        for item in request[history].as_array().into_iter().flatten() {
            let is_call = match self {
                Self::Messages => item["content"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|it| it["type"] == "tool_use"),
                Self::Responses => {
                    item["type"] == "function_call" || item["type"] == "custom_tool_call"
                }
                Self::Chat => item["tool_calls"][0].is_object(),
            };
            match is_call {
                true => turns.push(String::new()),
                false => gather_text(item, turns.last_mut().unwrap()),
            }
        }
        turns
    }

    /// The server-sent events that take `step`, after `taken` others.
    pub fn reply(self, taken: usize, step: &Step) -> String {
        let id = format!("step_{taken}");
        let named = |event: &Value| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
        };
        match self {
            Self::Messages => messages(&id, step).iter().map(named).collect(),
            Self::Responses => responses(&id, step).iter().map(named).collect(),
            Self::Chat => {
                let [delta, end] = chat(&id, step);
                format!("data: {delta}\n\ndata: {end}\n\ndata: [DONE]\n\n")
            }
        }
    }
}

fn gather_text(value: &Value, all: &mut String) {
    match value {
        Value::String(text) => all.extend([text, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| gather_text(item, all)),
        Value::Object(_) => {
            ["content", "text", "output"].iter().for_each(|key| gather_text(&value[key], all))
        }
        _ => {}
    }
}

fn messages(id: &str, step: &Step) -> [Value; 6] {
    let call = |name: &str, input: &Value| {
        let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
        (json!({"type": "tool_use", "id": id, "name": name, "input": {}}), delta, "tool_use")
    };
    let (block, delta, stop) = match step {
        Step::Call(tool, arguments) => call(&format!("mcp__swarm__{tool}"), arguments),
        Step::Write(path, content) => {
            call("Write", &json!({"file_path": path, "content": content}))
        }
        Step::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Step::Then(_) => unreachable!("it has been decided"),
    };
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS});
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant",
        "model": "claude-sonnet-4-5", "content": [], "usage": usage});
    [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(id: &str, step: &Step) -> [Value; 3] {
    let item = match step {
        Step::Call(tool, arguments) => json!({"type": "function_call", "call_id": id,
            "namespace": "mcp__swarm", "name": tool, "arguments": arguments.to_string()}),
        Step::Write(path, content) => {
            let lines = content.lines().flat_map(|line| ["+", line, "\n"]).collect::<String>();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
            json!({"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch})
        }
        Step::Say(text) => json!({"type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": text}]}),
        Step::Then(_) => unreachable!("it has been decided"),
    };
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    [
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn chat(id: &str, step: &Step) -> [Value; 2] {
    let call = |name: &str, arguments: &Value| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call = json!({"index": 0, "id": id, "type": "function", "function": function});
        (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
    };
    let (delta, finish) = match step {
        Step::Call(tool, arguments) => call(&format!("swarm_{tool}"), arguments),
        Step::Write(path, content) => call("write", &json!({"filePath": path, "content": content})),
        Step::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Step::Then(_) => unreachable!("it has been decided"),
    };
    let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS});
    [
        json!({"id": id, "choices": [{"index": 0, "delta": delta}]}),
        json!({"id": id, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}),
    ]
}
