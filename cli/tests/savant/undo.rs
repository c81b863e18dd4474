use insta::assert_snapshot;
use savant_scripted_model::{Response, Server};

use crate::harness::*;

const UNDO: &[&str] = &["undo", "--yes"];
const REDO: &[&str] = &["redo", "--yes"];
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n";

/// Every file with its mode and content, and git's state if there is any.
fn state(project: &Project) -> String {
    let files = "find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort; find . -name .git -prune -o -type f -print | sort | xargs cat";
    project.sh(files)
        + &if project.has(".git") {
            project.sh("git status -sb; git show-ref; git stash list; git diff --cached")
        } else {
            String::new()
        }
}

#[test]
fn undo_covers_every_kind_of_change_without_git() {
    let project = Project::new(&[
        ("a", "1"),
        ("dir/b", "2"),
        ("run", "3"),
        ("thing", "4"),
        (".gitignore", "local"),
        ("local", "5"),
    ]);
    project.sh("chmod +x run; ln -s a link");
    let before = state(&project);
    let line = "mv dir moved; chmod -x run; ln -sf run link; rm thing; mkdir -p thing/deep; printf '\\0\\1' > thing/deep/x";
    project.run([replace("a", "1", "one"), replace("local", "5", "five"), shell(line), done()]);
    let after = state(&project);
    project.run([shell("ls"), done()]);
    for (command, expected) in [(UNDO, &before), (REDO, &after), (UNDO, &before)] {
        project.does(command).unwrap();
        assert_eq!(state(&project), *expected);
    }
    assert!(project.does(UNDO).unwrap_err().contains("nothing to undo"));
}

#[test]
fn g1_undo_brings_back_discarded_work_branches_and_the_stash() {
    let project = Project::committed(&[("staged", "0\n"), ("unstaged", "0\n")]);
    project.sh("echo s > staged; git stash -q; git branch old; echo 1 > staged; git add staged; echo 2 >> staged; echo 1 > unstaged; echo 1 > untracked");
    let before = state(&project);
    let line = "git reset -q --hard; git clean -qfd; git stash drop; git branch -D old; git checkout -qb new; git commit -qm x --allow-empty";
    project.run([shell(line), done()]);
    let after = state(&project);
    assert!(after != before && !project.has("untracked"));
    for (command, expected) in [(UNDO, &before), (REDO, &after), (UNDO, &before)] {
        project.does(command).unwrap();
        assert_eq!(state(&project), *expected);
    }
}

#[test]
fn g2_the_users_later_edits_survive() {
    let project = Project::new(&[("a/f", LINES), ("b/f", "b")]);
    let run = project.run([replace("a/f", "1", "one"), done()]);
    project.write("a/f", LINES.replace('1', "one").replace('7', "seven"));
    project.write("b/f", "the user's");
    assert_snapshot!(project.does(&["undo"]).unwrap_err().replace(run.session(), "ID"), @"
    Undo turn 1 of ID (do it)

    a/f  +1 -1
    @@ -1,4 +1,4 @@
    -one
    +1
     2
     3
     4

    error: nothing was changed; pass --yes to go ahead
    ");
    project.does(UNDO).unwrap();
    assert_eq!(
        [project.read("a/f"), project.read("b/f")],
        [LINES.replace('7', "seven"), "the user's".into()]
    );
    assert!(project.run_with(&["-c", "now?"], [done()]).sent("undid the changes of turn 1"));

    project.does(REDO).unwrap();
    project.write("a/f", project.read("a/f").replace("one", "uno"));
    assert!(
        project.does(UNDO).unwrap_err().contains("conflict: a/f")
            && project.read("a/f").starts_with("uno")
    );
}

#[test]
fn g2_an_edit_made_while_the_model_thinks_is_the_users() {
    let project = Project::new(&[("a", "1"), ("b", "1")]);
    let users = project.root.join("b");
    let server = Server::answering(move |step, _| {
        if step == 0 {
            return shell("echo 2 > a");
        }
        std::thread::sleep(std::time::Duration::from_millis(30));
        std::fs::write(&users, "the user's").unwrap();
        done()
    });
    project.command(&server, &["go"]).output().unwrap();
    project.does(UNDO).unwrap();
    assert_eq!([project.read("a"), project.read("b")], ["1", "the user's"]);
}

#[test]
fn g2_it_stays_the_users_when_savant_then_changes_the_same_file() {
    for change in [replace("a", "1", "one"), shell("sed -i s/1/one/ a")] {
        let project = Project::new(&[("a", LINES)]);
        let (users, mut replies) =
            (project.root.join("a"), [shell("true"), change, done()].into_iter());
        let server = Server::answering(move |step, _| {
            if step == 1 {
                std::thread::sleep(std::time::Duration::from_millis(30));
                std::fs::write(&users, LINES.replace('7', "seven")).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(600));
            }
            replies.next().unwrap()
        });
        project.command(&server, &["go"]).output().unwrap();
        project.does(UNDO).unwrap();
        assert_eq!(project.read("a"), LINES.replace('7', "seven"));
    }
}

