//! The operator's decisions: to release a skill, to turn it off, and to go back to an earlier version.

use savant_common::FileChange;

use super::ledger;
use super::releases::{Release, Unsettled};
use super::{Bundle, Proposal, Rack, Scope, SkillName, Skills, Standing, shipped};
use crate::{LearningError, evolution, files};

/// What a release would do. It is bound to the files that it shows.
#[derive(Debug, Clone)]
pub struct Offer {
    pub name: SkillName,
    pub scope: Scope,
    pub description: String,
    pub changes: Vec<FileChange>,
    /// If it is of a draft.
    pub proposal: Option<Proposal>,
    /// The operator has released just these files before.
    pub is_known: bool,
    /// The version that it goes back to.
    pub restores: Option<u32>,
    pub bundle: Bundle,
    pub(super) live_hash: String,
    rack: Option<Rack>,
}

impl Skills {
    /// Of the draft, or else of the files in place.
    pub fn offer(&self, name: &SkillName, scope: Option<Scope>) -> Result<Offer, LearningError> {
        let Some(rack) = self.holder(name, scope) else {
            let bundle = shipped::bundle(name).ok_or(LearningError::Unknown(name.to_string()))?;
            return Ok(Offer {
                is_known: true,
                ..Offer::new(name, None, &bundle, &bundle, bundle.clone())?
            });
        };
        let (releases, live, draft) = (rack.releases()?, rack.live(name)?, rack.draft(name)?);
        ledger::read(&rack.folder_of(name))?;
        let is_released = releases.standing(name, &live) == Standing::Released;
        match &draft {
            Some(draft) if draft.is_stale(&live) => {
                return Err(LearningError::Refused(format!(
                    "the draft of `{name}` was made from another version than the one in place; `discard` it"
                )));
            }
            Some(draft) => {
                check_mutable(name, &live)?;
                evolution::check_draft(self, &rack, name, &draft.bundle)?;
            }
            None if live.is_empty() => {
                return Err(LearningError::Refused(format!(
                    "`{name}` has no files and no draft; an earlier version can be rolled back to"
                )));
            }
            None => {}
        }
        let old = if is_released { live.clone() } else { rack.last_released(name, &releases) };
        let (bundle, proposal) =
            draft.map_or((live.clone(), None), |draft| (draft.bundle, Some(draft.proposal)));
        let is_known = is_released && proposal.is_none();
        Ok(Offer { proposal, is_known, ..Offer::new(name, Some(rack), &live, &old, bundle)? })
    }

    /// Of the version `to`, or else of the one that the present version replaced.
    pub fn rollback(
        &self,
        name: &SkillName,
        scope: Option<Scope>,
        to: Option<u32>,
    ) -> Result<Offer, LearningError> {
        let no_history = || {
            LearningError::Refused(format!(
                "`{name}` has no earlier version; `untrust` turns it off"
            ))
        };
        let rack = self.holder(name, scope).ok_or_else(|| {
            shipped::bundle(name).map_or(LearningError::Unknown(name.to_string()), |_| no_history())
        })?;
        let (releases, live) = (rack.releases()?, rack.live(name)?);
        check_mutable(name, &live)?;
        let (version, bundle) = rack.earlier_version(name, &live, to)?.ok_or_else(no_history)?;
        let hash = bundle.hash();
        let is_known = bundle.is_empty()
            || releases.skills.get(name.as_str()).is_some_and(|release| release.hash == hash)
            || releases.earlier.get(name.as_str()).is_some_and(|hashes| hashes.contains(&hash));
        Ok(Offer {
            is_known,
            restores: Some(version),
            ..Offer::new(name, Some(rack), &live, &live, bundle)?
        })
    }

    /// Gives the version now in use, which is 0 if there is none. Only the operator may call for it.
    pub fn release(&self, offer: &Offer) -> Result<Option<u32>, LearningError> {
        let Offer { name, bundle, .. } = offer;
        let Some(rack) = &offer.rack else {
            return self
                .rack_for(Scope::User)
                .decide(|releases| _ = releases.off.remove(name.as_str()))
                .map(|()| None);
        };
        let ((_lock, mut releases), live) = (rack.lock()?, rack.live(name)?);
        let draft = offer.proposal.as_ref().map(|_| rack.draft(name)).transpose()?;
        if live.hash() != offer.live_hash
            || draft.is_some_and(|draft| draft.is_none_or(|draft| draft.bundle != *bundle))
        {
            return Err(LearningError::Moved(name.to_string()));
        }
        let (version, entries) =
            rack.keep_versions(offer, &live, releases.skills.get(name.as_str()))?;
        let manifest = (!bundle.is_empty()).then(|| bundle.manifest(name)).transpose()?;
        releases.set(
            name,
            manifest
                .map(|own| Release { version: Some(version), ..Release::new(bundle.hash(), &own) }),
        );
        releases.unsettled = Some(Unsettled {
            name: name.to_string(),
            entries,
            ends_draft: offer.proposal.is_some(),
        });
        rack.save(&releases)?;
        rack.settle(&mut releases).map(|()| Some(version))
    }

