//! Sends each event to the conversation, the front end and the log.

use savant_common::Event;
use savant_store::{Log, StoreError};

use crate::{Conversation, Frontend};

pub(crate) struct Recorder<'a> {
    pub conversation: Conversation,
    pub frontend: &'a mut dyn Frontend,
    pub log: Log,
    unsaved: Vec<Event>,
}

impl<'a> Recorder<'a> {
    pub fn new(conversation: Conversation, log: Log, frontend: &'a mut dyn Frontend) -> Self {
        Self { conversation, frontend, log, unsaved: Vec::new() }
    }

    pub fn record(&mut self, event: Event) {
        self.frontend.event(&event);
        self.keep(event);
    }

    /// Records an event that the front end has had, or will have.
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
}
