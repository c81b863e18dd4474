//! The end of a turn: the diff, then the verdict with its evidence, tokens and cost.

use std::fmt::Write;

use savant_common::text::{count, headline, tail};
use savant_common::{
    ChangeKind, CheckKind, CheckStatus, Evidence, Experiment, FileChange, Finding, Outcome,
    Severity, Spending, Verdict,
};

use super::{ACCENT, BAD, BOLD, DIM, GOOD, WARN, harmless, paint, seconds, verdict_style};

const MAX_DIFF_LINES: usize = 400;
const MAX_FILE_LINES: usize = 150;
const MAX_FILES: usize = 100;
const MAX_FINDINGS: usize = 30;
const FAILURE_BYTES: usize = 1_500;

pub fn render(outcome: &Outcome, elapsed_ms: u64, shows_diff: bool) -> String {
    let Some(session) = &outcome.session else { return String::new() };
    let next = match outcome.fid.filter(|_| outcome.verdict != Verdict::Verified) {
        Some(fid) if outcome.changes.is_empty() => {
            format!("to go on: savant fid approve {fid}, and savant run --fid {fid}")
        }
        Some(fid) => format!("to go on: savant run --fid {fid}, or savant fid close {fid}"),
        None => format!("to go on: savant run --resume {session} \"…\""),
    };
    let facts = [format!("{} · {}", spending(&outcome.spending), seconds(elapsed_ms)), next];
    diff(if shows_diff { &outcome.changes } else { &[] }, false)
        + "\n"
        + &judgement(outcome, extent(outcome).into_iter().chain(facts))
}

/// The outcome of an audit on its own.
pub fn audit(outcome: &Outcome, elapsed_ms: u64) -> String {
    judgement(outcome, extent(outcome).map(|extent| format!("{extent} · {}", seconds(elapsed_ms))))
}

fn extent(outcome: &Outcome) -> Option<String> {
    let tree = outcome.tree.as_ref().filter(|_| !outcome.changes.is_empty())?;
    Some(format!("{} changed · tree {tree:.12}", count(outcome.changes.len(), "file")))
}

/// The verdict, what was run, what was found, and then `facts`.
fn judgement(outcome: &Outcome, facts: impl IntoIterator<Item = String>) -> String {
    let mut text = String::new();
    // An error's reason goes to standard error.
    if outcome.verdict != Verdict::Error {
        let verdict = paint(verdict_style(outcome.verdict).bold(), &outcome.verdict.to_string());
        let _ = writeln!(text, "{verdict}  {}", harmless(&outcome.reason).replace('\n', "\n  "));
    }
    for evidence in &outcome.evidence {
        let _ = writeln!(text, "  {}", check_line(evidence));
        let is_shown = outcome.exit_code() != 0
            && !matches!(evidence.status, CheckStatus::Passed | CheckStatus::NoTests);
        for line in tail(evidence.output.trim(), FAILURE_BYTES).lines().filter(|_| is_shown) {
            let _ = writeln!(text, "    {}", paint(DIM, &savant_common::text::clip(line, 300)));
        }
    }
    for experiment @ Experiment { variant, duration_ms, reused, .. } in &outcome.experiments {
        let result = experiment.result();
        let _ = writeln!(
            text,
            "  {}",
            paint(DIM, &format!("· {variant}: {result}, {}", time_taken(*duration_ms, *reused)))
        );
    }
    let all: Vec<&Finding> = outcome.findings.iter().chain(&outcome.notes).collect();
    for (index, one) in all.iter().enumerate().take(MAX_FINDINGS) {
        text.extend([if index <= outcome.findings.len() { "\n" } else { "" }, &finding(one)]);
    }
    text.extend(
        (all.len() > MAX_FINDINGS)
            .then(|| format!("\n  … and {} more, which --json lists\n", all.len() - MAX_FINDINGS)),
    );
    text.extend((!all.is_empty()).then_some("\n"));
    let is_open = outcome
        .findings
        .iter()
        .any(|finding| finding.severity == Severity::Review || finding.rule == "credential");
    let facts =
        facts.into_iter().chain(is_open.then(|| "to accept a finding: savant accept ID".into()));
    facts.for_each(|fact| _ = writeln!(text, "  {}", paint(DIM, &fact)));
    text
}

pub fn finding(finding: &Finding) -> String {
    let one_line = |text: &str| harmless(text).replace('\n', " ");
    let (place, evidence) = (one_line(&finding.place()), one_line(&finding.evidence));
    let mark = match finding.severity {
        _ if finding.accepted => {
            return format!(
                "  {}\n",
                paint(DIM, &format!("accepted {} {place}  {evidence}", finding.id))
            );
        }
        Severity::Note => {
            return format!("  {}\n", paint(DIM, &format!("note {place}  {evidence}")));
        }
        Severity::Review => paint(WARN.bold(), &format!("! {}", finding.rule)),
        Severity::Defect => paint(BAD.bold(), &format!("✗ {}", finding.rule)),
    };
    format!(
        "  {mark} {place}  {}\n    {evidence}\n    {}\n",
        paint(DIM, &finding.id),
        paint(ACCENT, &finding.remedy)
    )
}

fn time_taken(duration_ms: u64, reused: bool) -> String {
    if reused { "from an earlier run".into() } else { seconds(duration_ms) }
}

pub fn check_line(evidence: &Evidence) -> String {
    let mark = match evidence.status {
        CheckStatus::Passed => paint(GOOD, "✓"),
        _ if evidence.is_failure() => paint(BAD, "✗"),
        _ => paint(WARN, "!"),
    };
    let result = match (evidence.status, evidence.exit_code, evidence.tests) {
        (CheckStatus::Passed, _, Some(tests)) => tests.to_string(),
        (CheckStatus::Passed, _, None) if evidence.kind == CheckKind::Test => {
            "passed, going by its exit status alone".into()
        }
        (CheckStatus::Failed, _, Some(tests)) if tests.failed > 0 => tests.to_string(),
        (CheckStatus::Failed, Some(code), _) => format!("exit status {code}"),
        (CheckStatus::Failed, None, _) => "did not finish".into(),
        (status, ..) => status.to_string(),
    };
    let detail =
        paint(DIM, &format!("{result}, {}", time_taken(evidence.duration_ms, evidence.reused)));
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
