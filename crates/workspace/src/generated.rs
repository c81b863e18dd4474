//! What tools generate, which is no part of a project even where nothing ignores it.

use std::ffi::OsStr;
use std::path::Path;

const NAMES: &[&str] = &[
    ".DS_Store",
    ".coverage",
    ".gradle",
    ".hg",
    ".hypothesis",
    ".jj",
    ".nyc_output",
    ".svn",
    ".tox",
    "__pycache__",
    "node_modules",
];

/// Cargo, pytest, mypy and ruff tag their folders; Python marks its environments.
const FOLDER_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

pub(crate) fn has_generated_name(path: &Path) -> bool {
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| NAMES.contains(&name))
}

pub(crate) fn is_marked_generated(folder: &Path) -> bool {
    FOLDER_MARKERS.iter().any(|marker| folder.join(marker).exists())
}
