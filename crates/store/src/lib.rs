//! The append-only event log, in SQLite.
//!
//! A batch of events is stored whole or not at all, whenever the process dies. One process at a
//! time holds a conversation. Nothing is ever deleted.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use savant_common::text::headline;
use savant_common::{Event, SessionId, SessionSummary};

const FILE: &str = "sessions.db";

/// Each entry takes the format from the version of its index to the next.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE sessions (
        key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        workspace TEXT NOT NULL DEFAULT '',
        title TEXT,
        verdict TEXT,
        updated_ms INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE events (
        -- The session's key in the high 32 bits and the event's number in the low ones.
        place INTEGER PRIMARY KEY,
        at_ms INTEGER NOT NULL,
        -- Set for the events that are looked up across sessions.
        topic INTEGER,
        body TEXT NOT NULL
    );
    CREATE INDEX events_by_topic ON events (topic) WHERE topic IS NOT NULL;
"];

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use the conversation log {}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: String },
    #[error("there is no conversation `{0}`; `savant sessions --all` lists them")]
    Unknown(SessionId),
    #[error("conversation {0} is open in another process; wait for it, or start a new one")]
    InUse(SessionId),
}

pub struct Store {
    connection: Connection,
    home: PathBuf,
}

/// The right to append to one conversation.
pub struct Log {
    store: Store,
    id: SessionId,
    /// The next event's place, once the conversation has a row.
    next: Option<i64>,
    lock: Arc<File>,
}

/// Marks a conversation as alive, so that after a kill the next holder knows about when that was.
pub struct Pulse(Weak<File>);

impl Pulse {
    pub const PERIOD: Duration = Duration::from_millis(500);

    pub fn beat(&self) {
        let _ = self.0.upgrade().map(|lock| lock.set_modified(SystemTime::now()));
    }
}

#[derive(Debug, Default)]
pub struct History {
    pub events: Vec<Event>,
    /// When each was saved, in milliseconds since the Unix epoch.
    pub times_ms: Vec<i64>,
    /// Records that could not be read, and were skipped.
    pub damaged: usize,
}

/// A kind of event that can be read from every conversation at once.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Topic {
    /// Checkpoints, and what the operator did with them.
    Changes = 1,
    /// Requests to a model.
    Spending = 2,
}

impl Topic {
    fn of(event: &Event) -> Option<Self> {
        match event {
            Event::Checkpoint(_)
            | Event::Undone { .. }
            | Event::Redone { .. }
            | Event::Committed { .. } => Some(Self::Changes),
            _ => matches!(event.inner(), Event::Reply(_) | Event::SideRequest { .. })
                .then_some(Self::Spending),
        }
    }
}

type Cause = Box<dyn std::error::Error>;

fn unusable(home: &Path) -> impl FnOnce(Cause) -> StoreError {
    move |cause| StoreError::Unusable { path: home.join(FILE), cause: cause.to_string() }
}

impl Store {
    pub fn open(home: &Path) -> Result<Self, StoreError> {
        let connection = connect(home).map_err(unusable(home))?;
        Ok(Self { connection, home: home.to_owned() })
    }

