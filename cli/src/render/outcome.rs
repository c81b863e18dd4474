//! The end of a turn: the diff, then the verdict with its evidence, tokens and cost.

use std::fmt::Write;

use savant_common::protocol::FidId;
use savant_common::text::{count, headline, tail};
use savant_common::{
    CheckKind, CheckStatus, Evidence, Experiment, Finding, Outcome, Severity, Spending, Verdict,
};

use super::{
    ACCENT, BAD, DIM, GOOD, WARN, diff, hanging, harmless, paint, seconds, verdict_style, wrap,
};
use crate::console::{self, spelled};

/// The reasons of a turn that only answered.
const NOTHING_TO_ADD: [&str; 2] = ["No file changed.", "No file changed, and no check was run."];
const MAX_FINDINGS: usize = 30;
const FAILURE_BYTES: usize = 1_500;

pub fn render(outcome: &Outcome, elapsed_ms: u64, shows_diff: bool) -> String {
    let Some(session) = &outcome.session else { return String::new() };
    let changes = outcome.changes.iter();
    let changes =
        changes.filter(|change| shows_diff && console::is_news((&change.path, &change.diff)));
    let diff = diff(&changes.cloned().collect::<Vec<_>>(), false);
    let next = match outcome.fid.filter(|_| outcome.verdict != Verdict::Verified) {
        Some(fid) if outcome.changes.is_empty() && console::in_session() => {
            Some(format!("to go on: {}", building(fid)))
        }
        Some(fid) if outcome.changes.is_empty() => {
            Some(format!("to go on: savant fid approve {fid}, and {}", building(fid)))
        }
        Some(fid) => {
            Some(format!("to go on: {}, or {} {fid}", building(fid), spelled("fid close")))
        }
        None if !console::in_session() => {
            Some(format!("to go on: savant run --resume {session} \"…\""))
        }
        None => (outcome.verdict == Verdict::Clean).then(|| "/verify runs the whole audit".into()),
    };
    if let Some(aside) = aside(outcome).filter(|_| console::in_session() && next.is_none()) {
        return diff + &aside;
    }
    let spent =
        Some(&outcome.spending).filter(|spent| spent.requests > 0 || !console::in_session());
    let spent =
        spent.map(|spent| spending(spent) + " · ").unwrap_or_default() + &seconds(elapsed_ms);
    diff + "\n" + &judgement(outcome, extent(outcome).into_iter().chain([spent]).chain(next))
}

/// In a session, a turn that judged nothing needs no card.
fn aside(outcome: &Outcome) -> Option<String> {
    let is_answer = outcome.spending.requests > 0 && NOTHING_TO_ADD.contains(&&*outcome.reason);
    match outcome.verdict {
        Verdict::Error => Some("\n".into()),
        Verdict::Interrupted if console::state(|state| state.gave_way) == Some(true) => {
            Some(format!(
                "\n{}\n",
                paint(DIM, "The audit gives way. The next one will cover this change too.")
            ))
        }
        Verdict::Interrupted => Some(format!("\n{}\n", paint(WARN, "■ interrupted"))),
        Verdict::Unchanged if !outcome.evidence.is_empty() => None,
        Verdict::Unchanged if is_answer => Some(String::new()),
        Verdict::Unchanged => Some(hanging(&paint(DIM, &outcome.reason), "")),
        _ => None,
    }
}

/// The command that takes a FID through the loop.
pub fn building(fid: FidId) -> String {
    format!("{} {fid}", if console::in_session() { "/build" } else { "savant run --fid" })
}

/// The outcome of an audit on its own.
pub fn audit(outcome: &Outcome, elapsed_ms: u64) -> String {
    judgement(outcome, extent(outcome).map(|extent| format!("{extent} · {}", seconds(elapsed_ms))))
}

fn extent(outcome: &Outcome) -> Option<String> {
    let tree = outcome.tree.as_ref().filter(|_| !outcome.changes.is_empty())?;
    Some(format!("{} changed · tree {tree:.12}", count(outcome.changes.len(), "file")))
}

/// The verdict and its grounds. A session shows them as a card.
fn judgement(outcome: &Outcome, facts: impl IntoIterator<Item = String>) -> String {
    let (style, grounds) = (verdict_style(outcome.verdict), grounds(outcome, facts));
    let (verdict, reason) =
        (outcome.verdict.to_string(), harmless(&console::reworded(&outcome.reason)));
    match console::columns() {
        // An error's reason goes to standard error.
        _ if outcome.verdict == Verdict::Error => grounds,
        None => format!(
            "{}  {}\n{grounds}",
            paint(style.bold(), &verdict),
            reason.replace('\n', "\n  ")
        ),
        Some(columns) => {
            let badge = paint(style.bold(), &verdict.to_uppercase().replace('_', " "));
            let grounds = grounds.lines().map(|line| line.strip_prefix("  ").unwrap_or(line));
            let text = format!("{badge}  {reason}\n{}", grounds.collect::<Vec<_>>().join("\n"));
            wrap::block(&text, &format!("{} ", paint(style, "┃")), columns)
        }
    }
}

/// What was run, what was found, and then `facts`.
fn grounds(outcome: &Outcome, facts: impl IntoIterator<Item = String>) -> String {
    let mut text = String::new();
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
    let hint = match console::in_session() {
        true => (!outcome.findings.is_empty()).then_some("/findings to open, accept or send back"),
        false => is_open.then_some("to accept a finding: savant accept ID"),
    };
    let facts = facts.into_iter().chain(hint.map(Into::into));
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

pub fn spending(Spending { requests, usage, cost_usd }: &Spending) -> String {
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
