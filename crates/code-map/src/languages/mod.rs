//! Each language is one module behind [`Language`], and one line in [`LANGUAGES`].

mod by_name;
mod go;
mod python;
mod rust;
mod typescript;

use std::borrow::Cow;

use crate::builder::Builder;
use crate::syntax::Node;
use crate::{Module, Name, Project};

const LANGUAGES: &[&dyn Language] = &[
    &rust::Rust,
    &typescript::TypeScript,
    &python::Python,
    &go::Go,
    &by_name::JAVA,
    &by_name::C,
    &by_name::CPP,
    &by_name::C_SHARP,
    &by_name::RUBY,
];

pub trait Language: Sync {
    /// Languages that call each other directly share one.
    fn family(&self) -> &'static str;
    fn endings(&self) -> &'static [&'static str];
    fn grammar(&self, path: &str) -> tree_sitter::Language;
    fn read(&self, root: Node, builder: &mut Builder);

    /// The text to parse, with the same lines, where valid code would puzzle the grammar.
    fn mended<'t>(&self, _path: &str, text: &'t str) -> Cow<'t, str> {
        text.into()
    }

    /// Between a type's name and its member's.
    fn separator(&self) -> &'static str {
        "."
    }

    /// The module that an [`crate::Expr::Import`] in the file `from` names.
    fn import(&self, _written: &str, _from: &str, _: &dyn Project) -> Option<Module> {
        None
    }

    /// The modules that files in the folder of `from` can name with no import.
    fn ambient(&self, _from: &str, _: &dyn Project) -> Vec<(Name, Module)> {
        Vec::new()
    }

    /// A module within another, which no symbol there declares.
    fn submodule(&self, _of: &Module, _name: Name, _: &dyn Project) -> Option<Module> {
        None
    }

    /// Whether the files of a folder share one scope.
    fn folders_are_scopes(&self) -> bool {
        false
    }

    /// Whether its calls can only be matched by name.
    fn is_by_name(&self) -> bool {
        false
    }

    /// Whether a value that may be absent is wrapped, as in `Option`.
    fn wraps_optionals(&self) -> bool {
        false
    }

    /// Whether a type and a value can share a name.
    fn separates_types(&self) -> bool {
        false
    }

    /// The file that may pick out, for a package, what this file offers.
    fn front(&self, _path: &str) -> Option<String> {
        None
    }

    /// Whether programs outside the project can use what is public in this file.
    fn is_surface(&self, _path: &str, _: &dyn Project) -> bool {
        true
    }
}

pub fn language_of(path: &str) -> Option<&'static dyn Language> {
    let (_, ending) = path.rsplit_once('.')?;
    LANGUAGES
        .iter()
        .copied()
        .find(|language| language.endings().iter().any(|known| known.eq_ignore_ascii_case(ending)))
}
