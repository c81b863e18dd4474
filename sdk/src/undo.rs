//! Undo, redo, rewind and commit: folds over the checkpoints in the log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use savant_common::text::{headline, some_of};
use savant_common::{Checkpoint, Event, FileChange, FolderState, SessionId};
use savant_store::{History, Log, Store, Topic};
use savant_workspace::{Restoration, Snapshots, Workspace};

use crate::killed::LEFT_ALONE;
use crate::{Error, Resume, SavantClient};

/// A turn that changed something, or may have.
struct Record {
    session: SessionId,
    turn: u32,
    checkpoints: BTreeMap<Option<PathBuf>, Checkpoint>,
    /// Its place in the order of undoing, while it is undone.
    undone: Option<usize>,
    committed: bool,
}

/// A step back or forward that has been worked out, with nothing changed yet. It holds its
/// conversation until it is applied or dropped.
pub struct Reversal {
    /// What it does, in a sentence.
    pub title: String,
    pub changes: Vec<FileChange>,
    /// Each file that would be left as it is, and why.
    pub conflicts: Vec<(String, &'static str)>,
    pub git_steps: Vec<String>,
    log: Log,
    events: Vec<Event>,
    parts: Vec<(Workspace, Snapshots, Restoration)>,
}

/// What a rewind takes back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rewind {
    Code,
    Conversation,
    Both,
}

impl Reversal {
    /// Changes every file but the conflicts.
    pub fn apply(mut self) -> Result<(), Error> {
        self.parts
            .iter()
            .try_for_each(|(workspace, snapshots, plan)| snapshots.restore(workspace, plan))?;
        Ok(self.log.append(&self.events)?)
    }
}

impl SavantClient {
    /// Plans to revert the last turn that changed anything and is not yet undone: of `session`, or
    /// else of any in this project.
    pub fn undo(&self, session: Option<&SessionId>) -> Result<Reversal, Error> {
        let (log, history, record) = self.hold(|records| {
            records
                .into_iter()
                .rfind(|record| record.undone.is_none() && record.is_of(session))
                .ok_or(Error::NothingTo("undo"))
        })?;
        let of_turn = events_from(&history, record.turn)
            .skip(1)
            .take_while(|event| !matches!(event, Event::TurnStarted { .. }));
        let notes = of_turn.filter_map(|event| match event {
            Event::Notice { text } if text.starts_with(LEFT_ALONE) => Some(format!("\n{text}")),
            _ => None,
        });
        self.plan(
            format!("Undo {}{}", name(&log, &history, record.turn), notes.collect::<String>()),
            log,
            &[record],
            true,
        )
    }

    /// Plans to bring back what was undone last.
    pub fn redo(&self, session: Option<&SessionId>) -> Result<Reversal, Error> {
        let last_undone = |records: Vec<Record>| {
            records
                .into_iter()
                .filter(|record| record.is_of(session))
                .max_by_key(|record| record.undone)
                .filter(|record| record.undone.is_some())
        };
        let (log, history, record) =
            self.hold(|records| last_undone(records).ok_or(Error::NothingTo("redo")))?;
        self.plan(format!("Redo {}", name(&log, &history, record.turn)), log, &[record], false)
    }

    /// Plans to go back to the end of `turn`, or with 0 to the conversation's start.
    pub fn rewind(&self, session: &Resume, turn: u32, what: Rewind) -> Result<Reversal, Error> {
        let (log, history) = self.open_log(Some(session))?;
        check_turn(&history.events, turn)?;
        check_own(&history, log.id(), |later| later > turn && what != Rewind::Conversation)?;
        let is_later = |record: &Record| {
            record.session == *log.id() && record.turn > turn && record.undone.is_none()
        };
        let later: Vec<_> = self
            .records()?
            .into_iter()
            .rev()
            .filter(|record| what != Rewind::Conversation && is_later(record))
            .collect();
        let subject = match what {
            Rewind::Code => "the code",
            Rewind::Conversation => "the conversation",
            Rewind::Both => "the code and the conversation",
        };
        let place = if turn == 0 {
            format!("the start of {}", log.id())
        } else {
            format!("the end of {}", name(&log, &history, turn))
        };
        let mut reversal = self.plan(format!("Rewind {subject} to {place}"), log, &later, true)?;
        reversal.events.extend((what != Rewind::Code).then_some(Event::Rewound { turn }));
        Ok(reversal)
    }

