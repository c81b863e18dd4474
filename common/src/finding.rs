//! What the audit noticed about a change, and the experiments that it ran.

use serde::{Deserialize, Serialize};

use crate::{CheckStatus, TestCounts, TreeId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It does not affect the verdict.
    Note,
    /// It needs a person's judgement.
    Review,
    /// It is surely wrong.
    Defect,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// A hash of the rule, the file and the code concerned. It outlasts edits elsewhere.
    pub id: String,
    pub rule: String,
    pub severity: Severity,
    /// Relative to the project; `.` for the project as a whole.
    pub file: String,
    /// From 1.
    pub line: u32,
    pub evidence: String,
    /// The way out.
    pub remedy: String,
    /// The operator has accepted it, so it no longer counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
}

impl Finding {
    pub fn place(&self) -> String {
        if self.file == "." { "the project".into() } else { format!("{}:{}", self.file, self.line) }
    }
}

/// One run of a check on a variant of the files, to compare with the evidence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    /// What was run on what, in words.
    pub variant: String,
    pub command: String,
    pub tree: TreeId,
    pub status: CheckStatus,
    pub tests: Option<TestCounts>,
    pub duration_ms: u64,
    /// An earlier run on the same tree stood in for it.
    pub reused: bool,
    /// The code was broken on purpose, so the tests ought to fail.
    #[serde(default)]
    pub is_mutant: bool,
}

impl Experiment {
    pub fn result(&self) -> String {
        match self.tests.filter(|tests| tests.passed + tests.failed > 0) {
            _ if self.is_mutant && self.status == CheckStatus::Passed => "no test notices".into(),
            Some(tests) if self.is_mutant && tests.failed > 0 => {
                "a test fails, as one should".into()
            }
            Some(tests) => tests.to_string(),
            None => self.status.to_string(),
        }
    }
}
