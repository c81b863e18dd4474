//! One role at work, from its set-up to its last event. It owns the clocks, sockets and processes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use savant_agents::{ORCHESTRATOR, Role, Roster};
use savant_audit::{Check, Trial};
use savant_common::protocol::{FidId, Stage};
use savant_common::redact::Redactor;
use savant_common::settings::{EditFormat, Hook, HookEvent, Limits};
use savant_common::text::some_of;
use savant_common::{Event, Mode, Outcome, ToolCall, UserMessage, Verdict};
use savant_echo::Policy;
use savant_llm_providers::{Client, Model};
use savant_store::{Log, Pulse};
use savant_tools::Toolbox;
use savant_web::Web;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::briefing::{self, Instructor};
use crate::changes::Changes;
use crate::compaction::Compactions;
use crate::learning::Trail;
use crate::machine::Input;
use crate::partial::Sample;
use crate::recorder::Recorder;
use crate::roles::{Duty, equip};
use crate::team::Team;
use crate::{
    Assignment, Conversation, Frontend, Halt, Learning, Records, Relocate, Site, Standards,
    Steering,
};

/// Everything that a turn works with.
pub struct Setup {
    pub assignment: Assignment,
    pub conversation: Conversation,
    pub log: Log,
    pub client: Client,
    pub roster: Roster,
    /// For the roles that do not use `client`'s, by a role's name or tier.
    pub models: BTreeMap<String, Model>,
    pub site: Site,
    pub relocate: Relocate,
    pub web: Web,
    pub redactor: Redactor,
    pub policy: Policy,
    /// Savant's own folder, as a canonical path.
    pub home: PathBuf,
    pub standards: Standards,
    pub hooks: Vec<Hook>,
    pub learning: Learning,
    pub servers: Vec<Arc<savant_mcp::Server>>,
    pub limits: Limits,
    /// A person is watching, and waiting.
    pub is_interactive: bool,
    /// What the operator should hear first.
    pub notices: Vec<String>,
    /// What the model should hear before the prompt.
    pub background: String,
    pub cancel: CancellationToken,
    pub steering: Steering,
}

/// One role at work: the Orchestrator, or one that it has started.
pub(crate) struct Turn<'a> {
    pub team: Arc<Team>,
    pub site: Arc<Site>,
    pub role: Arc<Role>,
    pub recorder: Recorder<'a>,
    pub client: Client,
    pub tools: Toolbox,
    pub policy: Policy,
    /// A role that writes holds the Orchestrator's while it works.
    pub changes: Changes,
    pub instructor: Instructor,
    pub standards: Standards,
    pub format: EditFormat,
    pub cancel: CancellationToken,
    pub duty: Duty,
    pub fid: Option<FidId>,

    pub task: String,
    background: String,
    pub checks: Vec<Check>,
    pub trials: Vec<Trial>,
    /// A person is waiting, and the checks are slow.
    pub is_hurried: bool,
    /// What stands in for `trials`, while the audit is partial.
    pub sample: Option<Sample>,
    /// The last audit.
    pub audited: Option<Outcome>,
    /// Whether the model or the harness has run a check in this turn.
    pub ran_a_check: bool,
    /// Of the last reply's calls.
    pub last_errors: Vec<String>,
    /// How many background jobs were ended for the last judgement.
    pub stopped_jobs: usize,
    pub compactions: Compactions,
    pub trail: Trail,
}

/// Runs one turn. Whatever happens, its last event is the outcome that it returns.
pub async fn run(mut setup: Setup, prompt: UserMessage, frontend: &mut dyn Frontend) -> Outcome {
    let (interrupt, notices) = (setup.cancel.clone(), std::mem::take(&mut setup.notices));
    let (assignment, pulse) = (std::mem::take(&mut setup.assignment), setup.log.pulse());
    let background = std::mem::take(&mut setup.background);
    let mut turn = Turn::lead(setup, frontend);
    turn.background = background;
    let (session, number) = (turn.recorder.session.clone(), turn.recorder.conversation.turns + 1);
    let span = tracing::info_span!("turn", %session, number);
    let (clock, seconds) = (turn.cancel.clone(), turn.team.limits.seconds);
    let mut timers = JoinSet::new();
    timers.spawn(async move {
        tokio::time::sleep(seconds.map_or(Duration::MAX, Duration::from_secs)).await;
        clock.cancel();
    });
    timers.spawn(async move {
        loop {
            tokio::time::sleep(Pulse::PERIOD).await;
            pulse.beat();
        }
    });
    let (is_upkeep, is_study) =
        (assignment.is_upkeep(), matches!(assignment, Assignment::Study(_)));
    let outcome = match turn.attend(assignment, prompt, notices).instrument(span.clone()).await {
        Ok(outcome) => outcome,
        Err(Halt::Interrupted) if !interrupt.is_cancelled() => {
            turn.unjudged(Halt::over_budget(format!("{} s", seconds.unwrap_or(0)), "seconds")).await
        }
        Err(halt) => turn.unjudged(halt).await,
    };
    let mut outcome = Outcome { session: Some(session), fid: turn.fid, ..outcome };
    if is_upkeep {
        outcome.reason += &turn.missing_approvals();
        outcome.spending = turn.team.tally().spending;
        let is_turn = turn.recorder.conversation.turns == number;
        if is_turn && !is_study {
            turn.take_stock().await;
        }
        return turn.recorder.conclude(outcome, is_turn);
    }
    turn.close(outcome).instrument(span).await
}

