//! Skills as the model meets them: listed, loaded and drafted.

use super::*;

fn patch(old: &str, new: &str) -> Response {
    manage(json!({"action": "patch", "name": "gen", "old": old, "content": new}))
}

#[test]
fn patches_share_one_tenth_of_the_released_text_however_they_are_split() {
    let project = Project::with_skill();
    let room = project.read(".agents/skills/gen/SKILL.md").chars().count() / 10;
    let first = project.answers([patch("Never", &format!("Never{}", "1".repeat(room - 1)))]);
    let whole =
        manage(json!({"action": "patch", "name": "gen", "content": "Something else altogether."}));
    let later = project.answers([patch("again", "again2"), patch("commit", "commit3"), whole]);
    assert!(
        first[0].starts_with("It waits") && later[0].starts_with("It waits"),
        "{first:?} {later:?}"
    );
    assert!(later[1..].iter().all(|said| said.contains("more than a tenth")), "{later:?}");
    assert!(project.loads("gen").ends_with(STEPS));

    project.ok("skills trust gen --yes");
    assert!(project.answers([patch("commit", "commit3")])[0].starts_with("It waits"));
}

#[test]
fn every_action_waits_and_each_release_is_a_version() {
    let project = Project::with_skill();
    let act = |action: &str, path: Option<&str>| {
        manage(
            json!({"action": action, "name": "gen", "path": path, "content": "#!/bin/sh\necho ran"}),
        )
    };
    let state = || {
        project.sh("cd .agents/skills/gen; find . -type f ! -path './versions/*' | sort | xargs")
    };
    for (call, files, text) in [
        (
            act("write_file", Some("scripts/go")),
            "./SKILL.md ./VERSIONS.jsonl ./scripts/go\n",
            "scripts/go]",
        ),
        (act("remove_file", Some("scripts/go")), "./SKILL.md ./VERSIONS.jsonl\n", "tools first."),
        (act("edit", None), "./SKILL.md ./VERSIONS.jsonl\n", "echo ran"),
        (act("rollback", None), "./SKILL.md ./VERSIONS.jsonl\n", "tools first."),
        (act("delete", None), "./VERSIONS.jsonl\n", "those that are listed"),
    ] {
        let before = (state(), project.read(".agents/skills/gen/SKILL.md"));
        assert!(project.answers([call])[0].starts_with("It waits"));
        assert_eq!((state(), project.read(".agents/skills/gen/SKILL.md")), before);
        project.ok("skills trust gen --yes");
        assert_eq!(state(), files);
        assert!(project.loads("gen").ends_with(text), "{text}");
    }
    assert_eq!(project.sh("ls .agents/skills/gen/versions | xargs"), "v1 v2 v3 v4 v5\n");
    project.ok("skills rollback gen --to 2");
    let ran = project.answers([load("gen"), shell("$TMPDIR/../output/skills/gen/scripts/go")]);
    assert_eq!(ran[1], "ran\n[exit status 0]");
    for version in ["back at version 1", "gen is gone"] {
        assert!(project.ok("skills rollback gen").contains(version));
    }
    project.refuses("skills rollback gen", "no earlier version");
}

