//! `savant export`: a conversation as Markdown, JSON Lines or one HTML page.

use std::fmt::Write;
use std::path::PathBuf;

use clap::ValueEnum;
use savant_common::text::fence;
use savant_common::{Block, Event};

use crate::args::ExportFormat;
use crate::dialog::{Dialog, Field};
use crate::render::{self, harmless, json_line};
use crate::{Failure, client, console};

const PAGE_HEAD: &str = include_str!("export.html");

/// One part of a conversation, for a reader.
enum Entry {
    Heading(String),
    Words {
        speaker: &'static str,
        text: String,
    },
    /// A line, and what it folds away.
    Step {
        title: String,
        body: String,
        is_diff: bool,
    },
}

pub async fn export(
    id: Option<String>,
    format: Option<ExportFormat>,
    output: Option<PathBuf>,
) -> Result<(), Failure> {
    let (id, mut output) = match id {
        Some(name) if name.contains('.') && output.is_none() => (None, Some(name.into())),
        id => (id, output),
    };
    let events = client()?.events(&console::conversation(id)?)?;
    if output.is_none() && console::in_session() {
        let dialog =
            Dialog::new("To which file? Its ending can be .md, .html or .jsonl.", Field::Words);
        output = Some(dialog.words().await.ok_or("nothing was written")?.into());
    }
    let implied = || ExportFormat::from_str(output.as_ref()?.extension()?.to_str()?, true).ok();
    let text = written(&events, format.or_else(implied).unwrap_or(ExportFormat::Markdown));
    render::write_to(output.as_deref(), &text)
}

fn written(events: &[(i64, Event)], format: ExportFormat) -> String {
    let entries = || events.iter().flat_map(|(_, event)| entries(event));
    match format {
        ExportFormat::Jsonl => events.iter().map(|(_, event)| json_line(event)).collect(),
        ExportFormat::Markdown => harmless(&entries().map(markdown).collect::<String>()),
        ExportFormat::Html => {
            harmless(&format!("{PAGE_HEAD}{}", entries().map(html).collect::<String>()))
        }
    }
}

fn entries(event: &Event) -> Vec<Entry> {
    let words = |speaker, text: &str| Entry::Words { speaker, text: text.trim().to_owned() };
    let step = |title: String, body: &str| Entry::Step {
        title,
        body: body.trim_end().to_owned(),
        is_diff: false,
    };
    match event {
        Event::TurnStarted { turn, model, .. } => {
            vec![Entry::Heading(format!("Turn {turn} · {model}"))]
        }
        Event::Prompt(prompt) => vec![words("You", &prompt.text)],
        Event::Reply(reply) => {
            let parts = reply.blocks.iter().filter_map(|block| match block {
                Block::Text { text, .. } if !text.trim().is_empty() => Some(words("Savant", text)),
                Block::Call(call) => Some(step(format!("Call: {}", call.name), &call.arguments)),
                _ => None,
            });
            parts.collect()
        }
        Event::ToolFinished { tool, subject, summary, result } => {
            vec![step(format!("Result: {tool} {subject} · {summary}"), &result.text)]
        }
        Event::CheckFinished(check) => {
            vec![step(format!("Check: {} · {:?}", check.command, check.status), &check.output)]
        }
        Event::Progress { text, .. } => vec![words("Note", text)],
        Event::Plan { fid, text, .. } => vec![step(format!("Plan: {fid}"), text)],
        Event::Phase { fid: Some(fid), stage } => {
            vec![Entry::Heading(format!("{fid} · {:?} · {}", stage.target, stage.phase))]
        }
        Event::Agent { role, event, .. } => {
            let own = |entry| match entry {
                Entry::Words { speaker: "You", text } => step(format!("{role} · Task"), &text),
                Entry::Words { text, .. } | Entry::Heading(text) => {
                    step(format!("{role} · Said"), &text)
                }
                Entry::Step { title, body, is_diff } => {
                    Entry::Step { title: format!("{role} · {title}"), body, is_diff }
                }
            };
            entries(event).into_iter().map(own).collect()
        }
        Event::Note { text } => vec![step("Told to the model".into(), text)],
        Event::Compacted { text } => vec![step("History compacted".into(), text)],
        Event::Result(outcome) => {
            let diffs = outcome.changes.iter().map(|change| {
                let title =
                    format!("{} +{} -{}", change.path, change.added_lines, change.removed_lines);
                Entry::Step { title, body: change.diff.trim_end().to_owned(), is_diff: true }
            });
            let findings = outcome.findings.iter().map(|found| {
                words(
                    "Finding",
                    &format!(
                        "{} at {}: {} {}",
                        found.rule,
                        found.place(),
                        found.evidence,
                        found.remedy
                    ),
                )
            });
            diffs
                .chain(findings)
                .chain([words("Verdict", &format!("{}: {}", outcome.verdict, outcome.reason))])
                .collect()
        }
        event => {
            crate::render::remark(event).map(|text| words("Note", &text)).into_iter().collect()
        }
    }
}

fn markdown(entry: Entry) -> String {
    // Most viewers would draw tags and fetch pictures.
    let inert = |text: &str| text.replace('<', "&lt;").replace("![", "!\\[");
    match entry {
        Entry::Heading(text) => format!("## {}\n\n", inert(&text)),
        Entry::Words { speaker, text } => format!(
            "**{speaker}**\n\n{}\n",
            inert(&text).lines().map(|line| format!("> {line}\n")).collect::<String>()
        ),
        Entry::Step { title, body, is_diff } => {
            if body.is_empty() {
                return format!("{}\n\n", inert(&title));
            }
            let fence = fence(&body, 3);
            format!(
                "{}\n\n{fence}{}\n{body}\n{fence}\n\n",
                inert(&title).replace('\n', " "),
                if is_diff { "diff" } else { "" }
            )
        }
    }
}

fn html(entry: Entry) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    match entry {
        Entry::Heading(text) => format!("<h2>{}</h2>\n", escape(&text)),
        Entry::Words { speaker, text } => format!(
            "<section class=\"{speaker}\"><h3>{speaker}</h3><p>{}</p></section>\n",
            escape(&text)
        ),
        Entry::Step { title, body, is_diff } => {
            let mut lines = String::new();
            for line in escape(&body).lines() {
                let _ = match line.chars().next().filter(|_| is_diff) {
                    Some('+') => writeln!(lines, "<ins>{line}</ins>"),
                    Some('-') => writeln!(lines, "<del>{line}</del>"),
                    _ => writeln!(lines, "{line}"),
                };
            }
            format!(
                "<details{}><summary>{}</summary><pre>{lines}</pre></details>\n",
                if is_diff { " open" } else { "" },
                escape(&title)
            )
        }
    }
}
