//! One page, as Markdown.

use encoding_rs::{Encoding, UTF_8};
use reqwest::header::{CONTENT_TYPE, LOCATION};

use crate::{Url, Web, WebError, body, parse, unreachable};

const MAX_REDIRECTS: usize = 8;
/// The converter recurses as deep as the page's elements nest.
const STACK_BYTES: usize = 1 << 30;
const MAX_TAGS: usize = 100_000;

#[derive(Debug, PartialEq)]
pub enum Page {
    Text(String),
    /// It is on another host, which the caller may need leave to read.
    Moved(Url),
}

impl Web {
    pub async fn read(&self, start: &Url) -> Result<Page, WebError> {
        let mut url = start.clone();
        for _ in 0..=MAX_REDIRECTS {
            let addresses = self.resolve(&url).await?;
            if url.host() != start.host() {
                return Ok(Page::Moved(url));
            }
            let response = self.get(&url, &addresses)?.send().await.map_err(unreachable(&url))?;
            let header = |name| response.headers().get(name)?.to_str().ok().map(str::to_owned);
            if let Some(next) = header(LOCATION).filter(|_| response.status().is_redirection()) {
                url = parse(url.join(&next).map_err(|_| WebError::Address(next))?.as_str())?;
                continue;
            }
            let kind = header(CONTENT_TYPE).unwrap_or("text/plain".into()).to_lowercase();
            return text(&kind, &body(response).await?).await.map(Page::Text);
        }
        Err(WebError::Unreadable(format!("it redirects more than {MAX_REDIRECTS} times")))
    }
}

async fn text(kind: &str, bytes: &[u8]) -> Result<String, WebError> {
    if !["text/", "json", "xml", "javascript"].iter().any(|part| kind.contains(part)) {
        return Err(WebError::Unreadable(format!("it is {kind}, not text")));
    }
    let label =
        kind.split_once("charset=").map_or("", |(_, label)| label.trim_matches(['"', ' ', ';']));
    let text = Encoding::for_label(label.as_bytes()).unwrap_or(UTF_8).decode(bytes).0.into_owned();
    if !kind.contains("html") {
        return Ok(text);
    }
    if text.matches('<').count() > MAX_TAGS {
        return Err(WebError::Unreadable(format!("it has more than {MAX_TAGS} tags")));
    }
    let (sender, markdown) = tokio::sync::oneshot::channel();
    let convert = move || {
        let skipped = vec!["head", "script", "style", "nav", "footer", "svg", "img", "noscript"];
        drop(
            sender.send(htmd::HtmlToMarkdown::builder().skip_tags(skipped).build().convert(&text)),
        );
    };
    let unreadable = |error: &dyn std::error::Error| WebError::Unreadable(error.to_string());
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(convert)
        .map_err(|error| unreadable(&error))?;
    let converted =
        tokio::time::timeout(crate::LIMIT, markdown).await.map_err(|error| unreadable(&error))?;
    converted.map_err(|error| unreadable(&error))?.map_err(|error| unreadable(&error))
}
