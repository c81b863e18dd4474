//! The loop as it happens: its phases, its plans, and each role's steps.

use std::collections::HashMap;
use std::path::Path;

use savant_common::protocol::{Ending, FidId, Phase, Stage, Target};
use savant_common::text::{clip, headline, some_of};

use super::markdown::markdown;
use super::{ACCENT, BAD, BOLD, DIM, harmless, paint};
use crate::console;

/// Tells apart the parts of a goal, whose lines are mixed when they run side by side.
#[derive(Default)]
pub(super) struct Labels {
    /// The turn's own FID, which needs no label.
    first: Option<FidId>,
    agents: HashMap<u32, FidId>,
}

impl Labels {
    pub fn meet(&mut self, fid: FidId) {
        self.first.get_or_insert(fid);
    }

    pub fn assign(&mut self, agent: u32, fid: Option<FidId>) {
        self.agents.extend(fid.map(|fid| (agent, fid)));
    }

    fn part(&self, fid: Option<FidId>) -> String {
        fid.filter(|fid| Some(*fid) != self.first)
            .map(|fid| format!("{:03} ", fid.number))
            .unwrap_or_default()
    }

    pub fn agent(&self, agent: u32, role: &str) -> String {
        format!("{}{role}", self.part(self.agents.get(&agent).copied()))
    }

    pub fn phase(&self, fid: FidId, Stage { target, phase }: Stage) -> String {
        let doing = match (target, phase) {
            (Target::Plan, Phase::Red) => "find the facts",
            (Target::Plan, Phase::Green) => "draft the plan",
            (Target::Plan, Phase::Audit) => "review the plan",
            (Target::Plan, Phase::SelfCorrect) => "mend the plan",
            (Target::Plan, Phase::Complete) => "the plan has converged",
            (_, Phase::Red) => "write the tests, which must fail",
            (_, Phase::Green) => "write the code",
            (_, Phase::Audit) => "check and review the code",
            (_, Phase::Adversarial) => "challenge the review",
            (_, Phase::SelfCorrect) => "mend the code",
            (_, Phase::Complete | Phase::Idle) => "write it up",
        };
        format!(
            "{}{}  {}",
            paint(DIM, &self.part(Some(fid))),
            paint(BOLD, &phase.to_string()),
            paint(DIM, doing)
        )
    }

    pub fn progress(&self, fid: Option<FidId>, text: &str) -> String {
        format!(
            "  {}{}",
            paint(DIM, &self.part(fid)),
            harmless(&clip(text, 600)).replace('\n', " ")
        )
    }
}

pub(super) fn finished(label: &str, ending: Ending, summary: &str, changed: &[String]) -> String {
    let mark = if ending == Ending::Reported {
        String::new()
    } else {
        paint(BAD, &format!("✗ {ending}: "))
    };
    let files = if changed.is_empty() {
        String::new()
    } else {
        paint(DIM, &format!("  {}", some_of(changed, 5).replace('\n', " ")))
    };
    format!(
        "  {} {mark}{}{files}",
        paint(ACCENT, &format!("{label}:")),
        harmless(&headline(summary, 160))
    )
}

pub fn plan(fid: FidId, path: &Path, text: &str) -> String {
    let body = match console::columns() {
        Some(columns) => {
            let sections = text.split("\n## ").map(|section| section.replacen("\n\n", "\n", 1));
            markdown(&sections.collect::<Vec<_>>().join("\n## "), columns.saturating_sub(2))
        }
        None => {
            let lines = text.lines().map(|line| {
                match line
                    .trim_start_matches('#')
                    .strip_prefix(' ')
                    .filter(|_| line.starts_with('#'))
                {
                    Some(heading) => paint(BOLD, heading) + "\n",
                    None => harmless(line) + "\n",
                }
            });
            lines.collect()
        }
    };
    let body: String = body.lines().map(|line| format!("{} {line}\n", paint(DIM, "│"))).collect();
    let head = Some(format!("╭ {fid} · {}", path.display()));
    let head = head.filter(|head| console::columns().is_none_or(|columns| head.len() <= columns));
    let head = paint(DIM, &head.unwrap_or(format!("╭ {fid}")));
    format!("{head}\n{body}{}\n", paint(DIM, "╰"))
}
