//! The skills that a model may be given. Nothing else puts a skill's text before one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use savant_common::text::some_of;
use savant_workspace::{Cache, has_secret_name, stamp_of};
use serde::{Deserialize, Serialize};

use super::bundle::Listing;
use super::releases::{Release, Releases};
use super::{Bundle, Rack, Scope, SkillName, Skills, bundle, shipped};
use crate::{LearningError, evolution};

/// What other tools' skills write for their own folder.
const FOLDER_NAMES: [&str; 2] = ["{baseDir}", "${CLAUDE_SKILL_DIR}"];

#[derive(Debug, Clone)]
enum Source {
    Rack(Arc<Rack>),
    Shipped,
    /// A draft that is being tried.
    Trial(Bundle),
}

#[derive(Debug, Clone)]
pub struct Listed {
    pub name: SkillName,
    pub scope: Scope,
    release: Release,
    source: Source,
}

/// A skill whose files have just been found to be the released ones.
pub struct Loaded {
    pub body: String,
    others: Bundle,
}

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    /// In the order of precedence.
    skills: Vec<Listed>,
    /// For the operator.
    pub notices: Vec<String>,
}

/// A skill's files and folders, their stamp, and its hash while that holds.
#[derive(Serialize, Deserialize)]
struct Sighting {
    names: Vec<String>,
    stamp: Option<u64>,
    hash: String,
}

fn stamp(folder: &Path, names: &[String]) -> Option<u64> {
    stamp_of(names.iter().map(|name| folder.join(name)))
}

impl Skills {
    pub fn catalog(&self) -> Catalog {
        let (mut catalog, mut off) = (Catalog::default(), BTreeSet::new());
        for rack in self.racks().map(Arc::new) {
            let folders = rack.folders();
            if folders.is_empty() && rack.scope == Scope::Project {
                continue;
            }
            match rack.releases() {
                Ok(mut releases) => {
                    self.add_released(&mut catalog, &rack, folders, &mut releases);
                    off.extend(releases.off.into_iter().filter(|_| rack.scope == Scope::User));
                }
                Err(error) => catalog.notices.push(format!("Some skills are off: {error}")),
            }
        }
        let shipped = shipped::manifests().filter(|(name, _)| !off.contains(name.as_str()));
        catalog.skills.extend(shipped.map(|(name, manifest)| Listed {
            release: Release::new(String::new(), &manifest),
            scope: Scope::Shipped,
            source: Source::Shipped,
            name,
        }));
        catalog
    }

    fn add_released(
        &self,
        catalog: &mut Catalog,
        rack: &Arc<Rack>,
        folders: Vec<(SkillName, PathBuf)>,
        releases: &mut Releases,
    ) {
        let cache = Cache::new(&self.home, "skills-1", rack.cache_key());
        let mut known: BTreeMap<String, Sighting> =
            (!folders.is_empty()).then(|| cache.load()).flatten().unwrap_or_default();
        let (mut unreleased, mut has_learned) = (Vec::new(), false);
        for (name, folder) in
            folders.into_iter().filter(|(name, _)| !releases.off.contains(name.as_str()))
        {
            let release = releases.skills.remove(name.as_str());
            let is_current =
                |seen: &Sighting| seen.stamp.is_some() && seen.stamp == stamp(&folder, &seen.names);
            if release.is_some() && !known.get(name.as_str()).is_some_and(is_current) {
                known.remove(name.as_str());
                known.extend(sight(rack, &folder).map(|seen| (name.to_string(), seen)));
                has_learned = true;
            }
            match release
                .filter(|own| known.get(name.as_str()).is_some_and(|seen| seen.hash == own.hash))
            {
                Some(release) => catalog.skills.push(Listed {
                    name,
                    scope: rack.scope,
                    release,
                    source: Source::Rack(rack.clone()),
                }),
                None => unreleased.extend(rack.has_files(&name).then(|| name.to_string())),
            }
        }
        if has_learned {
            cache.save(&known);
        }
        catalog.notices.extend((!unreleased.is_empty()).then(|| {
format!("Skills that you have not trusted as they are now are off: {}. See `savant skills list`.", some_of(&unreleased, 5))
}));
    }
}

/// The stamp is taken first, so a change while the files are read is seen the next time.
fn sight(rack: &Rack, folder: &Path) -> Option<Sighting> {
    let Listing { files, folders } = bundle::list(folder).ok()?;
    let names = [files, folders].concat();
    Some(Sighting { stamp: stamp(folder, &names), hash: rack.read(folder).ok()?.hash(), names })
}

