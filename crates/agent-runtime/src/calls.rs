//! Runs one reply's calls: each through the gate, in order, with neighbouring reads in parallel.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use futures_util::future::join_all;
use savant_common::settings::HookEvent;
use savant_common::text::headline;
use savant_common::{Event, Mode, ToolCall, ToolResult};
use savant_echo::{Effect, Place};
use savant_tools::{Action, Order, Output};
use savant_workspace::{Location, content_hash};
use tracing::Instrument;

use crate::Halt;
use crate::conversation::NOT_RUN;
use crate::learning::Attempt;
use crate::machine::Batch;
use crate::turn::Turn;

const MAX_SUBJECT_BYTES: usize = 200;
const MAX_PARALLEL_READS: usize = 16;

impl Turn<'_> {
    pub(crate) async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<Batch, Halt> {
        let calls: Vec<_> = calls
            .iter()
            .map(|call| self.tools.unwrap(call).map_or(Cow::Borrowed(call), Cow::Owned))
            .collect();
        let mut batch = Batch::default();
        let mut rest = &calls[..];
        while let Some(call) = rest.first() {
            if self.cancel.is_cancelled() {
                return Err(Halt::Interrupted);
            }
            if batch.ending.is_some() {
                rest.iter().for_each(|call| self.decline(std::slice::from_ref(call), NOT_RUN));
                break;
            }
            // A call is planned only when those before it are done, since they can move its paths.
            let first = self.cancel.run_until_cancelled(self.tools.plan_any(call)).await;
            let mut group = vec![first.ok_or(Halt::Interrupted)?];
            let is_read = |plan: &Result<Action, String>| {
                matches!(
                    plan,
                    Ok(Action { effect: Effect::Read(_) | Effect::Delegate | Effect::Web(_), .. })
                )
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
        calls: &[Cow<'_, ToolCall>],
        plans: Vec<Result<Action, String>>,
        batch: &mut Batch,
    ) -> Result<(), Halt> {
        let (mut running, mut described) = (Vec::new(), Vec::new());
        for (call, plan) in calls.iter().zip(plans) {
            let subject = plan
                .as_ref()
                .map(|action| headline(&action.subject, MAX_SUBJECT_BYTES).into_owned())
                .unwrap_or_default();
            let admitted = match plan {
                Ok(mut action) => {
                    self.admit(call, &subject, &mut action.effect).await?.map_or(Ok(action), Err)
                }
                Err(problem) => Err(problem),
            };
            described.push((
                call,
                subject,
                admitted.as_ref().ok().map(|action| action.effect.clone()),
            ));
            let (cancel, is_expected) =
                (self.cancel.clone(), std::mem::take(&mut self.duty.was_denied));
            let work = async move {
                match admitted {
                    Ok(action) => action.run(cancel).await,
                    Err(problem) => Output { is_expected, ..Output::error(problem) },
                }
            };
            running.push(work.instrument(tracing::info_span!("tool", name = call.name)));
        }
        let is_command = matches!(described[..], [(_, _, Some(Effect::Run(_)))]);
        let redactor = is_command.then(|| self.live_redactor()).flatten();
        let (monitor, recorder) = (&self.tools.context().monitor, &self.recorder);
        let mut outputs =
            monitor.relay(join_all(running), redactor.as_ref(), |event| recorder.show(event)).await;
        self.delegate(&mut outputs).await;
        self.consult_lore(&mut outputs).await;
        for ((call, subject, effect), mut output) in described.into_iter().zip(outputs) {
            let fingerprint = BuildHasherDefault::<DefaultHasher>::default()
                .hash_one((&call.name, &call.arguments, &output.text));
            if output.is_error {
                batch.failures.push(fingerprint);
                self.last_errors.push(output.text.clone());
            } else if effect != Some(Effect::None) {
                batch.successes.push(fingerprint);
            }
            batch.wrote |= !output.is_error && matches!(effect, Some(Effect::Write(_)));
            match output.order.take() {
                Some(Order::MustPass(tests)) => {
                    self.standards.named_targets.extend(tests);
                    self.audited = None;
                }
                Some(Order::Ask(inquiry)) => {
                    if let Some(answer) = self.inquire(&inquiry).await? {
                        output = Output::new(format!("The user answers: {answer}"), answer);
                    }
                }
                order => batch.ending = order,
            }
            self.capture(Attempt {
                call,
                subject: &subject,
                effect: effect.as_ref(),
                output: &output,
            });
            if let Some(effect) = &effect {
                self.changes.watch().map(|watch| watch.follow(effect)).transpose()?;
                self.follow_up(effect, &mut output);
            }
            let event = if output.is_error {
                HookEvent::PostToolUseFailure
            } else {
                HookEvent::PostToolUse
            };
            let objection = self.tool_hooks(event, call, Some(&output.text)).await.objection;
            output.text.extend(objection.map(|objection| format!("\n[afterwards, {objection}]")));
            self.finish_call(call, subject, output);
        }
        self.rest();
        self.tell_of_servers();
        let files = self.tools.context().editor.memory().take_news();
        if !files.is_empty() {
            self.recorder.record(Event::Seen { files });
        }
        Ok(())
    }

    /// Why the call may not run. If it may, all that must come first has been done.
    async fn admit(
        &mut self,
        call: &ToolCall,
        subject: &str,
        effect: &mut Effect,
    ) -> Result<Option<String>, Halt> {
        if let Some(refusal) = self.refusal(effect).await? {
            return Ok(Some(refusal));
        }
        self.prepare(effect).await?;
        if let Some(objection) = self.tool_hooks(HookEvent::PreToolUse, call, None).await.objection
        {
            return Ok(Some(format!("This call was not run, because {objection}")));
        }
        let places = if let Effect::Write(places) = effect { places.as_slice() } else { &[] };
        let names = places.iter().filter_map(|place| {
            if let Place::Workspace(path) = place { path.to_str() } else { None }
        });
        let writes: Vec<_> = names.map(|name| (name.to_owned(), self.hash_of(name))).collect();
        // The operator is asked about a file outside the plan only once.
        if let Some(licence) = &mut self.policy.seat.licence {
            licence.files.extend(writes.iter().map(|(name, _)| name.into()));
        }
        self.recorder.record(Event::ToolStarted {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            subject: subject.to_owned(),
            writes,
        });
        if matches!(effect, Effect::Write(_) | Effect::Run(_) | Effect::Foreign(_)) {
            self.recorder.save()?;
        }
        Ok(None)
    }

    /// Sees that whatever `effect` changes can be undone.
    pub(crate) async fn prepare(&mut self, effect: &Effect) -> Result<(), Halt> {
        let (context, secrets) = (self.tools.context(), self.changes.secrets.clone());
        match effect {
            Effect::Run(run) if run.is_check && self.policy.mode != Mode::Analyze => {}
            Effect::Write(_) | Effect::Run(_) | Effect::Foreign(_) if self.policy.may_write() => {}
            Effect::Run(_) | Effect::Foreign(_) => {
                context.sandbox.hide(secrets.newcomers().into_iter());
                return Ok(());
            }
            _ => return Ok(()),
        }
        let watch = self.changes.begin(&mut self.recorder, &self.cancel).await?;
        if let Effect::Write(places) = effect {
            let paths = places.iter().filter_map(|place| {
                if let Place::Workspace(path) = place {
                    Some(context.workspace.root().join(path))
                } else {
                    None
                }
            });
            paths.filter(|path| !path.exists()).for_each(|path| secrets.release(&path));
        } else {
            // The user may have saved a `.env` since the turn began.
            self.site
                .sandbox
                .hide(secrets.newcomers().into_iter().filter(|path| watch.shifts.is_foreign(path)));
        }
        Ok(watch.prepare(effect, &mut self.recorder)?)
    }

    pub(crate) fn tell_of_servers(&mut self) {
        for news in self.team.servers.iter().flat_map(|server| server.take_news()) {
            self.recorder.notice(news);
        }
    }

    pub(crate) fn rest(&mut self) {
        if let Some(watch) = self.changes.watch().filter(|_| !self.tools.context().has_jobs()) {
            watch.shifts.close();
        }
    }

    fn hash_of(&self, name: &str) -> Option<String> {
        let workspace = &self.tools.context().workspace;
        let Location::Inside(path) = workspace.locate(name).ok()? else { return None };
        Some(content_hash(&workspace.read(&path).ok()??))
    }

    /// After a kill in the middle of an edit, looks at the files and tells the model what happened,
    /// so that the edit is neither lost nor repeated.
    pub(crate) fn settle_interrupted_edit(&mut self) {
        let Some((call, writes)) = self.recorder.conversation.interrupted_edit() else { return };
        let workspace = &self.tools.context().workspace;
        for (name, _) in &writes {
            if let Ok(Location::Inside(path)) = workspace.locate(name) {
                workspace.tidy_after_kill(&path);
            }
        }
        let changed: Vec<&str> = writes
            .iter()
            .filter(|(name, before)| self.hash_of(name) != *before)
            .map(|(name, _)| &**name)
            .collect();
        let output = match changed.len() {
            0 => Output::error(NOT_RUN),
            all if all == writes.len() => Output {
                text: format!(
                    "The edit was applied to {}, just before the turn ended.",
                    changed.join(", ")
                ),
                ..Output::default()
            },
            _ => Output::error(format!(
                "This call was interrupted. It changed {}, and no other file.",
                changed.join(", ")
            )),
        };
        self.finish_call(&call, String::new(), output);
    }

    pub(crate) fn follow_up(&mut self, effect: &Effect, output: &mut Output) {
        match effect {
            Effect::Run(run) => {
                self.ran_a_check |=
                    self.checks.iter().any(|check| check.is_run_by(&run.script.line))
            }
            Effect::Read(places) | Effect::Write(places) => {
                for place in places {
                    if let Place::Workspace(path) = place {
                        output.text += &self.instructor.on_the_way_to(path, &mut self.recorder);
                        if !output.is_error {
                            output.text += &self.standards_for(path);
                        }
                    }
                }
            }
            _ => {}
        }
    }

    /// Answers calls without running them.
    pub(crate) fn decline(&mut self, calls: &[ToolCall], reason: &str) {
        calls.iter().for_each(|call| self.finish_call(call, String::new(), Output::error(reason)));
    }

    pub(crate) fn finish_call(&mut self, call: &ToolCall, subject: String, output: Output) {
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
