//! Memory through its public API, on real files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use savant_learning::memory::{
    MAX_TEXT_BYTES, Meaning, Memories, Memory, MemoryError, Note, Remembered, Scope, Tier, today,
};
use tempfile::TempDir;

fn open(home: &TempDir, project: &str) -> Memories {
    Memories::open(home.path(), Path::new(project)).unwrap()
}

fn fresh() -> (TempDir, Memories) {
    let home = tempfile::tempdir().unwrap();
    let memories = open(&home, "/a");
    (home, memories)
}

fn fact(text: &str) -> Note {
    Note { text: text.into(), source: "test".into(), ..Note::default() }
}

fn on(subject: &str, text: &str) -> Note {
    Note { subject: Some(subject.into()), ..fact(text) }
}

fn add(memories: &Memories, note: Note) -> Remembered {
    memories.remember(&[(note, today())]).unwrap().remove(0)
}

fn texts(memories: Vec<Memory>) -> Vec<String> {
    memories.into_iter().map(|memory| memory.text).collect()
}

fn live(memories: &Memories) -> Vec<String> {
    texts(memories.list(false).unwrap())
}

fn found(memories: &Memories, query: &str) -> Vec<String> {
    texts(memories.search(&memories.wording(query).unwrap(), None).unwrap())
}

/// Each text has its own direction among 96.
fn direction(text: &str) -> Vec<f32> {
    let seed = text.bytes().fold(7_u64, |seed, byte| seed.wrapping_mul(131) ^ u64::from(byte));
    let mut dice = fastrand::Rng::with_seed(seed);
    (0..96).map(|_| if dice.bool() { 1.0 } else { -1.0 } / 96_f32.sqrt()).collect()
}

fn embed(memories: &Memories, model: &str) {
    let lacking = memories.without_vectors(model, 10_000).unwrap().into_iter();
    let vectors: Vec<_> = lacking.map(|memory| (memory.clone(), direction(&memory.text))).collect();
    memories.attach(model, &vectors).unwrap();
}

fn like(memories: &Memories, model: &str, text: &str, baseline: f32) -> Vec<String> {
    let meaning = Meaning { model, vector: &direction(text), baseline };
    texts(memories.search(&memories.wording("").unwrap(), Some(&meaning)).unwrap())
}

#[test]
fn without_a_subject_only_a_plain_contradiction_supersedes() {
    for (old, new, supersedes) in [
        ("The API uses Redis.", "The API doesn't use Redis", true),
        ("Never squash commits", "Always squash commits", true),
        ("CI is flaky", "CI is no longer flaky", true),
        ("The dev port is 8080", "The dev port is 9090.", true),
        ("The dev port is 8080", "The dev port is not 8080", true),
        ("The test command is `make check`", "The test command is `just test`", true),
        ("MAX_RETRIES = 3", "MAX_RETRIES = 5", true),
        ("The dev port is 8080", "The dev port is not 9090", false),
        ("The dev port is 8080", "The admin port is 9090", false),
        ("The build is slow", "The build is reproducible", false),
        ("The API uses Redis", "The API uses Postgres", false),
        ("Never edit gen/a", "Never edit gen/b", false),
        ("Fixed issue 12", "Fixed issue 13", false),
        ("Some tests are flaky", "Some tests are not flaky", false),
        ("If CI is set, skip it", "If CI is not set, skip it", false),
        ("The old port is `a`", "The old port is not", false),
    ] {
        let (_home, memories) = fresh();
        add(&memories, fact(old));
        assert_eq!(!add(&memories, fact(new)).superseded.is_empty(), supersedes, "{old} / {new}");
    }
}

#[test]
fn a_subject_supersedes_only_facts_of_its_scope() {
    let (_home, memories) = fresh();
    add(&memories, Note { scope: Scope::User, ..on("test command", "mine") });
    add(&memories, Note { tier: Tier::Episode, ..on("test command", "it hung") });
    let old = add(&memories, on("test command", "make check"));
    let new = add(&memories, on(" The Test-Commands", "just check"));
    assert_eq!(texts(new.superseded), ["make check"]);
    assert_eq!(live(&memories), ["mine", "it hung", "just check"]);
    assert_eq!(memories.list(true).unwrap()[2].superseded_by, Some(new.id));
    assert_eq!(found(&memories, "make check"), ["just check"]);

    let again = add(&memories, on("test command", "just check"));
    assert_eq!((again.id, again.is_new, again.superseded.len()), (new.id, false, 0));
    assert_ne!(add(&memories, on("test command", "make check")).id, old.id);
}

