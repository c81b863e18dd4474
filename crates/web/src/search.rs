//! The operator's search service. They named its address, so that may be a private one.

use savant_common::settings::SearchService;
use serde_json::Value;

use crate::{Web, WebError, body, parse, unreachable};

pub const SEARCH_KEY: &str = "BRAVE_API_KEY";
const BRAVE: &str = "https://api.search.brave.com/res/v1/web/search";
const MAX_HITS: usize = 10;

#[derive(Debug, PartialEq)]
pub struct Hit {
    pub title: String,
    pub url: String,
    pub excerpt: String,
}

impl Web {
    pub async fn search(&self, query: &str) -> Result<Vec<Hit>, WebError> {
        let service = self.settings.search.ok_or(WebError::NoService("`web.search` is not set"))?;
        let address = self.settings.search_url.as_deref();
        let (mut url, key, list, excerpt) = match service {
            SearchService::Brave => {
                let key = self
                    .environment
                    .get(SEARCH_KEY)
                    .ok_or(WebError::NoService("BRAVE_API_KEY is not set"))?;
                (parse(address.unwrap_or(BRAVE))?, Some(key.trim()), "/web/results", "description")
            }
            SearchService::Searxng => {
                let address = address.ok_or(WebError::NoService("`web.search_url` is not set"))?;
                let top = address.trim_end_matches('/').trim_end_matches("/search");
                (parse(&format!("{top}/search?format=json"))?, None, "/results", "content")
            }
        };
        url.query_pairs_mut().append_pair("q", query);
        let request = self.get(&url, &[])?.header("accept", "application/json");
        let request = key
            .into_iter()
            .fold(request, |request, key| request.header("x-subscription-token", key));
        let bytes = body(request.send().await.map_err(unreachable(&url))?).await?;
        let answer: Value = serde_json::from_slice(&bytes)
            .map_err(|error| WebError::Unreadable(error.to_string()))?;
        let hits =
            answer.pointer(list).and_then(Value::as_array).into_iter().flatten().map(|hit| {
                let [title, url, excerpt] = ["title", "url", excerpt]
                    .map(|name| hit[name].as_str().unwrap_or_default().into());
                Hit { title, url, excerpt }
            });
        Ok(hits.take(MAX_HITS).collect())
    }
}
