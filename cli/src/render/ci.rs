//! An audit's outcome for programs: JSON, SARIF, and GitHub's workflow commands.

use std::collections::BTreeMap;
use std::path::Path;

use savant_common::{Finding, Outcome, Severity, Verdict};
use serde_json::{Value, json};

use super::harmless;

pub fn json(
    Outcome {
        verdict, reason, base, tree, changes, evidence, experiments, findings, notes, ..
    }: &Outcome,
) -> Value {
    let changed: Vec<&String> = changes.iter().map(|change| &change.path).collect();
    json!({"verdict": verdict, "reason": reason, "findings": findings, "notes": notes, "evidence": evidence, "experiments": experiments, "changed": changed, "base": base, "tree": tree})
}

/// `levels` are for a note, a finding to review, and a defect.
fn level<'a>(finding: &Finding, levels: [&'a str; 3]) -> &'a str {
    levels[if finding.accepted { Severity::Note } else { finding.severity } as usize]
}

/// `prefix` leads from the repository's top to the project.
pub fn sarif(outcome: &Outcome, prefix: &Path) -> Value {
    let all = || outcome.findings.iter().chain(&outcome.notes);
    let remedies: BTreeMap<_, _> = all().map(|finding| (&finding.rule, &finding.remedy)).collect();
    let rules: Vec<Value> = remedies.iter().map(|(rule, remedy)| json!({"id": rule, "shortDescription": {"text": rule.replace('-', " ")}, "help": {"text": remedy}})).collect();
    // Braces are placeholders in a message, and brackets make links.
    let plain = |text: &str| {
        text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")
    };
    let result = |finding: &Finding| {
        let path = prefix.join(&finding.file);
        let uri: String = path
            .as_os_str()
            .as_encoded_bytes()
            .iter()
            .map(|byte| {
                if byte.is_ascii_alphanumeric() || b"/-._~".contains(byte) {
                    char::from(*byte).into()
                } else {
                    format!("%{byte:02X}")
                }
            })
            .collect();
        json!({
            "ruleId": finding.rule,
            "level": level(finding, ["note", "warning", "error"]),
            "message": {"text": plain(&format!("{} {}", finding.evidence, finding.remedy))},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line}}}],
            "partialFingerprints": {"savantFinding/v1": finding.id},
            "suppressions": Vec::from_iter(finding.accepted.then(|| json!({"kind": "external", "status": "accepted"}))),
        })
    };
    let level = if outcome.exit_code() == 0 { "note" } else { "error" };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "Savant", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{
                "executionSuccessful": !matches!(outcome.verdict, Verdict::Error | Verdict::Interrupted),
                "toolExecutionNotifications": [{"level": level, "message": {"text": plain(&format!("{}: {}", outcome.verdict, outcome.reason))}}],
            }],
            "results": all().map(result).collect::<Vec<_>>(),
            "properties": {"verdict": outcome.verdict},
        }],
    })
}

pub fn annotations(outcome: &Outcome, prefix: &Path) -> String {
    let data =
        |text: &str| harmless(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"));
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let lines = outcome.findings.iter().chain(&outcome.notes).map(|finding| {
        let place = format!(
            "file={},line={},",
            property(&prefix.join(&finding.file).to_string_lossy()),
            finding.line
        );
        let (level, place) = (
            level(finding, ["notice", "warning", "error"]),
            if finding.file == "." { "" } else { &place },
        );
        format!(
            "::{level} {place}title={}::{}\n",
            property(&finding.rule),
            data(&format!("{} {}", finding.evidence, finding.remedy))
        )
    });
    let failures = outcome
        .evidence
        .iter()
        .filter(|run| run.is_failure())
        .map(|run| format!("\n\n{}", savant_common::text::tail(run.output.trim(), 1_500)));
    let level = match outcome.exit_code() {
        0 => "notice",
        4 => "warning",
        _ => "error",
    };
    lines
        .chain([format!(
            "::{level} title=Savant%3A {}::{}\n",
            outcome.verdict,
            data(&(outcome.reason.clone() + &failures.collect::<String>()))
        )])
        .collect()
}
