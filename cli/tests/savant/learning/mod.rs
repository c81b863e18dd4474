//! From failures to skills, and the operator's hold on each step.

mod evolution;
mod experiences;
mod import;
mod random;
mod releases;
mod review;
mod skills;
mod tour;

use savant_scripted_model::{Response, Server, chat};
use serde_json::{Value, json};

use crate::harness::*;
use crate::protocol::{Line, report};

const TRACES: &str = "dev/experiences/raw-traces.jsonl";
/// Long enough that a few words are less than a tenth of it.
const STEPS: &str = "Run the generator before the build, because the build reads what it writes. \
    It takes the schema from the folder of that name, and leaves its output beside the sources. \
    Never edit that output by hand: the next run replaces it. When the schema changes, run the \
    generator again and commit both together, so that nobody has to build the tools first.";

fn manage(arguments: Value) -> Response {
    chat::call("skill_manage", arguments)
}

fn create(name: &str, content: &str) -> Response {
    manage(
        json!({"action": "create", "name": name, "description": "Before a build.", "content": content}),
    )
}

fn load(name: &str) -> Response {
    chat::call("skill", json!({"name": name}))
}

fn skill_file(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\n\n{body}\n")
}

fn scribe(cue: &'static str, reply: Response) -> Line {
    ("scribe", cue, reply)
}

impl Project {
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.does(&line.split(' ').collect::<Vec<_>>()).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let said = self.does(&line.split(' ').collect::<Vec<_>>()).unwrap_err();
        assert!(said.contains(cause), "{line}: {said}");
    }

    fn json_lines(&self, line: &str) -> Vec<Value> {
        let output = self.savant(&line.split(' ').collect::<Vec<_>>()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        stdout(&output).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn patterns(&self) -> Vec<Value> {
        self.json_lines("experiences dedup --json")
    }

    /// What the model is told of each of `calls`, in a new conversation.
    fn answers(&self, calls: impl IntoIterator<Item = Response>) -> Vec<String> {
        let run = self.run(calls.into_iter().chain([done()]));
        run.said("tool").into_iter().map(Into::into).collect()
    }

    fn loads(&self, name: &str) -> String {
        self.answers([load(name)]).remove(0)
    }

    /// With the skill `gen` released as version 1.
    fn with_skill() -> Self {
        let project = Self::failing();
        project.answers([create("gen", STEPS)]);
        project.ok("skills trust gen --yes");
        project
    }
}
