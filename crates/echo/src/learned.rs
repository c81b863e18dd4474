//! What the Scribe hands back from a review, and what a judge says of a proposal.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::reports::Report;

/// End your work by handing back what you learned. Leave out each list that has nothing worth keeping.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Learned {
    /// A short paragraph on what happened.
    pub summary: String,
    /// For the team, a sentence each: a fact about this project that would have saved a failure.
    #[serde(default)]
    pub lessons: Vec<String>,
    /// What no lesson says, and is worth finding again.
    #[serde(default)]
    pub memories: Vec<Recollection>,
    /// For a recurring failure whose cause a change to the project would remove.
    #[serde(default)]
    pub fids: Vec<Remedy>,
    /// Changes to the standing documents, for what should hold in every conversation.
    #[serde(default)]
    pub revisions: Vec<Amendment>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recollection {
    pub text: String,
    /// A few words on what a fact is about. It replaces the last fact on the same subject.
    pub subject: Option<String>,
    /// The id of a memory that it contradicts.
    pub replaces: Option<i64>,
    /// It is a way of doing something, and no fact.
    pub is_procedure: Option<bool>,
    /// It holds for the user in every project.
    pub is_about_user: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remedy {
    /// The failure's id.
    pub pattern: String,
    pub title: String,
    pub description: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Amendment {
    /// `persona`, `user-profile` or `project-knowledge`.
    pub document: String,
    /// What you saw.
    pub observation: String,
    /// Where the document, as it is, falls short of that.
    pub critique: String,
    /// Lines of one sentence each.
    #[serde(default)]
    pub add: Vec<String>,
    /// Whole lines of the document.
    #[serde(default)]
    pub remove: Vec<String>,
    /// If the user corrected Savant on this, their exact words. The new lines then hold for good.
    pub correction: Option<String>,
}

/// End your work by saying whether the change may go before the user.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Judgement {
    /// Why it must not. Leave it out if it may.
    pub veto: Option<String>,
}

impl Report for Learned {
    fn headline(&self) -> String {
        self.summary.clone()
    }
}

impl Report for Judgement {
    fn headline(&self) -> String {
        self.veto.clone().unwrap_or("no veto".into())
    }
}
