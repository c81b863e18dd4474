//! `savant mcp serve`, as another assistant talks to it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::*;

struct Caller {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Caller {
    fn open(project: &Project, server: &Server) -> Self {
        // A missing answer then ends the test, and does not hang it.
        let mut child = project
            .program("timeout")
            .args(["60", SAVANT, "mcp", "serve"])
            .envs(model_variables(server))
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let mut caller =
            Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
        assert_eq!(caller.request("initialize", hello)["result"]["serverInfo"]["name"], "savant");
        caller.write(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
        caller
    }

    fn write(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn read(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.write(
            &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string(),
        );
        self.read()
    }

    /// Its text, as JSON where it is that.
    fn call(&mut self, name: &str, arguments: Value) -> Value {
        let answer = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        let text =
            answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"));
        serde_json::from_str(text).unwrap_or(text.into())
    }
}

#[test]
fn a_caller_audits_asks_the_graph_and_takes_a_task_to_its_verdict() {
    let project = Project::committed(&[
        ("answer", "41\n"),
        ("a.py", "def one():\n    pass\n\ndef two():\n    one()\n"),
        ("protocol.config.yaml", "commands:\n  test: grep -qx 42 answer\n"),
    ]);
    project.does(&["memory", "add", "Answers are checked by grep."]).unwrap();
    project.does(&["fid", "new", "Round the answer"]).unwrap();
    let server = Server::start([fix(), done()]);
    let mut caller = Caller::open(&project, &server);
    let tools = caller.request("tools/list", json!({}))["result"]["tools"].clone();
    let names: Vec<_> =
        tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names.join(" "),
        "audit code_graph memory_search fids history status start_task follow_task"
    );

    assert!(
        caller
            .call("code_graph", json!({"query": "callers", "name": "one"}))
            .to_string()
            .contains("a.py:5")
    );
    assert_eq!(
        caller.call("memory_search", json!({"query": "grep"}))[0]["text"],
        "Answers are checked by grep."
    );
    assert_eq!(caller.call("fids", json!({}))[0]["title"], "Round the answer");
    let task = caller.call("start_task", json!({"prompt": "make it 42"}));
    let followed = caller.call("follow_task", task);
    assert_eq!(
        (&followed["result"]["verdict"], &followed["steps"][0]),
        (&json!("verified"), &json!("user: make it 42"))
    );
    assert_eq!(
        caller.call("status", json!({}))["tasks"],
        json!([{"task": 1, "verdict": "verified"}])
    );
    assert!(
        caller
            .call("history", json!({"session": followed["result"]["session"]}))
            .to_string()
            .contains("str_replace answer")
    );

    assert_eq!(caller.call("audit", json!({}))["verdict"], "verified");
    project.write("a.py", "def two():\n    one()\n\ndef three():\n    raise NotImplementedError\n");
    assert_eq!(caller.call("audit", json!({"static": true}))["verdict"], "failed");
}

#[test]
fn bad_messages_get_errors_and_the_callers_end_interrupts_its_tasks() {
    let (project, server) = (Project::failing(), Server::start([shell("touch begun; sleep 600")]));
    let mut caller = Caller::open(&project, &server);
    let oversized =
        json!({"jsonrpc": "2.0", "id": 7, "method": "ping", "params": {"x": "x".repeat(17 << 20)}})
            .to_string();
    for line in ["{not json", r#"{"jsonrpc": "2.0", "id": 3}"#, &oversized] {
        caller.write(line);
        assert!(caller.read()["error"]["code"].is_i64(), "{line:.20}");
    }
    assert_eq!(caller.request("tools/call", json!({"name": "trust"}))["error"]["code"], -32602);
    assert!(
        caller
            .call("start_task", json!({"prompt": "x", "yes": true}))
            .to_string()
            .contains("unknown field `yes`")
    );

    caller.call("start_task", json!({"prompt": "wait"}));
    project.wait_for("begun");
    assert!(caller.call("follow_task", json!({"task": 1, "wait_seconds": 0}))["result"].is_null());
    drop(caller.child.stdin.take());
    assert!(
        caller.child.wait().unwrap().success()
            && project.does(&["sessions"]).unwrap().contains("interrupted")
    );
}
