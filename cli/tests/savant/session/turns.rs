//! What the operator can do while a turn or its audit runs.

use super::*;

#[test]
fn enter_steers_the_turn_and_tab_waits_for_the_next() {
    let (project, server) =
        (Project::failing(), Server::start([shell(&waits_for("../go")), done(), done()]));
    let window = Window::open(&project, &server, &[]);
    window
        .say("first")
        .sees("◦ Run")
        .press("third\t")
        .sees("queued: third")
        .say("second")
        .sees("steering: second");
    window.say("/cost").sees("1 request in this conversation");
    project.write("../go", "");
    assert_eq!(said(&server, 1), ["first", "second"]);
    assert_eq!(said(&server, 2), ["first", "second", "third"]);
}

#[test]
fn esc_ends_the_command_and_gives_back_what_was_waiting() {
    let (project, server) = (Project::failing(), Server::start([shell("sleep 600")]));
    let window = Window::open(&project, &server, &[]);
    window
        .say("go")
        .sees("◦ Run")
        .say("steer")
        .sees("steering")
        .press("queue\t")
        .sees("queued")
        .say("/new")
        .sees("queued: /new");
    window.press("\x1b").sees("not run: /new").sees("■ interrupted").sees("❯ steer\n  queue");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_new_message_cancels_the_audit_and_the_next_one_covers_the_change() {
    let (project, server) = (
        Project::failing(),
        Server::start([read("answer"), fix(), done(), shell("touch .ready"), done()]),
    );
    project.write("run-tests", format!("{}; grep -qx 42 answer", waits_for(".ready")));
    let window = Window::open(&project, &server, &[]);
    window
        .say("fix it")
        .sees("◦ Check")
        .say("one more thing")
        .rests_at("VERIFIED")
        .sees("2 files changed");
    assert!(window.text().contains("The audit gives way."));
    assert_eq!(said(&server, 3), ["fix it", "one more thing"]);
    window.say("/history").sees("1  interrupted   fix it\n  2  verified      one more thing");
}

#[test]
fn slow_checks_leave_the_change_clean_until_it_is_verified() {
    let script = [read("answer"), fix(), done(), write("more", "text\n"), done()];
    let (project, server) = (Project::failing(), Server::start(script));
    project.write("run-tests", "sleep 0.05; grep -qx 42 answer");
    project.settings("limits.slow_check_seconds = 0");
    let window = Window::open(&project, &server, &[]);
    window
        .say("fix it")
        .rests_at("✓ verified")
        .say("add more")
        .rests_at("✓ clean")
        .sees("/verify runs the whole audit");
    window.say("/verify").rests_at("✓ verified");
    assert_eq!(server.requests().len(), 5);
}

#[test]
fn an_edit_by_hand_outdates_the_verdict() {
    let (project, server) = (Project::failing(), fixing());
    let window = Window::open(&project, &server, &[]);
    window
        .say("fix it")
        .rests_at("✓ verified")
        .say("!echo 7 >answer")
        .sees("○ edited since the audit");
    window
        .say("!echo 42 >answer")
        .sees("✓ verified")
        .say("!touch new")
        .sees("○ edited since the audit");
    window.say("/verify").rests_at("✓ verified");
}

#[test]
fn a_finding_is_accepted_or_sent_back() {
    let decide = |key, then: Vec<Response>| {
        let (project, script) = rewritten_test();
        let server = Server::start(script.into_iter().chain(then));
        let window = Window::open(&project, &server, &[]);
        window.say("fix it").rests_at("! needs review").say("/findings").sees(ASKING);
        window.say(key).rests_at("✓ verified");
        server
    };
    decide("a", Vec::new());
    let mend = vec![
        replace("test_cart.py", "41", "42"),
        read("cart.py"),
        replace("cart.py", "41", "42"),
        done(),
    ];
    let server = decide("s", mend);
    assert!(said(&server, 3)[1].contains("test-rewritten at test_cart.py:7"));
}

#[test]
fn a_question_too_long_for_the_live_area_is_shown_whole() {
    let command: String = (0..40).map(|line| format!("echo part{line}\n")).collect();
    let (project, server) = (Project::failing(), Server::start([shell_with("network", &command)]));
    let window = Window::open(&project, &server, &[]);
    window.say("go").sees(ASKING);
    assert_eq!(window.text().matches("echo part").count(), 40);
    assert!(!window.press(ESC).rests_at("■ interrupted").text().contains("nobody"));
}

#[test]
fn a_message_that_could_not_be_sent_comes_back() {
    let (project, server) = (Project::failing(), answering());
    let window = Window::open(&project, &server, &[]);
    project.write("protocol.config.yaml", "commands: 3");
    window.say("/plan with care").sees("protocol.config.yaml:1").drafts("❯ /plan with care");
}

#[test]
fn what_is_entered_during_a_command_keeps_its_order() {
    let (project, server) = (Project::failing(), answering());
    let window = Window::open(&project, &server, &[]);
    window.say("one").rests_at("Reply 0").say(&format!("!{}", waits_for("../go"))).sees("◦ Run");
    window.say("/new").say("two").sees("queued: /new\n↳ queued: two");
    project.write("../go", "");
    assert_eq!(said(&server, 1), ["two"]);
}

#[test]
fn undo_keeps_to_the_sessions_own_conversation() {
    let (project, server) = (Project::failing(), fixing());
    let window = Window::open(&project, &server, &[]);
    window.say("fix it").rests_at("VERIFIED");
    project.run([write("other", "theirs"), done()]).ends("verified", 0);
    window.say("/undo -y").rests_at("Undo turn 1");
    wait_until("the undo", || project.read("answer") == "41\n");
    assert!(project.has("other"));
}

#[test]
fn an_idle_session_reviews_what_has_ended_and_gives_way_to_a_message() {
    let project = Project::failing();
    project.run([shell("nope"), shell("nope"), shell("nope"), done()]);
    project.settings("learning.idle_seconds = 0");
    let draft = json!({"action": "create", "name": "no-nope", "description": "Always.", "content": "Use yes."});
    let server = crate::protocol::cast([
        ("scribe", "", chat::text("Hm").then_hang().paced(Duration::from_secs(60))),
        ("scribe", "", chat::call("skill_manage", draft)),
    ]);
    let window = Window::open(&project, &server, &[]);
    window.sees("The Scribe reviews 1 conversation");
    wait_until("the Scribe's request", || server.requests().len() == 1);
    window
        .say("hello")
        .sees("The Scribe was interrupted")
        .sees("All tests pass.")
        .sees("The Scribe wrote 1 draft");
    assert_eq!(said(&server, 1), ["hello"]);
    window
        .sees("`/skills trust no-nope`")
        .say("/skills trust no-nope")
        .sees("+Use yes.")
        .sees("Release no-nope?");
    window
        .press("y\r")
        .sees("released as version 1")
        .say("/no-nope now")
        .sees("Load the skill no-nope");
}
