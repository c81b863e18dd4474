//! Carries out the steps that the machine chooses. It owns the clocks, sockets and processes.

use std::path::PathBuf;
use std::sync::Arc;

use savant_audit::Check;
use savant_common::settings::{EditFormat, Limits, ProjectSettings};
use savant_common::{Environment, Event, Evidence, Outcome, Spending, UserMessage, Verdict};
use savant_echo::{Decision, Effect};
use savant_llm_providers::Client;
use savant_sandbox::Sandbox;
use savant_store::Log;
use savant_tools::{Context, Toolbox, whole_files};
use savant_workspace::{Editor, Workspace};
use tokio_util::sync::CancellationToken;

use crate::briefing::{self, Instructor};
use crate::changes::Changes;
use crate::machine::{Feedback, Input, Machine, Step};
use crate::recorder::Recorder;
use crate::{Conversation, Frontend, Halt};

/// Everything that a turn works with.
pub struct Setup {
    pub conversation: Conversation,
    pub log: Log,
    pub client: Client,
    pub workspace: Arc<Workspace>,
    pub sandbox: Arc<Sandbox>,
    /// Savant's own folder, as a canonical path.
    pub home: PathBuf,
    pub environment: Environment,
    pub project: ProjectSettings,
    pub limits: Limits,
    /// What the operator should hear first.
    pub notices: Vec<String>,
    pub cancel: CancellationToken,
}

pub(crate) struct Turn<'a> {
    pub recorder: Recorder<'a>,
    pub tools: Toolbox,
    pub changes: Changes,
    pub instructor: Instructor,
    pub checks: Vec<Check>,
    pub evidence: Vec<Evidence>,
    /// Whether the model or the harness has run a check in this turn.
    pub ran_a_check: bool,
    /// Of the last reply's calls.
    pub last_errors: Vec<String>,
    /// How many background jobs were ended for the last judgement.
    pub stopped_jobs: usize,
    pub environment: Environment,
    pub project: ProjectSettings,
    pub limits: Limits,
    pub cancel: CancellationToken,
    pub client: Client,
    pub format: EditFormat,
    pub spending: Spending,
}

/// Runs one turn. Whatever happens, its last event is the outcome that it returns.
pub async fn run(setup: Setup, prompt: UserMessage, frontend: &mut dyn Frontend) -> Outcome {
    let Setup {
        conversation,
        log,
        client,
        workspace,
        sandbox,
        home,
        environment,
        project,
        limits,
        notices,
        cancel,
    } = setup;
    let (root, model) = (workspace.root().to_owned(), client.model().clone());
    let editor = Editor::new(workspace.clone(), conversation.seen.values().cloned());
    let mut turn = Turn {
        recorder: Recorder::new(conversation, log, frontend),
        tools: Toolbox::new(Context::new(workspace, editor, sandbox, model.context_tokens)),
        changes: Changes::start(&root, &home),
        instructor: Instructor::new(&root),
        checks: savant_audit::checks(&root, project.commands.as_ref(), &environment),
        evidence: Vec::new(),
        ran_a_check: false,
        last_errors: Vec::new(),
        stopped_jobs: 0,
        environment,
        project,
        limits,
        cancel,
        client,
        format: model.edit_format,
        spending: Spending::default(),
    };
    let session = turn.recorder.log.id().clone();
    turn.recorder.record(Event::TurnStarted {
        session: session.clone(),
        workspace: root,
        model: model.id,
    });
    notices.into_iter().for_each(|notice| turn.recorder.notice(notice));
    let outcome = match turn.drive(prompt).await {
        Ok(outcome) => outcome,
        Err(halt) => turn.unjudged(halt).await,
    };
    let mut outcome = Outcome { session: Some(session), spending: turn.spending, ..outcome };
    turn.recorder.keep(Event::Result(outcome.clone()));
    if let Err(error) = turn.recorder.save() {
        outcome = Outcome { verdict: Verdict::Error, reason: error.to_string(), ..outcome };
    }
    turn.recorder.frontend.event(&Event::Result(outcome.clone()));
    outcome
}

