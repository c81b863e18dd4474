//! The files that no model may read: untracked `.env` and key files, the credentials in the user's
//! home, whatever the operator excludes, and skills in quarantine.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use savant_common::Environment;
use savant_common::protocol::QUARANTINE;
use savant_common::redact::Redactor;
use savant_common::text::decode;
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, WORTH_SAVING};
use crate::generated::{has_generated_name, is_marker};
use crate::read_regular;
use crate::snapshot::{Checkout, Tracked};
use crate::stamp::{Stamp, UNSURE, now_ns, same, stamp};

const IN_HOME: &[&str] = &[
    ".aws", ".azure", ".cargo/credentials", ".cargo/credentials.toml", ".claude/.credentials.json",
    ".codex/auth.json", ".config/gcloud", ".config/gh", ".config/git/credentials",
    ".docker/config.json", ".git-credentials", ".gnupg", ".kube", ".local/share/keyrings",
    ".netrc", ".npmrc", ".password-store", ".pgpass", ".pypirc", ".ssh", ".vault-token",
];
const NAMES: &[&str] = &[
    ".envrc", ".git-credentials", ".netrc", ".npmrc", ".pypirc", "id_dsa", "id_ecdsa",
    "id_ed25519", "id_rsa",
];
const KEY_STORES: &[&str] = &["jks", "keystore", "p12", "pfx"];
const TEMPLATES: &[&str] = &["defaults", "dist", "example", "sample", "template"];
/// The search goes level by level, and stops after this many.
const MAX_FOLDERS: usize = 100_000;
const MAX_KNOWN_LINES: usize = 500;

#[derive(Debug, thiserror::Error)]
#[error("`exclude`: {0}")]
pub struct ExcludeError(String);

pub struct Secrets {
    /// The project first.
    folders: Vec<PathBuf>,
    /// Those that are known without a search.
    fixed: Vec<PathBuf>,
    cache: Cache,
    patterns: Vec<String>,
    excluded: Gitignore,
    tracked: OnceLock<Tracked>,
    found: OnceLock<Found>,
    /// Files that the model itself made.
    released: Mutex<HashSet<PathBuf>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Listing {
    stamp: Stamp,
    /// Names that may be secrets, going by content and by what git tracks, and whether each is a folder.
    suspects: Vec<(Vec<u8>, bool)>,
    folders: Vec<Vec<u8>>,
}

struct Found {
    paths: Vec<PathBuf>,
    /// Devices and inodes, which stay the same under another name.
    identities: HashSet<(u64, u64)>,
}

impl Secrets {
    /// The secrets of `folders`, of which the first is the project, with those in `others`.
    pub fn new(
        folders: Vec<PathBuf>,
        exclude: Vec<String>,
        others: Vec<PathBuf>,
        savant_home: &Path,
        environment: &Environment,
    ) -> Result<Self, ExcludeError> {
        let home = environment.get("HOME").map(Path::new);
        let (mut fixed, mut builder) = (others, GitignoreBuilder::new(&folders[0]));
        fixed.extend(home.iter().flat_map(|home| IN_HOME.iter().map(|name| home.join(name))));
        for pattern in &exclude {
            match pattern.strip_prefix("~/").zip(home) {
                Some((name, home)) => fixed.push(home.join(name)),
                None => drop(
                    builder
                        .add_line(None, pattern)
                        .map_err(|error| ExcludeError(error.to_string()))?,
                ),
            }
        }
        let excluded = builder.build().map_err(|error| ExcludeError(error.to_string()))?;
        Ok(Self {
            cache: Cache::new(savant_home, "secrets-2", &folders[0]),
            folders,
            fixed,
            patterns: exclude,
            excluded,
            tracked: OnceLock::new(),
            found: OnceLock::new(),
            released: Mutex::default(),
        })
    }

    /// Changes when the operator's exclusions do.
    pub(crate) fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Whether the file or folder at the canonical `path` is secret, under any name that it has had.
    pub fn covers(&self, path: &Path) -> bool {
        if self.is_released(path) {
            return false;
        }
        let identities = &self.found().identities;
        let known = |above: &Path| {
            above.metadata().is_ok_and(|file| identities.contains(&(file.dev(), file.ino())))
        };
        let mut within =
            path.ancestors().take_while(|above| !self.folders.iter().any(|folder| folder == above));
        within.any(|above| {
            self.names(above, above != path) && above.exists()
                || !identities.is_empty() && known(above)
        })
    }

