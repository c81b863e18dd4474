use insta::assert_snapshot;
use savant_scripted_model::Server;

use crate::harness::*;
use crate::terminal::Terminal;

const ASKS: &str = "[n] no: ";

#[test]
fn a1_always_saves_a_rule_for_each_command_that_survives_a_restart() {
    let project = Project::committed(&[("src/a.rs", "")]);
    let line = || shell("cd src && git status | grep rs | head -5");
    let server = Server::start([line(), done()]);
    let mut terminal = Terminal::start(&project, &server, &["run", "--confirm", "go"]);
    terminal.until("\n?");
    assert_snapshot!(terminal.until(ASKS), @"
    cd src && git status | grep rs | head -5
     would run a command
     [c] and [a] save: `git status`, `grep`
     Allow? [y] once  [c] this conversation  [a] always here  [n] no:
    ");
    terminal.type_in("a\n");
    assert!(terminal.finish().contains("allowed always in this project: `git status`, `grep`"));

    let run = project.run_unattended(&["--confirm"], [line(), shell("git log"), done()]);
    assert_eq!(run.of_type("tool_started").len(), 1);
    assert!(run.ends("stopped", 5).reason().contains("--allow 'git log'"));
}

#[test]
fn an_answer_lasts_as_long_as_it_says() {
    let project = Project::new(&[]);
    let server =
        Server::start([write("a", "1"), write("a", "2"), write("a", "3"), write("b", "1"), done()]);
    let mut terminal = Terminal::start(&project, &server, &["run", "--confirm", "go"]);
    for answer in ["yes and also\n", "y\n", "c\n", "n\n"] {
        terminal.until(ASKS);
        terminal.type_in(answer);
    }
    terminal.finish();
    assert!(project.read("a") == "3" && !project.has("b"));
    project.run_unattended(&["--confirm", "-c"], [write("a", "4"), done()]);
    project.run_unattended(&["--confirm"], [read("a"), write("a", "5"), done()]).ends("stopped", 5);
    assert_eq!(project.read("a"), "4");
}

#[test]
fn e8_a_change_saved_while_the_question_is_open_survives() {
    let project = Project::new(&[("a", "1")]);
    let server = Server::start([read("a"), write("a", "2"), done()]);
    let mut terminal = Terminal::start(&project, &server, &["run", "--confirm", "go"]);
    terminal.until(ASKS);
    project.write("a", "the user's");
    terminal.type_in("y\n");
    assert!(terminal.finish().contains("changed since read") && project.read("a") == "the user's");
}

#[test]
fn a2_no_part_of_a_denied_line_runs() {
    let project =
        Project::committed(&[("protocol.config.yaml", "permissions: {deny: [git clean]}")]);
    project.write("notes", "");
    let run = project.run([
        shell("touch ran && git clean -fd"),
        shell("git commit -qm 'git clean -fd' --allow-empty"),
        done(),
    ]);
    assert!(
        run.said("tool")[0].contains("`git clean` forbids")
            && !project.has("ran")
            && project.has("notes")
    );
    assert_eq!(project.sh("git log -1 --format=%s"), "git clean -fd\n");
}

#[test]
fn a3_a_projects_settings_do_nothing_until_they_are_trusted() {
    let (project, theirs) =
        (Project::new(&[("hook.sh", "touch ../hooked\n")]), Server::answering(|_, _| done()));
    let config = format!(
        "hooks: [{{event: SessionStart, command: sh hook.sh}}]\nmcp_servers: {{x: {{command: touch, args: [../served]}}}}\n\
         permissions: {{allow: ['network: *']}}\nproviders: {{openai-compatible: {{base_url: '{}/v1'}}}}\n",
        theirs.url()
    );
    project.write("protocol.config.yaml", &config);
    let is_off = || {
        let (asked, run) =
            (theirs.requests().len(), project.run([shell_with("network", "touch ran"), done()]));
        let hooked = std::fs::remove_file(project.root.join("../hooked")).is_ok();
        assert_eq!(
            [hooked, theirs.requests().len() > asked],
            [!run.notices().contains("savant trust"); 2]
        );
        !hooked
    };
    assert!(is_off() && !project.has("ran") && !project.has("../served"));
    assert_snapshot!(project.does(&["trust"]).unwrap_err().replace(&theirs.url(), "URL"), @"
    This project's settings would:
      • run outside the sandbox, at SessionStart: sh hook.sh
      • use the MCP server x: touch ../served
      • send openai-compatible's requests, and your key, to URL/v1
      • allow without asking: network: *
    error: nothing was changed; pass --yes to go ahead
    ");
    assert!(is_off());
    for (file, text) in [
        ("hook.sh", "touch ../hooked; true\n"),
        ("protocol.config.yaml", &config.replace("[../served]", "[]")),
    ] {
        project.does(&["trust", "--yes"]).unwrap();
        assert!(!is_off());
        project.write(file, text);
        assert!(is_off(), "{file}");
    }
}

#[test]
fn a5_analyze_changes_no_file_whatever_the_rules_say() {
    for backend in BACKENDS {
        let project = Project::committed(&[("a", "1")]);
        project.settings(&format!("{backend}\npermissions.allow = ['edit: **', '*']"));
        let script = [
            replace("a", "1", "2"),
            shell("echo 2 > a; chmod +x a; touch b; git branch x"),
            shell_with("..", "touch b"),
            done(),
        ];
        project.run_with(&["--mode", "analyze", "look"], script).ends("unchanged", 0);
        assert_eq!(project.sh("git status --short; git branch"), "* main\n");
    }
}

#[test]
fn the_home_folder_starts_read_only() {
    let project = Project::new(&[]);
    for (args, writes) in [(&["go"][..], false), (&["--mode", "hybrid", "go"], true)] {
        let server = Server::start([write("a", "1"), done()]);
        project.command(&server, args).env("HOME", &project.root).output().unwrap();
        assert_eq!(project.has("a"), writes);
    }
}

#[test]
fn g1_discarding_the_users_work_is_asked_about_and_savants_own_is_not() {
    let project = Project::committed(&[
        ("staged", "0"),
        ("unstaged", "0"),
        ("clean", "0"),
        (".gitignore", "*.db\ndist\n"),
    ]);
    project.sh("echo 1 > staged; git add staged; echo 1 > unstaged; echo 1 > untracked; truncate -s 20M data.db; mkdir dist; touch dist/a");
    let asks = [
        "git reset --hard", "git checkout -- .", "git clean -fdx", "cd dist && rm -f ../un*",
        "rm -rf .git",
    ];
    let quiet = [
        "echo 2 > clean; touch mine x.db",
        "git checkout clean; git clean -f mine",
        "rm -rf dist x.db",
        "git checkout -qb topic",
    ];
    let run = project
        .run_unattended(&[], asks.iter().chain(&quiet).map(|line| shell(line)).chain([done()]));
    assert_eq!(run.of_type("tool_started").len(), quiet.len());
    assert_snapshot!(run.ends("stopped", 5).reason(), @r"
    An approval was missing, and no file changed.
    `rm -rf .git` needs approval to destroy .git (undo cannot bring it back). Allow it with --allow 'destroy: rm -rf .git'.
    `cd dist && rm -f ../un*` needs approval to discard your uncommitted work in unstaged, untracked (undo can bring it back). Allow it with --allow 'discard: rm -f '\''../un*'\'''.
    `git clean -fdx` needs approval to discard your uncommitted work in untracked (undo can bring it back), and to destroy data.db (undo cannot bring it back). Allow it with --allow 'discard: git clean' --allow 'destroy: git clean'.
    `git checkout -- .` needs approval to discard your uncommitted work in staged, unstaged (undo can bring it back). Allow it with --allow 'discard: git checkout'.
    `git reset --hard` needs approval to discard your uncommitted work in staged, unstaged (undo can bring it back). Allow it with --allow 'discard: git reset'.
    ");
}

#[test]
fn yes_does_not_destroy_what_undo_cannot_restore() {
    let project = Project::committed(&[(".gitignore", "data\n")]);
    project.sh("mkdir data; truncate -s 20M data/users.db");
    for line in
        ["rm -r data", "find . -type f -delete", "find .git -name '*' -delete", "mv .git gone"]
    {
        project.run([shell(line), done()]).ends("stopped", 5);
    }
    assert!(project.has("data/users.db"));
    project
        .run_with(&["--allow", "destroy: rm", "go"], [shell("rm -r data"), done()])
        .ends("unchanged", 0);
    assert!(!project.has("data"));
}
