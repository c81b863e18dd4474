use insta::assert_snapshot;
use savant_scripted_model::{Server, chat};
use serde_json::json;

use crate::harness::*;

#[test]
fn reading_listing_and_searching() {
    let project = Project::new(&[
        ("src/a.rs", "fn one() {\n\ttwo()\n}\n"),
        ("src/b.rs", "fn two() {}\r\n"),
        ("build/c.rs", "fn two() {}\n"),
        (".gitignore", "build\n"),
    ])
    .without_skill("rust-standard");
    let calls = chat::calls(&[
        ("read_files", json!({"paths": ["src/a.rs:2-3", "src/b.rs", "missing", "src"]})),
        ("list_files", json!({"glob": "*.rs"})),
        ("code_search", json!({"pattern": r"two\(.*[)}]$"})),
    ]);
    assert_snapshot!(project.run([calls, done()]).said("tool").join("--\n"), @r"
    src/a.rs (lines 2-3 of 3)
    2|	two()
    3|}

    src/b.rs (1 line)
    1|fn two() {}

    missing: there is no such file; list_files finds names

    src: this is a folder, not a file
    --
    src/a.rs
    src/b.rs
    --
    src/a.rs
    2|	two()
    src/b.rs
    1|fn two() {}
    ");
}

#[test]
fn a_rejected_call_says_how_to_put_it_right() {
    let calls = chat::calls(&[
        ("cat", json!({})),
        ("give_up", json!({"why": "x"})),
        ("write_file", json!({"path": ".git/hooks/pre-commit", "content": "x"})),
        ("jobs", json!({"action": "read", "id": 7})),
    ]);
    assert_snapshot!(Project::new(&[]).run([calls, done()]).said("tool").join("\n"), @r#"
    there is no tool `cat`; the tools are read_files, list_files, code_search, code_graph, str_replace, write_file, apply_patch, run_command, jobs, todo_list, must_pass, ask_user, delegate, start_loop, skill, skill_manage, memory, give_up
    the arguments are not valid: why: unknown field `why`, expected `reason` at line 1 column 6. Send one JSON object that fits {"type":"object","required":["reason"],"properties":{"reason":{"type":"string","description":"What stands in the way, and what the user could do about it."}}}
    .git/hooks/pre-commit is protected; tell the user what should change in it
    `id` must name a job. There are no jobs.
    "#);
}

#[test]
fn nothing_outside_the_project_is_read_or_written_by_a_file_tool() {
    let project = Project::new(&[]);
    project.write("../secret", "hunter2");
    std::os::unix::fs::symlink("../secret", project.root.join("link")).unwrap();
    std::os::unix::fs::symlink("../secret", project.root.join("AGENTS.md")).unwrap();
    let run = project.run([
        read("link"),
        chat::call("code_search", json!({"pattern": "hunter", "path": ".."})),
        chat::call("code_search", json!({"pattern": "hunter"})),
        replace("link", "2", "3"),
        write("../new", "x"),
        chat::call(
            "apply_patch",
            json!({"patch": "*** Add File: a\n+x\n*** Delete File: ../secret"}),
        ),
        done(),
    ]);
    run.ends("unchanged", 0);
    assert!(!json!(run.requests).to_string().contains("hunter2"));
    assert!(project.read("../secret") == "hunter2" && !project.root.join("../new").exists());
}

#[test]
fn a_long_file_is_cut_with_a_pointer_and_counts_as_partly_read() {
    let project = Project::new(&[("long", &"日本語 text\n".repeat(5_000))]);
    let run = project.run([
        read("long"),
        write("long", "x"),
        read("long:3000-5000"),
        write("long", "x"),
        done(),
    ]);
    let results = run.said("tool");
    assert!(
        results[0].ends_with("-5000]\n") && results[0].contains("[cut here; the rest is long:3")
    );
    assert!(results[1].contains("only part") && results[3].starts_with("Edited long"));
}

#[test]
fn long_output_can_be_read_where_its_pointer_says() {
    let project = Project::new(&[]);
    let server = Server::answering(|step, request| match step {
        0 => shell("seq 100000"),
        1 => {
            let body = String::from_utf8_lossy(&request.body);
            read(&format!(
                "{}:50000-50000",
                body.split(" is in ").nth(1).unwrap().split(' ').next().unwrap()
            ))
        }
        _ => done(),
    });
    let run = Run::of(project.command(&server, &["go"]).output().unwrap(), &server);
    assert!(run.said("tool")[1].ends_with("50000|50000\n"));
}

#[test]
fn e8_a_change_since_the_read_is_kept_across_a_restart() {
    let project = Project::new(&[("a", "1\n"), ("b", "1\n")]);
    project.run([read("a"), read("b"), done()]);
    project.write("a", "the user's\n");
    let run = project.run_with(&["-c", "go"], [write("a", "2\n"), write("b", "2\n"), done()]);
    assert!(run.said("tool")[2].contains("changed since read"));
    assert_eq!([project.read("a"), project.read("b")], ["the user's\n", "2\n"]);
}

#[test]
fn e9_two_edits_to_one_file_run_in_order() {
    let project = Project::new(&[("f", "a\nb\n")]);
    let edit = |old, new| ("str_replace", json!({"path": "f", "old": old, "new": new}));
    let run = project.run([
        chat::calls(&[
            edit("a", "1"),
            edit("1\nb", "1\n2"),
            ("read_files", json!({"paths": ["f"]})),
        ]),
        done(),
    ]);
    assert_eq!(
        (project.read("f").as_str(), run.said("tool")[2]),
        ("1\n2\n", "f (2 lines)\n1|1\n2|2\n")
    );
}

#[test]
fn e10_a_full_disk_leaves_every_file_as_it_was() {
    let project = Project::new(&[]);
    let big = "+0123456789abcdef\n".repeat(20_000);
    let patch = |file| {
        chat::call(
            "apply_patch",
            json!({"patch": format!("*** Delete File: 1\n*** Update File: 2\n-2\n+two\n*** Update File: {file}\n{big}")}),
        )
    };
    let server =
        Server::start([patch("3"), patch("linked"), shell("ls -A; cat 1 2 3 linked"), done()]);
    let script = r#"mount -t tmpfs -o size=128k none . && cd "$PWD" && for n in 1 2 3 4; do echo $n > $n; done && ln 4 linked && exec "$0" run --json go"#;
    let mut command = project.program("unshare");
    let run = Run::of(
        command
            .args(["-rm", "sh", "-c", script, SAVANT])
            .envs(model_variables(&server))
            .output()
            .unwrap(),
        &server,
    );
    assert_snapshot!(run.ends("unchanged", 0).said("tool").join("\n"), @"
    3: No space left on device (os error 28)
    No part of the patch was applied.
    linked: No space left on device (os error 28)
    No part of the patch was applied.
    1
    2
    3
    4
    linked
    1
    2
    3
    4
    [exit status 0]
    ");
}

#[test]
fn s2_s4_a_background_job_can_be_listed_read_and_stopped() {
    let project = Project::new(&[]);
    let job = |command| chat::call("run_command", json!({"command": command, "background": true}));
    let jobs = |action, id| chat::call("jobs", json!({"action": action, "id": id}));
    let run = project.run([
        job("until [ -e go ]; do sleep 0.01; done; echo late; touch said; sleep 300"),
        shell("touch go; until [ -e said ]; do sleep 0.01; done"),
        jobs("read", 1),
        jobs("stop", 1),
        jobs("list", 1),
        job("yes"),
        done(),
    ]);
    let results = run.said("tool");
    assert_snapshot!(results[..5].join("\n"), @"
    Started job 1.
    [running]
    [exit status 0]
    late
    [running]
    [interrupted]
    job 1 (interrupted): until [ -e go ]; do sleep 0.01; done; echo late; touch said; sleep 300
    ");
    assert!(results[5].len() < 21_000 && results[5].contains("bytes left out"));
}

#[test]
fn s3_a_timeout_returns_the_output_so_far() {
    let call = chat::call(
        "run_command",
        json!({"command": "echo so far; sleep 300", "timeout_seconds": 1}),
    );
    assert!(
        Project::new(&[]).run([call, done()]).said("tool")[0].starts_with("so far\n[timed out]")
    );
}

#[test]
fn s3_a_command_does_not_outlive_a_killed_savant() {
    for backend in ["namespaces", "landlock"] {
        let project = Project::new(&[]);
        project.settings(&format!("sandbox = '{backend}'"));
        let server =
            Server::start([shell("exec 9> held; flock 9; setsid sleep 300 & touch ready; wait")]);
        let mut child = project.command(&server, &["go"]).spawn().unwrap();
        project.wait_for("ready");
        child.kill().unwrap();
        child.wait().unwrap();
        wait_until("the command to end", || {
            std::fs::File::open(project.root.join("held")).unwrap().try_lock().is_ok()
        });
    }
}

#[test]
fn s6_a_deleted_folder_sends_commands_back_to_the_root() {
    let run = Project::new(&[("sub/a", ""), ("top", "")]).run([
        shell("cd sub"),
        shell("ls; rm -r ../sub"),
        shell("ls"),
        done(),
    ]);
    assert_snapshot!(run.said("tool").join("\n--\n"), @"
    [exit status 0]
    [commands now run in sub]
    --
    a
    [exit status 0]
    [commands now run in sub]
    --
    top
    [exit status 0]
    [sub is gone, so this ran in the project root]
    ");
}

#[test]
fn instructions_come_from_the_root_and_from_each_folder_once() {
    let project = Project::new(&[
        ("CLAUDE.md", "ROOT RULE"),
        ("db/agents.md", "\u{feff}NESTED RULE\r\n"),
        ("db/x/a", "1"),
    ]);
    let run = project.run([read("db/x/a"), read("db/x/a"), done()]);
    assert!(
        run.said("system")[0].contains("ROOT RULE") && !run.said("system")[0].contains("NESTED")
    );
    assert_eq!(
        run.said("tool")
            .iter()
            .map(|result| result.ends_with("\nNESTED RULE\n"))
            .collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn the_first_request_is_small() {
    let run = Project::failing().run([done()]);
    assert!(run.requests[0].to_string().len() < 10_000);
}
