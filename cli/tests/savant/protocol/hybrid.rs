use super::*;
use crate::terminal::Terminal;

/// It is fixed once `answer` holds 42, and has a module of 25 lines to write.
fn large_change() -> Line {
    let module: String = (0..25).map(|number| format!("A{number} = {number}\n")).collect();
    let calls = [
        ("str_replace", json!({"path": "answer", "old": "41", "new": "42"})),
        ("write_file", json!({"path": "main.py", "content": module})),
    ];
    ("orchestrator", "", chat::calls(&calls))
}

fn go(project: &Project, lines: impl IntoIterator<Item = Line>) -> Run {
    project.acts(&["run", "--yes", "go"], lines)
}

#[test]
fn d4_a_one_line_fix_costs_no_extra_request_and_leaves_no_file() {
    let project = Project::failing();
    let run = go(&project, [("orchestrator", "", fix())]);
    assert_eq!(run.ends("verified", 0).roles(), ["orchestrator"; 2]);
    assert_eq!(run.phases(), "code:green code:audit code:complete");
    assert_eq!(project.sh("ls -A"), "answer\nprotocol.config.yaml\nrun-tests\n");
    assert!(!project.home.join("projects").exists());
}

#[test]
fn a_large_or_sensitive_change_goes_before_the_verifier_once() {
    let run = go(&Project::failing(), [large_change()]);
    assert_eq!(
        run.ends("verified", 0).told("verifier", "25|+A24").roles(),
        ["orchestrator", "orchestrator", "verifier"]
    );

    let run = go(
        &Project::failing(),
        [("orchestrator", "", fix()), ("orchestrator", "", write("src/Auth/rules", "x"))],
    );
    assert_eq!(run.asked_of("verifier").len(), 1);

    let project = Project::failing();
    project.write(
        "protocol.config.yaml",
        project.read("protocol.config.yaml") + "review:\n  min_lines: 26\n",
    );
    assert!(go(&project, [large_change()]).asked_of("verifier").is_empty());
}

#[test]
fn the_adversary_joins_when_the_verifier_fails_something() {
    let refuted = report(
        json!({"refuted": [{"number": 1, "place": "main.py:2", "says": "It is right."}], "fails": []}),
    );
    let run = go(
        &Project::failing(),
        [
            large_change(),
            ("verifier", "", fails("main.py:2", "Wrong.")),
            ("adversary", "Wrong.", refuted),
        ],
    );
    assert_eq!(run.ends("verified", 0).roles()[2..], ["verifier", "adversary"]);
}

#[test]
fn d4_rounds_are_capped_and_leftovers_go_to_the_user() {
    let project = Project::failing();
    let mend = |cue, old, new| ("orchestrator", cue, replace("main.py", old, new));
    let next = |says| {
        ("verifier", "", report(json!({"settled": [1], "fails": [point("main.py:1", says)]})))
    };
    let run = go(
        &project,
        [
            large_change(),
            ("verifier", "", fails("main.py:1", "First.")),
            mend("First.", "A0 = 0", "A0 = 1"),
            next("Second."),
            mend("Second.", "A0 = 1", "A0 = 2"),
            next("Third."),
        ],
    );
    assert_eq!(
        (run.ends("needs_review", 4).rules(), run.asked_of("verifier").len()),
        (vec!["objection"], 3)
    );
    assert_eq!(run.result()["findings"][0]["evidence"], "Third.");
    let again =
        run.requests.iter().filter(|request| role_of(request) == "verifier").nth(1).unwrap();
    let news = again["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
    assert!(
        news.contains("+A0 = 1") && news.contains("1. main.py:1: First.") && !news.contains("A24"),
        "{news}"
    );

    let asks = || project.acts(&["run", "--continue", "well?"], []);
    assert_eq!(asks().ends("needs_review", 4).roles(), ["orchestrator"]);
    project.does(&["accept", "--yes"]).unwrap();
    assert_eq!(asks().ends("verified", 0).roles(), ["orchestrator"]);
}

#[test]
fn d4_a_new_point_on_unchanged_code_starts_no_further_round() {
    let late = report(json!({"settled": [1], "fails": [point("answer:1", "And this.")]}));
    let mend = ("orchestrator", "First.", replace("main.py", "A0 = 0", "A0 = 1"));
    let run = go(
        &Project::failing(),
        [
            large_change(),
            ("verifier", "", fails("main.py:1", "First.")),
            mend,
            ("verifier", "", late),
        ],
    );
    assert_eq!(
        (run.ends("needs_review", 4).rules(), run.asked_of("verifier").len()),
        (vec!["objection"], 2)
    );
    assert!(!run.asked_of("orchestrator").concat().contains("And this."));
}

#[test]
fn the_loop_is_offered_after_repeated_failures_and_the_orchestrator_can_take_it() {
    let take = (
        "orchestrator",
        "investigated afresh",
        chat::call("start_loop", json!({"context": "43 is wrong"})),
    );
    let run = go(&Project::failing(), [("orchestrator", "", replace("answer", "41", "43")), take]);
    run.ends("verified", 0).told("detective", "43 is wrong");
    assert_eq!(run.asked_of("orchestrator").len(), 4);
}

#[test]
fn the_model_can_name_a_test_that_must_pass() {
    for (name, verdict, code) in [("test_old", "failed", 3), ("test_misspelt", "needs_review", 4)] {
        let tests = "import unittest\nclass A(unittest.TestCase):\n    def test_old(self):\n        self.fail()\n";
        let project = Project::new(&[("test_a.py", tests)]);
        let names = ("orchestrator", "", chat::call("must_pass", json!({"tests": [name]})));
        go(&project, [names, ("orchestrator", "", write("data", "x"))]).ends(verdict, code);
    }
}

#[test]
fn the_model_can_ask_a_question_with_choices() {
    let asks = || {
        (
            "orchestrator",
            "",
            chat::call("ask_user", json!({"question": "Which?", "choices": ["41", "42"]})),
        )
    };
    go(&Project::failing(), [asks()]).told("orchestrator", "There is no answer.");

    let (project, server) = (Project::failing(), cast([asks()]));
    let mut terminal = Terminal::start(&project, &server, &["run", "go"]);
    assert!(terminal.until("leave it open: ").contains("2. 42"));
    terminal.type_in("2\n");
    terminal.finish();
    assert!(server.requests()[1].json().to_string().contains("The user answers: 42"));
}
