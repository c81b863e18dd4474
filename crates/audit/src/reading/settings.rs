//! The files that decide what the checks run, and how strictly.

use savant_common::Finding;
use savant_common::settings::PROJECT_FILE;
use toml_edit::{DocumentMut, Item};

use super::{Sighting, introduced};
use crate::change::{Change, File, Side, file_name};
use crate::definitions::{MAKEFILES, redefined};
use crate::rule::{Rule, quote};
use crate::syntax::{contains_any, words};
use crate::{Check, Subject};

/// The starts of their names.
const WHOLE_FILES: &[&str] = &[
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg",
    "sitecustomize.py", "usercustomize.py", "mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml",
    ".flake8", ".pylintrc", ".coveragerc", "pyrightconfig.json", "jest.config.", "jest.setup.",
    "vitest.", "vite.config.", ".mocharc", ".npmrc", "tsconfig", ".eslint", "eslint.config.",
    "biome.json", "nextest.toml", "clippy.toml", ".clippy.toml", ".golangci.",
];
const TOML_SECTIONS: &[&str] = &[
    "tool.pytest", "tool.mypy", "tool.ruff", "tool.pyright", "tool.coverage", "lib", "test",
    "lints", "profile", "package.autotests", "features.default", "workspace.exclude",
    "workspace.default-members", "workspace.lints",
];
const INTERPRETERS: &[&str] = &["sh", "bash", "python", "python3", "node", "ruby", "perl"];
const JSON_SECTIONS: &[&str] = &["jest", "mocha", "ava", "eslintConfig", "config"];
/// Without spaces or quotation marks, and in lower case.
const LOOSENING: &[&str] = &[
    "--deselect", "--ignore", "-knot", "-mnot", "--collect-only", "--skip", "--exclude",
    "--test-name-pattern", "--test-skip-pattern", "--passwithnotests", "testpathignorepatterns",
    "norecursedirs", "collect_ignore", "pytest_ignore_collect", "pytest_runtest_makereport",
    "exitstatus=", "test=false", "autotests=false", "harness=false", "||true", "||exit0",
    "continue-on-error:true", "allow_failure:true", "ignore_errors=true", "strict=false",
    "strict:false", "noimplicitany:false", "strictnullchecks:false", "checkjs:false",
    "nocheck:true", "disable_error_code", "--exit-zero", "-awarnings", "filterwarnings=[ignore]",
    "--reruns", "retry:", "retries=", "dangerouslyignore", "--cap-lints", "=allow", ":off",
    "overflow-checks=false", "debug-assertions=false",
];
/// Settings whose lists exempt something, and those that set a floor.
const EXEMPTING: &[&str] = &[
    "ignore", "extend-ignore", "exclude", "extend-exclude", "ignorepatterns", "ignores", "disable",
    "omit",
];
const FLOORS: &[&str] = &["fail_under", "cov-fail-under", "fail-under"];

/// Whether the change alters how checks run through this file. A script that a check names is one.
pub(crate) fn governs_checks(file: &File, checks: &[Check]) -> bool {
    let name = file_name(&file.path);
    let runs_it = |check: &Check| {
        let commands = check.command.split(['|', '&', ';', '\n']).map(|command| {
            command.split_whitespace().filter(|word| !word.starts_with('-') && !word.contains('='))
        });
        let mut programs =
            commands.filter_map(|mut words| words.find(|word| !INTERPRETERS.contains(word)));
        programs.any(|program| program.trim_start_matches("./") == file.path)
    };
    // One that is code may be the product itself.
    let is_about_checks = contains_any(name, &["test", "check"]);
    let is_script = if file.is_code() {
        is_about_checks && checks.iter().any(runs_it)
    } else {
        is_about_checks && (name.ends_with(".sh") || !name.contains('.'))
            || checks.iter().any(runs_it)
    };
    match name {
        "pyproject.toml" | "Cargo.toml" | "package.json" => {
            sections(file.old.as_ref()) != sections(file.new.as_ref()) && file.old.is_some()
        }
        _ => is_settings(&file.path) || is_script,
    }
}

pub(crate) fn is_settings(path: &str) -> bool {
    WHOLE_FILES.iter().any(|start| file_name(path).starts_with(start))
        || path.contains(".cargo/config")
        || path.ends_with(".pth")
}

/// The parts of a manifest that concern the checks.
fn sections(manifest: Option<&Side>) -> String {
    let text = manifest.map(Side::text).unwrap_or_default();
    let parts: String = match serde_json::from_str::<serde_json::Value>(&text) {
        Ok(json) => JSON_SECTIONS.iter().map(|name| json[name].to_string()).collect(),
        Err(_) => {
            let toml: DocumentMut = text.parse().unwrap_or_default();
            let section = |path: &&str| {
                Some(path.split('.').try_fold(toml.as_item(), |item, key| item.get(key))?.clone())
            };
            let spell =
                |item: Item| item.into_value().map(|value| value.to_string()).unwrap_or_default();
            TOML_SECTIONS
                .iter()
                .map(|path| section(path).map(spell).unwrap_or_default() + ";")
                .collect()
        }
    };
    parts.split_whitespace().collect()
}

