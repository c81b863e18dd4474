//! Why one attempt failed, and whether another could succeed.
//!
//! Providers agree on neither statuses nor codes, so the words of an error count too.

use std::time::Duration;

use savant_common::Withheld;
use serde_json::Value;

use crate::ErrorKind;

const NO_CREDIT: &[&str] = &[
    "insufficient_quota", "insufficient balance", "insufficient credit", "credit balance",
    "billing_error", "billing_hard_limit", "spend_limit", "spending limit", "usage limit",
    "perday",
];
/// These show that a 429 which mentions a quota is only about pace.
const PACE: &[&str] = &["per minute", "perminute", "retrydelay", "rate limit", "check quota"];
const BAD_KEY: &[&str] = &["api key not valid", "incorrect api key", "api key expired"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded", "context length", "context size", "context window", "context limit",
    "prompt is too long", "maximum prompt length", "input token count", "reduce the length",
];
const IMAGE: &[&str] = &["image", "multimodal", "multi-modal", "content must be a string"];
const REASONING: &[&str] = &[
    "signature", "encrypted", "thinking block", "thinking` block", "redacted_thinking",
    "'reasoning'", "reasoning_content", "reasoning_details",
];
const MISSING: &[&str] = &["not found", "not_found", "not exist", "invalid model", "valid model"];
const ROLE_ORDER: &[&str] = &["roles must alternate", "unexpected role 'user'"];

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub kind: ErrorKind,
    /// May hold the key, so it reaches a caller only through `error::printable`.
    pub message: String,
    /// Replaces the usual advice for `kind`.
    pub advice: Option<&'static str>,
    pub remedy: Remedy,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Remedy {
    None,
    /// Send it again, after the time that the server named if it did.
    Retry(Option<Duration>),
    /// Send it again, though nothing may be listening.
    Reconnect,
    /// The model's chat template needs user and assistant to take turns.
    AlternateRoles,
}

/// What a request held that a provider can reject. An error is never blamed on an absent item.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Held {
    pub images: bool,
    pub reasoning: bool,
}

impl Failure {
    pub fn fatal(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), advice: None, remedy: Remedy::None }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { remedy: Remedy::Retry(None), ..Self::fatal(ErrorKind::Unavailable, message) }
    }

    pub fn advising(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// Reads the body of an HTTP error.
    pub fn from_response(status: u16, body: &[u8], wait: Option<Duration>, held: Held) -> Self {
        let body = serde_json::from_slice(body)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
        let mut failure = classify(status, body.get(0).unwrap_or(&body), wait, held);
        failure.message = format!("HTTP {status} {}", failure.message);
        failure
    }

    /// Reads an error that arrived under HTTP 200.
    pub fn from_event(event: &Value, held: Held) -> Self {
        let error = inner(event);
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let names = format!("{} {}", error["type"], error["code"]);
        let status = code.filter(|code| (400..600).contains(code)).unwrap_or(match names {
            _ if names.contains("authentication") || names.contains("permission") => 401,
            _ if names.contains("rate_limit") => 429,
            _ if names.contains("invalid_") => 400,
            _ => 500,
        });
        classify(status, event, None, held)
    }
}

fn inner(body: &Value) -> &Value {
    body.get("error").filter(|error| !error.is_null()).unwrap_or(body)
}

fn classify(status: u16, body: &Value, wait: Option<Duration>, held: Held) -> Failure {
    let error = inner(body);
    let message = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
    let mut message = message.map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter keeps the words of the provider behind it here.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {upstream}");
    }
    // A proxy's error page has words such as "image" that say nothing of the request.
    let is_page = message.trim_start().starts_with('<');
    let said = if is_page { "" } else { &message };
    let said = format!("{said} {} {}", error["code"], error["type"]).to_lowercase();
    let all = format!("{said} {}", error["details"]).to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    let hints = |phrases: &[&str]| phrases.iter().any(|phrase| all.contains(phrase));

    let kind = match status {
        402 => ErrorKind::Quota,
        _ if hints(NO_CREDIT) => ErrorKind::Quota,
        429 if says(&["quota", "credit"]) && !hints(PACE) => ErrorKind::Quota,
        408 | 409 | 429 | 502.. => ErrorKind::Unavailable,
        401 | 403 => ErrorKind::Auth,
        _ if says(BAD_KEY) => ErrorKind::Auth,
        _ if says(OVERFLOW) => ErrorKind::ContextOverflow,
        _ if held.images && (status == 413 || says(IMAGE)) => ErrorKind::Rejected(Withheld::Images),
        _ if held.reasoning && says(REASONING) => ErrorKind::Rejected(Withheld::Reasoning),
        413 => ErrorKind::ContextOverflow,
        404 => ErrorKind::UnknownModel,
        ..500 if says(&["model"]) && says(MISSING) => ErrorKind::UnknownModel,
        500 if !says(ROLE_ORDER) => ErrorKind::Unavailable,
        _ => ErrorKind::BadRequest,
    };
    let remedy = match kind {
        ErrorKind::Unavailable => Remedy::Retry(wait.or_else(|| retry_info(error))),
        ErrorKind::BadRequest if says(ROLE_ORDER) => Remedy::AlternateRoles,
        _ => Remedy::None,
    };
    Failure { kind, message, advice: None, remedy }
}

/// Gemini names the wait in the body, as `"retryDelay": "12.5s"`.
fn retry_info(error: &Value) -> Option<Duration> {
    let details = error["details"].as_array()?;
    let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}