#[test]
fn g3_with_no_snapshot_nothing_is_changed_or_claimed() {
    let project = Project::new(&[("a", "1")]);
    project.run([replace("a", "1", "2"), done()]);
    project.run([write("b", "x"), done()]);
    project.sh("rm -r ../home/snapshots");
    assert!(
        project.does(UNDO).unwrap_err().contains("no longer in the store")
            && project.has("b")
            && project.read("a") == "2"
    );

    project.sh("rm -r ../home/snapshots; touch ../home/snapshots");
    assert!(
        project
            .run([replace("a", "2", "3"), done()])
            .ends("error", 1)
            .reason()
            .contains("cannot snapshot")
    );
    assert_eq!(project.read("a"), "2");
}

#[test]
fn g4_a_snapshot_leaves_git_alone_and_names_what_it_leaves_out() {
    let project = Project::committed(&[("a", "1")]);
    project.sh("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib; echo 2 > a; git stash -q; truncate -s 5G data");
    (0..300).for_each(|n| project.write(&format!("new/{n}"), n.to_string()));
    let git = || project.sh("find .git -type f -printf '%p %s %T@\\n' | sort");
    let before = git();
    let server = Server::start([Response::sse([]).then_hang()]);
    let mut child = project.command(&server, &["go"]).spawn().unwrap();
    server.wait_for_requests(1);
    child.kill().unwrap();
    child.wait().unwrap();

    let run = project.run([replace("lib/a", "1", "3"), done()]);
    assert!(run.notices().contains("cannot restore: data") && run.changed() == ["lib/a"]);
    project.does(UNDO).unwrap();
    assert_eq!((git(), project.read("lib/a")), (before, "1".into()));
    assert!(project.sh("du -sm ../home | cut -f1").trim().parse::<u32>().unwrap() < 20);
}

#[test]
fn a_killed_turn_can_be_undone() {
    let project = Project::new(&[("a", "1")]);
    let server = Server::start([shell("rm a; sleep 2; touch b; sleep 300")]);
    let mut child = project.command(&server, &["go"]).spawn().unwrap();
    project.wait_for("b");
    assert!(project.does(UNDO).unwrap_err().contains("another process"));
    child.kill().unwrap();
    child.wait().unwrap();
    project.does(UNDO).unwrap();
    assert!(project.has("a") && !project.has("b"));
}

#[test]
fn g5_a_commit_holds_savants_changes_alone_and_runs_the_hooks() {
    let project = Project::committed(&[("shared", LINES), ("staged", "0\n"), ("old", "0\n")]);
    project.sh("echo 1 > staged; sed -i s/7/seven/ shared; git add .; echo 'echo no today; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/*");
    project.run([replace("shared", "1", "one"), shell("mv old new"), done()]);
    project.run_with(&["-c", "more"], [replace("shared", "one", "uno"), done()]);
    let before = state(&project);
    assert!(project.does(&["commit"]).unwrap_err().contains("no today"));
    assert_eq!((state(&project), project.sh("git rev-list --count HEAD")), (before, "1\n".into()));

    project.sh("rm .git/hooks/pre-commit");
    project.does(&["commit"]).unwrap();
    assert_eq!(project.sh("git show HEAD:shared"), LINES.replace('1', "uno"));
    assert_eq!(
        project.sh("git log -1 --format=%s; git ls-tree --name-only HEAD; git status -s"),
        "do it\nnew\nshared\nstaged\nM  shared\nM  staged\n"
    );
    assert!(project.does(&["commit"]).unwrap_err().contains("nothing to commit"));

    project.run([replace("staged", "1", "2"), done()]);
    assert!(project.does(&["commit"]).unwrap_err().contains("staged builds on uncommitted work"));
}

#[test]
fn g6_looking_at_a_repository_never_takes_its_lock() {
    let project = Project::committed(&[("a", "0")]);
    project.settings("[[hooks]]\nevent = 'UserPromptSubmit'\naction = 'git-status'");
    let commits = "for n in $(seq 60); do echo $n > a; git commit -qam $n; done";
    let mut user = project.program("sh").args(["-ec", commits]).spawn().unwrap();
    while user.try_wait().unwrap().is_none() {
        // A plain `git diff` can refresh the index, whatever GIT_OPTIONAL_LOCKS says.
        project.run([shell("git status"), shell("git diff --cached; git clean -f none"), done()]);
    }
    let output = user.wait_with_output().unwrap();
    assert!(output.status.success() && !project.has(".git/index.lock"), "{output:?}");
}

