use std::io::Write;
use std::process::Stdio;

use insta::assert_snapshot;
use savant_scripted_model::{Response, Server};
use serde_json::json;

use crate::harness::*;

/// The message of a run that must end in an error, on standard error and in the last event alike.
fn error(project: &Project, args: &[&str], script: impl IntoIterator<Item = Response>) -> String {
    let run = project.run_with(args, script);
    assert_eq!(run.ends("error", 1).stderr, format!("error: {}\n", run.reason()));
    run.reason().replace(project.root.parent().unwrap().to_str().unwrap(), "")
}

/// Settings under which every local provider is `server`.
fn only_local(server: &Server) -> String {
    ["ollama", "lmstudio", "llamacpp", "vllm"]
        .map(|name| format!("providers.{name}.base_url = '{}'\n", server.url()))
        .concat()
}

#[test]
fn v4_what_is_missing_is_named() {
    let project = Project::new(&[]);
    assert_snapshot!(error(&project, &["--model", "anthropic/x", "go"], []), @"provider `anthropic` needs a key; set ANTHROPIC_API_KEY");
    assert_snapshot!(error(&project, &["--resume", "../nope", "go"], []), @"there is no conversation `../nope`; `savant sessions --all` lists them");
    assert_snapshot!(error(&project, &[" "], []), @"the prompt is empty; say what Savant should do");
    assert_snapshot!(error(&project, &["--image", "none.png", "go"], []), @"none.png: No such file or directory (os error 2)");
    assert!(error(&project, &["--model", "acme/x", "go"], []).contains("no provider `acme`"));
    let unknown =
        Response::json(404, json!({"error": {"message": "The model `test` does not exist"}}));
    assert!(error(&project, &["go"], [unknown]).contains("does not exist"));
    assert_eq!(project.run_with(&["--model", "no-slash", "go"], []).code, 2);
}

#[test]
fn v4_a_dead_server_is_an_error() {
    let (project, server) =
        (Project::new(&[]), Server::answering(|_, _| Response::sse([]).then_drop()));
    project.settings("limits.retries = 1");
    let run = Run::of(project.command(&server, &["go"]).output().unwrap(), &server);
    assert_eq!(run.ends("error", 1).requests.len(), 2);
}

#[test]
fn with_no_model_three_lines_say_how_to_get_one() {
    let (project, nothing) = (Project::new(&[]), Server::start([]));
    project.settings(&only_local(&nothing));
    let output = project.savant(&["run", "go"]).output().unwrap();
    assert_eq!(
        (output.status.code(), String::from_utf8_lossy(&output.stderr).lines().count()),
        (Some(1), 3)
    );
}

#[test]
fn malformed_settings_name_the_file_the_line_and_the_field() {
    let project = Project::new(&[("protocol.config.yaml", "commands:\n  lint: x\n  test: [a]\n")]);
    assert_snapshot!(error(&project, &["go"], []), @"/project/protocol.config.yaml:3: commands.test: invalid type: sequence, expected a string at line 3 column 9");
    project.write("protocol.config.yaml", "commands:\n  tests: x\n");
    assert_snapshot!(error(&project, &["go"], []), @"/project/protocol.config.yaml:2: commands: unknown field `tests`, expected one of `setup`, `build`, `type_check`, `lint`, `test` at line 2 column 3");
    project.settings("[limits]\n\nsteps = 'many'\n");
    assert_snapshot!(error(&project, &["go"], []), @r#"/home/settings.toml:3: limits.steps: invalid type: string "many", expected u32"#);
}

#[test]
fn settings_read_the_same_however_they_were_saved() {
    let project = Project::failing();
    project.write(
        "protocol.config.yaml",
        "\u{feff}\r\n# checks\r\ncommands:\r\n\r\n  test: |\r\n    sh run-tests\r\n",
    );
    project.settings("\u{feff}[limits]\r\nrepairs = 0\r\n");
    project.run([fix(), done()]).ends("verified", 0);
}

#[test]
fn v4_a_prompt_argument_does_not_wait_for_standard_input() {
    let (project, server) = (Project::new(&[]), Server::start([done()]));
    let mut child = project.command(&server, &["go"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_prompt_can_come_from_standard_input_or_a_file() {
    let (project, server) =
        (Project::new(&[("task", "\u{feff}one\r\ntwo\r\n")]), Server::start([done()]));
    let mut child = project.command(&server, &[]).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"piped\n").unwrap();
    assert_eq!(Run::of(child.wait_with_output().unwrap(), &server).said("user"), ["piped"]);
    assert_eq!(project.run_with(&["-f", "task", "do"], [done()]).said("user"), ["do\n\none\ntwo"]);
}

#[test]
fn a_full_disk_under_the_log_is_an_error_and_the_conversation_resumes() {
    let project = Project::new(&[("long", &"0123456789\n".repeat(4_000))]);
    let server = Server::answering(|_, _| read("long"));
    let mut command = project.program("bash");
    command
        .args(["-c", r#"ulimit -f 300; exec "$0" run --json go"#, SAVANT])
        .envs(model_variables(&server));
    let run = Run::of(command.output().unwrap(), &server);
    assert!(run.ends("error", 1).reason().contains("sessions.db"));
    project.run_with(&["--resume", run.session(), "go on"], [done()]).ends("unchanged", 0);
}

#[test]
fn doctor_names_what_is_missing() {
    let (project, nothing) = (
        Project::new(&[("protocol.config.yaml", "commands: {lint: no-such-linter .}")]),
        Server::start([]),
    );
    project.settings(&only_local(&nothing));
    let output = project.savant(&["doctor"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_snapshot!(stdout(&output).replace(project.root.parent().unwrap().to_str().unwrap(), ""), @"
    ✓ settings  kept in /home
    ✗ model     no model found: set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY,
                or start a local server (Ollama, LM Studio, llama.cpp or vLLM) that has a chat model,
                or set SAVANT_BASE_URL to any OpenAI-compatible server.
    ✓ sandbox   namespaces with seccomp
    ✗ checks    `no-such-linter .` needs no-such-linter; install it, or change the command in protocol.config.yaml
    ! checks    no test command found in /project, so no change can be verified; set `commands.test` in protocol.config.yaml
    ");

    let (project, server) = (
        Project::failing(),
        Server::start([Response::json(200, json!({"data": [{"id": "test"}]}))]),
    );
    let output = project.savant(&["doctor"]).envs(model_variables(&server)).output().unwrap();
    assert!(output.status.success(), "{}", stdout(&output));
}
