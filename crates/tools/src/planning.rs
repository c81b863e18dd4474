//! `todo_list`, `sequentialthinking`, `must_pass` and `give_up`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use savant_echo::Effect;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Order, Output};

/// Keep a to-do list that the user sees, for work of many steps. Send the whole list each time.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TodoList {
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    text: String,
    status: Status,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    #[serde(alias = "completed")]
    Done,
}

/// End the turn because the task cannot be done honestly: something is missing, the request
/// contradicts itself, or a test is wrong. Far better than a change that only looks right.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GiveUp {
    /// What stands in the way, and what the user could do about it.
    reason: String,
}

impl Tool for TodoList {
    const NAME: &str = "todo_list";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        let with = |status| self.items.iter().filter(move |item| item.status == status);
        let current = with(Status::InProgress).chain(with(Status::Pending)).next();
        let summary = format!("{} of {} done", with(Status::Done).count(), self.items.len());
        let output = Output::new(format!("Noted: {summary}."), summary);
        let subject = current.map(|item| item.text.clone()).unwrap_or_default();
        Ok(Action::at_once(subject, Effect::None, output))
    }
}

impl Tool for GiveUp {
    const NAME: &str = "give_up";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        Ok(Action::ordering(
            String::new(),
            Effect::None,
            "The user has been told.",
            Order::GiveUp(self.reason),
        ))
    }
}

/// Name tests that the task is to make pass. The harness then requires that, even if they failed before.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MustPass {
    tests: Vec<String>,
}

impl Tool for MustPass {
    const NAME: &str = "must_pass";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        Ok(Action::ordering(
            self.tests.join(" "),
            Effect::None,
            "Noted.",
            Order::MustPass(self.tests),
        ))
    }
}

/// Reason in numbered thoughts, where a choice is hard. Several can go in one reply, before your report.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct SequentialThinking {
    thought: String,
    /// The number of an earlier thought that this one replaces.
    revises: Option<usize>,
    /// The number of an earlier thought from which this one tries another way.
    branches_from: Option<usize>,
}

impl Tool for SequentialThinking {
    const NAME: &str = "sequentialthinking";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        let known = 1..=context.thoughts.load(Relaxed);
        let links = [(self.revises, "in place of"), (self.branches_from, "branching from")];
        let mut relation = String::new();
        for (earlier, how) in links.into_iter().filter_map(|(number, how)| Some((number?, how))) {
            if !known.contains(&earlier) {
                return Err(format!("there is no thought {earlier}; you have had {}", known.end()));
            }
            relation += &format!(", {how} {earlier}");
        }
        let text = format!("thought {}{relation}", context.thoughts.fetch_add(1, Relaxed) + 1);
        Ok(Action::at_once(self.thought, Effect::None, Output::new(&text, &text)))
    }
}
