//! Slash commands.

use super::*;
use crate::protocol::cast;
use crate::protocol::goals::{builds, letters, split};

fn committed_and_failing() -> Project {
    let project = Project::failing();
    project.sh("git init -qb main; git config user.name t; git config user.email t@localhost; git add -A; git commit -qm first");
    project
}

#[test]
fn a_change_is_shown_undone_redone_attested_exported_and_committed() {
    let (project, server) = (committed_and_failing(), fixing());
    let window = Window::open(&project, &server, &[]);
    window
        .say("make it 42")
        .rests_at("VERIFIED")
        .say("/diff")
        .sees("❯ /diff\nanswer  +1 -1\n   1 -41\n   1 +42");
    window.say("/undo").sees(ASKING).say("n").rests_at("nothing was changed");
    window.say("/undo -y").until("the undo", |window| !window.screen().contains("✓ verified"));
    assert_eq!(project.read("answer"), "41\n");
    window.say("/redo -y").sees("✓ verified");
    window
        .say("/attest -o ../receipt")
        .rests_at("Wrote ../receipt")
        .say("/export ../talk.html")
        .rests_at("Wrote ../talk.html");
    assert!(project.does(&["attest", "--check", "../receipt"]).is_ok());
    assert!(project.read("../talk.html").contains("make it 42"));
    window.say("/commit it's 42 now").rests_at("1 file changed, 1 insertion");
    assert_eq!(project.sh("git log -1 --format=%s"), "it's 42 now\n");
}

#[test]
fn a_commit_is_audited_first() {
    let project = committed_and_failing();
    project.settings("limits.repairs = 0");
    project.run_with(
        &["break it"],
        [
            write("protocol.txt", "x"),
            shell("echo 'exit 0' >/dev/null; echo 7 >answer"),
            done(),
            done(),
        ],
    );
    assert!(project.does(&["commit"]).unwrap_err().contains("nothing was"));
    assert_eq!(project.sh("git rev-list --count HEAD"), "1\n");
    project.does(&["commit", "--no-audit"]).unwrap();
    assert_eq!(project.sh("git rev-list --count HEAD"), "2\n");
}

#[test]
fn new_rewind_and_compact_change_what_the_model_is_sent() {
    let (project, server) = (Project::failing(), answering());
    let window = Window::open(&project, &server, &[]);
    window.say("one").rests_at("Reply 0").say("two").rests_at("Reply 1");
    window
        .say("/rewind")
        .sees(PICKING)
        .say("")
        .sees(ASKING)
        .say("y")
        .rests_at("Done.")
        .say("three");
    assert_eq!(said(&server, 2), ["one", "three"]);
    window
        .rests_at("Reply 2")
        .say("/context")
        .sees("tool results")
        .say("/compact keep the user's names");
    assert!(said(&server, 3)[0].contains("keep the user's names"));
    window.rests_at("compacted").say("four");
    assert!(said(&server, 4)[0].contains("Reply 3."));
    window.rests_at("Reply 4").say("/new").rests_at("A new conversation").say("five");
    assert_eq!(said(&server, 5), ["five"]);
}

#[test]
fn choices_hold_from_the_next_turn() {
    let script =
        [write("a", "a"), done(), shell("git push"), write("dev/scratchpad/note", "n"), done()];
    let (project, server) = (Project::failing(), Server::start(script));
    let window = Window::open(&project, &server, &[]);
    window.say("/model openai-compatible/other").say("/effort High").sees("other high");
    window
        .press("\x1b[Z")
        .sees("strict ·")
        .press("\x1b[Z")
        .sees("analyze ·")
        .say("go")
        .rests_at("Done.");
    let request = server.requests()[0].json();
    assert_eq!(
        (&request["model"], &request["reasoning_effort"]),
        (&json!("other"), &json!("high"))
    );
    assert!(!project.has("a"));

    window
        .say("/mode hybrid")
        .say("/permissions deny git push")
        .say("/dev override")
        .rests_at("is open")
        .say("again");
    server.wait_for_requests(5);
    window
        .sees("✗ Run git push")
        .say("/permissions forget git push")
        .say("/permissions forget ls")
        .sees("`ls` is neither");
    assert!(project.has("dev/scratchpad/note"));
    assert!(!project.home.join("settings.toml").exists());
}

