//! The errors that callers see. Each says what failed and what to do next, and none holds a key.

use savant_common::Withheld;
use savant_common::text::clip;

use crate::endpoint::Endpoint;
use crate::failure::Failure;

const MAX_MESSAGE_BYTES: usize = 600;

/// Why there is no model to call.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(
        "there is no provider `{provider}`; choose from {known}, or add [providers.{provider}] to settings.toml"
    )]
    UnknownProvider { provider: String, known: String },
    #[error("provider `{provider}` needs a key; set {variable}")]
    MissingKey { provider: String, variable: String },
    #[error("{variable} holds a character that no key has; copy the key again")]
    MalformedKey { variable: String },
    #[error("provider `{provider}` has no address; set {place}")]
    MissingAddress { provider: String, place: String },
    #[error("{place} is not a valid address; write one that starts with http:// or https://")]
    Address { place: String },
    #[error("{name} must be a whole number above zero, not `{value}`")]
    Number { name: String, value: String },
    #[error(
        "no model found: set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY,\n\
         or start a local server (Ollama, LM Studio, llama.cpp or vLLM) that has a chat model,\n\
         or set SAVANT_BASE_URL to any OpenAI-compatible server."
    )]
    NoModel,
    #[error(
        "no model found at {address}: {reason}\n\
         Check that the server is running and that SAVANT_BASE_URL ends in /v1,\n\
         or name the model with --model openai-compatible/NAME."
    )]
    NoModelAt { address: String, reason: String },
    #[error("{}", .0.summary)]
    Listing(ProviderError),
}

/// Why a request failed for good.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{summary}; {advice}")]
pub struct ProviderError {
    pub kind: ErrorKind,
    /// The provider and its own words.
    pub(crate) summary: String,
    advice: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Auth,
    /// Credit or an allowance is used up.
    Quota,
    UnknownModel,
    ContextOverflow,
    /// The request held such an item, and may pass without it.
    Rejected(Withheld),
    BadRequest,
    Unavailable,
}

impl ProviderError {
    pub(crate) fn new(endpoint: &Endpoint, failure: &Failure) -> Self {
        let Endpoint { provider, key_variable, .. } = endpoint;
        let table = format!("[providers.{provider}] in settings.toml");
        let advice = match (failure.advice, failure.kind) {
            (Some(advice), _) => advice.to_owned(),
            (_, ErrorKind::Auth) => match key_variable {
                Some(name) if endpoint.key.is_some() => format!("check the key in {name}"),
                Some(name) => format!("set {name}"),
                None => format!("name the key's variable as `api_key_env` under {table}"),
            },
            (_, ErrorKind::Quota) => "add credit, or choose another model with --model".into(),
            (_, ErrorKind::UnknownModel) => {
                format!("check the model's name, and the address {}", endpoint.address())
            }
            (_, ErrorKind::ContextOverflow) => {
                "start a new conversation, or use a model with a larger context".into()
            }
            (_, ErrorKind::Rejected(Withheld::Images)) => "go on without the image".into(),
            (_, ErrorKind::Rejected(Withheld::Reasoning)) => {
                "go on without the earlier reasoning".into()
            }
            (_, ErrorKind::BadRequest) => "check the model's settings, or try another".into(),
            (_, ErrorKind::Unavailable) => "try again later, or choose another model".into(),
        };
        let summary = format!("{provider}: {}", printable(&failure.message, endpoint));
        Self { kind: failure.kind, summary, advice }
    }
}

/// A server's words as one short line, without the key, which some servers echo.
pub(crate) fn printable(message: &str, endpoint: &Endpoint) -> String {
    let words = message.split(|c: char| c.is_whitespace() || c.is_control());
    let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match endpoint.key.as_deref() {
        // A placeholder such as `x` is also a part of ordinary words.
        Some(key) if key.len() < 8 && key.chars().all(char::is_alphanumeric) => {
            let is_gap = |c: char| !c.is_alphanumeric();
            let hide = |word: &str| {
                word.replacen(key, "[key]", usize::from(word.trim_end_matches(is_gap) == key))
            };
            line = line.split_inclusive(is_gap).map(hide).collect();
        }
        Some(key) => line = line.replace(key, "[key]"),
        None => {}
    }
    clip(line.trim_end_matches('.'), MAX_MESSAGE_BYTES).into_owned()
}
