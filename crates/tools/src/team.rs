//! `ask_user`, `delegate` and `start_loop`, which the loop itself carries out.

use std::sync::Arc;

use savant_common::protocol::Inquiry;
use savant_echo::Effect;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Order};

/// Ask the user, only where the answer changes what you do and you cannot find it out.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct AskUser {
    #[serde(flatten)]
    inquiry: Inquiry,
}

/// Hand a task to a role with a context of its own, and get its report. Worth it only for wide
/// searches and for the web. Several in one reply run in parallel.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Delegate {
    role: String,
    /// All that it needs to know: it sees nothing of this conversation.
    task: String,
}

/// Hand the user's request to the full loop, which plans, reviews, gets approval, builds and ends the
/// turn. Only when the user or the harness asks for it, or the work is too large to do well yourself.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StartLoop {
    /// What you know that the user's words leave out.
    context: Option<String>,
    /// An unfinished FID to go on with.
    fid: Option<String>,
}

impl Tool for AskUser {
    const NAME: &str = "ask_user";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        let unanswered = "There is no answer. Choose, and say what you assumed.";
        Ok(Action::ordering(
            self.inquiry.question.clone(),
            Effect::None,
            unanswered,
            Order::Ask(self.inquiry),
        ))
    }
}

impl Tool for Delegate {
    const NAME: &str = "delegate";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        let Self { role, task } = self;
        Ok(Action::ordering(
            format!("{role}: {task}"),
            Effect::Delegate,
            "",
            Order::Delegate { role, task },
        ))
    }
}

impl Tool for StartLoop {
    const NAME: &str = "start_loop";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        let fid = self.fid.filter(|fid| !fid.trim().is_empty());
        let subject = fid.clone().unwrap_or_default();
        let order = Order::StartLoop { context: self.context.unwrap_or_default(), fid };
        Ok(Action::ordering(subject, Effect::Plan, "The loop takes over.", order))
    }
}
