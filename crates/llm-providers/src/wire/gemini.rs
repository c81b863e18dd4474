//! Gemini's `generateContent`.
//!
//! A block's replay data is the `thoughtSignature` that came with it. One that came on an empty
//! part is kept as reasoning with no text.

use savant_common::{Image, StopReason, Usage};
use serde_json::{Value, json};

use super::{
    Answer, Dialect, Framing, Part, Wire, arguments, array, compact, count, elements, non_empty,
    string, system, with,
};
use crate::draft::{Draft, Stage};
use crate::failure::Failure;
use crate::{Model, Request};

const SIGNATURE: &str = "thoughtSignature";
/// Google's documented stand-in, for a call that Gemini did not sign.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

impl Wire for Gemini {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            replay_format: "gemini.1",
            framing: Framing::Events,
            list_field: "contents",
            models_path: "/v1beta/models?pageSize=1000",
            key_header: ("x-goog-api-key", ""),
            headers: &[],
            images_in_results: false,
        }
    }

    fn path(&self, model: &Model) -> String {
        let name = model.id.name.trim_start_matches("models/");
        format!("/v1beta/models/{name}:streamGenerateContent?alt=sse")
    }

    fn head(&self, model: &Model, request: &Request<'_>) -> (Value, Option<String>) {
        let tools = non_empty(request.tools.iter().map(|tool| {
            json!({
                "name": tool.name,
                "description": tool.description,
                "parametersJsonSchema": tool.parameters,
            })
        }));
        let level = model.effort.as_ref().map(|effort| effort.to_uppercase());
        let thinking = (model.is_known_to_think() || level.is_some())
            .then(|| compact(json!({"includeThoughts": true, "thinkingLevel": level})));
        let fields = json!({
            "systemInstruction": system(request).map(|text| json!({"parts": [{"text": text}]})),
            "tools": tools.is_array().then(|| json!([{"functionDeclarations": tools}])),
            "generationConfig": compact(json!({
                "maxOutputTokens": model.max_output_tokens,
                "temperature": model.temperature,
                "thinkingConfig": thinking,
            })),
        });
        (fields, None)
    }

    fn user(&self, _: &Model, text: &str, images: &[Image]) -> String {
        let images = images.iter().map(
            |image| json!({"inlineData": {"mimeType": image.media_type(), "data": image.base64()}}),
        );
        content("user", images.chain([json!({"text": text})]))
    }

    fn assistant(&self, _: &Model, parts: &[Part<'_>]) -> Vec<String> {
        let first_call = parts.iter().position(|part| matches!(part, Part::Call(_)));
        let parts = parts.iter().enumerate().map(|(at, part)| {
            let signature = part.replay().and_then(|replay| replay[SIGNATURE].as_str());
            let signature = signature.or((Some(at) == first_call).then_some(NO_SIGNATURE));
            match part {
                Part::Text(text, _) | Part::Reasoning(text, _) => {
                    let is_thought = matches!(part, Part::Reasoning(..)) && !text.is_empty();
                    let thought = is_thought.then_some(true);
                    compact(json!({"text": text, "thought": thought, SIGNATURE: signature}))
                        .to_string()
                }
                Part::Call(call) => {
                    let call =
                        with(json!({"id": call.id, "name": call.name}), "args", call.arguments);
                    with(json!({SIGNATURE: signature}), "functionCall", &call)
                }
            }
        });
        vec![content("model", parts)]
    }

    fn results(&self, _: &Model, answers: &[Answer<'_>]) -> Vec<String> {
        let parts = answers.iter().map(|&Answer { id, name, text, is_error, .. }| {
            let field = if is_error { "error" } else { "output" };
            json!({"functionResponse": {"id": id, "name": name, "response": {field: text}}})
        });
        vec![content("user", parts)]
    }

    fn decode(&self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let usage = &event["usageMetadata"];
        if let Some(input_tokens) = usage["promptTokenCount"].as_u64() {
            draft.usage = Usage {
                input_tokens,
                cache_read_tokens: count(&usage["cachedContentTokenCount"]),
                cache_write_tokens: 0,
                output_tokens: count(&usage["candidatesTokenCount"])
                    .saturating_add(count(&usage["thoughtsTokenCount"])),
            };
        }
        let candidate = &event["candidates"][0];
        elements(&candidate["content"]["parts"]).iter().for_each(|part| read_part(part, draft));
        let stop = match string(&candidate["finishReason"]) {
            "" if event["promptFeedback"]["blockReason"].is_string() => StopReason::Refused,
            "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
            "STOP" => StopReason::Finished,
            "MAX_TOKENS" | "CONTINUATION" => StopReason::Length,
            "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" | "TOO_MANY_TOOL_CALLS" => {
                StopReason::ToolCalls
            }
            reason @ "MISSING_THOUGHT_SIGNATURE" => {
                return Err(draft.failure(&json!({"code": 400, "message": reason})));
            }
            reason @ ("OTHER" | "MALFORMED_RESPONSE") => {
                return Err(Failure::transient(format!("the reply ended with `{reason}`")));
            }
            // The others name a filter.
            _ => StopReason::Refused,
        };
        draft.finish(Stage::Finished, stop);
        Ok(())
    }
}

fn content(role: &str, parts: impl Iterator<Item = impl ToString>) -> String {
    with(json!({"role": role}), "parts", &array(parts))
}

fn read_part(part: &Value, draft: &mut Draft<'_>) {
    let (call, text, signature) = (&part["functionCall"], string(&part["text"]), &part[SIGNATURE]);
    let is_thought = part["thought"] == true;
    let at = match signature.is_string() {
        _ if call.is_object() => {
            let at = draft.open_call(&Value::Null, string(&call["id"]), string(&call["name"]));
            draft.append(at, &arguments(&call["args"]));
            at
        }
        true if is_thought || text.is_empty() => draft.open_reasoning(&Value::Null),
        true => draft.open_text(&Value::Null),
        false if text.is_empty() => return,
        false if is_thought => draft.current_reasoning(),
        false => draft.current_text(),
    };
    if !call.is_object() {
        draft.append(at, text);
    }
    if signature.is_string() {
        draft.replay(at)[SIGNATURE] = signature.clone();
    }
}
