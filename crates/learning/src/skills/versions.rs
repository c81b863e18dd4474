//! A skill's versions, and the steps of a release.
//!
//! A release is decided by one write to the operator's record. Until then the old version is whole,
//! and from then on the new one is, in its own folder, from which the next process can finish.

use jiff::Timestamp;

use super::ledger::{self, version_folder};
use super::releases::{Release, Releases, Unsettled};
use super::{Action, Bundle, Entry, Offer, Rack, SkillName};
use crate::LearningError;

impl Rack {
    pub(super) fn decide(&self, change: impl FnOnce(&mut Releases)) -> Result<(), LearningError> {
        let (_lock, mut releases) = self.lock()?;
        change(&mut releases);
        self.save(&releases)
    }

    /// Sees that a version holds the offer's files, and any that they would replace. It gives the
    /// offer's version, and what the ledger is to gain.
    pub(super) fn keep_versions(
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
    pub(super) fn last_released(&self, name: &SkillName, releases: &Releases) -> Bundle {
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
