//! What commands can reach, and how they come to reach more.

use std::net::TcpListener;

use savant_scripted_model::{Server, chat};
use serde_json::json;

use crate::harness::*;

#[test]
fn the_network_and_another_folder_are_each_one_grant() {
    let (project, service) =
        (Project::new(&[("../data/old", "")]), Server::answering(|_, _| done()));
    let fetch =
        format!("python3 -c 'import urllib.request as u; u.urlopen(\"{}\")'", service.url());
    let script = || {
        [
            shell_with("network", &fetch),
            shell_with("../data", "touch ../data/new"),
            shell("touch ../data/unasked"),
            done(),
        ]
    };
    let run = project.run(script());
    assert!(
        run.ends("stopped", 5).reason().contains("--allow 'network: python3")
            && service.requests().is_empty()
    );

    let folder = format!("folder: {}", project.root.with_file_name("data").display());
    project
        .run_with(&["--allow", "network: python3", "--allow", &folder, "go"], script())
        .ends("unchanged", 0);
    assert!(
        service.requests().len() == 1
            && project.has("../data/new")
            && !project.has("../data/unasked")
    );
}

#[test]
fn an_added_folder_is_edited_judged_and_undone_with_the_project() {
    let project = Project::new(&[
        ("../lib/a", "1"),
        ("protocol.config.yaml", "commands: {test: grep 2 ../lib/a}"),
    ]);
    let run = project.run_with(
        &["--add-dir", "../lib", "go"],
        [replace("../lib/a", "1", "2"), shell("touch ../lib/b"), done()],
    );
    assert_eq!(run.ends("verified", 0).changed().len(), 2);
    project.does(&["undo", "--yes"]).unwrap();
    assert!(project.read("../lib/a") == "1" && !project.has("../lib/b"));
}

#[test]
fn no_sandbox_asks_nothing_and_says_what_that_means() {
    let project = Project::failing();
    let run = project.run_unattended(&["--no-sandbox"], [shell("touch ../outside"), fix(), done()]);
    assert!(
        run.ends("verified", 0).notices().contains("read your secrets")
            && project.has("../outside")
    );
}

#[test]
fn a_blocked_check_names_the_grant_that_lets_it_pass() {
    let database = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = database.local_addr().unwrap().port();
    let config =
        format!("commands: {{test: 'echo > /dev/tcp/127.0.0.1/{port}; test $PASSWORD'}}\n");
    let project = Project::new(&[
        ("protocol.config.yaml", &config),
        (".env.test", "PASSWORD=open-sesame-1\r\n"),
    ]);
    let run = project.run([write("a", "1"), done()]);
    assert!(
        run.ends("needs_review", 4)
            .reason()
            .contains(&format!("add `ports: [{port}]` under `grants`"))
    );

    project.write(
        "protocol.config.yaml",
        format!("{config}grants: {{ports: [{port}], env_files: [.env.test]}}"),
    );
    project.does(&["trust", "--yes"]).unwrap();
    let run = project.run_with(
        &["-c", "again"],
        [shell(&format!("cat .env.test; echo > /dev/tcp/127.0.0.1/{port}")), done()],
    );
    assert!(run.ends("verified", 0).said("tool")[1].contains("refused") && !run.sent("sesame"));
}

#[test]
fn a_test_that_listens_needs_no_question_except_under_landlock() {
    let listen = ("listen.py", "import socket\nsocket.create_server(('127.0.0.1', 0))\n");
    let project =
        Project::new(&[listen, ("protocol.config.yaml", "commands: {test: python3 listen.py}")]);
    project.run_unattended(&[], [write("a", "1"), done()]).ends("verified", 0);
    project.settings(BACKENDS[1]);
    assert!(
        project
            .run([write("b", "1"), done()])
            .ends("needs_review", 4)
            .reason()
            .contains("--allow 'expose: loopback'")
    );
    project
        .run_with(&["--allow", "expose: loopback", "go"], [write("c", "1"), done()])
        .ends("verified", 0);
}

#[test]
fn a_forwarded_port_is_named() {
    let job = chat::call(
        "run_command",
        json!({"command": "sleep 300", "background": true, "forward_port": 0}),
    );
    assert!(
        Project::new(&[]).run([job, done()]).said("tool")[0]
            .contains("the user can open http://127.0.0.1:")
    );
}

#[test]
fn git_works_but_hooks_settings_skills_and_savants_data_cannot_be_written() {
    for backend in BACKENDS {
        let mut project = Project::committed(&[
            (".agents/skills/a/SKILL.md", "released"),
            (".husky/pre-push", ""),
        ]);
        project.sh("git config core.hooksPath .husky; git worktree add -q ../tree");
        project.settings(backend);
        let state = |project: &Project| {
            project.sh("cd ../project; cat .git/config .husky/* .agents/skills/*/*; ls .git/hooks; ls .git/commondir 2>&1 || true")
        };
        let before = state(&project);
        let common = "$(git rev-parse --git-common-dir)";
        let tamper = format!(
            "git config core.fsmonitor x; echo x > {common}/hooks/pre-commit; echo x > .husky/pre-push; \
             echo x > .agents/skills/a/SKILL.md; mv .agents other; echo x > {}/settings.toml; echo x > {common}/commondir",
            project.home.display()
        );
        for folder in ["project", "tree"] {
            project.root.set_file_name(folder);
            project.run([
                shell("touch a; git add a; git commit -qm second"),
                shell(&tamper),
                done(),
            ]);
            assert_eq!(
                (state(&project), project.sh("git log -1 --format=%s")),
                (before.clone(), "second\n".into()),
                "{backend} in {folder}"
            );
        }
        assert_eq!(project.read("../home/settings.toml"), backend);
    }
}

#[test]
fn a_new_repository_keeps_no_hook_and_no_setting_that_runs_code() {
    let project = Project::new(&[]);
    project.run([
        shell("git init -q; git config user.name a; echo x > .git/hooks/post-checkout"),
        done(),
    ]);
    assert!(
        project.sh("git config user.name") == "a\n" && !project.has(".git/hooks/post-checkout")
    );

    let project = Project::new(&[]);
    project.run([shell("git init -q; git config core.fsmonitor x"), done()]);
    assert!(!project.has(".git/config"));
}

#[test]
fn a_failure_is_blamed_on_the_sandbox_only_where_that_is_the_cause() {
    for (check, verdict, reason) in [
        ("echo x > ../report", "needs_review", "folders: [/var/tmp/.tmp"),
        (
            "echo 'test_missing (.env absent) ... ok'; echo 'network is unreachable ... ok'; false",
            "failed",
            "fails",
        ),
        ("echo 'Network is unreachable'; python3 -c 'assert 1 == 2'", "failed", "fails"),
    ] {
        let project = Project::new(&[
            ("check", check),
            (".env", ""),
            ("protocol.config.yaml", "commands: {test: bash check}"),
        ]);
        project.settings("limits.repairs = 0");
        let run = project.run([write("a", "1"), done()]);
        assert!(
            run.result()["verdict"] == verdict && run.reason().contains(reason),
            "{}",
            run.result()
        );
    }
}
