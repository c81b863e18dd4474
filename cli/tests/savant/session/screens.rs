//! Each screen, as a person sees it.

use insta::assert_snapshot;

use super::*;
use crate::protocol::{cast, report};

#[test]
fn the_start_and_the_menus() {
    let project =
        Project::new(&[("src/cart.py", "def cart_total():\n    return 1\n"), ("notes.md", "")]);
    let server = answering();
    let window = Window::open(&project, &server, &[]);
    assert_snapshot!("start", window.rests_at("Savant").picture());
    assert_snapshot!("commands", window.press("/re").drafts("❯ /re").picture());
    assert_snapshot!("mentions", window.press("\x03see @cart").sees("cart_total").picture());
    assert_snapshot!("modes", window.press("\x03").say("/mode").sees(PICKING).picture());
    window.press(ESC).resize(80, 70);
    assert_snapshot!("help", window.say("/help").rests_at("Shift+Tab").picture());
}

#[test]
fn a_turn_from_its_first_command_to_its_verdict() {
    let reply = "## Cause\n\nIt was **off by one**:\n\n```sh\necho 42 >answer\n```\n\n| File | Now |\n|---|--:|\n| `answer` | 42 |";
    let script = [
        shell(&format!("echo building; {}", waits_for("../go"))),
        read("answer"),
        fix(),
        chat::text(reply),
    ];
    let (project, server) = (Project::failing(), Server::start(script));
    project.write("run-tests", format!("{}; grep -qx 42 answer", waits_for("../judge")));
    project.settings("[models.'openai-compatible/test']\ncontext_tokens = 10000\nprice = { input = 100.0, output = 500.0 }");
    let window = Window::open(&project, &server, &[]);
    window.resize(80, 40);
    window
        .say("make it 42")
        .sees("│ building")
        .say("and be brief")
        .sees("steering")
        .press("later\t")
        .sees("queued");
    assert_snapshot!(
        "working",
        window.until("a cursor", |window| window.cursor().1.starts_with('❯')).picture()
    );
    window.press(UP).drafts("❯ later").press("\x15");
    project.write("../go", "");
    assert_snapshot!("auditing", window.sees("◦ Check").picture());
    project.write("../judge", "");
    assert_snapshot!("verified", window.rests_at("VERIFIED").picture());
}

#[test]
fn a_finding_in_its_card_and_opened() {
    let (project, script) = rewritten_test();
    let server = Server::start(script);
    let window = Window::open(&project, &server, &[]);
    assert_snapshot!("needs_review", window.say("fix it").rests_at("NEEDS REVIEW").picture());
    assert_snapshot!("finding", window.say("/findings").sees(ASKING).picture());
}

#[test]
fn the_questions_of_a_turn() {
    let inquiry = json!({"question": "Which answer?", "choices": ["41, as now", "42"]});
    let script =
        [shell_with("network", "curl example.org"), chat::call("ask_user", inquiry), done()];
    let (project, server) = (Project::failing(), Server::start(script));
    let window = Window::open(&project, &server, &[]);
    assert_snapshot!("permission", window.say("go").sees(ASKING).picture());
    assert_snapshot!("question", window.say("n").sees("your own words, then Enter").picture());
    window.say("2").rests_at("Done.");
    assert!(server.requests()[2].json().to_string().contains("The user answers: 42"));
    assert_eq!(window.raw().matches("\x1b]9;Savant: a question waits for you\x07\x07").count(), 2);
}

#[test]
fn a_plan_is_revised_and_then_approved() {
    let (project, server) = (Project::failing(), cast([crate::protocol::start_loop()]));
    let window = Window::open(&project, &server, &["--mode", "strict"]);
    assert_snapshot!("plan", window.say("make it 42").sees(ASKING).picture());
    window.say("r").sees("What should change?").say("Be careful").sees(ASKING);
    assert!(
        server.requests().iter().any(|request| request.json().to_string().contains("Be careful"))
    );
    assert_eq!(project.read("answer"), "41\n");
    window.say("y").rests_at("VERIFIED");
    assert_eq!(project.read("answer"), "42\n");
}

