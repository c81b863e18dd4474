//! What a language may ask about a project, to find the module that an import names.

use std::sync::Arc;

use crate::Name;

/// Paths are relative to the project, and the top folder is the empty one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Module {
    File(String),
    /// A package that no one file stands for.
    Folder(String),
}

pub trait Project {
    /// Whether there is such a source file.
    fn has(&self, path: &str) -> bool;
    /// The source files at any depth below a folder, sorted.
    fn below(&self, folder: &str) -> &[String];
    /// The text of a manifest.
    fn manifest(&self, path: &str) -> Option<Arc<str>>;
    /// The folders that hold a manifest with this name, sorted.
    fn folders_with(&self, manifest: &str) -> Vec<&str>;
    /// What `work_out` gives, which is asked only once for each `key`.
    fn remembered(&self, key: &str, work_out: &dyn Fn() -> Vec<String>) -> Arc<[String]>;
    /// Whether a source file has a module of this name at its top.
    fn declares(&self, path: &str, module: Name) -> bool;
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders above `path`, nearest first.
pub(crate) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder_of(path)), |folder| {
        (!folder.is_empty()).then(|| folder_of(folder))
    })
}

/// With `.` and `..` worked out. A path that leaves the project keeps a `..`, and so names nothing.
pub(crate) fn join(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
