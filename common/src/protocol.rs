//! The words of the ECHO protocol: phases, FIDs, and where the team's records are kept.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const FIDS: &str = "dev/fids";
pub const ARCHIVE: &str = "dev/fids/archive";
pub const CHANGELOG: &str = "dev/CHANGELOG.md";
pub const LEARNINGS: &str = "dev/LEARNINGS.md";
pub const RETIRED: &str = "dev/LEARNINGS-RETIRED.md";
pub const AGENDA: &str = "dev/agenda.md";
pub const EXPERIENCES: &str = "dev/experiences";
pub const TRACES: &str = "dev/experiences/raw-traces.jsonl";
pub const SKILLS: &str = ".agents/skills";
/// Within a folder of skills.
pub const QUARANTINE: &str = ".quarantine";
pub const SUMMARIES: &str = "dev/session-summaries";
pub const NOVA: &str = "dev/nova";
pub const SCRATCHPAD: &str = "dev/scratchpad";
/// In a project that has settings, these are Savant's own, and no part of any tree.
pub const RECORDS: &[&str] =
    &[AGENDA, CHANGELOG, LEARNINGS, RETIRED, EXPERIENCES, FIDS, NOVA, SCRATCHPAD, SUMMARIES];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Outside the loop.
    #[default]
    Idle,
    Red,
    Green,
    Audit,
    Adversarial,
    SelfCorrect,
    Complete,
}

impl Phase {
    pub const ALL: [Self; 7] = [
        Self::Idle,
        Self::Red,
        Self::Green,
        Self::Audit,
        Self::Adversarial,
        Self::SelfCorrect,
        Self::Complete,
    ];
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Idle => "IDLE",
            Self::Red => "RED",
            Self::Green => "GREEN",
            Self::Audit => "AUDIT",
            Self::Adversarial => "ADVERSARIAL",
            Self::SelfCorrect => "SELF-CORRECT",
            Self::Complete => "COMPLETE",
        })
    }
}

/// What the loop is running on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Plan,
    #[default]
    Code,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    pub target: Target,
    pub phase: Phase,
}

impl Stage {
    pub fn code(phase: Phase) -> Self {
        Self { target: Target::Code, phase }
    }

    pub fn plan(phase: Phase) -> Self {
        Self { target: Target::Plan, phase }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FidStatus {
    #[default]
    Created,
    /// It has a plan that the reviewers have seen.
    Analyzed,
    /// Nothing is open against its plan.
    Converged,
    /// Its code passed the audit and the reviewers.
    Verified,
    Closed,
}

impl fmt::Display for FidStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// `FID-YYYY-MMDD-NNN`, which is safe in a file's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FidId {
    pub year: u16,
    /// The month times a hundred, plus the day.
    pub day: u16,
    pub number: u32,
}

impl FromStr for FidId {
    type Err = String;

    /// A title may follow, as in a file's name.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(['-', '.']);
        let mut parse = || {
            parts.next().filter(|start| start.eq_ignore_ascii_case("FID"))?;
            let (year, day) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            Some(Self { year, day, number: parts.next()?.parse().ok()? })
        };
        parse().ok_or_else(|| format!("`{text}` is not of the form FID-YYYY-MMDD-NNN"))
    }
}

impl fmt::Display for FidId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FID-{:04}-{:04}-{:03}", self.year, self.day, self.number)
    }
}

impl TryFrom<String> for FidId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<FidId> for String {
    fn from(id: FidId) -> Self {
        id.to_string()
    }
}

/// How a role's piece of work ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Reported,
    /// It stopped, or was stopped, with no report.
    Incomplete,
    /// Its model could not be reached.
    Failed,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A question for the user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Inquiry {
    pub question: String,
    /// Likely answers, the one that you would choose first.
    #[serde(default)]
    pub choices: Vec<String>,
}

/// What the operator makes of a plan that has converged.
#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    Approve,
    /// It goes back to the Thinker, with these words.
    Revise(String),
    /// Or there was nobody to ask. The FID stays as it is.
    Cancel,
}
