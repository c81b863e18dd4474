//! The lessons and the agenda, among the team's records.

use std::path::Path;

use savant_common::protocol::{AGENDA, FidId, LEARNINGS, RETIRED};

use savant_echo::Fid;
use savant_learning::agenda::Agenda;
use savant_learning::experience::Journal;
use savant_learning::lessons::{self, Lesson};
use savant_learning::queue::Queue;
use savant_learning::skills::Skills;
use savant_workspace::{Secrets, Workspace};

use crate::records::{read_text, rewrite, today};
use crate::{RecordError, Records};

/// As they are written in `file`.
fn items(file: &str, lessons: &[Lesson]) -> String {
    lessons.iter().map(|lesson| format!("{}\n", file[lesson.span.clone()].trim_end())).collect()
}

impl Records {
    /// A project with no settings has no records, whatever its files are called.
    fn shelves_in_use(&self) -> impl Iterator<Item = &Path> {
        self.0.both().into_iter().filter(|shelf| *shelf == self.0.own || *shelf == self.shelf())
    }

    pub fn lessons(&self) -> Result<Vec<Lesson>, RecordError> {
        let files = self
            .shelves_in_use()
            .map(|shelf| read_text(shelf, LEARNINGS))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(files.iter().flatten().flat_map(|file| lessons::parse(file)).collect())
    }

    /// None, if the operator has excluded their file.
    pub fn lessons_for_models(&self, secrets: &Secrets) -> Result<Vec<Lesson>, RecordError> {
        if secrets.excludes(&self.0.root.join(LEARNINGS)) { Ok(Vec::new()) } else { self.lessons() }
    }

    /// Moves these lessons to the archive beside them. A kill can leave one in both, never in neither.
    pub fn retire(&self, retired: &[Lesson]) -> Result<(), RecordError> {
        let _lock = self.lock()?;
        for shelf in self.shelves_in_use() {
            let Some(mut file) = read_text(shelf, LEARNINGS)? else { continue };
            let mut spans = lessons::parse(&file);
            spans.retain(|own| {
                retired.iter().any(|other| (&other.text, other.date) == (&own.text, own.date))
            });
            if spans.is_empty() {
                continue;
            }
            rewrite(shelf, RETIRED, "Retired lessons", |old| {
                format!("{old}{}", items(&file, &spans))
            })?;
            spans.into_iter().rev().for_each(|lesson| file.replace_range(lesson.span, ""));
            rewrite(shelf, LEARNINGS, "Learnings", |_| file)?;
        }
        Ok(())
    }

    /// Moves the lessons from before the project had settings into it.
    pub fn move_lessons_into_project(&self) -> Result<(), RecordError> {
        let Some(file) = read_text(&self.0.own, LEARNINGS)?.filter(|_| self.shelf() != self.0.own)
        else {
            return Ok(());
        };
        let (_lock, items) = (self.lock()?, items(&file, &lessons::parse(&file)));
        rewrite(self.shelf(), LEARNINGS, "Learnings", |old| format!("{old}{items}"))?;
        Ok(Workspace::open(&self.0.own)?.save(LEARNINGS, None)?)
    }

    fn open_fids(&self) -> impl Iterator<Item = Fid> {
        let open = self.files().into_iter().filter(|(_, path)| !Self::is_archived(path));
        open.filter_map(|(id, path)| Some(self.read(id, &path).ok()?.fid))
    }

    /// The open FID that is meant to end the failure `pattern`.
    pub fn fid_for(&self, pattern: &str) -> Option<FidId> {
        self.open_fids().find(|fid| fid.to_markdown().contains(pattern)).map(|fid| fid.id)
    }

    pub(crate) fn has_old_agenda(&self) -> bool {
        let text = read_text(self.shelf(), AGENDA).ok().flatten();
        text.is_some_and(|text| Agenda::is_own(&text) && !Agenda::is_current(&text, today()))
    }

    /// There is no file until something needs attention, and one of the user's own is left alone.
    pub fn refresh_agenda(&self, skills: &Skills) -> Result<(), RecordError> {
        let recurring = Journal(self.0.clone()).promoted(jiff::Timestamp::now())?;
        let agenda = Agenda {
            open_fids: self
                .open_fids()
                .map(|fid| format!("{} ({}): {}", fid.id, fid.status, fid.plan.title))
                .collect(),
            drafts: skills.draft_names().len(),
            unreviewed: Queue::new(&self.0).worth_a_review(&recurring).len(),
            recurring,
        };
        match read_text(self.shelf(), AGENDA)? {
            None if agenda.is_empty() => Ok(()),
            Some(old) if !Agenda::is_own(&old) => Ok(()),
            _ => self.write(AGENDA, &agenda.to_markdown(today())).map(drop),
        }
    }
}
