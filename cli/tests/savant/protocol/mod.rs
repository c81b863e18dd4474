//! The roles, the loop and FIDs, with a scripted model that plays each role.

mod delegation;
mod fids;
pub mod goals;
mod hybrid;
mod random;
mod review;
mod scaffold;
mod strict;

use savant_scripted_model::{Request, Response, Server, chat};
use serde_json::{Value, json};

use crate::harness::*;

/// A role, some text that its request must hold, and its reply. Each is used once, in order.
pub type Line = (&'static str, &'static str, Response);

fn role_of(request: &Value) -> String {
    let system = request["messages"][0]["content"].as_str().unwrap();
    let name = system.trim_start_matches("You are ").trim_start_matches("the ");
    name.split([',', '.']).next().unwrap().to_lowercase().replace("savant", "orchestrator")
}

pub fn report(value: Value) -> Response {
    chat::call("report", value)
}

fn point(place: &str, says: &str) -> Value {
    json!({"place": place, "says": says})
}

fn fails(place: &str, says: &str) -> Response {
    report(json!({"fails": [point(place, says)]}))
}

fn plan(title: &str, files: &[&str], acceptance: &[&str]) -> Value {
    json!({
        "title": title,
        "summary": format!("{title} is done."),
        "description": "As asked.",
        "steps": [format!("Write {}.", files.join(" and ")), "Look it over."],
        "files": files,
        "acceptance": acceptance,
    })
}

/// Forge writes `files` and reports, in one reply.
fn forges(files: &[(&str, &str)]) -> Response {
    let reads = files.iter().map(|(path, _)| {
        ("run_command", json!({"command": format!("mkdir -p $(dirname {path})")}))
    });
    let writes = files.iter().map(|(path, text)| {
        ("run_command", json!({"command": format!("cat >{path} <<'END'\n{text}END")}))
    });
    chat::calls(
        &reads
            .chain(writes)
            .chain([("report", json!({"summary": "Written."}))])
            .collect::<Vec<_>>(),
    )
}

/// What a role says when it has no line left: all is well, and the answer is 42.
fn usual(role: &str, request: &Value) -> Response {
    let text = request["messages"].to_string();
    let file = text.split_once("=== ").map(|(_, rest)| rest.split([' ', '\\']).next().unwrap());
    match role {
        "orchestrator" => done(),
        "detective" => report(json!({"summary": "It is off by one."})),
        "thinker" => report(json!({"plan": plan("Answer 42", &["answer"], &["grep -q 2 answer"])})),
        "forge" => forges(&[("answer", "42\n")]),
        "verifier" => report(
            json!({"passes": [point(&format!("{}:1", file.unwrap_or("plan")), "Right.")], "fails": []}),
        ),
        "adversary" => report(json!({"fails": []})),
        "recorder" => {
            report(json!({"resolution": "It was raised.", "changelog": "The answer is right."}))
        }
        "scribe" => {
            report(json!({"summary": "It went well.", "lessons": ["The answer is in `answer`."]}))
        }
        _ => report(json!({"answer": "Found it."})),
    }
}

pub fn cast(lines: impl IntoIterator<Item = Line>) -> Server {
    let mut lines: Vec<Line> = lines.into_iter().collect();
    Server::answering(move |_, request: &Request| {
        let (request, text) = (request.json(), String::from_utf8_lossy(&request.body).into_owned());
        let role = role_of(&request);
        match lines.iter().position(|(own, cue, _)| *own == role && text.contains(cue)) {
            Some(place) => lines.remove(place).2,
            None => usual(&role, &request),
        }
    })
}

pub fn start_loop() -> Line {
    ("orchestrator", "", chat::call("start_loop", json!({})))
}

impl Project {
    /// A command such as `plan`, with `--json` and nobody to ask.
    pub fn acts(&self, args: &[&str], lines: impl IntoIterator<Item = Line>) -> Run {
        let server = cast(lines);
        Run::of(
            self.savant(args).arg("--json").envs(model_variables(&server)).output().unwrap(),
            &server,
        )
    }

    pub fn strict(&self, lines: impl IntoIterator<Item = Line>) -> Run {
        self.acts(
            &["run", "--yes", "--mode=strict", "make it 42"],
            [start_loop()].into_iter().chain(lines),
        )
    }

    pub fn fids(&self) -> Vec<Value> {
        let lines = self.does(&["fid", "list", "--all", "--json"]).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn statuses(&self) -> Vec<String> {
        self.fids().iter().map(|fid| fid["status"].as_str().unwrap().into()).collect()
    }

    fn fid_text(&self, place: usize) -> String {
        std::fs::read_to_string(self.fids()[place]["path"].as_str().unwrap()).unwrap()
    }

    #[track_caller]
    fn edit_fid(&self, place: usize, old: &str, new: &str) {
        let text = self.fid_text(place);
        assert!(text.contains(old), "no {old} in {text}");
        std::fs::write(self.fids()[place]["path"].as_str().unwrap(), text.replace(old, new))
            .unwrap();
    }
}

impl Run {
    pub fn roles(&self) -> Vec<String> {
        self.requests.iter().map(role_of).collect()
    }

    fn asked_of(&self, role: &str) -> Vec<String> {
        self.requests
            .iter()
            .filter(|request| role_of(request) == role)
            .map(Value::to_string)
            .collect()
    }

    #[track_caller]
    pub fn told(&self, role: &str, text: &str) -> &Self {
        let asked = self.asked_of(role);
        assert!(
            asked.iter().any(|request| request.contains(text)),
            "{role} was not told `{text}`: {:?}",
            asked.last()
        );
        self
    }

    fn rules(&self) -> Vec<&str> {
        self.result()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["rule"].as_str().unwrap())
            .collect()
    }

    fn phases(&self) -> String {
        let name = |event: &Value| {
            format!("{}:{}", event["target"].as_str().unwrap(), event["phase"].as_str().unwrap())
        };
        self.of_type("phase").into_iter().map(name).collect::<Vec<_>>().join(" ")
    }
}
