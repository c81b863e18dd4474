//! Writing a message.

use super::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\0\0\0\0\0";

#[test]
fn there_are_three_ways_to_a_new_line() {
    let (project, server) = (Project::failing(), answering());
    let window = Window::open(&project, &server, &[]);
    window
        .press("a\x1b[13;2ub")
        .drafts("  b")
        .press("\n")
        .drafts("")
        .say("c\\")
        .drafts("")
        .say("d");
    assert_eq!(said(&server, 0), ["a\nb\nc\nd"]);
}

#[test]
fn history_outlasts_the_session_and_can_be_searched() {
    let (project, server) = (Project::failing(), answering());
    let key = "hush-hush-hush-1";
    project.write(".env", format!("TOKEN={key}\n"));
    Window::open(&project, &server, &[])
        .say("rename the cart")
        .rests_at("Reply 0")
        .say(&format!("use {key}"))
        .rests_at("Reply 1")
        .press("\x04")
        .sees("To go on");
    let window = Window::open(&project, &server, &[]);
    window
        .press("draft")
        .press(UP)
        .drafts("❯ use [redacted by Savant]")
        .press(UP)
        .drafts("❯ rename the cart");
    window
        .press(DOWN)
        .press(DOWN)
        .drafts("❯ draft")
        .press("\x03\x12")
        .sees(PICKING)
        .say("cart")
        .drafts("❯ rename the cart");
}

#[test]
fn a_mention_brings_a_file_a_symbol_or_a_role_but_no_secret() {
    let code = "def other():\n    return 1\n\n\ndef cart_total():\n    return 2\n";
    let project = Project::new(&[
        ("cart.py", code),
        ("my notes.md", "remember\n"),
        (".env", "TOKEN=hush-hush-hush\n"),
    ]);
    let server = answering();
    let window = Window::open(&project, &server, &[]);
    window.press("@mynot").sees("› my notes.md").press("\t").drafts("❯ @\"my notes.md\"");
    window.press("@cart_t").sees("› cart_total").say("").say("@Scout @.env @nobody ok");
    let [news, prompt] = &said(&server, 0)[..] else { panic!() };
    assert_eq!(prompt, "@\"my notes.md\" @cart.py:cart_total @Scout @.env @nobody ok");
    assert!(
        ["1|remember", "6|    return 2", "`delegate`"].iter().all(|part| news.contains(part)),
        "{news}"
    );
    assert!(["return 1", "hush", "nobody"].iter().all(|part| !news.contains(part)), "{news}");
    window.sees("attached cart.py:5-6").sees("@.env is not attached");
}

#[test]
fn a_dropped_picture_is_attached() {
    let (project, server) = (Project::failing(), answering());
    project.write("a shot.png", PNG);
    project.write("broken.png", "text");
    let window = Window::open(&project, &server, &[]);
    window.paste(&format!("{}/broken.png", project.root.display())).sees("not a PNG");
    window
        .press("@a")
        .sees("› a")
        .paste(&format!("'{}/a shot.png' ", project.root.display()))
        .press("\t")
        .drafts("❯ @a[image]")
        .say(" what is it?");
    assert!(said(&server, 0)[0].contains("data:image/png;base64,iVBOR"));
}

#[test]
fn the_model_hears_of_the_operators_command_once_and_without_secrets() {
    let (project, server) = (Project::new(&[(".env", "TOKEN=hush-hush-hush-1\n")]), answering());
    let window = Window::open(&project, &server, &[]);
    window
        .say("!cat .env; echo outside >../note; exit 3")
        .rests_at("exit status 3")
        .say("why?")
        .rests_at("Reply 0")
        .say("more");
    let [news, rest @ ..] = &said(&server, 1)[..] else { panic!() };
    assert!(
        news.contains("(exit status 3)") && news.contains("redacted") && !news.contains("hush"),
        "{news}"
    );
    assert_eq!(rest, ["why?", "more"]);
    assert_eq!(project.read("../note"), "outside\n");
}

#[test]
fn a_folded_paste_is_never_a_command() {
    let (project, server) = (Project::failing(), answering());
    let pasted = format!("!touch ran{}", "\n#".repeat(20));
    let window = Window::open(&project, &server, &[]);
    window.paste(&pasted).say("").rests_at("Reply 0");
    assert_eq!((said(&server, 0), project.has("ran")), (vec![pasted], false));
}

#[test]
fn the_users_editor_gets_the_draft_and_an_ordinary_terminal() {
    let (project, server) = (Project::failing(), answering());
    project.write("../edit", "stty -a | grep -q ' icanon' && printf '\\357\\273\\277%s, revised\\r\\n' \"$(cat \"$1\")\" >\"$1\"");
    let window = Window::start(&project, |command| {
        _ = command.envs(model_variables(&server)).env("EDITOR", "sh ../edit")
    });
    window.sees("· test").press("a draft\x07").drafts("❯ a draft, revised");
    project.write("../edit", "exit 1");
    window.press("\x18\x05").sees("`sh ../edit` failed").drafts("❯ a draft, revised");
}

#[test]
fn vi_keys_are_a_setting() {
    let (project, server) = (Project::failing(), answering());
    project.settings("terminal.keys = 'vi'");
    let window = Window::open(&project, &server, &[]);
    window.press("one two").press(ESC).sees("NORMAL").press("0cwzero\x1bA").say(" three");
    assert_eq!(said(&server, 0), ["zero two three"]);
}

#[test]
fn a_first_message_can_be_an_argument_and_a_cleared_draft_is_in_the_history() {
    let (project, server) = (Project::failing(), answering());
    let window = Window::open(&project, &server, &["--mode=analyze", "what is here?"]);
    window.rests_at("Reply 0").press("second thoughts\x03");
    assert_eq!(said(&server, 0).last().unwrap(), "what is here?");
    wait_until("the history", || project.sh("cat ../home/history/* 2>&1 || :").contains("second"));
    window.press(UP).drafts("❯ second thoughts");
    assert!(project.does(&["audti"]).unwrap_err().contains("similar subcommand"));
}
