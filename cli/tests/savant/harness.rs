//! A scratch project and home, and ways to run Savant in them.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use savant_scripted_model::{Response, Server, chat};
use serde_json::{Value, json};

pub const SAVANT: &str = env!("CARGO_BIN_EXE_savant");

pub struct Project {
    pub root: PathBuf,
    pub home: PathBuf,
    _parent: tempfile::TempDir,
}

/// A finished `savant run --json`.
pub struct Run {
    pub code: i32,
    pub events: Vec<Value>,
    pub stderr: String,
    pub requests: Vec<Value>,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        // Not under /tmp, where a write outside the project would land in a throw-away layer.
        let parent = tempfile::tempdir_in("/var/tmp").unwrap();
        let [root, home] =
            ["project", "home"].map(|name| parent.path().canonicalize().unwrap().join(name));
        [&root, &home].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let project = Self { root, home, _parent: parent };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// Its test passes once `answer` holds 42.
    pub fn failing() -> Self {
        Self::new(&[
            ("answer", "41\n"),
            (
                "run-tests",
                "grep -qx 42 answer || { echo expected 42, got $(cat answer); exit 1; }\n",
            ),
            ("protocol.config.yaml", "commands:\n  test: sh run-tests\n"),
        ])
    }

    pub fn without_skill(self, name: &str) -> Self {
        self.does(&["skills", "untrust", name]).unwrap();
        self
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    pub fn settings(&self, text: &str) {
        fs::write(self.home.join("settings.toml"), text).unwrap();
    }

    /// `program`, with an environment that holds nothing of the user's but `PATH`.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().env("PATH", std::env::var("PATH").unwrap());
        command.env("HOME", self.root.with_file_name("user")).env("SAVANT_HOME", &self.home);
        command.envs(std::env::vars().filter(|(name, _)| name == "CONTAINERS_CONF"));
        command.env("TMPDIR", self.root.parent().unwrap());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn savant(&self, args: &[&str]) -> Command {
        let mut command = self.program(SAVANT);
        command.args(args);
        command
    }

    /// `savant run --yes --json` with `args`, talking to `server`.
    pub fn command(&self, server: &Server, args: &[&str]) -> Command {
        let mut command = self.savant(&["run", "--yes", "--json"]);
        command.args(args).envs(model_variables(server));
        command
    }

    pub fn run(&self, script: impl IntoIterator<Item = Response>) -> Run {
        self.run_with(&["do it"], script)
    }

    pub fn run_with(&self, args: &[&str], script: impl IntoIterator<Item = Response>) -> Run {
        let server = Server::start(script);
        Run::of(self.command(&server, args).output().unwrap(), &server)
    }

    /// Its files are the first commit.
    pub fn committed(files: &[(&str, &str)]) -> Self {
        let project = Self::new(files);
        project.sh(
            "git init -qb main; git config user.name test; git config user.email test@localhost",
        );
        project.sh("git add -A; git commit -qm first --allow-empty");
        project
    }

    /// What a line that the user runs prints.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        let output = self.program("sh").args(["-ec", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        stdout(&output)
    }

    /// What a command of Savant's prints, on either stream, and whether it succeeded.
    pub fn does(&self, args: &[&str]) -> Result<String, String> {
        let output = self.savant(args).output().unwrap();
        let text = stdout(&output) + &String::from_utf8_lossy(&output.stderr);
        if output.status.success() { Ok(text) } else { Err(text) }
    }

    /// A run with no `--yes`, and nobody to ask.
    pub fn run_unattended(&self, args: &[&str], script: impl IntoIterator<Item = Response>) -> Run {
        let server = Server::start(script);
        let mut command = self.savant(&["run", "--json", "do it"]);
        Run::of(command.args(args).envs(model_variables(&server)).output().unwrap(), &server)
    }

    pub fn has(&self, name: &str) -> bool {
        self.root.join(name).symlink_metadata().is_ok()
    }

    pub fn wait_for(&self, name: &str) {
        wait_until(name, || self.root.join(name).exists());
    }
}

pub fn model_variables(server: &Server) -> [(&'static str, String); 2] {
    [("SAVANT_BASE_URL", server.url() + "/v1"), ("SAVANT_MODEL", "openai-compatible/test".into())]
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn send(signal: rustix::process::Signal, child: &Child) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8(output.stdout.clone()).unwrap()
}

impl Run {
    pub fn of(output: Output, server: &Server) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            events: stdout(&output)
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            requests: server.requests().iter().map(|request| request.json()).collect(),
        }
    }

    pub fn result(&self) -> &Value {
        let last = self.events.last().unwrap_or_else(|| panic!("no events: {}", self.stderr));
        assert_eq!(last["type"], "result");
        last
    }

    #[track_caller]
    pub fn ends(&self, verdict: &str, code: i32) -> &Self {
        assert_eq!(
            (self.result()["verdict"].as_str().unwrap(), self.code),
            (verdict, code),
            "{}",
            self.result()
        );
        self
    }

    pub fn reason(&self) -> &str {
        self.result()["reason"].as_str().unwrap()
    }

    pub fn session(&self) -> &str {
        self.result()["session"].as_str().unwrap()
    }

    pub fn changed(&self) -> Vec<&str> {
        self.result()["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|change| change["path"].as_str().unwrap())
            .collect()
    }

    pub fn sent(&self, text: &str) -> bool {
        self.requests.iter().any(|request| request.to_string().contains(text))
    }

    pub fn notices(&self) -> String {
        self.of_type("notice").iter().map(|notice| notice["text"].as_str().unwrap()).collect()
    }

    pub fn of_type(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).collect()
    }

    pub fn messages(&self, request: usize) -> &[Value] {
        self.requests[request]["messages"].as_array().unwrap()
    }

    /// What was said in `role` in the last request, in order.
    pub fn said(&self, role: &str) -> Vec<&str> {
        let messages =
            self.messages(self.requests.len() - 1).iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap_or_default()).collect()
    }
}

pub fn done() -> Response {
    chat::text("Done. All tests pass.")
}

pub fn replace(path: &str, old: &str, new: &str) -> Response {
    chat::call("str_replace", json!({"path": path, "old": old, "new": new}))
}

pub fn write(path: &str, content: &str) -> Response {
    chat::call("write_file", json!({"path": path, "content": content}))
}

pub fn read(path: &str) -> Response {
    chat::call("read_files", json!({"paths": [path]}))
}

pub fn shell(command: &str) -> Response {
    chat::call("run_command", json!({"command": command}))
}

pub fn shell_with(access: &str, command: &str) -> Response {
    chat::call("run_command", json!({"command": command, "access": [access]}))
}

pub fn fix() -> Response {
    replace("answer", "41", "42")
}

pub const BACKENDS: [&str; 2] = ["sandbox = 'namespaces'", "sandbox = 'landlock'"];
