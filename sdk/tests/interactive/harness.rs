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

    /// Two modules with a test each, whose checks count as slow once they have been timed.
    pub fn python() -> Self {
        let test = |module: &str, call: &str| {
            format!(
                "import unittest\nimport {module}\n\n\nclass Tests(unittest.TestCase):\n    \
                 def test_{module}(self):\n        self.assertEqual({module}.{call}, 6)\n"
            )
        };
        let project = Self::new(&[
            (
                "area.py",
                "def times(a, b):\n    return a * b\n\n\ndef area(a, b):\n    return times(a, b)\n",
            ),
            ("total.py", "def total(a, b):\n    return a + b\n"),
            ("test_area.py", &test("area", "area(2, 3)")),
            ("test_total.py", &test("total", "total(2, 4)")),
            (
                "protocol.config.yaml",
                "commands:\n  lint: test ! -e lint-fails\n  test: python3 -B -m unittest\n",
            ),
        ]);
        project.client().configure("limits.slow_check_seconds", Some("0")).unwrap();
        project
    }

    /// The same, after a conversation that has timed its checks.
    pub async fn slow() -> Self {
        let project = Self::python();
        project
            .run(task("tidy"), [replace("total.py", "a + b", "b + a"), done()])
            .await
            .ends(Verdict::Verified);
        project
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn commit(&self) {
        let line = "git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm first";
        let git =
            std::process::Command::new("sh").args(["-ec", line]).current_dir(&self.root).status();
        assert!(git.unwrap().success());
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

    /// How many tests passed and failed in each run of a test command.
    pub fn tests(&self) -> Vec<(usize, usize)> {
        let counts = self.events.iter().filter_map(|event| {
            if let Event::CheckFinished(evidence) = event { evidence.tests } else { None }
        });
        counts.map(|counts| (counts.passed, counts.failed)).collect()
    }

    pub fn rules(&self) -> Vec<&str> {
        self.outcome.findings.iter().map(|finding| finding.rule.as_str()).collect()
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

/// A change to `area.py` that keeps its meaning.
pub fn swap() -> Response {
    replace("area.py", "a * b", "b * a")
}

/// A change that is sensitive by its path.
pub fn sensitive() -> Response {
    chat::call("write_file", json!({"path": "auth/rules", "content": "open\n"}))
}

/// The Verifier's report, or the Adversary's.
pub fn report(kind: &str, says: &str) -> Response {
    let mut report = json!({"fails": []});
    report[kind] = json!([{"place": "auth/rules:1", "says": says}]);
    chat::call("report", report)
}

pub fn shell(command: &str) -> Response {
    chat::call("run_command", json!({"command": command}))
}