    /// Whether the operator has excluded the project's file at `path`. It takes no search.
    pub fn excludes(&self, path: &Path) -> bool {
        path.starts_with(&self.folders[0])
            && self.excluded.matched_path_or_any_parents(path, false).is_ignore()
    }

    /// For a file that the model is about to create, which can hold nothing that it does not know.
    pub fn release(&self, path: &Path) {
        self.released.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
    }

    fn is_released(&self, path: &Path) -> bool {
        self.released.lock().unwrap_or_else(PoisonError::into_inner).contains(path)
    }

    /// Those at the project's top that have appeared since the search.
    pub fn newcomers(&self) -> Vec<PathBuf> {
        let mut paths = self.secrets_among(&self.folders[0], &self.list(&self.folders[0]).0);
        paths.retain(|path| !self.paths().contains(path) && !self.is_released(path));

        paths
    }

    /// The excluded paths that git tracks, whose history no sandbox can hide.
    pub fn tracked_exclusions(&self) -> Vec<&Path> {
        let paths = if self.excluded.is_empty() { &[] } else { self.paths() };
        paths
            .iter()
            .filter(|path| self.tracked().holds(path, path.is_dir()))
            .map(PathBuf::as_path)
            .collect()
    }

    fn tracked(&self) -> &Tracked {
        self.tracked.get_or_init(|| {
            Checkout::containing(&self.folders[0]).map(|all| all.tracked()).unwrap_or_default()
        })
    }

    /// Whether this entry of a folder is secret by its own name and content.
    pub(crate) fn names(&self, path: &Path, is_folder: bool) -> bool {
        let in_project = || {
            path.starts_with(&self.folders[0]) && self.excluded.matched(path, is_folder).is_ignore()
        };
        if !self.excluded.is_empty() && in_project() || is_quarantine(path) {
            return true;
        }
        !is_folder && looks_secret(path) && !self.tracked().holds(path, false)
    }

    /// All that exist. The first call searches for them.
    pub fn paths(&self) -> &[PathBuf] {
        &self.found().paths
    }

    /// Whether a file that a walk has met is one of them.
    pub(crate) fn includes(&self, path: &Path, is_folder: bool, inode: Option<u64>) -> bool {
        let is_known = |inode| self.found().identities.iter().any(|(_, known)| *known == inode);
        self.names(path, is_folder) || inode.is_some_and(is_known) && self.covers(path)
    }

    /// Teaches `redactor` what the project's secret files hold, for when it comes by another route.
    pub fn teach(&self, redactor: &mut Redactor) {
        for path in self.paths().iter().filter(|path| path.starts_with(&self.folders[0])) {
            redactor.learn_settings(&read_variables(path).unwrap_or_default());
        }
        // Git can print these from its own data, so each line that is long enough to be telling is known.
        let files = self.tracked_exclusions().into_iter().flat_map(|path| {
            ignore::WalkBuilder::new(path).standard_filters(false).build().flatten()
        });
        let texts = files
            .take(MAX_KNOWN_LINES)
            .filter_map(|file| String::from_utf8(read_regular(file.path()).ok()?).ok());
        let lines = texts.flat_map(|text| {
            text.lines()
                .map(|line| line.trim().to_owned())
                .filter(|line| line.len() >= 16)
                .collect::<Vec<_>>()
        });
        lines.take(MAX_KNOWN_LINES).for_each(|line| redactor.learn(&line));
    }

