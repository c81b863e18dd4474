//! Report files: JUnit XML, and the JSON of Jest and Vitest.

use serde::Deserialize;

use super::{DOC_TEST, Report, Status};

/// The parser recurses for each level, and real reports have a handful.
const MAX_DEPTH: usize = 100;

pub(super) fn damaged() -> Report {
    Report { is_cut_short: true, ..Report::default() }
}

pub(super) fn junit(text: &str) -> Report {
    let document =
        is_shallow(text).then(|| roxmltree::Document::parse(text.trim_start()).ok()).flatten();
    let Some(document) =
        document.filter(|all| all.root_element().tag_name().name().starts_with("testsuite"))
    else {
        return damaged();
    };
    let mut report = Report::default();
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let child =
            |tags: &[&str]| case.children().find(|child| tags.contains(&child.tag_name().name()));
        let (group, failure) =
            (case.attribute("classname").unwrap_or_default(), child(&["failure", "error"]));
        // pytest leaves a nameless case behind when it is interrupted.
        let Some(name) = case.attribute("name") else {
            report.is_cut_short = true;
            continue;
        };
        let message = failure
            .and_then(|failure| failure.attribute("message").or(failure.text()))
            .unwrap_or_default();
        let status = match failure {
            Some(_) if message == "collection failure" => Status::Unloaded,
            Some(_) => Status::Failed,
            None if child(&["skipped"]).is_some() => Status::Skipped,
            None => Status::Passed,
        };
        let id = if group.is_empty() { name.to_owned() } else { format!("{group}::{name}") };
        let name = name.split(['[', '(']).next().unwrap_or(name);
        // pytest names an example in a docstring after its module and function.
        let id = report.add(
            &id,
            if name.contains('.') && !name.contains(' ') { DOC_TEST } else { name },
            status,
        );
        report.describe(&id, message.lines().next().unwrap_or_default());
    }
    report
}

fn is_shallow(xml: &str) -> bool {
    let outside_data = xml.split("<![CDATA[").enumerate().map(|(index, part)| {
        if index == 0 { part } else { part.split_once("]]>").map_or("", |(_, rest)| rest) }
    });
    let mut depth = 0_usize;
    outside_data.flat_map(|part| part.split('<').skip(1)).all(|tag| {
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !tag.starts_with(['?', '!']) && !tag.trim_end().ends_with("/>") {
            depth += 1;
        }
        depth < MAX_DEPTH
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    title: String,
    full_name: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

/// `root` is the folder that the run saw as the project's.
pub(super) fn jest(text: &str, root: &str) -> Report {
    let Ok(run) = serde_json::from_str::<Run>(text) else { return damaged() };
    let mut report = Report::default();
    for File { name, status, assertion_results: tests } in run.test_results {
        let file = name.strip_prefix(root).unwrap_or(&name).trim_start_matches('/');
        if status == "failed" && tests.iter().all(|test| test.status != "failed") {
            report.add(file, file, Status::Unloaded);
        }
        for test in tests {
            let status = match test.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            };
            let id = report.add(&format!("{file} > {}", test.full_name), &test.title, status);
            report.describe(&id, &test.failure_messages.unwrap_or_default().join("\n"));
        }
    }
    report
}