    /// Newest first; those of one workspace, or all.
    pub fn sessions(&self, workspace: Option<&Path>) -> Result<Vec<SessionSummary>, StoreError> {
        let list = || -> Result<_, Cause> {
            let mut query = self.connection.prepare(
                "SELECT id, workspace, title, verdict, updated_ms FROM sessions
                 WHERE ?1 IS NULL OR workspace = ?1 ORDER BY updated_ms DESC, key DESC",
            )?;
            let rows = query.query_map([workspace.map(Path::to_string_lossy)], |row| {
                let verdict: Option<String> = row.get(3)?;
                Ok(SessionSummary {
                    id: SessionId(row.get(0)?),
                    workspace: row.get::<_, String>(1)?.into(),
                    title: row.get::<_, Option<String>>(2)?.unwrap_or_default(),
                    verdict: verdict.and_then(|name| serde_json::from_value(name.into()).ok()),
                    updated_ms: row.get(4)?,
                })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        };
        list().map_err(unusable(&self.home))
    }

    /// Passes each event of `topic` to `visit`, with its session and time, oldest first.
    pub fn visit(
        &self,
        topic: Topic,
        workspace: Option<&Path>,
        mut visit: impl FnMut(SessionId, i64, Event),
    ) -> Result<(), StoreError> {
        let mut read = || -> Result<(), Cause> {
            let mut places = self.connection.prepare(
                "SELECT place, id, at_ms FROM events JOIN sessions ON key = place >> 32
                 WHERE topic = ?1 AND (?2 IS NULL OR workspace = ?2) ORDER BY at_ms, place",
            )?;
            let mut bodies = self.connection.prepare("SELECT body FROM events WHERE place = ?1")?;
            let mut rows =
                places.query(params![topic as i64, workspace.map(Path::to_string_lossy)])?;
            while let Some(row) = rows.next()? {
                let body: String = bodies.query_row([row.get::<_, i64>(0)?], |row| row.get(0))?;
                if let Ok(event) = serde_json::from_str(&body) {
                    visit(SessionId(row.get(1)?), row.get(2)?, event);
                }
            }
            Ok(())
        };
        read().map_err(unusable(&self.home))
    }

    /// Where a conversation's last turn ran.
    pub fn workspace(&self, id: &SessionId) -> Result<PathBuf, StoreError> {
        let query = "SELECT workspace FROM sessions WHERE key = ?1";
        let found =
            self.connection.query_row(query, [self.key(id)?], |row| row.get::<_, String>(0));
        Ok(found.map_err(|error| unusable(&self.home)(error.into()))?.into())
    }

    /// A conversation so far, even if another process holds it.
    pub fn history(&self, id: &SessionId) -> Result<History, StoreError> {
        Ok(self.read(self.key(id)?).map_err(unusable(&self.home))?.0)
    }

    /// A new conversation that starts with `events`. They count under no [`Topic`] a second time.
    pub fn fork(self, events: &[Event]) -> Result<SessionId, StoreError> {
        let mut log = self.create()?;
        log.insert(events, |_| None).map_err(unusable(&log.store.home))?;
        Ok(log.id)
    }

    /// A new conversation, which exists from its first event on.
    pub fn create(self) -> Result<Log, StoreError> {
        let id = SessionId::random();
        Ok(Log { lock: self.lock(&id)?.into(), store: self, id, next: None })
    }

    pub fn resume(self, id: &SessionId) -> Result<(Log, History), StoreError> {
        let key = self.key(id)?;
        let lock = self.lock(id)?;
        let (history, next) = self.read(key).map_err(unusable(&self.home))?;
        Ok((Log { store: self, id: id.clone(), next: Some(next), lock: lock.into() }, history))
    }

    fn key(&self, id: &SessionId) -> Result<i64, StoreError> {
        let key =
            self.connection
                .query_row("SELECT key FROM sessions WHERE id = ?1", [&id.0], |row| row.get(0));
        let key = key.optional().map_err(|error| unusable(&self.home)(error.into()))?;
        key.ok_or_else(|| StoreError::Unknown(id.clone()))
    }

    fn read(&self, key: i64) -> Result<(History, i64), Cause> {
        let mut query = self.connection.prepare(
            "SELECT place, body, at_ms FROM events WHERE place >= ?1 AND place < ?2 ORDER BY place",
        )?;
        let (mut history, mut next) = (History::default(), key << 32);
        let mut rows = query.query([next, (key + 1) << 32])?;
        while let Some(row) = rows.next()? {
            next = row.get::<_, i64>(0)? + 1;
            match serde_json::from_slice(row.get_ref(1)?.as_bytes().unwrap_or_default()) {
                Ok(event) => {
                    history.events.push(event);
                    history.times_ms.push(row.get(2)?);
                }
                Err(_) => history.damaged += 1,
            }
        }
        Ok((history, next))
    }

    fn lock(&self, id: &SessionId) -> Result<File, StoreError> {
        let folder = self.home.join("locks");
        let file = fs::create_dir_all(&folder)
            .and_then(|()| File::options().append(true).create(true).open(folder.join(&id.0)));
        let file = file.map_err(|error| unusable(&self.home)(error.into()))?;
        // A process that was forked just before its parent ended still holds the lock for a moment.
        let mut outcome = file.try_lock();
        for _ in 0..100 {
            let Err(fs::TryLockError::WouldBlock) = outcome else { break };
            std::thread::sleep(Duration::from_millis(5));
            outcome = file.try_lock();
        }
        match outcome {
            Ok(()) => Ok(file),
            Err(fs::TryLockError::WouldBlock) => Err(StoreError::InUse(id.clone())),
            Err(error) => Err(unusable(&self.home)(error.into())),
        }
    }
}

fn connect(home: &Path) -> Result<Connection, Cause> {
    let mut connection = Connection::open(home.join(FILE))?;
    connection.busy_timeout(Duration::from_secs(10))?;
    // A checkpoint waits for the disk; the next process to fill the log's journal does it instead.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version = |connection: &Connection| {
        connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
    };
    if version(&connection)? as usize != MIGRATIONS.len() {
        // SQLite does not wait for its turn when two processes both switch the journal mode.
        let turn = File::open(home)?;
        turn.lock()?;
        let found = version(&connection)? as usize;
        let pending =
            MIGRATIONS.get(found..).ok_or("a newer Savant wrote it; upgrade to read it")?;
        if found == 0 {
            connection.pragma_update(None, "synchronous", "OFF")?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(&pending.concat())?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        transaction.commit()?;
    }
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 400; PRAGMA cache_size = -512",
    )?;
    Ok(connection)
}

impl Log {
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn pulse(&self) -> Pulse {
        Pulse(Arc::downgrade(&self.lock))
    }

