//! Takes the skills of Claude Code, Codex and OpenClaw into quarantine, and says what each lacks here.

use std::fs;
use std::path::{Path, PathBuf};

use savant_common::Environment;
use savant_common::text::headline;
use savant_workspace::has_secret_name;
use serde::Serialize;
use serde_yaml::Value;

use super::bundle::MAIN;
use super::ledger::{LEDGER, VERSIONS};
use super::needs::lacks;
use super::{Bundle, Manifest, Origin, Proposal, Scope, SkillName, Skills};
use crate::{LearningError, evolution};

const MAX_DEPTH: usize = 7;
const MAX_FOLDERS: usize = 20_000;
const CODEX_FILE: &str = "agents/openai.yaml";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Imported {
    pub name: SkillName,
    pub scope: Scope,
    /// With none, it can run here.
    pub lacks: Vec<String>,
    /// Just these files are released already, so nothing waits.
    pub is_released: bool,
}

/// Where the other tools keep skills, and whose those are.
pub fn usual_places(root: &Path, environment: &Environment) -> Vec<(PathBuf, Scope)> {
    let variable =
        |name: &str| environment.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let within = |name, usual: &str| variable(name).or_else(|| Some(variable("HOME")?.join(usual)));
    let tools = [
        (within("CLAUDE_CONFIG_DIR", ".claude"), &["skills", "plugins/cache"][..]),
        (within("CODEX_HOME", ".codex"), &["skills", "plugins/cache"]),
        (within("OPENCLAW_STATE_DIR", ".openclaw"), &["skills", "workspace/skills"]),
        (variable("OPENCLAW_WORKSPACE_DIR"), &["skills"]),
        (variable("HOME").filter(|home| home != root), &[".agents/skills"]),
    ];
    let users = tools
        .iter()
        .flat_map(|(top, names)| names.iter().filter_map(|name| Some(top.as_ref()?.join(name))));
    let projects =
        [".claude/skills", ".codex/skills"].map(|name| (root.join(name), Scope::Project));
    projects.into_iter().chain(users.map(|place| (place, Scope::User))).collect()
}

/// The folder of each skill at or below `place`, which may also be a `SKILL.md`.
pub fn find(place: &Path) -> Vec<PathBuf> {
    let is_main =
        |path: &Path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MAIN));
    let start = if is_main(place) { place.parent().unwrap_or(place) } else { place };
    let (mut found, mut pending, mut searched) = (Vec::new(), vec![(start.to_owned(), 0)], 0);
    while let Some((folder, depth)) = pending.pop().filter(|_| searched < MAX_FOLDERS) {
        searched += 1;
        let paths: Vec<_> = fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        if paths.iter().any(|path| is_main(path)) {
            found.push(folder);
        } else if depth < MAX_DEPTH {
            let is_searched = |path: &PathBuf| {
                let name = path.file_name().unwrap_or_default();
                path.is_dir()
                    && ![".git", "node_modules", ".quarantine", ".system"]
                        .iter()
                        .any(|own| name == *own)
            };
            pending.extend(paths.into_iter().filter(is_searched).map(|path| (path, depth + 1)));
        }
    }
    found.sort();
    found
}

impl Skills {
    pub fn import(
        &self,
        folder: &Path,
        scope: Scope,
        environment: &Environment,
    ) -> Result<Imported, LearningError> {
        let folder = folder.canonicalize().map_err(LearningError::at(folder))?;
        let mut bundle = Bundle::read(&folder)?;
        let main = bundle.main_name().to_owned();
        let text = bundle.text(&main).unwrap_or_default();
        let mut manifest =
            Manifest::parse_part(&text).map_err(LearningError::at(&folder.join(&main)))?;
        if manifest.description.is_empty() {
            // As Claude Code does.
            let first = manifest
                .body
                .lines()
                .map(|line| line.trim_matches(['#', ' ']))
                .find(|line| !line.is_empty());
            let first = first
                .filter(|_| !text.trim_start().starts_with("---") || manifest.body != text.trim());
            manifest.description = headline(first.unwrap_or_default(), 300).into();
        }
        let words = evolution::words(&folder.file_name().unwrap_or_default().to_string_lossy());
        let name = SkillName::new(&words.join("-"))?;
        let codex: Value = bundle
            .text(CODEX_FILE)
            .and_then(|text| serde_yaml::from_str(&text).ok())
            .unwrap_or_default();
        if codex["policy"]["allow_implicit_invocation"] == false {
            manifest.fields.insert("disable-model-invocation".into(), true.into());
        }
        let mut lacks = lacks(&manifest, &bundle, &codex, environment);
        if folder.join(VERSIONS).exists() && !folder.join(LEDGER).exists() {
            lacks.push(format!("its folder `{VERSIONS}`, whose name Savant uses"));
        }
        lacks.extend(
            bundle
                .0
                .extract_if(.., |name, _| has_secret_name(name.as_ref()))
                .map(|(name, _)| format!("its file {name}, which may hold secrets")),
        );
        bundle.0.remove(&main);
        bundle.put(MAIN, &manifest.render(&name));
        Manifest::parse(&bundle.main_text().unwrap_or_default())
            .map_err(|_| Manifest::parse(&text).err().unwrap_or_default())
            .map_err(LearningError::at(&folder.join(&main)))?;
        if evolution::is_document(&name) {
            return Err(LearningError::Refused(format!(
                "Savant keeps the name `{name}` for itself; rename its folder"
            )));
        }
        let rack = self.holder(&name, Some(scope)).unwrap_or_else(|| self.rack_for(scope));
        let is_released = rack
            .releases()?
            .skills
            .get(name.as_str())
            .is_some_and(|release| release.hash == bundle.hash());
        let origin = Origin {
            author: Proposal::IMPORT.into(),
            source: folder.display().to_string(),
            ..Origin::default()
        };
        let source = origin.source.clone();
        if !is_released {
            rack.revise(&name, origin, |_, draft, is_waiting| {
                if is_waiting && draft.proposal.source != source {
                    return Err(LearningError::Refused(format!(
                        "another draft of `{name}` waits; trust or discard it first"
                    )));
                }
                draft.proposal.rewritten = [MAIN.to_owned()].into();
                (draft.bundle, draft.proposal.lacks) = (bundle, lacks.clone());
                Ok(())
            })?;
        }
        Ok(Imported { name, scope, lacks, is_released })
    }
}
