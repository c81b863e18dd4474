use std::time::Duration;

use savant_common::TreeId;
use savant_workspace::{Secrets, Snapshots};

use crate::Scratch;

fn open(project: &Scratch, folder: &str) -> Snapshots {
    let root = project.root.join(folder).canonicalize().unwrap();
    let secrets = Secrets::new(
        vec![root.clone()],
        Vec::new(),
        Vec::new(),
        &root.with_file_name("home"),
        &Default::default(),
    );
    Snapshots::open(&root, &project.root.with_file_name("home"), secrets.unwrap().into()).unwrap()
}

fn changed(snapshots: &Snapshots, old: &TreeId, new: &TreeId) -> Vec<String> {
    let changes = snapshots.changes(old, new).unwrap();
    changes.iter().map(|change| format!("{:?} {}", change.kind, change.path)).collect()
}

#[test]
fn a_snapshot_is_the_tree_that_git_would_commit_after_any_changes() {
    let project = Scratch::new(&[("a.b", b"1"), ("a/x", b"2"), ("build/kept", b"3")]);
    project.shell("git init -q; git add .; git commit -qm one; echo build > .gitignore");
    let (mut random, mut snapshots) = (fastrand::Rng::with_seed(1), open(&project, "."));
    for round in 0..60 {
        let name =
            ["a/x", "a/y", "a/b/c", "build/new", "build/kept", "z.log", "a0"][random.usize(..7)];
        project.shell(&match random.u8(..8) {
            0 => format!("rm -f {name}"),
            1 => format!("chmod +x {name} || true"),
            2 => format!("mkdir -p $(dirname {name}); ln -sf nowhere {name}"),
            3 => format!("echo '{}' > a/.gitignore", ["y", "b/", "!y", "*"][random.usize(..4)]),
            4 => "echo '*.log' > .git/info/exclude".to_owned(),
            _ => format!("mkdir -p $(dirname {name}); rm -f {name}; echo {round} > {name}"),
        });
        // Old enough for the scan to trust its stamps, so that a stale cache would show.
        std::thread::sleep(Duration::from_millis(random.u64(..2) * 25));
        let tree = snapshots.take().unwrap().tree;
        let git = "cp .git/index ../index; export GIT_INDEX_FILE=$PWD/../index; git add -A; git write-tree";
        assert_eq!(tree.0, project.shell(git), "round {round}");
    }
}

#[test]
fn the_users_repository_is_only_read() {
    let project = Scratch::new(&[("a", b"1\n")]);
    project.shell("git init -q; git add .; git commit -qm one; echo 2 > b; touch -t 200101010000 .git/objects/*/*");
    let listing = || project.shell("ls -lR .git");
    let before = listing();
    open(&project, ".").take().unwrap();
    assert_eq!(listing(), before);
}

#[test]
fn generated_files_are_no_change_even_without_git() {
    let project = Scratch::new(&[("a.py", b"one\ntwo\n")]);
    let mut snapshots = open(&project, ".");
    let before = snapshots.take().unwrap().tree;
    for name in ["__pycache__/a.pyc", "target/CACHEDIR.TAG", "target/debug/a", "node_modules/x/y"] {
        project.write(name, "x");
    }
    project.write("a.py", "one\nTWO\n");
    let after = snapshots.take().unwrap().tree;
    assert_eq!(changed(&snapshots, &before, &after), ["Modified a.py"]);
    let diff = &snapshots.changes(&before, &after).unwrap()[0].diff;
    assert_eq!(diff, "@@ -1,2 +1,2 @@\n one\n-two\n+TWO\n");
}

#[test]
fn a_folder_that_its_repository_ignores_is_still_watched() {
    let project = Scratch::new(&[(".gitignore", b"*\n"), ("work/a", b"1")]);
    project.shell("git init -q");
    let mut snapshots = open(&project, "work");
    let before = snapshots.take().unwrap().tree;
    project.write("work/a", "2");
    let after = snapshots.take().unwrap().tree;
    assert_eq!(changed(&snapshots, &before, &after), ["Modified a"]);
}

#[test]
fn a_huge_file_is_named_not_stored_and_its_change_is_seen() {
    let project = Scratch::new(&[]);
    let data = std::fs::File::create(project.root.join("data")).unwrap();
    data.set_len(5 << 30).unwrap();
    let mut snapshots = open(&project, ".");
    let before = snapshots.take().unwrap();
    assert_eq!(before.left_out, ["data"]);
    data.set_len(6 << 30).unwrap();
    let after = snapshots.take().unwrap().tree;
    assert_eq!(changed(&snapshots, &before.tree, &after), ["Modified data"]);
}

#[test]
fn the_users_edits_carry_over_without_hiding_the_models() {
    let project = Scratch::new(&[("src/model", b"0"), ("src/both", b"0"), ("src/user", b"0")]);
    let mut snapshots = open(&project, ".");
    let base = snapshots.take().unwrap().tree;
    project.shell("echo 1 > src/model; echo 1 > src/both");
    let left = snapshots.take().unwrap().tree;
    project.shell("echo 2 > src/both; rm src/user; echo 2 > notes");
    let found = snapshots.take().unwrap().tree;
    let base = snapshots.carry_over(&base, &left, &found).unwrap();
    assert_eq!(changed(&snapshots, &base, &found), ["Modified src/both", "Modified src/model"]);
}
