//! A conversation as the bytes of a request.
//!
//! Each message is encoded once, and its bytes depend only on the messages before it. So a step
//! costs one copy, and a restart produces the same prefix. Whatever would make a provider refuse
//! the history is mended here, for all formats; the history itself is never changed.

use std::collections::HashSet;

use savant_common::settings::Api;
use savant_common::{Block, Message, Replay, Reply, ToolResult, UserMessage};
use serde_json::{Map, Value};

use crate::failure::Held;
use crate::presets::same_provider;
use crate::wire::{self, Answer, Call, Part, Wire};
use crate::{Model, Request};

/// Ends the last content block of a message, in the formats that take cache markers.
const LAST_BLOCK_END: &[u8] = b"}]}";
const CACHE_MARKER: &[u8] = br#","cache_control":{"type":"ephemeral"}"#;
const MAX_NAME_CHARS: usize = 64;

pub(crate) struct Transcript {
    pub held: Held,
    /// The text that has been sent, without images, reasoning or JSON syntax.
    pub text_bytes: usize,
    /// The part of it that follows the last reply, which no cache can hold.
    pub new_text_bytes: usize,
    generation: u64,
    wire: &'static dyn Wire,
    /// The body, up to the end of the last item of its list of messages.
    bytes: Vec<u8>,
    encoded_messages: usize,
    /// Whether the last item is from the user or a tool.
    model_is_next: bool,
    ids: HashSet<String>,
    /// The id and name under which each call of the last reply was sent.
    open_calls: Vec<(String, String)>,
}

impl Transcript {
    pub fn new(model: &Model, request: &Request<'_>) -> Self {
        let wire = wire::of(model.endpoint.api);
        let (fields, first_item) = wire.head(model, request);
        let mut bytes = wire::with(fields, wire.dialect().list_field, "[").into_bytes();
        bytes.pop();
        bytes.extend(first_item.unwrap_or_default().into_bytes());
        let tools = request.tools.iter().map(|tool| tool.name.len() + tool.description.len());
        Self {
            held: Held::default(),
            text_bytes: request.system.len() + tools.sum::<usize>(),
            new_text_bytes: 0,
            generation: request.generation,
            wire,
            bytes,
            encoded_messages: 0,
            model_is_next: false,
            ids: HashSet::new(),
            open_calls: Vec::new(),
        }
    }

    pub fn is_prefix_of(&self, request: &Request<'_>) -> bool {
        self.generation == request.generation && self.encoded_messages <= request.messages.len()
    }

    /// Encodes the messages that are new, and returns the whole body.
    pub fn body(&mut self, model: &Model, messages: &[Message]) -> Vec<u8> {
        for message in &messages[self.encoded_messages..] {
            match message {
                Message::User(message) => self.user(model, message),
                Message::Assistant(reply) => self.assistant(model, reply),
                Message::ToolResults(results) => self.results(model, results),
            }
        }
        self.encoded_messages = messages.len();

        let mut body = Vec::with_capacity(self.bytes.len() + CACHE_MARKER.len() + 2);
        match self.bytes.strip_suffix(LAST_BLOCK_END) {
            Some(start) if self.model_is_next && model.needs_cache_markers() => {
                for piece in [start, CACHE_MARKER, LAST_BLOCK_END] {
                    body.extend_from_slice(piece);
                }
            }
            _ => body.extend_from_slice(&self.bytes),
        }
        body.extend_from_slice(b"]}");
        body
    }

    fn push(&mut self, items: impl IntoIterator<Item = String>) {
        for item in items {
            if self.bytes.last() != Some(&b'[') {
                self.bytes.push(b',');
            }
            self.bytes.extend_from_slice(item.as_bytes());
        }
    }

    fn count(&mut self, text: &str) {
        self.text_bytes += text.len();
        self.new_text_bytes += text.len();
    }

    fn user(&mut self, model: &Model, message: &UserMessage) {
        if self.model_is_next && model.quirks.alternating_roles {
            self.push(self.wire.assistant(model, &[Part::Text("Go on.", None)]));
        }
        let blank = if message.images.is_empty() { "(no text)" } else { "(see the image)" };
        self.push([self.wire.user(model, or_if_blank(&message.text, blank), &message.images)]);
        self.count(&message.text);
        self.held.images |= !message.images.is_empty();
        self.model_is_next = true;
    }