impl Turn<'_> {
    async fn drive(&mut self, prompt: UserMessage) -> Result<Outcome, Halt> {
        let task = prompt.text.clone();
        self.open(prompt).await?;
        let mut machine = Machine::new(self.limits, self.format);
        let (mut step, mut calls) = (Step::Ask(None), Vec::new());
        let mut judgement = Outcome::new(Verdict::NeedsReview, "Nothing was judged.");
        loop {
            let input = match step {
                Step::Ask(feedback) => {
                    if let Some(feedback) = feedback {
                        self.tell(feedback, &task, &judgement.evidence);
                    }
                    let reply = self.ask().await?;
                    let input;
                    (input, calls) = self.interpret(&reply, &task);
                    self.recorder.record(Event::Reply(reply));
                    if input != Input::Called {
                        self.decline(
                            &calls,
                            "This call was not run, because the reply was cut off.",
                        );
                    }
                    input
                }
                Step::RunCalls => {
                    self.last_errors.clear();
                    Input::CallsRan(self.run_calls(&calls).await?)
                }
                Step::Judge => {
                    judgement = self.judge().await?;
                    // A small model that was asked for files and changed none gets another try too.
                    let fell_short = judgement.exit_code() != 0
                        && judgement.verdict == Verdict::Unchanged
                        && !calls.is_empty();
                    Input::Judged { failed: judgement.verdict == Verdict::Failed || fell_short }
                }
                Step::Finish => return Ok(judgement),
                Step::Stop(reason) => return Err(Halt::Stopped(reason)),
            };
            step = machine.step(input);
        }
    }

    async fn open(&mut self, prompt: UserMessage) -> Result<(), Halt> {
        let preamble = self.recorder.conversation.preamble.as_ref();
        let is_fresh = preamble.is_none_or(|preamble| preamble.edit_format != self.format);
        let instructions = self.instructor.for_workspace(&mut self.recorder, is_fresh);
        if is_fresh {
            let preamble =
                briefing::preamble(self.format, &self.tools, &self.checks, &instructions);
            self.recorder.record(Event::Preamble(preamble));
        } else if !instructions.is_empty() {
            self.recorder.record(Event::Note { text: instructions.trim().to_owned() });
        }
        let task = prompt.text.clone();
        self.recorder.record(Event::Prompt(prompt));
        let sandbox = self.tools.context().sandbox.clone();
        std::thread::spawn(move || sandbox.backend());
        if self.format == EditFormat::WholeFiles {
            let tree = self.changes.begin(&mut self.recorder, &self.cancel).await?.tree()?;
            self.run_checks(&tree).await?;
            self.show_files(&task, &briefing::brief_failures(&self.evidence));
        }
        Ok(())
    }

    fn tell(&mut self, feedback: Feedback, task: &str, evidence: &[Evidence]) {
        let text = match (feedback, self.format) {
            (Feedback::Flaw(flaw), format) => briefing::correction(flaw, format),
            (Feedback::Repeating, _) => briefing::REPEATING.into(),
            (Feedback::FilesRefused, _) => {
                let errors = self.last_errors.join("\n") + "\n\n";
                return self.show_files(task, &errors);
            }
            (Feedback::ChecksFailed, EditFormat::WholeFiles) => {
                return self.show_files(task, &briefing::brief_failures(evidence));
            }
            (Feedback::ChecksFailed, EditFormat::Tools) => format!(
                "The harness ran the project's checks{}.\n\n{}Fix the cause and finish again. If it \
                 cannot be fixed honestly, or has nothing to do with the task, give up and say so.",
                if self.stopped_jobs > 0 { ", after stopping your background jobs" } else { "" },
                briefing::failures(evidence, usize::MAX),
            ),
        };
        self.recorder.record(Event::Note { text });
    }

    /// Shows a small model the files that `task` and `problem` point to, and then both again.
    fn show_files(&mut self, task: &str, problem: &str) {
        let may_read = |place| savant_echo::decide(&Effect::Read(vec![place])) == Decision::Allow;
        let shown = whole_files::show_relevant(
            self.tools.context(),
            &format!("{task}\n{problem}"),
            may_read,
        );
        let files = self.tools.context().editor.memory().take_news();
        let nested = files
            .iter()
            .map(|file| self.instructor.on_the_way_to(file.path.as_ref(), &mut self.recorder));
        let text = format!(
            "{}{shown}{problem}The task: {task}\n\n{}",
            nested.collect::<String>(),
            whole_files::INSTRUCTION
        );
        self.recorder.record(Event::Note { text });
        self.recorder.record(Event::Seen { files });
    }
}
