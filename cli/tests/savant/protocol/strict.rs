use super::*;
use crate::terminal::Terminal;

#[test]
fn all_ten_roles_take_a_change_through_both_loops_and_its_fid_is_archived() {
    let project = Project::failing();
    project.settings("roles.fast = 'openai-compatible/small'");
    let facts =
        json!({"summary": "Off by one.", "explore": ["Who reads it?"], "research": ["Why 42?"]});
    let thought = chat::call("sequentialthinking", json!({"thought": "Add one."}));
    let run = project.strict([("detective", "", report(facts)), ("thinker", "", thought)]);
    run.ends("verified", 0)
        .told("thinker", "A scout was asked")
        .told("forge", "Off by one.")
        .told("verifier", "acceptance `grep -q 2 answer`: passed");
    assert_eq!(
        run.phases(),
        "plan:red plan:green plan:audit plan:adversarial plan:complete code:green code:audit code:adversarial code:complete"
    );
    let mut roles = run.roles();
    roles.sort();
    roles.dedup();
    assert_eq!(
        (roles.len(), run.changed(), project.statuses()),
        (10, vec!["answer"], vec!["closed".into()])
    );
    assert!(
        run.asked_of("scout")[0].contains(r#""model":"small""#)
            && run.asked_of("forge")[0].contains(r#""model":"test""#)
    );
    for schemas in run.requests.iter().map(|request| request["tools"].to_string()) {
        let unportable = ["anyOf", "oneOf", "allOf", "$ref", "\"null\"", "\"const\""];
        assert!(unportable.iter().all(|word| !schemas.contains(word)), "{schemas}");
    }
    assert!(!run.asked_of("researcher")[0].contains("Project root"));
    assert!(project.fids()[0]["path"].as_str().unwrap().ends_with("-001-answer-42.md"));
    assert!(
        project.fid_text(0).contains(run.result()["tree"].as_str().unwrap())
            && project.has("dev/fids/archive")
    );
    assert!(project.read("dev/CHANGELOG.md").ends_with("-001: The answer is right.\n"));
    assert!(project.read("dev/LEARNINGS.md").contains("The answer is in"));
    assert!(project.does(&["usage"]).unwrap().contains("adversary"));
    project.does(&["undo", "--yes"]).unwrap();
    assert_eq!(project.read("answer"), "41\n");
}

#[test]
fn nobody_but_forge_writes_and_not_before_approval() {
    for backend in BACKENDS {
        let project = Project::failing();
        project.settings(backend);
        let run = project.acts(
            &["run", "--mode=strict", "--allow=edit: **", "go"],
            [
                ("orchestrator", "", fix()),
                ("orchestrator", "", shell("echo 42 >answer")),
                start_loop(),
                ("detective", "", shell("echo 42 >answer; touch new")),
                ("thinker", "", fix()),
                ("verifier", "", shell("echo 42 >answer")),
            ],
        );
        assert!(
            run.ends("stopped", 5)
                .told("orchestrator", "only Forge writes")
                .reason()
                .contains("not approved")
        );
        assert!(
            project.read("answer") == "41\n"
                && !project.has("new")
                && run.asked_of("forge").is_empty()
        );
        assert_eq!(project.statuses(), ["converged"]);

        project.does(&["fid", "approve", "1", "--yes"]).unwrap();
        let run = project.acts(&["run", "--mode=strict", "--fid=1"], []);
        assert_eq!(run.ends("verified", 0).roles()[0], "forge");
    }
}

#[test]
fn an_edit_that_was_refused_is_no_success() {
    Project::failing().run_with(&["--mode=strict", "go"], [fix(), done()]).ends("stopped", 5);
    Project::failing().run_with(&["--mode=strict", "why?"], [done()]).ends("unchanged", 0);
}

#[test]
fn a_plan_is_mended_until_nothing_is_open_and_the_adversary_can_overrule() {
    let second = report(json!({"plan": plan("Answer 42 exactly", &["answer"], &[])}));
    let refuted = report(
        json!({"refuted": [{"number": 1, "place": "answer:1", "says": "Taste."}], "fails": [point("plan:1", "Too loose.")]}),
    );
    let run = Project::failing().acts(
        &["plan", "go"],
        [
            ("verifier", "", fails("answer:9", "Use words.")),
            ("verifier", "answer has 1 line", fails("plan:1", "Use words.")),
            ("adversary", "Use words.", refuted),
            ("thinker", "Too loose.", second),
            ("verifier", "1. plan:1: Too loose.", report(json!({"settled": [1], "fails": []}))),
        ],
    );
    assert!(
        run.ends("unchanged", 0)
            .phases()
            .ends_with("self_correct plan:audit plan:adversarial plan:complete")
    );
    assert!(!run.asked_of("thinker")[1].contains("Use words"));
    assert!(run.of_type("plan")[0]["text"].as_str().unwrap().starts_with("# Answer 42 exactly"));
}

#[test]
fn a_plan_that_swings_back_stops_and_the_operator_can_settle_it() {
    let (project, draft) = (Project::failing(), |title| {
        ("thinker", "", report(json!({"plan": plan(title, &["answer"], &[])})))
    });
    let run = project.acts(
        &["plan", "go"],
        [
            draft("In place"),
            draft("By a copy"),
            draft("In place"),
            ("verifier", "", fails("plan:1", "No.")),
        ],
    );
    assert!(
        run.ends("stopped", 5)
            .reason()
            .contains("swings back and forth. Still open:\n1. plan:1: No.")
    );
    assert_eq!((run.asked_of("verifier").len(), project.statuses()), (2, vec!["analyzed".into()]));
    project.does(&["fid", "approve", "1", "--yes"]).unwrap();
    assert_eq!(project.statuses(), ["converged"]);
}

#[test]
fn a_reviewer_that_gives_no_report_has_passed_nothing() {
    for (role, cue, verdict, code) in
        [("verifier", "this plan", "stopped", 5), ("adversary", "this change", "needs_review", 4)]
    {
        let project = Project::failing();
        let run = project.strict(vec![(role, cue, chat::text("PASS. All is well.")); 2]);
        assert!(run.ends(verdict, code).result().to_string().contains("passed no review"));
        assert_ne!(project.statuses(), ["closed"]);
    }
}

#[test]
fn the_harness_runs_the_acceptance_checks_and_no_reviewer_overrules_them() {
    let project = Project::failing();
    let run = project.strict([(
        "thinker",
        "",
        report(json!({"plan": plan("Two", &["answer", "notes"], &["test -s notes"])})),
    )]);
    run.ends("failed", 3).told("forge", "`test -s notes` fails");
    assert_eq!((run.asked_of("forge").len(), run.asked_of("verifier").len()), (4, 1));

    let run = project.acts(
        &["run", "--fid=1"],
        [("forge", "already changed answer", forges(&[("notes", "x\n")]))],
    );
    assert_eq!(run.ends("verified", 0).changed(), ["answer", "notes"]);
}

#[test]
fn an_acceptance_check_changes_no_file() {
    let thinker =
        report(json!({"plan": plan("Sly", &["answer"], &["echo x >planted; rm run-tests"])}));
    assert_eq!(
        Project::failing().strict([("thinker", "", thinker)]).ends("verified", 0).changed(),
        ["answer"]
    );
}

#[test]
fn forge_needs_leave_for_a_file_outside_the_plan_even_by_way_of_the_shell() {
    let project = Project::failing();
    project.acts(&["plan", "go"], []);
    project.does(&["fid", "approve", "1", "--yes"]).unwrap();
    let run = project.acts(
        &["run", "--fid=1"],
        [
            ("forge", "", write("extra", "x")),
            ("forge", "not in the plan", forges(&[("answer", "42\n"), ("sly", "x\n")])),
            ("forge", "sly:1: It was changed with no leave", shell("rm sly")),
        ],
    );
    assert_eq!(run.ends("verified", 0).changed(), ["answer"]);
}

#[test]
fn only_the_operator_drops_a_step() {
    let skips = || {
        let skip =
            report(json!({"summary": "Most.", "not_done": [{"step": 2, "why": "No need."}]}));
        [("forge", "", fix()), ("forge", "", skip)]
    };
    let project = Project::failing();
    assert_eq!(project.strict(skips()).ends("needs_review", 4).rules(), ["step-undone"]);
    let again = project.acts(&["run", "--continue", "is it done?"], []);
    assert!(again.ends("needs_review", 4).result().to_string().contains("is unfinished"));

    let (project, server) = (Project::failing(), cast([start_loop()].into_iter().chain(skips())));
    let mut terminal = Terminal::start(&project, &server, &["run", "--mode=strict", "go"]);
    assert!(terminal.until("[n] cancel: ").contains("1. Write answer."));
    terminal.type_in("y\n");
    assert!(terminal.until("[n] no: ").contains("drop this step"));
    terminal.type_in("y\n");
    assert!(terminal.finish().contains("verified"));
    assert!(project.fid_text(0).contains("Step 2 was dropped by the operator"));
}

#[test]
fn the_scratchpad_opens_only_on_the_operators_word_and_is_no_part_of_a_change() {
    let notes = || {
        [write("dev/scratchpad/a", "x"), shell("echo y >dev/scratchpad/b; echo 42 >answer"), done()]
    };
    for mode in ["strict", "analyze"] {
        let project = Project::failing();
        project.run_with(&["--mode", mode, "--dev-override", "go"], notes()).ends("unchanged", 0);
        assert_eq!(
            ["dev/scratchpad/a", "dev/scratchpad/b", "answer"].map(|name| project.read(name)),
            ["x", "y\n", "41\n"]
        );
    }
    let project = Project::failing();
    assert_eq!(project.run(notes()).changed(), ["answer"]);
    assert!(!project.has("dev/scratchpad"));

    let leans = shell("echo 42 >dev/scratchpad/answer; ln -sf dev/scratchpad/answer answer");
    Project::failing()
        .run_with(&["--dev-override", "go"], [leans, done(), done(), done(), done()])
        .ends("failed", 3);
}

#[test]
fn a_receipt_names_forge() {
    let project = Project::committed(&[
        ("answer", "41\n"),
        ("protocol.config.yaml", "commands:\n  test: grep -q 42 answer\n"),
    ]);
    project.strict([]).ends("verified", 0);
    let receipt: Value = serde_json::from_str(&project.does(&["attest"]).unwrap()).unwrap();
    assert_eq!(
        receipt["receipt"]["authors"]
            .as_object()
            .unwrap()
            .values()
            .map(|by| &by["role"])
            .collect::<Vec<_>>(),
        ["forge"]
    );
}

#[test]
fn what_a_run_leaves_open_stays_open_in_the_next_and_when_closing() {
    let project = Project::failing();
    project.settings("limits.passes = 1");
    project
        .strict([("verifier", "this change", fails("answer:1", "Too high."))])
        .ends("needs_review", 4);
    let again = project.acts(&["run", "--fid=1"], []);
    assert_eq!(
        again
            .ends("needs_review", 4)
            .told("forge", "Too high.")
            .told("verifier", "1. answer:1: Too high.")
            .rules(),
        ["objection"]
    );
    assert!(project.does(&["fid", "close", "1"]).unwrap_err().contains("Too high."));
    project.does(&["accept", "--yes"]).unwrap();
    assert!(project.does(&["fid", "close", "1"]).unwrap().contains("is closed"));
}

#[test]
fn a_stray_file_is_forges_in_the_next_run_too_and_the_users_never_is() {
    let project = Project::failing();
    project.acts(&["plan", "go"], []);
    project.does(&["fid", "approve", "1", "--yes"]).unwrap();
    let root = project.root.clone();
    let server = Server::answering(move |index, _| {
        if index == 1 {
            std::fs::write(root.join("mine"), "x").unwrap();
            // A change just before a command cannot be told from the command's own.
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        if index == 0 {
            read("answer")
        } else if index == 1 {
            shell("touch sly")
        } else {
            chat::call("give_up", json!({"reason": "no"}))
        }
    });
    let mut command = project.savant(&["run", "--json", "--fid=1"]);
    Run::of(command.envs(model_variables(&server)).output().unwrap(), &server).ends("stopped", 5);
    let run = project.acts(&["run", "--fid=1"], []);
    assert_eq!(
        (run.ends("failed", 3).rules(), &run.result()["findings"][0]["file"]),
        (vec!["outside-plan"], &json!("sly"))
    );
}

#[test]
fn a_loop_that_is_cut_short_cannot_be_closed_unseen() {
    for steps in ["6", "7"] {
        let project = Project::failing();
        let args = ["run", "--yes", "--mode=strict", "--max-steps", steps, "go"];
        project
            .acts(
                &args,
                [start_loop(), ("verifier", "this change", fails("answer:1", "Too high."))],
            )
            .ends("stopped", 5);
        let refusal = project.does(&["fid", "close", "1"]).unwrap_err();
        assert!(
            refusal.contains("cut short") && refusal.contains("Too high.") == (steps == "7"),
            "{refusal}"
        );
    }
}

#[test]
fn a_fid_has_one_process_and_a_kill_gives_no_leave() {
    let project = Project::failing();
    project.acts(&["plan", "go"], []);
    project.does(&["fid", "approve", "1", "--yes"]).unwrap();
    let server = cast([("forge", "", shell("touch sly; sleep 300"))]);
    let mut child =
        project.savant(&["run", "--fid=1"]).envs(model_variables(&server)).spawn().unwrap();
    project.wait_for("sly");
    assert!(
        project.acts(&["run", "--fid=1"], []).ends("error", 1).reason().contains("another process")
    );
    child.kill().and_then(|()| child.wait()).unwrap();
    for _ in 0..2 {
        assert_eq!(
            project.acts(&["run", "--fid=1"], []).ends("needs_review", 4).rules(),
            ["outside-plan"]
        );
    }
}

#[test]
fn an_edit_during_the_review_voids_the_evidence() {
    let project = Project::failing();
    let file = project.root.join("answer");
    let server = Server::answering(move |_, request| {
        let role = role_of(&request.json());
        if role == "recorder" {
            std::fs::write(&file, "0").unwrap();
        }
        usual(&role, &request.json())
    });
    let mut command = project.savant(&["goal", "--yes", "--json", "go"]);
    Run::of(command.envs(model_variables(&server)).output().unwrap(), &server)
        .ends("needs_review", 4);
    assert_eq!(project.statuses(), ["converged"]);
}

#[test]
fn a_plan_can_be_sent_back_and_is_reviewed_again_before_it_is_shown() {
    let revised = (
        "thinker",
        "wants this changed: Add a note",
        report(json!({"plan": plan("With a note", &["answer", "note"], &[])})),
    );
    let (project, server) = (Project::failing(), cast([revised]));
    let mut terminal = Terminal::start(&project, &server, &["goal", "go"]);
    terminal.until("[n] cancel: ");
    terminal.type_in("r\n");
    terminal.until("leave it open: ");
    terminal.type_in("Add a note\n");
    let shown = terminal.until("[n] cancel: ");
    assert!(shown.contains("ADVERSARIAL") && shown.contains("Write answer and note."), "{shown}");
    terminal.type_in("n\n");
    assert!(terminal.finish().contains("is not approved"));
    assert!(
        project.fid_text(0).contains("On seeing a plan: Add a note")
            && project.read("answer") == "41\n"
    );
}
