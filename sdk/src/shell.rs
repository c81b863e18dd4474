//! A command that the operator runs, so that the model can hear of it.

use std::time::Duration;

use savant_common::text::{fence, headline};
use savant_common::{Event, ToolResult};
use savant_sandbox::{Access, Backend, Config, Ending, Job, Monitor, Sandbox};

use crate::{CancellationToken, Error, Frontend, Operator, SavantClient};

impl SavantClient {
    /// Runs `line` with no sandbox and no input. `frontend` sees it as it would a model's command.
    /// The result is an account for [`crate::Task::background`], with the secrets taken out.
    pub async fn shell(
        &self,
        line: &str,
        cancel: &CancellationToken,
        frontend: &mut dyn Frontend,
        _: &Operator,
    ) -> Result<String, Error> {
        let redactor = self.redactor_with_secrets()?;
        let sandbox = Sandbox::new(Config {
            workspace: self.root.clone(),
            environment: self.environment.clone(),
            backend: Some(Backend::None),
            ..Config::default()
        });
        // The sandbox keeps keys from a model's commands, and this one is the operator's.
        let access = Access { variables: self.environment.clone(), ..Default::default() };
        let process = sandbox
            .spawn(Job { access: &access, ..Job::new(line, &self.folder) })
            .map_err(Error::at(&self.folder))?;
        let (tool, subject) = ("run_command".to_owned(), headline(line, 200).into_owned());
        frontend.event(&Event::ToolStarted {
            call_id: String::new(),
            tool: tool.clone(),
            subject: subject.clone(),
            writes: Vec::new(),
        });
        let monitor = Monitor::default();
        monitor.follow(&process);
        let running = process.finish(Duration::MAX, cancel);
        let ending = monitor.relay(running, Some(&redactor), |event| frontend.event(&event)).await;
        let (whole, abridged) = (process.whole_output(), process.take_output());
        let fence = fence(&abridged, 3);
        let account = format!(
            "The user ran `{line}` ({ending}):\n{fence}\n{}\n{fence}\n",
            abridged.trim_end()
        );
        let (text, is_error) = (whole.unwrap_or(abridged), ending != Ending::Exited(0));
        let result = ToolResult { text, is_error, ..ToolResult::default() };
        frontend.event(&Event::ToolFinished { tool, subject, summary: ending.to_string(), result });
        Ok(redactor.redact(&account).into())
    }
}
