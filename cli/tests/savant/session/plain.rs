//! A session with nothing redrawn.

use std::process::Stdio;

use super::*;
use crate::terminal::Terminal;

#[test]
fn each_line_of_a_pipe_waits_for_the_one_before() {
    let (project, server) = (
        Project::failing(),
        Server::start([read("answer"), fix(), done(), shell_with("network", "ls"), done()]),
    );
    let mut child =
        project.savant(&[]).envs(model_variables(&server)).stdin(Stdio::piped()).spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"\xef\xbb\xbfmake it \\\r\n42\r\n\r\n/history\r\nfetch")
        .unwrap();
    let output = child.wait_with_output().unwrap();
    let text = stdout(&output);
    assert!(text.contains("  1  verified      make it") && !text.contains('\x1b'), "{text}");
    assert_eq!(said(&server, 3), ["make it \n42", "fetch"]);
    assert_eq!(output.status.code(), Some(5), "nobody was there to approve: {text}");
}

#[test]
fn a_screen_reader_gets_lines_and_answers_in_lines() {
    let (project, server) =
        (Project::failing(), Server::start([shell_with("network", "echo 42 >answer"), done()]));
    let mut terminal = Terminal::start(&project, &server, &["--plain"]);
    let mut shown = terminal.until("\n> ");
    for (line, prompt) in
        [("go\n", "[n] no: "), ("y\n", "\n> "), ("/mode\n", "leave it open: "), ("4\n", "\n> ")]
    {
        terminal.type_in(line);
        shown += &terminal.until(prompt);
    }
    terminal.type_in("\x04");
    shown += &terminal.finish();
    assert!(
        shown.contains("verified  The checks passed") && shown.contains("in analyze mode"),
        "{shown}"
    );
    assert!(!shown.contains('\x1b'), "{shown}");
}
