//! What another tool's skill needs, by what it declares and by its scripts, that is not here.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use savant_common::Environment;
use savant_common::redact::is_secret_name;
use savant_common::text::some_of;
use savant_echo::Script;
use serde_yaml::Value;

use super::manifest::plain;
use super::{Bundle, Manifest};

const BUILTINS: &str = ". : [ alias break cd command continue declare echo eval exit export false getopts let local \
    mapfile popd printf pushd pwd read readarray readonly return set shift shopt source test trap true type \
    umask unset wait";
const FOR_READING: &[&str] =
    &["assets", "examples", "reference", "references", "templates", "tests"];
/// Finding a top-level module runs none of its code.
const FIND_MODULES: &str =
    "import importlib.util as u, sys; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))";
const INTERPRETERS: &[(&str, &str)] =
    &[(".py", "python3"), (".js", "node"), (".mjs", "node"), (".rb", "ruby")];
/// Fields that ask for what only another tool has.
const FOREIGN_FIELDS: &[(&str, &str)] = &[
    ("hooks", "its hooks, which Savant does not run"),
    ("command-dispatch", "an OpenClaw tool that it dispatches to"),
];
const FOREIGN_TEXT: &[(&str, &str)] = &[
    ("${CLAUDE_PLUGIN_ROOT}", "files of its plugin that it points to"),
    ("](../", "the files that its ../ links point to"),
    ("mcp__", "an MCP server"),
];

pub(super) fn lacks(
    manifest: &Manifest,
    bundle: &Bundle,
    codex: &Value,
    environment: &Environment,
) -> Vec<String> {
    let path = environment.get("PATH").cloned().unwrap_or_default();
    let is_installed = |program: &String| {
        std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
    };
    let items = |list: &Value| -> Vec<String> {
        plain(list.clone())
            .split([' ', ','])
            .filter(|item| !item.is_empty())
            .map(Into::into)
            .collect()
    };
    // OpenClaw's may be text that holds a mapping.
    let parsed = |value: &Value| {
        value.as_str().and_then(|text| serde_yaml::from_str(text).ok()).unwrap_or(value.clone())
    };
    let metadata = manifest.fields.get("metadata").map(parsed).unwrap_or_default();
    let claw = parsed(metadata.get("openclaw").unwrap_or(&metadata["clawdbot"]));
    let tools = codex["dependencies"]["tools"].as_sequence().cloned().unwrap_or_default();
    let needed = |kind| {
        tools
            .iter()
            .filter(move |tool| tool["type"] == kind)
            .map(|tool| plain(tool["value"].clone()))
    };

    let (mut lacks, systems) = (Vec::new(), items(&claw["os"]));
    let here = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    lacks.extend((!systems.is_empty() && !systems.iter().any(|system| system == here)).then(
        || {
            format!(
                "the system {}",
                systems.join(" or ").replace("darwin", "macOS").replace("win32", "Windows")
            )
        },
    ));
    let interpreters =
        INTERPRETERS.iter().filter(|(ending, _)| scripts(bundle, ending).next().is_some());
    let mut programs = programs_run(bundle);
    programs.extend(
        items(&claw["requires"]["bins"])
            .into_iter()
            .chain(needed("cli"))
            .chain(interpreters.map(|(_, name)| name.to_string())),
    );
    let modules = missing_modules(bundle, environment);
    lacks.extend((!modules.is_empty()).then(|| format!("Python's {}", some_of(&modules, 8))));
    let programs = programs.into_iter();
    lacks.extend(
        programs
            .filter(|program| !is_installed(program))
            .map(|program| format!("the program {program}")),
    );
    let choices = items(&claw["requires"]["anyBins"]);
    lacks.extend(
        (!choices.is_empty() && !choices.iter().any(is_installed))
            .then(|| format!("one of the programs {}", choices.join(", "))),
    );
    lacks.extend(
        items(&claw["requires"]["env"])
            .into_iter()
            .chain(items(&claw["primaryEnv"]))
            .chain(needed("env_var"))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(|name| match is_secret_name(&name) {
                true => Some(format!("the secret {name}, which commands are not given")),
                false => (!environment.contains_key(&name)).then(|| format!("the variable {name}")),
            }),
    );
    lacks.extend(
        items(&claw["requires"]["config"]).iter().map(|name| format!("OpenClaw's setting {name}")),
    );
    lacks.extend(needed("mcp").map(|name| format!("the MCP server {name}")));
    lacks.extend(
        FOREIGN_FIELDS
            .iter()
            .filter(|(name, _)| manifest.field(name).is_some())
            .map(|(_, lack)| lack.to_string()),
    );
    let is_named = |lack: &str| lack.contains("MCP") && needed("mcp").next().is_some();
    lacks.extend(
        FOREIGN_TEXT
            .iter()
            .filter(|(text, lack)| manifest.body.contains(text) && !is_named(lack))
            .map(|(_, lack)| lack.to_string()),
    );
    let is_inline = |word: &str| word.starts_with("!`") && word.len() > 3 || word == "```!";
    lacks.extend(
        manifest
            .body
            .split_whitespace()
            .any(is_inline)
            .then(|| "the output of its inline !`commands`".into()),
    );
    lacks.dedup();
    lacks
}

/// The text of each file with this ending that is there to be run.
fn scripts<'a>(bundle: &'a Bundle, ending: &'a str) -> impl Iterator<Item = String> {
    let names = bundle.names().filter(move |name| {
        name.ends_with(ending) && !name.split('/').any(|part| FOR_READING.contains(&part))
    });
    names.filter_map(|name| bundle.text(name))
}

/// Those that its shell scripts start, and do not define.
fn programs_run(bundle: &Bundle) -> BTreeSet<String> {
    let all: String = scripts(bundle, ".sh").collect();
    let is_own = |name: &str| {
        all.contains(&format!("{name}()"))
            || all.contains(&format!("{name} ()"))
            || all.contains(&format!("function {name}"))
    };
    let programs = scripts(bundle, ".sh")
        .flat_map(|text| Script::parse(&text).commands)
        .map(|command| command.program);
    let is_plain =
        |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    programs
        .filter(|name| {
            is_plain(name) && !is_own(name) && BUILTINS.split(' ').all(|own| own != name)
        })
        .collect()
}

/// Those that its Python scripts import at their top, and that this machine's Python does not find.
fn missing_modules(bundle: &Bundle, environment: &Environment) -> Vec<String> {
    let imported = |line: &str| {
        let rest = line
            .strip_prefix("import ")
            .or(line.strip_prefix("from ").filter(|rest| rest.contains(" import ")))?;
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        let is_own = bundle
            .names()
            .flat_map(|path| path.split('/'))
            .any(|part| part.trim_end_matches(".py") == name);
        (!name.is_empty() && !is_own).then(|| name.to_owned())
    };
    let names: BTreeSet<_> = scripts(bundle, ".py")
        .flat_map(|text| text.lines().filter_map(imported).collect::<Vec<_>>())
        .collect();
    if names.is_empty() {
        return Vec::new();
    }
    // Not from the project's folder, where Python would take its files for modules.
    let mut python = Command::new("python3");
    python
        .args(["-c", FIND_MODULES])
        .args(names)
        .current_dir("/")
        .env_clear()
        .envs(environment)
        .stdin(Stdio::null());
    let missing = python.output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&missing).split_whitespace().map(Into::into).collect()
}
