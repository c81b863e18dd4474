//! Works out what a shell line would take from the user, so that the gate can ask about just that.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use savant_common::text::count;
use savant_echo::{Loss, Run, Threat};
use savant_workspace::{created_at, expand, is_rebuildable};

use crate::changes::Watch;

/// Of the files looked at for one command.
const MAX_VISITED: usize = 200_000;

impl Watch {
    pub(crate) fn losses(&self, run: &Run) -> Vec<Loss> {
        let snapshots = self.snapshots();
        let users_work = LazyCell::new(|| snapshots.uncommitted_since_before(&self.base));
        let mut losses = Vec::new();
        for Threat { command, victims, targets } in run.script.threats() {
            let root = snapshots.root();
            let targets: Vec<PathBuf> = match targets.is_empty() {
                true => vec![root.to_owned()],
                false => targets
                    .iter()
                    .flat_map(|target| expand(&run.folder.join(target), root))
                    .collect(),
            };
            let (mut discarded, mut destroyed) = (Vec::new(), Vec::new());
            if !targets.iter().all(|target| self.is_disposable(target))
                && (victims.changed || victims.untracked)
            {
                let aimed_at = users_work.iter().filter(|file| {
                    targets.iter().any(|target| root.join(&file.path).starts_with(target))
                });
                for file in aimed_at.filter(|file| {
                    if file.is_untracked { victims.untracked } else { victims.changed }
                }) {
                    let is_gone = !root.join(&file.path).exists();
                    let is_kept =
                        is_gone || snapshots.keeps(&self.folders[0].start.full, file.path.as_ref());
                    if is_kept { &mut discarded } else { &mut destroyed }.push(file.path.clone());
                }
            }
            if victims.ignored {
                destroyed.extend(
                    self.unkept(targets, victims.changed)
                        .into_iter()
                        .filter(|name| !destroyed.contains(name))
                        .collect::<Vec<_>>(),
                );
            }
            let stashed =
                snapshots.git_state().filter(|_| victims.stash).map_or(0, |git| git.stash.len());
            discarded
                .extend((stashed > 0).then(|| format!("the stash ({})", count(stashed, "item"))));
            destroyed
                .extend(victims.history.then(|| "commits that no branch points to".to_owned()));
            let both = [(discarded, true), (destroyed, false)]
                .into_iter()
                .filter(|(names, _)| !names.is_empty());
            losses.extend(both.map(|(names, undoable)| Loss { command, names, undoable }));
        }
        losses
    }

    /// It was made in this turn, or a build would make it again.
    fn is_disposable(&self, path: &Path) -> bool {
        let relative = path.strip_prefix(self.snapshots().root()).unwrap_or(path);
        let is_in_snapshot = self.snapshots().holds(&self.folders[0].start.full, relative);
        let is_rebuilt =
            || path.ancestors().take(relative.components().count()).any(is_rebuildable);
        !is_in_snapshot
            && (created_at(path).is_some_and(|time| time > self.shifts.started) || is_rebuilt())
    }

    /// What lies under `pending`, was there before the turn, and is in no snapshot.
    fn unkept(&self, mut pending: Vec<PathBuf>, with_repository: bool) -> Vec<String> {
        let (snapshots, start, mut names) =
            (self.snapshots(), &self.folders[0].start.full, Vec::new());
        for _ in 0..MAX_VISITED {
            let Some(path) = pending.pop() else { break };
            let relative = path.strip_prefix(snapshots.root()).unwrap_or(&path);
            let Ok(file) = path.symlink_metadata() else { continue };
            let is_spared = relative == ".git" && !with_repository
                || relative.starts_with(".git")
                    && relative.extension().is_some_and(|end| end == "lock");
            if is_spared || self.is_disposable(&path) || snapshots.keeps(start, relative) {
                continue;
            }
            match std::fs::read_dir(&path).ok().filter(|_| file.is_dir() && relative != ".git") {
                Some(entries) => pending.extend(entries.flatten().map(|entry| entry.path())),
                None => names.push(relative.display().to_string()),
            }
        }
        names.sort();
        names
    }
}
