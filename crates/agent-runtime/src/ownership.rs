//! Tells Savant's changes in one folder from those that the user makes while a turn runs, so that
//! undo takes back the first and never the second.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use savant_common::{FolderState, GitState};
use savant_workspace::{Content, Snapshot, SnapshotError, Snapshots, changed_at, created_at};

/// The file system's clock runs a little behind the process's.
const CLOCK_SLACK: Duration = Duration::from_millis(20);
/// A command waits for a scan only after a pause that leaves the user time to edit, and that is long
/// beside the scan.
const MIN_PAUSE: Duration = Duration::from_millis(500);
const PAUSE_IN_SCANS: u32 = 20;
/// A larger index is copied only for a line that names git.
const SMALL_INDEX_BYTES: u64 = 256 << 10;

/// When the model's edits and commands were running. A change at any other time is somebody else's.
pub(crate) struct Shifts {
    pub started: SystemTime,
    spans: Vec<(SystemTime, Option<SystemTime>)>,
}

impl Shifts {
    pub fn new(started: SystemTime) -> Self {
        Self { started, spans: Vec::new() }
    }

    pub fn is_open(&self) -> bool {
        self.spans.last().is_some_and(|(_, end)| end.is_none())
    }

    /// How long nothing of the model's has been running.
    fn pause(&self) -> Duration {
        let since = self.spans.last().map_or(Some(self.started), |(_, end)| *end);
        since.and_then(|since| since.elapsed().ok()).unwrap_or_default()
    }

    pub fn open(&mut self) {
        if !self.is_open() {
            self.spans.push((SystemTime::now() - CLOCK_SLACK, None));
        }
    }

    pub fn close(&mut self) {
        if let Some((_, end)) = self.spans.last_mut() {
            end.get_or_insert(SystemTime::now());
        }
    }

    /// Whether the file at `path` was last changed during the turn, and not by Savant.
    pub fn is_foreign(&self, path: &Path) -> bool {
        let is_ours = |time| {
            self.spans
                .iter()
                .any(|(start, end)| *start <= time && end.is_none_or(|end| time <= end))
        };
        changed_at(path).is_some_and(|time| time > self.started && !is_ours(time))
    }
}

pub(crate) struct Watched {
    pub snapshots: Snapshots,
    pub start: Snapshot,
    pub latest: Snapshot,
    /// The turn's start and end as undo sees them: with Savant's changes between them, and no others.
    pub before: FolderState,
    pub after: FolderState,
    /// What the edit tools have written since the last scan.
    written: BTreeMap<PathBuf, Option<Content>>,
    ran_a_command: bool,
    git_read_at: SystemTime,
    scan_time: Duration,
}

impl Watched {
    pub fn new(snapshots: Snapshots, start: Snapshot) -> Self {
        let before = FolderState { tree: start.full.clone(), git: None };
        let (latest, after, written) = (start.clone(), before.clone(), BTreeMap::new());
        Self {
            snapshots,
            start,
            latest,
            before,
            after,
            written,
            ran_a_command: false,
            git_read_at: SystemTime::UNIX_EPOCH,
            scan_time: Duration::ZERO,
        }
    }

    fn is_users_alone(&self, path: &Path, shifts: &Shifts) -> bool {
        let id = |state: &FolderState| self.snapshots.id_of(&state.tree, &path.to_string_lossy());
        shifts.is_foreign(&self.snapshots.root().join(path))
            && !self.written.contains_key(path)
            && id(&self.before) == id(&self.after)
    }

    /// Keeps a file that snapshots leave out, or that the user has just edited, since a tool is about
    /// to change it.
    pub fn before_write(&mut self, path: &Path, shifts: &Shifts) -> Result<(), SnapshotError> {
        let is_older =
            changed_at(&self.snapshots.root().join(path)).is_some_and(|time| time < shifts.started);
        if is_older && !self.snapshots.keeps(&self.before.tree, path)
            || self.is_users_alone(path, shifts)
        {
            let content = self.snapshots.content(path)?;
            for state in [&mut self.before, &mut self.after] {
                state.tree = self.snapshots.with_content(&state.tree, path, content.as_ref())?;
            }
        }
        Ok(())
    }

    pub fn after_write(&mut self, path: &Path) {
        // What cannot be read back is still seen by the next scan.
        self.written
            .extend(self.snapshots.content(path).ok().map(|content| (path.to_owned(), content)));
    }