    fn found(&self) -> &Found {
        self.found.get_or_init(|| {
            let is_needed = |path: &&PathBuf| !path.ends_with(".npmrc") || looks_secret(path);
            let mut paths: Vec<_> = self.fixed.iter().filter(is_needed).cloned().collect();
            let (mut folders, mut searched) = (self.folders.clone(), 0);
            let (patterns, mut known): (Vec<String>, HashMap<Vec<u8>, Listing>) =
                self.cache.load().unwrap_or_default();
            known.retain(|_, _| patterns == self.patterns);
            let (mut listings, mut learned, now) = (HashMap::new(), 0, now_ns());
            while let Some(folder) = folders.get(searched).filter(|_| searched < MAX_FOLDERS) {
                let (name, stamp) = (
                    folder.as_os_str().as_bytes().to_vec(),
                    rustix::fs::stat(folder).map_or(UNSURE, |stat| stamp(&stat, now)),
                );
                let listing = known
                    .remove(&name)
                    .filter(|listing| same(stamp, listing.stamp))
                    .unwrap_or_else(|| {
                        let (listing, entries) = self.list(folder);
                        learned += 1 + entries / 20;
                        Listing { stamp, ..listing }
                    });
                paths.extend(self.secrets_among(folder, &listing));
                let inner: Vec<_> = listing
                    .folders
                    .iter()
                    .map(|name| folder.join(OsStr::from_bytes(name)))
                    .collect();
                folders.extend(inner);
                listings.insert(name, listing);
                searched += 1;
            }
            if learned > WORTH_SAVING {
                self.cache.save(&(&self.patterns, listings));
            }
            let mut paths: Vec<_> = paths
                .iter()
                .filter(|path| path.exists())
                .filter_map(|path| path.canonicalize().ok())
                .collect();
            let files: Vec<_> = paths.iter().filter_map(|path| path.metadata().ok()).collect();
            let identities: HashSet<_> =
                files.iter().map(|file| (file.dev(), file.ino())).collect();
            if files.iter().any(|file| file.is_file() && file.nlink() > 1) {
                let entries = folders[..searched]
                    .iter()
                    .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
                let is_twin = |entry: &fs::DirEntry| {
                    entry
                        .metadata()
                        .is_ok_and(|file| identities.contains(&(file.dev(), file.ino())))
                };
                paths.extend(entries.filter(is_twin).map(|entry| entry.path()));
                paths.sort();
                paths.dedup();
            }
            Found { paths, identities }
        })
    }

    /// What a search needs of one folder, and how many entries that took to find.
    fn list(&self, folder: &Path) -> (Listing, u64) {
        let (mut listing, mut entries, mut is_generated) = (Listing::default(), 0, false);
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (name, is_folder) =
                (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            (entries, is_generated) = (entries + 1, is_generated || is_marker(&name));
            if !is_folder && has_secret_name(name.as_ref())
                || name.eq_ignore_ascii_case(QUARANTINE)
                || !self.excluded.is_empty() && self.names(&entry.path(), is_folder)
            {
                listing.suspects.push((name.into_vec(), is_folder));
            } else if is_folder && name != ".git" && !has_generated_name(name.as_ref()) {
                listing.folders.push(name.into_vec());
            }
        }
        listing.folders.retain(|_| !is_generated);
        (listing, entries)
    }

    fn secrets_among(&self, folder: &Path, listing: &Listing) -> Vec<PathBuf> {
        let suspects = listing
            .suspects
            .iter()
            .map(|(name, is_folder)| (folder.join(OsStr::from_bytes(name)), *is_folder));
        suspects
            .filter(|(path, is_folder)| self.names(path, *is_folder))
            .map(|(path, _)| path)
            .collect()
    }
}

/// For a name that may be a secret's, text that the file must hold to be one.
fn kind(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_str()?;
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is = |list: &[&str], text: &str| list.iter().any(|known| known.eq_ignore_ascii_case(text));
    let is_env = name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(".env."))
        && !is(TEMPLATES, ending);
    match name {
        ".npmrc" => Some("_auth"),
        _ if is(&["pem"], ending) => Some("PRIVATE KEY"),
        _ => (is_env || is(&["env", "key"], ending) || is(NAMES, name) || is(KEY_STORES, ending))
            .then_some(""),
    }
}

fn is_quarantine(path: &Path) -> bool {
    let is = |path: &Path, name| path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name));
    is(path, QUARANTINE) && path.parent().is_some_and(|above| is(above, "skills"))
}

pub fn has_secret_name(path: &Path) -> bool {
    kind(path).is_some()
}

fn looks_secret(path: &Path) -> bool {
    kind(path).is_some_and(|text| {
        text.is_empty() || read_regular(path).is_ok_and(|bytes| decode(&bytes).contains(text))
    })
}

/// The variables of a `.env` file.
pub fn read_variables(path: &Path) -> Result<Environment, crate::FileError> {
    let bytes = read_regular(path)?;
    Ok(dotenvy::from_read_iter(decode(&bytes).replace("\r\n", "\n").as_bytes()).flatten().collect())
}
