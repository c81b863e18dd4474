//! The gate that every tool call passes, as a pure function.
//!
//! A tool says what a call would do, as an [`Effect`], and [`decide`] answers. This crate knows
//! nothing of files, processes or clocks.

use std::path::{Path, PathBuf};

use savant_common::settings::PROJECT_FILE;

/// What no tool may change: git's own data, and the file that says what the checks are.
pub const PROTECTED: &[&str] = &[".git", PROJECT_FILE];

/// Where a path leads, with links followed.
#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    /// Relative to the workspace.
    Workspace(PathBuf),
    /// The sandbox's temporary folder, or saved output.
    Scratch,
    Outside(PathBuf),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// It touches only the conversation's own state.
    None,
    Read(Vec<Place>),
    Write(Vec<Place>),
    Run {
        line: String,
        sandboxed: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Allow,
    /// The question for the operator.
    Ask(String),
    /// Why not, and what to do instead.
    Refuse(String),
}

pub fn decide(effect: &Effect) -> Decision {
    let refusal = match effect {
        Effect::None | Effect::Run { sandboxed: true, .. } => None,
        Effect::Run { line, .. } => return Decision::Ask(format!("Run with no sandbox: {line}")),
        Effect::Read(places) => places.iter().find_map(refuse_read),
        Effect::Write(places) => places.iter().find_map(refuse_write),
    };
    refusal.map_or(Decision::Allow, Decision::Refuse)
}

fn refuse_read(place: &Place) -> Option<String> {
    let Place::Outside(path) = place else { return None };
    Some(format!("{} is outside the project; read it with a shell command instead", path.display()))
}

fn refuse_write(place: &Place) -> Option<String> {
    match place {
        Place::Workspace(path) if !is_protected(path) => None,
        Place::Workspace(path) => {
            Some(format!("{} is protected; tell the user what should change in it", path.display()))
        }
        Place::Scratch => Some("write scratch files with a shell command, under $TMPDIR".into()),
        Place::Outside(path) => Some(format!(
            "{} is outside the project, where nothing may be written; a shell command can keep \
             scratch files under $TMPDIR",
            path.display()
        )),
    }
}

/// In any letter case, since some file systems ignore it.
fn is_protected(path: &Path) -> bool {
    path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
        || path.as_os_str().eq_ignore_ascii_case(PROJECT_FILE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gate_answers_each_effect() {
        let inside = |path: &str| Place::Workspace(path.into());
        let outside = || Place::Outside("/etc/hosts".into());
        let run = |sandboxed| Effect::Run { line: "ls".into(), sandboxed };
        for (effect, expected) in [
            (Effect::Read(vec![inside(".git/HEAD"), Place::Scratch]), "allow"),
            (Effect::Read(vec![inside("a"), outside()]), "refuse"),
            (Effect::Write(vec![inside("a"), inside(".gitignore")]), "allow"),
            (Effect::Write(vec![inside("a"), outside()]), "refuse"),
            (Effect::Write(vec![inside("sub/.GIT/hooks/pre-commit")]), "refuse"),
            (Effect::Write(vec![inside(PROJECT_FILE)]), "refuse"),
            (run(true), "allow"),
            (run(false), "ask"),
        ] {
            let decision = format!("{:?}", decide(&effect)).to_lowercase();
            assert!(decision.starts_with(expected), "{effect:?}: {decision}");
        }
    }
}