    /// What a turn of `session` changed, or by default its last to change anything. With no session,
    /// that is the project's latest, or any.
    pub fn diff(
        &self,
        session: Option<&SessionId>,
        turn: Option<u32>,
    ) -> Result<Vec<FileChange>, Error> {
        let mut records = self.records()?.into_iter();
        let record = match turn {
            None => records.rfind(|record| record.undone.is_none() && record.is_of(session)),
            Some(turn) => {
                let store = Store::open(&self.home)?;
                let session = self.session_id(
                    &store,
                    &session.cloned().map_or(Resume::Latest, Resume::Session),
                )?;
                let history = store.history(&session)?;
                check_turn(&history.events, turn)?;
                check_own(&history, &session, |other| other == turn)?;
                records.find(|record| record.session == session && record.turn == turn)
            }
        };
        let mut changes = Vec::new();
        for Checkpoint { folder, before, after, .. } in
            record.iter().flat_map(|record| record.checkpoints.values())
        {
            let mut snapshots = self.snapshots(folder.as_deref())?;
            let after = after.as_ref().map_or_else(
                || snapshots.take().map(|now| now.full),
                |after| Ok(after.tree.clone()),
            )?;
            changes.extend(placed(snapshots.changes(&before.tree, &after)?, folder.as_deref()));
        }
        Ok(changes)
    }

    /// `session` if it has changes to commit, or with `None` the last conversation that has.
    pub fn uncommitted(&self, session: Option<&SessionId>) -> Result<SessionId, Error> {
        Ok(last_open(self.records()?, session)?.session)
    }

    /// Commits what a conversation changed and nothing else. It returns what git said.
    pub fn commit(
        &self,
        session: Option<&SessionId>,
        message: Option<&str>,
    ) -> Result<String, Error> {
        let (mut log, history, _) = self.hold(|records| last_open(records, session))?;
        let mut records = self.records()?;
        records.retain(|record| record.is_open(Some(log.id())));
        let steps: Vec<_> =
            records.iter().filter_map(|record| step(record.checkpoints.get(&None)?)).collect();
        let prompt = records
            .first()
            .map(|record| headline(subject_of(&history, record.turn), 72))
            .unwrap_or_default();
        let said = self.snapshots(None)?.commit(
            &Workspace::open(&self.root)?,
            &steps,
            message.unwrap_or(&prompt),
            &self.environment,
        )?;
        log.append(
            &records
                .iter()
                .map(|record| Event::Committed { turn: record.turn })
                .collect::<Vec<_>>(),
        )?;
        Ok(said)
    }

    /// Takes hold of the conversation of the record that `choose` picks.
    fn hold(
        &self,
        choose: impl Fn(Vec<Record>) -> Result<Record, Error>,
    ) -> Result<(Log, History, Record), Error> {
        loop {
            let (log, history) =
                self.open_log(Some(&Resume::Session(choose(self.records()?)?.session)))?;
            // Holding it settles a killed turn, which may prove to have changed nothing.
            let record = choose(self.records()?)?;
            if record.session == *log.id() {
                return Ok((log, history, record));
            }
        }
    }

    fn plan(
        &self,
        title: String,
        log: Log,
        records: &[Record],
        is_undo: bool,
    ) -> Result<Reversal, Error> {
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        for checkpoint in records.iter().flat_map(|record| record.checkpoints.values()) {
            let step = step(checkpoint)
                .map(|[before, after]| if is_undo { [after, before] } else { [before, after] });
            by_folder.entry(checkpoint.folder.as_deref()).or_default().extend(step);
        }
        let events = records.iter().map(|&Record { turn, .. }| {
            if is_undo { Event::Undone { turn } } else { Event::Redone { turn } }
        });
        let (changes, conflicts, git_steps, parts) = Default::default();
        let mut reversal =
            Reversal { title, changes, conflicts, git_steps, log, events: events.collect(), parts };
        for (folder, steps) in by_folder {
            let (workspace, snapshots) =
                (Workspace::open(folder.unwrap_or(&self.root))?, self.snapshots(folder)?);
            let mut plan = snapshots.plan_restoration(&workspace, steps)?;
            reversal.changes.extend(placed(std::mem::take(&mut plan.changes), folder));
            reversal.conflicts.append(&mut plan.conflicts);
            reversal.git_steps.append(&mut plan.git_steps);
            reversal.parts.push((workspace, snapshots, plan));
        }
        Ok(reversal)
    }