    pub fn last_beat(&self) -> Option<SystemTime> {
        self.lock.metadata().ok()?.modified().ok()
    }

    pub fn append(&mut self, events: &[Event]) -> Result<(), StoreError> {
        self.next = Some(self.insert(events, Topic::of).map_err(unusable(&self.store.home))?);
        Ok(())
    }

    fn insert(
        &mut self,
        events: &[Event],
        topic: fn(&Event) -> Option<Topic>,
    ) -> Result<i64, Cause> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
        let transaction =
            self.store.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut place = match self.next {
            Some(place) => place,
            None => {
                transaction.execute("INSERT INTO sessions (id) VALUES (?1)", [&self.id.0])?;
                transaction.last_insert_rowid() << 32
            }
        };
        for event in events {
            let mut insert =
                transaction.prepare_cached("INSERT INTO events VALUES (?1, ?2, ?3, ?4)")?;
            insert.execute(params![
                place,
                now,
                topic(event).map(|topic| topic as i64),
                serde_json::to_string(event)?
            ])?;
            place += 1;
            // The listing is a fold over the log, kept beside it so that it needs no replay.
            let (change, value) = match event {
                Event::TurnStarted { workspace, .. } => {
                    ("verdict = NULL, workspace = ?1", workspace.to_string_lossy())
                }
                Event::Prompt(prompt) => {
                    ("title = coalesce(title, ?1)", headline(&prompt.text, 120))
                }
                Event::Result(outcome) => ("verdict = ?1", outcome.verdict.to_string().into()),
                _ => continue,
            };
            let update = format!("UPDATE sessions SET {change}, updated_ms = ?2 WHERE key = ?3");
            transaction.execute(&update, params![value, now, place >> 32])?;
        }
        transaction.commit()?;
        Ok(place)
    }
}
