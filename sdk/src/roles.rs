//! The roles of a project, and the models that the operator has given them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use savant_agents::{ORCHESTRATOR, Roster, TIERS};
use savant_common::protocol::Phase;
use savant_common::settings::Settings;
use savant_common::text::{decode, front_matter};
use savant_common::{Environment, ModelId};
use savant_llm_providers::Model;
use savant_workspace::read_regular;
use serde::Serialize;

use crate::{Error, SavantClient, settings};

const FOLDER: &str = ".agents";
const MAX_OWN_ROLES: usize = 30;
const MAX_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RoleSummary {
    pub name: String,
    pub description: String,
    pub phases: Vec<Phase>,
    pub tools: Vec<String>,
    /// `None` if it uses the turn's.
    pub model: Option<ModelId>,
}

impl SavantClient {
    /// The ten roles and the project's own, and a sentence on each file that gave none.
    pub fn roles(&self) -> Result<(Vec<RoleSummary>, Vec<String>), Error> {
        let (models, mut problems) = (settings::user(&self.home)?.roles, Vec::new());
        let roster = self.roster(&mut problems);
        let summaries = roster.iter().map(|role| RoleSummary {
            name: role.name.clone(),
            description: role.description.clone(),
            phases: role.phases.clone(),
            tools: role.tools.clone(),
            model: models
                .get(&role.name)
                .or(models.get(&role.tier))
                .filter(|_| role.name != ORCHESTRATOR)
                .cloned(),
        });
        Ok((summaries.collect(), problems))
    }

    pub(crate) fn roster(&self, notices: &mut Vec<String>) -> Roster {
        let files = markdown_files(&self.root.join(FOLDER), false);
        let mut roster = Roster::default();
        for (index, path) in files.iter().enumerate() {
            let added = if index < MAX_OWN_ROLES {
                add(&mut roster, path)
            } else {
                Err(format!("a project has at most {MAX_OWN_ROLES} roles"))
            };
            let name = path.file_name().unwrap_or_default().display();
            notices.extend(
                added.err().map(|problem| format!("{FOLDER}/{name} is left out: {problem}.")),
            );
        }
        roster
    }
}

/// In order. A link in a project could lead to a secret, so it counts only if `follows_links`.
pub(crate) fn markdown_files(folder: &Path, follows_links: bool) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries
        .filter(|entry| follows_links || entry.file_type().is_ok_and(|kind| kind.is_file()))
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")))
        .collect();
    files.sort();
    files
}

pub(crate) fn read_markdown(path: &Path) -> Result<String, String> {
    let bytes = read_regular(path).map_err(|error| error.source.to_string())?;
    match bytes.len() {
        ..=MAX_BYTES => Ok(decode(&bytes).into()),
        _ => Err(format!("it is larger than {} KiB", MAX_BYTES >> 10)),
    }
}

fn add(roster: &mut Roster, path: &Path) -> Result<(), String> {
    let text = read_markdown(path)?;
    // Other tools keep notes here.
    if front_matter(&text).is_none() && !text.trim_start().starts_with("---") {
        return Ok(());
    }
    roster.add(&path.file_stem().unwrap_or_default().to_string_lossy(), &text)
}

/// By a role's name or tier. A name that this project lacks may be another's.
pub(crate) fn models(
    roster: &Roster,
    settings: &Settings,
    keys: &Environment,
) -> Result<BTreeMap<String, Model>, Error> {
    let is_here = |name: &str| roster.get(name).is_some() || TIERS.contains(&name);
    let named = settings
        .roles
        .iter()
        .map(|(name, id)| (name.to_lowercase(), id))
        .filter(|(name, _)| is_here(name));
    named.map(|(name, id)| Ok((name, savant_llm_providers::resolve(id, settings, keys)?))).collect()
}
