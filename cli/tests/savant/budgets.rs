use savant_scripted_model::{Server, chat};

use crate::harness::*;
use crate::terminal::Terminal;

#[test]
fn no_request_starts_once_a_budget_is_spent_and_the_work_is_kept() {
    for (flag, amount, named) in [
        ("--max-steps", "3", "3 steps"),
        ("--max-tokens", "300", "300 tokens"),
        ("--max-cost", "0.25", "$0.25"),
    ] {
        let project = Project::new(&[]);
        project.settings("models.'openai-compatible/test'.price = {input = 1000, output = 0}");
        let run =
            project.run_with(&[flag, amount, "go"], (0..9).map(|n| write(&format!("f{n}"), "x")));
        assert!(run.ends("stopped", 5).reason().contains(named), "{}", run.reason());
        assert_eq!((run.requests.len(), run.changed().len()), (3, 3));
    }
}

#[test]
fn time_runs_out_in_the_middle_of_a_command() {
    let run = Project::new(&[]).run_with(&["--max-seconds", "1", "go"], [shell("sleep 300")]);
    assert!(run.ends("stopped", 5).reason().contains("budget of 1 s"));
}

#[test]
fn a_cost_budget_is_never_silently_ignored() {
    let run = Project::new(&[]).run_with(&["--max-cost", "5", "go"], vec![shell("true"); 9]);
    assert!(run.ends("stopped", 5).reason().contains("price") && run.requests.len() == 1);
}

#[test]
fn d5_a_loop_is_broken_and_many_similar_edits_are_not() {
    let stuck = Project::new(&[]).run(vec![shell("cat missing"); 9]);
    assert!(stuck.ends("stopped", 5).sent("three times") && stuck.requests.len() == 5);
    assert_eq!(Project::new(&[]).run(vec![shell("ls"); 50]).ends("stopped", 5).requests.len(), 20);

    let project = Project::new(&[]);
    (0..50).for_each(|n| project.write(&format!("f{n}"), "old"));
    let edits = (0..50).map(|n| replace(&format!("f{n}"), "old", "new"));
    assert_eq!(project.run(edits.chain([done()])).ends("needs_review", 4).changed().len(), 50);
}

#[test]
fn a_line_typed_mid_turn_steers_the_next_step() {
    let project = Project::new(&[]);
    let server = Server::start([
        shell("touch ready; until [ -e go ]; do sleep 0.01; done; sleep 0.3"),
        chat::text("Noted."),
    ]);
    let mut terminal = Terminal::start(&project, &server, &["run", "start"]);
    project.wait_for("ready");
    terminal.type_in("use tabs\n");
    project.write("go", "");
    terminal.finish();
    assert_eq!(server.requests()[1].json()["messages"][4]["content"], "use tabs");
}
