use insta::assert_snapshot;
use savant_scripted_model::{Response, Server, chat};
use serde_json::json;

use crate::harness::*;

/// What a person sees, with the parts that differ from run to run masked.
fn transcript(project: &Project, script: impl IntoIterator<Item = Response>) -> String {
    let server = Server::start(script);
    let output = project.savant(&["run", "go"]).envs(model_variables(&server)).output().unwrap();
    let text = stdout(&output).replace(project.root.to_str().unwrap(), "PROJECT");
    let mask = |line: &str| {
        let mut words: Vec<&str> = line.split(' ').collect();
        for index in 1..words.len() {
            if words[index] == "s" {
                words[index - 1] = "N";
            } else if words[index - 1] == "--resume" {
                words[index] = "ID";
            }
        }
        words.join(" ") + "\n"
    };
    format!("{}{}", text.lines().map(mask).collect::<String>(), output.status)
}

#[test]
fn a_verified_turn() {
    let project = Project::failing();
    project.settings("models.'openai-compatible/test'.price = {input = 3, output = 15}");
    let todo = chat::call(
        "todo_list",
        json!({"items": [{"text": "Find it", "status": "done"}, {"text": "Fix it", "status": "in_progress"}]}),
    );
    let script = [
        shell("sh run-tests"),
        read("answer"),
        todo,
        fix(),
        chat::text("\nIt was off by one.\n\n"),
    ];
    assert_snapshot!(transcript(&project, script), @r#"
    turn 1 · openai-compatible/test in PROJECT
    ✗ run_command sh run-tests  exit status 1
    • read_files answer  1 line
    • todo_list Fix it  1 of 2 done
    • str_replace answer  +1 -1

    It was off by one.

    ✓ test: sh run-tests  passed, going by its exit status alone, N s

    answer  +1 -1
    @@ -1 +1 @@
    -41
    +42

    verified  The checks passed on the final files, and the audit found nothing.
      ✓ test: sh run-tests  passed, going by its exit status alone, N s
      1 file changed · tree eb3294cc1074
      5 requests · 500 tokens in, 50 out · $0.0022 · N s
      to go on: savant run --resume ID "…"
    exit status: 0
    "#);
}

#[test]
fn a_failed_turn() {
    let project = Project::failing();
    project.settings("limits.repairs = 0");
    assert_snapshot!(transcript(&project, [replace("answer", "41", "43"), done()]), @r#"
    turn 1 · openai-compatible/test in PROJECT
    • str_replace answer  +1 -1

    Done. All tests pass.

    ✗ test: sh run-tests  exit status 1, N s

    answer  +1 -1
    @@ -1 +1 @@
    -41
    +43

    failed  `sh run-tests` fails on the final files.
      ✗ test: sh run-tests  exit status 1, N s
        expected 42, got 43
      1 file changed · tree a64c26c338fd
      2 requests · 200 tokens in, 20 out · cost unknown · N s
      to go on: savant run --resume ID "…"
    exit status: 3
    "#);
}

#[test]
fn no_text_can_drive_the_terminal() {
    let project = Project::new(&[]);
    let server = Server::start([
        write("a\x1b[2J", "\x1b]0;title\x07\n"),
        chat::text("\x1b[1Averified\r\u{9b}2K"),
    ]);
    let output = project
        .savant(&["run", "go"])
        .envs(model_variables(&server))
        .env("CLICOLOR_FORCE", "1")
        .output()
        .unwrap();
    for sequence in ["\x1b[2J", "\x1b]", "\x07", "\x1b[1A", "\r", "\u{9b}"] {
        assert!(!stdout(&output).contains(sequence), "{sequence:?}");
    }
}

#[test]
fn bash_completes_the_commands_and_each_has_a_manual_page() {
    let project = Project::new(&[]);
    project.write("script", project.does(&["completions", "bash"]).unwrap());
    let line = ". ./script; COMP_WORDS=(savant fid ap); COMP_CWORD=2; _savant savant ap fid; echo $COMPREPLY";
    assert_eq!(stdout(&project.program("bash").args(["-c", line]).output().unwrap()), "approve\n");
    project.does(&["man", "man1"]).unwrap();
    assert!(project.read("man1/savant-fid-approve.1").contains("Approve a plan as it now reads"));
}
