//! A client pointed at a scripted server, and messages to give it.

use savant_common::settings::{ProviderSettings, Settings};
use savant_common::{
    Block, Environment, Image, Message, Reply, StopReason, ToolCall, ToolResult, ToolSpec, Usage,
};
use savant_llm_providers::{
    Client, Model, Progress, ProviderError, Request, key_variables, resolve,
};
use savant_scripted_model::{Response, Server};
use serde_json::{Value, json};

/// One provider for each wire format.
pub const FORMATS: [&str; 5] = ["anthropic", "openai", CHAT, "gemini", "ollama"];
pub const CHAT: &str = "openai-compatible";
pub const KEY: &str = "sk-test-0123456789";

pub struct Rig {
    pub server: Server,
    pub client: Client,
    pub tools: Vec<ToolSpec>,
    pub generation: u64,
    pub seen: Seen,
}

/// The progress of the last request. A retry voids the text before it, as in a front end.
#[derive(Default)]
pub struct Seen {
    pub text: String,
    pub reasoning: String,
    pub retries: Vec<(String, std::time::Duration)>,
    pub warnings: Vec<String>,
}

impl Rig {
    /// For the model `provider/m`, with one retry.
    pub fn new(provider: &str, script: impl IntoIterator<Item = Response>) -> Self {
        Self::tuned(&format!("{provider}/m"), script, |_| {})
    }

    pub fn tuned(
        id: &str,
        script: impl IntoIterator<Item = Response>,
        tune: impl FnOnce(&mut Settings),
    ) -> Self {
        let server = Server::start(script);
        let mut settings = settings_for(id, &server.url());
        settings.limits.retries = 1;
        tune(&mut settings);
        let client = Client::new(vec![model(id, &settings)], settings.limits.retries);
        let parameters = json!({"type": "object"});
        let tools =
            vec![ToolSpec { name: "read".into(), description: "Reads.".into(), parameters }];
        Self { server, client, tools, generation: 0, seen: Seen::default() }
    }

    pub async fn ask(&mut self) -> Result<Reply, ProviderError> {
        self.send(&[user("Hi")]).await
    }

    pub async fn send(&mut self, messages: &[Message]) -> Result<Reply, ProviderError> {
        let (tools, generation) = (&self.tools, self.generation);
        let request = Request { system: "Be brief.", tools, messages, generation, cache_key: "k" };
        self.seen = Seen::default();
        let seen = &mut self.seen;
        let mut on = |progress: Progress<'_>| match progress {
            Progress::Text(text) => seen.text += text,
            Progress::Reasoning(text) => seen.reasoning += text,
            Progress::Retry { reason, wait } => {
                seen.text.clear();
                seen.retries.push((reason, wait));
            }
            Progress::Warning(text) => seen.warnings.push(text),
        };
        let reply: std::pin::Pin<Box<dyn Future<Output = _> + Send>> =
            Box::pin(self.client.complete(request, &mut on));
        reply.await
    }

    pub fn last_body(&self) -> String {
        String::from_utf8(self.server.requests().pop().unwrap().body).unwrap()
    }

    /// The last request's messages, one on each line, with sorted keys.
    pub fn last_messages(&self) -> String {
        let mut body: Value = serde_json::from_str(&self.last_body()).unwrap();
        body.sort_all_objects();
        let list = ["messages", "input", "contents"].into_iter().find_map(|f| body[f].as_array());
        list.unwrap().iter().map(|item| format!("{item}\n")).collect()
    }
}

/// Settings that put the provider of `id` at `url`.
pub fn settings_for(id: &str, url: &str) -> Settings {
    let provider = id.split('/').next().unwrap().to_owned();
    let own = ProviderSettings { base_url: Some(url.to_owned()), ..Default::default() };
    Settings { providers: [(provider, own)].into(), ..Default::default() }
}

pub fn model(id: &str, settings: &Settings) -> Model {
    let keys = key_variables(settings).into_iter().map(|name| (name, KEY.to_owned())).collect();
    resolve(&id.parse().unwrap(), settings, &keys).unwrap()
}

pub fn env(pairs: &[(&str, &str)]) -> Environment {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub fn user(text: &str) -> Message {
    Message::User(text.into())
}

pub fn assistant(model: &str, blocks: impl Into<Vec<Block>>) -> Message {
    let (model, blocks) = (model.parse().unwrap(), blocks.into());
    let usage = Usage::default();
    Message::Assistant(Reply { model, blocks, stop: StopReason::Finished, usage, cost_usd: None })
}

pub fn text(text: &str) -> Block {
    Block::Text { text: text.into(), replay: None }
}

pub fn call(id: &str, name: &str, arguments: &str) -> Block {
    let (id, name, arguments) = (id.into(), name.into(), arguments.into());
    Block::Call(ToolCall { id, name, arguments, replay: None })
}

pub fn results(texts: &[&str]) -> Message {
    let result = |text: &&str| ToolResult { text: text.to_string(), ..Default::default() };
    Message::ToolResults(texts.iter().map(result).collect())
}

pub fn image(padding: usize) -> Image {
    let head = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01";
    Image::new(&[head.as_slice(), &vec![0; padding]].concat()).unwrap()
}

pub fn error(status: u16, message: &str) -> Response {
    Response::json(status, json!({"error": {"message": message}}))
}

/// Each call as `name arguments`.
pub fn calls_of(reply: &Reply) -> Vec<String> {
    reply.calls().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}
