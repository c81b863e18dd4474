//! The same reply in each wire format: signed reasoning, text and two parallel calls.

use savant_scripted_model::Response;
use serde_json::{Value, json};

pub const TEXT: &str = "日本🙂";
pub const CALLS: [&str; 2] = [r#"read {"path":"日本🙂"}"#, "read {}"];

/// A prompt of 100 tokens, 60 of them cached, and 10 of output.
pub fn events(provider: &str) -> Vec<Value> {
    match provider {
        "anthropic" => anthropic(),
        "openai" => responses(),
        "gemini" => gemini(),
        "ollama" => ollama(),
        _ => chat(),
    }
}

pub fn whole(provider: &str) -> Response {
    framed(provider, events(provider))
}

/// The events before the one that says that the reply is whole.
pub fn unfinished(provider: &str) -> Vec<Value> {
    let mut events = events(provider);
    let ending = if events.last() == Some(&json!("[DONE]")) { 3 } else { 1 };
    events.truncate(events.len() - ending);
    events
}

pub fn framed(provider: &str, events: Vec<Value>) -> Response {
    if provider != "ollama" {
        return Response::sse(events);
    }
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    Response::raw(200, "application/x-ndjson", lines)
}

pub fn chat_delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": null}], "error": null})
}

pub fn chat_finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

fn anthropic() -> Vec<Value> {
    let start = |i: u8, b| json!({"type": "content_block_start", "index": i, "content_block": b});
    let delta = |i: u8, d| json!({"type": "content_block_delta", "index": i, "delta": d});
    let usage = json!({"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "Hm."})),
        delta(0, json!({"type": "signature_delta", "signature": "SIGNED"})),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"type": "text_delta", "text": TEXT})),
        start(2, json!({"type": "redacted_thinking", "data": "SIGNED2"})),
        start(3, json!({"type": "tool_use", "id": "a", "name": "read", "input": {}})),
        delta(3, json!({"type": "input_json_delta", "partial_json": "{\"path\":"})),
        start(4, json!({"type": "tool_use", "id": "b", "name": "read"})),
        delta(3, json!({"type": "input_json_delta", "partial_json": "\"日本🙂\"}"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses() -> Vec<Value> {
    let item = |stage, item| json!({"type": format!("response.output_item.{stage}"), "item": item});
    let delta = |kind, id, delta| json!({"type": format!("response.{kind}.delta"), "item_id": id, "delta": delta});
    let summary = json!([{"type": "summary_text", "text": "Hm."}]);
    let call = json!({"type": "function_call", "id": "fc", "call_id": "a", "name": "read"});
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 10});
    vec![
        item(
            "done",
            json!({"type": "reasoning", "id": "rs", "summary": summary, "encrypted_content": "SIGNED"}),
        ),
        item("added", json!({"type": "message", "id": "msg"})),
        delta("output_text", "msg", TEXT),
        item("done", json!({"type": "message", "id": "msg", "phase": "commentary"})),
        item("added", call.clone()),
        delta("function_call_arguments", "fc", "{\"path\":\"日本🙂\"}"),
        item("done", call),
        item(
            "done",
            json!({"type": "function_call", "call_id": "b", "name": "read", "arguments": ""}),
        ),
        json!({"type": "response.completed", "response": {"usage": usage}}),
    ]
}

fn chat() -> Vec<Value> {
    let piece = |piece| chat_delta(json!({"tool_calls": [piece]}));
    let usage = json!({"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens": 10});
    vec![
        chat_delta(json!({"reasoning_content": "Hm."})),
        chat_delta(json!({"content": TEXT})),
        piece(
            json!({"index": 0, "id": "a", "function": {"name": "read", "arguments": "{\"path\":"}}),
        ),
        piece(
            json!({"index": 1, "id": "b", "function": {"name": "read"}, "extra_content": "SIGNED"}),
        ),
        piece(json!({"index": 0, "function": {"arguments": "\"日本🙂\"}"}})),
        chat_finish("tool_calls"),
        json!({"choices": [], "usage": usage}),
        json!("[DONE]"),
    ]
}

fn gemini() -> Vec<Value> {
    let part = |part| json!({"candidates": [{"content": {"parts": [part]}}]});
    let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 7, "thoughtsTokenCount": 3});
    let last = json!({"parts": [{"text": "", "thoughtSignature": "SIGNED2"}]});
    vec![
        part(json!({"text": "Hm.", "thought": true})),
        part(json!({"text": TEXT})),
        part(
            json!({"functionCall": {"id": "a", "name": "read", "args": {"path": TEXT}}, "thoughtSignature": "SIGNED"}),
        ),
        part(json!({"functionCall": {"id": "b", "name": "read"}})),
        json!({"candidates": [{"content": last, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}

fn ollama() -> Vec<Value> {
    let call = |call| json!({"message": {"tool_calls": [call]}, "done": false});
    vec![
        json!({"message": {"thinking": "Hm."}, "done": false}),
        json!({"message": {"content": TEXT}, "done": false}),
        call(json!({"id": "a", "function": {"name": "read", "arguments": {"path": TEXT}}})),
        call(json!({"id": "b", "function": {"name": "read", "arguments": {}}})),
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 100, "prompt_eval_cached_count": 60, "eval_count": 10}),
    ]
}
