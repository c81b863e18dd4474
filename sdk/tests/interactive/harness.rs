//! A scratch project and home, and a front end that keeps what it is shown.

use std::fs;
use std::path::PathBuf;

use savant_common::{Environment, Event, Outcome, Verdict};
use savant_scripted_model::{Response, Server, chat};
use savant_sdk::{Frontend, Resume, SavantClient, Task};
use serde_json::json;

pub struct Project {
    pub root: PathBuf,
    parent: tempfile::TempDir,
}

#[derive(Default)]
pub struct Screen(pub Vec<Event>);

impl Frontend for Screen {
    fn event(&mut self, event: &Event) {
        self.0.push(event.clone());
    }
}

pub struct Run {
    pub outcome: Outcome,
    pub events: Vec<Event>,
    pub requests: Vec<String>,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        // Not under /tmp, which the sandbox covers with a layer of its own.
        let parent = tempfile::tempdir_in("/var/tmp").unwrap();
        let root = parent.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let project = Self { root, parent };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// With no model, address or key.
    pub fn client(&self) -> SavantClient {
        self.client_with([])
    }

    pub fn client_of(&self, server: &Server) -> SavantClient {
        let model = "openai-compatible/test".into();
        self.client_with([("SAVANT_BASE_URL", server.url() + "/v1"), ("SAVANT_MODEL", model)])
    }

    fn client_with<const N: usize>(&self, more: [(&str, String); N]) -> SavantClient {
        let place = |name| self.parent.path().join(name).display().to_string();
        let usual = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", place("user")),
            ("SAVANT_HOME", place("home")),
            ("TMPDIR", place("")),
        ];
        let environment: Environment =
            usual.into_iter().chain(more).map(|(name, value)| (name.into(), value)).collect();
        SavantClient::new(&self.root, environment).unwrap()
    }

    pub async fn run(&self, task: Task, script: impl IntoIterator<Item = Response>) -> Run {
        let (server, mut screen) = (Server::start(script), Screen::default());
        let outcome = self.client_of(&server).run(task, &mut screen).await;
        Run::of(outcome, screen, Some(&server))
    }
}

impl Run {
    pub fn of(outcome: Outcome, Screen(events): Screen, server: Option<&Server>) -> Self {
        assert_eq!(events.last(), Some(&Event::Result(outcome.clone())));
        let requests = server.into_iter().flat_map(Server::requests);
        Self { outcome, events, requests: requests.map(|one| one.json().to_string()).collect() }
    }

    #[track_caller]
    pub fn ends(&self, verdict: Verdict) -> &Self {
        assert_eq!(self.outcome.verdict, verdict, "{:#?}", self.outcome);
        self
    }
}

/// The first turn of a conversation.
pub fn task(prompt: &str) -> Task {
    Task { is_interactive: true, assume_yes: true, ..Task::new(prompt) }
}

pub fn next(prompt: &str) -> Task {
    Task { resume: Some(Resume::Latest), ..task(prompt) }
}

pub fn done() -> Response {
    chat::text("Done.")
}

pub fn replace(path: &str, old: &str, new: &str) -> Response {
    chat::call("str_replace", json!({"path": path, "old": old, "new": new}))
}

pub fn shell(command: &str) -> Response {
    chat::call("run_command", json!({"command": command}))
}
