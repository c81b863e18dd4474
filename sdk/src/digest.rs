//! Some turns of a conversation in a page, for the Scribe.

use savant_agent_runtime::live_events;
use savant_common::redact::without_assigned_secrets;
use savant_common::text::{clip, tail};
use savant_common::{Answer, Event, ModelId, Severity};

const MAX_BYTES: usize = 8_000;
const OUTPUT_BYTES: usize = 400;

#[derive(Default)]
pub(crate) struct Digest {
    pub lines: Vec<String>,
    pub operators_words: String,
    pub model: Option<ModelId>,
}

impl Digest {
    /// Of other turns than the `wanted`, it has only what the operator said, which may be a correction.
    pub fn of(events: &[Event], wanted: impl Fn(u32) -> bool) -> Self {
        let (mut digest, mut is_wanted, mut steps_to_show) = (Self::default(), false, 0);
        let mut captured = None;
        for event in live_events(events) {
            captured.take_if(|_| matches!(event.inner(), Event::Reply(_)));
            let line = match (event, event.inner()) {
                (Event::TurnStarted { turn, model, .. }, _) => {
                    (is_wanted, digest.model) = (wanted(*turn), Some(model.clone()));
                    continue;
                }
                (Event::Prompt(prompt), _) => {
                    digest.operators_words += &format!("{}\n", prompt.text);
                    format!("The user said: {}", clip(&prompt.text, 600))
                }
                (Event::Undone { turn }, _) => format!("The user undid turn {turn}."),
                _ if !is_wanted => continue,
                (_, Event::Captured { error, .. }) => {
                    captured = Some(error);
                    continue;
                }
                // Its subject is a draft's name.
                (_, Event::ToolFinished { tool, .. })
                    if tool == "skill_manage" || tool == "report" =>
                {
                    continue;
                }
                (_, Event::ToolFinished { tool, subject, result, .. }) if result.is_error => {
                    let Some(error) = captured.take() else { continue };
                    // What was done next is how the failure was overcome.
                    steps_to_show = 5;
                    format!(
                        "{tool} {subject} failed with `{error}`. Its output ended: {}",
                        tail(result.text.trim(), OUTPUT_BYTES)
                    )
                }
                (Event::Reply(reply), _) if reply.calls().next().is_none() => {
                    format!("Savant said: {}", clip(&reply.text(), OUTPUT_BYTES))
                }
                (_, Event::ToolFinished { tool, subject, .. }) if steps_to_show > 0 => {
                    steps_to_show -= 1;
                    format!("{tool} {subject} succeeded.")
                }
                (_, Event::CheckFinished(check)) if check.is_failure() => {
                    steps_to_show = 5;
                    format!(
                        "The check `{}` failed: {}",
                        check.command,
                        tail(check.output.trim(), OUTPUT_BYTES)
                    )
                }
                (_, Event::Note { text })
                    if let Some((_, found)) = text.split_once("The audit found:") =>
                {
                    steps_to_show = 5;
                    format!("The audit found: {}", clip(found, OUTPUT_BYTES))
                }
                (_, Event::Asked { question, answer: Answer::No }) => {
                    format!("The user refused: {}", question.subject)
                }
                (Event::Result(outcome), _) => {
                    let defects = outcome
                        .findings
                        .iter()
                        .filter(|finding| finding.severity == Severity::Defect)
                        .take(3);
                    let found: String = defects
                        .map(|finding| format!(" {}: {}", finding.place(), finding.evidence))
                        .collect();
                    let diffs: String = outcome
                        .changes
                        .iter()
                        .take(3)
                        .map(|change| {
                            format!(" In {}: {}", change.path, clip(&change.diff, OUTPUT_BYTES))
                        })
                        .collect();
                    format!(
                        "The turn ended {}. {}{found}{diffs}",
                        outcome.verdict,
                        clip(&outcome.reason, OUTPUT_BYTES)
                    )
                }
                _ => continue,
            };
            digest.lines.push(without_assigned_secrets(&line));
        }
        digest.lines.dedup();
        // The start says what was wanted, and the end what worked.
        let fitting = |lines: &mut dyn Iterator<Item = &String>| {
            lines
                .scan(0, |bytes, line| Some(std::mem::replace(bytes, *bytes + line.len())))
                .take_while(|bytes| *bytes < MAX_BYTES / 2)
                .count()
        };
        let (first, last) = (
            fitting(&mut digest.lines.iter()),
            digest.lines.len() - fitting(&mut digest.lines.iter().rev()),
        );
        if first < last {
            digest.lines.splice(first..last, [format!("({} more steps)", last - first)]);
        }
        digest
    }
}
