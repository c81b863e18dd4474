//! Reads pages and searches the web. A page at a private address is refused, however it is reached.
//!
//! This crate knows nothing of tools, roles or approvals.

mod address;
mod page;
mod search;

use std::net::SocketAddr;
use std::time::Duration;

pub use reqwest::Url;
use reqwest::{NoProxy, Proxy, RequestBuilder, Response, redirect};
use savant_common::{Environment, settings};

pub use address::parse;
pub use page::Page;
pub use search::{Hit, SEARCH_KEY};

const LIMIT: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 5 << 20;

#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error("`{0}` is not an http or https address without a login, of at most 2,000 bytes")]
    Address(String),
    #[error("{0} is a private address, which only the user can open, in `web.private_hosts`")]
    Private(String),
    #[error("{host} cannot be reached: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("the server answered {0}")]
    Status(reqwest::StatusCode),
    #[error("the answer is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the page cannot be read: {0}")]
    Unreadable(String),
    #[error(
        "no search service is set up ({0}); read a page whose address you know, or say what you could not find"
    )]
    NoService(&'static str),
}

#[derive(Debug, Clone, Default)]
pub struct Web {
    settings: settings::Web,
    environment: Environment,
}

impl Web {
    /// The proxies and the search service's key come from `environment`.
    pub fn new(settings: settings::Web, environment: Environment) -> Self {
        Self { settings, environment }
    }

    /// A request that follows no redirect. If there are `pinned` addresses, it goes to one of those.
    fn get(&self, url: &Url, pinned: &[SocketAddr]) -> Result<RequestBuilder, WebError> {
        let mut builder = builder(url, &self.environment)?.timeout(LIMIT);
        if let Some(name) = url.domain().filter(|_| !pinned.is_empty()) {
            builder = builder.resolve_to_addrs(name, pinned);
        }
        Ok(builder.build().map_err(unreachable(url))?.get(url.clone()))
    }
}

/// For an address that the operator has named. It follows no redirect, which would carry a token elsewhere.
pub fn client_for(url: &str, environment: &Environment) -> Result<reqwest::Client, WebError> {
    let url = Url::parse(url)
        .map_err(|error| WebError::Unreadable(format!("its address is wrong: {error}")))?;
    let builder = builder(&url, environment)?;
    // Loading the system's certificates takes longer than the rest of start-up.
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    builder.build().map_err(unreachable(&url))
}

fn builder(url: &Url, environment: &Environment) -> Result<reqwest::ClientBuilder, WebError> {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but is far lighter")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("savant/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy();
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    Ok(match savant_common::proxy(environment, url.scheme()).filter(|_| !is_local) {
        Some((address, exempt)) => builder.proxy(
            Proxy::all(address).map_err(unreachable(url))?.no_proxy(NoProxy::from_string(exempt)),
        ),
        None => builder,
    })
}

fn unreachable<E: std::error::Error>(url: &Url) -> impl FnOnce(E) -> WebError {
    let host = url.host_str().unwrap_or_default().to_owned();
    move |error| {
        let root = std::iter::successors(error.source(), |cause| cause.source()).last();
        WebError::Unreachable { host, cause: root.map_or(error.to_string(), ToString::to_string) }
    }
}

async fn body(mut response: Response) -> Result<Vec<u8>, WebError> {
    if !response.status().is_success() {
        return Err(WebError::Status(response.status()));
    }
    let (url, mut bytes) = (response.url().clone(), Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(unreachable(&url))? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BYTES {
            return Err(WebError::TooLarge);
        }
    }
    Ok(bytes)
}
