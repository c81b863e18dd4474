use savant_common::{Event, Mode, Verdict};
use savant_scripted_model::{Response, Server, chat};
use savant_sdk::{Budget, ContextUse, Operator, Resume, Task};
use serde_json::json;

use crate::harness::*;

impl Project {
    /// By a client that could reach no model.
    async fn verify(&self) -> Run {
        let mut screen = Screen::default();
        Run::of(self.client().verify(next(""), &mut screen).await, screen, None)
    }

    async fn compact(&self, guidance: &str, summary: Response) -> Run {
        let (server, mut screen) = (Server::start([summary]), Screen::default());
        let outcome = self.client_of(&server).compact(next(guidance), &mut screen).await;
        Run::of(outcome, screen, Some(&server))
    }

    fn listed(&self) -> Option<Verdict> {
        self.client().sessions(false).unwrap()[0].verdict
    }

    /// Its latest conversation has a change that the reviewers object to.
    async fn objected_to() -> Self {
        let project = Self::slow().await;
        project.client().configure("limits.passes", Some("1")).unwrap();
        let upheld = chat::call("report", json!({"refuted": [], "fails": []}));
        let run = project
            .run(task("go"), [sensitive(), done(), report("fails", "Too open."), upheld])
            .await;
        assert_eq!(run.ends(Verdict::NeedsReview).rules(), ["objection"]);
        assert!(run.outcome.reason.contains("this audit is partial"));
        project
    }
}

fn one_step(prompt: &str) -> Task {
    Task { budget: Budget { steps: Some(1), ..Budget::default() }, ..task(prompt) }
}

#[tokio::test]
async fn verify_proves_a_clean_change_with_no_model_and_advances_the_base() {
    let project = Project::slow().await;
    project.run(task("swap"), [swap(), done()]).await.ends(Verdict::Clean);
    project
        .run(Task { mode: Some(Mode::Analyze), ..next("why?") }, [done()])
        .await
        .ends(Verdict::Unchanged);
    let before = project.client().context(&Resume::Latest).unwrap();

    let run = project.verify().await;
    assert_eq!(run.ends(Verdict::Verified).tests(), [(2, 0)]);
    assert!(
        matches!(&run.events[0], Event::TurnStarted { turn: 3, model, .. } if model.name == "test")
    );
    assert_eq!(project.client().context(&Resume::Latest).unwrap(), before);

    assert_eq!(project.verify().await.ends(Verdict::Unchanged).events.len(), 1);
    assert_eq!(project.listed(), Some(Verdict::Verified));
    let later = project.run(next("and?"), [done()]).await;
    assert!(later.ends(Verdict::Unchanged).requests[0].contains("no longer read-only"));
}

#[tokio::test]
async fn verify_finds_what_the_partial_audit_left_out_and_is_nothing_to_undo() {
    let project = Project::slow().await;
    let lint = "echo '# linted' >>total.py; grep -q 'a [*] b' area.py";
    project.write("protocol.config.yaml", &format!("commands:\n  lint: {lint:?}\n"));
    project.run(task("swap"), [swap(), done()]).await.ends(Verdict::Clean);
    project.verify().await.ends(Verdict::Failed);
    assert_eq!(project.listed(), Some(Verdict::Failed));
    assert!(project.client().undo(None).unwrap().title.starts_with("Undo turn 1 "));
}

#[tokio::test]
async fn objections_outlast_questions_compaction_and_a_cancelled_audit_until_they_are_accepted() {
    let project = Project::objected_to().await;
    project
        .run(Task { mode: Some(Mode::Analyze), ..next("why?") }, [done()])
        .await
        .ends(Verdict::Unchanged);
    project.compact("", chat::text("Notes.")).await.ends(Verdict::Unchanged);
    let (client, cancelled) = (project.client(), next(""));
    cancelled.cancel.cancel();
    assert_eq!(
        client.verify(cancelled, &mut Screen::default()).await.verdict,
        Verdict::Interrupted
    );

    assert_eq!(project.verify().await.ends(Verdict::NeedsReview).rules(), ["objection"]);
    client.accept(&client.acceptable(&[]).unwrap(), &Operator::agreed()).unwrap();
    project.verify().await.ends(Verdict::Verified);
}

#[tokio::test]
async fn a_change_that_needs_its_review_is_not_verified_without_it() {
    let project = Project::slow().await;
    project.run(one_step("go"), [sensitive()]).await.ends(Verdict::Stopped);
    for _ in 0..2 {
        assert_eq!(project.verify().await.ends(Verdict::NeedsReview).rules(), ["unreviewed"]);
    }
    assert_eq!(project.client().findings()[0].rule, "unreviewed");
    project.run(next("go on"), [done(), report("passes", "Fine.")]).await.ends(Verdict::Clean);
    project.verify().await.ends(Verdict::Verified);
}

