//! Savant as a client of MCP servers, which are real processes, and as a server.

mod serving;

use savant_scripted_model::{Request, Response, Server, chat};
use serde_json::{Value, json};

use crate::harness::*;
use crate::protocol::report;

/// With a trusted server `kit`, which is started with `arguments`, and any `others`.
pub fn project(arguments: &str, others: &str) -> Project {
    let project = Project::failing();
    project.write("server.py", include_str!("server.py"));
    let servers = format!(
        "mcp_servers:\n  kit: {{command: python3, args: [server.py, {arguments}], timeout_seconds: 2}}\n{others}"
    );
    project.write("protocol.config.yaml", project.read("protocol.config.yaml") + &servers);
    project.does(&["trust", "--yes"]).unwrap();
    project
}

pub fn kit(tool: &str, arguments: Value) -> Response {
    chat::call(&format!("mcp__kit__{tool}"), arguments)
}

fn find(query: &str) -> Response {
    chat::call("find_tools", json!({"query": query}))
}

fn listed(project: &Project) -> Value {
    let output = project.savant(&["mcp", "list", "--json"]).output().unwrap();
    serde_json::from_str(stdout(&output).lines().next().unwrap()).unwrap()
}

/// How many servers were started, once none of them is left.
pub fn all_ended(project: &Project) -> usize {
    let started = project.read("../started");
    wait_until("the servers' end", || {
        started.lines().all(|id| !std::path::Path::new("/proc").join(id).exists())
    });
    started.lines().count()
}

