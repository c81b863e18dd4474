//! Each crate may depend only on crates in the layers below its own.

use std::fs;
use std::path::{Path, PathBuf};

use toml_edit::DocumentMut;

/// From the top.
const LAYERS: &[&[&str]] = &[
    &["savant"],
    &["savant-sdk"],
    &["savant-agent-runtime"],
    &["savant-tools"],
    &["savant-audit", "savant-learning"],
    &["savant-knowledge-graph", "savant-mcp"],
    &["savant-agents"],
    &["savant-echo"],
    &[
        "savant-code-map", "savant-llm-providers", "savant-sandbox", "savant-store", "savant-web",
        "savant-workspace",
    ],
    &["savant-common"],
];
const FOR_TESTS_ONLY: &str = "savant-scripted-model";

fn may_use(user: &str, used: &str) -> bool {
    let layer = |name| {
        LAYERS
            .iter()
            .position(|layer| layer.contains(&name))
            .unwrap_or_else(|| panic!("{name} has no layer"))
    };
    match user {
        _ if used == FOR_TESTS_ONLY => false,
        _ if layer(user) == 0 => ["savant-sdk", "savant-common"].contains(&used),
        "savant-echo" => used == "savant-common",
        "savant-agents" => ["savant-echo", "savant-common"].contains(&used),
        "savant-audit" | "savant-learning" | "savant-tools" if used == "savant-llm-providers" => {
            false
        }
        _ => layer(user) < layer(used),
    }
}

#[test]
fn dependencies_point_down() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folders = [top.to_owned(), top.join("crates")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let manifests: Vec<PathBuf> = folders
        .map(|entry| entry.unwrap().path().join("Cargo.toml"))
        .filter(|path| path.exists())
        .collect();
    assert_eq!(manifests.len(), LAYERS.concat().len() + 1, "a crate has no layer");
    for path in manifests {
        let manifest: DocumentMut = fs::read_to_string(path).unwrap().parse().unwrap();
        let user = manifest["package"]["name"].as_str().unwrap();
        let targets = manifest
            .get("target")
            .and_then(|item| item.as_table_like())
            .into_iter()
            .flat_map(|all| all.iter());
        let sections = targets.map(|(_, target)| target).chain([manifest.as_item()]);
        let tables = sections.filter_map(|section| section.get("dependencies")?.as_table_like());
        for (used, _) in
            tables.flat_map(|table| table.iter()).filter(|(name, _)| name.starts_with("savant"))
        {
            assert!(may_use(user, used), "{user} must not depend on {used}");
        }
    }
}