    /// Oldest first.
    fn records(&self) -> Result<Vec<Record>, Error> {
        let (mut records, mut clock) = (Vec::<Record>::new(), 0);
        Store::open(&self.home)?.visit(Topic::Changes, Some(&self.root), |session, _, event| {
            let (Event::Checkpoint(Checkpoint { turn, .. })
            | Event::Undone { turn }
            | Event::Redone { turn }
            | Event::Committed { turn }) = event
            else {
                return;
            };
            let index = records
                .iter()
                .rposition(|record| record.session == session && record.turn == turn)
                .unwrap_or_else(|| {
                    records.push(Record {
                        session,
                        turn,
                        checkpoints: BTreeMap::new(),
                        undone: None,
                        committed: false,
                    });
                    records.len() - 1
                });
            clock += 1;
            match event {
                Event::Checkpoint(checkpoint) => {
                    drop(records[index].checkpoints.insert(checkpoint.folder.clone(), checkpoint))
                }
                Event::Committed { .. } => records[index].committed = true,
                _ => records[index].undone = matches!(event, Event::Undone { .. }).then_some(clock),
            }
        })?;
        records.retain(|record| {
            record
                .checkpoints
                .values()
                .any(|checkpoint| checkpoint.after.as_ref() != Some(&checkpoint.before))
        });
        Ok(records)
    }

    pub(crate) fn snapshots(&self, folder: Option<&Path>) -> Result<Snapshots, Error> {
        let folders = [self.root.as_path()].into_iter().chain(folder).map(Into::into).collect();
        let secrets = self.secrets(folders, &self.effective_settings()?.settings)?;
        Ok(Snapshots::open(folder.unwrap_or(&self.root), &self.home, secrets)?)
    }
}

impl Record {
    fn is_open(&self, session: Option<&SessionId>) -> bool {
        self.undone.is_none() && !self.committed && self.is_of(session)
    }

    fn is_of(&self, session: Option<&SessionId>) -> bool {
        session.is_none_or(|id| *id == self.session)
    }
}

fn last_open(records: Vec<Record>, session: Option<&SessionId>) -> Result<Record, Error> {
    records.into_iter().rfind(|record| record.is_open(session)).ok_or(Error::NothingTo("commit"))
}

fn step(checkpoint: &Checkpoint) -> Option<[FolderState; 2]> {
    Some([checkpoint.before.clone(), checkpoint.after.clone()?])
}

fn placed(changes: Vec<FileChange>, folder: Option<&Path>) -> impl Iterator<Item = FileChange> {
    let folder = folder.unwrap_or(Path::new("")).to_owned();
    changes.into_iter().map(move |change| FileChange {
        path: folder.join(&change.path).display().to_string(),
        ..change
    })
}

pub(crate) fn check_turn(events: &[Event], wanted: u32) -> Result<(), Error> {
    let turns =
        savant_agent_runtime::live_events(events).into_iter().filter_map(|event| match event {
            Event::TurnStarted { turn, .. } => Some(turn.to_string()),
            _ => None,
        });
    let turns: Vec<String> = turns.collect();
    if wanted == 0 || turns.contains(&wanted.to_string()) {
        Ok(())
    } else {
        Err(Error::UnknownTurn { wanted, turns: some_of(&[vec!["0".into()], turns].concat(), 50) })
    }
}

fn events_from(history: &History, wanted: u32) -> impl Iterator<Item = &Event> {
    history.events.iter().skip_while(
        move |event| !matches!(event, Event::TurnStarted { turn, .. } if *turn == wanted),
    )
}

fn prompt_of(history: &History, turn: u32) -> &str {
    events_from(history, turn)
        .find_map(
            |event| if let Event::Prompt(prompt) = event { Some(&*prompt.text) } else { None },
        )
        .unwrap_or_default()
}

/// The title of a turn's FID, or else its prompt.
fn subject_of(history: &History, turn: u32) -> &str {
    let mut events =
        events_from(history, turn).take_while(|event| !matches!(event, Event::Result(_)));
    let first =
        events.find_map(|event| if let Event::Fid { id, .. } = event { Some(id) } else { None });
    let title = history.events.iter().rev().find_map(|event| match event {
        Event::Fid { id, title, .. } if Some(id) == first => Some(&**title),
        _ => None,
    });
    title.unwrap_or(prompt_of(history, turn))
}

/// A fork has the words of its first turns, but their changes belong to the conversation that made them.
fn check_own(history: &History, id: &SessionId, turns: impl Fn(u32) -> bool) -> Result<(), Error> {
    let inherited = history.events.iter().find_map(|event| match event {
        Event::TurnStarted { session, turn, .. } if session != id && turns(*turn) => {
            Some(Error::Inherited { turn: *turn, from: session.clone() })
        }
        _ => None,
    });
    inherited.map_or(Ok(()), Err)
}

fn name(log: &Log, history: &History, turn: u32) -> String {
    format!("turn {turn} of {} ({})", log.id(), headline(prompt_of(history, turn), 60))
}