#[test]
fn another_project_cannot_see_or_change_a_memory() {
    let (home, own) = fresh();
    let id = add(&own, fact("the walrus cache")).id;
    add(&own, Note { scope: Scope::User, ..fact("likes walrus operators") });
    embed(&own, "m");
    let other = open(&home, "/b");
    assert_eq!(found(&other, "walrus"), ["likes walrus operators"]);
    assert!(like(&other, "m", "the walrus cache", 0.0).is_empty());
    let batch = [(fact("first"), today()), (Note { replaces: Some(id), ..fact("x") }, today())];
    for error in
        [other.remember(&batch).err(), other.edit(id, "x").err(), other.forget(&[id]).err()]
    {
        assert!(matches!(error, Some(MemoryError::Unknown(_))), "{error:?}");
    }
    assert_eq!(live(&other), ["likes walrus operators"], "a batch is stored whole or not at all");
    assert_eq!(live(&own).len(), 2);
}

#[test]
fn what_is_forgotten_or_edited_leaves_the_files() {
    let (home, memories) = fresh();
    let is_stored = |needle: &[u8]| {
        let mut files = fs::read_dir(home.path()).unwrap().map(|file| file.unwrap().path());
        files.any(|file| fs::read(file).unwrap().windows(needle.len()).any(|bytes| bytes == needle))
    };
    let ids =
        ["zanzibar", "quokkaxx"].map(|word| add(&memories, fact(&format!("it is {word}"))).id);
    (0..300).for_each(|number| drop(add(&memories, fact(&format!("filler {number}")))));
    embed(&memories, "m");
    let sign = |value: &f32| if *value < 0.0 { 0x81 } else { 0x7f };
    let vector: Vec<u8> = direction("it is zanzibar").iter().map(sign).collect();
    let traces = [&b"anzibar"[..], b"uokkaxx", &vector];
    assert_eq!(traces.map(is_stored), [true; 3]);
    memories.forget(&ids[..1]).unwrap();
    memories.edit(ids[1], "it is gone").unwrap();
    assert_eq!(traces.map(is_stored), [false; 3]);
}

#[test]
fn a_mirror_follows_its_texts_but_the_operator_has_the_last_word() {
    let (_home, memories) = fresh();
    let mirror = |texts: &[&str]| {
        let texts: Vec<_> = texts.iter().map(ToString::to_string).collect();
        memories.mirror("lessons", &texts).unwrap();
        live(&memories)
    };
    add(&memories, fact("other"));
    assert_eq!(mirror(&["a", "b", "b", " ", "c", "d"]), ["other", "a", "b", "c", "d"]);
    memories.forget(&[2]).unwrap();
    memories.edit(3, "B").unwrap();
    add(&memories, Note { replaces: Some(4), ..fact("C") });
    assert_eq!(mirror(&["a", "b", "c", "e"]), ["other", "B", "C", "e"]);
    assert_eq!(mirror(&[]), ["other", "B", "C"]);
    assert_eq!(mirror(&["a", "b", "c", "d"]), ["other", "B", "C", "d"]);
    assert!(mirror(&[&"é".repeat(MAX_TEXT_BYTES)])[3].len() <= MAX_TEXT_BYTES);
}

#[test]
fn words_find_only_what_is_relevant() {
    let (_home, memories) = fresh();
    let all =
        ["Migrations are run with alembic upgrade head", "数据库连接超时", "It is what it is"];
    all.iter().for_each(|text| drop(add(&memories, fact(text))));
    assert_eq!(found(&memories, "How do I run a migration?"), all[..1]);
    assert_eq!(found(&memories, "为什么数据库超时"), all[1..2]);
    let pasted: String = (0..200).map(|number| format!("line{number} ")).collect();
    assert_eq!(found(&memories, &format!("{pasted} run the alembic migrations")), all[..1]);
    for query in
        ["what is it", "My head hurts after a long walk uphill", "\" OR * NEAR(a b) ^x:", ""]
    {
        assert_eq!(found(&memories, query), [""; 0], "{query}");
    }
}

#[test]
fn what_goes_in_the_middle_of_a_search_is_not_found() {
    let (_home, memories) = fresh();
    let ids = ["walrus a", "walrus b"].map(|text| add(&memories, fact(text)).id);
    let wording = memories.wording("walrus").unwrap();
    memories.forget(&ids[..1]).unwrap();
    add(&memories, Note { replaces: Some(ids[1]), ..fact("seal") });
    assert_eq!(memories.search(&wording, None).unwrap(), []);
}

#[test]
fn an_old_memory_of_common_words_is_still_found() {
    let (_home, memories) = fresh();
    add(&memories, fact("cart refund"));
    let later = |number: usize| fact(&format!("{} {number}", ["cart", "refund"][number % 2]));
    let later: Vec<_> = (0..8_400).map(|number| (later(number), today())).collect();
    memories.remember(&later).unwrap();
    assert_eq!(found(&memories, "cart refund")[0], "cart refund");
}

