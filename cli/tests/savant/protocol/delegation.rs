use rustix::process::Signal;

use super::*;

const WRITER: &str =
    "---\ndescription: writes\ntools: [write_file, run_command]\n---\nYou are the Writer.\n";
const BOSS: &str =
    "---\ndescription: delegates\ntools: [read_files, delegate]\n---\nYou are the Boss.\n";

fn delegates(role: &str, times: usize) -> Response {
    let calls = (0..times)
        .map(|number| ("delegate", json!({"role": role, "task": format!("Task {number}.")})));
    chat::calls(&calls.collect::<Vec<_>>())
}

fn team() -> Project {
    Project::new(&[(".agents/writer.md", WRITER), (".agents/boss.md", BOSS), ("file", "old")])
}

fn is_first(request: &Value) -> bool {
    request["messages"].as_array().unwrap().len() == 2
}

#[test]
fn a5_a_child_never_has_more_rights_than_its_parent() {
    let writes = || {
        [("writer", "", write("new", "x")), ("writer", "", shell("echo new >file; touch other"))]
    };
    let by_boss =
        [("orchestrator", "", delegates("boss", 1)), ("boss", "", delegates("writer", 1))];
    let directly = [("orchestrator", "", delegates("writer", 1))];
    for (mode, start) in [("analyze", &directly[..]), ("strict", &directly), ("hybrid", &by_boss)] {
        let project = team();
        project.settings("permissions.allow = ['edit: **', '*']");
        let run = project
            .acts(&["run", "--yes", "--mode", mode, "go"], start.iter().cloned().chain(writes()));
        assert_eq!(run.ends("unchanged", 0).asked_of("writer").len(), 3, "{mode}");
        assert!(
            project.read("file") == "old" && !project.has("new") && !project.has("other"),
            "{mode}"
        );
    }
    let run = team().acts(&["run", "--yes", "go"], directly.into_iter().chain(writes()));
    assert_eq!(
        run.told("orchestrator", "It changed file, new, other").changed(),
        ["file", "new", "other"]
    );
}

#[test]
fn d1_delegation_is_bounded_in_depth_and_in_all() {
    for (role, settings, agents) in
        [("scout", "", 5), ("boss", "", 30), ("boss", "limits.agents = 7", 7)]
    {
        let (project, server) = (
            team(),
            Server::answering(move |_, request| match request.json() {
                request if is_first(&request) => delegates(role, 5),
                request => usual(&role_of(&request), &request),
            }),
        );
        project.settings(settings);
        let run = Run::of(project.command(&server, &["go"]).output().unwrap(), &server);
        assert_eq!(
            run.ends("unchanged", 0).of_type("agent_started").len(),
            agents,
            "{role} {settings}"
        );
    }
}

#[test]
fn d1_only_so_many_requests_are_under_way_at_once() {
    let (project, server) = (
        team(),
        Server::answering(|_, request| match request.json() {
            request if is_first(&request) => delegates("boss", 5),
            request => usual(&role_of(&request), &request),
        }),
    );
    project.settings("limits.agents_at_once = 2");
    project.command(&server, &["go"]).output().unwrap();
    let mut connections: Vec<_> =
        server.requests().iter().map(|request| request.connection).collect();
    connections.sort();
    connections.dedup();
    assert!(
        server.requests().len() == 62 && (2..=4).contains(&connections.len()),
        "{connections:?}"
    );
}

#[test]
fn d2_one_budget_covers_every_role_and_work_is_kept() {
    for (flag, amount, most) in [("--max-steps", "9", 9), ("--max-tokens", "900", 11)] {
        let (project, server) = (
            team(),
            Server::answering(|index, _| match index {
                0 => write("kept", "x"),
                1 => delegates("scout", 3),
                _ => chat::call("code_search", json!({"pattern": format!("x{index}")})),
            }),
        );
        let run =
            Run::of(project.command(&server, &[flag, amount, "go"]).output().unwrap(), &server);
        assert_eq!(run.ends("stopped", 5).changed(), ["kept"]);
        assert!((9..=most).contains(&run.requests.len()), "{}", run.requests.len());
        assert_eq!(run.result()["requests"], run.requests.len());
        assert_eq!(run.of_type("agent_finished").len(), 3);
    }
}