    /// Its files stay where they are.
    pub fn untrust(&self, name: &SkillName, scope: Option<Scope>) -> Result<(), LearningError> {
        let mut racks =
            self.racks().into_iter().filter(|rack| scope.is_none_or(|own| rack.scope == own));
        let is_shipped = || shipped::bundle(name).map(|_| self.rack_for(Scope::User));
        let rack = racks.find(|rack| rack.has_files(name)).or_else(is_shipped);
        rack.ok_or(LearningError::Unknown(name.to_string()))?.decide(|releases| {
            releases.set(name, None);
            releases.off.insert(name.to_string());
        })
    }

    pub fn discard(&self, name: &SkillName, scope: Option<Scope>) -> Result<(), LearningError> {
        let rack = self.holder(name, scope).filter(|rack| rack.has_draft(name));
        let rack = rack.ok_or(LearningError::Refused(format!("`{name}` has no draft")))?;
        let _lock = rack.lock()?;
        rack.remove_draft(name)
    }

    /// The skills that came with the project, and that the operator has not decided on as they are.
    pub fn brought(&self) -> Result<Vec<Offer>, LearningError> {
        let rack = self.rack_on(&self.shelves.root);
        let (releases, none) = (rack.releases()?, Bundle::default());
        let offers = rack.names().into_iter().filter_map(|name| {
            let live = rack.live(&name).ok()?;
            // One that was released by name has its changes shown by name.
            let is_open = match releases.standing(&name, &live) {
                Standing::Changed => releases.skills[name.as_str()].by_project,
                standing => standing == Standing::Untrusted,
            };
            is_open.then(|| Offer::new(&name, None, &none, &live, live.clone()).ok())?
        });
        Ok(offers.collect())
    }

    /// Trusts them as they were shown, and writes nothing in the project. Only the operator may call for it.
    pub fn trust_brought(&self, offers: &[Offer]) -> Result<(), LearningError> {
        let release = |Offer { name, bundle, .. }: &Offer| {
            Ok(Release { by_project: true, ..Release::new(bundle.hash(), &bundle.manifest(name)?) })
        };
        let new = offers.iter().map(release).collect::<Result<Vec<_>, LearningError>>()?;
        if offers.is_empty() {
            return Ok(());
        }
        self.rack_on(&self.shelves.root).decide(|releases| {
            offers
                .iter()
                .zip(new)
                .for_each(|(offer, release)| releases.set(&offer.name, Some(release)))
        })
    }

    /// Moves the skills that were released before the project had settings into it, with their trust.
    /// One that has a draft, or a namesake there, stays where it is.
    pub fn move_into_project(&self) -> Result<(), LearningError> {
        let [project, own, _] = self.racks();
        for name in own.names().iter().filter(|name| !project.has(name) && !own.has_draft(name)) {
            let (_lock, mut releases) = own.lock()?;
            let Some(release) = releases.skills.remove(name.as_str()) else { continue };
            let (from, to, above) =
                (own.folder_of(name), project.folder_of(name), project.make(&project.folder())?);
            let earlier = releases.earlier.remove(name.as_str());
            project.decide(|releases| {
                releases.set(name, Some(release));
                releases.earlier.extend(earlier.map(|hashes| (name.to_string(), hashes)));
            })?;
            let staging = tempfile::tempdir_in(&above).map_err(LearningError::at(&above))?;
            files::copy(&from, &staging.path().join("new"))
                .and_then(|()| std::fs::rename(staging.path().join("new"), &to))
                .and_then(|()| std::fs::remove_dir_all(&from))
                .map_err(LearningError::at(&to))?;
            own.save(&releases)?;
        }
        Ok(())
    }

    pub fn distrust_brought(&self) -> Result<(), LearningError> {
        self.rack_on(&self.shelves.root)
            .decide(|releases| releases.skills.retain(|_, release| !release.by_project))
    }
}

impl Offer {
    fn new(
        name: &SkillName,
        rack: Option<Rack>,
        live: &Bundle,
        old: &Bundle,
        bundle: Bundle,
    ) -> Result<Self, LearningError> {
        let manifest = (!bundle.is_empty()).then(|| bundle.manifest(name)).transpose()?;
        Ok(Self {
            name: name.clone(),
            scope: rack.as_ref().map_or(Scope::Shipped, |rack| rack.scope),
            description: manifest.unwrap_or_default().description,
            changes: bundle.changes_from(old),
            proposal: None,
            is_known: false,
            restores: None,
            live_hash: live.hash(),
            bundle,
            rack,
        })
    }
}

pub(crate) fn check_mutable(name: &SkillName, live: &Bundle) -> Result<(), LearningError> {
    let is_immutable = live.manifest(name).is_ok_and(|manifest| manifest.flag("immutable"));
    match is_immutable || name.as_str() == evolution::CONSTITUTION {
        true => Err(LearningError::Immutable(name.to_string())),
        false => Ok(()),
    }
}
