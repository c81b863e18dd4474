//! The standing documents, which are in every prompt, and the way in which they change.
//!
//! They are skills with reserved names, so they have the same quarantine, ledger and rollback. A
//! [`Revision`] becomes a draft only if it passes five gates, which run again at its release.

mod gates;
mod sense;

use savant_common::text::one_line;

use crate::LearningError;
use crate::skills::{Action, Bundle, Manifest, Origin, Rack, Scope, SkillName, Skills, Standing};
use gates::{Case, check};
pub use gates::{Gate, MAX_BYTES};
pub(crate) use sense::{stems, telling_words, words};

/// Only the operator writes it, by hand.
pub const CONSTITUTION: &str = "constitution";
/// Those that evolve, whose each is, and what it holds.
pub const DOCUMENTS: [(&str, Scope, &str); 3] = [
    ("persona", Scope::User, "How Savant speaks and works with this user."),
    ("user-profile", Scope::User, "Who the user is, and what they prefer."),
    ("project-knowledge", Scope::Project, "What anyone at work in this project must know."),
];
const CORRECTIONS: &str = "## Corrections";

/// A change to one document, line by line.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Revision {
    pub document: String,
    pub add: Vec<String>,
    pub remove: Vec<String>,
    /// The operator said so, and the new lines are to hold from now on.
    pub is_correction: bool,
}

pub fn is_document(name: &SkillName) -> bool {
    name.as_str() == CONSTITUTION || DOCUMENTS.iter().any(|(own, ..)| *own == name.as_str())
}

impl Revision {
    fn apply(&self, body: &str) -> Result<String, LearningError> {
        let mut lines: Vec<String> = body.lines().map(Into::into).collect();
        for gone in &self.remove {
            let place = lines.iter().position(|line| sense::is_same(line, gone));
            lines.remove(
                place.ok_or(LearningError::Refused(format!(
                    "there is no line `{gone}` to remove"
                )))?,
            );
        }
        for new in self
            .add
            .iter()
            .map(|new| format!("- {}", one_line(new).trim_start_matches(['-', '*', '#', ' '])))
        {
            let heading = lines.iter().position(|line| is_corrections(line));
            let known = lines.iter().position(|line| sense::is_same(line, &new));
            match (self.is_correction, known) {
                (_, Some(place))
                    if !self.is_correction || heading.is_some_and(|heading| heading < place) => {}
                (false, _) => {
                    let before = &lines[..heading.unwrap_or(lines.len())];
                    let place =
                        before.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
                    lines.splice(
                        place..place,
                        [new].into_iter().chain((heading == Some(place)).then(String::new)),
                    );
                }
                (true, _) => {
                    known.map(|place| lines.remove(place));
                    lines.extend(
                        ["", CORRECTIONS].into_iter().filter(|_| heading.is_none()).map(Into::into),
                    );
                    lines.push(new);
                }
            }
        }
        Ok(lines.join("\n").trim().into())
    }
}

fn is_corrections(line: &str) -> bool {
    line.trim().eq_ignore_ascii_case(CORRECTIONS)
}

fn corrections(body: &str) -> impl Iterator<Item = &str> {
    body.lines()
        .skip_while(|line| !is_corrections(line))
        .skip(1)
        .filter(|line| !line.trim().is_empty())
}

fn body_of(bundle: &Bundle, name: &SkillName) -> String {
    bundle.manifest(name).map(|manifest| manifest.body).unwrap_or_default()
}

impl Skills {
    /// Puts `revision` before the gates, and with an `origin` into the quarantine.
    pub fn evolve(
        &self,
        revision: &Revision,
        origin: Option<Origin>,
    ) -> Result<SkillName, LearningError> {
        let name = SkillName::new(&revision.document)?;
        let Some((_, scope, description)) =
            DOCUMENTS.iter().find(|(own, ..)| *own == name.as_str())
        else {
            let why = "only persona, user-profile and project-knowledge evolve".into();
            return Err(LearningError::Gate { gate: Gate::Constitution, why });
        };
        let rack = self.holder(&name, Some(*scope)).unwrap_or_else(|| self.rack_for(*scope));
        let revised = |bundle: &Bundle| {
            let blank = || Manifest { description: description.to_string(), ..Manifest::default() };
            let old = if bundle.is_empty() { blank() } else { bundle.manifest(&name)? };
            let mut new = bundle.clone();
            new.put(
                bundle.main_name(),
                &Manifest { body: revision.apply(&old.body)?, ..old }.render(&name),
            );
            check_draft(self, &rack, &name, &new).map(|()| new)
        };
        match origin {
            Some(origin) => rack.revise(&name, origin, |_, draft, _| {
                revised(&draft.bundle).map(|new| draft.bundle = new)
            })?,
            None => drop(revised(
                &rack.draft(&name)?.map_or_else(|| rack.live(&name), |draft| Ok(draft.bundle))?,
            )?),
        }
        Ok(name)
    }
}

/// The five gates, if `name` is a document.
pub(crate) fn check_draft(
    skills: &Skills,
    rack: &Rack,
    name: &SkillName,
    draft: &Bundle,
) -> Result<(), LearningError> {
    if !is_document(name) {
        return Ok(());
    }
    let live = rack.live(name)?;
    let is_released = rack.releases()?.standing(name, &live) == Standing::Released;
    let (catalog, entries) = (skills.catalog(), skills.ledger(name, Some(rack.scope))?);
    let documents = catalog.documents();
    let version = |number| {
        let entry = entries.iter().find(|entry| Some(entry.version) == number);
        entry
            .and_then(|entry| rack.version(name, entry).ok())
            .map(|bundle| body_of(&bundle, name))
            .unwrap_or_default()
    };
    let released = if is_released { body_of(&live, name) } else { String::new() };
    let by_hand = entries.iter().rfind(|entry| {
        entry.proposal.is_none() && matches!(entry.action, Action::Release | Action::Keep)
    });
    let rollbacks = entries.iter().filter(|entry| entry.action == Action::Rollback);
    let case = Case {
        proposed: body_of(draft, name),
        anchor: version(by_hand.or(entries.first()).map(|entry| entry.version)),
        constitution: documents
            .iter()
            .filter(|(own, _)| own.as_str() == CONSTITUTION)
            .map(|(_, body)| format!("{body}\n"))
            .collect(),
        corrections: documents
            .iter()
            .flat_map(|(_, body)| corrections(body))
            .map(Into::into)
            .collect(),
        rolled_back: rollbacks
            .flat_map(|entry| sense::added(&version(Some(entry.version)), &version(entry.replaces)))
            .collect(),
        released,
    };
    check(&case).map_err(|(gate, why)| LearningError::Gate { gate, why })
}
