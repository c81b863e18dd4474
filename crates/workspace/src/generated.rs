//! What tools generate, which is no part of a project even where nothing ignores it.

use std::ffi::OsStr;
use std::path::Path;

const NAMES: &[&str] = &[
    ".DS_Store", ".coverage", ".gradle", ".hg", ".hypothesis", ".jj", ".nyc_output", ".svn",
    ".tox", "__pycache__", "node_modules",
];

/// Cargo, pytest, mypy and ruff tag their folders; Python marks its environments.
const FOLDER_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

/// Where builds usually put their output. These count as part of a project unless it ignores them.
const BUILD_NAMES: &[&str] = &[
    ".cache", ".idea", ".next", ".nuxt", ".svelte-kit", ".turbo", "bin", "build", "coverage",
    "dist", "htmlcov", "obj", "out", "target", "vendor",
];
const BUILD_ENDINGS: &[&str] =
    &["a", "class", "d", "egg-info", "log", "o", "pyc", "so", "swp", "tsbuildinfo"];

/// Starts the name of a file whose new content is about to be moved into place.
pub(crate) const PARTIAL: &str = ".savant-partial-";

pub(crate) fn has_generated_name(path: &Path) -> bool {
    path.file_name()
        .and_then(OsStr::to_str)
        .is_some_and(|name| NAMES.contains(&name) || name.starts_with(PARTIAL))
}

pub(crate) fn is_marker(name: &OsStr) -> bool {
    FOLDER_MARKERS.iter().any(|marker| name == *marker)
}

pub(crate) fn is_marked_generated(folder: &Path) -> bool {
    FOLDER_MARKERS.iter().any(|marker| folder.join(marker).exists())
}

pub(crate) fn has_rebuildable_name(path: &Path) -> bool {
    let is = |list: &[&str], part: Option<&OsStr>| {
        part.and_then(OsStr::to_str).is_some_and(|part| list.contains(&part))
    };
    has_generated_name(path)
        || is(BUILD_NAMES, path.file_name())
        || is(BUILD_ENDINGS, path.extension())
}

/// Whether a run of the checks makes it anew, and so must be able to write there.
pub(crate) fn is_build_output(path: &Path) -> bool {
    let is_named = |name: &str| {
        name != "vendor"
            && (BUILD_NAMES.contains(&name)
                || name != "node_modules" && NAMES.contains(&name)
                || name.starts_with(".vite"))
    };
    !path.join("pyvenv.cfg").exists()
        && (path.join("CACHEDIR.TAG").exists()
            || path.file_name().and_then(OsStr::to_str).is_some_and(is_named))
}

/// Whether an ignored file or folder is one that a build or an install would make again.
pub fn is_rebuildable(path: &Path) -> bool {
    has_rebuildable_name(path) || is_marked_generated(path)
}
