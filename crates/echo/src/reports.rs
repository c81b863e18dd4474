//! What each role hands back. The doc comments are what the model reads.

use std::fmt;

use savant_common::protocol::Inquiry;
use savant_common::text::count;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Plan, waves};

pub const MAX_PARTS: usize = 20;
const MAX_QUESTIONS: usize = 5;

pub trait Report: DeserializeOwned + JsonSchema + Send {
    /// For the operator.
    fn headline(&self) -> String;

    /// Each `file:line` in it, which the harness checks to exist.
    fn places(&self) -> Vec<&str> {
        Vec::new()
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Point {
    /// `path:line`, which must exist. In a plan under review, `plan:line`.
    pub place: String,
    pub says: String,
}

impl Point {
    /// The file, and the first and last line.
    pub fn locate(place: &str) -> Option<(&str, u32, u32)> {
        let (file, lines) = place.trim().rsplit_once(':')?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        (0 < first && first <= last).then_some((file.trim_start_matches("./"), first, last))
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.says)
    }
}

/// End your work by handing back your answer. Nothing else that you say is passed on.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notes {
    pub answer: String,
}

/// End your work by handing back what you established.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Facts {
    /// The cause and how to reproduce it, or where the feature belongs.
    pub summary: String,
    /// The code concerned, its callers and its tests.
    #[serde(default)]
    pub points: Vec<Point>,
    /// Questions about other areas of the project that the plan needs answered, each for a Scout.
    #[serde(default)]
    pub explore: Vec<String>,
    /// Questions about outside libraries or services, each for a Researcher, who cannot see the project.
    #[serde(default)]
    pub research: Vec<String>,
}

/// End your work by handing back the whole plan, or else questions.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// For the operator, in place of a plan. Only where the answer changes the plan, and no usual choice will do.
    #[serde(default)]
    pub questions: Vec<Inquiry>,
    pub plan: Option<Plan>,
    /// Only for a goal too large for one change: its parts, each leaving the checks passing. `plan`
    /// then describes the whole, with no steps or files. Parts that do not need each other are built
    /// in parallel and merged, so keep them from changing the same lines.
    #[serde(default)]
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub plan: Plan,
    /// The numbers, from 1, of the parts that it needs.
    #[serde(default)]
    pub after: Vec<usize>,
}

impl Proposal {
    pub fn tidied(self) -> Self {
        let parts = self.parts.into_iter().map(|part| Part { plan: part.plan.tidied(), ..part });
        Self { plan: self.plan.map(Plan::tidied), parts: parts.collect(), ..self }
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.plan.iter().chain(self.parts.iter().map(|part| &part.plan))
    }

    /// What keeps it from being reviewed.
    pub fn check(&self) -> Result<(), String> {
        let Some(plan) = &self.plan else {
            let is_fair = (1..=MAX_QUESTIONS).contains(&self.questions.len());
            return is_fair
                .then_some(())
                .ok_or(format!("give a `plan`, or up to {MAX_QUESTIONS} `questions`"));
        };
        if !self.questions.is_empty() {
            return Err("give a `plan` or `questions`, not both".into());
        }
        if self.parts.len() > MAX_PARTS {
            return Err(format!("a goal has at most {MAX_PARTS} parts"));
        }
        plan.check(!self.parts.is_empty())?;
        for (part, number) in self.parts.iter().zip(1..) {
            part.plan.check(false).map_err(|flaw| format!("part {number}: {flaw}"))?;
            if let Some(other) =
                part.after.iter().find(|other| !(1..=self.parts.len()).contains(other))
            {
                return Err(format!("part {number}: there is no part {other}"));
            }
        }
        let needs =
            self.parts.iter().map(|part| part.after.iter().map(|other| other - 1).collect());
        waves(&needs.collect::<Vec<_>>()).map(drop).map_err(|stuck| {
            let numbers: Vec<_> = stuck.iter().map(|part| part + 1).collect();
            format!("the parts {numbers:?} wait for each other in a cycle; break it")
        })
    }

    pub fn to_markdown(&self) -> String {
        let parts = self.parts.iter().zip(1..).map(|(Part { plan, after }, number)| {
            let needs: String = after.iter().map(|other| format!(", after part {other}")).collect();
            format!("\nPart {number}{needs}:\n{}", plan.to_markdown())
        });
        self.plan.iter().map(Plan::to_markdown).chain(parts).collect()
    }
}

/// End your work. It can be the last call in the reply that makes your last edits.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Work {
    /// What you changed.
    pub summary: String,
    /// Each step of the plan that is still not done.
    #[serde(default)]
    pub not_done: Vec<Omission>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Omission {
    pub step: usize,
    pub why: String,
}

/// End your work by handing back your judgement. Without it you have passed nothing.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// The main things that you found to be right.
    #[serde(default)]
    pub passes: Vec<Point>,
    /// What must be mended, apart from the open points.
    pub fails: Vec<Point>,
    /// In a second review, the numbers of the open points that are now settled.
    #[serde(default)]
    pub settled: Vec<usize>,
}

/// End your work by handing back your judgement. Without it you have passed nothing.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rebuttal {
    /// The open points that are wrong. The others stand.
    #[serde(default)]
    pub refuted: Vec<Refutation>,
    /// What must be mended, and the Verifier missed.
    pub fails: Vec<Point>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Refutation {
    pub number: usize,
    /// The `path:line` or `plan:line` that shows it.
    pub place: String,
    pub says: String,
}

/// End your work by handing back the record.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// What was done, and where it departs from the plan.
    pub resolution: String,
    /// One sentence for the project's users.
    pub changelog: String,
}

/// End your work by handing back your notes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lessons {
    /// A short paragraph.
    pub summary: String,
    /// A sentence each.
    #[serde(default)]
    pub lessons: Vec<String>,
}

fn places(points: &[Point]) -> impl Iterator<Item = &str> {
    points.iter().map(|point| point.place.as_str())
}

impl Report for Notes {
    fn headline(&self) -> String {
        self.answer.clone()
    }
}

impl Report for Facts {
    fn headline(&self) -> String {
        self.summary.clone()
    }

    fn places(&self) -> Vec<&str> {
        places(&self.points).collect()
    }
}

impl Report for Proposal {
    fn headline(&self) -> String {
        self.plan
            .as_ref()
            .map_or(count(self.questions.len(), "question"), |plan| plan.title.clone())
    }
}

impl Report for Work {
    fn headline(&self) -> String {
        self.summary.clone()
    }
}

impl Report for Review {
    fn headline(&self) -> String {
        match (self.fails.len(), self.settled.len()) {
            (0, 0) => "raises no objection".into(),
            (0, settled) => format!("finds {} mended", count(settled, "point")),
            (fails, _) => format!("objects on {}", count(fails, "point")),
        }
    }

    fn places(&self) -> Vec<&str> {
        places(&self.passes).chain(places(&self.fails)).collect()
    }
}

impl Report for Rebuttal {
    fn headline(&self) -> String {
        match (self.fails.len(), self.refuted.len()) {
            (0, 0) => "agrees with the Verifier".into(),
            (0, refuted) => format!("refutes {}", count(refuted, "point")),
            (fails, _) => format!("objects on {}", count(fails, "more point")),
        }
    }

    fn places(&self) -> Vec<&str> {
        self.refuted.iter().map(|one| one.place.as_str()).chain(places(&self.fails)).collect()
    }
}

impl Report for Record {
    fn headline(&self) -> String {
        self.changelog.clone()
    }
}

impl Report for Lessons {
    fn headline(&self) -> String {
        self.summary.clone()
    }
}
