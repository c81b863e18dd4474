//! Starts a role in a context of its own, and runs it to its typed report.

use std::path::PathBuf;

use futures_util::future::BoxFuture;
use savant_agents::Role;
use savant_audit::Check;
use savant_common::protocol::{Ending, Phase, Stage};
use savant_common::settings::{HookEvent, Limits};
use savant_common::text::{count, decode, headline};
use savant_common::{CheckKind, Event, Mode, Outcome, ToolCall, ToolSpec, Verdict};
use savant_echo::reports::{Point, Report};
use savant_echo::{Place, Policy, Seat};
use savant_llm_providers::Client;
use savant_tools::{Context, Output, Toolbox};
use savant_workspace::{Editor, Location};
use serde_json::json;

use crate::changes::Watch;
use crate::machine::{Feedback, Input, Machine, Step};
use crate::recorder::Recorder;
use crate::team::Team;
use crate::turn::Turn;
use crate::{Halt, Site};

const REPORT: &str = "report";
const MAX_REFUSED_REPORTS: u32 = 4;
const MAX_REPORT_BYTES: usize = 256 << 10;
const NO_REPORT: &str = "Nothing has been handed back. Call `report`.";

/// What is wrong with a report, beyond its shape and its places.
pub(crate) type Vetting<'v, T> = &'v (dyn Fn(&T) -> Result<(), String> + Sync);

/// What a role knows of its own work.
#[derive(Default)]
pub(crate) struct Duty {
    /// How many roles stand between it and the Orchestrator, itself included.
    pub depth: u32,
    pub report: Option<ToolSpec>,
    /// What it may cite besides files, each with its number of lines.
    pub exhibits: Vec<(String, usize)>,
    /// The files that its last piece of work changed.
    pub changed: Vec<String>,
    /// How many of the operator's messages it has had.
    pub heard: usize,
    /// It has tried to write, where it may not.
    pub was_barred: bool,
    /// The operator has just been asked about a call, and has not allowed it.
    pub was_denied: bool,
    /// The phase that the front end was last told of.
    pub shown: Phase,
}

/// A role that may not write gets a sandbox that cannot, and that sees the files as they are now.
pub(crate) fn equip(
    (team, site, role): (&Team, &Site, &Role),
    recorder: &Recorder,
    client: &Client,
    policy: &Policy,
    checks: &[Check],
) -> Toolbox {
    let sandbox =
        match policy.may_write() || policy.mode == Mode::Analyze && recorder.agent.is_none() {
            true => site.sandbox.clone(),
            false => site.sandbox.for_reading(policy.seat.rights.write).into(),
        };
    let editor = Editor::new(site.workspace.clone(), recorder.conversation.seen.values().cloned());
    let context = Context::new(
        site.workspace.clone(),
        editor,
        sandbox,
        site.secrets.clone(),
        team.home.clone(),
        team.web.clone(),
        client.model().context_tokens,
    );
    let granted = checks.iter().filter(|check| check.kind != CheckKind::Acceptance);
    let granted = granted.map(|check| check.command.clone()).collect();
    let context =
        context.granting(site.grants.clone(), granted).hiding(team.learning.skills.quarantines());
    Toolbox::new(context, &role.tools, &role.rare_tools, &team.servers)
}

impl<'a> Turn<'a> {
    /// The role `name`, with no more rights than this one has.
    pub(crate) fn recruit(&self, name: &str, stage: Stage) -> Result<Self, Halt> {
        let role = self
            .team
            .roster
            .get(name)
            .ok_or(Halt::Stopped(format!("There is no role `{name}`.")))?
            .clone();
        let seat = Seat {
            role: role.name.clone(),
            rights: role.rights().within(self.policy.seat.rights),
            phases: role.phases.clone(),
            stage,
            licence: None,
        };
        let client = match self.team.models.get(&role.name).or(self.team.models.get(&role.tier)) {
            Some(model) => Client::new(vec![model.clone()], self.team.limits.retries),
            None => self.client.sibling(),
        };
        let recorder = self.recorder.branch(self.team.enlist()?, &role.name, false);
        let (parts, policy) =
            ((self.team.clone(), self.site.clone(), role), Policy { seat, ..self.policy.clone() });
        let mut agent = Self::new(parts, recorder, client, policy, self.standards.clone());
        (agent.cancel, agent.fid, agent.duty.depth) =
            (self.cancel.clone(), self.fid, self.duty.depth + 1);
        Ok(agent)
    }

