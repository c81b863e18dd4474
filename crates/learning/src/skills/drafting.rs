//! What a model may ask for. All of it goes to the quarantine, and no error quotes a draft.

use jiff::Timestamp;
use rapidfuzz::distance::levenshtein;

use savant_common::text::{clip, front_matter, one_line};

use super::bundle::is_reserved;
use super::manifest::check_visible;
use super::releasing::check_mutable;
use super::{Bundle, Draft, Manifest, Proposal, Rack, Scope, SkillName, Skills, Standing, shipped};
use crate::{LearningError, evolution};

const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_DRAFTS: usize = 200;
/// A patch may change one part in this many of the released text.
const PATCH_SHARE: usize = 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// `content` is the body, and may have front matter.
    Create {
        description: Option<String>,
        content: String,
    },
    Edit {
        description: Option<String>,
        content: Option<String>,
    },
    /// Like an edit, but it may change little. With `old`, `content` takes the place of just that.
    Patch {
        path: Option<String>,
        description: Option<String>,
        old: Option<String>,
        content: Option<String>,
    },
    Delete,
    WriteFile {
        path: String,
        content: String,
    },
    RemoveFile {
        path: String,
    },
    Rollback {
        version: Option<u32>,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub author: String,
    pub source: String,
    pub reason: String,
    pub patterns: Vec<String>,
}

fn refused<T>(why: impl ToString) -> Result<T, LearningError> {
    Err(LearningError::Refused(why.to_string()))
}

impl Skills {
    /// Says whether a draft now waits, and was not taken back. `scope` counts only for a new skill.
    pub fn propose(
        &self,
        name: &SkillName,
        scope: Scope,
        change: Change,
        origin: Origin,
    ) -> Result<bool, LearningError> {
        check_mutable(name, &Bundle::default())?;
        if evolution::is_document(name) {
            return refused(format!(
                "`{name}` changes only by evolution, which the operator starts"
            ));
        }
        let rack = match self.holder(name, None) {
            Some(rack) => rack,
            None if self.draft_names().len() >= MAX_DRAFTS => {
                return refused(format!("{MAX_DRAFTS} drafts wait for the operator already"));
            }
            None if matches!(change, Change::Create { .. }) => self.rack_for(scope),
            None if shipped::bundle(name).is_some() => {
                return refused(format!(
                    "`{name}` is shipped with Savant; `create` one of that name to replace it"
                ));
            }
            None => return Err(LearningError::Unknown(name.to_string())),
        };
        let source = origin.source.clone();
        rack.revise(name, origin, |released, draft, is_waiting| {
            let is_anothers = is_waiting && draft.proposal.source != source;
            if matches!(change, Change::Create { .. }) && (is_waiting || !released.is_empty()) {
                return refused(format!(
                    "`{name}` exists, or waits for the operator; `patch` or `edit` it"
                ));
            }
            // Only a model's draft can be built on, and only its author can take it back.
            if is_anothers
                && (draft.proposal.is_import()
                    || draft.proposal.author.is_empty()
                    || change == Change::Delete && released.is_empty())
            {
                return refused(format!(
                    "a draft of `{name}` waits for the operator, who can discard it"
                ));
            }
            change.apply(&rack, name, released, draft)
        })?;
        Ok(rack.has_draft(name))
    }

    /// Notes what came of trying the draft whose files have `hash`.
    pub fn note_trial(
        &self,
        name: &SkillName,
        scope: Option<Scope>,
        hash: String,
        result: String,
    ) -> Result<(), LearningError> {
        let Some(rack) = self.holder(name, scope) else { return Ok(()) };
        let _lock = rack.lock()?;
        let Some(mut draft) = rack.draft(name)? else { return Ok(()) };
        draft.proposal.trial = Some((hash, result));
        rack.save_draft(name, &draft)
    }
}

