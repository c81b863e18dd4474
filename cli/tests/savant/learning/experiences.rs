//! What is captured, what is not, and how it is grouped.

use super::*;

fn errors(project: &Project) -> Vec<String> {
    let mut all: Vec<_> = project
        .patterns()
        .iter()
        .map(|pattern| pattern["error"].as_str().unwrap().to_owned())
        .collect();
    all.sort();
    all
}

#[test]
fn a_record_has_no_input_no_secret_and_no_path_of_this_machine() {
    let project = Project::failing();
    project.write(".env", "DB_PASSWORD=Tr0ub4dor-and-3\n");
    let token = format!("ghp_{}", "a1".repeat(18));
    project.run([shell(&format!("echo \"error: $PWD/src/a.c and $HOME/x/y refuse {token} Tr0ub4dor-and-3\"; exit 3 # private-note")), done()]);
    let record: Value = serde_json::from_str(&project.read(TRACES)).unwrap();
    assert_eq!(
        record["error"],
        "error: src/a.c and …/y refuse [redacted by Savant] [redacted by Savant]"
    );
    assert!(
        !record.to_string().contains("private-note") && !record.to_string().contains("/var/tmp")
    );
}

#[test]
fn failures_that_were_meant_never_count() {
    let project = Project::failing();
    project.write("test_a.py", "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): self.assertEqual(1, 2)\n");
    project.run([
        chat::call("code_search", json!({"pattern": "nowhere"})),
        shell("grep -r nowhere ."),
        shell("cat answer | grep -c 7"),
        shell("test -f missing && echo there"),
        shell("diff answer run-tests"),
        shell("ls && grep zzz answer"),
        shell("ls | xargs grep zzz"),
        shell("command -v no-such"),
        shell("git config --get no.such"),
        manage(json!({"action": "create", "name": "a b"})),
        shell("python3 -m unittest"),
        chat::call("run_command", json!({"command": "sh run-tests", "expect_failure": true})),
        shell_with("network", "make fetch"),
        done(),
    ]);
    project.strict([("detective", "", shell("sh run-tests"))]).told("detective", "expected 42");
    assert_eq!(errors(&project), [""; 0]);

    project.run([
        shell("grep x missing-file"),
        shell("echo x = 1 >a.py"),
        shell("python3 -m unittest"),
        shell("rm a.py"),
        done(),
    ]);
    assert_eq!(
        errors(&project),
        ["AssertionError: 1 != 2", "grep: missing-file: No such file or directory"]
    );
}

#[test]
fn what_ended_a_failure_is_kept_for_commands_and_for_audits_across_turns() {
    let project = Project::failing();
    project.write("answer", "42\n");
    project.write("tool.sh", "cat settings\n");
    project.settings("limits.repairs = 0");
    project
        .run([
            shell("sh tool.sh"),
            shell("sh run-tests"),
            write("settings", "on"),
            shell("sh tool.sh"),
            replace("answer", "42", "7"),
            done(),
        ])
        .ends("failed", 3);
    project.run_with(&["-c", "mend it"], [replace("answer", "7", "42"), done()]);
    let fixes: Vec<_> = project
        .patterns()
        .iter()
        .map(|own| format!("{} {} {}", own["tool"], own["error"], own["fix"]))
        .collect();
    insta::assert_snapshot!(fixes.join("\n"), @r#"
    "audit" "expected 42, got 7" "verified, after a change to answer"
    "run_command" "cat: settings: No such file or directory" "`sh` succeeded, after `sh`, an edit of settings"
    "#);
}

#[test]
fn only_the_last_fortnight_promotes_and_a_torn_line_loses_no_other() {
    let project = Project::failing();
    project.run([shell("nope"), shell("nope"), done()]);
    let lines = project.read(TRACES);
    let year = &lines[lines.find("\"at\":\"").unwrap() + 6..][..4];
    project.write(
        TRACES,
        format!(
            "\u{feff}{}\r\n{}",
            lines.replace(&format!("\"{year}-"), "\"2001-").replace('\n', "\r\n"),
            &lines[..40]
        ),
    );
    project.run([shell("nope"), shell("nope"), done()]);
    let said = project.ok("experiences dedup");
    assert!(
        said.contains("4 failures in 1 group; 0 promoted")
            && said.contains("1 line of raw-traces.jsonl could not be read"),
        "{said}"
    );
    project.run([shell("nope"), done()]);
    assert_eq!(project.patterns()[0]["promoted"], true);
}

#[test]
fn capture_never_fails_a_turn_or_follows_a_link() {
    for obstacle in [
        "mkdir -p dev/experiences/raw-traces.jsonl",
        "mkdir -p dev ../else; ln -s ../../else dev/experiences",
        "mkdir -p dev/experiences; mkfifo dev/experiences/raw-traces.jsonl",
    ] {
        let project = Project::failing();
        project.sh(obstacle);
        let run = project.run([shell("nope"), shell("nope2"), fix(), done()]);
        assert_eq!(
            run.ends("verified", 0).notices().matches("without some of its learning").count(),
            1,
            "{obstacle}"
        );
        assert!(!project.has("../else/raw-traces.jsonl"));
    }
}

#[test]
fn nothing_is_left_in_a_project_that_has_no_settings_or_is_only_read() {
    let (bare, read_only) = (Project::new(&[("a", "")]), Project::failing());
    bare.run([shell("nope"), create("gen", STEPS), done()]);
    let refused = read_only
        .run_with(&["--mode=analyze", "look"], [shell("nope"), create("gen", STEPS), done()]);
    assert!(refused.said("tool")[1].contains("read-only"));
    assert_eq!(
        (&*bare.sh("ls -A"), &*read_only.sh("ls -A")),
        ("a\n", "answer\nprotocol.config.yaml\nrun-tests\n")
    );
    assert!(errors(&bare)[0].contains("nope") && errors(&read_only).len() == 1);

    bare.ok("skills trust gen --yes");
    bare.sh("for own in ../home/projects/*; do echo '- A lesson.' >$own/dev/LEARNINGS.md; done");
    bare.ok("init");
    assert!(bare.loads("gen").contains(STEPS) && !errors(&bare).is_empty());
    assert!(
        bare.has(".agents/skills/gen/versions/v1/SKILL.md")
            && bare.read("dev/LEARNINGS.md").ends_with("\n- A lesson.\n")
    );
    assert_eq!(
        (
            bare.json_lines("lessons list --json").len(),
            bare.ok("skills list").matches("gen ").count()
        ),
        (1, 1)
    );
}

#[test]
fn capture_can_be_narrowed_or_turned_off() {
    let narrowed = "[[hooks]]\nevent = 'PostToolUseFailure'\nmatcher = 'str_replace'\naction = 'experience-capture'";
    for (settings, expected) in [("", 2), (narrowed, 1), ("learning.capture = false", 0)] {
        let project = Project::failing();
        project.settings(settings);
        project.run([shell("nope"), replace("answer", "99", "1"), done()]);
        assert_eq!(errors(&project).len(), expected, "{settings}");
    }
}
