//! The Orchestrator's own turn: it carries out the steps that the machine chooses.

use savant_common::protocol::{Phase, Stage};
use savant_common::settings::EditFormat;
use savant_common::{Event, Mode, Outcome, Verdict};
use savant_echo::{Decision, Effect};
use savant_tools::whole_files;

use crate::machine::{Feedback, Input, Machine, Step};
use crate::turn::Turn;
use crate::{Commission, Halt, briefing};

const UNPLANNED: &str = "No file changed: the model's edit had no approved plan, and it asked for none. `savant plan` makes one.";
/// After this many repairs, the Orchestrator is offered the whole loop.
const REPAIRS_BEFORE_OFFER: u32 = 2;

impl Turn<'_> {
    pub(crate) async fn converse(&mut self) -> Result<Outcome, Halt> {
        self.is_hurried = self.has_slow_checks();
        if self.format == EditFormat::WholeFiles {
            self.show_first_files().await?;
        }
        let mut machine = Machine::new(self.team.limits, self.format);
        let (mut step, mut calls, mut told_of, mut panel) =
            (Step::Ask(None), Vec::new(), None, None);
        let mut judgement = Outcome::new(Verdict::NeedsReview, "Nothing was judged.");
        loop {
            let input = match step {
                Step::Ask(feedback) => {
                    if let Some(feedback) = feedback {
                        self.tell(feedback, &judgement, machine.repairs());
                    }
                    let input;
                    (input, calls) = self.next_reply().await?;
                    if input == Input::Answered && self.team.steering.is_waiting() {
                        Input::Steered
                    } else {
                        input
                    }
                }
                Step::RunCalls => {
                    self.last_errors.clear();
                    let batch = self.run_calls(&calls).await?;
                    if batch.wrote {
                        self.mark(if self.audited.is_some() {
                            Phase::SelfCorrect
                        } else {
                            Phase::Green
                        });
                    }
                    Input::CallsRan(batch)
                }
                Step::Judge => {
                    if self.duty.shown != Phase::Idle {
                        self.mark(Phase::Audit);
                    }
                    judgement = self.judge().await?;
                    // A small model that was asked for files and changed none gets another try too.
                    let fell_short = judgement.verdict == Verdict::Unchanged
                        && judgement.exit_code() != 0
                        && !calls.is_empty();
                    // An old failure may be just what the task is about, which only the model knows.
                    let is_news = judgement.findings.iter().any(savant_audit::is_old_failure)
                        && std::mem::replace(&mut told_of, judgement.tree.clone())
                            != judgement.tree
                        && machine.repairs() < self.team.limits.repairs;
                    let failed = judgement.verdict == Verdict::Failed || fell_short || is_news;
                    let is_due = !failed && !self.team.steering.is_waiting();
                    if is_due && Box::pin(self.second_opinion(&mut panel, &mut judgement)).await? {
                        Input::Objected
                    } else if !failed && self.team.steering.is_waiting() {
                        // What comes of the operator's words needs a review of its own.
                        panel.take_if(|_| is_due);
                        Input::Steered
                    } else {
                        Input::Judged { failed }
                    }
                }
                Step::HandOver { context, fid } => {
                    let commission = Commission { fid, ..Default::default() };
                    return Box::pin(self.run_loop(commission, &context)).await;
                }
                Step::Finish => {
                    match judgement.verdict {
                        Verdict::Verified => self.mark(Phase::Complete),
                        Verdict::Unchanged if self.policy.mode == Mode::Strict && self.duty.was_barred => {
                            return Err(Halt::Stopped(UNPLANNED.into()));
                        }
                        Verdict::Failed if self.format == EditFormat::Tools && machine.repairs() >= REPAIRS_BEFORE_OFFER => {
                            self.recorder.notice("To have the cause found and a plan reviewed first, go on with --mode strict.")
                        }
                        _ => {}
                    }
                    // A reviewer's finding gives the verdict a new reason.
                    let account = self.sample.iter().map(|sample| sample.account.as_str());
                    let unsaid = account
                        .filter(|account| !judgement.reason.contains(account))
                        .collect::<String>();
                    judgement.reason += &unsaid;
                    return Ok(judgement);
                }
                Step::OutOfSteps => return Err(Halt::out_of_steps(self.team.limits.steps)),
                Step::Stop(reason) => return Err(Halt::Stopped(reason)),
            };
            step = machine.step(input);
        }
    }

    /// Shows the phase of a change that the Orchestrator makes itself, whose FID has no file.
    fn mark(&mut self, phase: Phase) {
        self.enter(Stage::code(phase));
    }

    async fn show_first_files(&mut self) -> Result<(), Halt> {
        if !self.checks.is_empty() && !self.may_audit_in_part() {
            let tree = self.watch().await?.latest()?;
            self.run_checks(&tree).await?;
        }
        let evidence: Vec<_> = self.trials.iter().map(|trial| trial.evidence.clone()).collect();
        self.show_files(&briefing::brief_failures(&evidence));
        Ok(())
    }

    pub(crate) fn tell(&mut self, feedback: Feedback, judgement: &Outcome, repairs: u32) {
        let Outcome { evidence, findings, .. } = judgement;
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
            (Feedback::ChecksFailed, EditFormat::Tools) => {
                let offer = if repairs == REPAIRS_BEFORE_OFFER { briefing::OFFER } else { "" };
                briefing::sent_back(judgement, self.stopped_jobs)
                    + &briefing::next_step(findings)
                    + offer
            }
            (Feedback::Objections, _) => briefing::objections(findings),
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