impl Rack {
    /// Has `change` work on the draft, which starts as the released files. It is given those too,
    /// and whether a draft was waiting.
    pub(crate) fn revise(
        &self,
        name: &SkillName,
        origin: Origin,
        change: impl FnOnce(&Bundle, &mut Draft, bool) -> Result<(), LearningError>,
    ) -> Result<(), LearningError> {
        let ((_lock, releases), released) = (self.lock()?, self.live(name)?);
        check_mutable(name, &released)?;
        if !matches!(releases.standing(name, &released), Standing::Released | Standing::Absent) {
            return Err(LearningError::Unreleased(name.to_string()));
        }
        let waiting = self.draft(name)?.filter(|draft| !draft.is_stale(&released));
        let is_waiting = waiting.is_some();
        let mut draft =
            waiting.unwrap_or(Draft { bundle: released.clone(), proposal: Proposal::default() });
        change(&released, &mut draft, is_waiting)?;
        if draft.bundle == released {
            return match is_waiting {
                true => self.remove_draft(name),
                false => refused(format!("that leaves `{name}` as it is")),
            };
        }
        draft.bundle.check_size().or_else(refused)?;
        let Origin { author, source, reason, patterns } = origin;
        let proposal = &mut draft.proposal;
        (proposal.at, proposal.author, proposal.source) = (Timestamp::now(), author, source);
        proposal.base = Some(released.hash());
        if !proposal.reason.contains(reason.trim()) {
            proposal.reason =
                clip(&one_line(&format!("{} {reason}", proposal.reason)), 2_000).into();
        }
        proposal.patterns.extend(patterns);
        proposal.patterns.sort();
        proposal.patterns.dedup();
        self.save_draft(name, &draft)
    }
}

impl Change {
    /// All that it would write.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let texts = match self {
            Self::Create { description, content } => [description.as_ref(), Some(content)],
            Self::Edit { description, content } | Self::Patch { description, content, .. } => {
                [description.as_ref(), content.as_ref()]
            }
            Self::WriteFile { path, content } => [Some(path), Some(content)],
            Self::Delete | Self::RemoveFile { .. } | Self::Rollback { .. } => [None, None],
        };
        texts.into_iter().flatten().map(String::as_str)
    }

    fn apply(
        self,
        rack: &Rack,
        name: &SkillName,
        released: &Bundle,
        draft: &mut Draft,
    ) -> Result<(), LearningError> {
        let Draft { bundle, proposal: Proposal { rewritten, .. } } = draft;
        let main = bundle.main_name().to_owned();
        if bundle.is_empty()
            && !matches!(self, Self::Create { .. } | Self::Rollback { .. } | Self::Delete)
        {
            return refused(format!(
                "`{name}` has no text to change; `create` it, or roll it back"
            ));
        }
        let (file, text) = match self {
            Self::Create { description, content } => {
                rewritten.insert(main.clone());
                (main.clone(), rewrite(name, "", description, Some(content))?)
            }
            Self::Edit { description, content } => {
                rewritten.insert(main.clone());
                (
                    main.clone(),
                    rewrite(name, &bundle.main_text().unwrap_or_default(), description, content)?,
                )
            }
            Self::Patch { path, description, old, content } => {
                let file =
                    path.filter(|path| !path.eq_ignore_ascii_case(&main)).unwrap_or(main.clone());
                let text = bundle
                    .text(&file)
                    .ok_or(LearningError::Refused(format!("`{name}` has no file {file}")))?;
                let (text, content) = match old {
                    Some(old) => (replaced(&text, &old, &content.unwrap_or_default())?, None),
                    None => (text, content),
                };
                let text = match file == main {
                    true => rewrite(name, &text, description, content)?,
                    false => content.unwrap_or(text),
                };
                let base = released.text(&file).filter(|_| !rewritten.contains(&file));
                if text.len() > MAX_TEXT_BYTES || base.is_some_and(|base| !is_small(&base, &text)) {
                    return Err(LearningError::PatchTooLarge { file });
                }
                (file, text)
            }
            Self::WriteFile { path, content } => {
                check_path(&path, bundle)?;
                rewritten.insert(path.clone());
                (path, content)
            }
            Self::RemoveFile { path } => {
                check_path(&path, bundle)?;
                return bundle
                    .0
                    .remove(&path)
                    .map_or_else(|| refused(format!("`{name}` has no file {path}")), |_| Ok(()));
            }
            Self::Delete => {
                (*bundle, *rewritten) = Default::default();
                return Ok(());
            }
            Self::Rollback { version } => {
                let earlier = rack.earlier_version(name, released, version)?;
                (_, *bundle) = earlier
                    .ok_or(LearningError::Refused(format!("`{name}` has no earlier version")))?;
                rewritten.clear();
                return Ok(());
            }
        };
        check_text(&text).or_else(refused)?;
        bundle.put(&file, &text);
        Ok(())
    }
}

