use insta::assert_snapshot;
use serde_json::Value;

use crate::harness::*;

fn trusting(hooks: &str) -> Project {
    let project =
        Project::committed(&[("a", "1"), ("protocol.config.yaml", &format!("hooks:\n{hooks}"))]);
    project.does(&["trust", "--yes"]).unwrap();
    project
}

#[test]
fn each_event_reaches_its_hooks_as_json() {
    let events = [
        "SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure",
        "SubagentStart", "SubagentStop", "SessionEnd",
    ];
    let project = trusting(&events.map(|event| format!("- {{event: {event}, matcher: 'str_.*|x', command: cat >> ../log; echo >> ../log}}\n")).concat());
    let run = project.run([read("a"), replace("a", "1", "2"), replace("a", "1", "2"), done()]);
    let log = project
        .read("../log")
        .replace(run.session(), "ID")
        .replace(project.root.to_str().unwrap(), "ROOT");
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    assert_snapshot!(log, @r#"
    {"source":"startup","hook_event_name":"SessionStart","session_id":"ID","agent_type":"orchestrator","cwd":"ROOT"}
    {"prompt":"do it","hook_event_name":"UserPromptSubmit","session_id":"ID","agent_type":"orchestrator","cwd":"ROOT"}
    {"tool_name":"str_replace","tool_input":{"path":"a","old":"1","new":"2"},"tool_response":null,"hook_event_name":"PreToolUse","session_id":"ID","agent_type":"orchestrator","cwd":"ROOT"}
    {"tool_name":"str_replace","tool_input":{"path":"a","old":"1","new":"2"},"tool_response":"Edited a from line 1 (+1 -1).","hook_event_name":"PostToolUse","session_id":"ID","agent_type":"orchestrator","cwd":"ROOT"}
    {"tool_name":"str_replace","tool_input":{"path":"a","old":"1","new":"2"},"tool_response":null,"hook_event_name":"PreToolUse","session_id":"ID","agent_type":"orchestrator","cwd":"ROOT"}
    {"tool_name":"str_replace","tool_input":{"path":"a","old":"1","new":"2"},"tool_response":"a: the text to replace is not in the file. Read the file, and copy the text exactly.\nNothing was written.","hook_event_name":"PostToolUseFailure","session_id":"ID","agent_type":"orchestrator","cwd":"ROOT"}
    {"verdict":"needs_review","hook_event_name":"SessionEnd","session_id":"ID","agent_type":"orchestrator","cwd":"ROOT"}
    "#);
}

#[test]
fn exit_status_two_blocks_and_says_why() {
    let project = trusting(
        "- {event: PreToolUse, matcher: write_file, command: 'echo not today >&2; exit 2'}\n- {event: PreToolUse, matcher: run_command, action: block}",
    );
    let run = project.run([write("b", "x"), shell("touch c"), done()]);
    assert!(
        run.ends("unchanged", 0).said("tool")[0].contains("not today")
            && run.said("tool")[1].contains("blocks")
    );

    let run = trusting("- {event: UserPromptSubmit, command: exit 2}").run([done()]);
    assert!(run.ends("stopped", 5).requests.is_empty());
}

#[test]
fn a_hook_that_hangs_or_fails_is_reported_and_the_turn_goes_on() {
    let project = trusting(
        "- {event: SessionStart, command: sleep 300, timeout_seconds: 1}\n- {event: SessionStart, command: exit 1}",
    );
    let notices = project.run([done()]).ends("unchanged", 0).notices();
    assert!(notices.contains("stopped after 1 s") && notices.contains("exit status 1"));
}

#[test]
fn hooks_add_context_and_their_scripts_are_protected() {
    let project = trusting(
        "- {event: SessionStart, action: git-status}\n- {event: UserPromptSubmit, command: echo CONTEXT}\n- {event: SessionEnd, command: sh a || true}",
    );
    project.write("dirty", "");
    let run = project.run([replace("a", "1", "x"), shell("echo x > a"), done()]);
    assert!(
        run.sent("uncommitted changes: dirty") && run.sent("CONTEXT") && project.read("a") == "1"
    );
}

#[test]
fn a_malformed_hook_is_named() {
    let run = Project::new(&[("protocol.config.yaml", "hooks:\n- event: PreToolUse\n")]).run([]);
    assert!(
        run.ends("error", 1).reason().contains(":2: hooks: a hook needs either"),
        "{}",
        run.reason()
    );
}
