//! Replies and streams that go wrong, as far as the turn loop has to deal with them.

use rustix::process::Signal;
use savant_scripted_model::{Response, Server, chat};
use serde_json::{Value, json};

use crate::harness::*;

fn raw_call(arguments: &str) -> Value {
    json!({"tool_calls": [{"index": 0, "id": "c", "function": {"name": "write_file", "arguments": arguments}}]})
}

#[test]
fn p3_a_cut_stream_runs_nothing_and_is_not_kept() {
    let project = Project::new(&[]);
    let mut delta = raw_call(r#"{"path": "a", "content": "x"}"#);
    delta["content"] = "partial".into();
    let cut = Response::sse([json!({"choices": [{"delta": delta}]})]).then_drop();
    let run = project.run([cut, shell("true"), done()]);
    run.ends("unchanged", 0);
    assert_eq!(run.of_type("retry").len(), 1);
    assert!(!run.requests[2].to_string().contains("partial"));
}

#[test]
fn p4_a_wait_is_visible_and_can_be_interrupted() {
    use std::io::BufRead;
    let server = Server::start([
        Response::json(429, json!({"error": "slow down"})).header("Retry-After", "100")
    ]);
    let project = Project::new(&[]);
    let mut child = project.command(&server, &["go"]).spawn().unwrap();
    let mut lines =
        std::io::BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains(r#""wait_ms":100000"#)));
    send(Signal::INT, &child);
    assert!(lines.last().unwrap().contains(r#""verdict":"interrupted""#));
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn p4_spent_credit_is_final_and_the_conversation_resumes() {
    let project = Project::failing();
    let broke = Response::json(
        429,
        json!({"error": {"type": "insufficient_quota", "message": "Out of credit"}}),
    );
    let run = project.run([fix(), broke]);
    assert!(run.ends("error", 1).stderr.contains("Out of credit") && run.requests.len() == 2);
    project.run_with(&["--resume", run.session(), "go on"], [done()]).ends("verified", 0);
}

#[test]
fn p5_a_cut_off_call_is_neither_run_nor_repaired() {
    let cut = chat::reply(raw_call(r#"{"path": "a", "content": "half"#), "length");
    let run = Project::new(&[]).run(vec![cut; 9]);
    assert!(run.ends("stopped", 5).reason().contains("cut off") && run.changed().is_empty());
    assert_eq!(run.requests.len(), 3);
    assert_eq!(run.messages(1)[2]["tool_calls"][0]["function"]["arguments"], "{}");
    assert!(run.said("tool")[0].contains("cut off"));
}

#[test]
fn p9_only_real_calls_count() {
    let project = Project::new(&[]);
    project.run([chat::reply(raw_call(r#"{"path": "a", "content": "x"}"#), "stop"), done()]);
    assert_eq!(project.read("a"), "x");

    for reply in [
        chat::reply(json!({"content": "Calling now."}), "tool_calls"),
        chat::text(
            "```json\n{\"name\": \"write_file\", \"arguments\": {\"path\": \"b\", \"content\": \"x\"}}\n```",
        ),
        chat::text("<tool_call>\n<function=run_command>touch b</function>"),
        chat::text(" "),
    ] {
        let run = project.run(vec![reply; 9]);
        assert!(run.ends("stopped", 5).requests.len() == 3 && !project.root.join("b").exists());
    }
}

#[test]
fn p10_a_cut_prompt_is_reported() {
    let run = Project::new(&[]).run_with(&[&"word ".repeat(12_000)], [done()]);
    assert!(run.of_type("notice")[0]["text"].as_str().unwrap().contains("probably cut"));
}

#[test]
fn p11_a_rejected_item_is_left_out_for_good() {
    let project = Project::new(&[]);
    project.write("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0");
    let thinking = chat::reply(json!({"reasoning_content": "SIGNED", "content": "Seen."}), "stop");
    let reject = |message| Response::json(400, json!({"error": {"message": message}}));
    let run = project.run_with(
        &["--image", "a.png", "look"],
        [reject("image exceeds the maximum size"), thinking],
    );
    let holds = |run: &Run, text| {
        run.requests.iter().map(|request| request.to_string().contains(text)).collect::<Vec<_>>()
    };
    assert_eq!(holds(run.ends("unchanged", 0), "image/png"), [true, false]);
    assert!(run.said("user")[0].contains("An image was here") && run.of_type("notice").len() == 1);

    let run =
        project.run_with(&["-c", "more"], [reject("Invalid signature in thinking block"), done()]);
    assert_eq!(holds(run.ends("unchanged", 0), "SIGNED"), [true, false]);
    assert_eq!(holds(&run, "image/png"), [false, false]);
}

#[test]
fn v4_a_loop_stops_with_its_reason() {
    let run = Project::failing().run(vec![replace("answer", "absent", "x"); 20]);
    assert!(run.ends("stopped", 5).stderr.contains("same call failed") && run.requests.len() == 5);
    assert!(run.said("user")[1].contains("three times"));

    let project = Project::new(&[]);
    project.settings("limits.steps = 4");
    assert!(project.run(vec![shell("true"); 9]).ends("stopped", 5).stderr.contains("4 steps"));
}
