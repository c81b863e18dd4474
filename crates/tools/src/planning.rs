//! `todo_list` and `give_up`.

use std::sync::Arc;

use savant_echo::Effect;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Output};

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
        Ok(Action::new(subject, Effect::None, |_| async { output }))
    }
}

impl Tool for GiveUp {
    const NAME: &str = "give_up";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        let output =
            Output { gave_up: Some(self.reason), ..Output::new("The user has been told.", "") };
        Ok(Action::new(String::new(), Effect::None, |_| async { output }))
    }
}
