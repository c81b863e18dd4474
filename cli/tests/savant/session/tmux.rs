//! What depends on a real terminal's habits. tmux tells a program of a resize late, for one.

use super::*;

struct Tmux<'a>(&'a Project);

impl<'a> Tmux<'a> {
    fn open(project: &'a Project, server: &Server) -> Self {
        let [(_, address), (_, model)] = model_variables(server);
        let tmux = Self(project);
        tmux.run(&format!("-f /dev/null new -d -x 80 -y 24 'SAVANT_BASE_URL={address} SAVANT_MODEL={model} {SAVANT}'"));
        tmux.sees("· test");
        tmux
    }

    fn run(&self, arguments: &str) -> String {
        self.0.sh(&format!("LANG=C.UTF-8 tmux -u -S ../tmux {arguments}"))
    }

    /// As it would be copied.
    fn sees(&self, text: &str) -> String {
        wait_until(text, || self.run("capture-pane -p -J -S -").contains(text));
        self.run("capture-pane -p -J -S -")
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.run("kill-server");
    }
}

#[test]
#[ignore = "needs tmux"]
fn u1_tmux_stays_where_the_user_has_scrolled() {
    let (project, server) =
        (Project::failing(), Server::start([long_answer(Duration::from_millis(3))]));
    let tmux = Tmux::open(&project, &server);
    tmux.run("send-keys go Enter");
    tmux.sees("L100");
    tmux.run("copy-mode -u");
    let place = || tmux.run("display -p '#{pane_in_mode} #{scroll_position}'");
    let before = place();
    has_each_line_once(&tmux.sees("L499 is a line of the long answer, which wraps"));
    assert_eq!(place(), before);
}

#[test]
#[ignore = "needs tmux"]
fn u2_tmux_is_resized_twenty_times() {
    let (project, server) =
        (Project::failing(), Server::start([long_answer(Duration::from_millis(5))]));
    let tmux = Tmux::open(&project, &server);
    tmux.run("send-keys go Enter");
    tmux.sees("L030");
    tmux.run("send-keys 'a draft that is longer than twenty' Left Left Left Left Left Left");
    tmux.sees("than twenty");
    for columns in [60, 20, 45, 20, 80].repeat(4) {
        tmux.run(&format!("resize-window -x {columns} -y 24"));
        std::thread::sleep(Duration::from_millis(70));
    }
    tmux.sees("L499 is a line of the long answer, which wraps");
    tmux.run("send-keys 'about '");
    let text = tmux.sees("❯ a draft that is longer than about twenty");
    has_each_line_once(&text);
    assert_eq!(text.matches("a draft").count(), 1);
}

#[test]
#[ignore = "needs tmux"]
fn u7_tmux_copies_a_command_whole() {
    let (project, server) = (Project::failing(), Server::start([reply_to_copy()]));
    let tmux = Tmux::open(&project, &server);
    tmux.run("send-keys go Enter");
    let code = format!("{}\n{HEREDOC}", long_command());
    tmux.sees(&format!("\n{code}\n"));
    tmux.run("send-keys '/copy 1' Enter");
    tmux.sees("Copied");
    assert_eq!(tmux.run("show-buffer"), code);
}
