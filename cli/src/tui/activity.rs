//! What is under way, as a fold over a job's events.

use std::collections::BTreeMap;

use savant_common::Event;
use savant_common::protocol::{FidId, Stage};
use savant_common::text::{headline, one_line};

use crate::render::{harmless, verb};

const ROLE_STEPS: usize = 3;

#[derive(Default)]
pub struct Activity {
    /// The rows of a reply that are still to settle.
    pub preview: Vec<String>,
    pub stage: Option<Stage>,
    pub fid: Option<FidId>,
    /// The Orchestrator's, or the harness's.
    pub own: Work,
    roles: BTreeMap<u32, Work>,
    /// A word for what the model is doing.
    pub state: &'static str,
    /// The transcript ends in words, which a step is set apart from.
    pub follows_words: bool,
}

#[derive(Default)]
pub struct Work {
    pub role: String,
    /// Its FID's number, or what it was asked to do.
    pub subject: String,
    /// Its last few, oldest first.
    pub steps: Vec<String>,
    /// The last step has not ended.
    pub is_running: bool,
    /// The last lines of its command.
    pub output: Vec<String>,
}

impl Activity {
    /// A part of a goal has an Orchestrator of its own, which only waits unless it runs a check.
    pub fn at_work(&self) -> Vec<&Work> {
        self.roles.values().filter(|work| work.role != "orchestrator" || work.is_running).collect()
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Phase { fid, stage } => {
                (self.stage, self.fid) = (Some(*stage), fid.or(self.fid))
            }
            Event::Fid { id, .. } => drop(self.fid.get_or_insert(*id)),
            Event::AgentStarted { agent, role, fid, .. } => {
                self.roles.insert(
                    *agent,
                    Work {
                        role: harmless(role),
                        subject: fid.map(|fid| format!("{:03}", fid.number)).unwrap_or_default(),
                        ..Work::default()
                    },
                );
            }
            Event::Agent { agent, event, .. } => {
                self.roles.get_mut(agent).into_iter().for_each(|work| work.apply(event))
            }
            Event::AgentFinished { agent, .. } => drop(self.roles.remove(agent)),
            Event::Result(_) => *self = Self::default(),
            event => self.own.apply(event),
        }
        self.follows_words = match event {
            Event::Prompt(_) | Event::TextDelta { .. } => true,
            Event::ToolFinished { .. } | Event::AgentFinished { .. } | Event::Progress { .. } => {
                false
            }
            Event::Phase { fid: Some(_), .. } | Event::Notice { .. } => false,
            _ => self.follows_words,
        };
        self.state = match event {
            Event::Prompt(_) | Event::Note { .. } | Event::ToolFinished { .. } => {
                "waiting for the model"
            }
            Event::ReasoningDelta { .. } => "thinking",
            Event::TextDelta { .. } => "writing",
            Event::Retry { .. } => "trying again",
            Event::CheckStarted { .. } => "checking",
            Event::ExperimentStarted { .. } => "auditing",
            Event::ToolStarted { .. } | Event::AgentStarted { .. } => "working",
            _ => self.state,
        };
    }
}

impl Work {
    fn apply(&mut self, event: &Event) {
        let step = match event {
            Event::ToolStarted { tool, subject, .. } => format!("{} {subject}", verb(tool)),
            Event::CheckStarted { command, .. } => format!("Check {}", headline(command, 200)),
            Event::ExperimentStarted { variant } => format!("Try {variant}"),
            Event::Prompt(task) if self.subject.is_empty() => {
                self.subject = one_line(&harmless(&headline(&task.text, 200)));
                return;
            }
            Event::Output { text } => {
                self.output =
                    harmless(text).lines().map(|line| line.replace('\t', "    ")).collect();
                return;
            }
            Event::ToolFinished { .. } | Event::CheckFinished(_) | Event::Note { .. } => {
                (self.is_running, self.output) = Default::default();
                return;
            }
            _ => return,
        };
        self.steps.drain(..self.steps.len().saturating_sub(ROLE_STEPS - 1));
        self.steps.push(one_line(&harmless(&step)));
        (self.is_running, self.output) = (true, Vec::new());
    }
}