impl<'a> Turn<'a> {
    fn lead(setup: Setup, frontend: &'a mut dyn Frontend) -> Self {
        let Setup { conversation, site, mut policy, home, limits, .. } = setup;
        policy.approved.extend(conversation.approved.iter().cloned());
        let team = Team {
            records: Records::new(site.workspace.root(), &home),
            slots: Semaphore::new(limits.agents_at_once.clamp(1, 1_000) as usize),
            web: setup.web.into(),
            tally: Default::default(),
            roster: setup.roster,
            models: setup.models,
            hooks: setup.hooks,
            learning: setup.learning,
            servers: setup.servers,
            turn: conversation.turns + 1,
            steering: setup.steering,
            relocate: setup.relocate,
            is_interactive: setup.is_interactive,
            home,
            limits,
        };
        let role = team.roster.get(ORCHESTRATOR).expect("every roster has the ten roles").clone();
        let recorder =
            Recorder::new(conversation, setup.log, frontend, setup.redactor, site.secrets.clone());
        let mut turn = Self::new(
            (team.into(), site.into(), role),
            recorder,
            setup.client,
            policy,
            setup.standards,
        );
        (turn.format, turn.cancel) = (turn.client.model().edit_format, setup.cancel.child_token());
        turn
    }

    pub(crate) fn new(
        (team, site, role): (Arc<Team>, Arc<Site>, Arc<Role>),
        recorder: Recorder<'a>,
        client: Client,
        policy: Policy,
        standards: Standards,
    ) -> Self {
        let (checks, folders) =
            (standards.checks(&site), site.workspace.folders().map(Into::into).collect());
        Self {
            tools: equip((&team, &site, &role), &recorder, &client, &policy, &checks),
            changes: Changes::new(folders, team.home.clone(), site.secrets.clone()),
            instructor: Instructor::new(site.workspace.root(), site.secrets.clone()),
            format: EditFormat::Tools,
            cancel: CancellationToken::new(),
            duty: Duty::default(),
            fid: None,
            task: String::new(),
            background: String::new(),
            trials: Vec::new(),
            is_hurried: false,
            sample: None,
            audited: None,
            ran_a_check: false,
            last_errors: Vec::new(),
            stopped_jobs: 0,
            compactions: Compactions::default(),
            trail: Trail::after(recorder.conversation.failed.clone()),
            team,
            site,
            role,
            recorder,
            client,
            policy,
            standards,
            checks,
        }
    }

    async fn attend(
        &mut self,
        assignment: Assignment,
        prompt: UserMessage,
        notices: Vec<String>,
    ) -> Result<Outcome, Halt> {
        match assignment {
            Assignment::Verify => return Box::pin(self.verify_change(notices)).await,
            Assignment::Compact => return Box::pin(self.compact_now(&prompt.text)).await,
            Assignment::Study(study) => return Box::pin(self.study(*study, prompt.text)).await,
            _ => self.open(prompt, notices).await?,
        }
        match assignment {
            Assignment::Change(commission) => Box::pin(self.run_loop(commission, "")).await,
            Assignment::Review(audited) => Box::pin(self.review_alone(*audited)).await,
            // A model with no tools cannot ask for the loop.
            _ if self.format == EditFormat::WholeFiles && self.policy.mode == Mode::Strict => {
                Box::pin(self.run_loop(Default::default(), "")).await
            }
            _ => self.converse().await,
        }
    }

