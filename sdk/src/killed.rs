//! Closes the checkpoints of a turn whose process was killed, so that it can be undone like any other.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use savant_common::text::some_of;
use savant_common::{Checkpoint, Event, FolderState};
use savant_store::{History, Log, Pulse};
use savant_workspace::{SnapshotError, Snapshots, changed_at, created_at};

use crate::{Error, SavantClient};

/// Opens the notice that names what a killed turn is not blamed for.
pub(crate) const LEFT_ALONE: &str = "Not the killed turn's doing, so undo leaves alone";

impl SavantClient {
    pub(crate) fn settle_killed_turn(
        &self,
        log: &mut Log,
        history: &mut History,
    ) -> Result<(), Error> {
        let (mut latest, mut started) = (BTreeMap::new(), UNIX_EPOCH);
        let time = |ms: &i64| UNIX_EPOCH + Duration::from_millis(*ms as u64);
        for (event, at_ms) in history.events.iter().zip(&history.times_ms) {
            match event {
                Event::Checkpoint(checkpoint) => {
                    latest.insert((checkpoint.turn, &checkpoint.folder), checkpoint);
                }
                Event::TurnStarted { .. } => started = time(at_ms) - Pulse::PERIOD,
                _ => {}
            }
        }
        // Its commands had until the next beat, and then the time that they are given to end.
        let died = history.times_ms.last().map(time).max(log.last_beat()).unwrap_or(UNIX_EPOCH)
            + 2 * Pulse::PERIOD;
        let mut closing = Vec::new();
        for checkpoint @ Checkpoint { folder, before, .. } in
            latest.into_values().filter(|checkpoint| checkpoint.after.is_none())
        {
            let usable = self
                .snapshots(folder.as_deref())
                .ok()
                .filter(|all| all.root().exists() && all.has(&before.tree));
            let (after, others) = usable.map_or(Ok((before.clone(), Vec::new())), |snapshots| {
                left_by(snapshots, before, started, died)
            })?;
            closing.extend((!others.is_empty()).then(|| Event::Notice {
                text: format!("{LEFT_ALONE}: {}.", some_of(&others, 10)),
            }));
            closing
                .push(Event::Checkpoint(Checkpoint { after: Some(after), ..checkpoint.clone() }));
        }
        if !closing.is_empty() {
            log.append(&closing)?;
            history.events.extend(closing);
        }
        Ok(())
    }
}

/// The folder as the turn left it, going by the files' times, and the files that others changed.
fn left_by(
    mut snapshots: Snapshots,
    before: &FolderState,
    started: SystemTime,
    died: SystemTime,
) -> Result<(FolderState, Vec<String>), SnapshotError> {
    let found = snapshots.take()?.full;
    let (differing, mut tree, mut others) =
        (snapshots.differing(&before.tree, &found)?, found.clone(), Vec::new());
    for path in &differing {
        let file = snapshots.root().join(path);
        let is_old = || {
            created_at(&file).is_some_and(|time| time < started)
                && !snapshots.is_moved(&found, path, &before.tree, &differing)
        };
        if changed_at(&file).is_some_and(|time| time > died)
            || !snapshots.holds(&before.tree, path) && is_old()
        {
            tree = snapshots.with_file_of(&tree, path, &before.tree)?;
            others.push(path.display().to_string());
        } else if !snapshots.holds(&found, path) {
            tree = snapshots.with_content(&tree, path, snapshots.content(path)?.as_ref())?;
        }
    }
    let git = match snapshots.git_changed_at().is_some_and(|time| time <= died) {
        true => snapshots.git_state_like(before.git.as_ref())?,
        false => before.git.clone(),
    };
    Ok((FolderState { tree, git }, others))
}
