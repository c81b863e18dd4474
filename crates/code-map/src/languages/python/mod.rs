//! Python: how its modules map to files.

mod definitions;
mod expressions;

use super::Language;
use crate::builder::Builder;
use crate::project::{folder_of, folders_above, join};
use crate::syntax::Node;
use crate::{Module, Name, Project};

const INIT: &str = "__init__.py";

pub struct Python;

impl Language for Python {
    fn family(&self) -> &'static str {
        "python"
    }

    fn endings(&self) -> &'static [&'static str] {
        &["py"]
    }

    fn grammar(&self, _: &str) -> tree_sitter::Language {
        tree_sitter_python::LANGUAGE.into()
    }

    fn read(&self, root: Node, b: &mut Builder) {
        definitions::statement(root, b);
    }

    fn import(&self, written: &str, from: &str, project: &dyn Project) -> Option<Module> {
        let dotted = written.trim_start_matches('.');
        let path = dotted.replace('.', "/");
        if let Some(up) = (written.len() - dotted.len()).checked_sub(1) {
            return module(&join(folders_above(from).nth(up)?, &path), project);
        }
        // A folder inside a package is never on the search path.
        let own = folders_above(from)
            .filter(|folder| folder.is_empty() || !project.has(&join(folder, INIT)));
        let packages = ["pyproject.toml", "setup.py"]
            .into_iter()
            .flat_map(|manifest| project.folders_with(manifest));
        let mut roots = own
            .chain(packages)
            .flat_map(|folder| ["", "src", "lib"].map(|inner| join(folder, inner)));
        roots.find_map(|root| {
            let is_itself =
                |found: &Module| *found == Module::File(from.into()) && !from.ends_with(INIT);
            module(&join(&root, &path), project).filter(|found| !is_itself(found))
        })
    }

    fn submodule(&self, of: &Module, name: Name, project: &dyn Project) -> Option<Module> {
        let folder = match of {
            Module::File(file) => file.ends_with(INIT).then(|| folder_of(file))?,
            Module::Folder(folder) => folder,
        };
        let mut children = project.below(folder).iter().filter_map(|path| {
            path[folder.len()..].trim_start_matches('/').split(['/', '.']).next()
        });
        module(&join(folder, children.find(|child| Name::of(child) == name)?), project)
    }

    fn front(&self, path: &str) -> Option<String> {
        (!path.ends_with(INIT)).then(|| join(folder_of(path), INIT))
    }

    fn is_surface(&self, path: &str, project: &dyn Project) -> bool {
        let is_private =
            path.split('/').any(|part| part.starts_with('_') && !part.starts_with("__"));
        !is_private && project.has(&join(folder_of(path), INIT))
    }
}

fn module(path: &str, project: &dyn Project) -> Option<Module> {
    let file = [join(path, INIT), format!("{path}.py")].into_iter().find(|file| project.has(file));
    file.map(Module::File).or_else(|| {
        project
            .below(path)
            .iter()
            .any(|file| file.ends_with(".py"))
            .then(|| Module::Folder(path.into()))
    })
}
