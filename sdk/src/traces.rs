//! Reads conversations back: the list of them, their events, and what they cost.

use savant_agent_runtime::{live_events, unrewound};
use savant_agents::ORCHESTRATOR;

use savant_common::{Event, ModelId, SessionId, SessionSummary, Usage};
use savant_store::{Store, Topic};

use crate::undo::check_turn;
use crate::{Error, Resume, SavantClient};

/// One request to a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Spent {
    /// Since the Unix epoch.
    pub at_ms: i64,
    pub role: String,
    pub model: ModelId,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
}

impl Spent {
    /// `None` unless `event` is the end of a request.
    pub fn of(at_ms: i64, event: Event) -> Option<Self> {
        let (asker, event) = match event {
            Event::Agent { role, event, .. } => (role, *event),
            event => (ORCHESTRATOR.into(), event),
        };
        let (role, model, usage, cost_usd) = match event {
            Event::Reply(reply) => (asker, reply.model, reply.usage, reply.cost_usd),
            Event::SideRequest { role, model, usage, cost_usd } => (role, model, usage, cost_usd),
            _ => return None,
        };
        Some(Self { at_ms, role, model, usage, cost_usd })
    }
}

impl SavantClient {
    /// This project's conversations, or with `everywhere` all of them, newest first.
    pub fn sessions(&self, everywhere: bool) -> Result<Vec<SessionSummary>, Error> {
        Ok(Store::open(&self.home)?.sessions((!everywhere).then_some(&self.root))?)
    }

    /// A conversation's whole log, each event with its time in milliseconds since the Unix epoch.
    pub fn events(&self, session: &Resume) -> Result<Vec<(i64, Event)>, Error> {
        let store = Store::open(&self.home)?;
        let history = store.history(&self.session_id(&store, session)?)?;
        // The log holds a model's own words as they were, and they are about to leave it.
        let redactor = self.redactor();
        let redacted = history.events.into_iter().map(|mut event| {
            redactor.redact_for_export(&mut event);
            event
        });
        Ok(history.times_ms.into_iter().zip(redacted).collect())
    }

    /// The events that no rewind has taken back, as the operator saw them.
    pub fn history(&self, session: &Resume) -> Result<Vec<(i64, Event)>, Error> {
        let store = Store::open(&self.home)?;
        let history = store.history(&self.session_id(&store, session)?)?;
        Ok(unrewound(history.times_ms.into_iter().zip(history.events), |(_, event)| event))
    }

    /// Starts a new conversation from another, up to the end of `turn` or whole. No file changes.
    pub fn fork(&self, session: &Resume, turn: Option<u32>) -> Result<SessionId, Error> {
        let store = Store::open(&self.home)?;
        let mut events = store.history(&self.session_id(&store, session)?)?.events;
        if let Some(turn) = turn {
            check_turn(&events, turn)?;
            events.push(Event::Rewound { turn });
        }
        // What the turns did to the files is undone through the conversation that did it.
        let inherited =
            live_events(&events).into_iter().filter(|event| !matches!(event, Event::Checkpoint(_)));
        Ok(store.fork(&inherited.cloned().collect::<Vec<_>>())?)
    }

    /// Every request made from this project, or with `everywhere` from any, oldest first.
    pub fn usage(&self, everywhere: bool) -> Result<Vec<Spent>, Error> {
        let (store, mut requests, own) =
            (Store::open(&self.home)?, Vec::new(), self.journal().0.own);
        // The Scribe's reviews are kept under the project's folder in Savant's.
        let places = if everywhere { vec![None] } else { vec![Some(&*self.root), Some(&*own)] };
        for place in places {
            store.visit(Topic::Spending, place, |_, at_ms, event| {
                requests.extend(Spent::of(at_ms, event))
            })?;
        }
        requests.sort_by_key(|spent| spent.at_ms);
        Ok(requests)
    }
}