#[test]
fn code_and_conversation_rewind_and_fork_apart_or_together() {
    let project = Project::new(&[("f", "0")]);
    let first = project.run_with(&["FIRST"], [replace("f", "0", "1"), done()]);
    project.run_with(&["-c", "SECOND"], [replace("f", "1", "2"), done()]);
    project.run_with(&["-c", "THIRD"], [replace("f", "2", "3"), done()]);
    let prompts = |id: &str| {
        project
            .run_with(&["--resume", id, "?"], [done()])
            .said("user")
            .into_iter()
            .filter(|text| text.len() < 7)
            .collect::<String>()
    };
    assert!(
        project.does(&["diff", "--turn", "2"]).unwrap().contains("-1\n")
            && project.does(&["diff"]).unwrap().contains("+3\n")
    );

    let fork = project.does(&["fork", "--turn", "2"]).unwrap();
    let rewind = |args: &[&str]| {
        project.does(&[&["rewind", "--yes", "--session", first.session()], args].concat())
    };
    rewind(&["2", "--code"]).unwrap();
    assert_eq!([project.read("f"), prompts(first.session())], ["2", "FIRSTSECONDTHIRD?"]);
    rewind(&["1"]).unwrap();
    assert_eq!([project.read("f"), prompts(first.session())], ["1", "FIRST?"]);
    assert!(rewind(&["3"]).unwrap_err().contains("choose from 0, 1, 5"));
    rewind(&["0", "--conversation"]).unwrap();
    assert_eq!(
        [project.read("f"), prompts(first.session()), prompts(fork.trim())],
        ["1", "?", "FIRSTSECOND?"]
    );
}

#[test]
fn undo_covers_ignored_files_and_deletes_none_that_was_there() {
    for line in [
        ": > .gitignore",
        "mv app server",
        "mv local.db backup",
        "echo mine >> .gitignore",
        "find . -name '*.db' -delete; echo > app/data/rows; rm private",
    ] {
        let project =
            Project::committed(&[(".gitignore", "local.db\n/app/data\ndist\n"), ("app/code", "0")]);
        project.sh("mkdir app/data dist; for f in local.db app/data/rows dist/out mine private; do echo $f > $f; done; chmod 600 private; sleep 0.05");
        let before = state(&project);
        project.run([shell(line), done()]);
        let after = state(&project);
        for (command, expected) in [(UNDO, &before), (REDO, &after)] {
            project.does(command).unwrap();
            assert_eq!(state(&project), *expected, "{line}");
        }
    }
}

#[test]
fn g2_what_the_user_does_between_steps_and_during_the_checks_stays() {
    let check = "commands: {test: 'touch checking; until [ -e notes ]; do sleep 0.01; done'}";
    let project = Project::committed(&[("f", LINES), ("protocol.config.yaml", check)]);
    let mut user = project.program("sh");
    user.args(["-c", "sleep 0.05; echo 8 >> f; git branch mine; git tag v1; sleep 0.05"]);
    let server = Server::answering(move |step, _| match step {
        0 => shell("git branch theirs"),
        1 => replace("f", "1", "one"),
        2 => user.status().map(|_| shell("git status")).unwrap(),
        _ => done(),
    });
    let child = project.command(&server, &["go"]).spawn().unwrap();
    project.wait_for("checking");
    project.write("notes", "the user's");
    child.wait_with_output().unwrap();
    project.does(UNDO).unwrap();
    assert_eq!(
        project.sh("cat f notes; git for-each-ref --format=' %(refname:short)'"),
        format!("{LINES}8\nthe user's main\n mine\n v1\n")
    );
}

#[test]
fn undo_outlives_the_history_that_the_snapshot_borrowed_from() {
    let project = Project::committed(&[("dir/a", "1")]);
    project.run([replace("dir/a", "1", "2"), done()]);
    project.sh("rm -rf .git");
    project.does(UNDO).unwrap();
    assert_eq!(project.read("dir/a"), "1");
}

#[test]
fn g3_a_fork_does_not_claim_to_rewind_its_parents_changes() {
    let project = Project::new(&[]);
    let first = project.run([write("a", "1"), done()]);
    project.does(&["fork"]).unwrap();
    assert!(project.does(&["rewind", "0", "--yes"]).unwrap_err().contains(first.session()));
}
