//! `find_tools` and `call_tool`, behind which the rarely used tools sit, so that the list never changes.

use savant_common::{ToolCall, ToolSpec};
use savant_echo::Effect;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Action, Output, parse, spec};

pub(crate) const FIND: &str = "find_tools";
pub(crate) const CALL: &str = "call_tool";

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

/// Those of `rare` that have a word of the query, or else all.
pub(crate) fn find(arguments: &str, rare: Vec<ToolSpec>) -> Result<Action, String> {
    let query = parse::<FindTools>(arguments)?.query.unwrap_or_default();
    let fits = |tool: &&ToolSpec| {
        let text = format!("{} {}", tool.name, tool.description).to_lowercase();
        query.to_lowercase().split_whitespace().any(|word| word.len() > 2 && text.contains(word))
    };
    let is_any = rare.iter().any(|tool| fits(&tool));
    let found: Vec<_> = rare.iter().filter(|tool| !is_any || fits(tool)).collect();
    let lines = found.iter().map(|ToolSpec { name, description, parameters }| {
        format!("{}\n", json!({"name": name, "description": description, "arguments": parameters}))
    });
    let names: Vec<_> = found.iter().map(|tool| &*tool.name).collect();
    let output = Output::new(lines.collect::<String>(), names.join(", "));
    Ok(Action::at_once(query, Effect::None, output))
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
