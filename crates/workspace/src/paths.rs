//! The workspace's boundary. Links are followed before a path counts as inside.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt as _};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, fs};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt as _};

/// Larger files are read with a command, in pieces.
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_LINKS: u32 = 40;
/// Opening a named pipe would otherwise wait for a writer.
const NONBLOCK: i32 = rustix::fs::OFlags::NONBLOCK.bits() as i32;

#[derive(Debug, thiserror::Error)]
#[error("{path}: {source}")]
pub struct FileError {
    pub path: String,
    pub source: io::Error,
}

impl FileError {
    pub(crate) fn at(path: impl fmt::Display) -> impl FnOnce(io::Error) -> Self {
        move |source| Self { path: path.to_string(), source }
    }
}

/// A path relative to the workspace, or absolute in a folder that was added to it. Only
/// [`Workspace`] makes one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkspacePath(PathBuf);

impl WorkspacePath {
    pub fn as_path(&self) -> &Path {
        &self.0
    }

    /// For a path that a snapshot of the workspace holds.
    pub(crate) fn from_snapshot(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub(crate) fn name(&self) -> &OsStr {
        self.0.file_name().unwrap_or(OsStr::new("."))
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.as_os_str().is_empty() { f.write_str(".") } else { self.0.display().fmt(f) }
    }
}

/// Where a name really leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Inside(WorkspacePath),
    Outside(PathBuf),
}

/// The folder that Savant works in.
#[derive(Debug)]
pub struct Workspace {
    root: PathBuf,
    /// Files are opened through this handle, so a link swapped in later cannot lead outside.
    pub(crate) dir: Dir,
    added: Vec<Workspace>,
}

impl Workspace {
    pub fn open(root: &Path) -> Result<Self, FileError> {
        let open = || {
            let root = root.canonicalize()?;
            Ok(Self {
                dir: Dir::open_ambient_dir(&root, cap_std::ambient_authority())?,
                root,
                added: Vec::new(),
            })
        };
        open().map_err(FileError::at(root.display()))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes another folder count as inside.
    pub fn add(&mut self, folder: &Path) -> Result<(), FileError> {
        let added = Self::open(folder)?;
        self.added.extend((!added.root.starts_with(&self.root)).then_some(added));
        Ok(())
    }

    /// The root, then each added folder.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        [self].into_iter().chain(&self.added).map(Self::root)
    }

    /// The handle through which `path` is opened, and the folder that holds it from there.
    pub(crate) fn handle<'a>(&'a self, path: &'a WorkspacePath) -> (&'a Dir, &'a Path) {
        let added = self
            .added
            .iter()
            .find_map(|added| Some((&added.dir, path.0.strip_prefix(&added.root).ok()?)));
        let (dir, relative) = added.unwrap_or((&self.dir, &path.0));
        (dir, relative.parent().filter(|parent| *parent != "").unwrap_or(Path::new(".")))
    }

    /// Where `name` leads, whether or not anything is there yet.
    pub fn locate(&self, name: &str) -> Result<Location, FileError> {
        let mut links = MAX_LINKS;
        let real = follow(self.root.clone(), Path::new(name), &mut links);
        Ok(self.classify(real.map_err(FileError::at(name))?))
    }

    /// `name`, as long as no link lies on the way to it.
    pub fn plain(&self, name: &str) -> Result<WorkspacePath, FileError> {
        match self.locate(name)? {
            Location::Inside(path) if path.0 == Path::new(name) => Ok(path),
            _ => Err(FileError::at(name)(io::Error::other("a link leads elsewhere from it"))),
        }
    }

    /// Like [`Self::locate`], but a link at the end stands for itself, as it does when deleting.
    pub fn locate_entry(&self, name: &str) -> Result<Location, FileError> {
        let path = Path::new(name);
        let (Some(folder), Some(last)) = (path.parent(), path.file_name()) else {
            return self.locate(name);
        };
        let mut links = MAX_LINKS;
        let folder = follow(self.root.clone(), folder, &mut links).map_err(FileError::at(name))?;
        Ok(self.classify(folder.join(last)))
    }

    fn classify(&self, real: PathBuf) -> Location {
        match real.strip_prefix(&self.root) {
            Ok(relative) => Location::Inside(WorkspacePath(relative.to_owned())),
            Err(_) if self.folders().any(|folder| real.starts_with(folder)) => {
                Location::Inside(WorkspacePath(real))
            }
            Err(_) => Location::Outside(real),
        }
    }

    pub fn absolute(&self, path: &WorkspacePath) -> PathBuf {
        self.root.join(&path.0)
    }

    /// The file's bytes, or `None` if there is no such file.
    pub fn read(&self, path: &WorkspacePath) -> Result<Option<Vec<u8>>, FileError> {
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(NONBLOCK);
        let (dir, folder) = self.handle(path);
        match dir.open_with(folder.join(path.name()), &options) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => file.and_then(|file| read_whole(file.into_std())).map(Some),
        }
        .map_err(FileError::at(path))
    }
}

