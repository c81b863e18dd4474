//! Where FIDs and the team's other records are kept.
//!
//! A FID's text is in the project once that has settings, and until then in Savant's own folder. Its
//! [`Standing`] is always there. Every change is made under a lock that other processes respect.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use savant_common::protocol::{ARCHIVE, CHANGELOG, FIDS, FidId, FidStatus};
use savant_common::text::{decode, harmless, one_line};
use savant_common::{Outcome, TreeId};
use savant_echo::{Fid, Plan, Standing};
use savant_workspace::{FileError, Shelves, TextFile, Workspace, read_regular};
use serde::{Deserialize, Serialize};

const STANDING: &str = "standing";
const VERSION: u32 = 1;
const MAX_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Learning(#[from] savant_learning::LearningError),
    #[error("{}: {problem}", path.display())]
    Unusable { path: PathBuf, problem: String },
    #[error("there is no FID `{0}` here; `savant fid list --all` shows them")]
    Unknown(String),
    #[error("`{0}` could be any of {1}")]
    Ambiguous(String, String),
    #[error("another process is at work on {0}; wait for it, or stop it")]
    InUse(FidId),
    #[error("{0} is closed")]
    Closed(FidId),
    #[error("{0} stays open, because {1}")]
    StaysOpen(FidId, String),
}

fn unusable<E: ToString>(path: &Path) -> impl FnOnce(E) -> RecordError {
    move |problem| RecordError::Unusable { path: path.to_owned(), problem: problem.to_string() }
}

/// A FID whose status is the harness's own, whatever its text says.
#[derive(Debug, Clone, PartialEq)]
pub struct Filed {
    pub fid: Fid,
    pub standing: Standing,
    pub path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    standing: Standing,
}

pub struct Records(pub(crate) Shelves);

pub(crate) fn today() -> jiff::civil::Date {
    jiff::ZonedDateTime::now().date()
}

impl Records {
    pub fn new(root: &Path, home: &Path) -> Self {
        Self(Shelves::new(root, home))
    }

    /// The folder whose `dev/` gets new records.
    pub fn shelf(&self) -> &Path {
        self.0.current()
    }

    pub(crate) fn worktree(&self, home: &Path, id: FidId) -> PathBuf {
        home.join("worktrees").join(self.0.own.file_name().unwrap_or_default()).join(id.to_string())
    }

    pub(crate) fn lock(&self) -> Result<File, RecordError> {
        fs::create_dir_all(self.0.own.join(STANDING)).map_err(unusable(&self.0.own))?;
        File::open(&self.0.root)
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(unusable(&self.0.root))
    }

    /// No other process works on these for as long as what it gives is kept.
    pub fn claim(&self, fids: &[Filed]) -> Result<Vec<File>, RecordError> {
        let _lock = self.lock()?;
        let claim = |Filed { fid, .. }: &Filed| {
            let path = self.0.own.join(standing_of(fid.id)).with_extension("lock");
            let file = File::create(&path).map_err(unusable(&path))?;
            file.try_lock().map(|()| file).map_err(|_| RecordError::InUse(fid.id))
        };
        fids.iter().map(claim).collect()
    }

