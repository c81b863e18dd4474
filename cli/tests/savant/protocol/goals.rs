use std::path::PathBuf;

use super::*;
use crate::terminal::Terminal;

fn part(name: &str, after: &[usize]) -> Value {
    json!({"plan": plan(&format!("Part {name}"), &[name, "shared"], &[&format!("test -s {name}")]), "after": after})
}

fn whole() -> Value {
    json!({"title": "Letters", "summary": "Three.", "description": "", "steps": [], "files": []})
}

/// `a` and `b` can be built side by side, and `c` needs both.
pub fn split() -> Line {
    (
        "thinker",
        "",
        report(
            json!({"plan": whole(), "parts": [part("a", &[]), part("b", &[]), part("c", &[1, 2])]}),
        ),
    )
}

pub fn builds(cue: &'static str, line: &str) -> Line {
    (
        "forge",
        cue,
        chat::calls(&[
            ("run_command", json!({"command": line})),
            ("report", json!({"summary": "Built."})),
        ]),
    )
}

pub fn letters() -> Project {
    Project::committed(&[
        ("protocol.config.yaml", "commands:\n  test: test -s deps/tool\n"),
        (".gitignore", "deps/\n"),
        ("deps/tool", "x"),
        ("shared", "1\n2\n3\n4\n5\n6\n7\n8\n9\n"),
    ])
}

