//! Says what is missing for Savant to work here, and how to fix it.

use std::time::Duration;

use savant_common::settings::{PROJECT_FILE, ProjectSettings, Settings};
use savant_common::{CheckKind, ModelId};
use savant_sandbox::{Backend, Ending, Job, Sandbox};
use serde::Serialize;

use crate::{CancellationToken, SavantClient, settings};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diagnosis {
    pub topic: &'static str,
    pub health: Health,
    /// What was found and, unless all is well, what to do.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Good,
    /// Savant works, with a limit.
    Limited,
    Broken,
}

impl SavantClient {
    /// Looks at the settings, the model, the sandbox and the checks. It spends no tokens.
    pub async fn doctor(&self, model: Option<ModelId>) -> Vec<Diagnosis> {
        let (user, project) =
            (settings::user(&self.home), settings::project(self.workspace.root()));
        let data = self.sessions(false);
        let problems = [user.as_ref().err(), project.as_ref().err(), data.as_ref().err()];
        let mut found: Vec<_> = problems
            .into_iter()
            .flatten()
            .map(|error| ("settings", Health::Broken, error.to_string()))
            .collect();
        if found.is_empty() {
            found.push(("settings", Health::Good, format!("kept in {}", self.home.display())));
        }
        let user = user.unwrap_or_default();
        let sandbox = self.sandbox(&user);
        found.extend(
            self.examine_models(model, &user)
                .await
                .into_iter()
                .map(|(health, detail)| ("model", health, detail)),
        );
        let (health, detail) = examine_sandbox(&sandbox);
        found.push(("sandbox", health, detail));
        if let Ok(project) = project {
            found.extend(
                self.examine_checks(&project, &sandbox)
                    .await
                    .into_iter()
                    .map(|(health, detail)| ("checks", health, detail)),
            );
        }
        found
            .into_iter()
            .map(|(topic, health, detail)| Diagnosis { topic, health, detail })
            .collect()
    }

    async fn examine_models(
        &self,
        chosen: Option<ModelId>,
        settings: &Settings,
    ) -> Vec<(Health, String)> {
        let models = match self.models(chosen, None, settings).await {
            Ok(models) => models,
            Err(error) => return vec![(Health::Broken, error.to_string())],
        };
        let mut found = Vec::new();
        for model in models {
            found.push(match savant_llm_providers::probe(&model).await {
                Ok(()) => (Health::Good, format!("{} answers", model.id)),
                Err(error) => (Health::Broken, error.to_string()),
            });
        }
        found
    }

    async fn examine_checks(
        &self,
        project: &ProjectSettings,
        sandbox: &Sandbox,
    ) -> Vec<(Health, String)> {
        let root = self.workspace.root();
        let checks = savant_audit::checks(root, project.commands.as_ref(), &self.environment);
        let mut found = Vec::new();
        for check in &checks {
            let program = check
                .command
                .split_whitespace()
                .find(|word| !word.contains('='))
                .unwrap_or_default();
            // Only a plain name is looked up: nothing that the project wrote is run here.
            let is_plain = program.chars().all(|c| c.is_alphanumeric() || "./_-".contains(c));
            let (needed, line) = match check.command.starts_with("python3 -m pytest") {
                true => ("pytest", "cd / && python3 -c 'import pytest'".to_owned()),
                false => {
                    (program, format!("command -v -- {}", if is_plain { program } else { "sh" }))
                }
            };
            let present = match sandbox.spawn(Job { line: &line, folder: root, is_check: false }) {
                Ok(process) => {
                    process.finish(Duration::from_secs(20), &CancellationToken::new()).await
                        == Ending::Exited(0)
                }
                Err(_) => false,
            };
            found.push(match present {
                true => (Health::Good, format!("{}: {}", check.kind, check.command)),
                false => (
                    Health::Broken,
                    format!(
                        "`{}` needs {needed}; install it, or change the command in {PROJECT_FILE}",
                        check.command
                    ),
                ),
            });
        }
        if !checks.iter().any(|check| check.kind == CheckKind::Test) {
            let advice = format!(
                "no test command found in {}, so no change can be verified; set `commands.test` in {PROJECT_FILE}",
                root.display()
            );
            found.push((Health::Limited, advice));
        }
        found
    }
}

fn examine_sandbox(sandbox: &Sandbox) -> (Health, String) {
    let refusals: String =
        sandbox.refusals().iter().map(|refusal| format!("\n{refusal}")).collect();
    let remedy = "allow unprivileged user namespaces, and leave `sandbox` unset in the settings";
    match sandbox.backend() {
        Backend::Namespaces => (Health::Good, "namespaces with seccomp".into()),
        Backend::Seatbelt => (Health::Good, "Seatbelt".into()),
        Backend::Landlock => (
            Health::Limited,
            format!(
                "Landlock with seccomp, which has no loopback and cannot protect .git; for the full sandbox, {remedy}{refusals}"
            ),
        ),
        Backend::None => {
            (Health::Limited, format!("none, so every command needs approval; {remedy}{refusals}"))
        }
    }
}