    /// Each FID's file, oldest first.
    pub fn files(&self) -> Vec<(FidId, PathBuf)> {
        let folders =
            self.0.both().into_iter().flat_map(|shelf| [shelf.join(ARCHIVE), shelf.join(FIDS)]);
        let mut files: Vec<_> = folders
            .flat_map(numbered)
            .filter(|(_, path)| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")))
            .collect();
        files.sort_by_key(|(id, _)| *id);
        files
    }

    pub fn is_archived(path: &Path) -> bool {
        path.parent().is_some_and(|folder| folder.ends_with(ARCHIVE))
    }

    /// `name` is an id, a file's name, or the end of an id such as `3`, among the open FIDs first.
    pub fn find(&self, name: &str) -> Result<FidId, RecordError> {
        let (whole, files) =
            (name.rsplit('/').next().unwrap_or(name).parse::<FidId>().ok(), self.files());
        let fits = |id: &FidId| {
            whole == Some(*id)
                || name.parse() == Ok(id.number)
                || id.to_string().ends_with(&format!("-{name}"))
        };
        let (closed, open): (Vec<_>, Vec<_>) =
            files.iter().filter(|(id, _)| fits(id)).partition(|(_, path)| Self::is_archived(path));
        let mut found: Vec<FidId> =
            if open.is_empty() { closed } else { open }.iter().map(|(id, _)| *id).collect();
        found.dedup();
        match found[..] {
            [id] => Ok(id),
            [] => Err(RecordError::Unknown(name.into())),
            _ => Err(RecordError::Ambiguous(
                name.into(),
                found.iter().map(FidId::to_string).collect::<Vec<_>>().join(", "),
            )),
        }
    }

    pub fn load(&self, id: FidId) -> Result<Filed, RecordError> {
        match &self.files().into_iter().filter(|(other, _)| *other == id).collect::<Vec<_>>()[..] {
            [(_, path)] => self.read(id, path),
            [] => Err(RecordError::Unknown(id.to_string())),
            [(_, one), (_, other), ..] => {
                Err(unusable(one)(format!("{} has the same number; rename one", other.display())))
            }
        }
    }

    pub fn read(&self, id: FidId, path: &Path) -> Result<Filed, RecordError> {
        let bytes = read_regular(path)?;
        if bytes.len() > MAX_BYTES {
            return Err(unusable(path)(format!("it is larger than {} MiB", MAX_BYTES >> 20)));
        }
        let fid = Fid::parse(id, &decode(&bytes)).map_err(unusable(path))?;
        let kept = self.0.own.join(standing_of(id));
        let mut standing = match kept.exists().then(|| read_regular(&kept)).transpose()? {
            None => Standing::default(),
            Some(bytes) => match serde_json::from_slice(&bytes).map_err(unusable(&kept))? {
                Stored { version: VERSION, standing } => standing,
                _ => return Err(unusable(&kept)("a newer Savant wrote it; upgrade to read it")),
            },
        };
        standing.status =
            if Self::is_archived(path) { FidStatus::Closed } else { standing.status_of(&fid) };
        Ok(Filed { fid: Fid { status: standing.status, ..fid }, standing, path: path.to_owned() })
    }

    /// A new FID, with the day's next number.
    pub fn create(&self, plan: Plan, fill: impl FnOnce(&mut Fid)) -> Result<Filed, RecordError> {
        let (_lock, date) = (self.lock()?, today());
        let (year, day) = (date.year() as u16, date.month() as u16 * 100 + date.day() as u16);
        // The number of one that was deleted is not used again, or its approval would be.
        let taken = self.files().into_iter().chain(numbered(self.0.own.join(STANDING)));
        let last =
            taken.filter(|(id, _)| (id.year, id.day) == (year, day)).map(|(id, _)| id.number).max();
        let mut fid = Fid::new(
            FidId { year, day, number: last.unwrap_or(0).saturating_add(1) },
            plan.tidied(),
        );
        fill(&mut fid);
        let path = self.shelf().join(FIDS).join(fid.file_name());
        self.store(Filed { fid, standing: Standing::default(), path }, None)
    }

    /// Applies `change` to the FID as it now reads, so that the operator's edits are kept.
    pub fn update(
        &self,
        id: FidId,
        change: impl FnOnce(&mut Fid, &mut Standing),
    ) -> Result<Filed, RecordError> {
        let (_lock, old) = (self.lock()?, self.load(id)?);
        if old.standing.status == FidStatus::Closed {
            return Err(RecordError::Closed(id));
        }
        let mut new = old.clone();
        change(&mut new.fid, &mut new.standing);
        self.store(new, Some(&old))
    }

    fn store(
        &self,
        Filed { mut fid, standing, mut path }: Filed,
        old: Option<&Filed>,
    ) -> Result<Filed, RecordError> {
        fid.status = standing.status;
        if old.is_none_or(|old| old.fid != fid) {
            let top = if path.starts_with(&self.0.own) { &self.0.own } else { &self.0.root };
            let (shelf, name) = (Workspace::open(top)?, |path: &Path| {
                path.strip_prefix(top).unwrap_or(path).display().to_string()
            });
            let former = name(&path);
            shelf.save(&former, Some(fid.to_markdown().as_bytes()))?;
            // It is moved once it is written, so that there is always just one.
            if fid.status == FidStatus::Closed
                || old.is_some_and(|old| old.fid.plan.title != fid.plan.title)
            {
                let folder = if fid.status == FidStatus::Closed { ARCHIVE } else { FIDS };
                let folder = shelf.absolute(&shelf.plain(folder)?);
                let moved = folder.join(fid.file_name());
                fs::create_dir_all(folder)
                    .and_then(|()| fs::rename(&path, &moved))
                    .map_err(unusable(&path))?;
                path = moved;
            }
        }
        let stored = serde_json::to_vec(&Stored { version: VERSION, standing: standing.clone() })
            .map_err(unusable(&path))?;
        Workspace::open(&self.0.own)?.save(&standing_of(fid.id), Some(&stored))?;
        Ok(Filed { fid, standing, path })
    }

    /// Removes a part that a later draft of its goal does without, unless it was ever approved.
    pub(crate) fn discard(&self, id: FidId) -> Result<(), RecordError> {
        let (_lock, Filed { fid, standing, path }) = (self.lock()?, self.load(id)?);
        match standing.approves(&fid) || standing.base.is_some() {
            true => Ok(()),
            false => fs::remove_file(&path).map_err(unusable(&path)),
        }
    }

    /// A FID and then its parts.
    pub fn family(&self, id: FidId) -> Result<Vec<Filed>, RecordError> {
        let first = self.load(id)?;
        let parts = first.fid.parts.clone().into_iter().filter(|part| *part != id);
        [Ok(first)].into_iter().chain(parts.map(|part| self.load(part))).collect()
    }

    /// Archives a FID with its parts, if `outcome` proves them on the `present` files.
    pub fn close(
        &self,
        id: FidId,
        outcome: &Outcome,
        present: &TreeId,
        entry: &str,
    ) -> Result<Vec<Filed>, RecordError> {
        let family = self.family(id)?;
        for Filed { fid, standing, .. } in unclosed(&family) {
            standing
                .may_close(fid, outcome, present)
                .map_err(|why| RecordError::StaysOpen(fid.id, why))?;
        }
        let archive = |filed: &Filed| {
            self.update(filed.fid.id, |fid, standing| {
                standing.status = FidStatus::Closed;
                fid.resolve(&format!("Verified on tree {present}, {}.", today()));
            })
        };
        let closed = unclosed(&family).map(archive).collect::<Result<_, _>>()?;
        self.append(CHANGELOG, "Changelog", &[entry], id)?;
        Ok(closed)
    }

    /// Adds `items` to the list in the record `name`, which gets `title` if it is new.
    pub(crate) fn append(
        &self,
        name: &str,
        title: &str,
        items: &[impl AsRef<str>],
        id: impl std::fmt::Display,
    ) -> Result<(), RecordError> {
        let _lock = self.lock()?;
        let lines = items
            .iter()
            .map(|item| format!("- {}, {id}: {}\n", today(), one_line(&harmless(item.as_ref()))));
        rewrite(self.shelf(), name, title, |old| format!("{old}{}", lines.collect::<String>()))
    }

    /// Writes the record `name`, and says where it is.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf, RecordError> {
        let _lock = self.lock()?;
        Workspace::open(self.shelf())?.save(name, Some(harmless(text).as_bytes()))?;
        Ok(self.shelf().join(name))
    }
}