/// `text` with a new description or content. Its front matter stays as it is written, if it can.
fn rewrite(
    name: &SkillName,
    text: &str,
    description: Option<String>,
    content: Option<String>,
) -> Result<String, LearningError> {
    let content = content.map(|content| content.replace("\r\n", "\n"));
    let (old, given) =
        (Manifest::parse_part(text), content.as_deref().map(Manifest::parse_part).transpose());
    let (old, given) = (old.or_else(refused)?, given.or_else(refused)?);
    let mut new = old.clone();
    if let Some(given) = given {
        new.fields.extend(given.fields);
        new.body = given.body;
        new.description =
            Some(given.description).filter(|own| !own.is_empty()).unwrap_or(new.description);
    }
    new.description = description
        .map(|own| one_line(&own))
        .filter(|own| !own.is_empty())
        .unwrap_or(new.description);
    if new.description.is_empty() || new.body.is_empty() {
        return refused("a skill needs a `description` that says when to use it, and `content`");
    }
    if new.description.chars().count() > 1_024 {
        return refused("`description` is longer than 1024 characters");
    }
    let is_named = |head: &str| head.lines().any(|line| line.trim() == format!("name: {name}"));
    Ok(match front_matter(text).filter(|(head, _)| is_named(head)) {
        Some((_, body)) if (&new.description, &new.fields) == (&old.description, &old.fields) => {
            format!("{}{}\n", &text[..text.len() - body.trim_start_matches('\n').len()], new.body)
        }
        _ => new.render(name),
    })
}

fn replaced(text: &str, old: &str, new: &str) -> Result<String, LearningError> {
    match text.matches(old).count() {
        1 => Ok(text.replacen(old, new, 1)),
        0 => refused("`old` is not in the text; copy it exactly"),
        _ => refused("`old` occurs more than once; add a neighbouring line"),
    }
}

fn is_small(released: &str, patched: &str) -> bool {
    let limit = levenshtein::Args::default().score_cutoff(released.chars().count() / PATCH_SHARE);
    levenshtein::distance_with_args(released.chars(), patched.chars(), &limit).is_some()
}

fn check_path(path: &str, bundle: &Bundle) -> Result<(), LearningError> {
    let is_plain = |part: &str| {
        (1..=100).contains(&part.len())
            && !part.starts_with('.')
            && part.chars().all(|c| c.is_alphanumeric() || "._- ".contains(c))
    };
    let holds =
        |outer: &str, inner: &str| inner.to_lowercase().starts_with(&(outer.to_lowercase() + "/"));
    let collides = |other: &str| {
        other != path && other.eq_ignore_ascii_case(path)
            || holds(other, path)
            || holds(path, other)
    };
    match path {
        _ if path.eq_ignore_ascii_case(bundle.main_name()) => {
            refused("SKILL.md changes by `patch` or `edit`")
        }
        _ if !path.split('/').all(is_plain) || path.split('/').count() > 8 || is_reserved(path) => {
            refused("`path` must be a plain name within the skill, such as references/api.md")
        }
        _ if bundle.names().any(collides) => {
            refused("`path` collides with a file or folder of the skill")
        }
        _ => Ok(()),
    }
}

fn check_text(text: &str) -> Result<(), String> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("a file of a skill has at most {} KiB", MAX_TEXT_BYTES >> 10));
    }
    check_visible(text)
}
