//! Sends each event to its conversation, the front end and the log, with its secrets taken out.
//!
//! All roles of a turn share one log and one front end. A role's own events reach those wrapped in
//! [`Event::Agent`], which no other conversation takes in.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use savant_common::protocol::{FidId, Inquiry, Ruling};
use savant_common::redact::{Redactor, without_assigned_secrets};
use savant_common::text::some_of;
use savant_common::{Answer, Event, Outcome, Question, SessionId, Verdict};
use savant_store::{Log, StoreError};
use savant_workspace::Secrets;

use crate::{Conversation, Frontend};

pub(crate) struct Recorder<'a> {
    pub conversation: Conversation,
    pub session: SessionId,
    /// Its number and role. `None` for the Orchestrator's own.
    pub agent: Option<(u32, String)>,
    /// It works in a worktree, which undo must know nothing of.
    is_apart: bool,
    outlet: Arc<Outlet<'a>>,
}

struct Outlet<'a> {
    /// Held for as long as a question is open.
    frontend: tokio::sync::Mutex<&'a mut dyn Frontend>,
    /// What happened meanwhile.
    unshown: Mutex<Vec<Event>>,
    journal: Mutex<Journal>,
}

struct Journal {
    log: Log,
    redactor: Redactor,
    /// Until the redactor has learned what they hold.
    unlearned: Option<Arc<Secrets>>,
    unsaved: Vec<Event>,
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Recorder<'a> {
    pub fn new(
        conversation: Conversation,
        log: Log,
        frontend: &'a mut dyn Frontend,
        redactor: Redactor,
        secrets: Arc<Secrets>,
    ) -> Self {
        let session = log.id().clone();
        let journal =
            Journal { log, redactor, unlearned: Some(secrets), unsaved: Vec::new() }.into();
        let outlet =
            Outlet { frontend: frontend.into(), unshown: Mutex::default(), journal }.into();
        Self { conversation, session, agent: None, is_apart: false, outlet }
    }

    /// For a role, with an empty conversation.
    pub fn branch(&self, agent: u32, role: &str, moves_apart: bool) -> Self {
        Self {
            conversation: Conversation::default(),
            session: self.session.clone(),
            agent: Some((agent, role.into())),
            is_apart: self.is_apart || moves_apart,
            outlet: self.outlet.clone(),
        }
    }

    pub fn record(&mut self, mut event: Event) {
        // Finding them takes a walk, which the first request need not wait for: it holds no output.
        if matches!(event, Event::ToolFinished { .. } | Event::CheckFinished(_)) {
            self.learn_secrets();
        }
        self.journal().redactor.redact_event(&mut event);
        self.conversation.apply(&event);
        let event = self.wrap(event);
        self.outlet.show(&event);
        self.journal().unsaved.push(event);
    }

    /// For text that has not come by way of an event, before a model or a file gets it.
    pub fn redact(&mut self, text: &str) -> String {
        self.learn_secrets();
        self.journal().redactor.redact(text).into_owned()
    }

    /// For a lesson, a summary or a memory, which outlasts the conversation.
    pub fn redact_for_keeps(&mut self, text: &str) -> String {
        without_assigned_secrets(&self.redact(text))
    }

    /// Like [`Self::redact`], without waiting for the search for the project's secret files.
    pub fn redact_known(&self, text: &str) -> String {
        self.journal().redactor.redact(text).into_owned()
    }

    /// For output that is shown while it is printed.
    pub fn redactor(&mut self) -> Redactor {
        self.learn_secrets();
        self.journal().redactor.clone()
    }

    fn learn_secrets(&mut self) {
        let Some(secrets) = self.journal().unlearned.take() else { return };
        secrets.teach(&mut self.journal().redactor);
        let tracked: Vec<_> =
            secrets.tracked_exclusions().iter().map(|path| path.to_string_lossy()).collect();
        if !tracked.is_empty() {
            self.notice(format!("Git's history holds {}, which is excluded. No sandbox can hide that from `git show`.", some_of(&tracked, 5)));
        }
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        locked(&self.outlet.journal)
    }

    fn wrap(&self, event: Event) -> Event {
        let is_shared = match event {
            Event::Checkpoint(_) => !self.is_apart,
            Event::AgentStarted { .. } | Event::AgentFinished { .. } | Event::Fid { .. } => true,
            Event::Phase { fid, .. } | Event::Progress { fid, .. } => fid.is_some(),
            _ => false,
        };
        match self.agent.clone().filter(|_| !is_shared) {
            Some((agent, role)) => Event::Agent { agent, role, event: event.into() },
            None => event,
        }
    }

    /// Tells the front end alone.
    pub fn show(&self, event: Event) {
        self.outlet.show(&self.wrap(event));
    }

    /// Records an event that the front end has had.
    pub fn keep(&mut self, event: Event) {
        self.conversation.apply(&event);
        let event = self.wrap(event);
        self.journal().unsaved.push(event);
    }

    pub fn notice(&mut self, text: impl Into<String>) {
        self.record(Event::Notice { text: text.into() });
    }

    pub async fn ask(&self, question: &Question) -> Answer {
        self.outlet.attend().await.ask(question).await
    }

    pub async fn rule_on_plan(&self, fid: FidId) -> Ruling {
        self.outlet.attend().await.rule_on_plan(fid).await
    }

    pub async fn interview(&self, inquiry: &Inquiry) -> Option<String> {
        self.outlet.attend().await.interview(inquiry).await
    }

    /// Call it before anything that cannot be taken back: a request, an edit or a command.
    pub fn save(&mut self) -> Result<(), StoreError> {
        let Journal { log, unsaved, .. } = &mut *self.journal();
        if !unsaved.is_empty() {
            log.append(unsaved)?;
            unsaved.clear();
        }
        Ok(())
    }

    /// Saves the turn's last event and only then announces it, as an error if it was not saved.
    /// The outcome of work that started no turn is only announced.
    pub fn conclude(&mut self, mut outcome: Outcome, is_turn: bool) -> Outcome {
        self.journal().redactor.redact_outcome(&mut outcome);
        if is_turn {
            self.keep(Event::Result(outcome.clone()));
        }
        if let Err(error) = self.save() {
            outcome = Outcome { verdict: Verdict::Error, reason: error.to_string(), ..outcome };
        }
        self.show(Event::Result(outcome.clone()));
        outcome
    }
}

impl<'a> Outlet<'a> {
    fn show(&self, event: &Event) {
        match self.frontend.try_lock() {
            Ok(mut frontend) => {
                self.catch_up(*frontend);
                frontend.event(event);
            }
            // It would be stale by the time that the question is answered.
            Err(_) if matches!(event.inner(), Event::Output { .. }) => {}
            Err(_) => locked(&self.unshown).push(event.clone()),
        }
    }

    /// Waits until no other question is open.
    async fn attend(&self) -> tokio::sync::MutexGuard<'_, &'a mut dyn Frontend> {
        let mut frontend = self.frontend.lock().await;
        self.catch_up(*frontend);
        frontend
    }

    fn catch_up(&self, frontend: &mut dyn Frontend) {
        let unshown = std::mem::take(&mut *locked(&self.unshown));
        unshown.iter().for_each(|event| frontend.event(event));
    }
}
