//! What goes wrong in terminal interfaces.

use base64::Engine;
use rustix::process::Signal;
use rustix::termios::{LocalModes, tcgetattr};

use super::*;

#[test]
fn u1_a_long_answer_is_written_once_and_a_key_costs_no_more_afterwards() {
    let (project, server) =
        (Project::failing(), Server::start([long_answer(Duration::from_millis(1))]));
    let window = Window::open(&project, &server, &[]);
    window.say("go").sees("L499 is a line of the long answer, which wraps");
    has_each_line_once(&window.text());
    let raw = window.raw();
    let forbidden =
        regex::Regex::new(r"\x1b(c|\[[23]J|\[[\d;]*[Hfr]|\[\?(1049|47|100\d)h)").unwrap();
    assert_eq!(forbidden.find(&raw), None);
    let [start, middle, end] = ["L050", "L250", "L450"].map(|line| raw.find(line).unwrap());
    assert!(end - middle < 3 * (middle - start));

    let before = window.press(ESC).rests_at("interrupted").raw().len();
    assert!(window.press("x").drafts("❯ x").raw().len() - before < 300);
}

#[test]
fn u2_resizing_loses_and_repeats_nothing() {
    let (project, server) =
        (Project::failing(), Server::start([long_answer(Duration::from_millis(3))]));
    let window = Window::open(&project, &server, &[]);
    window.say("go").sees("L030");
    window.press("a draft that is longer than twenty").press(&LEFT.repeat(6));
    window.until("the cursor", |window| window.cursor().0 == 30);
    // The emulator must not be resized with a frame on its way, as a real terminal seldom is.
    window.resize(80, 25);
    window.drafts("hidden");
    for columns in [60, 20, 45, 20, 80].repeat(4) {
        window.resize(columns, 24);
        std::thread::sleep(Duration::from_millis(60));
    }
    window.until("the end", |window| window.text().matches("wraps").count() >= 500);
    window.press("about ").drafts("❯ a draft that is longer than about twenty");
    has_each_line_once(&window.text());
    assert_eq!(window.text().matches("a draft").count(), 1);
}

#[test]
fn u2_rows_that_the_terminal_has_wrapped_anew_are_erased() {
    let reply = streams(["settled\nan unfinished row, wider than twenty".into()]);
    let (project, server) = (Project::failing(), Server::start([reply]));
    let window = Window::open(&project, &server, &[]);
    window
        .say("/help")
        .rests_at("Shift+Tab")
        .say("go")
        .sees("twenty")
        .press(ESC)
        .rests_at("interrupted");
    window
        .press("one two three four five six\nseven eight nine ten eleven")
        .drafts("  seven eight nine ten eleven");
    window.resize(20, 24);
    window.drafts("  ten eleven");
    for once in ["settled", "interrupted", "one two", "seven"] {
        assert_eq!(window.text().matches(once).count(), 1, "{}", window.text());
    }
}

#[test]
fn u3_a_paste_waits_for_enter_and_arrives_as_it_was() {
    let pasted: String =
        (0..200).map(|line| format!("\tline {line} \\n C:\\dir\\ @ /x \\\n")).collect();
    for is_bracketed in [true, false] {
        let (project, server) = (Project::failing(), answering());
        let window = Window::open(&project, &server, &[]);
        window.press("see: ");
        let sent = pasted.replace('\n', "\r");
        if is_bracketed { window.paste(&sent) } else { window.press(&sent) }
            .sees("[pasted 200 lines]");
        window.press("and this").sees("and this");
        assert!(server.requests().is_empty());
        window.press("\r");
        assert_eq!(said(&server, 0), [format!("see: {pasted}and this")]);
    }
}

#[test]
fn u4_text_from_an_input_method_is_edited_by_grapheme() {
    let (project, server) = (Project::failing(), answering());
    let window = Window::open(&project, &server, &[]);
    for (text, end, after_left) in [("한글", 6, 4), ("日本語", 8, 6), ("lỗi", 5, 4)] {
        window.press(text).drafts(&format!("❯ {text}"));
        assert_eq!(window.cursor().0, end);
        window.press(LEFT).until("the move", |window| window.cursor().0 == after_left);
        window.press("\x03").sees(IDLE);
    }
    window.press("日本語").press(LEFT).press("\x7f").drafts("❯ 日語");
    assert_eq!(window.cursor().0, 4);
    window.press("lo\u{302}\u{303}i").press(LEFT).press("\x7f").say("");
    assert_eq!(said(&server, 0), ["日li語"]);
}

