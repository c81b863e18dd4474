//! `find_tools` and `call_tool`, behind which the rarely used tools sit, so that the list never changes.

use std::cmp::Reverse;
use std::sync::Arc;

use futures_util::future::join_all;
use savant_common::text::{clip, headline, some_of};
use savant_common::{ToolCall, ToolSpec};
use savant_echo::Effect;
use savant_mcp::Server;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Action, Output, parse, spec};

pub(crate) const FIND: &str = "find_tools";
pub(crate) const CALL: &str = "call_tool";

const MAX_FOUND: usize = 8;
const MAX_NAMED: usize = 60;
const MAX_BYTES: usize = 8_000;
/// The best match may take more.
const MAX_ONE_BYTES: usize = 40_000;
const MAX_DESCRIPTION_BYTES: usize = 2_000;

/// Look up rarer tools, as for writing skills and for memory.
#[derive(Deserialize, JsonSchema)]
struct FindTools {
    query: Option<String>,
}

/// Call a tool that you looked up.
#[derive(Deserialize, JsonSchema)]
struct CallTool {
    name: String,
    #[schemars(with = "Map<String, Value>")]
    arguments: Value,
}

pub(crate) fn specs() -> [ToolSpec; 2] {
    [spec::<FindTools>(FIND), spec::<CallTool>(CALL)]
}

/// The definitions that best fit the query, within an allowance, and then the names of others.
pub(crate) fn find(
    arguments: &str,
    mut tools: Vec<ToolSpec>,
    servers: Vec<Arc<Server>>,
) -> Result<Action, String> {
    let query = parse::<FindTools>(arguments)?.query.unwrap_or_default();
    Ok(Action::new(query.clone(), Effect::None, |cancel| async move {
        let mut text = String::new();
        for listed in cancel
            .run_until_cancelled(join_all(servers.iter().map(Server::tools)))
            .await
            .into_iter()
            .flatten()
        {
            match listed {
                Ok(listed) => tools.extend(listed.iter().map(|tool| tool.spec.clone())),
                Err(problem) => text += &format!("[{}]\n", headline(&problem, 300)),
            }
        }
        let (mut found, mut others) = (Vec::new(), Vec::new());
        for ToolSpec { name, description, parameters } in best_first(tools, &query) {
            let line = json!({"name": name, "description": clip(&description, MAX_DESCRIPTION_BYTES), "arguments": parameters}).to_string();
            if found.is_empty() && line.len() <= MAX_ONE_BYTES
                || found.len() < MAX_FOUND && text.len() + line.len() <= MAX_BYTES
            {
                text += &(line + "\n");
                found.push(name);
            } else {
                others.push(name);
            }
        }
        text.extend(
            (!others.is_empty())
                .then(|| format!("Look these up by name: {}", some_of(&others, MAX_NAMED))),
        );
        Output::new(text, some_of(&found, 3))
    }))
}

/// Those that have a word of `query`, or else all. A whole name counts most, and then a word in one.
fn best_first(mut tools: Vec<ToolSpec>, query: &str) -> Vec<ToolSpec> {
    let query = query.to_lowercase();
    let words: Vec<_> = query
        .split(|c: char| c.is_whitespace() || c == ',')
        .filter(|word| word.len() > 1)
        .collect();
    let score = |tool: &ToolSpec| -> usize {
        let (name, description) = (tool.name.to_lowercase(), tool.description.to_lowercase());
        let is_whole = |word: &str| name == word || name.ends_with(&format!("__{word}"));
        words
            .iter()
            .map(|word| {
                100 * usize::from(is_whole(word))
                    + 3 * usize::from(name.contains(word))
                    + usize::from(description.contains(word))
            })
            .sum()
    };
    if tools.iter().any(|tool| score(tool) > 0) {
        tools.retain(|tool| score(tool) > 0);
    }
    tools.sort_by_cached_key(|tool| Reverse(score(tool)));
    tools
}

/// The call that `call` wraps. Some models send its arguments as text.
pub(crate) fn unwrap(call: &ToolCall) -> Result<ToolCall, String> {
    let CallTool { name, arguments } = parse(&call.arguments)?;
    if name == CALL {
        return Err(format!("`name` is that of a tool from `{FIND}`"));
    }
    let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
    Ok(ToolCall { name, arguments, ..call.clone() })
}
