//! Carries out the steps that the machine chooses. It owns the clocks, sockets and processes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use savant_audit::{Check, Trial};
use savant_common::redact::Redactor;
use savant_common::settings::{EditFormat, Hook, HookEvent, Limits};
use savant_common::text::some_of;
use savant_common::{Environment, Event, Mode, Outcome, Question, Spending, UserMessage, Verdict};
use savant_echo::{Decision, Effect, Policy};
use savant_llm_providers::Client;
use savant_sandbox::{Access, Sandbox};
use savant_store::{Log, Pulse};
use savant_tools::{Context, Toolbox, whole_files};
use savant_workspace::{Editor, Secrets, Workspace};
use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::briefing::{self, Instructor};
use crate::changes::Changes;
use crate::compaction::Compactions;
use crate::machine::{Feedback, Input, Machine, Step};
use crate::recorder::Recorder;
use crate::{Conversation, Frontend, Halt, Standards, Steering};

/// Everything that a turn works with.
pub struct Setup {
    pub conversation: Conversation,
    pub log: Log,
    pub client: Client,
    pub workspace: Arc<Workspace>,
    pub sandbox: Arc<Sandbox>,
    pub secrets: Arc<Secrets>,
    pub redactor: Redactor,
    pub policy: Policy,
    /// Savant's own folder, as a canonical path.
    pub home: PathBuf,
    pub environment: Environment,
    pub standards: Standards,
    /// What the checks may reach beyond the sandbox.
    pub grants: Access,
    pub hooks: Vec<Hook>,
    pub limits: Limits,
    /// What the operator should hear first.
    pub notices: Vec<String>,
    pub cancel: CancellationToken,
    pub steering: Steering,
}

pub(crate) struct Turn<'a> {
    pub recorder: Recorder<'a>,
    pub client: Client,
    pub tools: Toolbox,
    pub policy: Policy,
    pub changes: Changes,
    pub instructor: Instructor,
    pub hooks: Vec<Hook>,
    pub environment: Environment,
    pub standards: Standards,
    pub limits: Limits,
    pub format: EditFormat,
    pub cancel: CancellationToken,
    pub steering: Steering,

    pub task: String,
    pub checks: Vec<Check>,
    pub trials: Vec<Trial>,
    /// The last audit.
    pub audited: Option<Outcome>,
    /// Whether the model or the harness has run a check in this turn.
    pub ran_a_check: bool,
    /// Of the last reply's calls.
    pub last_errors: Vec<String>,
    /// How many background jobs were ended for the last judgement.
    pub stopped_jobs: usize,
    /// Questions that nobody was there to answer.
    pub missing: Vec<Question>,
    pub compactions: Compactions,
    pub spending: Spending,
}

/// Runs one turn. Whatever happens, its last event is the outcome that it returns.
pub async fn run(mut setup: Setup, prompt: UserMessage, frontend: &mut dyn Frontend) -> Outcome {
    let (interrupt, notices) = (setup.cancel.clone(), std::mem::take(&mut setup.notices));
    let mut turn = Turn::new(setup, frontend);
    let (session, number) = (turn.recorder.log.id().clone(), turn.recorder.conversation.turns + 1);
    let span = tracing::info_span!("turn", %session, number);
    let (clock, seconds) = (turn.cancel.clone(), turn.limits.seconds);
    let mut timers = JoinSet::new();
    timers.spawn(async move {
        tokio::time::sleep(seconds.map_or(Duration::MAX, Duration::from_secs)).await;
        clock.cancel();
    });
    let pulse = turn.recorder.log.pulse();
    timers.spawn(async move {
        loop {
            tokio::time::sleep(Pulse::PERIOD).await;
            pulse.beat();
        }
    });
    let outcome = match turn.drive(prompt, notices).instrument(span.clone()).await {
        Ok(outcome) => outcome,
        Err(Halt::Interrupted) if !interrupt.is_cancelled() => {
            turn.unjudged(Halt::over_budget(format!("{} s", seconds.unwrap_or(0)), "seconds")).await
        }
        Err(halt) => turn.unjudged(halt).await,
    };
    turn.close(Outcome { session: Some(session), ..outcome }).instrument(span).await
}

