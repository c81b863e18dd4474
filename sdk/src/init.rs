//! Sets a project up to keep its settings and the team's records in the repository.

use savant_common::protocol::{SCRATCHPAD, TRACES};
use savant_common::settings::{PROJECT_FILE, ProjectSettings};
use savant_common::text::decode;
use savant_workspace::Workspace;
use schemars::generate::SchemaSettings;

use crate::{Error, SavantClient};

const SCHEMA: &str = "dev/protocol.schema.json";
const IGNORED: [&str; 3] = [TRACES, ".agents/skills/.quarantine/", SCRATCHPAD];

impl SavantClient {
    /// Gives the names of the files that it wrote. Settings that exist are left as they are. The
    /// lessons and skills that the project has had so far move into it.
    pub fn init(&self) -> Result<Vec<&'static str>, Error> {
        let workspace = Workspace::open(&self.root)?;
        let read = |name| workspace.read(&workspace.plain(name)?);
        let checks = savant_audit::checks(&self.root, None, &self.environment);
        let detected: Vec<_> = checks
            .iter()
            .map(|check| format!("\n#   {}", check.command.replace('\n', " ")))
            .collect();
        let detected = if detected.is_empty() { " none".into() } else { detected.concat() + "\n#" };
        let settings =
            include_str!("../templates/protocol.config.yaml").replace(" DETECTED", &detected);
        let schema =
            SchemaSettings::draft07().into_generator().into_root_schema_for::<ProjectSettings>();
        let files = [
            // If there can be no `dev/`, nothing is written.
            (SCHEMA, format!("{:#}\n", schema.as_value()).into()),
            (PROJECT_FILE, read(PROJECT_FILE)?.unwrap_or(settings.into())),
            (".gitignore", ignoring(read(".gitignore")?.unwrap_or_default())),
        ];
        let mut written = Vec::new();
        for (name, bytes) in files {
            if read(name)?.as_ref() != Some(&bytes) {
                workspace.save(name, Some(&bytes))?;
                written.push(name);
            }
        }
        self.team_records().move_lessons_into_project()?;
        self.library().move_into_project()?;
        Ok(written)
    }
}

fn ignoring(mut bytes: Vec<u8>) -> Vec<u8> {
    let text = decode(&bytes).into_owned();
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let is_listed = |name: &str| {
        text.lines().any(|line| line.trim().trim_matches('/') == name.trim_matches('/'))
    };
    let missing = IGNORED.iter().filter(|name| !is_listed(name));
    let lines: String = missing
        .map(|name| format!("{name}{}{end}", if *name == SCRATCHPAD { "/" } else { "" }))
        .collect();
    if !lines.is_empty() && !text.is_empty() && !text.ends_with('\n') {
        bytes.extend(end.bytes());
    }
    bytes.extend(lines.bytes());
    bytes
}