impl Catalog {
    /// As if `bundle` had been released. An empty one takes the skill away.
    pub fn trying(mut self, name: &SkillName, bundle: &Bundle) -> Result<Self, LearningError> {
        self.skills.retain(|skill| {
            skill.name != *name || skill.scope == Scope::Shipped && !bundle.is_empty()
        });
        if !bundle.is_empty() {
            let (release, source) = (
                Release::new(bundle.hash(), &bundle.manifest(name)?),
                Source::Trial(bundle.clone()),
            );
            self.skills
                .insert(0, Listed { name: name.clone(), scope: Scope::Project, release, source });
        }
        Ok(self)
    }

    /// One for each name, in order.
    pub fn skills(&self) -> impl Iterator<Item = &Listed> {
        let last_first =
            self.skills.iter().rev().filter(|skill| !evolution::is_document(&skill.name));
        last_first.map(|skill| (&skill.name, skill)).collect::<BTreeMap<_, _>>().into_values()
    }

    pub fn get(&self, name: &SkillName) -> Option<&Listed> {
        self.skills.iter().find(|skill| skill.name == *name)
    }

    /// Those that go with a file of this kind.
    pub fn for_file(&self, path: &Path) -> impl Iterator<Item = &Listed> {
        let own = path.extension().and_then(|end| end.to_str()).unwrap_or_default().to_lowercase();
        let fits = move |skill: &&Listed| {
            let mut endings =
                skill.release.extensions.split([' ', ',']).map(|end| end.trim_start_matches('.'));
            !own.is_empty() && endings.any(|end| end == own)
        };
        self.skills
            .iter()
            .filter(fits)
            .filter(|skill| self.get(&skill.name).is_some_and(|first| first.scope == skill.scope))
    }

    /// Names and descriptions, for a prompt. Past `room` bytes, names alone.
    pub fn listing(&self, room: usize) -> String {
        let mut skills: Vec<_> = self
            .skills()
            .filter(|skill| skill.release.extensions.is_empty() && !skill.release.is_manual)
            .collect();
        skills.sort_by_key(|skill| skill.scope);
        skills.into_iter().fold(String::new(), |text, Listed { name, release, .. }| {
            match text.len() + release.description.len() < room {
                true => text + &format!("- {name}: {}\n", release.description),
                false => text + &format!("- {name}\n"),
            }
        })
    }

    /// The standing documents, each with its name.
    pub fn documents(&self) -> Vec<(&SkillName, String)> {
        let documents = self.skills.iter().filter(|skill| evolution::is_document(&skill.name));
        documents.filter_map(|skill| Some((&skill.name, skill.load().ok()?.body))).collect()
    }
}

impl Listed {
    pub fn description(&self) -> &str {
        &self.release.description
    }

    pub fn load(&self) -> Result<Loaded, LearningError> {
        let mut bundle = match &self.source {
            Source::Rack(rack) => {
                let (bundle, releases) = (rack.live(&self.name)?, rack.releases()?);
                // The operator may have decided otherwise since the catalog was made.
                let is_released =
                    releases.standing(&self.name, &bundle) == super::Standing::Released;
                is_released
                    .then_some(bundle)
                    .ok_or(LearningError::Unreleased(self.name.to_string()))?
            }
            Source::Shipped => shipped::bundle(&self.name).unwrap_or_default(),
            Source::Trial(bundle) => bundle.clone(),
        };
        let (body, main) = (bundle.manifest(&self.name)?.body, bundle.main_name().to_owned());
        bundle.0.retain(|name, _| *name != main && !has_secret_name(name.as_ref()));
        Ok(Loaded { body, others: bundle })
    }
}

impl Loaded {
    pub fn has_files(&self) -> bool {
        !self.others.is_empty()
    }

    /// Copies its other files to `folder`, so that what a command runs is what was released, and
    /// tells of them in the body.
    pub fn lay_out(&mut self, folder: &Path) -> Result<(), LearningError> {
        self.others.write(folder)?;
        let (place, names) = (folder.to_string_lossy(), self.others.names().collect::<Vec<_>>());
        let body =
            FOLDER_NAMES.iter().fold(self.body.clone(), |body, name| body.replace(name, &place));
        self.body =
            format!("{body}\n\n[The skill's other files are in {place}: {}]", some_of(&names, 40));
        Ok(())
    }
}
