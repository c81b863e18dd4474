use super::*;

fn by_hand(project: &Project) {
    project.does(&["fid", "new", "Answer", "42"]).unwrap();
    project.edit_fid(0, "## Summary\n", "## Summary\nIt is right.\n");
    project.edit_fid(0, "## Steps\n", "##\u{a0}steps\n*\u{a0}Raise it\n  by one.\n* Check it.\n");
    project.edit_fid(0, "## Files\n", "## Files\n- answer\n");
    project.edit_fid(0, "## Acceptance checks\n", "## Acceptance checks\n- `test -e notes`\n");
}

#[test]
fn closing_needs_an_approval_and_evidence_for_the_present_files() {
    let project = Project::failing();
    by_hand(&project);
    let close = || project.does(&["fid", "close", "1"]);
    assert!(close().unwrap_err().contains("not approved"));
    assert!(
        project.does(&["fid", "approve", "1", "--yes"]).unwrap().contains("1. Raise it by one.")
    );
    project.write("answer", "42\n");
    assert!(close().unwrap_err().contains("`test -e notes` fails"));
    project.write("notes", "");
    assert!(project.does(&["fid", "close", "1", "--static"]).unwrap_err().contains("stays open"));
    assert!(close().unwrap().contains("is closed"));
    assert!(
        project.read("dev/CHANGELOG.md").ends_with("It is right.\n")
            && close().unwrap_err().contains("is closed")
    );
}

#[test]
fn editing_the_text_creates_no_approval_and_voids_one() {
    let project = Project::failing();
    by_hand(&project);
    project.edit_fid(0, "status: created", "status: verified");
    assert_eq!(project.statuses(), ["created"]);
    assert_eq!(
        project.acts(&["run", "--fid=1"], []).ends("stopped", 5).roles(),
        ["verifier", "adversary"]
    );

    project.does(&["fid", "approve", "1", "--yes"]).unwrap();
    let saved = format!("\u{feff}{}\r\n", project.fid_text(0).replace('\n', "\r\n"));
    std::fs::write(project.fids()[0]["path"].as_str().unwrap(), saved).unwrap();
    assert_eq!(project.fids()[0]["approved"], true);
    project.edit_fid(0, "2. Check it.", "");
    assert_eq!(project.statuses(), ["analyzed"]);
    assert_eq!(
        project.acts(&["run", "--fid=1"], []).ends("stopped", 5).roles(),
        ["verifier", "adversary"]
    );

    project.edit_fid(0, "1. Raise", "Raise");
    assert!(project.does(&["fid", "list"]).unwrap_err().contains("this section is a list"));
}

#[test]
fn no_model_can_edit_a_fid() {
    let project = Project::failing();
    by_hand(&project);
    let (before, path) =
        (project.fid_text(0), project.fids()[0]["path"].as_str().unwrap().to_owned());
    let run = project.run([
        replace(&path, "Check it.", ""),
        shell(&format!("rm -r dev; echo >{path}")),
        done(),
    ]);
    assert!(run.sent("is protected") && project.fid_text(0) == before);
}

#[test]
fn two_processes_never_take_the_same_number() {
    let project = Project::failing();
    let start = |number: usize| {
        let home = project.home.join((number % 3).to_string());
        project
            .savant(&["fid", "new", &format!("Number {number}")])
            .env("SAVANT_HOME", home)
            .spawn()
            .unwrap()
    };
    (0..24)
        .map(start)
        .collect::<Vec<_>>()
        .iter_mut()
        .for_each(|child| assert!(child.wait().unwrap().success()));
    let mut ids: Vec<_> = project.fids().iter().map(|fid| fid["id"].to_string()).collect();
    ids.dedup();
    assert_eq!(ids.len(), 24);
}

