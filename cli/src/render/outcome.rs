//! The end of a turn: the diff, then the verdict with its evidence, tokens and cost.

use std::fmt::Write;

use savant_common::text::{count, headline, tail};
use savant_common::{ChangeKind, CheckStatus, Evidence, FileChange, Outcome, Spending, Verdict};

use super::{ACCENT, BAD, BOLD, DIM, GOOD, WARN, harmless, paint, seconds, verdict_style};

const MAX_DIFF_LINES: usize = 400;
const MAX_FILE_LINES: usize = 150;
const MAX_FILES: usize = 100;
const FAILURE_BYTES: usize = 1_500;

pub fn render(outcome: &Outcome, elapsed_ms: u64) -> String {
    let Some(session) = &outcome.session else { return String::new() };
    let mut text = diff(&outcome.changes, false);
    // An error's reason goes to standard error.
    if outcome.verdict != Verdict::Error {
        let verdict = paint(verdict_style(outcome.verdict).bold(), &outcome.verdict.to_string());
        let _ = writeln!(text, "\n{verdict}  {}", harmless(&outcome.reason).replace('\n', "\n  "));
    }
    for evidence in &outcome.evidence {
        let _ = writeln!(text, "  {}", check_line(evidence));
        for line in tail(evidence.output.trim(), FAILURE_BYTES)
            .lines()
            .filter(|_| evidence.is_failure() || evidence.lacks.is_some())
        {
            let _ = writeln!(text, "    {}", paint(DIM, line));
        }
    }
    let mut facts = Vec::new();
    if let Some(tree) = outcome.tree.as_ref().filter(|_| !outcome.changes.is_empty()) {
        facts.push(format!("{} changed · tree {tree:.12}", count(outcome.changes.len(), "file")));
    }
    facts.push(format!("{} · {}", spending(&outcome.spending), seconds(elapsed_ms)));
    facts.push(format!("to go on: savant run --resume {session} \"…\""));
    facts.iter().for_each(|fact| _ = writeln!(text, "  {}", paint(DIM, fact)));
    text
}

pub fn check_line(evidence: &Evidence) -> String {
    let (mark, result) = match (evidence.status, evidence.exit_code) {
        (CheckStatus::Passed, _) => (paint(GOOD, "✓"), "passed".into()),
        (CheckStatus::NoTests, _) => (paint(WARN, "!"), "ran no tests".into()),
        (CheckStatus::Blocked, _) => (paint(WARN, "!"), "blocked by the sandbox".into()),
        (CheckStatus::TimedOut, _) => (paint(BAD, "✗"), "timed out".into()),
        (CheckStatus::Failed, Some(code)) => (paint(BAD, "✗"), format!("exit status {code}")),
        (CheckStatus::Failed, None) => (paint(BAD, "✗"), "did not finish".into()),
    };
    let detail = paint(DIM, &format!("{result}, {}", seconds(evidence.duration_ms)));
    format!("{mark} {}: {}  {detail}", evidence.kind, harmless(&headline(&evidence.command, 100)))
}

/// Unless it is `whole`, a long diff is cut to what a person will read in passing.
pub fn diff(changes: &[FileChange], whole: bool) -> String {
    let [mut room, file_lines, files] =
        if whole { [usize::MAX; 3] } else { [MAX_DIFF_LINES, MAX_FILE_LINES, MAX_FILES] };
    let mut text = String::new();
    for FileChange { path, kind, added_lines, removed_lines, diff } in changes.iter().take(files) {
        let (label, most) = match kind {
            ChangeKind::Added => (" (new)", file_lines),
            ChangeKind::Modified => ("", file_lines),
            ChangeKind::Deleted => (" (deleted)", if whole { file_lines } else { 0 }),
        };
        let (added, removed) =
            (paint(GOOD, &format!("+{added_lines}")), paint(BAD, &format!("-{removed_lines}")));
        let _ = writeln!(
            text,
            "\n{}{label}  {added} {removed}",
            paint(BOLD, &path.replace('\n', "\u{fffd}"))
        );
        let (total, shown) = (diff.lines().count(), most.min(room));
        for line in diff.lines().take(shown) {
            let styles = [('+', GOOD), ('-', BAD), ('@', ACCENT)];
            let style = styles
                .into_iter()
                .find(|(mark, _)| line.starts_with(*mark))
                .map(|(_, style)| style);
            let _ = writeln!(
                text,
                "{}",
                paint(style.unwrap_or_default(), &savant_common::text::clip(line, 500))
            );
        }
        if total > shown && shown > 0 {
            let _ = writeln!(
                text,
                "{}",
                paint(DIM, &format!("… {} more", count(total - shown, "line")))
            );
        }
        room -= total.min(shown);
    }
    if changes.len() > files {
        let _ = writeln!(text, "\n… and {} more", count(changes.len() - files, "file"));
    }
    text
}

fn spending(Spending { requests, usage, cost_usd }: &Spending) -> String {
    let cached = if usage.cache_read_tokens > 0 {
        format!(" ({} cached)", tokens(usage.cache_read_tokens))
    } else {
        String::new()
    };
    let (requests, cost) =
        (count(*requests as usize, "request"), cost_usd.map_or("cost unknown".into(), cost));
    format!(
        "{requests} · {} tokens in{cached}, {} out · {cost}",
        tokens(usage.input_tokens),
        tokens(usage.output_tokens)
    )
}

pub fn tokens(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.2}M", number as f64 / 1e6),
    }
}

pub fn cost(usd: f64) -> String {
    if usd > 0.0 && usd < 0.1 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}
