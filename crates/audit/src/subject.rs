//! What an audit is of.

use std::path::Path;
use std::sync::Arc;

use savant_common::TreeId;
use savant_common::settings::Quality;
use savant_knowledge_graph::Index;
use savant_workspace::{Secrets, Snapshot, Snapshots, content_hash};

use crate::AuditError;
use crate::reading::settings::is_settings;

pub struct Subject<'a> {
    pub(crate) snapshots: &'a Snapshots,
    pub(crate) home: &'a Path,
    secrets: Arc<Secrets>,
    pub(crate) base: TreeId,
    pub(crate) tree: TreeId,
    /// The project's files as they are, which a staged change differs from.
    pub(crate) on_disk: TreeId,
    pub(crate) quality: Quality,
    /// Ignored files that could steer a runner, each with whether it is known to have come with the
    /// change.
    pub(crate) ignored: Vec<(String, bool)>,
    /// Secret files that are in no tree, and that came with the change as far as is known.
    pub(crate) exposed: Vec<String>,
    /// A hash of all the ignored files that no build would make again.
    pub(crate) surroundings: String,
}

impl<'a> Subject<'a> {
    /// The change from `base` to `tree`. `now` is a snapshot of the files on disk, and `earlier`
    /// one from before the change, if there is one. `home` is Savant's own folder.
    pub fn new(
        snapshots: &'a Snapshots,
        home: &'a Path,
        [base, tree]: [TreeId; 2],
        now: &Snapshot,
        earlier: Option<&Snapshot>,
        quality: Quality,
    ) -> Result<Self, AuditError> {
        let paths = snapshots.differing(&now.tree, &now.full)?;
        let ignored: Vec<_> = paths
            .iter()
            .filter(|path| !snapshots.holds(&now.tree, path))
            .map(|path| path.to_string_lossy())
            .collect();
        let contents: String = ignored
            .iter()
            .map(|path| format!("{path}{:?}", snapshots.id_of(&now.full, path)))
            .collect();
        let is_new = |path: &str| {
            earlier.is_some_and(|earlier| {
                snapshots.id_of(&earlier.full, path) != snapshots.id_of(&now.full, path)
            })
        };
        let is_on_disk = earlier.is_some() || tree == now.tree;
        let exposed = now.exposed.iter().filter(|path| {
            is_on_disk && earlier.is_none_or(|earlier| !earlier.exposed.contains(path))
        });
        Ok(Self {
            exposed: exposed.cloned().collect(),
            snapshots,
            home,
            secrets: snapshots.secrets(),
            base,
            tree,
            on_disk: now.tree.clone(),
            quality,
            ignored: ignored
                .iter()
                .filter(|path| is_settings(path))
                .map(|path| (path.to_string(), is_new(path)))
                .collect(),
            surroundings: content_hash(contents.as_bytes()),
        })
    }

    /// The code graph of the new tree.
    pub(crate) fn index(&self) -> Result<Index, AuditError> {
        let paths = self.snapshots.differing(&self.on_disk, &self.tree)?;
        let files = paths
            .iter()
            .map(|path| path.to_string_lossy())
            .map(|path| (path.to_string(), self.snapshots.read(&self.tree, &path)));
        Ok(Index::open_with(
            self.snapshots.root(),
            self.home,
            self.secrets.clone(),
            files.collect(),
        )?)
    }
}