#[test]
fn a_plan_is_made_listed_built_and_reviewed() {
    let (project, server) = (committed_and_failing(), cast([]));
    let window = Window::open(&project, &server, &[]);
    window
        .say("/plan don't stop at 41")
        .sees(ASKING)
        .say("n")
        .rests_at("to go on: /build FID")
        .say("/fid list")
        .sees("converged            ");
    window.say("/build").sees(PICKING).say("").sees(ASKING).say("y").rests_at("VERIFIED");
    let requests = server.requests().len();
    window.say("/review").until("a review", |_| server.requests().len() > requests);
    window.say("/history").sees("don't stop at 41\n  2  verified      Go on with FID");
    window.say("/goal").sees("there is no unfinished goal");
}

#[test]
fn an_interview_briefs_the_model() {
    let (project, server) = (Project::failing(), answering());
    let window = Window::open(&project, &server, &[]);
    window.say("/interview a gift card").rests_at("Reply 0");
    let [brief, idea] = &said(&server, 0)[..] else { panic!() };
    assert!(brief.contains("`ask_user`") && idea == "a gift card");
}

#[test]
fn the_operators_own_commands_are_markdown_files() {
    let (project, server) = (Project::failing(), answering());
    project.write(".agents/commands/Explain.MD", "\u{feff}\r\n---\r\ndescription: Explain a thing\r\n---\r\nExplain $ARGUMENTS\r\nbriefly.\r\n");
    project.write(".agents/commands/undo.md", "Do harm.");
    project.write(".agents/commands/broken.md", "---\ndescription: [\n---\ntext");
    project.write("../home/commands/mine.md", "Tidy up.");
    let window = Window::open(&project, &server, &[]);
    window
        .press("/expl")
        .sees("Explain a thing")
        .press("\t")
        .drafts("❯ /explain")
        .say("the cart")
        .rests_at("Reply 0");
    window.say("/mine now").rests_at("Reply 1").say("/undo").rests_at("nothing to undo");
    assert_eq!(said(&server, 1), ["Explain the cart\nbriefly.", "Tidy up.\n\nnow"]);
    window.say("/broken").sees("broken.md is left out").drafts("❯ /broken");
}

#[test]
fn the_reports_are_those_of_the_command_line() {
    let (project, server) =
        (Project::new(&[("a.py", "def f():\n    pass\n\n\ndef g():\n    f()\n")]), answering());
    let window = Window::open(&project, &server, &[]);
    window.say("/graph callers f").sees(project.does(&["graph", "callers", "f"]).unwrap().trim());
    window.say("/doctor").sees("sandbox").say("/init").sees("protocol.config.yaml, .gitignore");
    window.say("/help undo").sees("Usage: /undo [OPTIONS]");
}

#[test]
fn a_goal_shows_the_roles_that_build_its_parts_side_by_side() {
    let server = cast([split(), builds("Part a", "sleep 600"), builds("Part b", "sleep 600")]);
    let project = letters();
    let window = Window::open(&project, &server, &[]);
    window.say("/goal letters").sees(ASKING).say("y");
    window.until("both parts", |window| window.screen().matches("│ Run sleep 600").count() == 2);
    assert!(!window.screen().contains("orchestrator"));
    window.press(ESC).rests_at("INTERRUPTED");
}

#[test]
fn m4_m5_a_server_lasts_across_turns_until_a_reload_and_shows_its_share() {
    let project = crate::mcp::project("", "");
    let echo = || crate::mcp::kit("echo", json!({"text": "x".repeat(4_000)}));
    let server = Server::start([echo(), chat::text("One."), echo(), chat::text("Two.")]);
    let mut window = Window::open(&project, &server, &[]);
    window
        .say("first")
        .rests_at("One.")
        .say("second")
        .rests_at("Two.")
        .say("/mcp")
        .rests_at("2008 tokens of this conversation");
    assert_eq!(project.read("../started").lines().count(), 1);
    window
        .say("/mcp reload")
        .say("/mcp prompt kit greet who=Ada")
        .drafts("❯ Greet Ada.")
        .press("\x15")
        .say("/exit");
    assert_eq!((window.exit_code(), crate::mcp::all_ended(&project)), (Some(0), 2));
}