    /// Has `agent` do a piece of work. One that writes holds this turn's watch on the files meanwhile.
    pub(crate) async fn assign<T: Report>(
        &mut self,
        agent: &mut Self,
        task: &str,
        vet: Vetting<'_, T>,
    ) -> Result<T, Halt> {
        if !agent.policy.may_write() {
            return agent.perform(task, vet).await;
        }
        self.watch().await?;
        std::mem::swap(&mut self.changes, &mut agent.changes);
        let result = agent.perform(task, vet).await;
        std::mem::swap(&mut self.changes, &mut agent.changes);
        result
    }

    /// However it ends, nothing that it started is left running, and what it changed is known.
    pub(crate) fn perform<'s, T: Report + 's>(
        &'s mut self,
        task: &'s str,
        vet: Vetting<'s, T>,
    ) -> BoxFuture<'s, Result<T, Halt>> {
        Box::pin(async move {
            self.sign_on();
            self.tools = equip(
                (&self.team, &self.site, &self.role),
                &self.recorder,
                &self.client,
                &self.policy,
                &self.checks,
            );
            let before = self.changes.watch().map(Watch::own_work).transpose()?;
            let result = self.work(task, vet).await;
            self.tools.context().stop_jobs().await;
            self.rest();
            if let Some((watch, before)) = self.changes.watch().zip(before) {
                let after = watch.own_work()?;
                let mut paths = watch.snapshots().differing(&before, &after)?;
                let is_users = |path: &PathBuf| {
                    watch.shifts.is_foreign(&self.site.workspace.root().join(path))
                };
                paths.retain(|path| !is_users(path));
                self.duty.changed = paths.iter().map(|path| path.display().to_string()).collect();
            }
            let (role, ending) =
                (self.role.name.clone(), self.sign_off(result.as_ref().map(T::headline)));
            self.hooks(HookEvent::SubagentStop, Some(&role), || json!({ "ending": ending })).await;
            result.map_err(|halt| match halt {
                Halt::Stopped(cause) => {
                    Halt::Stopped(format!("The {role} gave no report. {cause}"))
                }
                halt => halt,
            })
        })
    }

    pub(crate) fn sign_on(&mut self) {
        let (agent, role) = self.recorder.agent.clone().unwrap_or_default();
        let (model, fid) = (self.client.model().id.clone(), self.fid);
        self.recorder.record(Event::AgentStarted { agent, role, model, fid });
    }

    pub(crate) fn sign_off(&mut self, result: Result<String, &Halt>) -> Ending {
        let (agent, role) = self.recorder.agent.clone().unwrap_or_default();
        let (ending, summary) = result.map_or_else(
            |halt| (halt.ending(), halt.to_string()),
            |summary| (Ending::Reported, summary),
        );
        let (summary, changed) = (headline(&summary, 300).into(), self.duty.changed.clone());
        self.recorder.record(Event::AgentFinished { agent, role, ending, summary, changed });
        ending
    }

    async fn work<T: Report>(&mut self, task: &str, vet: Vetting<'_, T>) -> Result<T, Halt> {
        let role = self.role.name.clone();
        let started =
            self.hooks(HookEvent::SubagentStart, Some(&role), || json!({ "prompt": task })).await;
        if let Some(objection) = started.objection {
            return Err(Halt::Stopped(format!("It was not started, because {objection}")));
        }
        if self.duty.report.replace(savant_tools::spec::<T>(REPORT)).is_none() {
            self.write_preamble();
        }
        let task = self.recorder.redact(task);
        let memories = self.memories_for(&task).await;
        let text = self.recorder.redact(&started.context) + &task + &memories;
        self.recorder.record(Event::Prompt(text.into()));
        let steps = self.team.limits.role_steps;
        let mut machine =
            Machine::new(Limits { steps, repairs: 1, ..self.team.limits }, self.format);
        let (mut step, mut calls, mut refused) = (Step::Ask(None), Vec::new(), 0);
        loop {
            let input = match step {
                Step::Ask(feedback) => {
                    match feedback {
                        Some(Feedback::ChecksFailed) => {
                            self.recorder.record(Event::Note { text: NO_REPORT.into() })
                        }
                        Some(feedback) => {
                            self.tell(feedback, &Outcome::new(Verdict::Unchanged, ""), 0)
                        }
                        None => {}
                    }
                    let input;
                    (input, calls) = self.next_reply().await?;
                    input
                }
                Step::RunCalls => {
                    let reports: Vec<_> =
                        calls.extract_if(.., |call| call.name == REPORT).collect();
                    let batch = self.run_calls(&calls).await?;
                    let is_clear = batch.failures.is_empty() && batch.ending.is_none();
                    match self.take_report(&reports, is_clear, vet) {
                        Some(Ok(report)) => return Ok(report),
                        Some(Err(flaw)) if refused + 1 == MAX_REFUSED_REPORTS => {
                            // The rest is the report's schema, which is for the model.
                            let flaw = headline(&flaw, 300);
                            return Err(Halt::Stopped(format!(
                                "Each was refused, the last because {flaw}."
                            )));
                        }
                        Some(Err(_)) => refused += 1,
                        None => {}
                    }
                    Input::CallsRan(batch)
                }
                Step::Judge => Input::Judged { failed: true },
                Step::OutOfSteps => {
                    return Err(Halt::Stopped(format!(
                        "It reached its limit of {steps} steps, `limits.role_steps`."
                    )));
                }
                Step::Stop(reason) => return Err(Halt::Stopped(reason)),
                Step::Finish | Step::HandOver { .. } => {
                    let words = self.recorder.conversation.last_words();
                    return Err(Halt::Stopped(format!("It only said: {}", headline(&words, 300))));
                }
            };
            step = machine.step(input);
        }
    }

    /// Answers each of `calls`. `is_clear` says that the other calls of their reply succeeded.
    fn take_report<T: Report>(
        &mut self,
        calls: &[ToolCall],
        is_clear: bool,
        vet: Vetting<T>,
    ) -> Option<Result<T, String>> {
        let result = match calls {
            [] => return None,
            _ if !is_clear => {
                Err("another call in this reply failed; see to that, and report again".into())
            }
            [call] if call.arguments.len() > MAX_REPORT_BYTES => {
                Err(format!("it is longer than {} KiB", MAX_REPORT_BYTES >> 10))
            }
            [call] => savant_tools::parse::<T>(&call.arguments).and_then(|report| {
                report.places().into_iter().try_for_each(|place| self.check_place(place))?;
                vet(&report).map(|()| report)
            }),
            _ => Err("make one report, with everything in it".into()),
        };
        for call in calls {
            let output = result.as_ref().map_or_else(
                |flaw| Output::error(format!("Not accepted: {flaw}")),
                |_| Output::new("Received.", ""),
            );
            self.finish_call(call, String::new(), output);
        }
        Some(result)
    }

    fn check_place(&self, place: &str) -> Result<(), String> {
        let (file, _, last) = Point::locate(place)
            .ok_or_else(|| format!("`{place}` is not of the form `path:line`"))?;
        let on_disk = || {
            let location = self.tools.context().locate(file).ok()?;
            let (Place::Workspace(_), Location::Inside(path)) =
                (self.tools.context().place(&location), location)
            else {
                return None;
            };
            Some(decode(&self.site.workspace.read(&path).ok()??).lines().count().max(1))
        };
        let exhibit =
            self.duty.exhibits.iter().find(|(name, _)| name == file).map(|(_, lines)| *lines);
        match exhibit.max(on_disk()) {
            Some(lines) if last as usize <= lines => Ok(()),
            Some(lines) => {
                Err(format!("`{place}` does not exist: {file} has {}", count(lines, "line")))
            }
            None => Err(format!(
                "`{place}` does not exist: there is no such file; cite the nearest place that does"
            )),
        }
    }
}

impl Halt {
    pub(crate) fn ending(&self) -> Ending {
        match self {
            Self::Stopped(_) | Self::OverBudget(_) | Self::Interrupted => Ending::Incomplete,
            _ => Ending::Failed,
        }
    }
}

pub(crate) fn any<T>(_: &T) -> Result<(), String> {
    Ok(())
}
