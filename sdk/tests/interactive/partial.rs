use savant_common::Verdict;
use savant_scripted_model::chat;
use savant_sdk::{Audit, Task};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn only_the_tests_that_reach_the_change_run_and_the_base_stays() {
    let project = Project::slow().await;
    let run = project.run(task("swap"), [swap(), done()]).await;
    assert_eq!(run.ends(Verdict::Clean).tests(), [(1, 0)]);
    assert_eq!(
        run.outcome.reason,
        "Reading the change found nothing. The checks are slow, so only the affected tests were \
         run, by `python3 -B -m unittest` (1 passed). Not run: `test ! -e lint-fails`."
    );
    assert!(run.outcome.evidence.iter().all(|evidence| evidence.partial));

    let later = project.run(Task { is_interactive: false, ..next("and?") }, [done()]).await;
    assert_eq!(later.ends(Verdict::Verified).tests(), [(2, 0)]);
    assert_eq!(later.outcome.base, run.outcome.base);
}

#[tokio::test]
async fn quick_checks_and_targets_get_the_whole_audit() {
    let project = Project::slow().await;
    let must_pass = chat::call("must_pass", json!({"tests": ["test_total"]}));
    let break_it = replace("area.py", "a * b", "a - b");
    let script = [break_it, done(), must_pass, replace("area.py", "a - b", "b * a"), done()];
    let run = project.run(task("swap"), script).await;
    assert_eq!(run.ends(Verdict::Verified).tests(), [(0, 1), (2, 0)]);
    assert!(!run.outcome.reason.contains("slow"));

    project.client().configure("limits.slow_check_seconds", Some("1000")).unwrap();
    let run = project.run(task("back"), [replace("area.py", "b * a", "a * b"), done()]).await;
    assert_eq!(run.ends(Verdict::Verified).tests(), [(2, 0)]);
}

#[tokio::test]
async fn a_test_that_the_change_breaks_goes_back_to_the_model() {
    let project = Project::slow().await;
    project.client().configure("limits.repairs", Some("1")).unwrap();
    let run = project.run(task("go"), [replace("area.py", "a * b", "a - b"), done(), done()]).await;
    assert_eq!(run.ends(Verdict::Failed).rules(), ["test-fails"]);
    assert!(run.requests[2].contains("-1 != 6"));
    assert_eq!(run.tests(), [(0, 1)]);
    assert!(
        run.outcome
            .experiments
            .iter()
            .all(|one| one.tests.is_some_and(|n| n.passed + n.failed == 1))
    );
}

#[tokio::test]
async fn a_test_that_failed_before_is_not_blamed_on_the_change() {
    let project = Project::slow().await;
    project.write("area.py", "def area(a, b):\n    return a * b + 1\n");
    let run = project.run(task("swap"), [swap(), done(), done()]).await;
    assert_eq!(run.ends(Verdict::NeedsReview).rules(), ["old-failure"]);
}

#[tokio::test]
async fn a_changed_test_file_runs_and_prose_runs_nothing() {
    let project = Project::slow().await;
    let note = chat::call("write_file", json!({"path": "NOTES.md", "content": "Hello.\n"}));
    let run = project.run(task("note"), [note, done()]).await;
    assert!(run.ends(Verdict::Clean).outcome.evidence.is_empty());
    assert!(run.outcome.reason.ends_with("unittest` (no test is known to be affected)."));

    let more = "6)\n\n    def test_more(self):\n        self.assertEqual(total.total(1, 1), 2)\n";
    let run = project.run(next("test"), [replace("test_total.py", "6)\n", more), done()]).await;
    assert_eq!(run.ends(Verdict::Clean).tests(), [(2, 0)]);
}

#[tokio::test]
async fn a_check_that_the_model_ran_is_not_run_again_when_nothing_changed() {
    let script = [shell("python3 -B -m unittest"), done()];
    let run = Project::slow().await.run(task("test"), script).await;
    assert_eq!(run.ends(Verdict::Unchanged).tests(), []);
    assert!(run.outcome.reason.contains("Savant did not run them"));
}

#[tokio::test]
async fn tests_are_picked_in_each_language() {
    let rust = "pub fn one() -> u8 { 2 - 1 }\npub fn two() -> u8 { 2 }\n#[cfg(test)]\nmod tests {\n\
        use super::*;\n#[test]\nfn first() { assert_eq!(one(), 1); }\n\
        #[test]\nfn second() { assert_eq!(two(), 2); }\n}\n";
    let go = "package a\nimport \"testing\"\nfunc TestOne(t *testing.T) { one() }\n\
        func TestTwo(t *testing.T) { t.Log(2) }\n";
    let jest = "import { one } from './a';\ntest('gives 1', () => { expect(one()).toBe(1); });\n";
    let cases: [(_, &[_], _); 3] = [
        ("cargo test", &[("src/lib.rs", rust)], " -- first\n"),
        (
            "go test",
            &[("a.go", "package a\nfunc one() int { return 2 - 1 }\n"), ("a_test.go", go)],
            " -run TestOne\n",
        ),
        (
            "jest",
            &[("a.js", "export function one() { return 2 - 1; }\n"), ("a.test.js", jest)],
            " -t gives\n",
        ),
    ];
    for (runner, files, picked) in cases {
        let project = Project::slow().await;
        files.iter().for_each(|(name, text)| project.write(name, text));
        // The runner is a script that prints what it is asked for, after the report's path.
        project
            .write(runner.split(' ').next().unwrap(), "printf '%s\\n' \"$*\" | sed 's/.*json//'\n");
        project.write("protocol.config.yaml", &format!("commands:\n  test: sh ./{runner}\n"));
        let run = project.run(task("go"), [replace(files[0].0, "2 - 1", "3 - 2"), done()]).await;
        assert!(run.outcome.evidence[0].output.ends_with(picked), "{:#?}", run.outcome);
    }
}

#[tokio::test]
async fn a_runner_that_cannot_be_narrowed_is_not_run() {
    let project = Project::slow().await;
    project.write("protocol.config.yaml", "commands:\n  test: sh run-tests\n");
    let run = project.run(task("swap"), [swap(), done()]).await;
    assert!(run.ends(Verdict::Clean).outcome.evidence.is_empty());
    assert!(
        run.outcome
            .reason
            .ends_with("Not run: `sh run-tests` (it cannot be narrowed to the affected tests).")
    );
}

#[tokio::test]
async fn an_audit_times_the_checks_and_takes_no_narrowed_run_for_a_whole_one() {
    let project = Project::python();
    project.commit();
    project.write("total.py", "def total(a, b):\n    return b + a\n");
    let audit = async || project.client().audit(&Audit::default(), &mut Screen::default()).await;
    assert_eq!(audit().await.unwrap().verdict, Verdict::Verified);
    project.run(task("swap"), [swap(), done()]).await.ends(Verdict::Clean);
    let tests = audit().await.unwrap().evidence.pop().unwrap();
    assert_eq!((tests.reused, tests.partial, tests.tests.unwrap().passed), (false, false, 2));
}

#[tokio::test]
async fn a_sensitive_change_is_reviewed_once() {
    let project = Project::slow().await;
    let run = project.run(task("go"), [sensitive(), done(), report("passes", "Fine.")]).await;
    assert!(run.ends(Verdict::Clean).requests[2].contains("Review this change."));
    assert_eq!(project.run(next("and?"), [done()]).await.ends(Verdict::Clean).requests.len(), 1);
}
