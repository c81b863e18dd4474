use super::*;

fn changed() -> Project {
    let project = Project::committed(&[
        ("answer", "41\n"),
        ("protocol.config.yaml", "commands:\n  test: grep -q 42 answer\n"),
    ]);
    project.write("answer", "42\n");
    project
}

#[test]
fn any_diff_goes_before_both_reviewers_who_can_only_lower_the_verdict() {
    let project = changed();
    let run = project.acts(&["review", "raise it"], []);
    assert_eq!(
        run.ends("verified", 0).told("adversary", "raise it").roles(),
        ["verifier", "adversary"]
    );
    let run = project.acts(&["review"], [("adversary", "", fails("answer:1", "Too high."))]);
    assert_eq!(run.ends("needs_review", 4).rules(), ["objection"]);
    project.write("answer", "43\n");
    project.write("protocol.config.yaml", "commands:\n  test: grep -q 41 answer\n");
    project.acts(&["review"], []).ends("failed", 3);
}

#[test]
fn an_outside_auditor_gets_the_diff_and_answers_on_just_that_tree() {
    let project = changed();
    let tree = project.acts(&["review", "--outbox"], []).ends("verified", 0).result()["tree"]
        .as_str()
        .unwrap()
        .to_owned();
    let sent = project.read(&format!("dev/nova/outbox/{tree:.12}.md"));
    assert!(sent.contains("1|+42") && sent.contains("test `grep -q 42 answer`: passed"), "{sent}");
    let answer = |place: &str| {
        let text = json!({"version": 1, "tree": tree, "findings": [point(place, "Why?")]});
        project.write(&format!("dev/nova/inbox/{tree:.12}.json"), format!("\u{feff}{text}\r\n"));
        project.does(&["review", "--inbox"]).unwrap_err()
    };
    assert!(answer("answer:7").contains("there is no `answer:7`"));
    assert!(answer("answer:1").starts_with("needs_review"));
    project.write("answer", "420\n");
    assert!(answer("answer:1").contains("no answer on the files as they are now"));
}