impl<'a> Turn<'a> {
    fn new(setup: Setup, frontend: &'a mut dyn Frontend) -> Self {
        let Setup { conversation, workspace, secrets, mut policy, environment, standards, .. } =
            setup;
        let (root, model) = (workspace.root().to_owned(), setup.client.model());
        let checks = savant_audit::checks(&root, standards.commands.as_ref(), &environment);
        let editor = Editor::new(workspace.clone(), conversation.seen.values().cloned());
        let folders = workspace.folders().map(Into::into).collect();
        let context = Context::new(
            workspace,
            editor,
            setup.sandbox,
            secrets.clone(),
            setup.home.clone(),
            model.context_tokens,
        );
        let granted = checks.iter().map(|check| check.command.clone()).collect();
        policy.approved.extend(conversation.approved.iter().cloned());
        Self {
            tools: Toolbox::new(context.granting(setup.grants, granted)),
            changes: Changes::new(folders, setup.home, secrets.clone()),
            instructor: Instructor::new(&root, secrets.clone()),
            recorder: Recorder::new(conversation, setup.log, frontend, setup.redactor, secrets),
            format: model.edit_format,
            client: setup.client,
            hooks: setup.hooks,
            limits: setup.limits,
            cancel: setup.cancel.child_token(),
            steering: setup.steering,
            policy,
            environment,
            standards,
            checks,
            task: String::new(),
            trials: Vec::new(),
            audited: None,
            ran_a_check: false,
            last_errors: Vec::new(),
            stopped_jobs: 0,
            missing: Vec::new(),
            compactions: Compactions::default(),
            spending: Spending::default(),
        }
    }

    async fn drive(&mut self, prompt: UserMessage, notices: Vec<String>) -> Result<Outcome, Halt> {
        self.open(prompt, notices).await?;
        let mut machine = Machine::new(self.limits, self.format);
        let (mut step, mut calls, mut told_of) = (Step::Ask(None), Vec::new(), None);
        let mut judgement = Outcome::new(Verdict::NeedsReview, "Nothing was judged.");
        loop {
            let input = match step {
                Step::Ask(feedback) => {
                    if let Some(feedback) = feedback {
                        self.tell(feedback, &judgement);
                    }
                    let reply = self.ask().await?;
                    let input;
                    (input, calls) = self.interpret(&reply);
                    self.recorder.record(Event::Reply(reply));
                    if !self.is_crowded() {
                        self.compactions.in_a_row = 0;
                    }
                    if input != Input::Called {
                        self.decline(
                            &calls,
                            "This call was not run, because the reply was cut off.",
                        );
                    }
                    if input == Input::Answered && self.steering.is_waiting() {
                        Input::Steered
                    } else {
                        input
                    }
                }
                Step::RunCalls => {
                    self.last_errors.clear();
                    Input::CallsRan(self.run_calls(&calls).await?)
                }
                Step::Judge => {
                    judgement = self.judge().await?;
                    // A small model that was asked for files and changed none gets another try too.
                    let fell_short = judgement.verdict == Verdict::Unchanged
                        && judgement.exit_code() != 0
                        && !calls.is_empty();
                    // An old failure may be just what the task is about, which only the model knows.
                    let is_news = judgement.findings.iter().any(savant_audit::is_old_failure)
                        && std::mem::replace(&mut told_of, judgement.tree.clone())
                            != judgement.tree;
                    let failed = judgement.verdict == Verdict::Failed || fell_short || is_news;
                    if !failed && self.steering.is_waiting() {
                        Input::Steered
                    } else {
                        Input::Judged { failed }
                    }
                }
                Step::Finish => return Ok(judgement),
                Step::Stop(reason) => return Err(Halt::Stopped(reason)),
            };
            step = machine.step(input);
        }
    }

    async fn open(&mut self, prompt: UserMessage, notices: Vec<String>) -> Result<(), Halt> {
        self.settle_interrupted_edit();
        let Conversation { turns, mode: last_mode, .. } = self.recorder.conversation;
        let (session, model, mode) =
            (self.recorder.log.id().clone(), self.client.model().id.clone(), self.policy.mode);
        let workspace = self.tools.context().workspace.root().to_owned();
        self.recorder.record(Event::TurnStarted {
            session,
            turn: turns + 1,
            workspace,
            model,
            mode,
        });
        notices.into_iter().for_each(|notice| self.recorder.notice(notice));
        self.share_loopback();

        let source = if turns == 0 { "startup" } else { "resume" };
        let started =
            self.hooks(HookEvent::SessionStart, None, || json!({ "source": source })).await;
        started.objection.map_or(Ok(()), |objection| {
            Err(Halt::Stopped(format!("Nothing was done, because {objection}")))
        })?;
        let mut news = started.context + briefing::mode_change(last_mode, mode);
        match &self.recorder.conversation.preamble {
            Some(preamble) if preamble.edit_format == self.format => {
                news += &self.instructor.for_workspace(&mut self.recorder, false)
            }
            _ => self.write_preamble(),
        }
        self.task = prompt.text.clone();
        if let Some(objection) = self.submit(prompt, news).await {
            return Err(Halt::Stopped(format!("The prompt was not sent, because {objection}")));
        }
        if mode != Mode::Analyze {
            self.changes.warm();
        }
        let sandbox = self.tools.context().sandbox.clone();
        std::thread::spawn(move || sandbox.backend());
        if self.format == EditFormat::WholeFiles {
            if !self.checks.is_empty() {
                let tree = self.changes.begin(&mut self.recorder, &self.cancel).await?.latest()?;
                self.run_checks(&tree).await?;
            }
            let evidence: Vec<_> = self.trials.iter().map(|trial| trial.evidence.clone()).collect();
            self.show_files(&briefing::brief_failures(&evidence));
        }
        Ok(())
    }

