//! Resuming, and what must stay the same when a conversation goes on.

use std::fs;

use rustix::process::Signal;
use savant_scripted_model::{Response, Server, chat};
use serde_json::{Value, json};

use crate::harness::*;

fn sessions(project: &Project) -> Vec<Value> {
    let listing = stdout(&project.savant(&["sessions", "--json"]).output().unwrap());
    listing.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn p6_each_call_has_one_result_after_an_interrupt_or_a_kill() {
    for signal in [Signal::INT, Signal::KILL] {
        let project = Project::new(&[]);
        let call = |command| ("run_command", json!({"command": command}));
        let server = Server::start([chat::calls(&[
            call("echo 1 >> log"),
            call("echo 2 >> log; touch ready; sleep 300"),
            call("echo 3 >> log"),
        ])]);
        let mut child = project.command(&server, &["go"]).spawn().unwrap();
        project.wait_for("ready");
        send(signal, &child);
        assert_eq!(child.wait().unwrap().code(), (signal == Signal::INT).then_some(130));

        let run = project.run_with(&["--continue", "go on"], [done()]);
        let roles: Vec<_> =
            run.messages(0).iter().map(|message| message["role"].as_str().unwrap()).collect();
        assert_eq!(roles, ["system", "user", "assistant", "tool", "tool", "tool", "user"]);
        for (result, word) in
            run.said("tool").iter().zip(["exit status 0", "interrupted", "not run"])
        {
            assert!(result.contains(word), "{result}");
        }
        assert_eq!((project.read("log").as_str(), run.changed()), ("1\n2\n", vec!["log", "ready"]));
    }
}

#[test]
fn p7_p12_r2_a_later_request_extends_the_earlier_one() {
    let project = Project::failing();
    project.write("AGENTS.md", "Old rule.");
    project.write("odd", "a\u{2028}b\u{85}c\nd");
    let call = json!([{"index": 0, "id": "c", "function": {"name": "read_files", "arguments": r#"{"paths":["odd"]}"#}}]);
    let thinking =
        chat::reply(json!({"reasoning_content": "THOUGHT", "tool_calls": call}), "tool_calls");
    let first = project.run([thinking, fix(), done()]);
    project.write("AGENTS.md", "New rule.");
    project.write("new-folder/file", "");
    let second = project.run_with(&["-c", "--mode", "analyze", "more"], [done()]);

    assert!(second.messages(0).starts_with(first.messages(2)));
    assert_eq!(second.requests[0]["tools"], first.requests[0]["tools"]);
    assert_eq!(second.messages(0)[2]["reasoning_content"], "THOUGHT");
    assert!(
        second.said("tool")[0].contains("a\u{2028}b\u{85}c\n")
            && second.said("user")[1].contains("New rule.")
    );
}

#[test]
fn p8_a_conversation_moves_to_another_provider_and_back() {
    let project = Project::new(&[]);
    let call = json!([{"index": 0, "id": "functions.run:0", "function": {"name": "list_files", "arguments": "{}"}}]);
    let step =
        chat::reply(json!({"reasoning_content": "FOREIGN", "tool_calls": call}), "tool_calls");
    let first = project.run([step.clone(), step, done()]);

    let server = Server::start([Response::sse([
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Hello"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "message_stop"}),
    ])]);
    let mut command = project.command(&server, &["-c", "--model", "anthropic/test", "more"]);
    let second = Run::of(
        command
            .env("ANTHROPIC_BASE_URL", server.url())
            .env("ANTHROPIC_API_KEY", "k")
            .output()
            .unwrap(),
        &server,
    );
    let body = second.ends("unchanged", 0).requests[0].to_string();
    assert!(
        !body.contains("FOREIGN")
            && !body.contains("functions.run:0")
            && body.matches("tool_use_id").count() == 2
    );

    let third = project.run_with(&["-c", "back"], [done()]);
    assert!(third.ends("unchanged", 0).messages(0).starts_with(first.messages(2)));
}

/// The model inserts numbered lines, going only by what it is told of its calls. `SAVANT_KILLS`
/// sets how often the task is killed.
#[test]
fn r1_a_kill_at_any_moment_resumes_with_no_lost_or_repeated_edit() {
    const LINES: usize = 6;
    let mut kills_left: usize =
        std::env::var("SAVANT_KILLS").map_or(20, |kills| kills.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(4);
    let server = Server::answering(|_, request| {
        let request = request.json();
        let results = request["messages"].as_array().unwrap().iter().filter_map(|message| {
            message["content"].as_str().filter(|_| message["role"] == "tool")
        });
        let written = results
            .filter(|text| text.starts_with("Edited") || text.starts_with("The edit was applied"))
            .count();
        let insert =
            ("str_replace", json!({"path": "f", "old": "END", "new": format!("{written}\nEND")}));
        if written < LINES {
            chat::calls(&[("run_command", json!({"command": "cat f"})), insert])
        } else {
            done()
        }
    });
    while kills_left > 0 {
        let project = Project::committed(&[
            ("f", "END\n"),
            ("protocol.config.yaml", "commands: {test: grep -q 5 f}"),
        ]);
        let start = || {
            let resume = (!sessions(&project).is_empty()).then_some("--continue");
            project.command(&server, &["go"]).args(resume).spawn().unwrap()
        };
        for _ in 0..kills_left.min(4) {
            let (mut child, seen) = (start(), server.requests().len());
            server.wait_for_requests(seen + random.usize(..2));
            std::thread::sleep(std::time::Duration::from_micros(random.u64(..20_000)));
            child.kill().unwrap();
            kills_left -= usize::from(child.wait().unwrap().code().is_none());
        }
        let run = Run::of(start().wait_with_output().unwrap(), &Server::start([]));
        assert_eq!(
            (run.code, project.read("f").as_str()),
            (0, "0\n1\n2\n3\n4\n5\nEND\n"),
            "{}",
            run.result()
        );
        assert_eq!(project.sh("git status --short"), " M f\n");
    }
}

#[test]
fn r3_settings_survive_many_writers_and_are_never_replaced() {
    let project = Project::new(&[]);
    project.settings("# mine\nmodel = 'a/b' # kept\n");
    let set = |key: &str, value| project.savant(&["config", "set", key, value]).spawn().unwrap();
    let writers: Vec<_> = (0..8)
        .map(|n| set(&format!("models.'p/m{n}'.context_tokens"), "4096"))
        .chain([set("model", "c/d")])
        .collect();
    writers.into_iter().for_each(|mut writer| assert!(writer.wait().unwrap().success()));
    let text = || fs::read_to_string(project.home.join("settings.toml")).unwrap();
    assert!(
        text().starts_with("# mine\nmodel = \"c/d\" # kept\n")
            && text().matches("= 4096").count() == 8,
        "{}",
        text()
    );

    let before = text();
    assert!(!set("limits.steps", "many").wait().unwrap().success() && text() == before);
    project.settings("model = [oops");
    assert!(!set("model", "c/d").wait().unwrap().success() && text() == "model = [oops");
}

#[test]
fn r3_a_second_resume_is_refused() {
    let project = Project::new(&[]);
    let server = Server::start([Response::sse([]).then_hang()]);
    let mut first = project.command(&server, &["go"]).spawn().unwrap();
    server.wait_for_requests(1);
    assert!(
        project.run_with(&["-c", "too"], []).ends("error", 1).reason().contains("another process")
    );
    first.kill().unwrap();
    first.wait().unwrap();
}

#[test]
fn r4_a_moved_project_resumes_and_similar_names_share_nothing() {
    let mut project = Project::new(&[("a-b/c/f", "1"), ("a/b-c/f", "1")]);
    let top = project.root.clone();
    project.root = top.join("a-b/c");
    let first = project.run([replace("f", "1", "2"), done()]);
    let resume = ["--resume", first.session(), "more"];

    project.root = top.join("a/b-c");
    assert!(sessions(&project).is_empty());
    project.run_with(&["-c", "more"], []).ends("error", 1);
    assert!(project.run_with(&resume, []).ends("error", 1).reason().contains("belongs to"));

    fs::rename(top.join("a-b/c"), top.join("moved")).unwrap();
    project.root = top.join("moved");
    let database = project.home.join("sessions.db");
    let age = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('UPDATE sessions SET updated_ms = 0'); db.commit()";
    assert!(project.program("python3").args(["-c", age]).arg(database).status().unwrap().success());
    assert_eq!(project.run_with(&resume, [done()]).ends("needs_review", 4).changed(), ["f"]);
    assert_eq!(sessions(&project)[0]["title"], "do it");
}