fn read_file(shelf: &Path, name: &str) -> Result<Option<TextFile>, RecordError> {
    if !shelf.join(name).is_file() {
        return Ok(None);
    }
    let workspace = Workspace::open(shelf)?;
    let bytes = workspace.read(&workspace.plain(name)?)?.unwrap_or_default();
    TextFile::decode(&bytes).map(Some).ok_or_else(|| unusable(&shelf.join(name))("it is not text"))
}

/// With line feeds alone.
pub(crate) fn read_text(shelf: &Path, name: &str) -> Result<Option<String>, RecordError> {
    Ok(read_file(shelf, name)?.map(|file| file.text().into()))
}

/// Changes a record that people edit too, and keeps its line ends and encoding. A new one has `title`.
pub(crate) fn rewrite(
    shelf: &Path,
    name: &str,
    title: &str,
    change: impl FnOnce(&str) -> String,
) -> Result<(), RecordError> {
    let bytes = match read_file(shelf, name)? {
        None => change(&format!("# {title}\n\n")).into_bytes(),
        Some(file) => {
            let gap = if file.text().ends_with('\n') || file.text().is_empty() { "" } else { "\n" };
            let encoded = file.encode(&change(&format!("{}{gap}", file.text())));
            encoded
                .map_err(|c| format!("its encoding has no `{c}`; save it as UTF-8"))
                .map_err(unusable(&shelf.join(name)))?
        }
    };
    Ok(Workspace::open(shelf)?.save(name, Some(&bytes))?)
}

/// Those that are not closed. A closed one's text has had nobody's approval since.
pub fn unclosed(family: &[Filed]) -> impl Iterator<Item = &Filed> + Clone {
    family.iter().filter(|filed| filed.standing.status != FidStatus::Closed)
}

/// Whether a FID and its parts can be carried out, as the operator may have edited them. It
/// gives the places of the parts, in waves.
pub fn check_plans(family: &[Filed]) -> Result<Vec<Vec<usize>>, RecordError> {
    for (index, Filed { fid, path, .. }) in family.iter().enumerate() {
        if index > 0 && !fid.parts.is_empty() {
            return Err(unusable(path)("a part of a goal can have no parts of its own"));
        }
        fid.plan.check(!fid.parts.is_empty()).map_err(unusable(path))?;
    }
    let parts = &family[1..];
    let place = |needed: &FidId| parts.iter().position(|part| part.fid.id == *needed);
    let needs = parts.iter().map(|part| {
        let outside = || unusable(&part.path)("it depends on a FID that is no part of its goal");
        part.fid.depends_on.iter().map(place).collect::<Option<Vec<_>>>().ok_or_else(outside)
    });
    savant_echo::waves(&needs.collect::<Result<Vec<_>, _>>()?).map_err(|stuck| {
        let ids: Vec<_> = stuck.iter().map(|part| parts[*part].fid.id.to_string()).collect();
        unusable(&family[0].path)(format!("{} wait for each other in a cycle", ids.join(", ")))
    })
}

fn standing_of(id: FidId) -> String {
    format!("{STANDING}/{id}.json")
}

fn numbered(folder: PathBuf) -> impl Iterator<Item = (FidId, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
}
