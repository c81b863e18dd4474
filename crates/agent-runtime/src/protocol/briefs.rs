//! What each role is told of its task.

use std::fmt::Write;

use savant_common::text::{some_of, tail};
use savant_common::{ChangeKind, CheckStatus, Evidence, FileChange, Outcome};
use savant_echo::reports::Point;
use savant_echo::{Docket, is_lock_file};

const MAX_OUTPUT_BYTES: usize = 2_000;
const MAX_FINDINGS: usize = 20;

pub(super) const SCAFFOLD: &str = "This is a new project. Design its architecture, in the description: \
    the modules, and the exact names, signatures, formats and errors of their interfaces. One worker \
    will write the tests from your plan before any code exists, and another the code. List the \
    manifest, a short README and the test files among the files. Make the command that runs the tests \
    the first acceptance check. Prefer the standard library, since installing needs the operator's \
    leave. Give no parts.";
pub(super) const GOAL: &str = "The operator takes this to be a large goal: split it into parts where it \
    has any. If it is unclear, ask first.";
pub(super) const TESTS_FIRST: &str = "Your share of this plan is only the tests, with the manifest and \
    set-up that they need. Take each expected value from the request and the plan, and cover their edge cases and \
    errors. Someone else will write the code, so the tests must fail for now. Leave the other steps \
    out of `not_done`.";
pub(super) const CODE_NOW: &str = "The tests are written, from the request. Write the code that makes \
    them pass, and do the other steps. Changing a test keeps the work from being verified.";

/// `text` under a tag, or nothing if it is empty.
pub(super) fn tagged(tag: &str, text: &str) -> String {
    match text.trim_end().trim_start_matches('\n') {
        "" => String::new(),
        text => format!("<{tag}>\n{text}\n</{tag}>\n\n"),
    }
}

pub(super) fn numbered(text: &str) -> String {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.is_empty());
    lines.map(|(line, number)| format!("{number}|{line}\n")).collect()
}

/// A change with its evidence, as a reviewer reads it. The diff takes at most `room` bytes.
pub fn exhibit(outcome: &Outcome, changes: &[FileChange], room: usize) -> String {
    tagged("evidence", &evidence(outcome)) + &tagged("diff", &diff(changes, room))
}

fn evidence(
    Outcome { verdict, reason, evidence, experiments, findings, notes, .. }: &Outcome,
) -> String {
    let mut text = format!("The audit says {verdict}. {reason}\n");
    for Evidence { kind, command, status, tests, output, .. } in evidence {
        let result = tests.map_or(status.to_string(), |tests| tests.to_string());
        let _ = writeln!(text, "{kind} `{command}`: {result}");
        text.extend(
            (*status != CheckStatus::Passed)
                .then(|| tail(output.trim(), MAX_OUTPUT_BYTES).to_owned() + "\n"),
        );
    }
    // Those from an earlier run are of a part that has had its review.
    for experiment in
        experiments.iter().filter(|one| !one.reused && one.status != CheckStatus::NoTests)
    {
        let variant = experiment.variant.replace("the base", "the old tests on the old source");
        let _ = writeln!(text, "Tried {variant}: {}", experiment.result());
    }
    for finding in findings.iter().chain(notes).take(MAX_FINDINGS) {
        let _ = writeln!(text, "{} at {}: {}", finding.rule, finding.place(), finding.evidence);
    }
    text
}

/// Each line has its number in the new file, so that it can be cited.
fn diff(changes: &[FileChange], room: usize) -> String {
    let (mut text, mut left_out) = (String::new(), Vec::new());
    for FileChange { path, kind, diff, .. } in changes {
        if text.len() + diff.len() > room || is_lock_file(path) {
            left_out.push(path);
            continue;
        }
        let label = match kind {
            ChangeKind::Added => " (new)",
            ChangeKind::Modified => "",
            ChangeKind::Deleted => " (deleted)",
        };
        let _ = writeln!(text, "=== {path}{label}");
        for (number, line) in with_numbers(diff) {
            let _ = match number {
                Some(number) => writeln!(text, "{number}|{line}"),
                None if line.starts_with('@') => writeln!(text, "@@"),
                None => writeln!(text, "|{line}"),
            };
        }
    }
    text.extend(
        (!left_out.is_empty())
            .then(|| format!("Also changed, and not shown: {}\n", some_of(&left_out, 100))),
    );
    text
}

/// Each line of a diff, with its number if the new file has it.
fn with_numbers(diff: &str) -> impl Iterator<Item = (Option<usize>, &str)> {
    let mut number = 0;
    diff.lines().map(move |line| {
        let start = || line.split_once(" +")?.1.split([',', ' ']).next()?.parse::<usize>().ok();
        if line.starts_with('@') {
            number = start().unwrap_or(1).saturating_sub(1);
        }
        let is_new = line.starts_with(['+', ' ']);
        number += usize::from(is_new);
        (is_new.then_some(number), line)
    })
}

pub(super) fn last_line(diff: &str) -> usize {
    with_numbers(diff).filter_map(|(number, _)| number).last().unwrap_or(0)
}

/// For the Adversary, after the case itself.
pub(super) fn verifiers_view(docket: &Docket) -> String {
    let list =
        |points: &[Point]| points.iter().map(|point| format!("- {point}\n")).collect::<String>();
    let open = if docket.open.is_empty() { "None.".into() } else { docket.numbered() };
    tagged("verifier_passed", &list(&docket.passed))
        + &tagged("verifier_says_mended", &list(&docket.settled))
        + &tagged("open_points", &open)
}
