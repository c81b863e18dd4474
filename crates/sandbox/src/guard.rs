//! Puts protected files back after a command, where no mount could stop the change: always under
//! Landlock, and under any back end for a file that did not exist.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::Config;

/// What `git init`, `git clone` and an identity need. Other settings can make git run a program.
const PLAIN_GIT_SETTINGS: &[&str] = &[
    "bare", "email", "fetch", "filemode", "ignorecase", "logallrefupdates", "merge", "name",
    "objectformat", "precomposeunicode", "refstorage", "remote", "repositoryformatversion",
    "symlinks", "url",
];
const MAX_KEPT_BYTES: u64 = 16 << 20;

#[derive(Clone, PartialEq)]
enum Item {
    Folder,
    Link(PathBuf),
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    /// Too large to keep, or no ordinary file.
    Other,
}

type Items = BTreeMap<PathBuf, Item>;

pub(crate) struct Guard {
    protected: Vec<PathBuf>,
    workspace: PathBuf,
    salvage: PathBuf,
    /// What exists is mounted read-only, and so needs no watching.
    mounts_protect: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// While a command runs, what is on disk cannot be trusted, so `before` stays as it is.
    running: usize,
    watched: Vec<PathBuf>,
    before: Items,
    had_repository: bool,
}

/// One running command.
pub(crate) struct Watch(Arc<Guard>);

impl Guard {
    pub fn new(config: &Config, mounts_protect: bool) -> Self {
        let is_writable = |path: &&PathBuf| {
            config.folders.iter().chain([&config.workspace]).any(|folder| path.starts_with(folder))
        };
        let protected = config
            .protected
            .iter()
            .filter(is_writable)
            .filter(|_| !config.read_only)
            .cloned()
            .collect();
        let (workspace, salvage) = (config.workspace.clone(), config.salvage.clone());
        Self { protected, workspace, salvage, mounts_protect, state: Mutex::default() }
    }

    pub fn watch(self: &Arc<Self>) -> Watch {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.running == 0 {
            let is_mounted =
                |path: &Path| self.mounts_protect && path.exists() && !path.is_symlink();
            state.watched =
                self.protected.iter().filter(|path| !is_mounted(path)).cloned().collect();
            state.before = read_all(&state.watched);
            state.had_repository = self.workspace.join(".git").exists();
        }
        state.running += 1;
        Watch(self.clone())
    }

    /// Keeps a copy, in case it was the user who changed the file while the command ran.
    fn set_aside(&self, path: &Path, item: &Item) -> io::Result<()> {
        if let Item::File { bytes, .. } = item {
            fs::create_dir_all(&self.salvage)?;
            let name = tempfile::Builder::new()
                .prefix(path.file_name().unwrap_or_default())
                .tempfile_in(&self.salvage)?;
            fs::write(name.keep()?.1, bytes)?;
        }
        Ok(())
    }
}

impl Watch {
    /// Says what was put back, if anything.
    pub fn restore(self) -> String {
        let guard = &self.0;
        let mut state = guard.state.lock().unwrap_or_else(PoisonError::into_inner);
        let now = read_all(&state.watched);
        let repository = guard.workspace.join(".git");
        if !state.had_repository {
            let is_plain = |path: &Path, item: &Item| match item {
                Item::File { bytes, .. } if *path == repository.join("config") => {
                    is_plain_git_config(bytes)
                }
                _ => {
                    path.starts_with(&repository)
                        && (*item == Item::Folder
                            || path.extension().is_some_and(|end| end == "sample"))
                }
            };
            state.before.extend(
                now.iter()
                    .filter(|(path, item)| is_plain(path, item))
                    .map(|(path, item)| (path.clone(), item.clone())),
            );
        }
        let mut touched = Vec::new();
        for (path, item) in
            now.iter().rev().filter(|(path, item)| state.before.get(*path) != Some(item))
        {
            let _ = guard.set_aside(path, item);
            touched.push((
                path,
                if *item == Item::Folder { fs::remove_dir(path) } else { fs::remove_file(path) },
            ));
        }
        for (path, item) in state.before.iter().filter(|(path, item)| now.get(*path) != Some(item))
        {
            touched.retain(|(removed, _)| *removed != path);
            touched.push((path, write(path, item)));
        }
        let report = touched.iter().map(|(path, result)| {
            let name = path.strip_prefix(&guard.workspace).unwrap_or(path).display();
            match result {
                Ok(()) => format!("\n[{name} is protected, so it was put back as it was]"),
                Err(error) => format!(
                    "\n[{name} is protected and was changed, but could not be put back: {error}]"
                ),
            }
        });
        report.take(20).collect()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner).running -= 1;
    }
}

fn is_plain_git_config(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).lines().map(str::trim).all(|line| match line.split_once('=') {
        Some((name, _)) => PLAIN_GIT_SETTINGS.contains(&name.trim().to_lowercase().as_str()),
        None => line.is_empty() || line.starts_with('[') && line.ends_with(']'),
    })
}

fn read_all(roots: &[PathBuf]) -> Items {
    let (mut items, mut pending) = (Items::new(), roots.to_vec());
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        let item = if metadata.is_dir() {
            pending.extend(
                fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()),
            );
            Ok(Item::Folder)
        } else if metadata.is_file() && metadata.len() <= MAX_KEPT_BYTES {
            fs::read(&path).map(|bytes| Item::File { bytes, mode: metadata.permissions().mode() })
        } else {
            fs::read_link(&path).map(Item::Link)
        };
        items.insert(path, item.unwrap_or(Item::Other));
    }
    items
}

fn write(path: &Path, item: &Item) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    // A command may have swapped a folder above it for a link to somewhere else.
    if folder.ancestors().any(Path::is_symlink) {
        return Err(io::Error::other("a folder above it is now a link"));
    }
    fs::create_dir_all(folder)?;
    match item {
        Item::Folder => fs::create_dir(path),
        Item::Link(target) => std::os::unix::fs::symlink(target, path),
        Item::File { bytes, mode } => {
            let mut file = fs::File::create_new(path)?;
            io::Write::write_all(&mut file, bytes)?;
            file.set_permissions(fs::Permissions::from_mode(*mode))
        }
        Item::Other => Err(io::Error::other("its content was not kept")),
    }
}
