//! A FID, the record of one change, and what the harness itself knows of it.

use std::collections::BTreeSet;

use savant_common::protocol::{FidId, FidStatus};
use savant_common::{CheckStatus, Finding, Outcome, TreeId, Verdict};
use serde::{Deserialize, Serialize};

use crate::Plan;

const MAX_SLUG_BYTES: usize = 50;

/// All of this is in a file that anyone can edit.
#[derive(Debug, Clone, PartialEq)]
pub struct Fid {
    pub id: FidId,
    pub status: FidStatus,
    /// Its tests are written before its code.
    pub is_scaffold: bool,
    pub depends_on: Vec<FidId>,
    /// For a goal.
    pub parts: Vec<FidId>,
    /// In the operator's words.
    pub request: String,
    /// What RED established.
    pub facts: String,
    pub plan: Plan,
    pub impact: String,
    pub findings: Vec<String>,
    pub resolution: String,
    pub lessons: Vec<String>,
    /// The operator's own.
    pub notes: String,
}

/// Kept outside the project, so that editing a FID can create none of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    pub status: FidStatus,
    /// The plan as the reviewers last saw it, and as the operator approved it.
    pub reviewed: Option<Plan>,
    approved: Option<Terms>,
    /// The files before any of its code was written.
    pub base: Option<TreeId>,
    /// For a part of a goal, the files once it was built.
    pub built: Option<TreeId>,
    /// For a scaffold, the files once the tests were written, and the command that runs those.
    pub tested: Option<TreeId>,
    pub test_command: Option<String>,
    /// What the loop holds against it, and a fresh audit could not find again.
    pub leftovers: Vec<Finding>,
    /// Files outside the plan that Forge has changed, with no leave so far.
    pub strays: BTreeSet<String>,
    /// While Forge is at work, the files as it found them. It is still set after a kill.
    pub forging: Option<TreeId>,
    /// It was begun as a goal, though it may have no parts yet.
    pub is_goal: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Terms {
    plan: Plan,
    is_scaffold: bool,
    parts: Vec<FidId>,
    depends_on: Vec<FidId>,
}

impl Fid {
    pub fn new(id: FidId, plan: Plan) -> Self {
        Self {
            id,
            plan,
            status: FidStatus::Created,
            is_scaffold: false,
            depends_on: Vec::new(),
            parts: Vec::new(),
            request: String::new(),
            facts: String::new(),
            impact: String::new(),
            findings: Vec::new(),
            resolution: String::new(),
            lessons: Vec::new(),
            notes: String::new(),
        }
    }

    /// Adds a paragraph to its resolution, which the operator may have begun.
    pub fn resolve(&mut self, text: &str) {
        self.resolution = format!("{}\n\n{}", self.resolution, text.trim()).trim().into();
    }

    fn terms(&self) -> Terms {
        let Self { plan, is_scaffold, parts, depends_on, .. } = self.clone();
        Terms { plan, is_scaffold, parts, depends_on }
    }

    pub fn file_name(&self) -> String {
        let words =
            self.plan.title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let slug = words.fold(String::new(), |slug, word| {
            let longer = format!("{slug}-{}", word.to_lowercase());
            if longer.len() <= MAX_SLUG_BYTES { longer } else { slug }
        });
        format!("{}{slug}.md", self.id)
    }
}

impl Standing {
    /// Whether the operator has approved `fid` as it now reads.
    pub fn approves(&self, fid: &Fid) -> bool {
        self.approved == Some(fid.terms())
    }

    /// A plan that has been edited is back before the reviewers, unless the operator approves it.
    pub fn status_of(&self, fid: &Fid) -> FidStatus {
        let is_known = self.approves(fid)
            || self.approved.is_none() && self.reviewed.as_ref() == Some(&fid.plan);
        self.status.min(if is_known { FidStatus::Verified } else { FidStatus::Analyzed })
    }

    /// The reviewers have had their say on `plan`. An approval of other terms than `fid`'s lapses.
    pub fn review(&mut self, fid: &Fid, plan: &Plan, status: FidStatus) {
        self.approved.take_if(|terms| *terms != fid.terms());
        (self.reviewed, self.status) = (Some(plan.clone()), status);
    }

    /// Call it only on the operator's word. That also settles what is open against the plan.
    pub fn approve(&mut self, fid: &Fid) {
        if self.status == FidStatus::Analyzed {
            self.status = FidStatus::Converged;
            self.leftovers.retain(|_| self.base.is_some());
        }
        self.approved = Some(fid.terms());
    }

    /// Whether `outcome` lets `fid` close, given that the files are now `present`.
    pub fn may_close(&self, fid: &Fid, outcome: &Outcome, present: &TreeId) -> Result<(), String> {
        let has_passed = |command: &&String| {
            let mut current = outcome.evidence.iter().filter(|evidence| evidence.tree == *present);
            current.any(|evidence| {
                evidence.command == **command && evidence.status == CheckStatus::Passed
            })
        };
        Err(match fid.plan.acceptance.iter().find(|command| !has_passed(command)) {
            _ if !self.approves(fid) => "its plan, as it now reads, is not approved".into(),
            _ if outcome.verdict != Verdict::Verified => {
                format!("the verdict is {}", outcome.verdict)
            }
            _ if outcome.tree.as_ref() != Some(present) => {
                "files have changed since the checks ran".into()
            }
            Some(command) => format!("`{command}` has not passed"),
            None => return Ok(()),
        })
    }
}
