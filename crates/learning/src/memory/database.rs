//! The file, its format, and reading from it.

use std::error::Error;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, TransactionBehavior};

use super::{Memory, MemoryError, Scope, Tier};

const FILE: &str = "memory.db";
/// Each entry takes the format from the version of its index to the next.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE projects (place INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE);
    CREATE TABLE memories (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        place INTEGER NOT NULL,
        tier TEXT NOT NULL,
        text TEXT NOT NULL,
        subject TEXT,
        source TEXT NOT NULL,
        date TEXT NOT NULL,
        superseded_by INTEGER,
        -- Hashes of the text, and for a fact of its subject and of its claim's frame.
        digest INTEGER NOT NULL,
        topic INTEGER,
        frame INTEGER
    );
    CREATE INDEX by_digest ON memories (digest, place);
    CREATE INDEX by_topic ON memories (topic, place) WHERE topic IS NOT NULL;
    CREATE INDEX by_frame ON memories (frame, place) WHERE frame IS NOT NULL;
    CREATE INDEX by_source ON memories (source, place);
    -- The live memories, each with its place in the high 32 bits of the row's id.
    CREATE VIRTUAL TABLE words USING fts5 (terms, tokenize = ascii, detail = none, columnsize = 0);
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
    CREATE TABLE mirrors (place INTEGER, source TEXT, PRIMARY KEY (place, source)) WITHOUT ROWID;
    -- Mirrored texts that the operator forgot or edited.
    CREATE TABLE dismissed (place INTEGER, digest INTEGER, PRIMARY KEY (place, digest)) WITHOUT ROWID;
", "
    -- A row for each live memory, even before it has a vector.
    CREATE TABLE vectors (
        id INTEGER PRIMARY KEY,
        place INTEGER NOT NULL,
        model TEXT NOT NULL DEFAULT '',
        vector BLOB
    );
    CREATE INDEX by_model ON vectors (place, model);
    INSERT INTO vectors (id, place) SELECT id, place FROM memories WHERE superseded_by IS NULL;
    -- The vectors' signs, for each block of ids.
    CREATE TABLE codes (place INTEGER, block INTEGER, model TEXT, dimensions INTEGER, entries BLOB);
    CREATE INDEX by_block ON codes (place, block);
"];
/// The place of the user's memories. Each project has a number above it.
pub(super) const USER: i64 = 0;
/// Stands for a project that has never had a memory.
const NOWHERE: i64 = -1;

/// A [`MemoryError`], or whatever makes the file unusable.
pub(super) type Cause = Box<dyn Error>;

/// The user's memories and one project's.
pub struct Memories {
    pub(super) connection: Connection,
    pub(super) project: i64,
    path: PathBuf,
}

impl Memories {
    /// Makes the file, and the project's place in it, if need be.
    pub fn open(home: &Path, project: &Path) -> Result<Self, MemoryError> {
        let memories = Self::connect(home, project)?;
        if memories.project != NOWHERE {
            return Ok(memories);
        }
        let enrol = "INSERT OR IGNORE INTO projects (path) VALUES (?1)";
        memories.write(|| Ok(memories.run(enrol, [project.as_os_str().as_bytes()])?))?;
        Self::connect(home, project)
    }

    /// `None` if nothing was ever remembered. Only [`Self::open`] can add to a project.
    pub fn existing(home: &Path, project: &Path) -> Result<Option<Self>, MemoryError> {
        // If it cannot be told, connecting says why.
        let exists = home.join(FILE).try_exists().unwrap_or(true);
        exists.then(|| Self::connect(home, project)).transpose()
    }

    fn connect(home: &Path, project: &Path) -> Result<Self, MemoryError> {
        let path = home.join(FILE);
        let connect = || -> Result<_, Cause> {
            let connection = Connection::open(&path)?;
            prepare(&connection, home)?;
            let query = "SELECT place FROM projects WHERE path = ?1";
            let place =
                connection.query_row(query, [project.as_os_str().as_bytes()], |row| row.get(0));
            let project = place.optional()?.unwrap_or(NOWHERE);
            Ok(Self { connection, project, path: path.clone() })
        };
        connect().map_err(|cause| explained(&path, cause))
    }

