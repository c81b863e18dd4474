//! Commands that throw work away, and which files they aim at.

use std::path::PathBuf;

use crate::{Command, Script};

/// Options with which `find` still takes nearly everything under its starting points.
const UNSELECTIVE: &[&str] = &["-delete", "-depth", "-exec", "-f", "-mindepth", "-rf", "-type"];

#[derive(Debug, Clone, PartialEq)]
pub struct Threat {
    /// Its place among the script's commands.
    pub command: usize,
    pub victims: Victims,
    /// Paths or globs, from where the line starts. Empty for the whole project.
    pub targets: Vec<PathBuf>,
}

/// Which of the files under the targets go.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Victims {
    pub changed: bool,
    pub untracked: bool,
    pub ignored: bool,
    pub stash: bool,
    /// Commits that only the reflog, or nothing, points to.
    pub history: bool,
}

impl Script {
    pub fn threats(&self) -> Vec<Threat> {
        let found = self.commands.iter().enumerate().filter_map(|(index, command)| {
            let (victims, targets) = match command.name() {
                "git" => {
                    let (victims, targets) = git(command)?;
                    // What the line has just stashed goes with the entry that it drops.
                    let is_stash = |earlier: &Command| {
                        earlier.name() == "git" && earlier.operands().next() == Some(Some("stash"))
                    };
                    let stashed = victims.stash && self.commands[..index].iter().any(is_stash);
                    (
                        Victims {
                            changed: victims.changed || stashed,
                            untracked: victims.untracked || stashed,
                            ..victims
                        },
                        targets,
                    )
                }
                // A target that is unknown is far more often scratch than the whole project.
                "rm" | "shred" | "unlink" => {
                    deletion(targets(command, command.operands().filter(Option::is_some))?)?
                }
                "mv" => deletion(targets(
                    command,
                    command.operands().take(1).filter(|source| *source == Some(".git")),
                )?)?,
                "find"
                    if command
                        .arguments
                        .iter()
                        .flatten()
                        .any(|word| ["-delete", "rm"].contains(&word.as_str())) =>
                {
                    let words = || command.arguments.iter().map(Option::as_deref);
                    let is_selective = words()
                        .flatten()
                        .any(|word| word.starts_with('-') && !UNSELECTIVE.contains(&word));
                    let starts =
                        words().take_while(|word| word.is_some_and(|word| !word.starts_with('-')));
                    deletion(targets(
                        command,
                        starts.filter(|start| {
                            !is_selective || start.is_some_and(|start| start.contains(".git"))
                        }),
                    )?)?
                }
                _ => return None,
            };
            Some(Threat { command: index, victims, targets })
        });
        found.collect()
    }
}

fn deletion(targets: Vec<PathBuf>) -> Option<(Victims, Vec<PathBuf>)> {
    (!targets.is_empty()).then_some((
        Victims { changed: true, untracked: true, ignored: true, ..Victims::default() },
        targets,
    ))
}

fn targets<'a>(
    command: &Command,
    operands: impl Iterator<Item = Option<&'a str>>,
) -> Option<Vec<PathBuf>> {
    operands.map(|operand| Some(command.folder.as_ref()?.join(operand?))).collect()
}

fn git(command: &Command) -> Option<(Victims, Vec<PathBuf>)> {
    let has = |options: &[&str]| options.iter().any(|option| command.has_option(option));
    let mut operands = command.operands();
    let subcommand = operands.next()??;
    let named = || {
        let is_moved =
            command.arguments.iter().flatten().any(|word| word == "-C" || word.starts_with(':'));
        targets(command, command.operands().skip(1)).filter(|_| !is_moved).unwrap_or_default()
    };
    let none = Victims::default();
    let changed = Victims { changed: true, ..none };
    Some(match (subcommand, operands.next()) {
        ("reset", _) if has(&["--hard", "--merge"]) => (changed, Vec::new()),
        ("checkout" | "switch", _) if has(&["-f", "--force", "--discard-changes"]) => {
            (changed, Vec::new())
        }
        ("checkout", Some(_)) if !has(&["-b", "-B"]) => (changed, named()),
        ("restore", _) if !has(&["--staged", "-S"]) || has(&["--worktree", "-W"]) => {
            (changed, named())
        }
        ("rm", _) if has(&["-f", "--force"]) && !has(&["--cached"]) => (changed, named()),
        ("clean", _) if !has(&["-n", "--dry-run"]) => {
            let targets = if has(&["-e", "--exclude"]) { Vec::new() } else { named() };
            (Victims { untracked: !has(&["-X"]), ignored: has(&["-x", "-X"]), ..none }, targets)
        }
        ("stash", Some(Some("drop" | "clear"))) => (Victims { stash: true, ..none }, Vec::new()),
        ("prune" | "filter-branch", _) | ("reflog", Some(Some("expire" | "delete"))) => {
            (Victims { history: true, ..none }, Vec::new())
        }
        ("gc", _) if has(&["--prune"]) => (Victims { history: true, ..none }, Vec::new()),
        _ => return None,
    })
}