#[test]
fn vectors_count_only_for_their_model_and_their_text() {
    let (_home, memories) = fresh();
    let notes: Vec<_> = (0..700).map(|number| (fact(&format!("n{number}")), today())).collect();
    memories.remember(&notes).unwrap();
    let stale = (memories.list(false).unwrap().remove(0), direction("n0"));
    embed(&memories, "m");
    for text in ["n0", "n255", "n699"] {
        assert_eq!(like(&memories, "m", text, 0.0), [text]);
    }
    assert!(like(&memories, "other", "n0", 0.0).is_empty());
    assert_eq!(memories.count_without_vectors("other").unwrap(), 700);

    memories.edit(1, "changed").unwrap();
    memories.attach("m", &[stale]).unwrap();
    assert!(like(&memories, "m", "n0", 0.0).is_empty());
    assert_eq!(texts(memories.without_vectors("m", 16).unwrap()), ["changed"]);
    assert_eq!(found(&memories, "changed"), ["changed"]);
}

#[test]
fn likeness_is_measured_from_the_models_baseline() {
    let (_home, memories) = fresh();
    add(&memories, fact("a"));
    memories.attach("m", &[(memories.list(false).unwrap().remove(0), vec![0.8, 0.6])]).unwrap();
    let count = |baseline| {
        let meaning = Meaning { model: "m", vector: &[1.0, 0.0], baseline };
        memories.search(&memories.wording("").unwrap(), Some(&meaning)).unwrap().len()
    };
    assert_eq!([count(0.0), count(0.78)], [1, 0]);
}

#[test]
fn writers_that_start_together_lose_nothing() {
    let home = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let note = move |number| on("port", &format!("{writer} {number}"));
            let home = &home;
            scope.spawn(move || {
                (0..10).for_each(|number| drop(add(&open(home, "/a"), note(number))))
            });
        }
    });
    let memories = open(&home, "/a");
    assert_eq!((memories.list(true).unwrap().len(), live(&memories).len()), (40, 1));
}

#[test]
fn a_newer_or_damaged_file_is_named_and_left_alone() {
    let home = fresh().0;
    let (file, error) = (home.path().join("memory.db"), || {
        Memories::open(home.path(), Path::new("/a")).err().unwrap().to_string()
    });
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(error().ends_with("memory.db: a newer Savant wrote it; upgrade to read it"));
    fs::write(&file, "no database").unwrap();
    assert!(error().ends_with("memory.db: file is not a database"), "{}", error());
    assert_eq!(fs::read(&file).unwrap(), b"no database");
}

#[test]
fn after_any_changes_both_searches_find_just_the_live_memories_in_reach() {
    for seed in 0..5 {
        let (mut dice, home) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let projects = [open(&home, "/a"), open(&home, "/b")];
        // By id: the project, if it is not the user's; the subject; the text.
        let mut model = BTreeMap::<i64, (Option<usize>, String, String)>::new();
        for step in 0..60 {
            let (project, text) = (dice.usize(..2), format!("w{step}"));
            let (memories, id) = (&projects[project], dice.i64(1..=step + 1));
            let in_reach = model.get(&id).is_some_and(|(at, ..)| at.is_none_or(|at| at == project));
            match dice.u8(..4) {
                0 if in_reach => memories.forget(&[id]).map(|()| drop(model.remove(&id))).unwrap(),
                1 if in_reach => {
                    model.get_mut(&id).unwrap().2 = memories.edit(id, &text).unwrap().text
                }
                _ => {
                    let (at, subject) =
                        (dice.bool().then_some(project), format!("s{}", dice.u8(..9)));
                    let scope = if at.is_some() { Scope::Project } else { Scope::User };
                    model.retain(|_, old| (old.0, &old.1) != (at, &subject));
                    model.insert(
                        add(memories, Note { scope, ..on(&subject, &text) }).id,
                        (at, subject, text),
                    );
                }
            }
            embed(memories, "m");
        }
        for (project, memories) in projects.iter().enumerate() {
            let in_reach = model.values().filter(|(at, ..)| at.is_none_or(|at| at == project));
            let wanted: Vec<_> = in_reach.map(|(.., text)| text.clone()).collect();
            assert_eq!(live(memories), wanted, "seed {seed}");
            for text in (0..60).map(|step| format!("w{step}")) {
                let hits = [found(memories, &text), like(memories, "m", &text, 0.5)];
                let expected = Vec::from_iter(wanted.contains(&text).then_some(text));
                assert_eq!(hits, [expected.clone(), expected], "seed {seed}");
            }
        }
    }
}
