//! Anthropic Messages.
//!
//! A reasoning block's replay data is the block itself, less its text.

use savant_common::{Image, StopReason, Usage};
use serde_json::{Value, json};

use super::{
    Answer, Dialect, Framing, Part, Wire, array, non_empty, string, system, with,
    without_trailing_reasoning,
};
use crate::draft::{Draft, Stage};
use crate::failure::Failure;
use crate::{Model, Request};

/// The API requires a limit, even for a model that the catalog does not know.
const DEFAULT_MAX_TOKENS: u64 = 32_000;

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            replay_format: "anthropic.1",
            framing: Framing::Events,
            list_field: "messages",
            models_path: "/v1/models?limit=1000",
            key_header: ("x-api-key", ""),
            headers: &[("anthropic-version", "2023-06-01")],
            images_in_results: true,
        }
    }

    fn path(&self, _: &Model) -> String {
        "/v1/messages".to_owned()
    }

    fn head(&self, model: &Model, request: &Request<'_>) -> (Value, Option<String>) {
        let limit = model.max_output_tokens.or(model.known.map(|known| known.max_output_tokens));
        let system = system(request).map(
            |text| json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]),
        );
        let tools = request.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
        });
        // The API refuses a temperature alongside thinking.
        let thinks = model.is_known_to_think() && model.temperature.is_none();
        let fields = json!({
            "model": model.id.name,
            "stream": true,
            "max_tokens": limit.unwrap_or(DEFAULT_MAX_TOKENS),
            "system": system,
            "tools": non_empty(tools),
            "temperature": model.temperature,
            "thinking": thinks.then(|| json!({"type": "adaptive", "display": "summarized"})),
            "output_config": model.effort.as_ref().map(|effort| json!({"effort": effort})),
        });
        (fields, None)
    }

    fn user(&self, _: &Model, text: &str, images: &[Image]) -> String {
        message("user", content(text, images))
    }

    fn assistant(&self, _: &Model, parts: &[Part<'_>]) -> Vec<String> {
        let blocks = without_trailing_reasoning(parts).iter().map(|part| match part {
            Part::Text(text, _) => json!({"type": "text", "text": text}).to_string(),
            Part::Reasoning(text, block) if block["type"] == "thinking" => {
                with((*block).clone(), "thinking", &json!(text).to_string())
            }
            Part::Reasoning(_, block) => block.to_string(),
            Part::Call(call) => {
                let block = json!({"type": "tool_use", "id": call.id, "name": call.name});
                with(block, "input", call.arguments)
            }
        });
        vec![message("assistant", blocks)]
    }

    fn results(&self, _: &Model, answers: &[Answer<'_>]) -> Vec<String> {
        let blocks = answers.iter().map(|answer| {
            let is_error = answer.is_error.then_some(true);
            let block =
                json!({"type": "tool_result", "tool_use_id": answer.id, "is_error": is_error});
            with(block, "content", &array(content(answer.text, answer.images)))
        });
        vec![message("user", blocks)]
    }

    fn decode(&self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        match string(&event["type"]) {
            "message_start" => read_usage(&event["message"]["usage"], &mut draft.usage),
            "content_block_start" => start_block(&event["index"], &event["content_block"], draft),
            "content_block_delta" => {
                if let Some(at) = draft.find(&event["index"]) {
                    continue_block(at, &event["delta"], draft);
                }
            }
            "message_delta" => {
                read_usage(&event["usage"], &mut draft.usage);
                draft.stop = match string(&event["delta"]["stop_reason"]) {
                    "tool_use" => StopReason::ToolCalls,
                    "max_tokens" | "model_context_window_exceeded" => StopReason::Length,
                    "refusal" => StopReason::Refused,
                    _ => draft.stop,
                };
            }
            "message_stop" => draft.stage = Stage::Ended,
            _ => {}
        }
        Ok(())
    }
}

fn message(role: &str, blocks: impl Iterator<Item = impl ToString>) -> String {
    with(json!({"role": role}), "content", &array(blocks))
}

fn content(text: &str, images: &[Image]) -> impl Iterator<Item = Value> {
    let images = images.iter().map(|image| {
        let source =
            json!({"type": "base64", "media_type": image.media_type(), "data": image.base64()});
        json!({"type": "image", "source": source})
    });
    images.chain([json!({"type": "text", "text": text})])
}

fn start_block(index: &Value, block: &Value, draft: &mut Draft<'_>) {
    match string(&block["type"]) {
        "text" => {
            let at = draft.open_text(index);
            draft.append(at, string(&block["text"]));
        }
        "thinking" => {
            let at = draft.open_reasoning(index);
            draft.append(at, string(&block["thinking"]));
            let mut rest = block.as_object().cloned().unwrap_or_default();
            rest.remove("thinking");
            *draft.replay(at) = rest.into();
        }
        "redacted_thinking" => {
            let at = draft.open_reasoning(index);
            *draft.replay(at) = block.clone();
        }
        "tool_use" => {
            let at = draft.open_call(index, string(&block["id"]), string(&block["name"]));
            // Anthropic sends `{}` here and the arguments as deltas, but some gateways do not.
            if block["input"].as_object().is_some_and(|input| !input.is_empty()) {
                draft.append(at, &block["input"].to_string());
            }
        }
        _ => {}
    }
}

fn continue_block(at: usize, delta: &Value, draft: &mut Draft<'_>) {
    match string(&delta["type"]) {
        "text_delta" => draft.append(at, string(&delta["text"])),
        "thinking_delta" => draft.append(at, string(&delta["thinking"])),
        "input_json_delta" => draft.append(at, string(&delta["partial_json"])),
        "signature_delta" => {
            let signature = &mut draft.replay(at)["signature"];
            *signature = [string(signature), string(&delta["signature"])].concat().into();
        }
        _ => {}
    }
}

/// The counts are running totals, any may be absent, and `input_tokens` leaves out the cache.
fn read_usage(counts: &Value, usage: &mut Usage) {
    let cached = |usage: &Usage| usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    let latest = |name: &str, before: u64| counts[name].as_u64().unwrap_or(before);
    let uncached = latest("input_tokens", usage.input_tokens.saturating_sub(cached(usage)));
    usage.cache_read_tokens = latest("cache_read_input_tokens", usage.cache_read_tokens);
    usage.cache_write_tokens = latest("cache_creation_input_tokens", usage.cache_write_tokens);
    usage.output_tokens = latest("output_tokens", usage.output_tokens);
    usage.input_tokens = uncached.saturating_add(cached(usage));
}
