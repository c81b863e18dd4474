//! Which files belong to the project: those that git tracks, and those that nothing ignores.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use git2::{Index, IndexEntry, Repository};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use savant_common::redact::HIDDEN_FILE;
use savant_common::text::decode;

use super::objects::{Id, blob_id};
use super::path_of;
use crate::read_regular;
use crate::secrets::has_secret_name;

/// The git checkout that holds the workspace.
#[derive(Debug)]
pub(crate) struct Checkout {
    top: PathBuf,
    index: PathBuf,
    objects: PathBuf,
    /// Ignore files that hold from above the workspace, weakest first, each with its folder.
    outer_rules: Vec<(PathBuf, PathBuf)>,
}

impl Checkout {
    pub fn containing(root: &Path) -> Option<Self> {
        let top = root.ancestors().find(|folder| folder.join(".git").exists())?;
        let repository = Repository::open(top).ok()?;
        let global = ignore::gitignore::gitconfig_excludes_path();
        let shared = global.into_iter().chain([repository.commondir().join("info/exclude")]);
        let mut above: Vec<_> =
            root.ancestors().skip(1).take_while(|f| f.starts_with(top)).collect();
        above.reverse();
        let nested = above.into_iter().map(|folder| (folder.to_owned(), folder.join(".gitignore")));
        let checkout = Self {
            top: top.to_owned(),
            index: repository.path().join("index"),
            objects: repository.commondir().join("objects"),
            outer_rules: shared.map(|file| (top.to_owned(), file)).chain(nested).collect(),
        };
        // A folder that the repository ignores, such as one below a home kept in git, stands alone.
        let mut path_down = root.ancestors().take_while(|folder| *folder != top).peekable();
        let rules = path_down.peek().map(|_| checkout.rules()).unwrap_or_default();
        let ignored = path_down.any(|folder| Rules::Outer(&rules).ignores(folder, true));
        (!ignored).then_some(checkout)
    }

    pub fn open(&self) -> Result<Repository, git2::Error> {
        Repository::open(&self.top)
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub fn index(&self) -> &Path {
        &self.index
    }

    pub fn objects(&self) -> &Path {
        &self.objects
    }

    /// The files whose change can alter what belongs to the project.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.outer_rules.iter().map(|(_, file)| file.as_path()).chain([self.index.as_path()])
    }

    pub fn rules(&self) -> Vec<Gitignore> {
        self.outer_rules.iter().map(|(folder, file)| load(folder, file)).collect()
    }

    pub fn tracked(&self) -> Tracked {
        let index = Index::open(&self.index);
        // A command that stages a hidden file stages its stand-in, which must not uncover the real one.
        let stand_ins = ["", HIDDEN_FILE].map(|text| blob_id(text.as_bytes()));
        let is_real = |entry: &IndexEntry| {
            !stand_ins.contains(&Id::of(entry.id)) || !has_secret_name(path_of(&entry.path))
        };
        let paths =
            index.map(|index| index.iter().filter(is_real).map(|entry| entry.path).collect());
        let mut paths: Vec<Vec<u8>> = paths.unwrap_or_default();
        paths.sort_unstable();
        Tracked { top: self.top.clone(), paths }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tracked {
    top: PathBuf,
    paths: Vec<Vec<u8>>,
}

impl Tracked {
    /// Whether git tracks this file, or any file in this folder.
    pub fn holds(&self, path: &Path, is_folder: bool) -> bool {
        let Ok(relative) = path.strip_prefix(&self.top) else { return false };
        let mut name = relative.as_os_str().as_encoded_bytes().to_vec();
        if self.paths.binary_search(&name).is_ok() {
            return true;
        }
        name.push(b'/');
        let next = self.paths.get(self.paths.partition_point(|path| *path < name));
        is_folder && next.is_some_and(|path| path.starts_with(&name))
    }
}

/// The ignore rules in force in a folder. Each file is parsed only if a listing needs it.
pub(super) enum Rules<'a> {
    Outer(&'a [Gitignore]),
    Folder {
        path: &'a Path,
        own: OnceLock<Gitignore>,
        above: &'a Rules<'a>,
    },
    /// Inside an ignored folder, where only tracked files count.
    Everything,
}

impl Rules<'_> {
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let decide = |rules: &Gitignore| {
            let found = path.starts_with(rules.path()).then(|| rules.matched(path, is_folder))?;
            (!found.is_none()).then(|| found.is_ignore())
        };
        match self {
            Self::Everything => true,
            Self::Outer(all) => all.iter().rev().find_map(decide).unwrap_or(false),
            Self::Folder { path: folder, own, above } => {
                let own = own.get_or_init(|| load(folder, &folder.join(".gitignore")));
                decide(own).unwrap_or_else(|| above.ignores(path, is_folder))
            }
        }
    }
}

fn load(folder: &Path, file: &Path) -> Gitignore {
    let Ok(bytes) = read_regular(file) else { return Gitignore::empty() };
    let mut builder = GitignoreBuilder::new(folder);
    for line in decode(&bytes).lines() {
        // As in git, a pattern that makes no sense matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
