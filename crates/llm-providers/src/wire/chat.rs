//! Chat Completions, as OpenAI and the many compatible servers speak it.
//!
//! A reasoning block's replay data names the `field` that its text came in, and holds OpenRouter's
//! `details`. A call's holds its `extra_content`.

use savant_common::{Block, Image, StopReason, ToolCall, Usage};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    Answer, BEARER, Dialect, Framing, Part, Wire, arguments, array, calls, compact, count,
    data_url, elements, function_tools, joined, non_empty, string, system, with,
};
use crate::draft::{Draft, Stage};
use crate::failure::Failure;
use crate::{Model, Request};

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

pub(super) struct Chat;

impl Wire for Chat {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            replay_format: "chat.1",
            framing: Framing::Events,
            list_field: "messages",
            models_path: "/models",
            key_header: BEARER,
            headers: &[],
            images_in_results: false,
        }
    }

    fn path(&self, _: &Model) -> String {
        "/chat/completions".to_owned()
    }

    fn head(&self, model: &Model, request: &Request<'_>) -> (Value, Option<String>) {
        let quirks = &model.quirks;
        let has_cache_key = quirks.prompt_cache_key && !request.cache_key.is_empty();
        let mut fields = json!({
            "model": model.id.name,
            "stream": true,
            "stream_options": quirks.stream_options.then(|| json!({"include_usage": true})),
            "tools": function_tools(request.tools),
            "temperature": model.temperature,
            "prompt_cache_key": has_cache_key.then_some(request.cache_key),
            quirks.output_limit_field: model.max_output_tokens,
        });
        match &model.effort {
            Some(effort) if quirks.nested_effort => fields["reasoning"] = json!({"effort": effort}),
            effort => fields["reasoning_effort"] = json!(effort),
        }
        let system = system(request).map(|text| {
            let marked =
                || json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]);
            let content = if model.needs_cache_markers() { marked() } else { text.into() };
            with(json!({"role": "system"}), "content", &content.to_string())
        });
        (fields, system)
    }

    fn user(&self, model: &Model, text: &str, images: &[Image]) -> String {
        with(json!({"role": "user"}), "content", &content(model, text, images))
    }

    fn assistant(&self, model: &Model, parts: &[Part<'_>]) -> Vec<String> {
        let (text, reasoning) = joined(parts);
        let calls = calls(parts).map(|call| {
            compact(json!({
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                "extra_content": call.replay.map(|replay| &replay["extra_content"]),
            }))
        });
        let replays = || parts.iter().filter_map(Part::replay);
        let details = replays().flat_map(|replay| elements(&replay["details"])).cloned();
        let mut message = json!({
            "role": "assistant",
            "tool_calls": non_empty(calls),
            "reasoning_details": non_empty(details),
            "reasoning_content": model.quirks.reasoning_required.then_some(" "),
        });
        let came_in = |field: &&str| replays().any(|replay| replay["field"] == *field);
        if let Some(field) = REASONING_FIELDS.into_iter().find(came_in) {
            message[field] = reasoning.into();
        }
        let content = Some(text).filter(|text| !text.is_empty());
        vec![with(message, "content", &json!(content).to_string())]
    }

    fn results(&self, model: &Model, answers: &[Answer<'_>]) -> Vec<String> {
        let messages = answers.iter().map(|answer| {
            let message = json!({"role": "tool", "tool_call_id": answer.id});
            with(message, "content", &content(model, answer.text, &[]))
        });
        messages.collect()
    }

    fn decode(&self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        read_usage(&event["usage"], draft);
        let choice = &event["choices"][0];
        if !choice["error"].is_null() {
            return Err(draft.failure(choice));
        }
        // A server that ignores `stream` sends the whole `message`.
        let delta = if choice["delta"].is_null() { &choice["message"] } else { &choice["delta"] };
        read_reasoning(delta, draft);
        read_content(delta, draft);
        elements(&delta["tool_calls"]).iter().for_each(|piece| read_call(piece, draft));
        let stop = match string(&choice["finish_reason"]) {
            "" => return Ok(()),
            "tool_calls" | "function_call" => StopReason::ToolCalls,
            "length" | "model_length" | "max_tokens" => StopReason::Length,
            "content_filter" => StopReason::Refused,
            reason @ ("error" | "abort" | "insufficient_system_resource") => {
                return Err(Failure::transient(format!("the reply ended with `{reason}`")));
            }
            _ => draft.stop,
        };
        draft.finish(Stage::Finished, stop);
        Ok(())
    }
}

/// A plain string where that will do, since some servers take nothing else.
fn content(model: &Model, text: &str, images: &[Image]) -> String {
    if images.is_empty() && !model.needs_cache_markers() {
        return json!(text).to_string();
    }
    let images = images
        .iter()
        .map(|image| json!({"type": "image_url", "image_url": {"url": data_url(image)}}));
    // The text is last, because only text can take the cache marker.
    array(images.chain([json!({"type": "text", "text": text})]))
}

fn read_usage(usage: &Value, draft: &mut Draft<'_>) {
    let Some(input_tokens) = usage["prompt_tokens"].as_u64() else { return };
    let details = &usage["prompt_tokens_details"];
    // xAI counts reasoning in the total only.
    let beyond_prompt = count(&usage["total_tokens"]).saturating_sub(input_tokens);
    draft.usage = Usage {
        input_tokens,
        cache_read_tokens: count(&details["cached_tokens"])
            .max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write_tokens: count(&details["cache_write_tokens"]),
        output_tokens: count(&usage["completion_tokens"]).max(beyond_prompt),
    };
    draft.reported_cost = usage["cost"].as_f64();
}

fn read_content(delta: &Value, draft: &mut Draft<'_>) {
    draft.text(string(&delta["content"]));
    // Mistral's reasoning models send a list.
    for part in elements(&delta["content"]) {
        for thought in elements(&part["thinking"]) {
            let at = draft.current_reasoning();
            draft.append(at, string(&thought["text"]));
        }
        draft.text(string(&part["text"]));
    }
    if !string(&delta["refusal"]).is_empty() {
        draft.text(string(&delta["refusal"]));
        draft.stop = StopReason::Refused;
    }
}

fn read_reasoning(delta: &Value, draft: &mut Draft<'_>) {
    // Some servers send the same text in both fields.
    if let Some(field) = REASONING_FIELDS.into_iter().find(|f| !string(&delta[f]).is_empty()) {
        let at = draft.current_reasoning();
        draft.append(at, string(&delta[field]));
        draft.replay(at)["field"] = field.into();
    }
    for piece in elements(&delta["reasoning_details"]) {
        let is_reasoning = |(_, block): &(_, Block)| matches!(block, Block::Reasoning { .. });
        let first = draft.blocks.iter().position(is_reasoning);
        let at = first.unwrap_or_else(|| draft.current_reasoning());
        match &mut draft.replay(at)["details"] {
            Value::Array(details) => merge_detail(details, piece),
            none => *none = json!([piece]),
        }
    }
}

/// A signature covers a whole text, so the text's pieces must go back as one detail.
fn merge_detail(details: &mut Vec<Value>, piece: &Value) {
    let continues = |last: &&mut Value| {
        (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
            && piece["type"] != "reasoning.encrypted"
            && string(&last["signature"]).is_empty()
    };
    let last = details.last_mut().filter(continues).and_then(Value::as_object_mut);
    let (Some(last), Some(fields)) = (last, piece.as_object()) else {
        return details.push(piece.clone());
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match (name.as_str(), last.get_mut(name)) {
            ("text" | "summary", Some(Value::String(text))) => text.push_str(string(value)),
            _ => drop(last.insert(name.clone(), value.clone())),
        }
    }
}

/// Adds a piece to its call. `index` and `id` can each be absent or the same for every call.
fn read_call(piece: &Value, draft: &mut Draft<'_>) {
    let (index, id) = (&piece["index"], string(&piece["id"]));
    let name = string(&piece["function"]["name"]);
    let more = arguments(&piece["function"]["arguments"]);

    let at_index = || {
        draft.blocks.iter().enumerate().rev().filter_map(|(at, (key, block))| match block {
            Block::Call(call) if index.is_null() || key == index => Some((at, call)),
            _ => None,
        })
    };
    let latest = at_index().find(|(_, call)| !id.is_empty() && call.id == id);
    let starts_another = |call: &ToolCall| {
        let has_other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
        // Some servers repeat the name in every piece, even in an empty last one.
        let is_echo = more.is_empty() && (!index.is_null() || !id.is_empty());
        let is_named = !name.is_empty() && !call.name.is_empty();
        is_named && (has_other_id || name != call.name || (!is_echo && is_whole(&call.arguments)))
    };
    let at = match latest.or_else(|| at_index().next()).filter(|(_, call)| !starts_another(call)) {
        Some((at, _)) => at,
        None if id.is_empty() && name.is_empty() && more.is_empty() => return,
        None => draft.open_call(index, id, name),
    };
    if let Block::Call(call) = &mut draft.blocks[at].1 {
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        call.arguments.push_str(&more);
    }
    if !piece["extra_content"].is_null() {
        draft.replay(at)["extra_content"] = piece["extra_content"].clone();
    }
}

fn is_whole(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}