#[test]
fn records_are_in_the_repository_only_after_init() {
    let project = Project::committed(&[(".gitignore", "target\r\n/dev/scratchpad")]);
    project.does(&["fid", "new", "Early"]).unwrap();
    assert_eq!(project.sh("git status --short"), "");
    project.does(&["init"]).unwrap();
    project.does(&["fid", "new", "Late"]).unwrap();
    assert!(project.fids().len() == 2 && project.sh("ls dev/fids").ends_with("-002-late.md\n"));
    assert_eq!(
        project.read(".gitignore"),
        "target\r\n/dev/scratchpad\r\ndev/experiences/raw-traces.jsonl\r\n.agents/skills/.quarantine/\r\n"
    );
    assert_eq!(project.does(&["init"]).unwrap(), "This project is set up already.\n");

    let schema: Value = serde_json::from_str(&project.read("dev/protocol.schema.json")).unwrap();
    assert_eq!(
        project.read("dev/protocol.schema.json"),
        include_str!("../../../../dev/protocol.schema.json"),
        "run `savant init`"
    );
    let text = project.read("protocol.config.yaml");
    let examples = text.lines().filter_map(|line| line.strip_prefix("# ")).filter(|line| {
        line.starts_with("  ")
            || line.split_once(':').is_some_and(|(key, _)| schema["properties"].get(key).is_some())
    });
    project.write(
        "protocol.config.yaml",
        examples.map(|line| format!("{line}\n")).collect::<String>(),
    );
    assert!(project.does(&["trust", "--yes"]).unwrap().contains("a container of node:24"));
}

#[test]
fn no_record_is_written_through_a_link() {
    let project = Project::failing();
    project.sh("mkdir ../elsewhere; ln -s ../elsewhere dev");
    assert!(project.does(&["fid", "new", "Out"]).unwrap_err().contains("a link leads elsewhere"));
    assert_eq!(project.sh("ls ../elsewhere"), "");
}

#[test]
fn the_thinker_never_writes_over_the_operators_words() {
    let project = Project::failing();
    project.does(&["fid", "new", "Answer"]).unwrap();
    project.edit_fid(0, "## Description\n", "## Description\nMind the newline.\n");
    project
        .acts(&["plan", "--fid=1"], [])
        .ends("unchanged", 0)
        .told("verifier", "Mind the newline.");
    assert!(project.fid_text(0).contains("Mind the newline."));

    let project = Project::failing();
    let path = project.does(&["fid", "new", "Answer"]).unwrap();
    let server = Server::answering(move |_, request| {
        let text = std::fs::read_to_string(path.trim()).unwrap();
        std::fs::write(path.trim(), text.replacen("\n## Summary\n", "\n## Summary\nMine.\n", 1))
            .unwrap();
        usual(&role_of(&request.json()), &request.json())
    });
    let run = Run::of(project.command(&server, &["--fid=1"]).output().unwrap(), &server);
    assert!(
        run.ends("stopped", 5).reason().contains("edited meanwhile")
            && project.fid_text(0).contains("Mine.")
    );
}

#[test]
fn a_fid_with_nothing_to_show_stays_open_and_the_operators_notes_are_kept() {
    let project = Project::failing();
    project.write("answer", "42\n");
    by_hand(&project);
    project.edit_fid(0, "- `test -e notes`", "\n## Ask Sam\n\nFirst.");
    project.edit_fid(0, "- answer", "- [x] notes");
    project.does(&["fid", "approve", "1", "--yes"]).unwrap();
    assert!(
        project.does(&["fid", "close", "1"]).unwrap_err().contains("none of its files has changed")
    );
    project.does(&["accept", "--yes"]).unwrap();
    project.does(&["fid", "close", "1"]).unwrap();
    assert!(
        project.fid_text(0).contains("- `notes`")
            && project.fid_text(0).ends_with("## Ask Sam\n\nFirst.\n")
    );
}

#[test]
fn a_plan_written_by_hand_gets_its_impact_from_the_graph() {
    let project = Project::new(&[
        ("price.py", "def total():\n    return 1\n"),
        ("cart.py", "from price import total\ndef pay():\n    return total()\n"),
    ]);
    by_hand(&project);
    project.edit_fid(0, "- answer", "- price.py");
    project.acts(&["plan", "--fid=1"], []).ends("unchanged", 0);
    assert!(project.fid_text(0).contains("`price.py`. Files that reach it: cart.py."));
}
