//! Looking back: other conversations, earlier messages, folded calls, and what they all cost.

use savant_common::text::{count, headline, settled};
use savant_common::{Event, SessionId, SessionSummary};
use savant_sdk::{ContextUse, Resume, SavantClient, Spent};

use super::{Meter, choices};
use crate::Failure;
use crate::console::{self, Message, conversation};
use crate::dialog::{Choice, pick};
use crate::render::{self, ACCENT, BOLD, DIM, Transcript, harmless, paint, tokens};
use crate::reports;

/// About how many of its last events a resumed conversation shows.
const SHOWN_EVENTS: usize = 60;
const MAX_CALLS: usize = 200;
const BAR_COLUMNS: u64 = 24;

pub async fn start_afresh(client: &SavantClient) {
    console::state(|state| {
        (state.meter, state.shown, state.task.background) = Default::default();
    });
    // With no model there is nothing to bring up to date, and the next turn says so.
    let _ = choices::refresh(client).await;
    render::say("A new conversation. /resume goes back to an earlier one.");
}

pub async fn resume(client: &SavantClient, id: Option<String>) -> Result<(), Failure> {
    let id = match id {
        Some(id) => SessionId(id),
        None => {
            let (mut sessions, zone) = (client.sessions(false)?, jiff::tz::TimeZone::system());
            sessions.retain(|session| Some(&session.id) != console::current().as_ref());
            if sessions.is_empty() {
                return Err("this project has no other conversation".into());
            }
            let describe = |SessionSummary { title, verdict, updated_ms, .. }: &SessionSummary| {
                let verdict = verdict.map_or("unfinished".into(), |verdict| verdict.to_string());
                Choice::new(
                    title,
                    format!("{}  {verdict}", reports::local_time(*updated_ms, &zone)),
                )
            };
            let Some(session) = pick("Go on with which conversation?", sessions, describe).await
            else {
                return Ok(());
            };
            session.id
        }
    };
    show(client, &Resume::Session(id))?;
    choices::refresh(client).await
}

/// Makes a conversation the session's, and shows its end.
pub fn show(client: &SavantClient, which: &Resume) -> Result<(), Failure> {
    let id = client.resumable(which)?;
    let events = take_up(client, id.clone())?;
    let earliest = events.len().saturating_sub(SHOWN_EVENTS);
    let is_start = |(_, event): &(i64, Event)| matches!(event, Event::TurnStarted { .. });
    let start = events[earliest..].iter().position(is_start).map_or(earliest, |at| earliest + at);
    let earlier =
        if start == 0 { "" } else { " /history lists its turns, and /export writes it all." };
    render::say(&format!("\nConversation {id}.{earlier}"));
    // A turn that is shown from its middle still needs its start, for its clock.
    let opening = events[..start].iter().rfind(|event| is_start(event));
    Transcript::replay(&opening.into_iter().chain(&events[start..]).cloned().collect::<Vec<_>>());
    // Freeing a long history takes a while, and nothing need wait for it.
    std::thread::spawn(move || drop(events));
    Ok(())
}

/// Sets the meter from a conversation's events, and gives them.
pub fn take_up(client: &SavantClient, id: SessionId) -> Result<Vec<(i64, Event)>, Failure> {
    let events = client.history(&Resume::Session(id.clone()))?;
    let mut meter = Meter::default();
    meter.session = Some(id);
    events.iter().for_each(|(_, event)| meter.apply(event));
    meter.judged().into_iter().for_each(|judged| judged.is_fresh = false);
    console::state(|state| (state.meter, state.shown) = (meter, Default::default()));
    Ok(events)
}

pub async fn search_history(client: &SavantClient) {
    let mut seen = std::collections::HashSet::new();
    let earlier = client.past_prompts().into_iter().rev().filter(|text| seen.insert(text.clone()));
    let describe = |text: &String| Choice::new(savant_common::text::clip(text, 300), "");
    if let Some(text) = pick("Earlier messages", earlier.collect(), describe).await {
        console::send(Message::Draft(text.into()));
    }
}

pub async fn expand(client: &SavantClient) -> Result<(), Failure> {
    let history = client.history(&conversation(None)?)?;
    let calls = history.iter().rev().filter_map(|(_, event)| match event.inner() {
        Event::ToolFinished { tool, subject, summary, result } if tool != "report" => {
            Some((format!("{} {subject}", render::verb(tool)), summary.clone(), &result.text))
        }
        Event::CheckFinished(check) => {
            Some((format!("Check {}", check.command), check.status.to_string(), &check.output))
        }
        _ => None,
    });
    let calls: Vec<_> = calls.take(MAX_CALLS).collect();
    if calls.is_empty() {
        return Err("no tool has been called yet".into());
    }
    let describe =
        |(title, summary, _): &(String, String, &String)| Choice::new(title, headline(summary, 40));
    if let Some((title, _, output)) = pick("Expand which call?", calls, describe).await {
        let (top, bottom) = (paint(DIM, "╭─"), paint(DIM, "╰─"));
        let output = harmless(settled(output).trim_end());
        render::print(&format!("\n{top} {}\n{output}\n{bottom}\n", paint(BOLD, &title)));
    }
    Ok(())
}

pub fn context(client: &SavantClient) -> Result<(), Failure> {
    let ContextUse { total, instructions, tools, messages, results } =
        client.context(&conversation(None)?)?;
    let window = console::state(|state| state.model.as_ref()?.context_tokens).flatten();
    let parts = [
        ("instructions", instructions),
        ("tools", tools),
        ("messages", messages),
        ("tool results", results),
    ];
    let bars = parts.map(|(name, size)| {
        let bar = "■".repeat((size * BAR_COLUMNS).div_ceil(total.max(1)) as usize);
        format!("  {name:12} {:>7}  {}\n", tokens(size), paint(ACCENT, &bar))
    });
    let share = window.map_or("a window of unknown size".into(), |window| {
        format!("{} ({}%)", tokens(window), total * 100 / window.max(1))
    });
    render::print(&format!("About {} tokens of {share}\n{}", tokens(total), bars.concat()));
    Ok(())
}

pub fn cost(client: &SavantClient) -> Result<(), Failure> {
    let events = client.events(&conversation(None)?)?;
    let requests: Vec<_> =
        events.into_iter().filter_map(|(at_ms, event)| Spent::of(at_ms, event)).collect();
    render::say(&format!("{} in this conversation", count(requests.len(), "request")));
    reports::usage(&requests, false, false);
    Ok(())
}