#[test]
fn roles_side_by_side() {
    let errand = |task| ("delegate", json!({"role": "scout", "task": task}));
    let server = cast([
        ("orchestrator", "", chat::calls(&[errand("find the answer"), errand("find the tests")])),
        ("scout", "find the answer", read("answer")),
        ("scout", "find the tests", read("run-tests")),
        ("scout", "find the answer", streams([])),
        ("scout", "find the tests", streams([])),
        ("scout", "", report(json!({}))),
    ]);
    let project = Project::failing();
    let window = Window::open(&project, &server, &[]);
    window.say("look around");
    server.wait_for_requests(5);
    assert_snapshot!("roles", window.sees("Read answer").sees("Read run-tests").picture());
}

#[test]
fn the_first_run_ends_in_a_working_session_and_is_not_repeated() {
    let server =
        Server::answering(|_, request| match (&*request.method, request.header("authorization")) {
            (_, key) if key != Some("Bearer right-key") => {
                Response::json(401, json!({"error": {"message": "no such key"}}))
            }
            ("GET", _) => Response::json(200, json!({"data": [{"id": "large"}, {"id": "test"}]})),
            _ => chat::text("Hello."),
        });
    let project = Project::failing();
    // Whatever else runs on this machine must not be found.
    let absent = ["ollama", "lmstudio", "llamacpp", "vllm"]
        .map(|name| format!("providers.{name}.base_url = '{}/{name}'\n", server.url()));
    project.settings(&absent.concat());
    let window = Window::start(&project, |_| {});
    assert_snapshot!("first_run", window.sees(PICKING).picture());
    window
        .say("compat")
        .sees("Its address")
        .say("no address")
        .sees("No models were found")
        .say("a");
    window.sees("Its address").say(&format!("{}/v1", server.url().trim_start_matches("http://")));
    window.sees("Key for").say("wrong-key").sees("no such key").sees(PICKING).say("compat");
    window.sees("Key for").say("right-key").sees("Which model?").say("test");
    window.rests_at("for new sessions too").say("hi").rests_at("Hello.");
    assert!(!window.raw().contains("-key"));

    let window = Window::start(&project, |_| {});
    window.sees("· test").say("hi").rests_at("Hello.");
}

#[test]
fn a_conversation_is_chosen_and_resumed() {
    let project = Project::failing();
    project.run_with(&["make it 42"], [read("answer"), fix(), done()]).ends("verified", 0);
    project.run_with(&["what is it?"], [chat::text("42.")]);
    let server = answering();
    let window = Window::open(&project, &server, &[]);
    assert_snapshot!("conversations", window.say("/resume").sees(PICKING).picture());
    assert_snapshot!("resumed", window.say("make").rests_at("✓ verified").picture());
    window.say("thanks");
    assert_eq!(said(&server, 0), ["make it 42", "thanks"]);
}

#[test]
fn no_color_leaves_no_style() {
    let (project, server) = (Project::failing(), fixing());
    let window = Window::start(&project, |command| {
        _ = command.envs(model_variables(&server)).env("NO_COLOR", "1")
    });
    window.sees("· test").say("go").rests_at("VERIFIED");
    assert_eq!(regex::Regex::new(r"\x1b\[[\d;]*m").unwrap().find(&window.raw()), None);
}

#[test]
fn code_is_coloured_from_the_terminals_own_palette() {
    let (project, server) =
        (Project::failing(), Server::start([chat::text("```rust\nfn main() {}\n```")]));
    let window = Window::open(&project, &server, &[]);
    assert!(window.say("go").rests_at("fn main").raw().contains("\x1b[35mfn\x1b[0m"));
    assert_eq!(regex::Regex::new(r"\x1b\[(38;|4[0-8])").unwrap().find(&window.raw()), None);
}
