//! Ready Chat Completions streams. Each reports 100 prompt tokens and 10 of output.

use serde_json::{Value, json};

use crate::Response;

pub fn text(text: &str) -> Response {
    reply(json!({"content": text}), "stop")
}

pub fn call(name: &str, arguments: Value) -> Response {
    calls(&[(name, arguments)])
}

/// Parallel calls, with the ids `call_0`, `call_1` and so on.
pub fn calls(calls: &[(&str, Value)]) -> Response {
    let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({
            "index": index,
            "id": format!("call_{index}"),
            "type": "function",
            "function": {"name": name, "arguments": arguments.to_string()},
        })
    });
    reply(json!({"tool_calls": calls.collect::<Value>()}), "tool_calls")
}

/// One delta, the finish reason, the usage and `[DONE]`.
pub fn reply(delta: Value, finish_reason: &str) -> Response {
    Response::sse([
        json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}),
        json!("[DONE]"),
    ])
}