#[test]
fn u5_every_way_out_restores_the_terminal() {
    let exits: [(fn(&Window), _); 5] = [
        (|window| _ = window.say("/exit"), 0),
        (
            |window| {
                _ = window
                    .until("the exit", |window| window.press("\x03").text().contains("To go on"))
            },
            0,
        ),
        (|window| _ = window.press("\x04"), 0),
        (|window| send(Signal::TERM, &window.child), 130),
        (|window| send(Signal::HUP, &window.child), 130),
    ];
    for (leave, code) in exits {
        let (project, server) = (Project::failing(), Server::start([streams(["Thinking".into()])]));
        let mut window = Window::open(&project, &server, &[]);
        leave(window.say("go").sees("Thinking"));
        assert_eq!(window.exit_code(), Some(code));
        is_restored(&window);
        assert!(
            window
                .text()
                .contains("interrupted\n\nTo go on with this conversation: savant --resume ")
        );
    }
}

#[test]
fn u5_an_error_at_the_start_leaves_the_terminal_as_it_was() {
    let project = Project::failing();
    project.settings("limits = 3");
    let mut window = Window::start(&project, |_| {});
    assert_eq!(window.exit_code(), Some(1));
    is_restored(window.sees("settings.toml:1"));

    project.settings("");
    let mut window = Window::start(&project, |command| _ = command.args(["--resume", "nothing"]));
    assert_eq!(window.exit_code(), Some(1));
    is_restored(window.sees("there is no conversation `nothing`"));
}

#[track_caller]
fn is_restored(window: &Window) {
    let modes = tcgetattr(&window.keys).unwrap().local_modes;
    assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG));
    let raw = window.raw();
    for (on, off) in [
        ("?2004h", "?2004l"),
        (">1u", "<u"),
        ("?25l", "?25h"),
        ("?7l", "?7h"),
        ("?2026h", "?2026l"),
    ] {
        assert!(raw.rfind(on) <= raw.rfind(off), "{on}");
    }
    let query = regex::Regex::new(r"\x1b(\[[>?]?\d*[cnq]|\[\?u|\]\d+;\?|\[\?100\dh)").unwrap();
    assert_eq!(query.find(&raw), None);
}

#[test]
fn u6_no_output_reaches_the_terminal_raw() {
    let noisy =
        r"printf 'first\n\033[5A\033[2J\033]0;title\007%s\r%s\r%s\n' 1$((0))% 5$((0))% 10$((0))%";
    let script = [
        shell(&format!("{noisy}; {}", waits_for("../go"))),
        chat::text("A \x1b[2Jreply\x1b]0;title\x07."),
    ];
    let (project, server) = (Project::failing(), Server::start(script));
    let window = Window::open(&project, &server, &[]);
    window.say("go").sees("│ first\n  │ 100%");
    project.write("../go", "");
    window.rests_at("reply").press("\x0f").sees(PICKING).say("").rests_at("\nfirst\n100%");
    window.say(&format!("!{noisy}; echo mine")).rests_at("\nfirst\n100%\nmine");
    for raw in ["\x1b[5A\x1b[2J", "\x1b[2J", "\x1b]0;", "50%"] {
        assert!(!window.raw().contains(raw), "{raw:?}");
    }
}

#[test]
fn u7_a_command_is_copied_as_it_was_written() {
    let (project, server) = (Project::failing(), Server::start([reply_to_copy()]));
    let window = Window::open(&project, &server, &[]);
    let code = format!("{}\n{HEREDOC}", long_command());
    window.say("go").rests_at("The end.").sees(&format!("\n{code}\n"));
    assert_eq!(window.text().matches(&format!("\n{}\n", long_command())).count(), 2);
    window.say("/copy 1").sees("Copied 5 lines.");
    let encoded = base64::engine::general_purpose::STANDARD.encode(code);
    assert!(window.raw().contains(&format!("\x1b]52;c;{encoded}\x07")));
}

#[test]
fn a6_keys_that_were_meant_for_the_draft_answer_no_question() {
    let script = [shell(&waits_for("../go")), shell_with("network", "touch approved"), done()];
    let (project, server) = (Project::failing(), Server::start(script));
    let window = Window::open(&project, &server, &[]);
    window.say("go").sees("◦ Run").press("oh ").drafts("❯ oh");
    project.write("../go", "");
    window.sees("Allow?").say("yes and also").drafts("❯ oh yes and also");
    // After a pause it has the keys, and still a sentence is no answer.
    window.sees(ASKING).say("yes again").drafts("❯ oh yes and alsoyes again");
    window.press("\t").sees(ASKING).say("").press(DOWN).sees("› y  once");
    assert!(!project.has("approved"));
    window.say("").sees("allowed once").sees("Done.").drafts("❯ oh yes and alsoyes again");
    assert!(project.has("approved"));
    assert_eq!(said(&server, 2), ["go"]);
}
