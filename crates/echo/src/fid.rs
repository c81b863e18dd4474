//! A FID, the record of one change, and what the harness itself knows of it.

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
}

/// Kept outside the project, so that editing a FID can create none of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub status: FidStatus,
    /// The plan, the parts and the dependencies, as the operator approved them.
    approved: Option<(Plan, Vec<FidId>, Vec<FidId>)>,
    /// The files before any of its code was written.
    pub base: Option<TreeId>,
    /// For a scaffold, the files once the tests were written.
    pub tested: Option<TreeId>,
    /// For a part of a goal, what its reviewers left to the operator.
    pub leftovers: Vec<Finding>,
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
        }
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
        self.approved.as_ref().is_some_and(|(plan, parts, needs)| {
            (plan, parts, needs) == (&fid.plan, &fid.parts, &fid.depends_on)
        })
    }

    /// Call it only on the operator's word. That also settles what the reviewers left open.
    pub fn approve(&mut self, fid: &Fid) {
        // Code that met another plan has yet to meet this one.
        if self.status == FidStatus::Analyzed
            || self.status == FidStatus::Verified && !self.approves(fid)
        {
            self.status = FidStatus::Converged;
        }
        self.approved = Some((fid.plan.clone(), fid.parts.clone(), fid.depends_on.clone()));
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
