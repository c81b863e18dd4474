//! OpenAI Responses, with nothing stored on the server.
//!
//! A reasoning block's replay data is its whole item. Text and calls keep their item's `id`, and
//! text its `phase`.

use savant_common::{Block, Image, StopReason, Usage};
use serde_json::{Value, json};

use super::{
    Answer, BEARER, Dialect, Framing, Part, Wire, arguments, compact, count, data_url, elements,
    non_empty, string, system, without_trailing_reasoning,
};
use crate::draft::{Draft, Stage};
use crate::failure::Failure;
use crate::{Model, Request};

pub(super) struct Responses;

impl Wire for Responses {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            replay_format: "responses.1",
            framing: Framing::Events,
            list_field: "input",
            models_path: "/models",
            key_header: BEARER,
            headers: &[],
            images_in_results: true,
        }
    }

    fn path(&self, _: &Model) -> String {
        "/responses".to_owned()
    }

    fn head(&self, model: &Model, request: &Request<'_>) -> (Value, Option<String>) {
        // Strict mode would refuse a schema that has optional fields.
        let tools = request.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": false,
            })
        });
        let thinks = model.is_known_to_think() || model.effort.is_some();
        let fields = json!({
            "model": model.id.name,
            "stream": true,
            "store": false,
            "instructions": system(request),
            "tools": non_empty(tools),
            "prompt_cache_key": Some(request.cache_key).filter(|key| !key.is_empty()),
            "max_output_tokens": model.max_output_tokens,
            "temperature": model.temperature,
            "reasoning": model.effort.as_ref().map(|effort| json!({"effort": effort})),
            "include": thinks.then_some(["reasoning.encrypted_content"]),
        });
        (fields, None)
    }

    fn user(&self, _: &Model, text: &str, images: &[Image]) -> String {
        json!({"type": "message", "role": "user", "content": content(text, images)}).to_string()
    }

    fn assistant(&self, _: &Model, parts: &[Part<'_>]) -> Vec<String> {
        let parts = without_trailing_reasoning(parts);
        // An id ties an item to the reasoning before it, and is refused without that.
        let has_reasoning = parts.iter().any(|part| matches!(part, Part::Reasoning(..)));
        let items = parts.iter().map(|part| {
            let replay = part.replay().unwrap_or(&Value::Null);
            let id = has_reasoning.then_some(&replay["id"]);
            match part {
                Part::Reasoning(_, item) => (*item).clone(),
                Part::Text(text, _) => compact(json!({
                    "type": "message",
                    "id": id,
                    "role": "assistant",
                    "phase": replay["phase"],
                    "content": [{"type": "output_text", "text": text, "annotations": []}],
                })),
                Part::Call(call) => compact(json!({
                    "type": "function_call",
                    "id": id,
                    "call_id": call.id,
                    "name": call.name,
                    "arguments": call.arguments,
                })),
            }
        });
        items.map(|item| item.to_string()).collect()
    }

    fn results(&self, _: &Model, answers: &[Answer<'_>]) -> Vec<String> {
        let items = answers.iter().map(|&Answer { id, text, images, .. }| {
            let output = if images.is_empty() { text.into() } else { content(text, images) };
            json!({"type": "function_call_output", "call_id": id, "output": output}).to_string()
        });
        items.collect()
    }

    fn decode(&self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let (response, delta) = (&event["response"], string(&event["delta"]));
        match string(&event["type"]).trim_start_matches("response.") {
            "output_item.added" => drop(open_item(&event["item"], draft)),
            "output_item.done" => close_item(&event["item"], draft),
            kind @ ("output_text.delta" | "refusal.delta") => {
                if kind == "refusal.delta" {
                    draft.stop = StopReason::Refused;
                }
                let at = draft.find(&event["item_id"]).unwrap_or_else(|| draft.current_text());
                draft.append(at, delta);
            }
            "reasoning_summary_text.delta"
            | "reasoning_text.delta"
            | "function_call_arguments.delta" => {
                if let Some(at) = draft.find(&event["item_id"]) {
                    draft.append(at, delta);
                }
            }
            "completed" => end(response, draft.stop, draft),
            "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => {
                end(response, StopReason::Refused, draft);
            }
            "incomplete" => end(response, StopReason::Length, draft),
            "failed" => return Err(draft.failure(&json!({"error": response["error"]}))),
            _ => {}
        }
        Ok(())
    }
}

fn content(text: &str, images: &[Image]) -> Value {
    let images = images.iter().map(
        |image| json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"}),
    );
    [json!({"type": "input_text", "text": text})].into_iter().chain(images).collect()
}

/// What deltas call the item. llama.cpp gives a call no `id`, and uses its `call_id`.
fn key(item: &Value) -> &Value {
    if item["id"].is_null() { &item["call_id"] } else { &item["id"] }
}

fn open_item(item: &Value, draft: &mut Draft<'_>) -> Option<usize> {
    match string(&item["type"]) {
        "message" => Some(draft.open_text(key(item))),
        "reasoning" => Some(draft.open_reasoning(key(item))),
        "function_call" => {
            Some(draft.open_call(key(item), string(&item["call_id"]), string(&item["name"])))
        }
        _ => None,
    }
}

/// The finished item outranks its deltas, which some servers do not send.
fn close_item(item: &Value, draft: &mut Draft<'_>) {
    let kind = string(&item["type"]);
    let opened = draft.find(key(item)).filter(|&at| match draft.blocks[at].1 {
        Block::Text { .. } => kind == "message",
        Block::Reasoning { .. } => kind == "reasoning",
        Block::Call(_) => kind == "function_call",
    });
    let Some(at) = opened.or_else(|| open_item(item, draft)) else { return };
    if let Block::Call(call) = &mut draft.blocks[at].1 {
        if !item["arguments"].is_null() {
            call.arguments = arguments(&item["arguments"]);
        }
    } else if draft.content(at).is_empty() {
        for part in elements(&item["summary"]).iter().chain(elements(&item["content"])) {
            draft.append(at, part["text"].as_str().unwrap_or(string(&part["refusal"])));
        }
    }
    if kind != "reasoning" {
        *draft.replay(at) = compact(json!({"id": item["id"], "phase": item["phase"]}));
    } else if item["encrypted_content"].is_string() || !elements(&item["content"]).is_empty() {
        // A bare id would refer to something that the server did not store.
        *draft.replay(at) = item.clone();
    }
}

fn end(response: &Value, stop: StopReason, draft: &mut Draft<'_>) {
    if draft.blocks.is_empty() {
        elements(&response["output"]).iter().for_each(|item| close_item(item, draft));
    }
    let usage = &response["usage"];
    draft.usage = Usage {
        input_tokens: count(&usage["input_tokens"]),
        cache_read_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_write_tokens: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        output_tokens: count(&usage["output_tokens"]),
    };
    draft.finish(Stage::Ended, stop);
}