fn worktrees(project: &Project) -> Vec<PathBuf> {
    let inner = |folder: PathBuf| {
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    inner(project.home.join("worktrees")).flat_map(inner).filter(|path| path.is_dir()).collect()
}

fn usual_parts() -> [Line; 3] {
    [
        builds("# Part a", "echo a >a"),
        builds("# Part b", "echo b >b"),
        builds("# Part c", "cat a b >c"),
    ]
}

fn goal(project: &Project, lines: impl IntoIterator<Item = Line>) -> Run {
    project.acts(
        &["goal", "--yes", "letters"],
        lines.into_iter().chain([split()]).chain(usual_parts()),
    )
}

fn goal_again(project: &Project, lines: impl IntoIterator<Item = Line>) -> Run {
    project.acts(&["goal"], lines.into_iter().chain(usual_parts()))
}

#[test]
fn g7_parts_start_from_the_users_work_in_worktrees_and_are_merged_and_audited_together() {
    let project = letters();
    project.write("mine", "uncommitted\n");
    let state = "git for-each-ref; git worktree list; git ls-files -s";
    let before = project.sh(state);
    let run = goal(
        &project,
        [
            builds("# Part a", "git log --format=%s | cat - mine >a; sed -i s/1/one/ shared"),
            builds("# Part b", "test ! -e a; pwd >b; sed -i s/9/nine/ shared"),
        ],
    );
    assert_eq!(run.ends("verified", 0).changed(), ["a", "b", "c", "shared"]);
    assert!(
        project.read("c").starts_with("first\nuncommitted\n")
            && project.read("b").contains("/worktrees/")
    );
    assert_eq!(project.read("shared"), "one\n2\n3\n4\n5\n6\n7\n8\nnine\n");
    assert_eq!(
        (project.statuses(), worktrees(&project), project.sh(state)),
        (vec!["closed".into(); 4], vec![], before)
    );
    assert_eq!(run.result()["evidence"].as_array().unwrap().len(), 4);
    project.does(&["undo", "--yes"]).unwrap();
    assert_eq!(project.sh("git status --short -- . ':!dev'"), "?? mine\n");
}

#[test]
fn g7_a_worktree_with_commits_or_unmerged_files_is_kept_and_reported() {
    let project = letters();
    let commit = "echo a >a; git add a; git -c user.name=t -c user.email=t@localhost commit -qm a; sed -i s/5/a/ shared";
    let run = goal(
        &project,
        [builds("# Part a", commit), builds("# Part b", "echo draft >b; sed -i s/5/b/ shared")],
    );
    assert!(
        run.ends("verified", 0).notices().contains("commits that were not merged")
            && run.notices().contains("conflicts in shared")
    );
    assert_eq!((worktrees(&project).len(), project.read("b")), (2, "b\n".into()));
    assert!(worktrees(&project).iter().all(|path| run.notices().contains(path.to_str().unwrap())));
}

#[test]
fn g7_a_goal_that_is_cut_short_keeps_its_worktree_and_resumes_there() {
    let project = letters();
    let down = ("forge", "# Part b", Response::json(400, json!({"error": {"message": "down"}})));
    let run = goal(&project, [("forge", "# Part b", write("b", "begun\n")), down]);
    assert!(run.ends("error", 1).notices().contains("its work is unfinished"));
    assert_eq!(project.statuses(), ["converged", "verified", "converged", "converged"]);
    let kept = worktrees(&project).pop().unwrap();

    let lock = std::fs::File::open(kept.with_extension("made")).unwrap();
    lock.lock().unwrap();
    assert!(
        project.acts(&["goal"], []).ends("error", 1).reason().contains("in use")
            && kept.join("b").exists()
    );
    drop(lock);

    let run = project.acts(
        &["goal"],
        [builds("already changed b", "echo more >>b"), builds("# Part c", "cat a b >c")],
    );
    assert_eq!(
        (run.ends("verified", 0).changed(), project.read("c")),
        (vec!["a", "b", "c"], "a\nbegun\nmore\n".into())
    );
    assert_eq!((run.asked_of("forge").len(), worktrees(&project)), (2, vec![]));
}

#[test]
fn a_failure_leads_to_a_bounded_replan() {
    let gives_up = || ("forge", "# Part c", chat::call("give_up", json!({"reason": "stuck"})));
    let replan = || ("thinker", "has failed", report(json!({"answer": "Use cat."})));
    goal(&letters(), [gives_up(), replan()])
        .ends("verified", 0)
        .told("thinker", "stuck")
        .told("forge", "Use cat.");

    let project = letters();
    let run = goal(&project, [gives_up(), replan(), gives_up()]);
    assert!(run.ends("stopped", 5).reason().contains("-004 failed."), "{}", run.reason());
    assert_eq!((run.asked_of("thinker").len(), run.changed()), (2, vec!["a", "b"]));
}

#[test]
fn a_cycle_is_refused_from_the_thinker_and_from_an_edit() {
    let project = letters();
    let circular = report(json!({"plan": whole(), "parts": [part("a", &[2]), part("b", &[1])]}));
    project
        .acts(&["plan", "go"], [("thinker", "", circular), split()])
        .ends("unchanged", 0)
        .told("thinker", "[1, 2] wait for each other");
    project.edit_fid(1, "severity: medium", &format!("depends_on: [{}]", project.fids()[3]["id"]));
    assert!(project.does(&["fid", "approve", "1", "--yes"]).unwrap_err().contains("in a cycle"));
    assert!(project.acts(&["goal", "--yes"], []).ends("error", 1).requests.is_empty());
}

#[test]
fn a_worktree_runs_the_setup_command_in_place_of_sharing_dependencies() {
    let project = letters();
    project.write(
        "protocol.config.yaml",
        project.read("protocol.config.yaml") + "  setup: mkdir deps; echo own >deps/tool\n",
    );
    goal(&project, [builds("# Part a", "cp deps/tool a")]).ends("verified", 0);
    assert_eq!([project.read("a"), project.read("deps/tool")], ["own\n", "x"]);
}

#[test]
fn an_unclear_goal_gets_an_interview_and_then_one_approval() {
    let asks = || {
        (
            "thinker",
            "",
            report(
                json!({"questions": [{"question": "Which case?", "choices": ["lower", "upper"]}]}),
            ),
        )
    };
    goal(&letters(), [asks()]).ends("verified", 0).told("thinker", "gave no answers");

    let (project, server) = (letters(), cast([asks(), split()].into_iter().chain(usual_parts())));
    let mut terminal = Terminal::start(&project, &server, &["goal", "letters"]);
    terminal.until("leave it open: ");
    terminal.type_in("2\n");
    assert!(terminal.until("[n] cancel: ").contains("Part c"));
    terminal.type_in("y\n");
    assert!(terminal.finish().contains("The checks passed"));
    assert!(project.fid_text(0).contains("Asked: Which case?\nAnswer: upper"));
}

#[test]
fn resuming_after_a_conflict_or_an_undo_loses_no_part() {
    let project = letters();
    let down = || Response::json(400, json!({"error": {"message": "down"}}));
    let clash = [
        builds("# Part a", "echo a >a; sed -i s/5/a/ shared"),
        builds("# Part b", "echo b >b; sed -i s/5/b/ shared"),
    ];
    goal(&project, clash.into_iter().chain([("forge", "# Part b", down())])).ends("error", 1);
    goal_again(&project, [("forge", "# Part c", down())]).ends("error", 1);
    assert_eq!(project.sh("cat a b"), "a\nb\n");
    project.does(&["undo", "--yes"]).unwrap();
    assert_eq!(goal_again(&project, []).ends("verified", 0).asked_of("forge").len(), 2);
    assert_eq!(project.read("c"), "a\nb\n");
}

#[test]
fn g7_an_ignored_file_keeps_a_worktree() {
    let project = letters();
    project.write(".gitignore", "deps/\n*.notes\n");
    let run = goal(&project, [builds("# Part a", "echo a | tee a >my.notes")]);
    assert!(
        run.ends("verified", 0).notices().contains("files that were not merged")
            && worktrees(&project)[0].join("my.notes").exists()
    );
}

#[test]
fn a_part_that_bends_the_test_of_an_earlier_one_is_seen() {
    let test =
        "printf 'def test_a():\\n    assert len(open(\"a\").read()) == 2\\n' >test_a.py; echo a >a";
    let run = goal(
        &letters(),
        [builds("# Part a", test), builds("# Part c", "echo c >c; sed -i s/==/'>='/ test_a.py")],
    );
    assert_eq!(run.ends("needs_review", 4).rules(), ["test-weakened"]);
}

#[test]
fn a_workspaces_link_to_its_own_package_stays_within_the_worktree() {
    let project = letters();
    project.sh("mkdir -p node_modules/@own; ln -s ../../shared node_modules/@own/shared");
    goal(&project, [builds("# Part a", "echo new >shared; cp node_modules/@own/shared a")])
        .ends("verified", 0);
    assert_eq!(project.read("a"), "new\n");
}
