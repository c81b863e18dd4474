//! What the harness observed, and how a turn ended.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::protocol::FidId;
use crate::{Experiment, Finding, SessionId, TreeId, Usage};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The checks passed on the final tree, and the audit found nothing.
    Verified,
    /// An audit that ran no checks, or only the affected tests, found nothing.
    Clean,
    /// No file changed.
    Unchanged,
    /// A check fails because of the change, or the audit found a defect.
    Failed,
    /// The change cannot be proved by machine.
    NeedsReview,
    /// A limit was reached, an approval was missing, or the model gave up.
    Stopped,
    /// The turn could not go on, so nothing was judged.
    Error,
    /// The operator ended the turn, so nothing was judged.
    Interrupted,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Verified => "verified",
            Self::Clean => "clean",
            Self::Unchanged => "unchanged",
            Self::Failed => "failed",
            Self::NeedsReview => "needs_review",
            Self::Stopped => "stopped",
            Self::Error => "error",
            Self::Interrupted => "interrupted",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Build,
    TypeCheck,
    Lint,
    Test,
    /// One of a FID's own.
    Acceptance,
}

impl fmt::Display for CheckKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Build => "build",
            Self::TypeCheck => "type_check",
            Self::Lint => "lint",
            Self::Test => "test",
            Self::Acceptance => "acceptance",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed,
    TimedOut,
    /// The test runner found nothing to run.
    NoTests,
    /// It failed for want of something that the sandbox withholds.
    Blocked,
    /// It claimed success, but its runner's report is missing or does not add up.
    Unreadable,
    /// It was stopped for printing without end.
    Flooded,
}

impl fmt::Display for CheckStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::NoTests => "ran no tests",
            Self::Blocked => "blocked by the sandbox",
            Self::TimedOut => "timed out",
            Self::Flooded => "printed without end",
            Self::Unreadable => "its report is missing or unfinished",
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl fmt::Display for TestCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let others = [(self.failed, "failed"), (self.skipped, "skipped")].into_iter();
        others.filter(|(number, _)| *number > 0).try_for_each(|(n, what)| write!(f, ", {n} {what}"))
    }
}

/// One run of one check by the harness. It says nothing of any other tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: CheckKind,
    pub command: String,
    pub tree: TreeId,
    pub status: CheckStatus,
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    pub output: String,
    /// For a blocked check, the grant that it lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks: Option<String>,
    /// `None` if only the exit status is known.
    #[serde(default)]
    pub tests: Option<TestCounts>,
    /// It was taken earlier, on the same tree.
    #[serde(default)]
    pub reused: bool,
    /// Only some of its tests were asked for, so it says nothing of the whole check.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Evidence {
    pub fn is_failure(&self) -> bool {
        matches!(self.status, CheckStatus::Failed | CheckStatus::TimedOut | CheckStatus::Flooded)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// How one file differs between two trees.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    pub added_lines: usize,
    pub removed_lines: usize,
    /// Unified hunks without file headers, or one line that says why there are none.
    pub diff: String,
}

/// Tokens and money over a number of replies.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub requests: u64,
    pub usage: Usage,
    /// `None` once any reply had an unknown price.
    pub cost_usd: Option<f64>,
}

impl Default for Spending {
    fn default() -> Self {
        Self { requests: 0, usage: Usage::default(), cost_usd: Some(0.0) }
    }
}

impl Spending {
    pub fn add(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.requests += 1;
        self.usage += usage;
        self.cost_usd = self.cost_usd.zip(cost_usd).map(|(sum, cost)| sum + cost);
    }
}

/// The end of a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    /// `None` when the turn failed before there was a conversation.
    pub session: Option<SessionId>,
    /// The FID that the turn worked on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fid: Option<FidId>,
    pub reason: String,
    /// The files as the turn left them.
    pub tree: Option<TreeId>,
    pub changes: Vec<FileChange>,
    /// Only what was observed on `tree`.
    pub evidence: Vec<Evidence>,
    /// What `tree` was judged against.
    #[serde(default)]
    pub base: Option<TreeId>,
    #[serde(default)]
    pub experiments: Vec<Experiment>,
    /// Those that lower the verdict, worst first.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// Those that do not: remarks, and what the operator has accepted.
    #[serde(default)]
    pub notes: Vec<Finding>,
    #[serde(flatten)]
    pub spending: Spending,
}

impl Outcome {
    /// An ending with no changes and no evidence.
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            session: None,
            fid: None,
            reason: reason.into(),
            tree: None,
            changes: Vec::new(),
            evidence: Vec::new(),
            base: None,
            experiments: Vec::new(),
            findings: Vec::new(),
            notes: Vec::new(),
            spending: Spending::default(),
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self.verdict {
            Verdict::Unchanged if self.evidence.iter().any(Evidence::is_failure) => 4,
            Verdict::Verified | Verdict::Clean | Verdict::Unchanged => 0,
            Verdict::Error => 1,
            Verdict::Failed => 3,
            Verdict::NeedsReview => 4,
            Verdict::Stopped => 5,
            Verdict::Interrupted => 130,
        }
    }
}

/// A conversation, as a list shows it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SessionSummary {
    pub id: SessionId,
    pub workspace: PathBuf,
    pub title: String,
    /// `None` while a turn runs, or if the process was killed in one.
    pub verdict: Option<Verdict>,
    /// Since the Unix epoch.
    pub updated_ms: i64,
}