    /// Asks the model, and gives what came of it with the calls to run.
    pub(crate) async fn next_reply(&mut self) -> Result<(Input, Vec<ToolCall>), Halt> {
        let reply = self.ask().await?;
        let (input, calls) = self.interpret(&reply);
        self.recorder.record(Event::Reply(reply));
        if !self.is_crowded() {
            self.compactions.in_a_row = 0;
        }
        if input != Input::Called {
            self.decline(&calls, "This call was not run, because the reply was cut off.");
        }
        Ok((input, calls))
    }

    /// What the output of a running command must pass through, if anyone is there to see it.
    pub(crate) fn live_redactor(&mut self) -> Option<Redactor> {
        self.team.is_interactive.then(|| self.recorder.redactor())
    }

    pub(crate) fn enter(&mut self, stage: Stage) {
        if std::mem::replace(&mut self.duty.shown, stage.phase) != stage.phase || self.fid.is_some()
        {
            self.recorder.record(Event::Phase { fid: self.fid, stage });
        }
    }

    /// Starts the turn in the log.
    pub(crate) fn start(&mut self, mode: Mode, notices: Vec<String>) {
        self.start_in(self.site.workspace.root().to_owned(), mode, notices);
    }

    pub(crate) fn start_in(&mut self, workspace: PathBuf, mode: Mode, notices: Vec<String>) {
        self.settle_interrupted_edit();
        let (session, model) = (self.recorder.session.clone(), self.client.model().id.clone());

        self.recorder.record(Event::TurnStarted {
            session,
            turn: self.recorder.conversation.turns + 1,
            workspace,
            model,
            mode,
        });
        notices.into_iter().for_each(|notice| self.recorder.notice(notice));
        self.share_loopback();
    }

    async fn open(&mut self, prompt: UserMessage, notices: Vec<String>) -> Result<(), Halt> {
        let Conversation { turns, mode: last_mode, .. } = self.recorder.conversation;
        let mode = self.policy.mode;
        self.start(mode, notices);
        let source = if turns == 0 { "startup" } else { "resume" };
        let started =
            self.hooks(HookEvent::SessionStart, None, || json!({ "source": source })).await;
        started.objection.map_or(Ok(()), |objection| {
            Err(Halt::Stopped(format!("Nothing was done, because {objection}")))
        })?;
        let mut news = started.context + &self.background + briefing::mode_change(last_mode, mode);
        match &self.recorder.conversation.preamble {
            Some(preamble) if preamble.edit_format == self.format => {
                news += &self.instructor.for_workspace(&mut self.recorder, false);
                news += &self.news_of_teachings();
            }
            _ => self.write_preamble(),
        }
        if !self.standards.targets.is_empty() {
            self.recorder.record(Event::MustPass { tests: self.standards.targets.clone() });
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
        Ok(())
    }

    /// Adds the operator's words to the conversation after any `news`, unless a hook objects.
    pub(crate) async fn submit(&mut self, prompt: UserMessage, news: String) -> Option<String> {
        let said = self
            .hooks(HookEvent::UserPromptSubmit, None, || json!({ "prompt": prompt.text }))
            .await;
        // A prompt that a hook refuses must not reach a provider's embeddings either.
        let memories = if said.objection.is_none() {
            Box::pin(self.memories_for(&prompt.text)).await
        } else {
            String::new()
        };
        let text = (news + &memories + "\n" + &said.context).trim().to_owned();
        if !text.is_empty() {
            self.recorder.record(Event::Note { text });
        }
        match said.objection {
            Some(_) => {}
            None if self.recorder.agent.is_none() => {
                Box::pin(self.record_with_mentions(prompt)).await
            }
            None => self.recorder.record(Event::Prompt(prompt)),
        }
        said.objection
    }

    pub(crate) fn write_preamble(&mut self) {
        let instructions = match self.policy.seat.rights.read {
            true => self.instructor.for_workspace(&mut self.recorder, true),
            false => String::new(),
        };
        self.recorder.record(Event::Preamble(self.preamble(&instructions)));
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
        if !self.team.tally().missing.is_empty()
            && self.fid.is_none()
            && outcome.verdict == Verdict::Unchanged
        {
            (outcome.verdict, outcome.reason) =
                (Verdict::Stopped, "An approval was missing, and no file changed.".into());
        }
        if outcome.verdict != Verdict::Verified {
            outcome.reason += &self.missing_approvals();
        }
        outcome.spending = self.team.tally().spending;
        self.tell_of_servers();
        Box::pin(self.take_stock()).await;
        self.hooks(HookEvent::SessionEnd, None, || json!({ "verdict": outcome.verdict })).await;
        self.recorder.conclude(outcome, true)
    }
}
