//! Failures, and what then fixed them, as lines that are only ever appended.

mod patterns;
mod symptom;

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use jiff::Timestamp;
use savant_common::protocol::{EXPERIENCES, TRACES};
use savant_common::text::clip;
use savant_workspace::Shelves;
use serde::{Deserialize, Serialize};

use crate::{LearningError, files};
pub use patterns::{Grouping, PROMOTED_AT, Pattern, Trend, WINDOW_DAYS};
pub use symptom::{Symptom, answers_by_status, telling_line};

const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_FIX_BYTES: usize = 400;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Experience<'a> {
    pub at: Timestamp,
    /// The same for failures that are alike.
    #[serde(borrow)]
    pub pattern: Cow<'a, str>,
    /// Or `audit`.
    #[serde(borrow)]
    pub tool: Cow<'a, str>,
    #[serde(borrow)]
    pub error: Cow<'a, str>,
    /// A hash of the call's arguments, or of the tree that was audited.
    #[serde(borrow)]
    pub input: Cow<'a, str>,
    #[serde(borrow)]
    pub session: Cow<'a, str>,
    pub turn: u32,
    /// With this, the record is of what ended the failure, and is no failure itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    format: u32,
}

impl Experience<'_> {
    pub fn new(symptom: &Symptom, input: &str, (session, turn): (&str, u32)) -> Self {
        Self {
            at: Timestamp::now(),
            pattern: symptom.pattern.clone().into(),
            tool: symptom.tool.clone().into(),
            error: symptom.error.clone().into(),
            input: symptom::short_hash(input).into(),
            session: session.to_owned().into(),
            turn,
            fix: None,
            format: files::FORMAT,
        }
    }

    pub fn fixed_by(self, fix: &str) -> Self {
        Self { fix: Some(clip(fix, MAX_FIX_BYTES).into()), ..self }
    }

    fn into_owned(self) -> Experience<'static> {
        let [pattern, tool, error, input, session] =
            [self.pattern, self.tool, self.error, self.input, self.session]
                .map(|text| Cow::Owned(text.into_owned()));
        let Self { at, turn, fix, format, .. } = self;
        Experience { at, pattern, tool, error, input, session, turn, fix, format }
    }
}

/// A project's experiences.
#[derive(Debug, Clone)]
pub struct Journal(pub Shelves);

impl Journal {
    /// `is_private` keeps it out of the repository, as a read-only turn must.
    pub fn append(&self, experience: &Experience, is_private: bool) -> Result<(), LearningError> {
        let shelf = if is_private { &self.0.own } else { self.0.current() };
        let (folder, path) = (files::folder(shelf, EXPERIENCES)?, shelf.join(TRACES));
        let append = || -> io::Result<()> {
            match path.symlink_metadata() {
                Ok(found) if !found.is_file() => {
                    return Err(io::Error::other("it is no plain file"));
                }
                Ok(_) => {}
                Err(_) => drop(
                    File::create_new(folder.join(".gitignore"))
                        .and_then(|mut file| file.write_all(b".gitignore\nraw-traces.jsonl\n")),
                ),
            }
            let (mut file, mut last) =
                (File::options().read(true).append(true).create(true).open(&path)?, [b'\n']);
            if let Some(end) = file.metadata()?.len().checked_sub(1) {
                file.read_exact_at(&mut last, end)?;
            }
            // A line that a kill left unfinished must not take this one with it.
            let start = if last == *b"\n" { "" } else { "\n" };
            file.write_all(format!("{start}{}\n", serde_json::to_string(experience)?).as_bytes())
        };
        append().map_err(LearningError::at(&path))
    }

    /// The latest `most` of those that are `wanted`, oldest first.
    pub fn latest(
        &self,
        most: usize,
        wanted: impl Fn(&Experience) -> bool,
    ) -> Result<Vec<Experience<'static>>, LearningError> {
        let mut found = Vec::new();
        let trim = |found: &mut Vec<Experience>| {
            found.sort_by_key(|experience| experience.at);
            found.drain(..found.len().saturating_sub(most));
        };
        self.visit(u64::MAX, |experience| {
            found.extend(wanted(&experience).then(|| experience.into_owned()));
            if found.len() > 2 * most {
                trim(&mut found);
            }
        })?;
        trim(&mut found);
        Ok(found)
    }

    /// Reads the last `bytes` of each file, and says how many lines made no sense.
    fn visit(&self, bytes: u64, mut take: impl FnMut(Experience)) -> Result<usize, LearningError> {
        let paths = self.0.both().map(|shelf| shelf.join(TRACES));
        let present = paths.iter().filter(|path| path.is_file() && !path.is_symlink());
        present.map(|path| read(path, bytes, &mut take).map_err(LearningError::at(path))).sum()
    }
}

fn read(path: &Path, bytes: u64, take: &mut impl FnMut(Experience)) -> io::Result<usize> {
    let (mut file, start) = (File::open(path)?, fs::metadata(path)?.len().saturating_sub(bytes));
    file.seek(SeekFrom::Start(start))?;
    let (mut reader, mut line, mut damaged) =
        (BufReader::with_capacity(1 << 16, file), Vec::new(), 0);
    if start > 0 {
        reader.skip_until(b'\n')?;
    }
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        let text = savant_common::text::decode(&line);
        match serde_json::from_str::<Experience>(&text) {
            Ok(experience) if experience.format == files::FORMAT => take(experience),
            _ => damaged += usize::from(!text.trim().is_empty()),
        }
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        line.clear();
    }
    Ok(damaged)
}
