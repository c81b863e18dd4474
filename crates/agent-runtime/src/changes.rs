//! Watches what a turn does to the project and its added folders, for the verdict and for undo.
//!
//! The first snapshots are taken while the model thinks, and are awaited only when something is
//! about to change. A turn that changes nothing never waits for them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use savant_audit::{AuditError, Subject};
use savant_common::settings::Quality;
use savant_common::text::some_of;
use savant_common::{Checkpoint, Event, FileChange, TreeId};
use savant_echo::{Effect, Place};
use savant_workspace::{Secrets, Snapshot, SnapshotError, Snapshots};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Halt;
use crate::ownership::{Shifts, Watched};
use crate::recorder::Recorder;
use crate::turn::Turn;

type Taken = Result<Vec<(Snapshots, Snapshot)>, SnapshotError>;

pub(crate) struct Changes {
    folders: Vec<PathBuf>,
    pub home: PathBuf,
    pub secrets: Arc<Secrets>,
    /// Otherwise no checkpoint is recorded, so undo knows nothing of the turn even if it is killed.
    pub is_undoable: bool,
    first: Option<(SystemTime, oneshot::Receiver<Taken>)>,
    watch: Option<Watch>,
}

pub(crate) struct Watch {
    /// What the conversation's change is judged against.
    pub base: TreeId,
    /// The project first.
    pub folders: Vec<Watched>,
    pub shifts: Shifts,
    turn: u32,
    /// Something may have changed since the last scan.
    is_stale: bool,
}

impl Changes {
    pub fn new(folders: Vec<PathBuf>, home: PathBuf, secrets: Arc<Secrets>) -> Self {
        Self { folders, home, secrets, is_undoable: true, first: None, watch: None }
    }

    /// Sets the first snapshots going, unless they are.
    pub fn warm(&mut self) -> &mut (SystemTime, oneshot::Receiver<Taken>) {
        self.first.get_or_insert_with(|| {
            let (folders, home, secrets) =
                (self.folders.clone(), self.home.clone(), self.secrets.clone());
            let (sender, first) = oneshot::channel();
            // Not a Tokio task, which a runtime would wait for when it shuts down.
            std::thread::spawn(move || {
                let take = |mut all: Snapshots| all.take().map(|first| (all, first));
                let taken = folders
                    .iter()
                    .map(|root| Snapshots::open(root, &home, secrets.clone()).and_then(take));
                let _ = sender.send(taken.collect());
            });
            (SystemTime::now(), first)
        })
    }

    /// The project's files that differ from its last commit.
    pub fn uncommitted(&self) -> Vec<String> {
        let snapshots = Snapshots::open(&self.folders[0], &self.home, self.secrets.clone());
        snapshots.iter().flat_map(Snapshots::uncommitted).map(|file| file.path).collect()
    }

    /// Whether the project's files are now `tree`.
    pub fn are_at(&self, tree: &TreeId) -> Result<bool, SnapshotError> {
        Ok(Snapshots::open(&self.folders[0], &self.home, self.secrets.clone())?.take()?.tree
            == *tree)
    }

    /// `None` until [`Self::begin`], so as long as nothing can have changed.
    pub fn watch(&mut self) -> Option<&mut Watch> {
        self.watch.as_mut()
    }

    /// Settles what the change is judged against. Call it before anything changes.
    pub async fn begin(
        &mut self,
        recorder: &mut Recorder<'_>,
        cancel: &CancellationToken,
    ) -> Result<&mut Watch, Halt> {
        if let Some(watch) = self.watch.take() {
            return Ok(self.watch.insert(watch));
        }
        let (started, first) = self.warm();
        let (started, taken) =
            (*started, cancel.run_until_cancelled(first).await.ok_or(Halt::Interrupted)?);
        let taken = taken.map_err(|_| SnapshotError::Store("the scan failed".into()))??;
        let left_out: Vec<_> = taken.iter().flat_map(|(_, first)| &first.left_out).collect();
        if !left_out.is_empty() {
            recorder.notice(format!(
                "Too large or unreadable for a snapshot, so undo cannot restore: {}.",
                some_of(&left_out, 10)
            ));
        }
        let (snapshots, first) = &taken[0];
        let base = match (&recorder.conversation.proof.base, &recorder.conversation.proof.left) {
            (None, _) => first.tree.clone(),
            (Some(base), _) if !snapshots.has(base) => {
                recorder.notice("This conversation's first snapshot is gone, so only this turn's change is judged.");
                first.tree.clone()
            }
            // What differs from how Savant left the files is the user's own work.
            (Some(base), Some(left)) if snapshots.has(left) => {
                snapshots.carry_over(base, left, &first.tree)?
            }
            (Some(base), _) => base.clone(),
        };
        recorder.record(Event::Baseline { tree: base.clone() });
        let folders =
            taken.into_iter().map(|(snapshots, first)| Watched::new(snapshots, first)).collect();
        let watch = Watch {
            base,
            folders,
            shifts: Shifts::new(started),
            turn: recorder.conversation.turns,
            is_stale: false,
        };
        if self.is_undoable {
            (0..watch.folders.len())
                .for_each(|index| recorder.record(watch.checkpoint(index, false)));
        }
        Ok(self.watch.insert(watch))
    }
}

impl Turn<'_> {
    pub(crate) async fn watch(&mut self) -> Result<&mut Watch, Halt> {
        self.changes.begin(&mut self.recorder, &self.cancel).await
    }
}