    fn assistant(&mut self, model: &Model, reply: &Reply) {
        let format = self.wire.dialect().replay_format;
        // Behind a router, the maker at the start of a name is whose signatures they are.
        let maker = |name: &str| name.split_once('/').map(|(maker, _)| maker.to_owned());
        let is_own = same_provider(&reply.model.provider, &model.id.provider)
            && maker(&reply.model.name) == maker(&model.id.name);
        let own = |replay| own_data(replay, format).filter(|_| is_own);

        self.open_calls.clear();
        let mut parts = Vec::new();
        for block in &reply.blocks {
            match block {
                Block::Text { text, .. } if text.trim().is_empty() => {}
                Block::Text { text, replay } => {
                    self.count(text);
                    parts.push(Part::Text(text, own(replay)));
                }
                Block::Reasoning { text, replay } => {
                    parts.extend(own(replay).map(|data| Part::Reasoning(text, data)));
                }
                Block::Call(call) => {
                    let (id, name) = (self.call_id(model, &call.id), call_name(&call.name));
                    let is_object = serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok();
                    let arguments = if is_object { &call.arguments } else { "{}" };
                    self.count(arguments);
                    self.open_calls.push((id.clone(), name.clone()));
                    parts.push(Part::Call(Call { id, name, arguments, replay: own(&call.replay) }));
                }
            }
        }
        self.new_text_bytes = 0;
        if parts.iter().any(|part| !matches!(part, Part::Reasoning(..))) {
            self.held.reasoning |= parts.iter().any(|part| part.replay().is_some());
            self.push(self.wire.assistant(model, &parts));
            self.model_is_next = false;
        }
    }

    fn results(&mut self, model: &Model, results: &[ToolResult]) {
        let calls = std::mem::take(&mut self.open_calls);
        let answers = calls.iter().zip(results).map(|((id, name), result)| Answer {
            id,
            name,
            text: or_if_blank(&result.text, "(no output)"),
            is_error: result.is_error,
            images: &result.images,
        });
        let answers: Vec<_> = answers.collect();
        if answers.is_empty() {
            return;
        }
        self.push(self.wire.results(model, &answers));
        answers.iter().for_each(|answer| self.count(answer.text));
        self.model_is_next = true;

        let images = || answers.iter().flat_map(|answer| answer.images);
        if images().next().is_some() {
            self.held.images = true;
            if !self.wire.dialect().images_in_results {
                let text = "The images from the tool results above:".to_owned();
                self.user(model, &UserMessage { text, images: images().cloned().collect() });
            }
        }
    }

    /// `id` if the provider takes it and it is unused, or else one that every provider takes.
    fn call_id(&mut self, model: &Model, id: &str) -> String {
        let fits = if model.quirks.short_call_ids {
            id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric())
        } else {
            let longest = if model.endpoint.api == Api::Chat { 40 } else { 64 };
            (1..=longest).contains(&id.len()) && id.chars().all(is_word_char)
        };
        let mut id = if fits { id.to_owned() } else { String::new() };
        let mut number = self.ids.len();
        while id.is_empty() || !self.ids.insert(id.clone()) {
            id = format!("c{number:08}");
            number += 1;
        }
        id
    }
}

fn own_data<'a>(replay: &'a Option<Replay>, format: &str) -> Option<&'a Value> {
    let replay = replay.as_ref().filter(|replay| replay.format == format)?;
    replay.data.is_object().then_some(&replay.data)
}

/// A name that every provider takes, for a call that may have been to no tool at all.
fn call_name(name: &str) -> String {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let chars = name.chars().map(|c| if is_word_char(c) { c } else { '_' });
    (!starts_well).then_some('_').into_iter().chain(chars).take(MAX_NAME_CHARS).collect()
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn or_if_blank<'a>(text: &'a str, stand_in: &'a str) -> &'a str {
    if text.trim().is_empty() { stand_in } else { text }
}
