//! The ten roles, and the user's own, as data: each is a Markdown file with front matter.
//!
//! A role's rights follow from its tools. This crate knows nothing of files or models.

use std::sync::Arc;

use savant_common::protocol::Phase;
use savant_common::text::{front_matter, one_line};
use savant_echo::Rights;
use serde::Deserialize;

pub const ORCHESTRATOR: &str = "orchestrator";
pub const TIERS: [&str; 2] = ["fast", "strong"];
const MAX_NAME_BYTES: usize = 40;
const MAX_DESCRIPTION_BYTES: usize = 300;

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../", $name, ".md")))),*] };
}

const BUILT_IN: [(&str, &str); 10] = files![
    "orchestrator", "detective", "thinker", "forge", "verifier", "adversary", "recorder", "scout",
    "researcher", "scribe"
];

/// The tools that a role may list, by the right that they take.
const READ: &[&str] = &["read_files", "list_files", "code_search", "code_graph"];
const WRITE: &[&str] = &["str_replace", "write_file", "apply_patch"];
const RUN: &[&str] = &["run_command", "jobs"];
const WEB: &[&str] = &["web_search", "read_url", "package_lookup"];
const OTHER: &[&str] = &["delegate", "sequentialthinking", "mcp", "skill", "todo_list", "give_up"];

#[derive(Debug, Clone, PartialEq)]
pub struct Role {
    pub name: String,
    pub description: String,
    pub phases: Vec<Phase>,
    pub tools: Vec<String>,
    /// Those of its tools that it has to look up.
    pub rare_tools: Vec<String>,
    pub tier: String,
    pub prompt: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Head {
    /// The file's name is what counts.
    #[serde(rename = "name")]
    _name: Option<String>,
    description: String,
    phases: Option<Vec<Phase>>,
    tools: Option<Vec<String>>,
    #[serde(default)]
    rare_tools: Vec<String>,
    tier: Option<String>,
}

impl Role {
    fn parse(name: &str, text: &str) -> Result<Self, String> {
        let (head, prompt) =
            front_matter(text).ok_or("it has no front matter between `---` lines")?;
        let Head { description, phases, tools, rare_tools, tier, .. } =
            serde_yaml::from_str(head).map_err(|error| error.to_string())?;
        let lowered = |word: &str| word.trim().to_lowercase();
        Ok(Self {
            name: lowered(name),
            description: one_line(&description),
            phases: phases.unwrap_or(vec![Phase::Idle]),
            tools: tools
                .unwrap_or(READ.iter().map(|tool| tool.to_string()).collect())
                .iter()
                .chain(&rare_tools)
                .map(|tool| lowered(tool))
                .collect(),
            rare_tools: rare_tools.iter().map(|tool| lowered(tool)).collect(),
            tier: lowered(tier.as_deref().unwrap_or("strong")),
            prompt: prompt.trim().replace("\r\n", "\n") + "\n",
        })
    }

    pub fn rights(&self) -> Rights {
        if self.name == ORCHESTRATOR {
            return Rights::ALL;
        }
        let has = |tools: &[&str]| self.tools.iter().any(|tool| tools.contains(&tool.as_str()));
        Rights {
            // An edit and a command both show what a file holds.
            read: has(READ) || has(&["mcp"]) || has(WRITE) || has(RUN),
            write: has(WRITE),
            run: has(RUN),
            web: has(WEB),
            delegate: has(&["delegate"]),
            learn: has(&["skill_manage"]),
        }
    }

    /// Whether it is given skills, the standing documents and memories.
    pub fn is_taught(&self) -> bool {
        self.tools.iter().any(|tool| tool == "skill")
    }

    /// Whether work can be handed to it outside the loop.
    pub fn takes_errands(&self) -> bool {
        self.name != ORCHESTRATOR && self.phases.contains(&Phase::Idle)
    }
}

#[derive(Debug, Clone)]
pub struct Roster(Vec<Arc<Role>>);

impl Default for Roster {
    fn default() -> Self {
        let parse = |(name, text)| Role::parse(name, text).expect("a built-in role is well formed");
        Self(BUILT_IN.map(parse).map(Arc::new).into())
    }
}

impl Roster {
    /// Adds a role of the user's. The error says what is wrong with its file.
    pub fn add(&mut self, name: &str, text: &str) -> Result<(), String> {
        let (role, known) = (Role::parse(name, text)?, [READ, WRITE, RUN, WEB, OTHER].concat());
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let problem = match role.tools.iter().find(|tool| !known.contains(&tool.as_str())) {
            Some(tool) => format!("a role cannot have `{tool}`; choose from {}", known.join(", ")),
            _ if !is_plain || name.len() > MAX_NAME_BYTES => {
                format!("a role's name has up to {MAX_NAME_BYTES} letters, digits, `-` and `_`")
            }
            _ if self.get(name).is_some() || TIERS.contains(&role.name.as_str()) => {
                format!("the name `{}` is taken", role.name)
            }
            _ if role.phases != [Phase::Idle] => {
                "only the ten roles work in the loop's phases; leave `phases` out".into()
            }
            _ if !TIERS.contains(&role.tier.as_str()) => "`tier` is `fast` or `strong`".into(),
            _ if role.description.len() > MAX_DESCRIPTION_BYTES => {
                format!("`description` is longer than {MAX_DESCRIPTION_BYTES} bytes")
            }
            _ => {
                self.0.push(role.into());
                return Ok(());
            }
        };
        Err(problem)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Role>> {
        self.0.iter().find(|role| role.name.eq_ignore_ascii_case(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.0.iter()
    }
}