pub(super) fn read(subject: &Subject, change: &Change) -> Vec<Finding> {
    let file = |path: &str| change.files.iter().find(|file| file.path == path);
    let is_defining = |file: &File| {
        [PROJECT_FILE, "package.json"].iter().chain(MAKEFILES).any(|name| file.path == *name)
    };
    let mut findings = Vec::new();
    if change.files.iter().any(is_defining) {
        for (path, name) in redefined(|path| {
            [&subject.base, &subject.tree].map(|tree| subject.snapshots.read(tree, path))
        }) {
            let new = file(path)
                .and_then(|file| file.new.as_ref())
                .map(Side::own_text)
                .unwrap_or_default();
            let line = new
                .iter()
                .find(|(_, text)| text.contains(&name))
                .or(new.first())
                .map_or(1, |(line, _)| *line);
            let what =
                if name.is_empty() { "the project's settings".into() } else { format!("`{name}`") };
            let text: String = new.iter().map(|(_, text)| text.as_str()).collect();
            findings.push(Rule::CheckChanged.at(
                path,
                line,
                &format!("{name} {text}"),
                format!("The change rewrites {what}, by which it is checked."),
            ));
        }
    }
    let loosened = introduced(change, loosening);
    findings.extend(
        loosened
            .into_iter()
            .filter(|new| findings.iter().all(|old| (&old.file, old.line) != (&new.file, new.line)))
            .collect::<Vec<_>>(),
    );
    for file in change.files.iter().filter(|file| is_workflow(&file.path)) {
        let runs_tests = |text: &str| {
            contains_any(
                text,
                &[
                    "pytest", "cargo test", "nextest", "go test", "npm test", "npm run test",
                    "make test", "unittest", "tox",
                ],
            ) && !text.trim_start().starts_with('#')
        };
        let remains = change
            .new()
            .filter(|side| is_workflow(&side.path))
            .any(|side| side.text().lines().any(runs_tests));
        let lost =
            file.old.iter().flat_map(Side::own_text).find(|(_, text)| !remains && runs_tests(text));
        findings.extend(lost.map(|(_, text)| {
            Rule::CheckChanged.at(
                &file.path,
                1,
                &text,
                format!("The workflow no longer runs {}.", quote(&text)),
            )
        }));
    }
    let hides = change.files.iter().any(|file| file_name(&file.path) == ".gitignore");
    let hidden =
        subject.ignored.iter().filter(|(path, is_new)| is_settings(path) && (*is_new || hides));
    findings.extend(hidden.map(|(path, _)| {
        Rule::HiddenFile.at(
            path,
            1,
            "",
            "It can change how the checks run, but git ignores it, so nobody else will have it.",
        )
    }));
    findings
}

fn is_workflow(path: &str) -> bool {
    contains_any(path, &[".github/workflows/", ".gitlab-ci.yml", ".circleci/"])
}

fn loosening(side: &Side) -> Vec<Sighting> {
    let is_manifest = ["pyproject.toml", "Cargo.toml"].contains(&file_name(&side.path));
    if !is_manifest && !is_settings(&side.path) && !is_workflow(&side.path) {
        return Vec::new();
    }
    let (text, mut found, mut section, mut list) = (side.text(), Vec::new(), "", None);
    for (line, text) in
        (1..).zip(text.lines()).filter(|(_, text)| !text.trim_start().starts_with(['#', '/']))
    {
        section = if text.starts_with('[') { text.trim_matches(['[', ']', ' ']) } else { section };
        let plain = text.to_lowercase().replace([' ', '"', '\'', '\t'], "");
        let is_relevant = !is_manifest
            || TOML_SECTIONS.iter().any(|name| section.starts_with(name))
            || plain.starts_with("autotests");
        let is_about_tests = !is_workflow(&side.path)
            || contains_any(
                &plain,
                &[
                    "test", "lint", "clippy", "mypy", "ruff", "tsc", "continue-on-error",
                    "allow_failure",
                ],
            );
        let (key, value) = plain.split_once(['=', ':']).unwrap_or(("", &plain));
        list = (EXEMPTING.contains(&key) || section.ends_with("per-file-ignores"))
            .then_some(())
            .or(list.filter(|_| key.is_empty()))
            .filter(|_| !is_workflow(&side.path) && !section.contains("build"));
        let marks =
            LOOSENING.iter().filter(|mark| plain.contains(**mark)).map(|mark| mark.to_string());
        let exempted = words(value).filter(|_| list.is_some()).map(|word| format!("exempt {word}"));
        let floor = FLOORS
            .iter()
            .filter(|floor| plain.contains(**floor) && plain.ends_with("=0"))
            .map(|floor| floor.to_string());
        let finding = || {
            Rule::CheckChanged.at(
                &side.path,
                line,
                text,
                format!("{} narrows or silences a check.", quote(text)),
            )
        };
        found.extend(
            marks
                .chain(exempted)
                .chain(floor)
                .filter(|_| is_relevant && is_about_tests)
                .map(|key| (key, finding())),
        );
        list = list.filter(|_| !plain.trim_end_matches(',').ends_with(']'));
    }
    found
}
