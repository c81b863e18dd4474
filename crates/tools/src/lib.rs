//! The tools that a model can call.
//!
//! A call is first planned: its arguments are checked and its [`Effect`] is worked out, with
//! nothing done. The caller puts that effect to the gate, and only then runs the [`Action`]. This
//! crate knows nothing of the turn loop.

mod context;
mod edit;
mod explore;
mod foreign;
mod graph;
mod learning;
mod planning;
mod rare;
mod read;
mod review;
mod shell;
mod team;
mod toolbox;
mod web;
pub mod whole_files;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use savant_common::Image;
use savant_common::protocol::Inquiry;
use savant_echo::Effect;
use tokio_util::sync::CancellationToken;

pub use context::Context;
pub use graph::{CodeGraph, shortened};
pub use learning::Lore;
pub use toolbox::{Toolbox, parse, spec};

type Work = Box<dyn FnOnce(CancellationToken) -> BoxFuture<'static, Output> + Send>;

/// A call that is ready to run.
pub struct Action {
    /// What it is about, for a person: a path, a pattern, a command.
    pub subject: String,
    pub effect: Effect,
    work: Work,
}

#[derive(Debug, Default)]
pub struct Output {
    /// For the model.
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
    /// The error is the answer that was sought, or is no fault of the call, so it teaches nothing.
    pub is_expected: bool,
    pub exit_code: Option<i32>,
    /// A few words for a person.
    pub summary: String,
    pub order: Option<Order>,
}

/// What a call asks of the loop itself.
#[derive(Debug, Clone, PartialEq)]
pub enum Order {
    /// End with the task undone, for this reason.
    GiveUp(String),
    Delegate {
        role: String,
        task: String,
    },
    /// Take the request through the whole loop, or go on with a FID.
    StartLoop {
        context: String,
        fid: Option<String>,
    },
    MustPass(Vec<String>),
    /// The call's own text stands if there is no answer.
    Ask(Inquiry),
    Lore(Box<Lore>),
}

impl Action {
    fn new<F>(
        subject: String,
        effect: Effect,
        work: impl FnOnce(CancellationToken) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Output> + Send + 'static,
    {
        Self { subject, effect, work: Box::new(|cancel| work(cancel).boxed()) }
    }

    /// It has nothing to do but answer.
    fn at_once(subject: String, effect: Effect, output: Output) -> Self {
        Self::new(subject, effect, |_| async { output })
    }

    fn ordering(subject: String, effect: Effect, text: &str, order: Order) -> Self {
        Self::at_once(subject, effect, Output { order: Some(order), ..Output::new(text, "") })
    }

    /// Work on files, which runs on its own thread and is never cut off halfway.
    fn blocking(
        subject: String,
        effect: Effect,
        work: impl FnOnce() -> Result<Output, String> + Send + 'static,
    ) -> Self {
        Self::new(subject, effect, |_| async {
            let result = tokio::task::spawn_blocking(work).await;
            result
                .unwrap_or_else(|panic| Err(format!("the tool failed: {panic}")))
                .unwrap_or_else(Output::error)
        })
    }

    pub async fn run(self, cancel: CancellationToken) -> Output {
        (self.work)(cancel).await
    }
}

impl Output {
    pub fn new(text: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { text: text.into(), summary: summary.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        let text = text.into();
        let summary = savant_common::text::headline(&text, 160).into_owned();
        Self { is_error: true, ..Self::new(text, summary) }
    }
}
