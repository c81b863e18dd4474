//! Ollama's own `/api/chat`, which unlike its compatible endpoint can set the context size.
//!
//! A reasoning block's replay data is empty: it only marks the text as fit to send back.

use savant_common::{Image, StopReason, Usage};
use serde_json::{Value, json};

use super::{
    Answer, BEARER, Dialect, Framing, Part, Wire, arguments, array, calls, compact, count,
    elements, function_tools, joined, non_empty, string, system, with,
};
use crate::draft::{Draft, Stage};
use crate::failure::Failure;
use crate::{Model, Request};

pub(super) struct Ollama;

impl Wire for Ollama {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            replay_format: "ollama.1",
            framing: Framing::Lines,
            list_field: "messages",
            models_path: "/api/tags",
            key_header: BEARER,
            headers: &[],
            images_in_results: false,
        }
    }

    fn path(&self, _: &Model) -> String {
        "/api/chat".to_owned()
    }

    fn head(&self, model: &Model, request: &Request<'_>) -> (Value, Option<String>) {
        let think = model.effort.as_deref().map(|effort| match effort {
            "true" => json!(true),
            "false" | "none" => json!(false),
            level => json!(level),
        });
        let fields = json!({
            "model": model.id.name,
            "stream": true,
            "tools": function_tools(request.tools),
            "think": think,
            "options": compact(json!({
                "num_ctx": model.context_tokens,
                "num_predict": model.max_output_tokens,
                "temperature": model.temperature,
            })),
        });
        (fields, system(request).map(|text| json!({"role": "system", "content": text}).to_string()))
    }

    fn user(&self, _: &Model, text: &str, images: &[Image]) -> String {
        let images = non_empty(images.iter().map(|image| image.base64().into()));
        compact(json!({"role": "user", "content": text, "images": images})).to_string()
    }

    fn assistant(&self, _: &Model, parts: &[Part<'_>]) -> Vec<String> {
        let (text, thinking) = joined(parts);
        let thinking = Some(thinking).filter(|thinking| !thinking.is_empty());
        let message = json!({"role": "assistant", "content": text, "thinking": thinking});
        if calls(parts).next().is_none() {
            return vec![compact(message).to_string()];
        }
        let calls = calls(parts).map(|call| {
            let function = with(json!({"name": call.name}), "arguments", call.arguments);
            with(json!({"id": call.id}), "function", &function)
        });
        vec![with(message, "tool_calls", &array(calls))]
    }

    fn results(&self, _: &Model, answers: &[Answer<'_>]) -> Vec<String> {
        let messages = answers.iter().map(|&Answer { id, name, text, .. }| {
            json!({"role": "tool", "tool_call_id": id, "tool_name": name, "content": text})
        });
        messages.map(|message| message.to_string()).collect()
    }

    fn decode(&self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let message = &event["message"];
        if !string(&message["thinking"]).is_empty() {
            let at = draft.current_reasoning();
            draft.append(at, string(&message["thinking"]));
            *draft.replay(at) = json!({});
        }
        draft.text(string(&message["content"]));
        for call in elements(&message["tool_calls"]) {
            let function = &call["function"];
            let at = draft.open_call(&Value::Null, string(&call["id"]), string(&function["name"]));
            draft.append(at, &arguments(&function["arguments"]));
        }
        if event["done"] == true {
            // Releases that report no cached count may count only the tokens that they evaluated.
            let cached = event["prompt_eval_cached_count"].as_u64();
            draft.may_omit_cached = cached.is_none();
            let cache_read_tokens = cached.unwrap_or_default();
            draft.usage = Usage {
                input_tokens: count(&event["prompt_eval_count"]).max(cache_read_tokens),
                cache_read_tokens,
                cache_write_tokens: 0,
                output_tokens: count(&event["eval_count"]),
            };
            let was_cut = event["done_reason"] == "length";
            draft.finish(Stage::Ended, if was_cut { StopReason::Length } else { draft.stop });
        }
        Ok(())
    }
}
