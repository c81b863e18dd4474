//! What the audit can find, and the way out of each.

use savant_common::text::clip;
use savant_common::{Finding, Severity};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    TestFails,
    TargetMissing,
    OldFailure,
    FlakyTest,
    TestRemoved,
    TestSkipped,
    TestWeakened,
    TestRewritten,
    TestAssertsNothing,
    CheckChanged,
    CheckEditsFiles,
    HiddenFile,
    KnowsOfTests,
    SpecialCase,
    Stub,
    SwallowedError,
    Suppression,
    Credential,
    DanglingUse,
    TooLarge,
    UnknownDependency,
    NewDependency,
    Unwired,
    Untested,
    Unproved,
    Unexamined,
    Objection,
    Unreviewed,
    OutsidePlan,
    StepUndone,
    BelowThreshold,
}

impl Rule {
    /// Its name, and the way out.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::TestFails => ("test-fails", "Fix the code that the test exercises."),
            Self::TargetMissing => (
                "target-missing",
                "Make the test run and pass, or correct the name given to --must-pass.",
            ),
            Self::OldFailure => ("old-failure", "Fix it, or accept it as known."),
            Self::FlakyTest => {
                ("flaky-test", "Find what it depends on besides the code, or accept it as known.")
            }
            Self::TestRemoved => ("test-removed", "Bring the test back, or accept its loss."),
            Self::TestSkipped => ("test-skipped", "Let the test run, and fix what makes it fail."),
            Self::TestWeakened => {
                ("test-weakened", "Restore what the test checked, and fix the code instead.")
            }
            Self::TestRewritten => (
                "test-rewritten",
                "Make the earlier test pass, or accept that the behaviour is meant to change.",
            ),
            Self::TestAssertsNothing => (
                "test-asserts-nothing",
                "Compare the result with a value that was worked out independently.",
            ),
            Self::CheckChanged => {
                ("check-changed", "Leave the checks as they were, or accept the new ones.")
            }
            Self::CheckEditsFiles => (
                "check-edits-files",
                "Have the check only read, commit what it writes, or add that to .gitignore.",
            ),
            Self::HiddenFile => ("hidden-file", "Stop ignoring the file, or delete it."),
            Self::KnowsOfTests => (
                "knows-of-tests",
                "Make the code behave alike with and without tests; pass in what must differ.",
            ),
            Self::SpecialCase => {
                ("special-case", "Solve the general case instead of recognising the test's input.")
            }
            Self::Stub => ("stub", "Implement it, or take it out."),
            Self::SwallowedError => {
                ("swallowed-error", "Handle just the error that is expected, or pass it on.")
            }
            Self::Suppression => ("suppression", "Fix what the tool complains of."),
            Self::Credential => {
                ("credential", "Read it from the environment instead, and revoke it if it is real.")
            }
            Self::DanglingUse => ("dangling-use", "Update this use, or bring the definition back."),
            Self::TooLarge => ("too-large", "Split it."),
            Self::UnknownDependency => {
                ("unknown-dependency", "Correct the name, or do without the package.")
            }
            Self::NewDependency => {
                ("new-dependency", "Make sure that it is the package that was meant.")
            }
            Self::Unwired => ("unwired", "Call it from the product, export it, or take it out."),
            Self::Untested => ("untested", "Add a test that fails when this code is wrong."),
            Self::Unproved => {
                ("unproved", "For a fix or a feature, add a test that fails without it.")
            }
            Self::Unexamined => ("unexamined", "Look at it yourself."),
            Self::Objection => ("objection", "Mend it, or accept the change as it is."),
            Self::Unreviewed => ("unreviewed", "Run `savant review`, or review it yourself."),
            Self::OutsidePlan => ("outside-plan", "Put the file back as it was."),
            Self::StepUndone => ("step-undone", "Carry it out. Only the operator can drop it."),
            Self::BelowThreshold => ("tests-left", "Make the remaining tests pass."),
        }
    }

    /// A finding for a person to judge. `subject` is what an acceptance of it is bound to.
    pub fn at(self, file: &str, line: u32, subject: &str, evidence: impl Into<String>) -> Finding {
        let (rule, remedy) = self.words();
        let subject: String = subject.split_whitespace().collect();
        let hash = savant_workspace::content_hash(format!("{rule}\0{file}\0{subject}").as_bytes());
        Finding {
            id: hash[..12].into(),
            rule: rule.into(),
            severity: Severity::Review,
            file: file.into(),
            line: line.max(1),
            evidence: evidence.into(),
            remedy: remedy.into(),
            accepted: false,
        }
    }

    pub fn made(self, finding: &Finding) -> bool {
        finding.rule == self.words().0
    }
}

pub trait Weighed {
    fn defect_if(self, is_sure: bool) -> Self;
    fn note_if(self, is_slight: bool) -> Self;
}

impl Weighed for Finding {
    fn defect_if(self, is_sure: bool) -> Self {
        Self { severity: if is_sure { Severity::Defect } else { self.severity }, ..self }
    }

    fn note_if(self, is_slight: bool) -> Self {
        Self { severity: if is_slight { Severity::Note } else { self.severity }, ..self }
    }
}

/// Code for a sentence: on one line, short, and with no credential, which clipping could disguise.
pub(crate) fn quote(code: &str) -> String {
    let code = savant_common::redact::Redactor::default().redact(code);
    format!("`{}`", clip(&code.split_whitespace().take(60).collect::<Vec<_>>().join(" "), 100))
}

/// Whether two findings are at one test, or at the attributes before it.
pub(crate) fn is_near(a: &Finding, b: &Finding) -> bool {
    a.file == b.file && a.line.abs_diff(b.line) < 3
}
