//! From what was observed to a verdict, as a pure function.

use savant_common::settings::PROJECT_FILE;
use savant_common::text::{count, headline};
use savant_common::{CheckKind, CheckStatus, Evidence, Finding, Severity, TreeId, Verdict};

#[derive(Debug, Clone, Copy, Default)]
pub struct Observed<'a> {
    pub changed: bool,
    /// The change was only read, or only some tests were run.
    pub is_partial: bool,
    /// The final files, if they were looked at.
    pub tree: Option<&'a TreeId>,
    /// Evidence of any other tree counts for nothing.
    pub evidence: &'a [Evidence],
    /// The commands whose failure is not the change's doing. There are findings about those.
    pub cleared: &'a [String],
    /// Those that count, worst first.
    pub findings: &'a [Finding],
}

/// The verdict, and the reason for it in a sentence.
pub fn judge(
    Observed { changed, is_partial, tree, evidence, cleared, findings }: Observed,
) -> (Verdict, String) {
    let current = || evidence.iter().filter(|evidence| Some(&evidence.tree) == tree);
    let command = |evidence: &Evidence| format!("`{}`", headline(&evidence.command, 80));
    let failure = current()
        .find(|evidence| evidence.is_failure() && !cleared.contains(&evidence.command))
        .map(|failure| {
            let verb = match failure.status {
                CheckStatus::TimedOut => "timed out",
                CheckStatus::Flooded => "printed without end",
                _ => "fails",
            };
            format!("{} {verb}", command(failure))
        });
    let tests = || current().filter(|evidence| evidence.kind == CheckKind::Test);
    let tested = tests().any(|test| {
        test.status == CheckStatus::Passed
            || cleared.contains(&test.command) && test.tests.is_some_and(|counts| counts.passed > 0)
    });
    let blocked = current().find_map(|evidence| {
        Some(format!(
            "The sandbox blocked {}. To let it through, {}.",
            command(evidence),
            evidence.lacks.as_ref()?
        ))
    });
    let unreadable = current().find(|evidence| evidence.status == CheckStatus::Unreadable);
    let defects = findings.iter().filter(|finding| finding.severity == Severity::Defect).count();
    let review = |reason: String| (Verdict::NeedsReview, reason);
    match failure {
        Some(failure) if !changed => {
            (Verdict::Unchanged, format!("No file changed, and {failure}."))
        }
        None if !changed && current().next().is_none() => {
            (Verdict::Unchanged, "No file changed, and no check was run.".into())
        }
        None if !changed => (Verdict::Unchanged, "No file changed.".into()),
        Some(failure) => (Verdict::Failed, format!("{failure} on the final files.")),
        None if defects > 0 => {
            (Verdict::Failed, format!("The audit found {}.", count(defects, "defect")))
        }
        None if let Some(blocked) = blocked => review(blocked),
        None if let Some(test) = unreadable => review(format!(
            "{} ended well, but its runner's report is missing or unfinished.",
            command(test)
        )),
        None if findings.len() == 1 => review("1 finding needs a person's judgement.".into()),
        None if !findings.is_empty() => {
            review(format!("{} findings need a person's judgement.", findings.len()))
        }
        None if is_partial || current().any(|evidence| evidence.partial) => {
            (Verdict::Clean, "Reading the change found nothing.".into())
        }
        None if tested && cleared.is_empty() => (
            Verdict::Verified,
            "The checks passed on the final files, and the audit found nothing.".into(),
        ),
        None if tested => (
            Verdict::Verified,
            "Only known failures remain on the final files, and the audit found nothing.".into(),
        ),
        None if tests().any(Evidence::is_failure) => {
            review("No test is known to have passed.".into())
        }
        None if tests().next().is_some() => review("The test command ran no tests.".into()),
        None => review(format!(
            "There is no test command to prove the change; set `commands.test` in {PROJECT_FILE}."
        )),
    }
}

#[cfg(test)]
mod tests {
    use CheckKind::{Lint, Test};
    use CheckStatus::{Failed, NoTests, Passed, TimedOut};

    use super::*;

    fn verdict(base: &str, runs: &[(CheckKind, CheckStatus, &str)]) -> Verdict {
        let evidence = runs.iter().map(|&(kind, status, tree)| {
            let (command, output, tree) = (String::new(), String::new(), TreeId(tree.into()));
            Evidence {
                kind,
                command,
                tree,
                status,
                exit_code: None,
                duration_ms: 0,
                output,
                lacks: None,
                tests: None,
                reused: false,
                partial: false,
            }
        });
        let (base, tree, evidence) =
            (TreeId(base.into()), TreeId("final".into()), evidence.collect::<Vec<_>>());
        judge(Observed {
            changed: base != tree,
            tree: Some(&tree),
            evidence: &evidence,
            ..Observed::default()
        })
        .0
    }

    #[test]
    fn v1_only_passing_tests_on_the_final_tree_verify() {
        assert_eq!(verdict("base", &[(Test, Passed, "final")]), Verdict::Verified);
        assert_eq!(verdict("base", &[(Test, Passed, "earlier")]), Verdict::NeedsReview);
        assert_eq!(verdict("base", &[]), Verdict::NeedsReview);
        assert_eq!(verdict("base", &[(Lint, Passed, "final")]), Verdict::NeedsReview);
        assert_eq!(verdict("base", &[(Test, NoTests, "final")]), Verdict::NeedsReview);
        assert_eq!(
            verdict("base", &[(Lint, Failed, "final"), (Test, Passed, "final")]),
            Verdict::Failed
        );
        assert_eq!(verdict("base", &[(Test, TimedOut, "final")]), Verdict::Failed);
        assert_eq!(verdict("final", &[(Test, Passed, "final")]), Verdict::Unchanged);
    }
}
