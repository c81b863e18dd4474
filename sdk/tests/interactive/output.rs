//! Commands here wait until the front end has seen what they printed, so nothing rests on timing.

use savant_common::redact::REDACTED;
use savant_common::{Event, Verdict};
use savant_scripted_model::{Response, Server, chat};
use savant_sdk::{Audit, CancellationToken, Frontend, Resume, Task};
use serde_json::json;

use crate::harness::*;

/// Ends the turn once it is shown output that holds `cue`.
struct Watcher {
    cue: &'static str,
    cancel: CancellationToken,
    outputs: Vec<Event>,
}

impl Watcher {
    fn until(cue: &'static str) -> Self {
        Self { cue, cancel: CancellationToken::new(), outputs: Vec::new() }
    }

    async fn watch(
        mut self,
        project: &Project,
        script: impl IntoIterator<Item = Response>,
    ) -> Self {
        let (server, task) =
            (Server::start(script), Task { cancel: self.cancel.clone(), ..task("go") });
        let outcome = project.client_of(&server).run(task, &mut self).await;
        assert_eq!(outcome.verdict, Verdict::Interrupted, "{:?}", self.outputs);
        self
    }

    fn texts(&self) -> Vec<&str> {
        self.outputs.iter().filter_map(text_of).collect()
    }
}

fn text_of(event: &Event) -> Option<&str> {
    if let Event::Output { text } = event.inner() { Some(text) } else { None }
}

impl Frontend for Watcher {
    fn event(&mut self, event: &Event) {
        let Some(text) = text_of(event) else { return };
        self.outputs.push(event.clone());
        if text.contains(self.cue) {
            self.cancel.cancel();
        }
    }
}

#[tokio::test]
async fn a_command_shows_its_last_lines_once_each_and_the_log_keeps_none() {
    let project = Project::new(&[]);
    let line = r"seq 20000; sleep 0.5; printf '\033[32m10%%\r\033[K99%%'; sleep 60";
    let watcher = Watcher::until("99%").watch(&project, [shell(line)]).await;
    let texts = watcher.texts();
    assert_eq!(texts.last(), Some(&"19994\n19995\n19996\n19997\n19998\n19999\n20000\n99%"));
    assert!(texts.windows(2).all(|pair| pair[0] != pair[1]), "{texts:?}");
    let log = project.client().events(&Resume::Latest).unwrap();
    assert!(log.iter().all(|(_, event)| text_of(event).is_none()));
}

#[tokio::test]
async fn nothing_is_shown_unless_the_task_is_interactive() {
    let task = Task { is_interactive: false, ..task("go") };
    let run = Project::new(&[]).run(task, [shell("echo hello; sleep 0.5"), done()]).await;
    assert!(run.ends(Verdict::Unchanged).requests[1].contains(r"hello\n"));
    assert!(run.events.iter().all(|event| text_of(event).is_none()));
}

#[tokio::test]
async fn neither_a_secret_nor_its_first_half_is_shown() {
    let project = Project::new(&[(".env", "API_TOKEN=Correct-Horse-Battery\n")]);
    let line = "printf 'a Correct-Horse-Battery\\nb Correct-Hor'; sleep 60";
    let watcher = Watcher::until("\nb").watch(&project, [shell(line)]).await;
    assert_eq!(watcher.texts(), [format!("a {REDACTED}\nb")]);
}

#[tokio::test]
async fn a_roles_output_is_wrapped() {
    let errand = chat::call("delegate", json!({"role": "detective", "task": "Look."}));
    let script = [errand, shell("echo looking; sleep 60")];
    let watcher = Watcher::until("looking").watch(&Project::new(&[]), script).await;
    assert!(matches!(&watcher.outputs[..], [Event::Agent { role, .. }] if role == "detective"));
}

#[tokio::test]
async fn a_check_shows_its_output_in_a_turn_and_in_an_audit() {
    let project = Project::new(&[
        ("answer", "41\n"),
        ("protocol.config.yaml", "commands:\n  test: echo testing; sleep 60\n"),
    ]);
    project.commit();
    let script = [replace("answer", "41", "42"), done()];
    assert_eq!(Watcher::until("testing").watch(&project, script).await.texts(), ["testing"]);

    let mut watcher = Watcher::until("testing");
    let audit = Audit { is_interactive: true, cancel: watcher.cancel.clone(), ..Audit::default() };
    assert!(project.client().audit(&audit, &mut watcher).await.is_err());
    assert_eq!(watcher.texts(), ["testing"]);
}
