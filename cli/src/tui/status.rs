//! The two rows under the composer: what is at work, and where the conversation stands.

use std::time::Duration;

use savant_common::protocol::{FidId, Phase, Stage, Target};
use savant_common::{Mode, Verdict};

use super::activity::Activity;
use crate::console::State;
use crate::render::wrap::width;
use crate::render::{self, ACCENT, DIM, WARN, paint, verdict_style};
use crate::session::{Judged, Standing};

pub const SPIN: Duration = Duration::from_millis(120);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const PHASES: [Phase; 5] =
    [Phase::Red, Phase::Green, Phase::Audit, Phase::Adversarial, Phase::Complete];
/// The share of the window, in percent, from which a compaction is near.
const CROWDED: u64 = 70;
const CLOCK_COLUMNS: usize = 9;

/// Those of a row, each with its rank.
type Parts = Vec<(u8, Option<String>)>;

/// `elapsed` is `None` while the work waits for the operator.
pub fn work(
    activity: &Activity,
    elapsed: Option<Duration>,
    is_auditing: bool,
    columns: usize,
) -> String {
    let mark = match elapsed {
        Some(elapsed) => paint(
            ACCENT,
            SPINNER[(elapsed.as_millis() / SPIN.as_millis()) as usize % SPINNER.len()],
        ),
        None => paint(WARN, "?"),
    };
    let mut roles: Vec<_> = activity.at_work().into_iter().map(|work| &*work.role).collect();
    roles.sort_unstable();
    roles.dedup();
    let doing = match (elapsed, activity.state) {
        (None, _) => "waiting for you".into(),
        _ if !roles.is_empty() => roles.join(", "),
        _ if is_auditing => "auditing".into(),
        (_, "") => "working".into(),
        (_, state) => state.to_owned(),
    };
    let row = |is_wide: bool, fid: fn(FidId) -> String| {
        vec![
            (3, activity.stage.map(|stage| stepper(stage, activity.fid.is_some(), is_wide))),
            (3, Some(doing.clone())),
            (2, activity.fid.map(|id| paint(DIM, &fid(id)))),
            (2, elapsed.map(|elapsed| paint(DIM, &clock(elapsed)))),
        ]
    };
    let (long, short) = (|id: FidId| id.to_string(), |id: FidId| format!("FID {:03}", id.number));
    // The clock is left out of the choice, so that the row keeps its shape as that grows.
    let fits =
        |parts: &Parts| width(&fitted(parts[..3].to_vec(), usize::MAX)) + CLOCK_COLUMNS <= columns;
    let mut parts =
        [row(true, long), row(true, short)].into_iter().find(fits).unwrap_or(row(false, short));
    parts.push((0, elapsed.map(|_| paint(DIM, "Esc interrupts"))));
    format!("{mark} {}", fitted(parts, columns.saturating_sub(2)))
}

fn stepper(Stage { target, phase }: Stage, has_fid: bool, is_wide: bool) -> String {
    let place = if phase == Phase::SelfCorrect { Phase::Green } else { phase };
    // A change that is made directly has no plan to find the facts for.
    let is_taken = |step: &Phase| {
        has_fid || *step == place || ![Phase::Red, Phase::Adversarial].contains(step)
    };
    let steps: Vec<_> = PHASES.into_iter().filter(is_taken).collect();
    let at = steps.iter().position(|step| *step == place).unwrap_or(0);
    let (lead, style) = (if target == Target::Plan { "plan " } else { "" }, ACCENT.bold());
    if !is_wide {
        let (done, left) = ("●".repeat(at + 1), "○".repeat(steps.len() - at - 1));
        return format!(
            "{lead}{}{} {}",
            paint(ACCENT, &done),
            paint(DIM, &left),
            paint(style, &phase.to_string())
        );
    }
    let shown = steps.iter().map(|step| match *step == place {
        true => paint(style, &phase.to_string()),
        false => paint(DIM, &step.to_string().to_lowercase()),
    });
    format!("{lead}{}", shown.collect::<Vec<_>>().join(&paint(DIM, " › ")))
}

fn clock(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds => format!("{}:{:02}", seconds / 60, seconds % 60),
    }
}

pub fn standing(
    State { task, model, mode, meter, .. }: &State,
    is_normal_mode: bool,
    columns: usize,
) -> String {
    let proof = match meter.standing {
        Standing::Unchanged => None,
        Standing::Unproved => Some(paint(WARN, "○ unproved")),
        Standing::Judged(Judged { is_outdated: true, .. }) => {
            Some(paint(WARN, "○ edited since the audit"))
        }
        Standing::Judged(Judged { verdict, .. }) => {
            let mark = match verdict {
                Verdict::Verified | Verdict::Clean => '✓',
                Verdict::Failed => '✗',
                _ => '!',
            };
            Some(paint(
                verdict_style(verdict),
                &format!("{mark} {}", verdict.to_string().replace('_', " ")),
            ))
        }
    };
    let window = model.as_ref().and_then(|model| model.context_tokens);
    let context = (meter.context_tokens > 0).then(|| {
        match window.map(|window| meter.context_tokens * 100 / window.max(1)) {
            Some(share) => {
                paint(if share < CROWDED { DIM } else { WARN }, &format!("{share}% context"))
            }
            None => paint(DIM, &format!("{} tokens", render::tokens(meter.context_tokens))),
        }
    });
    let model = model.as_ref().map(|model| {
        let effort = model.effort.as_ref().map(|effort| format!(" {effort}")).unwrap_or_default();
        paint(DIM, &format!("{}{effort}", model.id.name))
    });
    let parts = vec![
        (4, is_normal_mode.then(|| paint(ACCENT, "NORMAL"))),
        (4, proof),
        (4, task.unsandboxed.then(|| paint(WARN, "no sandbox"))),
        (3, Some(paint(if *mode == Mode::Hybrid { DIM } else { ACCENT }, &mode.to_string()))),
        (1, model),
        (2, context),
        (
            2,
            meter
                .spending
                .cost_usd
                .filter(|_| meter.spending.requests > 0)
                .map(|usd| paint(DIM, &render::cost(usd))),
        ),
    ];
    format!("  {}", fitted(parts, columns.saturating_sub(2)))
}

/// The parts in a row, less those of the lowest rank until it fits.
fn fitted(parts: Parts, columns: usize) -> String {
    let mut parts: Vec<_> =
        parts.into_iter().filter_map(|(rank, part)| Some((rank, part?))).collect();
    while parts.len() > 1
        && parts.iter().map(|(_, part)| width(part) + 3).sum::<usize>() > columns.saturating_add(3)
    {
        let least = (0..parts.len()).rev().min_by_key(|at| parts[*at].0);
        parts.remove(least.unwrap_or(0));
    }
    parts.into_iter().map(|(_, part)| part).collect::<Vec<_>>().join(&paint(DIM, " · "))
}