    /// Adds the operator's words to the conversation after any `news`, unless a hook objects.
    pub(crate) async fn submit(&mut self, prompt: UserMessage, news: String) -> Option<String> {
        let said = self
            .hooks(HookEvent::UserPromptSubmit, None, || json!({ "prompt": prompt.text }))
            .await;
        let text = (news + "\n" + &said.context).trim().to_owned();
        if !text.is_empty() {
            self.recorder.record(Event::Note { text });
        }
        if said.objection.is_none() {
            self.recorder.record(Event::Prompt(prompt));
        }
        said.objection
    }

    pub(crate) fn write_preamble(&mut self) {
        let instructions = self.instructor.for_workspace(&mut self.recorder, true);
        self.recorder.record(Event::Preamble(briefing::preamble(
            self.format, &self.tools, &self.checks, &instructions,
        )));
    }

    async fn close(&mut self, mut outcome: Outcome) -> Outcome {
        match self.changes.watch().map(|watch| watch.finish(&mut self.recorder)) {
            Some(Err(error)) => {
                self.recorder.notice(format!("Undo may not cover all of this turn: {error}"))
            }
            Some(Ok(ignored)) if !ignored.is_empty() => {
                outcome.reason =
                    outcome.reason.replace("No file changed", "No file of the project changed");
                outcome.reason += &format!(
                    " Ignored or secret files changed, which no verdict covers: {}.",
                    some_of(&ignored, 5)
                );
            }
            _ => {}
        }
        // A model that was refused and then changed nothing did not do the task.
        if !self.missing.is_empty() && outcome.verdict == Verdict::Unchanged {
            (outcome.verdict, outcome.reason) =
                (Verdict::Stopped, "An approval was missing, and no file changed.".into());
        }
        if outcome.verdict != Verdict::Verified {
            outcome.reason += &self.missing_approvals();
        }
        outcome.spending = self.spending;
        self.hooks(HookEvent::SessionEnd, None, || json!({ "verdict": outcome.verdict })).await;
        self.recorder.conclude(outcome)
    }

    fn tell(&mut self, feedback: Feedback, Outcome { evidence, findings, .. }: &Outcome) {
        let text = match (feedback, self.format) {
            (Feedback::Flaw(flaw), format) => briefing::correction(flaw, format),
            (Feedback::Repeating, _) => briefing::REPEATING.into(),
            (Feedback::FilesRefused, _) => {
                return self.show_files(&(self.last_errors.join("\n") + "\n\n"));
            }
            (Feedback::ChecksFailed, EditFormat::WholeFiles) => {
                return self.show_files(
                    &(briefing::defects(findings, evidence) + &briefing::brief_failures(evidence)),
                );
            }
            (Feedback::ChecksFailed, EditFormat::Tools) => format!(
                "The harness ran the project's checks and audited the change{}.\n\n{}{}{}",
                if self.stopped_jobs > 0 { ", after stopping your background jobs" } else { "" },
                briefing::failures(evidence, usize::MAX),
                briefing::defects(findings, evidence),
                briefing::next_step(findings),
            ),
        };
        self.recorder.record(Event::Note { text });
    }

    /// Shows a small model the files that the task and `problem` point to, and then both again.
    pub(crate) fn show_files(&mut self, problem: &str) {
        let task = &self.task;
        let may_read = |place| self.policy.decide(&Effect::Read(vec![place])) == Decision::Allow;
        let shown = whole_files::show_relevant(
            self.tools.context(),
            &format!("{task}\n{problem}"),
            may_read,
        );
        let files = self.tools.context().editor.memory().take_news();
        let nested = files
            .iter()
            .map(|file| self.instructor.on_the_way_to(file.path.as_ref(), &mut self.recorder));
        let instruction = if self.policy.mode == Mode::Analyze {
            "Answer in words alone."
        } else {
            whole_files::INSTRUCTION
        };
        let text = format!(
            "{}{shown}{problem}The task: {task}\n\n{instruction}",
            nested.collect::<String>()
        );
        self.recorder.record(Event::Note { text });
        self.recorder.record(Event::Seen { files });
    }
}
