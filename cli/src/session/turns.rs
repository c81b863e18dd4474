//! The turns of the session's conversation, and whether their verdict still holds.

use savant_common::{Mode, UserMessage};
use savant_sdk::{Aim, Resume, SavantClient, Task};

use super::{Judged, choices};
use crate::console::{self, Message};
use crate::dialog::{Dialog, Field};
use crate::operator::Operator;
use crate::run::{Purpose, commission};
use crate::{Failure, fids};

pub async fn say(client: &SavantClient, text: String, entered: UserMessage) -> Result<u8, Failure> {
    take(client, next(text, &entered)?, entered, false).await
}

pub async fn plan(
    client: &SavantClient,
    change: Option<String>,
    entered: UserMessage,
) -> Result<u8, Failure> {
    let task = next(given(change, "What should be planned?").await?, &entered)?;
    // With the operator at hand, the plan is put to them at once.
    let is_asked = console::can_ask() && !task.assume_yes;
    let mut task = commission(task, Purpose::Plan, None, Aim::default(), client)?;
    task.commission.iter_mut().for_each(|commission| commission.plan_only = !is_asked);
    take(client, task, entered, true).await
}

pub async fn interview(
    client: &SavantClient,
    idea: Option<String>,
    entered: UserMessage,
) -> Result<u8, Failure> {
    let is_shown = idea.is_some();
    let mut task = next(given(idea, "What is the idea?").await?, &entered)?;
    task.background += include_str!("../../prompts/interview.md");
    take(client, task, entered, is_shown).await
}

pub async fn goal(
    client: &SavantClient,
    goal: Option<String>,
    entered: UserMessage,
) -> Result<u8, Failure> {
    let task = next(goal.unwrap_or_default(), &entered)?;
    take(client, commission(task, Purpose::Goal, None, Aim::default(), client)?, entered, true)
        .await
}

pub async fn build(
    client: &SavantClient,
    fid: Option<String>,
    entered: UserMessage,
) -> Result<u8, Failure> {
    let fid = match fid {
        Some(fid) => fid,
        None => fids::pick_open(client).await?,
    };
    let task = next(String::new(), &entered)?;
    take(client, commission(task, Purpose::Task, Some(fid), Aim::default(), client)?, entered, true)
        .await
}

pub async fn compact(client: &SavantClient, guidance: Option<String>) -> Result<u8, Failure> {
    let task = next(guidance.unwrap_or_default(), &UserMessage::default())?;
    let mut operator = Operator { is_metered: true, ..Operator::new(false) };
    Ok(client.compact(task, &mut operator).await.exit_code())
}

/// `words`, or else the operator's answer to `question`.
async fn given(words: Option<String>, question: &str) -> Result<String, Failure> {
    match words {
        Some(words) => Ok(words),
        None => {
            Ok(Dialog::new(question, Field::Words).words().await.ok_or("nothing was started")?)
        }
    }
}

/// With `text` as its prompt, and the pictures that were `entered`.
fn next(text: String, entered: &UserMessage) -> Result<Task, Failure> {
    let prompt = UserMessage { text, images: entered.images.clone() };
    Ok(Task { prompt, resume: console::current().map(Resume::Session), ..console::task()? })
}

/// If the turn cannot start, what was `entered` for it goes back to the composer. A command
/// `is_shown` already, as it was entered.
async fn take(
    client: &SavantClient,
    task: Task,
    entered: UserMessage,
    is_shown: bool,
) -> Result<u8, Failure> {
    let mut operator = Operator { is_metered: true, ..Operator::new(false) };
    operator.transcript.iter_mut().for_each(|transcript| transcript.skips_prompt = is_shown);
    let outcome = client.run(task, &mut operator).await;
    if !operator.was_heard {
        console::send(Message::Draft(entered));
        return Ok(outcome.exit_code());
    }
    let is_stale = console::state(|state| {
        state.task.background.clear();
        let was_scaffold = state.task.mode.take_if(|mode| *mode == Mode::Scaffold).is_some();
        was_scaffold || state.model.as_ref().map(|model| &model.id) != state.meter.model.as_ref()
    });
    if is_stale == Some(true) {
        choices::refresh(client).await?;
    }
    Ok(outcome.exit_code())
}

/// Compares the files with those that the last verdict is on.
pub fn check_files(client: &SavantClient) {
    let Some(was) = console::state(|state| state.meter.judged().cloned()).flatten() else { return };
    let mut tree = was.tree.clone();
    let now = client.tree().ok();
    if let Some(now) =
        now.as_ref().filter(|now| was.is_fresh && client.only_adds(&tree, now).unwrap_or(false))
    {
        tree = now.clone();
    }
    let checked = Judged { is_outdated: now.as_ref() != Some(&tree), is_fresh: false, tree, ..was };
    console::state(|state| {
        state.meter.judged().filter(|judged| **judged == was).map(|judged| *judged = checked)
    });
}
