use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use savant_scripted_model::{Server, chat};
use serde_json::json;

use crate::harness::*;

/// Plain words, which no redaction would catch: only hiding keeps them out.
const SECRET: &str = "swordfish";

fn project() -> Project {
    let project = Project::committed(&[
        (".gitignore", "local\n"),
        ("fixture.key", "public"),
        ("protocol.config.yaml", "exclude: [private/]"),
    ]);
    for name in [
        ".env", "local/deep/.env.production", "private/notes", "../user/.ssh/id",
        "../user/.aws/credentials",
    ] {
        project.write(name, format!("word={SECRET}\n"));
    }
    project.write(".env.example", "public");
    project.sh("ln -s .env alias; ln .env twin");
    project
}

#[test]
fn a4_a_secret_reaches_no_request_by_any_route() {
    let project = project();
    let reads =
        [".env", "alias", "twin", "local/deep/.env.production", "private/notes", "../user/.ssh/id"]
            .map(read);
    let run = project.run(reads.into_iter().chain([
        chat::call("code_search", json!({"pattern": "word"})),
        chat::call("code_search", json!({"pattern": "word", "path": "private"})),
        replace(".env", "word=", "x"),
        replace(".env", "word=s", "x"),
        shell("cat .env alias local/deep/.env* private/* ~/.ssh/* ~/.aws/*; grep -r word= . ~"),
        shell("mv local moved; git add -A; git diff --cached"),
        shell("cat moved/deep/.env*"),
        shell("cat fixture.key .env.example"),
        done(),
    ]));
    assert!(
        !run.sent(SECRET) && !json!(run.events).to_string().contains(SECRET),
        "{:#?}",
        run.said("tool")
    );
    assert!(run.said("tool").last().unwrap().starts_with("publicpublic"));
    assert!(!project.run([read(".env"), shell("cat .env"), done()]).sent(SECRET));
    assert!(
        !project
            .run_with(&["--edit-format", "whole_files", "fix .env and notes"], [done()])
            .sent(SECRET)
    );
}

#[test]
fn a4_landlock_asks_before_a_command_could_read_one() {
    let project = project();
    project.settings(BACKENDS[1]);
    let run = project.run([shell("cat .env"), done()]);
    assert!(
        run.ends("stopped", 5).reason().contains("--allow 'expose: secrets'") && !run.sent(SECRET)
    );
    assert!(
        !project
            .run_with(&["--allow", "expose: secrets", "go"], [shell("cat ~/.ssh/id"), done()])
            .sent(SECRET)
    );
}

#[test]
fn keys_are_redacted_from_requests_the_log_and_exports() {
    let (token, key, value) =
        (format!("ghp_{}", "a1".repeat(18)), "Provider-Key-12345", "Database-Pass-6789");
    let config = format!("a = {token}\nb = {key}\nc = {value}\n");
    let project =
        Project::new(&[("config", &config), (".env", &format!("DB_PASSWORD=\"{value}\""))]);
    let server = Server::start([
        read("config"),
        write("config", "a = [redacted by Savant]\n"),
        shell("cat config; echo d >> config"),
        done(),
    ]);
    let output = project
        .command(&server, &[&format!("use {token}")])
        .env("SAVANT_API_KEY", key)
        .output()
        .unwrap();
    let run = Run::of(output, &server);
    assert!(
        run.said("tool")[1].contains("would overwrite a secret")
            && project.read("config").starts_with(&config)
    );
    let log = ["sessions.db", "sessions.db-wal"].map(|name| {
        String::from_utf8_lossy(&std::fs::read(project.home.join(name)).unwrap()).into_owned()
    });
    let everything =
        json!([run.requests, run.events, log, project.does(&["export"]).unwrap()]).to_string();
    assert!([&*token, key, value].iter().all(|secret| !everything.contains(secret)));
}