    /// Oldest first.
    pub fn list(&self, with_superseded: bool) -> Result<Vec<Memory>, MemoryError> {
        let condition = "place IN (0, ?1) AND (?2 OR superseded_by IS NULL) ORDER BY id";
        self.read(|| self.select(condition, (self.project, with_superseded)))
    }

    pub(super) fn get(&self, id: i64) -> Result<Memory, Cause> {
        let mut found = self.select("id = ?1 AND place IN (0, ?2)", [id, self.project])?;
        Ok(found.pop().ok_or(MemoryError::Unknown(id))?)
    }

    pub(super) fn place(&self, scope: Scope) -> i64 {
        if scope == Scope::User { USER } else { self.project }
    }

    pub(super) fn select(
        &self,
        condition: &str,
        values: impl Params,
    ) -> Result<Vec<Memory>, Cause> {
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT id, tier, place, text, subject, source, date, superseded_by FROM memories
             WHERE {condition}"
        ))?;
        Ok(query.query_map(values, memory)?.collect::<Result<_, _>>()?)
    }

    pub(super) fn numbers(&self, query: &str, values: impl Params) -> rusqlite::Result<Vec<i64>> {
        self.connection.prepare_cached(query)?.query_map(values, |row| row.get(0))?.collect()
    }

    pub(super) fn run(&self, statement: &str, values: impl Params) -> rusqlite::Result<()> {
        self.connection.prepare_cached(statement)?.execute(values).map(drop)
    }

    /// `work` sees the file as it was at one moment.
    pub(super) fn read<T>(
        &self,
        work: impl FnOnce() -> Result<T, Cause>,
    ) -> Result<T, MemoryError> {
        self.within(TransactionBehavior::Deferred, work)
    }

    /// All of `work` is stored, or none of it.
    pub(super) fn write<T>(
        &self,
        work: impl FnOnce() -> Result<T, Cause>,
    ) -> Result<T, MemoryError> {
        self.within(TransactionBehavior::Immediate, work)
    }

    /// The same, and the journal keeps no copy of what `work` removed.
    pub(super) fn erase<T>(
        &self,
        work: impl FnOnce() -> Result<T, Cause>,
    ) -> Result<T, MemoryError> {
        let result = self.write(work)?;
        let emptied = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        emptied.map(|()| result).map_err(|error| explained(&self.path, error.into()))
    }

    fn within<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce() -> Result<T, Cause>,
    ) -> Result<T, MemoryError> {
        let attempt = || {
            let transaction = Transaction::new_unchecked(&self.connection, behavior)?;
            let result = work()?;
            transaction.commit()?;
            Ok(result)
        };
        attempt().map_err(|cause| explained(&self.path, cause))
    }
}

fn explained(path: &Path, cause: Cause) -> MemoryError {
    match cause.downcast() {
        Ok(error) => *error,
        Err(cause) => MemoryError::Unusable { path: path.to_owned(), cause: cause.to_string() },
    }
}

fn prepare(connection: &Connection, home: &Path) -> Result<(), Cause> {
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.set_prepared_statement_cache_capacity(32);
    let version =
        || connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    let latest = MIGRATIONS.len();
    if version()? as usize != latest {
        // SQLite does not wait for its turn when two processes both switch the journal mode.
        let turn = File::open(home)?;
        turn.lock()?;
        let pending = MIGRATIONS.get(version()? as usize..);
        let pending = pending.ok_or("a newer Savant wrote it; upgrade to read it")?.concat();
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = WAL;
             BEGIN IMMEDIATE; {pending} PRAGMA user_version = {latest}; COMMIT"
        ))?;
    }
    Ok(connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -1024",
    )?)
}

fn memory(row: &Row<'_>) -> rusqlite::Result<Memory> {
    Ok(Memory {
        id: row.get(0)?,
        tier: Tier::named(row.get_ref(1)?.as_str()?).ok_or(FromSqlError::InvalidType)?,
        scope: if row.get::<_, i64>(2)? == USER { Scope::User } else { Scope::Project },
        text: row.get(3)?,
        subject: row.get(4)?,
        source: row.get(5)?,
        date: row.get_ref(6)?.as_str()?.parse().map_err(|_| FromSqlError::InvalidType)?,
        superseded_by: row.get(7)?,
    })
}
