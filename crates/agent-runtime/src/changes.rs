//! Watches what a turn does to the workspace.
//!
//! The first snapshot is taken while the model thinks, and is awaited only when something is about
//! to change. A turn that changes nothing never waits for it.

use std::path::Path;

use savant_common::text::count;
use savant_common::{Event, FileChange, TreeId};
use savant_workspace::{Snapshot, SnapshotError, Snapshots};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Halt;
use crate::recorder::Recorder;

type Taken = Result<(Snapshots, Snapshot), SnapshotError>;

pub(crate) struct Changes {
    first: oneshot::Receiver<Taken>,
    watch: Option<Watch>,
}

pub(crate) struct Watch {
    pub snapshots: Snapshots,
    pub base: TreeId,
}

impl Changes {
    pub fn start(root: &Path, home: &Path) -> Self {
        let (root, home) = (root.to_owned(), home.to_owned());
        let (sender, first) = oneshot::channel();
        // Not a Tokio task, which a runtime would wait for when it shuts down.
        std::thread::spawn(move || {
            let taken = Snapshots::open(&root, &home)
                .and_then(|mut all| all.take().map(|first| (all, first)));
            let _ = sender.send(taken);
        });
        Self { first, watch: None }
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
        let taken = cancel.run_until_cancelled(&mut self.first).await.ok_or(Halt::Interrupted)?;
        let (snapshots, first) =
            taken.map_err(|_| SnapshotError::Store("the scan failed".into()))??;
        if let Some(example) = first.left_out.first() {
            let files = count(first.left_out.len(), "file");
            recorder.notice(format!("Snapshots leave out the content of {files} that are too large or unreadable, such as {example}."));
        }
        let base = match (&recorder.conversation.base, &recorder.conversation.left) {
            (None, _) => first.tree,
            (Some(base), _) if !snapshots.has(base) => {
                recorder.notice("This conversation's first snapshot is gone, so only this turn's change is judged.");
                first.tree
            }
            // What differs from how Savant left the files is the user's own work.
            (Some(base), Some(left)) if snapshots.has(left) => {
                snapshots.carry_over(base, left, &first.tree)?
            }
            (Some(base), _) => base.clone(),
        };
        recorder.record(Event::Baseline { tree: base.clone() });
        Ok(self.watch.insert(Watch { snapshots, base }))
    }
}

impl Watch {
    pub fn tree(&mut self) -> Result<TreeId, SnapshotError> {
        Ok(self.snapshots.take()?.tree)
    }

    pub fn changes(&self, tree: &TreeId) -> Result<Vec<FileChange>, SnapshotError> {
        self.snapshots.changes(&self.base, tree)
    }
}
