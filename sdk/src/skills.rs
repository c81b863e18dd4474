//! The operator's side of skills: seeing them, and releasing, withdrawing and importing them.

use std::path::PathBuf;

use jiff::Timestamp;
use savant_learning::LearningError;
use savant_learning::experience::{Journal, Pattern, Trend};
use savant_learning::skills::import::{self, Imported};
use savant_learning::skills::{Bundle, Entry, Offer, Scope, SkillName, Skills, Standing, Summary};
use savant_workspace::Shelves;

use crate::{Error, Operator, SavantClient};

/// A skill's folder, and what came of importing it.
pub type Import = (PathBuf, Result<Imported, LearningError>);

/// All that is known of one skill.
#[derive(Debug)]
pub struct SkillReport {
    pub summary: Summary,
    pub files: Bundle,
    /// What releasing its draft would do, or why that cannot be done.
    pub draft: Option<Result<Offer, LearningError>>,
    pub ledger: Result<Vec<Entry>, LearningError>,
    /// The failures that it was released to end.
    pub patterns: Vec<Pattern>,
    /// Around the last decision on it.
    pub trend: Option<Trend>,
}

impl SavantClient {
    pub(crate) fn library(&self) -> Skills {
        Skills::new(&self.root, &self.home)
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal(Shelves::new(&self.root, &self.home))
    }

    /// Every skill, released or not, in the order of precedence.
    pub fn skills(&self) -> Result<Vec<Summary>, Error> {
        Ok(self.library().summaries()?)
    }

    /// With no `scope`, the one that has a draft, or else the one that takes precedence.
    pub fn skill(&self, name: &str, scope: Option<Scope>) -> Result<SkillReport, Error> {
        let (library, name) = (self.library(), SkillName::new(name)?);
        let mut namesakes = library.summaries()?;
        namesakes.retain(|own| own.name == name && scope.is_none_or(|scope| own.scope == scope));
        namesakes.sort_by_key(|own| {
            (!own.has_draft, own.scope == Scope::Shipped, own.standing == Standing::Absent)
        });
        let summary =
            namesakes.into_iter().next().ok_or(LearningError::Unknown(name.to_string()))?;
        let ledger = library.ledger(&name, scope);
        let entries = ledger.as_deref().unwrap_or_default();
        let proposals = entries.iter().filter_map(|entry| entry.proposal.as_ref());
        let ids: Vec<_> = proposals.flat_map(|proposal| proposal.patterns.clone()).collect();
        let trend = entries.last().filter(|last| last.version > 0 && !ids.is_empty()).map(|last| {
            let conversations = self.sessions(false)?.into_iter().map(|session| session.updated_ms);
            Ok::<_, Error>(self.journal().trend(&ids, last.at, conversations)?)
        });
        Ok(SkillReport {
            files: library.files(&name, scope)?,
            draft: summary.has_draft.then(|| library.offer(&name, scope)),
            patterns: self.failures(&ids)?,
            trend: trend.transpose()?,
            summary,
            ledger,
        })
    }

    /// The promoted ones, the most pressing first.
    pub fn recurring_failures(&self) -> Result<Vec<Pattern>, Error> {
        Ok(self.journal().promoted(Timestamp::now())?)
    }

    /// The recorded failures that have these ids.
    pub fn failures(&self, ids: &[String]) -> Result<Vec<Pattern>, Error> {
        let mut patterns = if ids.is_empty() {
            Vec::new()
        } else {
            self.journal().group(Timestamp::now())?.patterns
        };
        patterns.retain(|pattern| ids.contains(&pattern.id));
        Ok(patterns)
    }

    /// What releasing the skill's draft would do, or with no draft its files as they are.
    pub fn offer_skill(&self, name: &str, scope: Option<Scope>) -> Result<Offer, Error> {
        Ok(self.library().offer(&SkillName::new(name)?, scope)?)
    }

    /// What going back to version `to` would do, or by default to the one before.
    pub fn offer_rollback(
        &self,
        name: &str,
        scope: Option<Scope>,
        to: Option<u32>,
    ) -> Result<Offer, Error> {
        Ok(self.library().rollback(&SkillName::new(name)?, scope, to)?)
    }

    /// Releases exactly what `offer` showed, and gives the version now in use, where 0 is none.
    pub fn release_skill(&self, offer: &Offer, _: &Operator) -> Result<Option<u32>, Error> {
        self.check_operator()?;
        let version = self.library().release(offer)?;
        self.refresh_agenda();
        Ok(version)
    }

    pub fn untrust_skill(&self, name: &str, scope: Option<Scope>) -> Result<(), Error> {
        Ok(self.library().untrust(&SkillName::new(name)?, scope)?)
    }

    pub fn discard_draft(&self, name: &str, scope: Option<Scope>) -> Result<(), Error> {
        self.library().discard(&SkillName::new(name)?, scope)?;
        self.refresh_agenda();
        Ok(())
    }

    /// Takes each skill at or below `places` into quarantine, or with none those of the other tools here.
    pub fn import_skills(
        &self,
        places: &[PathBuf],
        scope: Option<Scope>,
    ) -> Result<Vec<Import>, Error> {
        let named = places.iter().map(|place| {
            let real = self.folder.join(place);
            real.metadata().map(|_| (real, Scope::Project)).map_err(Error::at(place))
        });
        let mut places = named.collect::<Result<Vec<_>, _>>()?;
        if places.is_empty() {
            places = import::usual_places(&self.root, &self.environment);
        }
        let (library, mut results) = (self.library(), Vec::new());
        for (place, usual) in places {
            results.extend(import::find(&place).into_iter().map(|folder| {
                let result = library.import(&folder, scope.unwrap_or(usual), &self.environment);
                (folder, result)
            }));
        }
        self.refresh_agenda();
        Ok(results)
    }

    /// With no sandbox, this is all that stands between a model's command and the operator's decisions.
    pub(crate) fn check_operator(&self) -> Result<(), Error> {
        match self.environment.contains_key(savant_sandbox::MARK) {
            true => Err(Error::NotTheOperator),
            false => Ok(()),
        }
    }

    /// The agenda is only a reminder, so nothing fails for its sake.
    pub(crate) fn refresh_agenda(&self) {
        let _ = self.team_records().refresh_agenda(&self.library());
    }
}