    pub fn before_command(
        &mut self,
        names_git: bool,
        shifts: &Shifts,
    ) -> Result<(), SnapshotError> {
        if shifts.pause() > MIN_PAUSE.max(self.scan_time * PAUSE_IN_SCANS) {
            self.keep_users_edits(shifts)?;
        }
        self.ran_a_command = true;
        let now = (!shifts.is_open() && self.git_has_moved() || self.before.git.is_none())
            .then(|| self.snapshots.git_state())
            .flatten();
        match (now, &mut self.before.git, &mut self.after.git) {
            (Some(now), Some(before), Some(after)) => adopt_users_moves(&now, before, after),
            (Some(now), ..) => (self.before.git, self.after.git) = (Some(now.clone()), Some(now)),
            _ => {}
        }
        if let (Some(before), Some(after)) = (&mut self.before.git, &mut self.after.git)
            && before.index.is_none()
            && (names_git || self.snapshots.index_bytes() < SMALL_INDEX_BYTES)
        {
            before.index = self.snapshots.keep_index()?;
            after.index = before.index.clone();
        }
        Ok(())
    }

    /// A command may change the same files, after which their times no longer tell.
    fn keep_users_edits(&mut self, shifts: &Shifts) -> Result<(), SnapshotError> {
        self.scan(shifts)?;
        for path in self.snapshots.differing(&self.after.tree, &self.latest.full)? {
            if self.is_users_alone(&path, shifts) {
                for state in [&mut self.before, &mut self.after] {
                    state.tree =
                        self.snapshots.with_file_of(&state.tree, &path, &self.latest.full)?;
                }
            }
        }
        Ok(())
    }

    pub fn after_command(&mut self, names_git: bool) -> Result<(), SnapshotError> {
        if self.git_has_moved() || names_git {
            self.after.git = self.snapshots.git_state_like(self.before.git.as_ref())?;
        }
        Ok(())
    }

    /// Since this was last asked.
    fn git_has_moved(&mut self) -> bool {
        let last = std::mem::replace(&mut self.git_read_at, SystemTime::now() - CLOCK_SLACK);
        self.snapshots.git_changed_at().is_some_and(|time| time > last)
    }

    /// Takes a snapshot, and moves `after` on by the changes in it that are Savant's.
    pub fn scan(&mut self, shifts: &Shifts) -> Result<(), SnapshotError> {
        let started = Instant::now();
        self.latest = self.snapshots.take()?;
        self.scan_time = started.elapsed();
        let (snapshots, own, found) = (&self.snapshots, &self.after.tree, &self.latest.full);
        let (differing, mut tree) = (snapshots.differing(own, found)?, found.clone());
        for path in differing.iter().filter(|path| !self.written.contains_key(*path)) {
            let file = snapshots.root().join(path);
            let is_savants = self.ran_a_command
                && match (snapshots.holds(own, path), snapshots.holds(found, path)) {
                    _ if shifts.is_foreign(&file) => false,
                    // It has only dropped out of sight, as when it comes to be ignored.
                    (_, false) => changed_at(&file).is_none(),
                    // An old file that has come into sight has no other copy, unless it was moved.
                    (false, _)
                        if created_at(&file)
                            .is_some_and(|time| time + CLOCK_SLACK < shifts.started) =>
                    {
                        snapshots.is_moved(found, path, own, &differing)
                    }
                    _ => true,
                };
            if !is_savants {
                tree = snapshots.with_file_of(&tree, path, own)?;
            }
        }
        for (path, content) in std::mem::take(&mut self.written) {
            if shifts.is_foreign(&snapshots.root().join(&path)) {
                tree = snapshots.with_content(&tree, &path, content.as_ref())?;
            } else if !snapshots.keeps(found, &path) {
                tree = snapshots.with_content(&tree, &path, snapshots.content(&path)?.as_ref())?;
            }
        }
        (self.after.tree, self.ran_a_command) = (tree, shifts.is_open() && self.ran_a_command);
        Ok(())
    }
}

/// Whatever moved between two of Savant's commands was moved by the user, and is to stay.
fn adopt_users_moves(now: &GitState, before: &mut GitState, after: &mut GitState) {
    let names: Vec<String> =
        now.references.keys().chain(after.references.keys()).cloned().collect();
    for name in
        names.into_iter().filter(|name| now.references.get(name) != after.references.get(name))
    {
        before.references.remove(&name);
        before.references.extend(now.references.get(&name).map(|target| (name, target.clone())));
    }
    before.stash.retain(|entry| now.stash.contains(entry) || !after.stash.contains(entry));
    before.stash.extend(now.stash.iter().filter(|entry| !after.stash.contains(entry)).cloned());
    (after.references, after.stash) = (now.references.clone(), now.stash.clone());
}
