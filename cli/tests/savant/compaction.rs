use std::io::Write;
use std::process::Stdio;

use savant_scripted_model::{Request, Response, Server, chat};
use serde_json::{Value, json};

use crate::harness::*;

fn project() -> Project {
    let project = Project::new(&[
        ("AGENTS.md", "ROOT RULE"),
        ("src/AGENTS.md", "NESTED RULE"),
        ("src/long", &"0123456789 abcdefghi\n".repeat(300)),
    ]);
    project.settings("models.'openai-compatible/test'.context_tokens = 8000");
    project
}

fn wants_summary(request: &Request) -> bool {
    request.json().get("tools").is_none()
}

fn too_long() -> Response {
    Response::json(
        400,
        json!({"error": {"code": "context_length_exceeded", "message": "the prompt is too long"}}),
    )
}

/// Reads a long file `reads` times and finishes, answering requests for a summary with `summary`.
fn reader(
    mut reads: usize,
    mut summary: impl FnMut(&Request) -> Response + Send + 'static,
) -> Server {
    Server::answering(move |_, request| match reads.checked_sub(1) {
        _ if wants_summary(request) => summary(request),
        Some(left) => {
            reads = left;
            read("src/long")
        }
        None => done(),
    })
}

fn run(project: &Project, server: &Server, args: &[&str]) -> Run {
    Run::of(project.command(server, args).output().unwrap(), server)
}

fn last(run: &Run) -> String {
    run.requests.last().map(Value::to_string).unwrap()
}

#[test]
fn c1_instructions_and_the_users_words_survive_word_for_word() {
    let project = project();
    project.run_with(&["Tidy up, and do not touch `db/`."], [done()]);
    let run = run(
        &project,
        &reader(9, |_| chat::text("A summary that omits it all.")),
        &["-c", "Now read everything."],
    );
    assert!(run.ends("unchanged", 0).of_type("compacted").len() >= 2);
    for kept in [
        "ROOT RULE",
        "NESTED RULE",
        "finished: unchanged\\\">\\nTidy up, and do not touch `db/`.",
        "<current>\\nNow read everything.",
    ] {
        assert_eq!(last(&run).matches(kept).count(), 1, "{kept}");
    }
    let resumed = project.run_with(&["-c", "more"], [done()]);
    assert!(resumed.messages(0).starts_with(run.messages(run.requests.len() - 1)));
}

#[test]
fn c2_an_overflow_is_recovered_from_even_if_the_summary_overflows_too() {
    let project = project();
    project.settings("");
    let mut reads = 0;
    let server = Server::answering(move |_, request| match wants_summary(request) {
        true if request.body.len() > 3_000 => too_long(),
        true => chat::text("Notes."),
        false if request.body.len() > 25_000 => too_long(),
        false if reads == 7 => done(),
        false => {
            reads += 1;
            read("src/long")
        }
    });
    let run = run(&project, &server, &["go"]);
    assert!(!run.ends("unchanged", 0).of_type("compacted").is_empty());
    assert_eq!(run.said("assistant").len(), run.said("tool").len());
}

#[test]
fn c3_a_failed_or_empty_summary_leaves_the_history_in_force() {
    for failure in [chat::text(" "), Response::json(400, json!({"error": "no"}))] {
        let run = run(&project(), &reader(4, move |_| failure.clone()), &["go"]);
        assert!(run.ends("unchanged", 0).notices().contains("could not be summarised"));
        assert_eq!(run.said("tool").len(), 4);
    }
    let project = project();
    run(&project, &reader(5, |_| chat::text("Notes.")), &["go"]);
    assert_eq!(project.does(&["replay"]).unwrap().matches("read_files").count(), 5);
}

#[test]
fn c4_a_window_that_stays_full_stops_the_turn_and_summaries_do_not_grow() {
    let server = Server::answering(|_, request| {
        let call = json!([{"id": "c", "function": {"name": "list_files", "arguments": "{}"}}]);
        let full = [
            json!({"choices": [{"delta": {"tool_calls": call}, "finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 7900}}),
        ];
        if wants_summary(request) {
            chat::text(&"long ".repeat(9_000))
        } else {
            Response::sse(full)
        }
    });
    let run = run(&project(), &server, &["go"]);
    assert!(
        run.ends("stopped", 5)
            .reason()
            .contains("for the system prompt, project instructions and tools")
    );
    let sizes: Vec<_> = run
        .of_type("compacted")
        .iter()
        .map(|event| event["text"].as_str().unwrap().len())
        .collect();
    assert!(sizes.len() == 3 && sizes[0] < 5_000 && sizes.is_sorted_by(|a, b| a >= b), "{sizes:?}");
}

#[test]
fn c5_a_message_sent_during_the_summary_comes_once_and_after_it() {
    let (project, (asked, summarising)) = (project(), std::sync::mpsc::channel());
    let server = reader(4, move |_| {
        asked.send(()).unwrap();
        chat::text("NOTES").split_at([1]).paced(std::time::Duration::from_millis(500))
    });
    let mut child =
        project.command(&server, &["--steer", "go"]).stdin(Stdio::piped()).spawn().unwrap();
    summarising.recv().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "STEERED").unwrap();
    drop(child.stdin.take());
    let request = last(&Run::of(child.wait_with_output().unwrap(), &server));
    assert!(
        request.matches("STEERED").count() == 1 && request.find("NOTES") < request.find("STEERED")
    );
}