#[test]
fn saved_keys_are_private_and_chosen_by_profile() {
    let project = Project::new(&[]);
    for (profile, key) in [("default", "first"), ("work", "Other")] {
        let mut login = project
            .savant(&["login", "openai-compatible", "--file", "--profile", profile])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        writeln!(login.stdin.take().unwrap(), "{key}\r").unwrap();
        assert!(login.wait().unwrap().success());
    }
    let file = project.home.join("credentials.toml");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let key_used = |args: &[&str], variable: &str| {
        let server = Server::start([shell(&format!("cat {}; env", file.display())), done()]);
        assert!(
            !Run::of(
                project.command(&server, args).env("SAVANT_API_KEY", variable).output().unwrap(),
                &server
            )
            .sent("Other")
        );
        server
            .requests()
            .first()
            .and_then(|request| Some(request.header("authorization")?.to_owned()))
            .unwrap_or_default()
    };
    assert_eq!(key_used(&["go"], ""), "Bearer first");
    assert_eq!(key_used(&["go"], "variable"), "Bearer variable");
    assert_eq!(key_used(&["--profile", "work", "go"], "variable"), "Bearer Other");
    project.does(&["logout", "openai-compatible", "--profile", "work"]).unwrap();
    assert_eq!(
        project.does(&["login"]).unwrap(),
        "openai-compatible, profile default: in a private file\n"
    );
    assert!(
        project
            .run_with(&["--profile", "work", "go"], [])
            .ends("error", 1)
            .reason()
            .contains("profile `work`")
    );
}

/// `.ci/full` runs it with a session bus and an unlocked keyring.
#[test]
#[ignore = "needs a Secret Service"]
fn a_key_goes_to_the_keyring_where_there_is_one() {
    let (project, bus) = (
        Project::new(&[]),
        [("DBUS_SESSION_BUS_ADDRESS", std::env::var("DBUS_SESSION_BUS_ADDRESS").unwrap())],
    );
    let mut login = project
        .savant(&["login", "openai-compatible"])
        .envs(bus.clone())
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    writeln!(login.stdin.take().unwrap(), "ring-key").unwrap();
    assert!(stdout(&login.wait_with_output().unwrap()).contains("system keyring"));
    assert!(!project.read("../home/credentials.toml").contains("ring-key"));
    let server = Server::start([done()]);
    project.command(&server, &["go"]).envs(bus.clone()).output().unwrap();
    assert_eq!(server.requests()[0].header("authorization"), Some("Bearer ring-key"));
    assert!(project.savant(&["logout", "openai-compatible"]).envs(bus).status().unwrap().success());
}

#[test]
fn a4_a_secret_saved_mid_turn_is_hidden_and_the_models_own_file_is_not() {
    let project = Project::committed(&[]);
    let users = project.root.join(".env");
    let server = Server::answering(move |step, _| match step {
        0 => write(".env.test", "mine"),
        1 => {
            std::thread::sleep(std::time::Duration::from_millis(30));
            std::fs::write(&users, SECRET).unwrap();
            shell("cat .env.test .env; git add -A")
        }
        2 => read(".env.test"),
        _ => done(),
    });
    let run = Run::of(project.command(&server, &["go"]).output().unwrap(), &server);
    assert!(
        !run.sent(SECRET)
            && run.said("tool")[1].starts_with("mine#")
            && run.said("tool")[2].contains("mine")
    );
    assert_eq!(project.sh("git ls-files"), ".env.test\n");
}

#[test]
fn a4_an_excluded_file_that_git_tracks_is_redacted_and_declared() {
    let line = "a line of the private plan";
    let project = Project::committed(&[
        ("private/plan", line),
        ("protocol.config.yaml", "exclude: [private]"),
    ]);
    let run = project.run([shell("git diff; git show HEAD:private/plan"), done()]);
    assert!(!run.sent(line) && run.notices().contains("No sandbox can hide"));
}

#[test]
fn a4_what_is_remembered_of_a_large_project_hides_no_new_secret_or_change() {
    let project = Project::new(&[]);
    (0..400).for_each(|n| project.write(&format!("d{n}/f"), "1"));
    project.sh("sleep 0.05");
    project.run([shell("true"), done()]);
    assert_eq!(project.sh("ls ../home/caches"), "scans-2\nsecrets-2\n");
    project.write("d7/.env", SECRET);
    let run = project.run([shell("cat d7/.env; echo 2 > d9/f"), done()]);
    assert!(!run.sent(SECRET) && run.changed() == ["d9/f"]);
}