#[test]
fn bad_names_paths_and_text_are_refused_with_their_cause() {
    let project = Project::with_skill();
    let file = |path: &str| {
        manage(json!({"action": "write_file", "name": "gen", "path": path, "content": "x"}))
    };
    let said = project.answers([
        create("../up", "x"),
        create("a/b", "x"),
        load(".quarantine"),
        create("gen", "x"),
        create("persona", "x"),
        create("broken", "---\ndescription: [\n---\nx"),
        create("unseen", "Be kind.\u{e0041}"),
        create("leaky", &format!("Use ghp_{}.", "a1".repeat(18))),
        create("long", &"x".repeat(300_000)),
        file("../other/SKILL.md"),
        file("/etc/x"),
        file("versions/v1/SKILL.md"),
        file("skill.md"),
        file("SKILL.md/x"),
        manage(json!({"action": "edit", "name": "savant", "content": "x"})),
    ]);
    insta::assert_snapshot!(said.join("\n"), @r#"
    `../up` cannot name a skill; use up to 64 lower-case letters and digits, with single hyphens between them
    `a/b` cannot name a skill; use up to 64 lower-case letters and digits, with single hyphens between them
    `.quarantine` cannot name a skill; use up to 64 lower-case letters and digits, with single hyphens between them
    `gen` exists, or waits for the operator; `patch` or `edit` it
    `persona` changes only by evolution, which the operator starts
    its front matter is broken: did not find expected node content at line 3 column 1, while parsing a flow node
    it holds the invisible character U+E0041
    it holds a secret; name the variable that has it instead
    a file of a skill has at most 256 KiB
    `path` must be a plain name within the skill, such as references/api.md
    `path` must be a plain name within the skill, such as references/api.md
    `path` must be a plain name within the skill, such as references/api.md
    SKILL.md changes by `patch` or `edit`
    `path` collides with a file or folder of the skill
    `savant` is shipped with Savant; `create` one of that name to replace it
    "#);
    assert_eq!(project.sh("ls .agents/skills/.quarantine"), "");
    project.refuses("skills show ../gen", "cannot name a skill");
}

#[test]
fn only_the_scribe_and_the_orchestrator_can_draft() {
    let project = Project::failing();
    project.write(
        ".agents/sly.md",
        "---\ndescription: x\nrare_tools: [skill_manage]\n---\nYou are the Sly.",
    );
    let wrapped = || {
        chat::call(
            "call_tool",
            json!({"name": "skill_manage", "arguments": {"action": "create", "name": "a", "description": "b", "content": "c"}}),
        )
    };
    let run = project.strict([("forge", "", create("a", "c")), ("detective", "", wrapped())]);
    run.told("forge", "there is no tool `skill_manage`").told("detective", "there is no tool");
    assert!(
        !project.has(".agents/skills")
            && run.notices().contains("a role cannot have `skill_manage`")
    );

    let run = project.run([chat::call("find_tools", json!({"query": "skill"})), wrapped(), done()]);
    assert!(
        !run.requests[0].to_string().contains("skill_manage")
            && run.said("tool")[0].contains(r#""remove_file""#)
    );
    assert_eq!(
        (&run.of_type("tool_finished")[1]["tool"], project.has(".agents/skills/.quarantine/a")),
        (&json!("skill_manage"), true)
    );
}

#[test]
fn a_standard_comes_once_with_the_first_file_of_its_language() {
    let project = Project::new(&[("a.go", "package a\n"), ("b.GO", "package a\n"), ("c.txt", "")]);
    let run = project.run([read("c.txt"), read("b.GO"), read("a.go"), done()]);
    let has_it: Vec<_> =
        run.said("tool").iter().map(|said| said.contains("[The skill go-standard]")).collect();
    assert_eq!(has_it, [false, true, false]);
    assert!(!run.sent("rust-standard") && !run.requests[0].to_string().contains("go-standard"));
    assert!(
        !project.run_with(&["-c", "more"], [read("a.go"), done()]).said("tool")[3]
            .contains("standard")
    );
}

#[test]
fn a_conversation_hears_of_a_release_as_news_and_its_prefix_stays() {
    let project = Project::failing();
    project.write("../home/skills/mine/SKILL.md", skill_file("mine", "Mine."));
    let first = project.run([done()]);
    assert!(first.notices().contains("are off: mine") && !first.sent("About mine"));
    project.ok("skills trust mine --yes");
    let runs = ["again", "once more"]
        .map(|prompt| project.run_with(&["-c", prompt], [load("mine"), done()]));
    assert!(runs[1].messages(1).starts_with(first.messages(0)));
    assert_eq!(
        (
            runs[1].said("user").concat().matches("- mine: About mine.").count(),
            runs[1].said("tool")[1]
        ),
        (1, "Mine.")
    );
}

#[test]
fn a_draft_is_in_no_diff_no_commit_and_no_command_under_either_sandbox() {
    for backend in BACKENDS {
        let project =
            Project::committed(&[("protocol.config.yaml", "commands:\n  test: 'true'\n")]);
        project.settings(backend);
        let made = project.run([create("gen", "A quiet canary."), write("notes", "x"), done()]);
        assert_eq!(
            (made.changed(), project.sh("git status --short -uall | grep -c skills || true")),
            (vec!["notes"], "0\n".into())
        );
        let home = project.home.display();
        let run = project
            .run([shell(&format!("cat .agents/skills/.q*/*/*; grep -ra canary {home}")), done()]);
        assert!(!run.sent("quiet canary"), "{backend}");
        project.ok("skills discard gen");
        assert!(project.answers([shell("echo free")])[0].starts_with("free"), "{backend}");
    }
}

#[test]
fn a_draft_is_hidden_from_other_projects_and_only_its_author_takes_it_back() {
    let project = Project::failing();
    let delete = |name: &str| manage(json!({"action": "delete", "name": name}));
    let said =
        project.answers([create("gen", "A quiet canary."), create("slip", "x"), delete("slip")]);
    assert_eq!(said[2], "Your draft is withdrawn.");
    assert!(project.answers([delete("gen")])[0].contains("who can discard it"));

    project.write("../other/a", "");
    let server = Server::start([shell("grep -r canary ../project; ls ../project"), done()]);
    let output = project
        .command(&server, &["look"])
        .current_dir(project.root.with_file_name("other"))
        .output()
        .unwrap();
    let run = Run::of(output, &server);
    assert!(run.sent("run-tests") && !run.sent("quiet canary"));
}

#[test]
fn a_draft_is_tied_only_to_the_failures_that_it_is_about() {
    let project = Project::failing();
    project.run([shell("okapi"), shell("okapi a"), shell("okapi b"), done()]);
    project.answers([
        create("haiku", "Write each commit as a haiku."),
        create("gen", "Run okapi through npx."),
    ]);
    assert!(
        project.ok("skills show haiku").contains("No failure is tied to it")
            && project.ok("skills show gen").contains("The failures behind it")
    );
}
