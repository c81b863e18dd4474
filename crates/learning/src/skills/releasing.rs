//! The operator's decisions: to release a skill, to turn it off, and to go back to an earlier version.
//!
//! A release is decided by one write to the operator's record. Until then the old version is whole,
//! and from then on the new one is, in its own folder, from which the next process can finish.

use jiff::Timestamp;
use savant_common::FileChange;

use super::ledger::{self, version_folder};
use super::releases::{Release, Releases, Unsettled};
use super::{Action, Bundle, Entry, Proposal, Rack, Scope, SkillName, Skills, Standing, shipped};
use crate::{LearningError, evolution};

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
    live_hash: String,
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

impl Rack {
    fn decide(&self, change: impl FnOnce(&mut Releases)) -> Result<(), LearningError> {
        let (_lock, mut releases) = self.lock()?;
        change(&mut releases);
        self.save(&releases)
    }

    /// Sees that a version holds the offer's files, and any that they would replace. It gives the
    /// offer's version, and what the ledger is to gain.
    fn keep_versions(
        &self,
        offer: &Offer,
        live: &Bundle,
        released: Option<&Release>,
    ) -> Result<(u32, Vec<Entry>), LearningError> {
        let Offer { name, bundle, .. } = offer;
        let folder = self.folder_of(name);
        let (known, versions) =
            (ledger::read(&folder)?, self.make(&folder.join(ledger::VERSIONS))?);
        let holding = |hash: &str| {
            let mut entries = known.iter().rev().filter(|entry| entry.hash == hash);
            entries.find(|entry| self.version(name, entry).is_ok()).map(|entry| entry.version)
        };
        let mut numbers =
            known.iter().map(|entry| entry.version).max().unwrap_or(0).saturating_add(1)..u32::MAX;
        let mut keep = |files: &Bundle| {
            // A folder that the ledger lacks may be anyone's.
            let free =
                numbers.find(|number| version_folder(&folder, *number).symlink_metadata().is_err());
            let free =
                free.ok_or_else(|| LearningError::at(&folder)("its versions have no number left"))?;
            files.write_new(&version_folder(&folder, free), &versions).map(|()| free)
        };
        let entry = |action, version, replaces, files: &Bundle| Entry {
            at: Timestamp::now(),
            action,
            version,
            replaces,
            hash: files.hash(),
            proposal: None,
        };

        let last = known.last().map_or(0, |last| last.version);
        let (mut entries, mut replaces) =
            (Vec::new(), released.map_or(Some(last), |own| holding(&own.hash)));
        let in_place = holding(&offer.live_hash);
        if !live.is_empty() && live != bundle && in_place.is_none() {
            let kept = keep(live)?;
            entries.push(entry(Action::Keep, kept, replaces, live));
            replaces =
                replaces.or(released.filter(|own| own.hash == offer.live_hash).map(|_| kept));
        }
        let (action, version) = match (offer.restores, in_place) {
            (Some(version), _) => (Action::Rollback, version),
            _ if bundle.is_empty() => (Action::Delete, 0),
            (_, Some(version)) if live == bundle && version == last => {
                return Ok((version, entries));
            }
            (_, Some(version)) if live == bundle => (Action::Release, version),
            _ => (Action::Release, keep(bundle)?),
        };
        entries.push(Entry {
            proposal: offer.proposal.clone(),
            ..entry(action, version, replaces, bundle)
        });
        Ok((version, entries))
    }

    /// As `entry` has it, or an error.
    pub(crate) fn version(&self, name: &SkillName, entry: &Entry) -> Result<Bundle, LearningError> {
        let folder = version_folder(&self.folder_of(name), entry.version);
        let bundle = if entry.version == 0 { Bundle::default() } else { self.read(&folder)? };
        match bundle.hash() == entry.hash {
            true => Ok(bundle),
            false => {
                Err(LearningError::at(&folder)("its files are not those that the ledger names"))
            }
        }
    }

    /// `None` if nothing is known to have come before `live`.
    pub(crate) fn earlier_version(
        &self,
        name: &SkillName,
        live: &Bundle,
        to: Option<u32>,
    ) -> Result<Option<(u32, Bundle)>, LearningError> {
        let (entries, hash) = (ledger::read(&self.folder_of(name))?, live.hash());
        let before = match entries.iter().rfind(|entry| entry.hash == hash) {
            Some(now) if now.version == 0 => now.replaces.filter(|_| now.action == Action::Delete),
            Some(now) => entries
                .iter()
                .find(|first| first.version == now.version)
                .and_then(|first| first.replaces),
            // The files were edited by hand, after the last decision.
            None => entries.last().map(|last| last.version),
        };
        let Some(version) = to.or(before) else { return Ok(None) };
        match entries.iter().find(|entry| entry.version == version) {
            _ if version == 0 => Ok(Some((0, Bundle::default()))),
            Some(entry) => Ok(Some((version, self.version(name, entry)?))),
            None => Err(LearningError::Refused(format!("`{name}` has no version {version}"))),
        }
    }

    /// Empty unless a version still holds it.
    fn last_released(&self, name: &SkillName, releases: &Releases) -> Bundle {
        let hash = releases.skills.get(name.as_str()).map(|release| &release.hash);
        let entries = ledger::read(&self.folder_of(name)).unwrap_or_default();
        let entry = entries.iter().find(|entry| Some(&entry.hash) == hash);
        entry.and_then(|entry| self.version(name, entry).ok()).unwrap_or_default()
    }

    /// Puts the files of a decided release in place. Each step can be done again.
    pub(super) fn settle(&self, releases: &mut Releases) -> Result<(), LearningError> {
        let Some(Unsettled { name, entries, ends_draft }) = releases.unsettled.take() else {
            return Ok(());
        };
        let name = SkillName::new(&name)?;
        let finish = || {
            let folder = self.make(&self.folder_of(&name))?;
            entries.last().map(|entry| self.version(&name, entry)?.write(&folder)).transpose()?;
            ledger::append(&folder, &entries)?;
            if ends_draft { self.remove_draft(&name) } else { Ok(()) }
        };
        // If it cannot be finished, that is said once. The skill is then off, and its versions whole.
        let result = finish();
        self.save(releases).and(result)
    }
}