/// Reads a file anywhere, refusing devices, pipes and files past the size limit.
pub fn read_regular(path: &Path) -> Result<Vec<u8>, FileError> {
    let file = fs::OpenOptions::new().read(true).custom_flags(NONBLOCK).open(path);
    file.and_then(read_whole).map_err(FileError::at(path.display()))
}

/// When the file or link at `path` last changed in any way. Unlike its other times, this cannot be set.
pub fn changed_at(path: &Path) -> Option<SystemTime> {
    let file = path.symlink_metadata().ok()?;
    Some(
        UNIX_EPOCH
            + Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?),
    )
}

/// When the file or folder at `path` came to be, or where that is not recorded, last changed.
pub fn created_at(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata()
        .ok()?
        .created()
        .ok()
        .or_else(|| changed_at(path).filter(|_| !path.is_dir()))
}

/// The paths under `root` that a shell would make of the absolute `pattern`.
pub fn expand(pattern: &Path, root: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern.components() {
        let text = part.as_os_str().to_string_lossy();
        let glob = text
            .contains(['*', '?', '['])
            .then(|| globset::Glob::new(&text).ok())
            .flatten()
            .map(|glob| glob.compile_matcher());
        let step = |folder: PathBuf| match (&glob, part) {
            (_, Component::ParentDir) => vec![folder.parent().unwrap_or(&folder).to_owned()],
            (Some(glob), _) if !folder.join(part).exists() => {
                let names = fs::read_dir(&folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.file_name());
                let shown = names.filter(|name| {
                    text.starts_with('.') || !name.as_encoded_bytes().starts_with(b".")
                });
                shown.filter(|name| glob.is_match(name)).map(|name| folder.join(name)).collect()
            }
            _ => vec![folder.join(part)],
        };
        found = found.into_iter().flat_map(step).take(100_000).collect();
    }
    let within =
        found.into_iter().map(|path| if root.starts_with(&path) { root.to_owned() } else { path });
    within.filter(|path| path.starts_with(root)).collect()
}

fn read_whole(file: fs::File) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::new(io::ErrorKind::IsADirectory, "this is a folder, not a file"));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("this is not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("the file is larger than the limit of {limit} MiB")));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `canonicalize` for paths that may not exist, such as the target of a dangling link.
fn follow(mut real: PathBuf, path: &Path, links_left: &mut u32) -> io::Result<PathBuf> {
    for component in path.components() {
        if component == Component::ParentDir {
            real.pop();
        } else if component != Component::CurDir {
            real.push(component);
            if let Ok(target) = fs::read_link(&real) {
                *links_left = links_left.checked_sub(1).ok_or(rustix::io::Errno::LOOP)?;
                real.pop();
                real = follow(real, &target, links_left)?;
            }
        }
    }
    Ok(real)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn names_are_judged_by_where_they_lead() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("project");
        fs::create_dir_all(root.join("src")).unwrap();
        symlink("..", root.join("up")).unwrap();
        symlink("../not-yet", root.join("dangling")).unwrap();
        symlink("src/a.rs", root.join("alias")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let workspace = Workspace::open(&root).unwrap();
        let inside = |name: &str| match workspace.locate(name).unwrap() {
            Location::Inside(path) => Some(path.to_string()),
            Location::Outside(_) => None,
        };

        let absolute = root.join("src/a.rs");
        for name in ["./src//a.rs", "alias", "up/project/src/a.rs", absolute.to_str().unwrap()] {
            assert_eq!(inside(name).as_deref(), Some("src/a.rs"), "{name}");
        }
        for name in ["../x", "up/x", "dangling", "new/../../x", "/etc/hosts", "../project-2/x"] {
            assert_eq!(inside(name), None, "{name}");
        }
        assert!(workspace.locate("loop").is_err());
        let entry = workspace.locate_entry("dangling").unwrap();
        assert_eq!(entry, Location::Inside(WorkspacePath("dangling".into())));
    }
}
