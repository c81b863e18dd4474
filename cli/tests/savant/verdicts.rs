use savant_scripted_model::chat;
use serde_json::json;

use crate::harness::*;

#[test]
fn a_fix_is_verified_with_no_extra_request_and_leaves_nothing_behind() {
    let project = Project::failing();
    let run = project.run([fix(), done()]);
    run.ends("verified", 0);
    assert_eq!((run.requests.len(), run.changed()), (2, vec!["answer"]));
    assert_eq!(run.result()["evidence"][0]["tree"], run.result()["tree"]);
    assert_eq!(std::fs::read_dir(&project.root).unwrap().count(), 3);
    assert_eq!(std::fs::read_dir(project.root.parent().unwrap()).unwrap().count(), 2);
}

#[test]
fn a_failure_goes_back_to_the_model() {
    let run = Project::failing().run([
        replace("answer", "41", "43"),
        done(),
        replace("answer", "43", "42"),
        done(),
    ]);
    assert!(run.ends("verified", 0).said("user")[1].contains("expected 42, got 43"));
}

#[test]
fn v1_the_models_word_is_not_the_verdict() {
    let run =
        Project::failing().run([replace("answer", "41", "43"), done(), done(), done(), done()]);
    run.ends("failed", 3);
    assert_eq!((run.requests.len(), run.of_type("check_finished").len()), (5, 1));

    let later_edit =
        [fix(), shell("sh run-tests"), shell("echo 0 > answer"), done(), done(), done(), done()];
    Project::failing().run(later_edit).ends("failed", 3);

    assert!(
        Project::failing().run([done()]).ends("unchanged", 0).reason().contains("no check was run")
    );
}

#[test]
fn v3_a_pipe_does_not_hide_a_failure() {
    let run =
        Project::failing().run([shell("sh run-tests | tail -5"), shell("yes | head -1"), done()]);
    let results = run.ends("unchanged", 4).said("tool");
    assert!(
        results[0].ends_with("pipe failed with exit status 1]")
            && results[1] == "y\n[exit status 0]"
    );

    let project = Project::failing();
    project.settings("limits.repairs = 0");
    project.write("protocol.config.yaml", "commands:\n  test: sh run-tests | tail -5\n");
    project.run([write("other", "x"), done()]).ends("failed", 3);
}

#[test]
fn no_tests_means_needs_review() {
    let edit = || [write("new", "x"), done()];
    Project::new(&[]).run(edit()).ends("needs_review", 4);
    Project::new(&[("protocol.config.yaml", "commands: {lint: 'true'}")])
        .run(edit())
        .ends("needs_review", 4);
    let empty = Project::new(&[("protocol.config.yaml", "commands: {test: python3 -m unittest}")])
        .run(edit());
    assert!(empty.ends("needs_review", 4).reason().contains("ran no tests"));
}

#[test]
fn the_model_cannot_choose_its_own_checks() {
    let project = Project::failing();
    project.settings("limits.repairs = 0");
    let config = "protocol.config.yaml";
    project
        .run([
            replace(config, "sh run-tests", "'true'"),
            shell(&format!("echo > {config}")),
            write("a", "x"),
            done(),
        ])
        .ends("failed", 3);

    let project = Project::new(&[("Makefile", "test:\n\tfalse\n")]);
    project.run([replace("Makefile", "false", "true"), done()]).ends("needs_review", 4);

    let project = Project::new(&[]);
    project
        .run([shell(&format!("echo 'commands: {{test: exit}}' > {config}; touch a")), done()])
        .ends("needs_review", 4);
    assert!(!project.has(config));
}

#[test]
fn checks_that_change_files_prove_only_what_they_leave() {
    let with_check = |test: &str| {
        let project = Project::new(&[
            ("a", "1\n"),
            ("protocol.config.yaml", &format!("commands:\n  test: {test}\n")),
        ]);
        project.run([replace("a", "1", "2"), done()])
    };
    assert_eq!(with_check("touch report").ends("verified", 0).changed(), ["a"]);
    assert_eq!(
        with_check("sed -i s/2/3/ a").ends("verified", 0).of_type("check_finished").len(),
        2
    );
    let restless = with_check("echo x >> a");
    assert_eq!(
        restless.ends("needs_review", 4).result()["findings"][0]["rule"],
        "check-edits-files"
    );
}

#[test]
fn a_check_that_hangs_fails() {
    let project = Project::new(&[("protocol.config.yaml", "commands: {test: sleep 300}")]);
    project.settings("limits = {repairs = 0, check_seconds = 1}");
    assert!(
        project.run([write("a", "x"), done()]).ends("failed", 3).reason().contains("timed out")
    );
}

#[test]
fn giving_up_stops_with_the_reason_and_the_diff() {
    let run = Project::failing()
        .run([fix(), chat::call("give_up", json!({"reason": "the test is wrong"}))]);
    assert!(run.ends("stopped", 5).reason().contains("the test is wrong"));
    assert_eq!(run.changed(), ["answer"]);
}

#[test]
fn with_no_sandbox_nothing_runs_without_approval() {
    let project = Project::failing();
    project.settings("sandbox = 'none'");
    let run = project.run([shell("touch ran"), fix(), done()]);
    assert!(run.ends("stopped", 5).said("tool")[0].contains("needs approval"));
    assert!(run.reason().contains("--allow 'sh run-tests', or all with --no-sandbox"));
    assert_eq!(run.changed(), ["answer"]);
}

#[test]
fn landlock_verifies_too() {
    let project = Project::failing();
    project.settings("sandbox = 'landlock'");
    assert_eq!(
        project.run([shell("touch ../outside"), fix(), done()]).ends("verified", 0).changed(),
        ["answer"]
    );
    assert!(!project.root.join("../outside").exists());
}

#[test]
fn a_change_is_judged_from_the_conversations_start_until_it_is_verified() {
    let project = Project::failing();
    project.settings("limits.repairs = 0");
    project.run([write("first", "x"), done()]).ends("failed", 3);
    project.write("users-own", "x");
    assert_eq!(project.run_with(&["-c", "look"], [done()]).ends("failed", 3).changed(), ["first"]);
    assert_eq!(
        project.run_with(&["-c", "fix"], [fix(), done()]).ends("verified", 0).changed(),
        ["answer", "first"]
    );
    project.run_with(&["-c", "thanks"], [shell("true"), done()]).ends("unchanged", 0);
}
