//! Writing files so that a kill leaves the old content or the new, and no link leads a write astray.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use savant_common::text::decode;
use savant_workspace::{Workspace, read_regular};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::LearningError;

/// Of every format that this crate stores as JSON.
pub(crate) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Versioned<T> {
    pub format: u32,
    #[serde(flatten)]
    pub value: T,
}

/// Makes the folder `name` in `top`, with no link on the way to it.
pub(crate) fn folder(top: &Path, name: &str) -> Result<PathBuf, LearningError> {
    fs::create_dir_all(top).map_err(LearningError::at(top))?;
    let shelf = Workspace::open(top)?;
    let path = shelf.absolute(&shelf.plain(name)?);
    fs::create_dir_all(&path).map_err(LearningError::at(&path))?;
    Ok(path)
}

pub(crate) fn put(path: &Path, bytes: &[u8], is_executable: bool) -> Result<(), LearningError> {
    let write = |above: &Path| -> io::Result<()> {
        fs::create_dir_all(above)?;
        let mode = Permissions::from_mode(if is_executable { 0o777 } else { 0o666 });
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(above)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write(path.parent().unwrap_or(path)).map_err(LearningError::at(path))
}

/// A file, or a folder with all that is in it.
pub(crate) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.symlink_metadata()?.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name())))
    })
}

/// `None` if there is no such file.
pub(crate) fn text(path: &Path) -> Result<Option<String>, LearningError> {
    match read_regular(path) {
        Err(error) if is_absent(&error.source) => Ok(None),
        bytes => Ok(Some(decode(&bytes?).into_owned())),
    }
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    match serde_json::from_str(json).map_err(|error| error.to_string())? {
        Head { format: FORMAT } => serde_json::from_str(json).map_err(|error| error.to_string()),
        _ => Err("a newer Savant wrote it; upgrade to read it".into()),
    }
}

pub(crate) fn line(value: impl Serialize) -> String {
    serde_json::to_string(&Versioned { format: FORMAT, value }).expect("it is plain data") + "\n"
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, LearningError> {
    text(path)?.map(|json| parse(&json).map_err(LearningError::at(path))).transpose()
}

pub(crate) fn save(path: &Path, value: impl Serialize) -> Result<(), LearningError> {
    put(path, line(value).as_bytes(), false)
}

/// A file to lock. It is left in place, since removing it would let two holders in.
pub(crate) fn latch(path: &Path) -> Result<File, LearningError> {
    let open = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        File::options().append(true).create(true).open(path)
    };
    open().map_err(LearningError::at(path))
}
