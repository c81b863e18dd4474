//! One line for a tool's call, or for something else that happened.

use savant_common::text::{clip, headline};
use savant_common::{Answer, Event};

use super::{ACCENT, BAD, DIM, harmless, paint, seconds, wrap};
use crate::console;

/// What a subject keeps, however long the summary beside it.
const LEAST_SUBJECT_COLUMNS: usize = 30;

/// A tool's name as a session shows it.
pub fn verb(tool: &str) -> &str {
    match tool {
        "read_files" | "read_url" => "Read",
        "list_files" => "List",
        "code_search" | "web_search" => "Search",
        "code_graph" => "Trace",
        "str_replace" | "apply_patch" => "Edit",
        "write_file" => "Write",
        "run_command" => "Run",
        "todo_list" => "Plan",
        "ask_user" => "Ask",
        "delegate" => "Delegate",
        "skill" => "Skill",
        "skill_manage" => "Draft",
        "memory" => "Memory",
        "find_tools" => "Tools",
        other => other,
    }
}

/// In a session it fits one row, after `indent` columns.
pub fn step(event: &Event, indent: usize) -> Option<String> {
    let Event::ToolFinished { tool, subject, summary, result } = event else { return None };
    let (mark, style) =
        if result.is_error { (paint(BAD, "✗"), BAD) } else { (paint(ACCENT, "•"), DIM) };
    let (mut tool, mut subject, mut summary) =
        (headline(tool, 40).into_owned(), harmless(&clip(subject, 100)), harmless(summary));
    if console::columns().is_some() {
        tool = verb(&tool).into();
    }
    // The operator's own answer is kept whole.
    if let Some(columns) = console::columns().filter(|_| tool != verb("ask_user")) {
        let room = columns.saturating_sub(indent + tool.len() + 5);
        let kept =
            room.saturating_sub(wrap::width(&summary)).max(LEAST_SUBJECT_COLUMNS.min(room / 2));
        subject = wrap::shorten(&subject, kept);
        summary = wrap::shorten(&summary, room.saturating_sub(wrap::width(&subject)));
    }
    let mut line = format!("{mark} {}", paint(ACCENT, &tool));
    line.extend((!subject.is_empty()).then(|| format!(" {subject}")));
    line.extend((!summary.is_empty()).then(|| format!("  {}", paint(style, &summary))));
    Some(line)
}

/// One line for an event that is neither the model's words nor a step.
pub fn remark(event: &Event) -> Option<String> {
    Some(match event {
        Event::Notice { text } => console::reworded(text),
        Event::Retry { reason, wait_ms: 0 } => reason.clone(),
        Event::Retry { reason, wait_ms } => {
            format!("{reason}; trying again in {}", seconds(*wait_ms))
        }
        Event::Asked { question, answer } => {
            let span = match answer {
                Answer::Absent | Answer::No => return None,
                Answer::Once => {
                    return Some(format!("allowed once: {}", headline(&question.subject, 100)));
                }
                Answer::Conversation => "for this conversation",
                Answer::Always => "always in this project",
            };
            format!(
                "allowed {span}: {}",
                question
                    .rules
                    .iter()
                    .map(|rule| format!("`{rule}`"))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Event::Undone { turn } => format!("turn {turn} was undone"),
        Event::Redone { turn } => format!("turn {turn} was redone"),
        Event::Committed { turn } => format!("turn {turn} was committed"),
        Event::Rewound { turn } => format!("the conversation was rewound to turn {turn}"),
        _ => return None,
    })
}
