//! `savant memory`.

use std::io::Write;
use std::process::Stdio;

use savant_scripted_model::{Request, Response, Server};
use serde_json::{Value, json};

use crate::harness::{Project, model_variables, stdout};

#[track_caller]
fn memory(project: &Project, args: &[&str]) -> String {
    project.does(&[&["memory"], args].concat()).unwrap()
}

#[track_caller]
fn texts(project: &Project, args: &[&str]) -> Vec<String> {
    let lines = memory(project, &[args, &["--json"]].concat());
    let text = |line| serde_json::from_str::<Value>(line).unwrap()["text"].as_str().unwrap().into();
    lines.lines().map(text).collect()
}

#[test]
fn a_memory_is_added_found_superseded_edited_and_forgotten() {
    let project = Project::new(&[]);
    assert!(texts(&project, &["search", "tests"]).is_empty() && texts(&project, &[]).is_empty());
    assert!(!project.home.join("memory.db").exists());

    memory(&project, &["add", "Tests run with make check", "--subject", "test command"]);
    let said = memory(&project, &["add", "Tests run with just", "--subject", "The Test-Commands"]);
    assert!(said.contains("make check") && said.contains("superseded by 2"), "{said}");
    assert_eq!(texts(&project, &["search", "how do I run the tests?"]), ["Tests run with just"]);
    assert!(texts(&project, &["search", "what is the capital of France?"]).is_empty());
    assert_eq!(texts(&project, &["--all"]).len(), 2);

    memory(&project, &["edit", "2", "Tests run with nox"]);
    assert_eq!(texts(&project, &["search", "nox"]), ["Tests run with nox"]);
    memory(&project, &["forget", "1", "2"]);
    assert!(texts(&project, &["list", "--all"]).is_empty());
}

/// Texts about shipping point one way, and each other text its own.
fn embeddings(_: usize, request: &Request) -> Response {
    let item = |text: &Value| {
        let text = text.as_str().unwrap();
        let is_shipping = ["Releases", "ship"].iter().any(|word| text.contains(word));
        let axis = if is_shipping { 0 } else { text.len() };
        json!({"embedding": (0..128).map(|at| i32::from(at == axis)).collect::<Vec<_>>()})
    };
    let items: Vec<_> = request.json()["input"].as_array().unwrap().iter().map(item).collect();
    Response::json(200, json!({"data": items}))
}

fn provider(server: &Server) -> String {
    format!("[providers.own]\nbase_url = '{}'\napi_key_env = 'OWN_KEY'\n", server.url())
}

/// Its provider `own` is `server`, with a saved key.
fn served_by(server: &Server) -> Project {
    let project = Project::new(&[(".env", "PASSWORD=correct-horse-battery\n")]);
    project.settings(&provider(server));
    project.sh(&format!("echo saved-key-0123 | {} login own --file", crate::harness::SAVANT));
    memory(&project, &["add", "Releases are cut on Tuesdays"]);
    project
}

#[test]
fn a_providers_embeddings_find_a_paraphrase_and_get_no_secret() {
    let server = Server::answering(embeddings);
    let project = served_by(&server);
    let question = "what day do we ship correct-horse-battery?";
    assert!(memory(&project, &["embeddings", "own/m"]).contains("Embedded 1 of 1"));
    memory(&project, &["add", "The password is correct-horse-battery"]);
    assert_eq!(texts(&project, &["search", question]), ["Releases are cut on Tuesdays"]);
    assert!(texts(&project, &["search", "--text-only", question]).is_empty());
    assert!(texts(&project, &["search", "a joke"]).is_empty());
    for request in server.requests() {
        assert_eq!(request.header("authorization"), Some("Bearer saved-key-0123"));
        assert!(!request.json().to_string().contains("horse"));
    }
    assert!(!memory(&project, &[]).contains("horse"));

    memory(&project, &["edit", "2", "We ship by sea"]);
    assert_eq!(texts(&project, &["search", "Releases?"]).len(), 2, "a recall embeds what lacks it");
    memory(&project, &["embeddings", "off"]);
    assert!(texts(&project, &["search", "shipwreck"]).is_empty());
}

#[test]
fn full_text_goes_on_when_the_embeddings_fail_or_hang() {
    let failing = Response::json(500, json!({"error": "out of order"}));
    let hanging = Response::raw(200, "application/json", "{").then_hang();
    for (response, cause) in [(failing, "out of order"), (hanging, "more than 2 s")] {
        let server = Server::answering(move |_, _| response.clone());
        let project = served_by(&server);
        project.settings(&(provider(&server) + "[memory]\nembeddings = 'own/m'"));
        let said = memory(&project, &["search", "releases"]);
        assert!(said.contains("Tuesdays") && said.contains(cause), "{said}");
    }
}

#[test]
fn a_model_that_does_not_work_is_not_saved() {
    let server = Server::start([Response::json(404, json!({"error": "model not found"}))]);
    let project = served_by(&server);
    for (model, cause) in [("own/m", "model not found"), ("locale", "local or PROVIDER/MODEL")] {
        assert!(project.does(&["memory", "embeddings", model]).unwrap_err().contains(cause));
    }
    assert_eq!(texts(&project, &["search", "releases"]).len(), 1);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_listing_can_be_imported_and_a_bad_line_stops_it_all() {
    let (from, to) = (Project::new(&[]), Project::new(&[]));
    memory(&from, &["add", "--user", "--tier", "procedure", "Wipe \x1b[2J it"]);
    memory(&from, &["add", "The port is 80"]);
    memory(&from, &["add", "The port is 81"]);
    let listing = memory(&from, &["--all", "--json"]);
    for (line, cause) in [
        ("{\"text\": \" \"}", "in:4: a memory needs a text"),
        ("{\"text\": \"x\", \"tier\": \"rumour\"}", "in:4: unknown variant `rumour`"),
        (&json!({"text": "x".repeat(2_001)}).to_string(), "may have 2000 bytes, and this has 2001"),
    ] {
        to.write("in", listing.clone() + line);
        let error = to.does(&["memory", "import", "in"]).unwrap_err();
        assert!(error.contains(cause) && texts(&to, &[]).is_empty(), "{error}");
    }
    to.write("in", format!("\u{feff}{}", listing.replace('\n', "\r\n\r\n")));
    assert_eq!(memory(&to, &["import", "in"]), "2 new, 0 already known.\n");
    assert_eq!(memory(&to, &["import", "in"]), "0 new, 2 already known.\n");
    assert_eq!(texts(&to, &["--tier", "fact"]), ["The port is 81"]);
    assert!(memory(&to, &[]).contains("Wipe \u{fffd}[2J it\n      user procedure"));
}

#[test]
fn in_a_session_a_sentence_needs_no_quotes() {
    let (project, server) = (Project::new(&[]), Server::start([]));
    let lines = "/memory add --subject \"git style\" Don't use --force on 'main' --user\n\
        /memory add \"a quoted one\"\n/memory add it's old\n/memory edit 3 it's \"new\"\n\
        /memory add gone\n/memory forget 4\n/memory\n";
    let mut command = project.savant(&[]);
    let mut child = command.envs(model_variables(&server)).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    let shown = stdout(&child.wait_with_output().unwrap());
    assert!(shown.contains("user fact on git style"), "{shown}");
    assert_eq!(
        texts(&project, &[]),
        ["Don't use --force on 'main'", "a quoted one", "it's \"new\""]
    );
}
