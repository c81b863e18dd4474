//! `skill`, `skill_manage` and `memory`, which the loop itself carries out.

use std::sync::Arc;

use savant_echo::Effect;
use savant_echo::learned::Recollection;
use savant_learning::skills::{Change, Scope, SkillName};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Order};

/// What a call asks of what Savant has learned.
#[derive(Debug, Clone, PartialEq)]
pub enum Lore {
    Load(SkillName),
    Draft { name: SkillName, scope: Scope, change: Change, reason: String, patterns: Vec<String> },
    Remember(Recollection),
    Recall(String),
}

/// Load a listed skill.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Skill {
    name: String,
}

/// Draft a skill, or a change to one. It waits in quarantine, unseen, until the user releases it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SkillManage {
    /// A `patch` changes at most a tenth of the released text; an `edit` rewrites it.
    action: Verb,
    /// Lower-case words with hyphens between them.
    name: String,
    /// When to use the skill, in a sentence. It is all that a model sees before it loads the rest.
    description: Option<String>,
    /// The instructions in Markdown, the file's text, or what takes the place of `old`.
    #[serde(alias = "new")]
    content: Option<String>,
    /// With `patch`: text that occurs once.
    old: Option<String>,
    /// A file of the skill other than SKILL.md, such as references/api.md.
    path: Option<String>,
    /// With `rollback`; by default the one before.
    version: Option<u32>,
    /// With `create`: for all of the user's projects.
    for_user: Option<bool>,
    /// For the user, who decides on it.
    reason: Option<String>,
    /// The ids of the failures that it should end.
    patterns: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Create,
    Patch,
    Edit,
    Delete,
    WriteFile,
    RemoveFile,
    Rollback,
}

/// Search what is remembered of earlier work, or remember something for later conversations.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Memory {
    search: Option<String>,
    remember: Option<Recollection>,
}

fn ordering(subject: String, effect: Effect, lore: Lore) -> Result<Action, String> {
    Ok(Action::ordering(subject, effect, "", Order::Lore(Box::new(lore))))
}

impl Tool for Skill {
    const NAME: &str = "skill";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        let name = SkillName::new(&self.name).map_err(|error| error.to_string())?;
        ordering(name.to_string(), Effect::None, Lore::Load(name))
    }
}

impl Tool for SkillManage {
    const NAME: &str = "skill_manage";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        let Self { action, description, content, version, .. } = self;
        let name = SkillName::new(&self.name).map_err(|error| error.to_string())?;
        // Some models send each field, with nothing in those that they do not mean.
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let (old, path) = (given(self.old), given(self.path));
        let needed =
            |text: Option<String>, field| text.ok_or(format!("this action needs `{field}`"));
        let (verb, change) = match action {
            Verb::Create => {
                ("create", Change::Create { description, content: needed(content, "content")? })
            }
            Verb::Patch => {
                ("patch", Change::Patch { path, description, old, content: given(content) })
            }
            Verb::Edit if path.is_some() || old.is_some() => {
                return Err("`edit` rewrites SKILL.md whole; use `patch` or `write_file`".into());
            }
            Verb::Edit => ("edit", Change::Edit { description, content: given(content) }),
            Verb::Delete => ("delete", Change::Delete),
            Verb::WriteFile => (
                "write_file",
                Change::WriteFile {
                    path: needed(path, "path")?,
                    content: needed(content, "content")?,
                },
            ),
            Verb::RemoveFile => ("remove_file", Change::RemoveFile { path: needed(path, "path")? }),
            Verb::Rollback => ("rollback", Change::Rollback { version }),
        };
        let scope = if self.for_user == Some(true) { Scope::User } else { Scope::Project };
        let (reason, patterns) =
            (self.reason.unwrap_or_default(), self.patterns.unwrap_or_default());
        ordering(
            format!("{verb} {name}"),
            Effect::Learn,
            Lore::Draft { name, scope, change, reason, patterns },
        )
    }
}

impl Tool for Memory {
    const NAME: &str = "memory";

    fn plan(self, _: Arc<Context>) -> Result<Action, String> {
        match (self.remember, self.search.filter(|words| !words.is_empty())) {
            (Some(new), None) => ordering(new.text.clone(), Effect::Learn, Lore::Remember(new)),
            (None, Some(words)) => ordering(words.clone(), Effect::None, Lore::Recall(words)),
            _ => Err("give either `search` or `remember`".into()),
        }
    }
}