impl Watch {
    pub fn snapshots(&self) -> &Snapshots {
        &self.folders[0].snapshots
    }

    /// The conversation's change up to `tree`, for an audit.
    pub fn subject<'a>(
        &'a self,
        home: &'a Path,
        tree: TreeId,
        quality: Quality,
    ) -> Result<Subject<'a>, AuditError> {
        let Watched { snapshots, latest, start, .. } = &self.folders[0];
        Subject::new(snapshots, home, [self.base.clone(), tree], latest, Some(start), quality)
    }

    /// Keeps what undo will need if `effect` goes ahead, and counts what follows as Savant's doing.
    pub fn prepare(
        &mut self,
        effect: &Effect,
        recorder: &mut Recorder,
    ) -> Result<(), SnapshotError> {
        self.is_stale = true;
        // Checks take long and seldom write, so a change while they run is taken to be the user's.
        if matches!(effect, Effect::Run(run) if run.is_check) {
            return Ok(());
        }
        for index in 0..self.folders.len() {
            let folder = &mut self.folders[index];
            let was = folder.before.clone();
            for path in written(effect, index, folder) {
                folder.before_write(path, &self.shifts)?;
            }
            if let Some(may_stage) = as_program(effect) {
                folder.before_command(may_stage, &self.shifts)?;
            }
            if folder.before != was {
                recorder.record(self.checkpoint(index, false));
            }
        }
        self.shifts.open();
        Ok(())
    }

    /// Takes note of what `effect` has done.
    pub fn follow(&mut self, effect: &Effect) -> Result<(), SnapshotError> {
        for (index, folder) in self.folders.iter_mut().enumerate() {
            written(effect, index, folder).into_iter().for_each(|path| folder.after_write(path));
            if let Some(may_stage) = as_program(effect) {
                folder.after_command(may_stage)?;
            }
        }
        Ok(())
    }

    /// Scans every folder, and returns the project's tree.
    pub fn scan(&mut self) -> Result<TreeId, SnapshotError> {
        self.folders.iter_mut().try_for_each(|folder| folder.scan(&self.shifts))?;
        self.is_stale = false;
        self.latest()
    }

    /// The project as Savant has made it, without what the user has changed during the turn.
    pub fn own_work(&mut self) -> Result<TreeId, SnapshotError> {
        self.scan()?;
        Ok(self.folders[0].after.tree.clone())
    }

    /// The project's tree, scanned again only if Savant has done something since.
    pub fn latest(&mut self) -> Result<TreeId, SnapshotError> {
        if self.is_stale { self.scan() } else { Ok(self.folders[0].latest.tree.clone()) }
    }

    /// The conversation's change up to `tree`, and this turn's in the added folders.
    pub fn changes(&self, tree: &TreeId) -> Result<Vec<FileChange>, SnapshotError> {
        let mut changes = self.snapshots().changes(&self.base, tree)?;
        for Watched { snapshots, start, latest, .. } in &self.folders[1..] {
            let placed = |change: FileChange| FileChange {
                path: snapshots.root().join(&change.path).display().to_string(),
                ..change
            };
            changes.extend(snapshots.changes(&start.tree, &latest.tree)?.into_iter().map(placed));
        }
        Ok(changes)
    }

    /// Records how the turn left each folder, and names the changed files that no verdict covers.
    pub fn finish(&mut self, recorder: &mut Recorder) -> Result<Vec<String>, SnapshotError> {
        self.latest()?;
        (0..self.folders.len()).for_each(|index| recorder.record(self.checkpoint(index, true)));
        let mut unjudged = Vec::new();
        for Watched { snapshots, start, latest, before, after, .. } in
            self.folders.iter().filter(|folder| folder.before != folder.after)
        {
            snapshots.adopt(&before.tree, &after.tree)?;
            let paths = snapshots.differing(&before.tree, &after.tree)?.into_iter();
            let outside = paths.filter(|path| {
                !snapshots.holds(&start.tree, path) && !snapshots.holds(&latest.tree, path)
            });
            unjudged.extend(outside.map(|path| path.display().to_string()));
        }
        Ok(unjudged)
    }

    fn checkpoint(&self, index: usize, is_final: bool) -> Event {
        let Watched { snapshots, before, after, .. } = &self.folders[index];
        let folder = (index > 0).then(|| snapshots.root().to_owned());
        Event::Checkpoint(Checkpoint {
            turn: self.turn,
            folder,
            before: before.clone(),
            after: is_final.then(|| after.clone()),
        })
    }
}

/// For a command or an MCP call, which may change any file: whether it may change git's index too.
fn as_program(effect: &Effect) -> Option<bool> {
    match effect {
        Effect::Run(run) => Some(run.script.line.contains("git")),
        Effect::Foreign(call) => Some(!call.is_read_only),
        _ => None,
    }
}

/// The files that `effect` writes in the folder at `index`, relative to it.
fn written<'a>(effect: &'a Effect, index: usize, folder: &Watched) -> Vec<&'a Path> {
    let Effect::Write(places) = effect else { return Vec::new() };
    let within = places.iter().filter_map(|place| match place {
        Place::Workspace(path) if path.is_relative() => (index == 0).then_some(path.as_path()),
        Place::Workspace(path) => path.strip_prefix(folder.snapshots.root()).ok(),
        _ => None,
    });
    within.collect()
}
