//! All the files of one skill, held in memory, so that what is hashed is what is shown and used.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use savant_common::FileChange;
use savant_common::text::decode;
use savant_workspace::{content_hash, file_change, read_regular};

use super::ledger::{LEDGER, VERSIONS};
use super::{Manifest, SkillName};
use crate::{LearningError, files};

pub(crate) const MAIN: &str = "SKILL.md";
const MAX_FILES: usize = 2_000;
const MAX_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Piece {
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

/// An empty one stands for a skill that is not there.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bundle(pub(crate) BTreeMap<String, Piece>);

/// Whether the file or folder at `name` is no part of the skill.
pub(crate) fn is_reserved(name: &str) -> bool {
    let top = name.split('/').next().unwrap_or_default();
    [VERSIONS, LEDGER].iter().any(|own| top.eq_ignore_ascii_case(own))
        || name.split('/').any(|part| part.eq_ignore_ascii_case(".git") || part == ".DS_Store")
}

/// Names within a skill. Each folder's ends in a slash, and the skill's own is empty.
#[derive(Default)]
pub(crate) struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

pub(crate) fn list(folder: &Path) -> Result<Listing, LearningError> {
    let (mut found, mut pending, mut entries_seen) = (Listing::default(), vec![String::new()], 0);
    while let Some(prefix) = pending.pop() {
        let entries = match fs::read_dir(folder.join(&prefix)) {
            Err(error) if prefix.is_empty() && files::is_absent(&error) => break,
            entries => entries.map_err(LearningError::at(folder))?,
        };
        for entry in entries {
            let entry = entry.map_err(LearningError::at(folder))?;
            let (path, kind) =
                (entry.path(), entry.file_type().map_err(LearningError::at(folder))?);
            let refuse = |problem: &str| Err(LearningError::at(&path)(problem));
            let Ok(name) = entry.file_name().into_string().map(|name| prefix.clone() + &name)
            else {
                return refuse("its name is not UTF-8");
            };
            entries_seen += 1;
            match kind {
                _ if is_reserved(&name) => {}
                _ if entries_seen > MAX_FILES || name.split('/').count() > MAX_DEPTH => {
                    return refuse(&format!(
                        "a skill has at most {MAX_FILES} files, {MAX_DEPTH} deep"
                    ));
                }
                kind if kind.is_dir() => pending.push(name + "/"),
                kind if kind.is_symlink() && !stays_in(&path, folder) => {
                    return refuse("this link leaves the skill, or leads to no file");
                }
                _ => found.files.push(name),
            }
        }
        found.folders.push(prefix);
    }
    Ok(found)
}

fn stays_in(link: &Path, folder: &Path) -> bool {
    let real = link.canonicalize().ok().zip(folder.canonicalize().ok());
    real.is_some_and(|(target, folder)| target.starts_with(folder) && target.is_file())
}

impl Bundle {
    pub(crate) fn read(folder: &Path) -> Result<Self, LearningError> {
        let mut bundle = Self::default();
        for name in list(folder)?.files {
            let path = folder.join(&name);
            let bytes = read_regular(&path)?;
            let is_executable =
                path.metadata().is_ok_and(|file| file.permissions().mode() & 0o100 != 0);
            bundle.0.insert(name, Piece { bytes, is_executable });
            bundle.check_size().map_err(LearningError::at(folder))?;
        }
        Ok(bundle)
    }

    pub(crate) fn of_text(text: &str) -> Self {
        let mut bundle = Self::default();
        bundle.put(MAIN, text);
        bundle
    }

    pub(crate) fn check_size(&self) -> Result<(), String> {
        let bytes: usize = self.0.values().map(|piece| piece.bytes.len()).sum();
        match bytes <= MAX_BYTES && self.0.len() <= MAX_FILES / 2 {
            true => Ok(()),
            false => Err(format!(
                "a skill has at most {} files and {} MiB",
                MAX_FILES / 2,
                MAX_BYTES >> 20
            )),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Of every file's name, mode and content.
    pub fn hash(&self) -> String {
        let lines = self.0.iter().map(|(name, Piece { bytes, is_executable })| {
            format!("{} {is_executable} {name}\0", content_hash(bytes))
        });
        content_hash(lines.collect::<String>().as_bytes())
    }

    /// What `SKILL.md` is called here.
    pub fn main_name(&self) -> &str {
        self.names().find(|name| name.eq_ignore_ascii_case(MAIN)).unwrap_or(MAIN)
    }

    /// With line feeds alone.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        Some(decode(&self.0.get(name)?.bytes).replace("\r\n", "\n"))
    }

    pub fn main_text(&self) -> Option<String> {
        self.text(self.main_name())
    }

    pub(crate) fn put(&mut self, name: &str, text: &str) {
        let is_executable =
            self.0.get(name).map_or(text.starts_with("#!"), |old| old.is_executable);
        self.0.insert(name.into(), Piece { bytes: text.into(), is_executable });
    }

    pub(crate) fn manifest(&self, name: &SkillName) -> Result<Manifest, LearningError> {
        let text = self.main_text().ok_or("there is no such file".to_owned());
        let place = Path::new(name.as_str()).join(MAIN);
        text.and_then(|text| Manifest::parse(&text)).map_err(LearningError::at(&place))
    }

    /// Whole, since the operator decides on it.
    pub fn changes_from(&self, old: &Self) -> Vec<FileChange> {
        let mut names: Vec<_> = self.names().chain(old.names()).collect();
        names.sort_by_key(|name| (!name.eq_ignore_ascii_case(MAIN), *name));
        names.dedup();
        names.retain(|name| self.0.get(*name) != old.0.get(*name));
        let sides =
            |name| [old, self].map(|side| side.0.get(name).map(|piece| Some(piece.bytes.clone())));
        names.into_iter().map(|name| file_change(name.into(), sides(name))).collect()
    }

    /// Makes `folder` hold these files and no others, apart from its versions.
    pub(crate) fn write(&self, folder: &Path) -> Result<(), LearningError> {
        let old = Self::read(folder)?;
        for path in
            old.names().filter(|name| !self.0.contains_key(*name)).map(|name| folder.join(name))
        {
            fs::remove_file(&path).map_err(LearningError::at(&path))?;
            let above = path.ancestors().skip(1).take_while(|above| *above != folder);
            above.for_each(|above| drop(fs::remove_dir(above)));
        }
        fs::create_dir_all(folder).map_err(LearningError::at(folder))?;
        // A link's content would change with its target's.
        let is_due = |(name, piece): &(&String, &Piece)| {
            old.0.get(*name) != Some(piece) || folder.join(name).is_symlink()
        };
        self.0.iter().filter(is_due).try_for_each(|(name, piece)| {
            files::put(&folder.join(name), &piece.bytes, piece.is_executable)
        })
    }

    /// `folder` appears whole or not at all. It is prepared in `staging`, on the same file system.
    pub(crate) fn write_new(&self, folder: &Path, staging: &Path) -> Result<(), LearningError> {
        let partial = tempfile::tempdir_in(staging).map_err(LearningError::at(staging))?;
        self.write(&partial.path().join("new"))?;
        fs::rename(partial.path().join("new"), folder).map_err(LearningError::at(folder))
    }
}
