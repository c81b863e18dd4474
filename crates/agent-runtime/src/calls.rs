//! Runs one reply's calls: each through the gate, in order, with neighbouring reads in parallel.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use futures_util::future::join_all;
use savant_common::text::headline;
use savant_common::{Event, ToolCall, ToolResult};
use savant_echo::{Decision, Effect, Place};
use savant_tools::{Action, Output};

use crate::Halt;
use crate::conversation::NOT_RUN;
use crate::machine::Batch;
use crate::turn::Turn;

const MAX_SUBJECT_BYTES: usize = 200;
const MAX_PARALLEL_READS: usize = 16;

impl Turn<'_> {
    pub(crate) async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<Batch, Halt> {
        let mut batch = Batch::default();
        let mut rest = calls;
        while let Some(call) = rest.first() {
            if self.cancel.is_cancelled() {
                return Err(Halt::Interrupted);
            }
            if batch.gave_up.is_some() {
                self.decline(rest, NOT_RUN);
                break;
            }
            // A call is planned only when those before it are done, since they can move its paths.
            let mut group = vec![self.tools.plan(call)];
            let is_read = |plan: &Result<Action, String>| {
                matches!(plan, Ok(Action { effect: Effect::Read(_), .. }))
            };
            if is_read(&group[0]) {
                group.extend(
                    rest.iter()
                        .take(MAX_PARALLEL_READS)
                        .skip(1)
                        .map(|call| self.tools.plan(call))
                        .take_while(is_read),
                );
            }
            let (now, later) = rest.split_at(group.len());
            self.run_group(now, group, &mut batch).await?;
            rest = later;
        }
        if self.cancel.is_cancelled() { Err(Halt::Interrupted) } else { Ok(batch) }
    }

    async fn run_group(
        &mut self,
        calls: &[ToolCall],
        plans: Vec<Result<Action, String>>,
        batch: &mut Batch,
    ) -> Result<(), Halt> {
        let (mut running, mut described) = (Vec::new(), Vec::new());
        for (call, plan) in calls.iter().zip(plans) {
            let subject = plan
                .as_ref()
                .map(|action| headline(&action.subject, MAX_SUBJECT_BYTES).into_owned());
            let subject = subject.unwrap_or_default();
            let admitted = match plan {
                Ok(action) => self.refusal(&action.effect).await?.map_or(Ok(action), Err),
                Err(problem) => Err(problem),
            };
            let effect = admitted.as_ref().map_or(Effect::None, |action| action.effect.clone());
            let changes_files = matches!(effect, Effect::Write(_) | Effect::Run { .. });
            if changes_files {
                self.changes.begin(&mut self.recorder, &self.cancel).await?;
            }
            if admitted.is_ok() {
                let (call_id, tool) = (call.id.clone(), call.name.clone());
                self.recorder.record(Event::ToolStarted {
                    call_id,
                    tool,
                    subject: subject.clone(),
                });
            }
            if changes_files {
                self.recorder.save()?;
            }
            let cancel = self.cancel.clone();
            running.push(async {
                match admitted {
                    Ok(action) => action.run(cancel).await,
                    Err(problem) => Output::error(problem),
                }
            });
            described.push((call, subject, effect));
        }
        for ((call, subject, effect), mut output) in
            described.into_iter().zip(join_all(running).await)
        {
            if output.is_error {
                let hasher = BuildHasherDefault::<DefaultHasher>::default();
                batch.failures.push(hasher.hash_one((&call.name, &call.arguments, &output.text)));
                self.last_errors.push(output.text.clone());
            }
            batch.wrote |= !output.is_error && matches!(effect, Effect::Write(_));
            batch.gave_up = output.gave_up.take();
            self.follow_up(&effect, &mut output);
            self.finish_call(call, subject, output);
        }
        let files = self.tools.context().editor.memory().take_news();
        if !files.is_empty() {
            self.recorder.record(Event::Seen { files });
        }
        Ok(())
    }

    /// Puts an effect to the gate, and to the operator if need be. `None` allows it.
    pub(crate) async fn refusal(&mut self, effect: &Effect) -> Result<Option<String>, Halt> {
        Ok(match savant_echo::decide(effect) {
            Decision::Allow => None,
            Decision::Refuse(reason) => Some(reason),
            Decision::Ask(question) => {
                let answer =
                    self.cancel.run_until_cancelled(self.recorder.frontend.approve(&question));
                let approved = answer.await.ok_or(Halt::Interrupted)?;
                (!approved).then(|| {
                    format!("This needs the user's approval, which was not given. {question}")
                })
            }
        })
    }

    fn follow_up(&mut self, effect: &Effect, output: &mut Output) {
        match effect {
            Effect::Run { line, .. } => {
                self.ran_a_check |= self.checks.iter().any(|check| check.is_run_by(line))
            }
            Effect::Read(places) | Effect::Write(places) => {
                for place in places {
                    if let Place::Workspace(path) = place {
                        output.text += &self.instructor.on_the_way_to(path, &mut self.recorder);
                    }
                }
            }
            Effect::None => {}
        }
    }

    /// Answers calls without running them.
    pub(crate) fn decline(&mut self, calls: &[ToolCall], reason: &str) {
        calls.iter().for_each(|call| self.finish_call(call, String::new(), Output::error(reason)));
    }

    fn finish_call(&mut self, call: &ToolCall, subject: String, output: Output) {
        let Output { text, images, is_error, summary, .. } = output;
        let result = ToolResult { call_id: call.id.clone(), text, is_error, images };
        self.recorder.record(Event::ToolFinished {
            tool: call.name.clone(),
            subject,
            summary,
            result,
        });
    }
}
