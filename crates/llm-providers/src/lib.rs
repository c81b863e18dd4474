//! Streaming clients for model APIs: Anthropic Messages, OpenAI Responses, Chat Completions,
//! Gemini and Ollama. An [`Embedder`] turns texts into vectors, through them or on this machine.
//!
//! [`resolve`] turns a name into a [`Model`], and a [`Client`] holds one conversation with a chain
//! of them. A reply is returned only when its stream has properly ended, and the arguments of its
//! calls are never repaired. The crate prints nothing, and its settings come from its arguments.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use savant_common::{Environment, Message, settings::Settings};
//! use savant_llm_providers::{Client, Request, resolve};
//!
//! let model = resolve(&"ollama/qwen3".parse()?, &Settings::default(), &Environment::new())?;
//! let messages = &[Message::User("Hello".into())];
//! let request = Request { system: "", tools: &[], messages, generation: 0, cache_key: "demo" };
//! let reply = Client::new(vec![model], 4).complete(request, &mut |_progress| {}).await?;
//! # Ok(()) }
//! ```

mod catalog;
mod client;
mod discover;
mod draft;
mod embed;
mod endpoint;
mod error;
mod failure;
mod http;
mod model;
mod presets;
mod stream;
mod transcript;
mod wire;

pub use client::{Client, Progress, Request};
pub use discover::{discover, models_of, probe};
pub use embed::{EmbedError, Embedder, Probe, fetch_local_model};
pub use error::{ErrorKind, ProviderError, SetupError};
pub use model::{Model, key_variables, key_variables_of, resolve};
pub use presets::{Provider, providers};
