//! Carries out the calls of `skill`, `skill_manage` and `memory`.

use savant_common::text::count;
use savant_echo::learned::Recollection;
use savant_learning::memory::{Note, Scope as Reach, Tier};
use savant_learning::skills::{Change, Listed, Origin, Scope, SkillName};
use savant_tools::{Lore, Order, Output};

use crate::turn::Turn;

const IN_TRIAL: &str =
    "this run only tries a skill out, so nothing can be kept; go on with the task";

impl Turn<'_> {
    /// Carries out those orders among `outputs`, and puts each result in its place.
    pub(crate) async fn consult_lore(&mut self, outputs: &mut [Output]) {
        for output in outputs {
            if let Some(Order::Lore(lore)) =
                output.order.take_if(|order| matches!(order, Order::Lore(_)))
            {
                *output = Box::pin(self.carry_out(*lore)).await.unwrap_or_else(Output::error);
            }
        }
    }

    async fn carry_out(&mut self, lore: Lore) -> Result<Output, String> {
        let team = self.team.clone();
        match lore {
            Lore::Load(name) => {
                let unknown = || {
                    format!("there is no released skill `{name}`; use only those that are listed")
                };
                let body =
                    self.open_skill(team.learning.catalog.get(&name).ok_or_else(unknown)?)?;
                self.is_first(format!("skill {name}"));
                let summary = count(body.lines().count(), "line");
                Ok(Output::new(body, summary))
            }
            Lore::Recall(words) => {
                let words = self.recorder.redact(&words);
                let recall = team
                    .learning
                    .mind
                    .recall(&words, &[])
                    .await
                    .map_err(|error| error.to_string())?;
                let text = Some(recall.as_data()).filter(|text| !text.is_empty());
                Ok(Output::new(
                    text.unwrap_or("Nothing is remembered of that.".into()),
                    count(recall.memories.len(), "note"),
                ))
            }
            _ if team.learning.is_trial => Err(IN_TRIAL.into()),
            Lore::Draft { name, scope, change, reason, patterns } => {
                self.draft_skill(&name, scope, change, reason, patterns)
            }
            Lore::Remember(new) if team.learning.skills.unreleased().is_quoted_by(&new.text) => {
                Err("that repeats a draft in quarantine, which only the user can release".into())
            }
            Lore::Remember(new) => {
                let note = self.note_of(new, format!("conversation {}", self.recorder.session));
                let kept = team
                    .learning
                    .mind
                    .remember(vec![note])
                    .await
                    .map_err(|error| error.to_string())?;
                let lines = kept.iter().map(|kept| {
                    let old = kept.superseded.iter().map(|old| format!(", in place of {}", old.id));
                    format!("remembered as {}{}", kept.id, old.collect::<String>())
                });
                let summary: String = lines.collect();
                Ok(Output::new(&summary, &summary))
            }
        }
    }

    pub(super) fn open_skill(&self, skill: &Listed) -> Result<String, String> {
        let mut loaded = skill.load().map_err(|error| error.to_string())?;
        if loaded.has_files() {
            let folder =
                self.tools.context().sandbox.output_folder().map_err(|error| error.to_string())?;
            loaded
                .lay_out(&folder.join("skills").join(skill.name.as_str()))
                .map_err(|error| error.to_string())?;
        }
        Ok(loaded.body)
    }

    fn draft_skill(
        &mut self,
        name: &SkillName,
        scope: Scope,
        change: Change,
        reason: String,
        named: Vec<String>,
    ) -> Result<Output, String> {
        if self.tools.context().has_jobs() {
            return Err("a running job could read the draft; stop your jobs first".into());
        }
        if change.texts().any(|text| self.recorder.redact(text) != text) {
            return Err("it holds a secret; name the variable that has it instead".into());
        }
        let (team, reason) = (self.team.clone(), self.recorder.redact(&reason));
        team.learning.admits(name.as_str())?;
        let patterns = team.learning.failures_behind(
            named,
            &change.texts().chain([name.as_str(), &reason]).collect::<Vec<_>>().join(" "),
        );
        let origin = Origin {
            author: self.role.name.clone(),
            source: self.recorder.session.0.clone(),
            reason,
            patterns,
        };
        let waits = team
            .learning
            .skills
            .propose(name, scope, change, origin)
            .map_err(|error| error.to_string())?;
        team.learning.notebook().has_drafted = true;
        if !waits {
            return Ok(Output::new("Your draft is withdrawn.", "withdrawn"));
        }
        if self.is_first(format!("draft {name}")) {
            self.recorder.notice(format!(
                "A draft of the skill {name} waits for you: `savant skills trust {name}`."
            ));
        }
        Ok(Output::new(
            "It waits in quarantine. Only the user can release it; until then it has no effect.",
            "in quarantine",
        ))
    }

    pub(super) fn note_of(&mut self, new: Recollection, source: String) -> Note {
        Note {
            tier: if new.is_procedure == Some(true) { Tier::Procedure } else { Tier::Fact },
            scope: if new.is_about_user == Some(true) { Reach::User } else { Reach::Project },
            text: self.recorder.redact_for_keeps(&new.text),
            subject: new
                .subject
                .filter(|subject| !subject.is_empty())
                .map(|subject| self.recorder.redact_for_keeps(&subject)),
            replaces: new.replaces.filter(|id| *id > 0),
            source,
        }
    }
}
