//! From what was observed to a verdict, as a pure function.

use savant_common::settings::PROJECT_FILE;
use savant_common::text::headline;
use savant_common::{CheckKind, CheckStatus, Evidence, TreeId, Verdict};

#[derive(Debug, Clone, Copy, Default)]
pub struct Observed<'a> {
    pub changed: bool,
    /// The final files, if they were looked at.
    pub tree: Option<&'a TreeId>,
    /// Evidence of any other tree counts for nothing.
    pub evidence: &'a [Evidence],
    /// Definitions of checks that the change rewrote.
    pub redefined: &'a [String],
    /// Files that the checks change each time that they run.
    pub unsettled: &'a [String],
}

/// The verdict, and the reason for it in a sentence.
pub fn judge(
    Observed { changed, tree, evidence, redefined, unsettled }: Observed,
) -> (Verdict, String) {
    let current = || evidence.iter().filter(|evidence| Some(&evidence.tree) == tree);
    let failure = current().find(|evidence| evidence.is_failure()).map(|failure| {
        let verb = if failure.status == CheckStatus::TimedOut { "timed out" } else { "fails" };
        format!("`{}` {verb}", headline(&failure.command, 80))
    });
    let tested = current().any(|e| e.kind == CheckKind::Test && e.status == CheckStatus::Passed);
    let blocked = current().find_map(|evidence| {
        let (command, grant) = (headline(&evidence.command, 80), evidence.lacks.as_ref()?);
        Some(format!("The sandbox blocked `{command}`. To let it through, {grant}."))
    });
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
        None if let Some(blocked) = blocked => review(blocked),
        None if !unsettled.is_empty() => review(format!(
            "The checks change {} each time they run, so no run is of the final files; add what they generate to .gitignore.",
            unsettled.join(", ")
        )),
        None if !redefined.is_empty() => {
            review(format!("The change rewrites the checks themselves: {}.", redefined.join(", ")))
        }
        None if tested => (Verdict::Verified, "The checks passed on the final files.".into()),
        None if current().any(|e| e.kind == CheckKind::Test) => {
            review("The test command ran no tests.".into())
        }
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
            }
        });
        let (base, tree, evidence) =
            (TreeId(base.into()), TreeId("final".into()), evidence.collect::<Vec<_>>());
        judge(Observed {
            changed: base != tree,
            tree: Some(&tree),
            evidence: &evidence,
            redefined: &[],
            unsettled: &[],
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