#[tokio::test]
async fn compact_replaces_the_history_and_nothing_else() {
    let project = Project::python();
    let swap_and_print = chat::calls(&[
        ("str_replace", json!({"path": "area.py", "old": "a * b", "new": "b * a"})),
        ("run_command", json!({"command": "seq 3000"})),
    ]);
    project.run(one_step("Swap them."), [swap_and_print]).await.ends(Verdict::Stopped);
    let tokens = || project.client().context(&Resume::Latest).unwrap().total;
    let before = tokens();

    let run = project.compact("Keep the numbers.", chat::text("I swapped a and b.")).await;
    assert!(run.ends(Verdict::Unchanged).requests[0].contains("Keep the numbers."));
    assert!(tokens() < before && run.tests().is_empty());
    assert_eq!(
        run.outcome.reason,
        format!("The history was compacted, from about {before} tokens to {}.", tokens())
    );
    assert_eq!(project.listed(), Some(Verdict::Stopped));
    let again = project.compact("", done()).await;
    assert_eq!((&*again.outcome.reason, again.requests.len()), ("There is nothing to compact.", 0));

    // The change is still to be proved, and the request stays open even then.
    project.verify().await.ends(Verdict::Verified);
    let going_on = Task { resume: Some(Resume::Latest), ..one_step("Go on.") };
    let later = project.run(going_on, [shell("true")]).await;
    assert!(
        later.requests[0].contains("I swapped a and b.") && !later.requests[0].contains("2999")
    );
    let events = project.compact("", chat::text("Notes.")).await.events;
    let is_open = |text: &str| text.contains("<current>\nSwap them.");
    assert!(events.iter().any(|event| matches!(event, Event::Compacted { text } if is_open(text))));
}

#[tokio::test]
async fn a_summary_that_fails_is_an_error_and_the_history_stays() {
    let project = Project::slow().await;
    let before = project.client().context(&Resume::Latest).unwrap();
    project.compact("", chat::text(" ")).await.ends(Verdict::Error);
    assert_eq!(project.client().context(&Resume::Latest).unwrap(), before);
    assert_eq!(project.listed(), Some(Verdict::Verified));
}

#[tokio::test]
async fn the_context_is_measured_in_parts_while_another_holds_the_log() {
    let project = Project::python();
    project.run(task("go"), [swap(), shell("seq 3000"), done()]).await.ends(Verdict::Verified);
    let _holder = project.client().undo(None).unwrap();
    let ContextUse { total, instructions, tools, messages, results } =
        project.client().context(&Resume::Latest).unwrap();
    assert_eq!(instructions + tools + messages + results, total);
    // `seq` prints 13,893 bytes.
    assert!((3_400..3_700).contains(&results), "{results}");
    assert!(instructions > 100 && tools > 100 && (1..100).contains(&messages));
}

#[tokio::test]
async fn a_command_that_fails_beside_its_tests_is_never_clean() {
    let project = Project::slow().await;
    let test = "python3 -B -m unittest && grep -q 'a [*] b' area.py";
    project.write("protocol.config.yaml", &format!("commands:\n  test: {test:?}\n"));
    project.client().configure("limits.repairs", Some("0")).unwrap();
    project.run(task("swap"), [swap(), done()]).await.ends(Verdict::Failed);
}

#[tokio::test]
async fn undoing_a_repair_leaves_the_fault_to_be_proved_again() {
    let project = Project::python();
    let client = project.client();
    client.configure("limits.repairs", Some("0")).unwrap();
    project
        .run(task("break"), [replace("area.py", "a * b", "a - b"), done()])
        .await
        .ends(Verdict::Failed);
    project
        .run(next("mend"), [replace("area.py", "a - b", "b * a"), done()])
        .await
        .ends(Verdict::Clean);
    project.verify().await.ends(Verdict::Verified);
    client.undo(None).unwrap().apply().unwrap();
    assert!(!client.is_proved(&Resume::Latest).unwrap());
    project.verify().await.ends(Verdict::Failed);
    client.redo(None).unwrap().apply().unwrap();
    assert!(client.is_proved(&Resume::Latest).unwrap());
}

#[tokio::test]
async fn verify_judges_the_users_later_edits_but_leaves_them_the_users() {
    let project = Project::slow().await;
    project.write("total.py", "def total(a, b):\n    return a - b\n");
    for _ in 0..2 {
        project.verify().await.ends(Verdict::Failed);
    }
    project.run(next("why?"), [done()]).await.ends(Verdict::Unchanged);
}

#[tokio::test]
async fn verify_remembers_a_test_that_must_pass() {
    let project = Project::python();
    project.write("total.py", "def total(a, b):\n    return a - b\n");
    project.client().configure("limits.repairs", Some("0")).unwrap();
    let demanding = Task { must_pass: vec!["test_total".into()], ..task("swap") };
    project.run(demanding, [swap(), done()]).await.ends(Verdict::Failed);
    project.verify().await.ends(Verdict::Failed);
}