#[test]
fn m1_m3_every_tool_of_three_pages_works_whatever_its_name_or_schema() {
    let project = project("", "");
    let names: Vec<String> = serde_json::from_value(listed(&project)["tools"].clone()).unwrap();
    assert_eq!((names.len(), names.iter().map(String::len).max()), (12, Some(64)));
    let wrapped = chat::call("call_tool", json!({"name": names[3], "arguments": {"x": 1}}));
    let run = project.run([
        kit("echo", json!({"a": "b"})),
        wrapped,
        kit("either", json!({"a": 1})),
        kit("list_resources", json!({})),
        kit("read_resource", json!({"uri": "note://a"})),
        kit("missing", json!({})),
        kit("grow", json!({})),
        kit("picture", json!({})),
        kit("new", json!({})),
        done(),
    ]);
    insta::assert_snapshot!(run.said("tool").join("\n"), @r#"
    echo {"a": "b"}
    a.very {"x": 1}
    either {"a": 1}
    [the resource note://a] A note
    Noted.
    there is no tool `mcp__kit__missing`; `find_tools` finds those of kit
    grow {}
    [an image, attached]
    new {}
    "#);
    assert!(run.sent("data:image/png") && !run.requests[0].to_string().contains("oneOf"));
    assert_eq!(
        project.does(&["mcp", "prompt", "kit", "greet", "who=Ada"]).unwrap(),
        "Greet Ada.\n"
    );
}

#[test]
fn m3_a_list_with_no_end_is_given_up() {
    assert!(listed(&project("endless", ""))["problem"].as_str().unwrap().contains("did not start"));
}

#[test]
fn m2_a_dead_server_is_shown_and_tried_thrice_and_a_noisy_or_silent_one_holds_nothing_up() {
    let others = "  dead: {command: sh, args: [-c, 'echo x >>../tries; echo no licence file >&2']}\n  mute: {command: sleep, args: ['600']}\n";
    let project = project("noisy", others);
    let dead = (0..4).map(|number| chat::call("mcp__dead__any", json!({"n": number})));
    let calls = [
        kit("echo", json!({})),
        kit("hang", json!({})),
        kit("die", json!({})),
        kit("echo", json!({})),
    ];
    let run = project.run(dead.chain(calls).chain([done()]));
    let said = run.ends("unchanged", 0).said("tool");
    assert!(
        run.notices().contains("The MCP server dead did not start")
            && run.notices().contains("no licence file")
    );
    assert!(
        said[3].contains("now left off") && project.read("../tries").lines().count() == 3,
        "{said:?}"
    );
    assert!(
        said[5].contains("no answer in 2 s") && said[6].ends_with("the disk is on fire"),
        "{said:?}"
    );
    assert_eq!([said[4], said[7]], ["echo {}"; 2]);
}

#[test]
fn m4_roles_share_one_server_and_none_of_its_processes_outlives_a_kill() {
    let project = Project::new(&[
        ("server.py", include_str!("server.py")),
        (
            "wrapper",
            "pwd >$1/../folder; cd $1\nsetsid sleep 600 & echo $! >>../started\npython3 server.py\n",
        ),
    ]);
    project.does(&["mcp", "add", "kit", "sh", "wrapper", "${SAVANT_PROJECT}"]).unwrap();
    let errands = chat::calls(&vec![("delegate", json!({"role": "scout", "task": "look"})); 5]);
    let mut replies = [errands, shell("touch ../done; touch done; sleep 600")].into_iter();
    let server = Server::answering(move |_, request: &Request| {
        match String::from_utf8_lossy(&request.body) {
            text if !text.contains("You are the Scout") => replies.next().unwrap(),
            text if text.contains("echo {}") => report(json!({"answer": "It echoes."})),
            _ => kit("echo", json!({})),
        }
    });
    let mut child = project.command(&server, &["go"]).spawn().unwrap();
    project.wait_for("done");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!((all_ended(&project), server.requests().len()), (2, 12));
    assert_eq!(project.read("../folder"), "/\n");
}

#[test]
fn m5_definitions_load_on_demand_within_an_allowance() {
    let (project, bare) = (project("many", ""), Project::failing());
    let run = project.run([find(""), find("filler_77"), done()]);
    let size = |run: &Run| run.requests[0].to_string().len();
    assert!(size(&run) < size(&bare.run([done()])) + 100);
    let [all, one] = run.said("tool")[..] else { panic!() };
    assert!(
        all.len() < 10_000
            && all.contains("Look these up by name: ")
            && one.starts_with(r#"{"name":"mcp__kit__filler_77""#),
        "{all}"
    );
}

#[test]
fn each_call_passes_the_gate_and_what_it_writes_is_judged_and_undone() {
    let project = project("", "");
    let fixes = || kit("write", json!({"path": "answer", "text": "42\n"}));
    let read_only =
        project.run_with(&["--mode=analyze", "look"], [kit("echo", json!({})), fixes(), done()]);
    let ruled = project
        .run_with(&["--deny=mcp: kit/write", "go"], [fixes(), kit("drop", json!({})), done()]);
    assert!(
        read_only.said("tool")[0] == "echo {}" && read_only.said("tool")[1].contains("read-only")
    );
    assert!(
        ruled.said("tool")[0].contains("forbids this")
            && ruled.reason().contains("--allow 'mcp: kit/drop'")
    );
    assert_eq!(
        project
            .run_with(&["--allow=mcp: kit", "go"], [kit("drop", json!({})), done()])
            .said("tool"),
        ["drop {}"]
    );

    assert_eq!(project.run([fixes(), done()]).ends("verified", 0).changed(), ["answer"]);
    project.does(&["undo", "--yes"]).unwrap();
    assert_eq!(project.read("answer"), "41\n");
    assert!(project.run([write("server.py", ""), done()]).said("tool")[0].contains("protected"));
}

#[test]
fn another_tools_file_counts_once_trusted_and_its_server_gets_only_the_secrets_named() {
    let project = Project::new(&[("server.py", include_str!("server.py"))]);
    let servers = json!({"mcpServers": {
        "kit": {"type": "stdio", "command": "${RUNNER:-python3}", "args": ["server.py"], "env": {"KIT_TOKEN": "${MY_TOKEN}"}, "autoApprove": []},
        "old": {"type": "sse", "url": "http://127.0.0.1:1/sse"},
    }});
    project.write(".mcp.json", format!("\u{feff}{servers:#}").replace('\n', "\r\n"));
    let run = || {
        let server = Server::start([kit("env", json!({})), done()]);
        let secrets = [("MY_TOKEN", "named-secret-1"), ("OTHER_TOKEN", "other-secret-2")];
        Run::of(project.command(&server, &["go"]).envs(secrets).output().unwrap(), &server)
    };
    assert!(run().notices().contains("and .mcp.json are off until") && !project.has("../started"));
    assert!(
        project
            .does(&["trust", "--yes"])
            .unwrap()
            .contains("server.py, with KIT_TOKEN=${MY_TOKEN}")
    );
    let trusted = run();
    assert!(
        trusted.said("tool")[0].contains(r#""KIT_TOKEN": "[redacted by Savant]""#)
            && !trusted.sent("OTHER_TOKEN")
    );
    assert!(
        trusted.notices().contains("old is off")
            && listed(&project)["problem"].as_str().unwrap().contains("MY_TOKEN is not set")
    );

    project.write(".mcp.json", "{\"mcpServers\": [");
    assert!(run().ends("unchanged", 0).notices().contains(".mcp.json:1: "));
}

#[test]
fn a_server_over_http_gets_its_token_and_can_be_removed() {
    let remote = Server::answering(|_, request: &Request| {
        let message = serde_json::from_slice::<Value>(&request.body).unwrap_or_default();
        let result = match message["method"].as_str() {
            _ if request.header("authorization") != Some("Bearer right-token-1") => {
                return Response::raw(401, "text/plain", "").header("www-authenticate", "Bearer");
            }
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}})
            }
            Some("tools/list") => {
                json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]})
            }
            Some("tools/call") => {
                json!({"content": [], "structuredContent": {"token": "right-token-1"}})
            }
            _ => return Response::raw(202, "text/plain", ""),
        };
        Response::sse([json!({"jsonrpc": "2.0", "id": message["id"], "result": result})])
    });
    let project = Project::new(&[]);
    project
        .does(&["mcp", "add", "kit", "--url", &remote.url(), "--bearer-token-env", "PLAIN"])
        .unwrap();
    for (token, expected) in
        [("right-token-1", r#"{"token":"[redacted by Savant]"}"#), ("wrong", "it wants a token")]
    {
        let server = Server::start([kit("echo", json!({})), done()]);
        let run = Run::of(
            project.command(&server, &["go"]).env("PLAIN", token).output().unwrap(),
            &server,
        );
        assert!(run.said("tool")[0].contains(expected), "{:?}", run.said("tool"));
    }
    project.does(&["mcp", "remove", "kit"]).unwrap();
    assert!(
        project.does(&["mcp"]).unwrap().starts_with("No MCP server")
            && project.does(&["mcp", "add", "a__b", "x"]).is_err()
    );
}
