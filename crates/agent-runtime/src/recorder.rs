//! Sends each event to the conversation, the front end and the log, with its secrets taken out.

use std::sync::Arc;

use savant_common::redact::Redactor;
use savant_common::text::some_of;
use savant_common::{Event, Outcome, Verdict};
use savant_store::{Log, StoreError};
use savant_workspace::Secrets;

use crate::{Conversation, Frontend};

pub(crate) struct Recorder<'a> {
    pub conversation: Conversation,
    pub frontend: &'a mut dyn Frontend,
    pub log: Log,
    redactor: Redactor,
    /// Until the redactor has learned what they hold.
    unlearned: Option<Arc<Secrets>>,
    unsaved: Vec<Event>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        conversation: Conversation,
        log: Log,
        frontend: &'a mut dyn Frontend,
        redactor: Redactor,
        secrets: Arc<Secrets>,
    ) -> Self {
        Self {
            conversation,
            frontend,
            log,
            redactor,
            unlearned: Some(secrets),
            unsaved: Vec::new(),
        }
    }

    pub fn record(&mut self, mut event: Event) {
        // Finding them takes a walk, which the first request need not wait for: it holds no output.
        let holds_output = matches!(event, Event::ToolFinished { .. } | Event::CheckFinished(_));
        if let Some(secrets) = self.unlearned.take_if(|_| holds_output) {
            secrets.teach(&mut self.redactor);
            let tracked: Vec<_> =
                secrets.tracked_exclusions().iter().map(|path| path.to_string_lossy()).collect();
            if !tracked.is_empty() {
                self.notice(format!("Git's history holds {}, which is excluded. No sandbox can hide that from `git show`.", some_of(&tracked, 5)));
            }
        }
        self.redactor.redact_event(&mut event);
        self.frontend.event(&event);
        self.keep(event);
    }

    /// Records an event that the front end has had.
    pub fn keep(&mut self, event: Event) {
        self.conversation.apply(&event);
        self.unsaved.push(event);
    }

    pub fn notice(&mut self, text: impl Into<String>) {
        self.record(Event::Notice { text: text.into() });
    }

    /// Call it before anything that cannot be taken back: a request, an edit or a command.
    pub fn save(&mut self) -> Result<(), StoreError> {
        if !self.unsaved.is_empty() {
            self.log.append(&self.unsaved)?;
            self.unsaved.clear();
        }
        Ok(())
    }

    /// Saves the turn's last event and only then announces it, as an error if it was not saved.
    pub fn conclude(&mut self, mut outcome: Outcome) -> Outcome {
        self.redactor.redact_outcome(&mut outcome);
        self.keep(Event::Result(outcome.clone()));
        if let Err(error) = self.save() {
            outcome = Outcome { verdict: Verdict::Error, reason: error.to_string(), ..outcome };
        }
        self.frontend.event(&Event::Result(outcome.clone()));
        outcome
    }
}
