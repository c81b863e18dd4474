//! The five wire formats, behind one trait.
//!
//! A format has no state and does no I/O. It is given history that is already valid for it, and
//! it ignores the events and fields that it does not know.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod responses;

use savant_common::settings::Api;
use savant_common::{Image, ToolSpec};
use serde_json::{Value, json};

use crate::draft::Draft;
use crate::failure::Failure;
use crate::{Model, Request};

/// The encoders return items of the request's list of messages, as JSON text.
pub(crate) trait Wire: Sync {
    fn dialect(&self) -> &'static Dialect;
    /// Where to post a request, under the base URL.
    fn path(&self, model: &Model) -> String;
    /// The request's other fields, and the system prompt if that is an item.
    fn head(&self, model: &Model, request: &Request<'_>) -> (Value, Option<String>);
    /// `text` is not blank.
    fn user(&self, model: &Model, text: &str, images: &[Image]) -> String;
    /// `parts` hold some text or a call.
    fn assistant(&self, model: &Model, parts: &[Part<'_>]) -> Vec<String>;
    fn results(&self, model: &Model, answers: &[Answer<'_>]) -> Vec<String>;
    fn decode(&self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure>;
}

pub(crate) struct Dialect {
    /// Raise the version when the shape of the replay data changes.
    pub replay_format: &'static str,
    pub framing: Framing,
    pub list_field: &'static str,
    pub models_path: &'static str,
    /// The header's name, and what comes before the key in it.
    pub key_header: (&'static str, &'static str),
    pub headers: &'static [(&'static str, &'static str)],
    pub images_in_results: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Framing {
    /// Server-sent events.
    Events,
    /// One JSON object on each line.
    Lines,
}

/// A block of an earlier reply. Its replay data is an object that this format wrote.
pub(crate) enum Part<'a> {
    Text(&'a str, Option<&'a Value>),
    Reasoning(&'a str, &'a Value),
    Call(Call<'a>),
}

pub(crate) struct Call<'a> {
    pub id: String,
    pub name: String,
    /// A valid JSON object.
    pub arguments: &'a str,
    pub replay: Option<&'a Value>,
}

/// The result of a call. `text` is not blank.
pub(crate) struct Answer<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub text: &'a str,
    pub is_error: bool,
    pub images: &'a [Image],
}

impl Part<'_> {
    pub fn replay(&self) -> Option<&Value> {
        match self {
            Self::Text(_, replay) | Self::Call(Call { replay, .. }) => *replay,
            Self::Reasoning(_, replay) => Some(replay),
        }
    }
}

pub(crate) fn of(api: Api) -> &'static dyn Wire {
    match api {
        Api::Anthropic => &anthropic::Anthropic,
        Api::Responses => &responses::Responses,
        Api::Chat => &chat::Chat,
        Api::Gemini => &gemini::Gemini,
        Api::Ollama => &ollama::Ollama,
    }
}

const BEARER: (&str, &str) = ("authorization", "Bearer ");

/// `object` without its null fields, and with `json` verbatim as its last field.
///
/// A `Value` would sort the keys: the model must see its arguments in the order it wrote them,
/// and the cache marker needs a message's content to come last.
pub(crate) fn with(object: Value, field: &str, json: &str) -> String {
    let mut text = compact(object).to_string();
    text.pop();
    let comma = if text.len() > 1 { "," } else { "" };
    [&text, comma, "\"", field, "\":", json, "}"].concat()
}

/// `object` without its null fields, which is how an optional field is left out.
fn compact(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn array(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    ["[", &items.join(","), "]"].concat()
}

/// An array, or null if it would be empty.
fn non_empty(items: impl Iterator<Item = Value>) -> Value {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty()).into()
}

fn system<'a>(request: &Request<'a>) -> Option<&'a str> {
    Some(request.system).filter(|system| !system.trim().is_empty())
}

/// Tools as Chat Completions and Ollama take them.
fn function_tools(tools: &[ToolSpec]) -> Value {
    non_empty(tools.iter().map(|tool| json!({"type": "function", "function": tool})))
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type(), image.base64())
}

/// Reasoning must lead to something, which in a reply that was cut short it may not.
fn without_trailing_reasoning<'a, 'b>(parts: &'a [Part<'b>]) -> &'a [Part<'b>] {
    let last = parts.iter().rposition(|part| !matches!(part, Part::Reasoning(..)));
    &parts[..last.map_or(0, |last| last + 1)]
}

/// All the text and all the reasoning, for a format that has one field for each.
fn joined(parts: &[Part<'_>]) -> (String, String) {
    let (mut answer, mut reasoning) = (String::new(), String::new());
    for part in parts {
        match part {
            Part::Text(text, _) => answer.push_str(text),
            Part::Reasoning(text, _) => reasoning.push_str(text),
            Part::Call(_) => {}
        }
    }
    (answer, reasoning)
}

fn calls<'a, 'b>(parts: &'a [Part<'b>]) -> impl Iterator<Item = &'a Call<'b>> {
    parts.iter().filter_map(|part| match part {
        Part::Call(call) => Some(call),
        _ => None,
    })
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Arguments as text, whether they came as a string or as an object.
fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
