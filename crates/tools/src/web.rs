//! `web_search`, `read_url` and `package_lookup`.

use std::sync::Arc;

use savant_audit::{Listing, Package};
use savant_common::text::{clip, count};
use savant_echo::Effect;
use savant_web::{Hit, Page, WebError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Output};

const PAGE_BYTES: usize = 20_000;
const MAX_QUERY_BYTES: usize = 400;

/// Search the web.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebSearch {
    query: String,
}

/// Read a public web page as Markdown. The user is asked for each new host.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadUrl {
    url: String,
    /// Where to go on in a long page.
    offset: Option<usize>,
}

/// Ask a package's registry whether it exists, and for its latest version.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PackageLookup {
    /// `crates:NAME`, `npm:NAME`, `pypi:NAME` or `go:NAME`.
    package: String,
}

fn online(
    subject: String,
    host: Option<String>,
    work: impl Future<Output = Result<Output, WebError>> + Send + 'static,
) -> Action {
    Action::new(subject, Effect::Web(host), |cancel| async move {
        match cancel.run_until_cancelled(work).await {
            Some(result) => result.unwrap_or_else(|error| Output::error(error.to_string())),
            None => Output::error("interrupted"),
        }
    })
}

impl Tool for WebSearch {
    const NAME: &str = "web_search";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        if self.query.trim().is_empty() || self.query.len() > MAX_QUERY_BYTES {
            return Err(format!("`query` must have 1 to {MAX_QUERY_BYTES} bytes"));
        }
        Ok(online(self.query.clone(), None, async move {
            let hits = context.web.search(&self.query).await?;
            let lines = hits.iter().map(|Hit { title, url, excerpt }| {
                format!("\n\n{}\n{}\n{}", clip(title, 200), clip(url, 500), clip(excerpt, 500))
            });
            let found = count(hits.len(), "result");
            Ok(Output::new(format!("{found}.{}", lines.collect::<String>()), found))
        }))
    }
}

impl Tool for ReadUrl {
    const NAME: &str = "read_url";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let url = savant_web::parse(&self.url).map_err(|error| error.to_string())?;
        let host = url.host_str().map(|host| host.trim_end_matches('.').to_owned());
        Ok(online(url.to_string(), host, async move {
            let text = match context.web.read(&url).await? {
                Page::Moved(to) => {
                    return Ok(Output::new(format!("It has moved to {to}"), "moved"));
                }
                Page::Text(text) => text,
            };
            let start = text.floor_char_boundary(self.offset.unwrap_or(0));
            let end = text.floor_char_boundary(start + PAGE_BYTES.min(context.output_bytes));
            let more =
                (end < text.len()).then(|| format!("\n[go on at offset {end} of {}]", text.len()));
            Ok(Output::new(
                text[start..end].to_owned() + &more.unwrap_or_default(),
                count(text.len(), "byte"),
            ))
        }))
    }
}

impl Tool for PackageLookup {
    const NAME: &str = "package_lookup";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let package: Package = self.package.parse()?;
        Ok(Action::new(self.package, Effect::Web(None), |cancel| async move {
            let root = context.workspace.root();
            match savant_audit::ask_registry(&package, &context.sandbox, root, None, &cancel).await
            {
                Ok(Listing::Found(text)) => Output::new(clip(&text, 1_500), "exists"),
                Ok(Listing::Absent) => {
                    Output::new("The registry has no such package.", "does not exist")
                }
                Ok(Listing::NoAnswer) => Output::error(
                    "the registry gave no answer, or its package manager is not installed",
                ),
                Err(error) => Output::error(error.to_string()),
            }
        }))
    }
}
