//! The tools of MCP servers.

use std::sync::Arc;

use savant_common::ToolCall;
use savant_common::text::{clip, count, headline};
use savant_echo::{Effect, Foreign};
use savant_mcp::{Reply, Server, server_of};
use serde_json::{Map, Value};

use crate::{Action, Output};

/// `None` if `call` is for none of `servers`. It waits a bounded time for one that is starting.
pub(crate) async fn plan(
    servers: &[Arc<Server>],
    call: &ToolCall,
    room: usize,
) -> Option<Result<Action, String>> {
    let server = servers.iter().find(|server| server_of(&call.name) == Some(&server.name))?.clone();
    let action = |tool: Option<savant_mcp::Tool>| {
        let tool = tool.ok_or(format!(
            "there is no tool `{}`; `find_tools` finds those of {}",
            call.name, server.name
        ))?;
        let arguments: Map<String, Value> = serde_json::from_str(
            Some(call.arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}"),
        )
        .map_err(|error| {
            format!(
                "the arguments are not valid: {error}. Send one JSON object that fits {}",
                tool.spec.parameters
            )
        })?;
        let (is_read_only, is_destructive) = (tool.is_read_only, tool.is_destructive);
        let effect = Effect::Foreign(Foreign {
            server: server.name.clone(),
            tool: tool.own_name.clone(),
            is_read_only,
            is_destructive,
        });
        let (arguments, server) = (Value::Object(arguments), server.clone());
        Ok(Action::new(arguments.to_string(), effect, move |cancel| async move {
            match cancel.run_until_cancelled(server.call(tool, arguments)).await {
                Some(Ok(reply)) => output(reply, room),
                Some(Err(problem)) => Output::error(clip(&problem, room)),
                None => Output::error("interrupted; the server may have done some of it"),
            }
        }))
    };
    Some(server.tool(&call.name).await.and_then(action))
}

fn output(Reply { text, images, is_error }: Reply, room: usize) -> Output {
    let rest = text
        .len()
        .checked_sub(room + 1)
        .map(|rest| format!("\n[{} more bytes are left out; ask for less]", rest + 1));
    let summary =
        if is_error { headline(&text, 160).into() } else { count(text.lines().count(), "line") };
    let text = if text.is_empty() {
        "[no output]".into()
    } else {
        clip(&text, room).into_owned() + &rest.unwrap_or_default()
    };
    Output { images, is_error, ..Output::new(text, summary) }
}
