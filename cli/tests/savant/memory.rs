//! `savant memory`.

use serde_json::Value;

use crate::harness::Project;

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
