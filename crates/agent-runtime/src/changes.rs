//! Watches what a turn does to the project and its added folders, for the verdict and for undo.
//!
//! The first snapshots are taken while the model thinks, and are awaited only when something is
//! about to change. A turn that changes nothing never waits for them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use savant_common::text::some_of;
use savant_common::{Checkpoint, Event, FileChange, FolderState, TreeId};
use savant_echo::{Effect, Place};
use savant_workspace::{Secrets, Snapshot, SnapshotError, Snapshots, changed_at};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Halt;
use crate::recorder::Recorder;

/// The file system's clock runs a little behind the process's.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

type Taken = Result<Vec<(Snapshots, Snapshot)>, SnapshotError>;

pub(crate) struct Changes {
    folders: Vec<PathBuf>,
    home: PathBuf,
    secrets: Arc<Secrets>,
    first: Option<(SystemTime, oneshot::Receiver<Taken>)>,
    watch: Option<Watch>,
}

pub(crate) struct Watch {
    /// What the conversation's change is judged against.
    pub base: TreeId,
    /// The project first.
    pub folders: Vec<Watched>,
    pub started: SystemTime,
    turn: u32,
    /// When Savant was at work on files. A change at any other time is somebody else's.
    busy: Vec<(SystemTime, Option<SystemTime>)>,
    /// Something may have changed since the last scan.
    is_stale: bool,
}

pub(crate) struct Watched {
    pub snapshots: Snapshots,
    pub start: TreeId,
    pub latest: TreeId,
    /// `start`, with the ignored files that a tool is about to change, and git's state.
    before: FolderState,
    /// By an edit tool.
    written: BTreeSet<PathBuf>,
}

impl Changes {
    pub fn new(folders: Vec<PathBuf>, home: PathBuf, secrets: Arc<Secrets>) -> Self {
        Self { folders, home, secrets, first: None, watch: None }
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
        let base = match (&recorder.conversation.base, &recorder.conversation.left) {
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
        let folders = taken.into_iter().map(|(snapshots, Snapshot { tree, .. })| {
            let before = FolderState { tree: tree.clone(), git: None };
            Watched {
                snapshots,
                start: tree.clone(),
                latest: tree,
                before,
                written: BTreeSet::new(),
            }
        });
        let turn = recorder.conversation.turns;
        let watch = Watch {
            base,
            folders: folders.collect(),
            started,
            turn,
            busy: Vec::new(),
            is_stale: false,
        };
        (0..watch.folders.len()).for_each(|index| recorder.record(watch.checkpoint(index, None)));
        Ok(self.watch.insert(watch))
    }
}

impl Watch {
    pub fn snapshots(&self) -> &Snapshots {
        &self.folders[0].snapshots
    }

    /// Keeps what undo will need if `effect` goes ahead, and counts what follows as Savant's doing.
    pub fn prepare(
        &mut self,
        effect: &Effect,
        recorder: &mut Recorder,
    ) -> Result<(), SnapshotError> {
        for index in 0..self.folders.len() {
            let Watched { snapshots, start, before, written, .. } = &mut self.folders[index];
            let was = before.clone();
            let places = if let Effect::Write(places) = effect { places.as_slice() } else { &[] };
            for place in places {
                let Place::Workspace(path) = place else { continue };
                let path = if index == 0 {
                    Some(path.as_path()).filter(|path| path.is_relative())
                } else {
                    path.strip_prefix(snapshots.root()).ok()
                };
                let Some(path) = path.filter(|path| written.insert(path.to_path_buf())) else {
                    continue;
                };
                let is_older = changed_at(&snapshots.root().join(path))
                    .is_some_and(|time| time < self.started);
                if is_older && !snapshots.keeps(start, path) {
                    before.tree = snapshots.with_file(&before.tree, path)?;
                }
            }
            if let Effect::Run(run) = effect {
                before.git = before.git.take().or_else(|| snapshots.git_state());
                // The index can be large, so it is copied only for a line that may well change it.
                if let Some(git) = before
                    .git
                    .as_mut()
                    .filter(|git| git.index.is_none() && run.script.line.contains("git"))
                {
                    git.index = snapshots.keep_index()?;
                }
            }
            if *before != was {
                recorder.record(self.checkpoint(index, None));
            }
        }
        if self.busy.last().is_none_or(|(_, end)| end.is_some()) {
            self.busy.push((SystemTime::now() - CLOCK_SLACK, None));
        }
        self.is_stale = true;
        Ok(())
    }

    /// Nothing of Savant's is running any more.
    pub fn rest(&mut self) {
        self.busy
            .iter_mut()
            .last()
            .into_iter()
            .for_each(|(_, end)| _ = end.get_or_insert(SystemTime::now()));
    }

    /// Scans every folder, and returns the project's tree.
    pub fn scan(&mut self) -> Result<TreeId, SnapshotError> {
        for folder in &mut self.folders {
            folder.latest = folder.snapshots.take()?.tree;
        }
        self.is_stale = false;
        Ok(self.folders[0].latest.clone())
    }

    /// The project's tree, scanned again only if Savant has done something since.
    pub fn latest(&mut self) -> Result<TreeId, SnapshotError> {
        if self.is_stale { self.scan() } else { Ok(self.folders[0].latest.clone()) }
    }

    /// The conversation's change up to `tree`, and this turn's in the added folders.
    pub fn changes(&self, tree: &TreeId) -> Result<Vec<FileChange>, SnapshotError> {
        let mut changes = self.snapshots().changes(&self.base, tree)?;
        for Watched { snapshots, start, latest, .. } in &self.folders[1..] {
            let placed = |change: FileChange| FileChange {
                path: snapshots.root().join(&change.path).display().to_string(),
                ..change
            };
            changes.extend(snapshots.changes(start, latest)?.into_iter().map(placed));
        }
        Ok(changes)
    }

    /// Records how the turn left each folder.
    pub fn finish(&mut self, recorder: &mut Recorder) -> Result<(), SnapshotError> {
        self.latest()?;
        let was_busy = |time| {
            self.busy.iter().any(|(start, end)| *start <= time && end.is_none_or(|end| time <= end))
        };
        let is_foreign = |path: &Path| {
            changed_at(path).is_some_and(|time| time > self.started && !was_busy(time))
        };
        let mut afters = Vec::new();
        for Watched { snapshots, start, latest, before, written } in &self.folders {
            let mut tree = latest.clone();
            for path in snapshots.differing(start, latest)? {
                if !written.contains(&path) && is_foreign(&snapshots.root().join(&path)) {
                    tree = snapshots.with_file_of(&tree, &path, start)?;
                }
            }
            for path in written.iter().filter(|path| !snapshots.keeps(latest, path)) {
                tree = snapshots.with_file(&tree, path)?;
            }
            afters.push(FolderState { tree, git: snapshots.git_state_like(before.git.as_ref())? });
        }
        afters
            .into_iter()
            .enumerate()
            .for_each(|(index, after)| recorder.record(self.checkpoint(index, Some(after))));
        Ok(())
    }

    fn checkpoint(&self, index: usize, after: Option<FolderState>) -> Event {
        let Watched { snapshots, before, .. } = &self.folders[index];
        let folder = (index > 0).then(|| snapshots.root().to_owned());
        Event::Checkpoint(Checkpoint { turn: self.turn, folder, before: before.clone(), after })
    }
}
