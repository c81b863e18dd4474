//! The parts of a git repository that a command may write, and those that would let it run code
//! later, outside the sandbox.

use std::path::{Path, PathBuf};

use git2::Repository;

/// In any git folder. `commondir` would send git to other settings.
const CONTROLS: &[&str] = &["config", "config.worktree", "commondir", "hooks"];

#[derive(Debug, Default)]
pub struct GitLayout {
    /// The repository's data, when it lies outside a worktree whose top is the project.
    pub data_outside: Option<PathBuf>,
    /// Hooks and settings, whether or not they exist.
    pub controls: Vec<PathBuf>,
}

impl GitLayout {
    pub fn of(root: &Path) -> Self {
        let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
        let (mut layout, mut folders) = (Self::default(), vec![top.join(".git")]);
        if let Ok(repository) = Repository::open(top) {
            let common = repository.commondir().canonicalize().unwrap_or(top.join(".git"));
            let hooks = repository.config().and_then(|config| config.get_path("core.hooksPath"));
            // Husky's hooks are in `.husky/_`, and run the files beside that folder.
            layout.controls.extend(hooks.map(|hooks| {
                top.join(hooks.parent().filter(|_| hooks.ends_with("_")).unwrap_or(&hooks))
            }));
            if top.join(".git").is_file() {
                layout.controls.push(top.join(".git"));
                layout.data_outside = (top == root).then(|| common.clone());
            }
            // A submodule that was cloned in place keeps its data there.
            let listed = git2::Config::open(&top.join(".gitmodules"))
                .map(|modules| submodule_paths(&modules))
                .unwrap_or_default();
            let (own_data, pointers): (Vec<_>, Vec<_>) = listed
                .iter()
                .map(|path| top.join(path).join(".git"))
                .partition(|data| data.is_dir());
            layout.controls.extend(pointers.into_iter().filter(|pointer| pointer.exists()));
            folders = [vec![common], own_data].concat();
        }
        while let Some(folder) = folders.pop() {
            layout.controls.extend(CONTROLS.iter().map(|name| folder.join(name)));
            let mut nested = vec![folder.join("modules"), folder.join("worktrees")];
            while let Some(parent) = nested.pop() {
                for inner in std::fs::read_dir(parent)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path())
                {
                    if inner.join("HEAD").exists() {
                        folders.push(inner)
                    } else {
                        nested.push(inner)
                    }
                }
            }
        }
        layout
    }
}

fn submodule_paths(modules: &git2::Config) -> Vec<String> {
    let mut paths = Vec::new();
    let _ = modules.entries(None).and_then(|entries| {
        entries.for_each(|entry| {
            paths.extend(
                entry
                    .value()
                    .ok()
                    .filter(|_| entry.name().is_ok_and(|name| name.ends_with(".path")))
                    .map(Into::into),
            )
        })
    });
    paths
}
