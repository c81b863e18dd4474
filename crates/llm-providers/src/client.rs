//! One conversation's requests: attempts, retries and the fallback chain.
//!
//! Dropping the future of a request cancels it and leaves the client usable.

use std::collections::VecDeque;
use std::time::Duration;

use savant_common::settings::Api;
use savant_common::{Message, Reply, ToolSpec};

use crate::draft::Draft;
use crate::failure::{Failure, Remedy};
use crate::http::Http;
use crate::presets::Hosting;
use crate::transcript::Transcript;
use crate::{ErrorKind, Model, ProviderError, stream, wire};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait is reported, so that the user can decide.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// An address that has never answered is more likely wrong than busy.
const FIRST_CONTACT_RETRIES: u32 = 2;
/// Text has about four bytes to a token. Twice that, in a long prompt, means that it was cut.
const BYTES_PER_TOKEN: u64 = 4;
const LONG_PROMPT_TOKENS: u64 = 4_000;

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    /// While this stays the same, so must `system`, `tools` and the messages already sent.
    pub generation: u64,
    /// Names the conversation to providers that route by it to find their cache.
    pub cache_key: &'a str,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Progress<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The request will be sent again, or with no wait to the next model. Earlier deltas are void.
    Retry {
        reason: String,
        wait: Duration,
    },
    /// The server seems to have cut the prompt. A client says so once.
    Warning(String),
}

/// Calls the first model of a chain that can answer, and stays with it.
pub struct Client {
    link: Link,
    fallbacks: VecDeque<Model>,
    retries: u32,
    has_warned: bool,
}

/// What is kept for the model in use.
struct Link {
    model: Model,
    http: Option<Http>,
    transcript: Option<Transcript>,
    has_answered: bool,
}

impl Client {
    /// `chain` is the primary model and then its fallbacks. Panics if it is empty.
    pub fn new(chain: Vec<Model>, retries: u32) -> Self {
        let mut fallbacks = VecDeque::from(chain);
        let primary = fallbacks.pop_front().expect("a chain has a primary model");
        Self { link: Link::new(primary), fallbacks, retries, has_warned: false }
    }

    /// A client for another conversation, with the same models and connections.
    pub fn sibling(&self) -> Self {
        let Link { model, http, has_answered, .. } = &self.link;
        let link =
            Link { http: http.clone(), has_answered: *has_answered, ..Link::new(model.clone()) };
        Self { link, fallbacks: self.fallbacks.clone(), ..*self }
    }

    /// The model now in use.
    pub fn model(&self) -> &Model {
        &self.link.model
    }

    /// The model's next reply. One that the output limit cut short is `Ok`, as far as it came.
    pub async fn complete(
        &mut self,
        request: Request<'_>,
        on: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Reply, ProviderError> {
        loop {
            let error = match self.link.complete(&request, self.retries, on).await {
                Ok((reply, warning)) => {
                    if let Some(warning) = warning.filter(|_| !self.has_warned) {
                        self.has_warned = true;
                        on(Progress::Warning(warning));
                    }
                    return Ok(reply);
                }
                Err(failure) => ProviderError::new(&self.link.model.endpoint, &failure),
            };
            use ErrorKind::{Auth, Quota, Unavailable, UnknownModel};
            let another_may_do = matches!(error.kind, Auth | Quota | Unavailable | UnknownModel);
            let next = self.fallbacks.pop_front_if(|_| another_may_do).ok_or(error.clone())?;
            let reason = format!("{}; falling back to {}", error.summary, next.id);
            self.link = Link::new(next);
            on(Progress::Retry { reason, wait: Duration::ZERO });
        }
    }
}

impl Link {
    fn new(model: Model) -> Self {
        Self { model, http: None, transcript: None, has_answered: false }
    }

    /// A reply, and a warning if the prompt seems to have been cut.
    async fn complete(
        &mut self,
        request: &Request<'_>,
        retries: u32,
        on: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<(Reply, Option<String>), Failure> {
        let mut retried = 0;
        loop {
            let mut failure = match self.attempt(request, on).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            self.has_answered |= failure.remedy != Remedy::Reconnect;
            let wait = match failure.remedy {
                Remedy::AlternateRoles if !self.model.quirks.alternating_roles => {
                    self.model.quirks.alternating_roles = true;
                    self.transcript = None;
                    Duration::ZERO
                }
                Remedy::Retry(Some(wait)) if wait > LONGEST_WAIT => {
                    failure.message += &format!(" (it asks for a wait of {} s)", wait.as_secs());
                    return Err(failure);
                }
                Remedy::Retry(wait) if retried < retries => wait.unwrap_or(back_off(retried)),
                Remedy::Reconnect
                    if retried < retries
                        && (self.has_answered || retried < FIRST_CONTACT_RETRIES) =>
                {
                    back_off(retried)
                }
                _ => return Err(failure),
            };
            retried += 1;
            let reason = ProviderError::new(&self.model.endpoint, &failure).summary;
            on(Progress::Retry { reason, wait });
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt(
        &mut self,
        request: &Request<'_>,
        on: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<(Reply, Option<String>), Failure> {
        let (model, endpoint) = (&self.model, &self.model.endpoint);
        let wire = wire::of(endpoint.api);
        let http = match &mut self.http {
            Some(http) => http,
            none => none.insert(Http::new(endpoint)?),
        };
        self.transcript.take_if(|transcript| !transcript.is_prefix_of(request));
        let transcript = self.transcript.get_or_insert_with(|| Transcript::new(model, request));
        let body = transcript.body(model, request.messages);

        let response = http.post(endpoint, &wire.path(model), body, transcript.held).await?;
        self.has_answered = true;
        let mut draft = Draft::new(wire.dialect().replay_format, transcript.held, on);
        stream::read(response, endpoint.idle, wire, &mut draft).await?;

        let sent_bytes =
            if draft.may_omit_cached { transcript.new_text_bytes } else { transcript.text_bytes };
        let warning = cut_prompt_warning(model, sent_bytes, draft.usage.input_tokens);
        Ok((draft.into_reply(model), warning))
    }
}

/// Doubles each time, with jitter so that clients which failed together do not return together.
fn back_off(retried: u32) -> Duration {
    let wait = FIRST_WAIT.saturating_mul(2u32.saturating_pow(retried)).min(LONGEST_BACK_OFF);
    wait.mul_f64(0.8 + 0.4 * fastrand::f64())
}

/// Local servers drop the start of a prompt that does not fit, and still answer 200.
fn cut_prompt_warning(model: &Model, sent_bytes: usize, reported: u64) -> Option<String> {
    let sent = sent_bytes as u64 / BYTES_PER_TOKEN;
    if sent < LONG_PROMPT_TOKENS || reported == 0 || reported >= sent / 2 {
        return None;
    }
    let setting = match model.endpoint.preset.hosting {
        _ if model.endpoint.api == Api::Ollama => {
            format!("`context_tokens` under [models.\"{}\"] in settings.toml", model.id)
        }
        Hosting::Local { context_setting } => context_setting.to_owned(),
        Hosting::Service { .. } if !model.endpoint.is_loopback() => return None,
        _ => "the server's context size (--ctx-size, num_ctx or OLLAMA_CONTEXT_LENGTH)".to_owned(),
    };
    Some(format!(
        "{} read {reported} tokens of about {sent}, so the prompt was probably cut; raise {setting}",
        model.id
    ))
}
