//! The facts of a project's source files, brought up to date each time that it is opened.

mod names;
mod refresh;
mod stored;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use savant_code_map::{
    Facts, Kind, Language, MANIFESTS, Module, Name, Project, READER_FINGERPRINT, Skip, Symbol,
    folder_of, language_of,
};
use savant_common::text::decode;
use savant_workspace::{Listed, Secrets, SnapshotError, Snapshots, content_hash, read_regular};
use serde::Serialize;

use crate::Sym;
pub(crate) use names::Key;
use refresh::refresh;
use stored::{Record, Stored};

/// Reading and resolving both recurse, to limits that this much stack allows.
pub(crate) static WORKERS: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
    rayon::ThreadPoolBuilder::new().stack_size(32 << 20).build().expect("threads can be started")
});

/// Runs `work` on threads whose stacks are deep enough for any syntax tree.
pub fn on_workers<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    WORKERS.install(work)
}

#[derive(Debug, thiserror::Error)]
#[error("cannot index the project: {0}")]
pub struct IndexError(#[from] SnapshotError);

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Summary {
    pub files: usize,
    pub lines: u64,
    /// How many of them had to be read just now.
    pub parsed: usize,
    pub skipped: BTreeMap<Skip, usize>,
    /// Why the index could not be kept for next time, if it could not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsaved: Option<String>,
}

pub struct Index {
    pub(crate) root: PathBuf,
    file: PathBuf,
    stored: Stored,
    /// Of `stored`'s records.
    pub(crate) paths: Vec<String>,
    loaded: Vec<OnceLock<Loaded>>,
    manifests: BTreeMap<String, OnceLock<Option<Arc<str>>>>,
    holders: Mutex<FxHashMap<Key, Arc<[u32]>>>,
    ambient: Mutex<FxHashMap<String, Ambient>>,
    remembered: Mutex<FxHashMap<String, Arc<[String]>>>,
    summary: Summary,
}

pub type Overrides = BTreeMap<String, Option<Vec<u8>>>;
type Ambient = Arc<[(Name, Module)]>;

pub(crate) struct Loaded {
    pub facts: Facts,
    pub language: &'static dyn Language,
    /// Each symbol's parent, name and place, sorted.
    children: Vec<(u32, Name, u32)>,
}

impl Index {
    /// The index of the project at `root`, kept under Savant's `home`. Secrets are never read.
    pub fn open(root: &Path, home: &Path, secrets: Arc<Secrets>) -> Result<Self, IndexError> {
        Self::open_checking(root, home, secrets, false, Overrides::new())
    }

    /// Like [`Self::open`], but it also looks for damage in the parts that no query has needed.
    pub fn verify(root: &Path, home: &Path, secrets: Arc<Secrets>) -> Result<Self, IndexError> {
        Self::open_checking(root, home, secrets, true, Overrides::new())
    }

    /// Like [`Self::open`], as if each of these files had that content, or did not exist.
    pub fn open_with(
        root: &Path,
        home: &Path,
        secrets: Arc<Secrets>,
        files: Overrides,
    ) -> Result<Self, IndexError> {
        Self::open_checking(root, home, secrets, false, files)
    }

    fn open_checking(
        root: &Path,
        home: &Path,
        secrets: Arc<Secrets>,
        thoroughly: bool,
        overrides: Overrides,
    ) -> Result<Self, IndexError> {
        let is_manifest = |name: &str| {
            MANIFESTS.contains(&name) || name.starts_with("tsconfig") && name.ends_with(".json")
        };
        let is_wanted = |name: &str| language_of(name).is_some() || is_manifest(name);
        let mut listed = Snapshots::open(root, home, secrets)?
            .list(&is_wanted, &format!("sources-2-{READER_FINGERPRINT}"))?;
        if !overrides.is_empty() {
            listed.retain(|file| !overrides.contains_key(&file.path));
            let given = overrides.iter().filter(|(path, bytes)| {
                bytes.is_some() && path.rsplit('/').next().is_some_and(is_wanted)
            });
            listed.extend(given.map(|(path, _)| Listed {
                path: path.clone(),
                stamp: None,
                is_link: false,
            }));
            listed.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        }
        let (manifests, sources): (Vec<_>, Vec<_>) = listed
            .into_iter()
            .partition(|file| is_manifest(file.path.rsplit('/').next().unwrap_or_default()));
        let file =
            home.join("caches/indexes-1").join(content_hash(root.as_os_str().as_encoded_bytes()));
        let (mut stored, mut summary) =
            (Stored::open(&file).unwrap_or_default(), Summary::default());
        let is_current = |(record, file): (&Record, &Listed)| {
            record.path == file.path
                && file.stamp.is_some()
                && record.stamp == file.stamp
                && (!thoroughly || stored.facts(record).is_some())
        };
        if stored.records.len() != sources.len()
            || !stored.records.iter().zip(&sources).all(is_current)
        {
            let refreshed: Vec<_> = WORKERS.install(|| {
                sources
                    .par_iter()
                    .with_max_len(1)
                    .map(|file| {
                        refresh(
                            root,
                            file,
                            overrides.get(&file.path).and_then(Option::as_deref),
                            &stored,
                        )
                    })
                    .collect()
            });
            summary.parsed = refreshed.iter().filter(|(_, was_parsed)| *was_parsed).count();
            stored = Stored::assemble(refreshed.into_iter().map(|(file, _)| file).collect());
            summary.unsaved =
                stored.save(&file).err().map(|error| format!("{}: {error}", file.display()));
        }
        for record in &stored.records {
            match record.skipped {
                Some(reason) => *summary.skipped.entry(reason).or_default() += 1,
                None => {
                    (summary.files, summary.lines) =
                        (summary.files + 1, summary.lines + u64::from(record.lines))
                }
            }
        }
        stored.records.retain(|record| record.skipped.is_none());
        Ok(Self {
            root: root.to_owned(),
            paths: stored.records.iter().map(|record| record.path.clone()).collect(),
            loaded: stored.records.iter().map(|_| OnceLock::new()).collect(),
            manifests: manifests
                .into_iter()
                .filter(|file| !file.is_link)
                .map(|file| {
                    let given = overrides.get(&file.path).and_then(Option::as_deref);
                    (
                        file.path,
                        given.map_or_else(OnceLock::new, |bytes| Some(decode(bytes).into()).into()),
                    )
                })
                .collect(),
            holders: Mutex::default(),
            ambient: Mutex::default(),
            remembered: Mutex::default(),
            file,
            stored,
            summary,
        })
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub(crate) fn files(&self) -> std::ops::Range<u32> {
        0..self.paths.len() as u32
    }

    pub(crate) fn find(&self, path: &str) -> Option<u32> {
        self.paths.binary_search_by(|known| known.as_str().cmp(path)).ok().map(|file| file as u32)
    }

    pub(crate) fn path(&self, file: u32) -> &str {
        &self.paths[file as usize]
    }

    /// It loads nothing.
    pub(crate) fn language(&self, file: u32) -> &'static dyn Language {
        language_of(self.path(file)).expect("only source files are indexed")
    }

    pub(crate) fn file(&self, file: u32) -> &Loaded {
        self.loaded[file as usize].get_or_init(|| {
            let (record, path) = (&self.stored.records[file as usize], self.path(file));
            let kept =
                self.stored.facts(record).and_then(|bytes| postcard::from_bytes(&bytes).ok());
            let facts: Facts = kept.unwrap_or_else(|| {
                // It is damaged, so the next process builds it afresh.
                let _ = std::fs::remove_file(&self.file);
                let bytes = read_regular(&self.root.join(path)).unwrap_or_default();
                savant_code_map::read(path, &bytes)
                    .or_else(|_| savant_code_map::read(path, b""))
                    .expect("an empty file can be read")
            });
            let mut children: Vec<_> = facts
                .symbols
                .iter()
                .zip(0..)
                .skip(1)
                .map(|(symbol, id)| (symbol.parent, symbol.name, id))
                .collect();
            children.sort_unstable();
            Loaded { facts, children, language: self.language(file) }
        })
    }

    pub(crate) fn symbol(&self, sym: Sym) -> &Symbol {
        &self.file(sym.file).facts.symbols[sym.symbol as usize]
    }

    /// The symbols of this name directly in `parent`, in the order written.
    pub(crate) fn children(&self, parent: Sym, name: Name) -> impl Iterator<Item = Sym> {
        let all = &self.file(parent.file).children;
        let from =
            all.partition_point(|(owner, known, _)| (*owner, *known) < (parent.symbol, name));
        all[from..]
            .iter()
            .take_while(move |(owner, known, _)| (*owner, *known) == (parent.symbol, name))
            .map(move |(.., id)| parent.sibling(*id))
    }

    pub(crate) fn symbols(&self, file: u32) -> impl Iterator<Item = (Sym, &Symbol)> {
        self.file(file)
            .facts
            .symbols
            .iter()
            .zip(0..)
            .map(move |(symbol, id)| (Sym { file, symbol: id }, symbol))
    }

    /// The files that may have `key`.
    pub(crate) fn holders(&self, key: Key) -> Arc<[u32]> {
        let mut known = self.holders.lock().unwrap_or_else(PoisonError::into_inner);
        let has = |file: &u32| {
            key.may_be_in(&self.stored.filters[self.stored.records[*file as usize].filter.clone()])
        };
        known.entry(key).or_insert_with(|| self.files().filter(has).collect()).clone()
    }

    /// Every symbol of this name, apart from imports and blocks of methods.
    pub(crate) fn named(&self, name: Name) -> Vec<Sym> {
        let is_wanted = |symbol: &Symbol| {
            symbol.name == name && !matches!(symbol.kind, Kind::Import | Kind::Glob | Kind::Impl)
        };
        self.holders(Key::Defines(name))
            .iter()
            .flat_map(|file| self.symbols(*file))
            .filter(|(_, symbol)| is_wanted(symbol))
            .map(|(sym, _)| sym)
            .collect()
    }

    /// The modules that a file can name with no import.
    pub(crate) fn ambient(&self, file: u32) -> Ambient {
        let (language, path) = (self.file(file).language, self.path(file));
        let mut known = self.ambient.lock().unwrap_or_else(PoisonError::into_inner);
        known
            .entry(format!("{} {}", language.family(), folder_of(path)))
            .or_insert_with(|| language.ambient(path, self).into())
            .clone()
    }

    pub(crate) fn module(&self, path: &str) -> impl Iterator<Item = u32> {
        self.below(path)
            .iter()
            .filter(move |file| folder_of(file) == path)
            .filter_map(|file| self.find(file))
    }
}

impl Project for Index {
    fn has(&self, path: &str) -> bool {
        self.find(path).is_some()
    }

    fn below(&self, folder: &str) -> &[String] {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let rest = &self.paths[self.paths.partition_point(|path| *path < prefix)..];
        &rest[..rest.partition_point(|path| path.starts_with(&prefix))]
    }

    fn manifest(&self, path: &str) -> Option<Arc<str>> {
        self.manifests
            .get(path)?
            .get_or_init(|| Some(decode(&read_regular(&self.root.join(path)).ok()?).into()))
            .clone()
    }

    fn folders_with(&self, manifest: &str) -> Vec<&str> {
        let paths = self
            .manifests
            .keys()
            .chain(self.paths.iter().filter(|_| language_of(manifest).is_some()));
        paths
            .filter(|path| path.ends_with(manifest) && path.rsplit('/').next() == Some(manifest))
            .map(|path| folder_of(path))
            .collect()
    }

    fn remembered(&self, key: &str, work_out: &dyn Fn() -> Vec<String>) -> Arc<[String]> {
        let mut known = self.remembered.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(key.into()).or_insert_with(|| work_out().into()).clone()
    }

    fn declares(&self, path: &str, module: Name) -> bool {
        self.find(path).is_some_and(|file| {
            self.children(Sym::top(file), module).any(|sym| self.symbol(sym).kind == Kind::Module)
        })
    }
}
