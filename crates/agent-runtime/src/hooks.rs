//! Runs the operator's hooks. They are the operator's own programs, so they run outside the sandbox.

use std::time::Duration;

use savant_common::ToolCall;
use savant_common::settings::{HookAction, HookEvent};
use savant_common::text::{clip, headline, some_of};
use savant_sandbox::Ending;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::turn::Turn;

/// The exit status with which a hook blocks.
const BLOCKS: i32 = 2;
const MAX_BYTES: usize = 10_000;

/// What the hooks of one event had to say.
#[derive(Default)]
pub(crate) struct Said {
    /// For the model.
    pub context: String,
    pub objection: Option<String>,
}

impl Turn<'_> {
    pub(crate) async fn tool_hooks(
        &mut self,
        event: HookEvent,
        call: &ToolCall,
        result: Option<&str>,
    ) -> Said {
        let details = || {
            let input = serde_json::from_str::<Value>(&call.arguments).unwrap_or_default();
            json!({ "tool_name": call.name, "tool_input": input, "tool_response": result })
        };
        self.hooks(event, Some(&call.name), details).await
    }

    /// Runs them in order, until one objects. One that fails in any other way is only reported.
    pub(crate) async fn hooks(
        &mut self,
        event: HookEvent,
        tool: Option<&str>,
        details: impl Fn() -> Value,
    ) -> Said {
        let mut said = Said::default();
        let site = self.site.clone();
        for hook in self
            .team
            .hooks
            .iter()
            .filter(|hook| hook.applies(event, tool))
            .cloned()
            .collect::<Vec<_>>()
        {
            let command = match &hook.action {
                HookAction::Block => {
                    return Said {
                        objection: Some(format!("a {event:?} hook blocks this")),
                        ..said
                    };
                }
                HookAction::GitStatus => {
                    let files = self.changes.uncommitted();
                    said.context += &format!(
                        "Files with uncommitted changes: {}\n",
                        if files.is_empty() { "none".into() } else { some_of(&files, 50) }
                    );
                    continue;
                }
                // It has been given the call itself.
                HookAction::ExperienceCapture => continue,
                HookAction::Command(command) => command,
            };
            let mut input = details();
            input["hook_event_name"] = json!(event);
            input["session_id"] = json!(self.recorder.session);
            input["agent_type"] = json!(self.role.name);
            input["cwd"] = json!(site.workspace.root().to_string_lossy());
            let process = match site.sandbox.spawn_unconfined(command, input.to_string().as_bytes())
            {
                Ok(process) => process,
                Err(error) => {
                    self.recorder.notice(format!(
                        "The {event:?} hook `{}` could not be started: {error}",
                        headline(command, 80)
                    ));
                    continue;
                }
            };
            // The last hook runs even after an interrupt.
            let cancel = if event == HookEvent::SessionEnd {
                CancellationToken::new()
            } else {
                self.cancel.clone()
            };
            let limit = Duration::from_secs(hook.timeout_seconds);
            let ending = process
                .finish(limit, &cancel)
                .instrument(tracing::info_span!("hook", ?event))
                .await;
            let output = clip(process.take_output().trim(), MAX_BYTES).into_owned();
            let problem = match ending {
                Ending::Exited(0) if output.is_empty() => continue,
                Ending::Exited(0) => {
                    said.context += &(output + "\n");
                    continue;
                }
                Ending::Exited(BLOCKS) => {
                    return Said {
                        objection: Some(format!("a {event:?} hook objects: {output}")),
                        ..said
                    };
                }
                Ending::Exited(code) => {
                    format!("failed with exit status {code}: {}", headline(&output, 200))
                }
                Ending::TimedOut => format!("was stopped after {} s", hook.timeout_seconds),
                Ending::Flooded => "was stopped for printing without end".into(),
                Ending::Stopped => break,
            };
            self.recorder
                .notice(format!("The {event:?} hook `{}` {problem}", headline(command, 80)));
        }
        said
    }
}
