//! Requests and bodies, with limits on silence and size.
//!
//! Redirects are not followed, since they would carry the key to another address.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Proxy, RequestBuilder, Response, redirect};
use tokio::time::timeout;

use crate::ErrorKind;
use crate::endpoint::Endpoint;
use crate::failure::{Failure, Held, Remedy};
use crate::wire;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const ERROR_BODY_LIMIT: Duration = Duration::from_secs(5);
const MAX_ERROR_BYTES: usize = 64 << 10;
/// A stream spends about 300 bytes on each token.
const MAX_BODY_BYTES: usize = 128 << 20;

pub(crate) type Chunks = BoxStream<'static, Result<Bytes, Failure>>;

/// A pool of connections to one endpoint.
#[derive(Clone)]
pub(crate) struct Http(reqwest::Client);

impl Http {
    pub fn new(endpoint: &Endpoint) -> Result<Self, Failure> {
        pool(endpoint.proxy.clone(), endpoint.needs_tls, redirect::Policy::none()).map(Self)
    }

    pub async fn get(&self, endpoint: &Endpoint, path: &str) -> Result<Response, Failure> {
        send(self.0.get(endpoint.url(path)), endpoint, Held::default()).await
    }

    pub async fn post(
        &self,
        endpoint: &Endpoint,
        path: &str,
        body: Vec<u8>,
        held: Held,
    ) -> Result<Response, Failure> {
        let request = self.0.post(endpoint.url(path)).header(CONTENT_TYPE, "application/json");
        send(request.body(body), endpoint, held).await
    }
}

pub(crate) fn pool(
    proxy: Option<Proxy>,
    needs_tls: bool,
    redirects: redirect::Policy,
) -> Result<reqwest::Client, Failure> {
    // This fails only if the program has already chosen a provider, which will do.
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but is far lighter")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("savant/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .connect_timeout(CONNECT_LIMIT)
        .tcp_nodelay(true)
        .no_proxy();
    if let Some(proxy) = proxy {
        builder = builder.proxy(proxy);
    }
    if !needs_tls {
        // Loading the system's certificates takes longer than the rest of start-up.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| {
        let message = format!("cannot set up TLS: {}", root_cause(&error));
        Failure::fatal(ErrorKind::Unavailable, message)
            .advising("install the system's CA certificates")
    })
}

/// Returns a response only if its status is a success.
async fn send(
    mut request: RequestBuilder,
    endpoint: &Endpoint,
    held: Held,
) -> Result<Response, Failure> {
    let dialect = wire::of(endpoint.api).dialect();
    for &(name, value) in dialect.headers {
        request = request.header(name, value);
    }
    let (name, prefix) = dialect.key_header;
    if let Some(key) = &endpoint.key
        && let Ok(mut value) = HeaderValue::try_from(format!("{prefix}{key}"))
    {
        value.set_sensitive(true);
        request = request.header(name, value);
    }
    let sent = timeout(endpoint.idle, request.send()).await.map_err(|_| silence(endpoint.idle))?;
    let response = sent.map_err(|error| unanswered(&error, endpoint))?;

    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    if status.is_redirection() {
        let message = format!("{} redirects (HTTP {})", endpoint.address(), status.as_u16());
        return Err(Failure::fatal(ErrorKind::BadRequest, message)
            .advising("use the final address as the base URL"));
    }
    let wait = retry_after(response.headers());
    let mut chunks = chunks(response, endpoint.idle);
    let mut body = Vec::new();
    // The status is enough to go on if the body never ends.
    let _ = timeout(ERROR_BODY_LIMIT, async {
        while body.len() < MAX_ERROR_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            body.extend(chunk);
        }
    })
    .await;
    Err(Failure::from_response(status.as_u16(), &body, wait, held))
}

/// The body as it arrives. Any bytes reset the idle limit.
pub(crate) fn chunks(response: Response, idle: Duration) -> Chunks {
    let next = move |(mut response, total): (Response, usize)| async move {
        let chunk = timeout(idle, response.chunk()).await.map_err(|_| silence(idle))?;
        let chunk = chunk.map_err(|error| {
            Failure::transient(format!("the reply was cut off: {}", root_cause(&error)))
        })?;
        let Some(chunk) = chunk else { return Ok(None) };
        let total = total + chunk.len();
        if total > MAX_BODY_BYTES {
            let message = format!("the reply is longer than {} MiB", MAX_BODY_BYTES >> 20);
            return Err(Failure::fatal(ErrorKind::Unavailable, message)
                .advising("set `max_output_tokens` for the model"));
        }
        Ok(Some((chunk, (response, total))))
    };
    stream::try_unfold((response, 0), next).boxed()
}

pub(crate) async fn read_all(mut chunks: Chunks) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = chunks.next().await {
        body.extend_from_slice(&chunk?);
    }
    Ok(body)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|ms| ms / 1e3).or_else(|| number("retry-after"));
    let seconds = seconds.filter(|seconds| *seconds >= 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn silence(idle: Duration) -> Failure {
    Failure::transient(format!("the server sent nothing for {} s", idle.as_secs()))
        .advising("if it is only slow, raise `idle_seconds` or SAVANT_IDLE_SECONDS")
}

fn unanswered(error: &reqwest::Error, endpoint: &Endpoint) -> Failure {
    let (address, cause) = (endpoint.address(), root_cause(error));
    if !error.is_connect() {
        return Failure::transient(format!("{address} did not answer: {cause}"));
    }
    let failure = Failure::transient(format!("cannot connect to {address}: {cause}"));
    Failure { remedy: Remedy::Reconnect, ..failure }.advising(match endpoint.proxy {
        Some(_) => "check the address, the network and the proxy",
        None => "check the address, and that the server is running",
    })
}

/// The outer errors only repeat the URL, which can hold a secret.
pub(crate) fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or_else(|| "no cause given".to_owned(), ToString::to_string)
}
