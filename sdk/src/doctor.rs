//! Says what is missing for Savant to work here, and how to fix it.

use std::time::Duration;

use savant_common::CheckKind;
use savant_common::settings::{Commands, PROJECT_FILE, Settings};
use savant_sandbox::{Backend, Ending, Job, Sandbox};
use serde::Serialize;

use crate::{CancellationToken, Error, SavantClient, Task};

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
    pub async fn doctor(&self, task: &Task) -> Vec<Diagnosis> {
        let prepare = || {
            let mut effective = self.effective_settings()?;
            self.sessions(false)?;
            Ok::<_, Error>((self.bounds(task, &mut effective)?, effective))
        };
        let (bounds, effective) = match prepare() {
            Ok(prepared) => prepared,
            Err(error) => {
                return vec![Diagnosis {
                    topic: "settings",
                    health: Health::Broken,
                    detail: error.to_string(),
                }];
            }
        };
        let notices = effective.notices.iter().map(|notice| (Health::Limited, notice.clone()));
        let topics = [
            (
                "settings",
                [(Health::Good, format!("kept in {}", self.home.display()))]
                    .into_iter()
                    .chain(notices)
                    .collect(),
            ),
            ("model", self.examine_models(task, &effective.settings).await),
            ("sandbox", vec![examine_sandbox(&bounds.site.sandbox)]),
            (
                "checks",
                self.examine_checks(effective.standards.commands.as_ref(), &bounds.site.sandbox)
                    .await,
            ),
        ];
        let found = topics.into_iter().flat_map(|(topic, found)| {
            found.into_iter().map(move |(health, detail)| Diagnosis { topic, health, detail })
        });
        found.collect()
    }

    async fn examine_models(&self, task: &Task, settings: &Settings) -> Vec<(Health, String)> {
        let models = match self.models(task, None, settings).await {
            Ok((models, _)) => models,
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
        commands: Option<&Commands>,
        sandbox: &Sandbox,
    ) -> Vec<(Health, String)> {
        let root = &self.root;
        let checks = savant_audit::checks(root, commands, &self.environment);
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
            let present = match sandbox.spawn(Job::new(&line, root)) {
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
                "Landlock with seccomp, which has no loopback of its own and cannot hide secrets in the project; for the full sandbox, {remedy}{refusals}"
            ),
        ),
        Backend::None => {
            (Health::Limited, format!("none, so every command needs approval; {remedy}{refusals}"))
        }
    }
}
