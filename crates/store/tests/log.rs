use std::fs;
use std::path::Path;

use savant_common::{Event, SessionId};
use savant_store::{History, Store, StoreError};

fn note(text: &str) -> Event {
    Event::Note { text: text.into() }
}

fn conversation(home: &Path, events: &[Event]) -> SessionId {
    let mut log = Store::open(home).unwrap().create().unwrap();
    events.chunks(1).for_each(|event| log.append(event).unwrap());
    log.id().clone()
}

fn resume_and_add(home: &Path, id: &SessionId, added: &[Event]) -> History {
    let (mut log, history) = Store::open(home).unwrap().resume(id).unwrap();
    log.append(added).unwrap();
    history
}

#[test]
fn r1_a_write_cut_short_loses_only_itself() {
    let home = tempfile::tempdir().unwrap();
    let id = conversation(home.path(), &[note("one"), note("two"), note("cut")]);
    let journal =
        fs::OpenOptions::new().write(true).open(home.path().join("sessions.db-wal")).unwrap();
    journal.set_len(journal.metadata().unwrap().len() - 100).unwrap();

    assert_eq!(
        resume_and_add(home.path(), &id, &[note("three")]).events,
        [note("one"), note("two")]
    );
    assert_eq!(
        resume_and_add(home.path(), &id, &[]).events,
        [note("one"), note("two"), note("three")]
    );
}

#[test]
fn r1_a_damaged_record_is_reported_and_the_rest_loads() {
    let home = tempfile::tempdir().unwrap();
    let id = conversation(home.path(), &[note("one"), note("two")]);
    let database = rusqlite::Connection::open(home.path().join("sessions.db")).unwrap();
    database
        .execute("UPDATE events SET body = substr(body, 1, 9) WHERE body LIKE '%two%'", [])
        .unwrap();

    resume_and_add(home.path(), &id, &[note("three")]);
    let history = resume_and_add(home.path(), &id, &[]);
    assert_eq!((history.events, history.damaged), (vec![note("one"), note("three")], 1));
}

#[test]
fn r2_any_text_comes_back_exactly() {
    let home = tempfile::tempdir().unwrap();
    let events = [note("a\u{2028}b\u{85}c\nd\r\n\0e")];
    let id = conversation(home.path(), &events);
    assert_eq!(resume_and_add(home.path(), &id, &[]).events, events);
}

#[test]
fn r3_a_conversation_has_one_writer() {
    let home = tempfile::tempdir().unwrap();
    let id = conversation(home.path(), &[note("one")]);
    let resume = || Store::open(home.path()).unwrap().resume(&id);
    let first = resume().unwrap();
    assert!(matches!(resume(), Err(StoreError::InUse(_))));
    drop(first);
    assert!(resume().is_ok());
}

#[test]
fn many_can_start_at_once_in_a_new_home() {
    let home = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| conversation(home.path(), &[note("x")]))))
    });
    assert_eq!(Store::open(home.path()).unwrap().sessions(None).unwrap().len(), 8);
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let home = tempfile::tempdir().unwrap();
    let database = rusqlite::Connection::open(home.path().join("sessions.db")).unwrap();
    database.pragma_update(None, "user_version", 99).unwrap();
    assert!(Store::open(home.path()).err().unwrap().to_string().contains("a newer Savant"));
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(99));
}