#[test]
fn d2_an_interrupt_stops_every_descendant() {
    let stuck = || ("detective", "", shell("sleep 4242"));
    let (project, server) = (
        team(),
        cast([
            ("orchestrator", "", write("kept", "x")),
            ("orchestrator", "", delegates("detective", 3)),
            stuck(),
            stuck(),
            stuck(),
        ]),
    );
    let child = project.command(&server, &["go"]).spawn().unwrap();
    let sleepers =
        || project.sh("grep -las 'sleep.424[2]' /proc/[0-9]*/cmdline || true").lines().count();
    wait_until("three commands", || sleepers() >= 3);
    send(Signal::INT, &child);
    let run = Run::of(child.wait_with_output().unwrap(), &server);
    assert_eq!(
        (run.ends("interrupted", 130).changed(), run.requests.len(), sleepers()),
        (vec!["kept"], 5, 0)
    );
}

#[test]
fn d3_the_parent_hears_how_a_role_ended_and_what_it_really_changed() {
    let limited = Response::json(429, json!({"error": {"message": "slow down"}}));
    for (reply, heard) in [
        (limited, "failed: "),
        (shell("true"), "incomplete: The writer gave no report. It reached its limit of 5 steps"),
        (chat::text(""), "incomplete: The writer gave no report. 3 replies in a row were empty"),
        (
            chat::text("I wrote notes.md."),
            "incomplete: The writer gave no report. It only said: I wrote notes.md.",
        ),
    ] {
        let project = team();
        project.settings("limits = {role_steps = 5, retries = 0}");
        let lines =
            [("orchestrator", "", delegates("writer", 1)), ("writer", "", write("half", "x"))];
        let run = project
            .acts(&["run", "--yes", "go"], lines.into_iter().chain(vec![("writer", "", reply); 9]));
        let told = run.said("tool")[0];
        assert!(told.starts_with(heard) && told.ends_with("[It changed half.]"), "{told}");
    }
}

#[test]
fn a_role_file_is_read_as_people_save_it_and_a_bad_one_is_named() {
    let project = Project::new(&[
        (".agents/Writer.MD", &format!("\u{feff}\r\n{}", WRITER.replace('\n', "\r\n"))),
        (".agents/README.md", "Notes."),
        (".agents/forge.md", WRITER),
        (".agents/wide.md", &WRITER.replace("write_file", "start_loop")),
    ]);
    let listed = project.does(&["roles"]).unwrap();
    assert!(
        listed.contains("writer       writes\n             write_file, run_command\n"),
        "{listed}"
    );
    assert!(
        listed.contains("forge.md is left out: the name `forge` is taken")
            && listed.contains("cannot have `start_loop`")
    );
    assert!(!listed.contains("README"));
}

#[test]
fn hooks_hear_of_each_role_and_can_stop_one() {
    let project = team();
    project.settings("hooks = [{event = 'SubagentStart', matcher = 'writer', action = 'block'}, {event = 'SubagentStop', command = 'cat >>$SAVANT_HOME/log'}]");
    let run = project.acts(
        &["run", "go"],
        [("orchestrator", "", delegates("writer", 1)), ("orchestrator", "", delegates("scout", 1))],
    );
    assert!(run.told("orchestrator", "It was not started").asked_of("writer").is_empty());
    assert!(
        std::fs::read_to_string(project.home.join("log"))
            .unwrap()
            .contains(r#""ending":"reported""#)
    );
}

#[test]
fn the_researcher_needs_leave_for_each_host_and_cannot_read_the_project() {
    let site = Server::answering(|_, request| match request.path.split('?').next() {
        Some("/search") => {
            Response::json(200, json!({"results": [{"title": "Hit", "url": "u", "content": "c"}]}))
        }
        _ => Response::raw(200, "text/html", "<h1>Manual</h1><script>x</script>"),
    });
    let (project, host) = (team(), site.url().replace("http://", ""));
    project.settings(&format!(
        "web = {{search = 'searxng', search_url = '{}', private_hosts = ['{host}']}}",
        site.url()
    ));
    let lines = || {
        let calls = [
            ("web_search", json!({"query": "a&b"})),
            ("read_url", json!({"url": site.url()})),
            ("read_files", json!({"paths": ["file"]})),
        ];
        [("orchestrator", "", delegates("researcher", 1)), ("researcher", "", chat::calls(&calls))]
    };
    let run = project.acts(&["run", "--yes", "go"], lines());
    run.told("researcher", "Hit")
        .told("researcher", "needs approval")
        .told("researcher", "there is no tool `read_files`");
    assert_eq!(
        site.requests().iter().map(|request| &request.path).collect::<Vec<_>>(),
        ["/search?format=json&q=a%26b"]
    );
    project
        .acts(&["run", "--allow=web: 127.0.0.1", "go"], lines())
        .told("researcher", "\"# Manual\"");
}
