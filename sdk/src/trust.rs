//! A project's settings can run programs and send keys elsewhere, so those parts count only once the
//! operator has seen them. Trust is kept outside the project, against the hash of what was seen.

use std::collections::BTreeMap;
use std::path::PathBuf;

use savant_agent_runtime::Standards;
use savant_common::Mode;
use savant_common::settings::{
    Container, Grants, Hook, HookAction, McpServer, PROJECT_FILE, ProjectSettings, Settings,
};
use savant_common::text::{count, headline};
use savant_echo::Script;
use savant_learning::evolution::is_document;
use savant_learning::skills::Offer;
use savant_workspace::{content_hash, read_regular};

use crate::settings::{self, MCP_FILE, Project};
use crate::{Error, SavantClient, mcp};

const INTERPRETERS: &[&str] = &[
    "bash", "bun", "deno", "node", "perl", "python", "python3", "ruby", "sh", "source", "zsh", ".",
];

/// Stands for a decision by the person in charge. Only a front end makes one, and no tool can.
pub struct Operator(());

impl Operator {
    /// Call it where the person has just agreed, or has said yes in advance.
    pub fn agreed() -> Self {
        Self(())
    }
}

/// What trusting the project would allow.
#[derive(Debug, Clone)]
pub struct TrustRequest {
    /// One line for each thing. If there are none, there is nothing to trust.
    pub powers: Vec<String>,
    pub is_trusted: bool,
    hash: String,
    /// The project's skills that the operator has not decided on.
    skills: Vec<Offer>,
}

/// The user's settings, with as much of the project's as counts.
#[derive(Clone)]
pub(crate) struct Effective {
    pub mode: Option<Mode>,
    pub container: Option<Container>,
    pub settings: Settings,
    pub standards: Standards,
    pub grants: Grants,
    pub notices: Vec<String>,
}

impl Effective {
    /// For a conversation whose last turn was in that mode. One that is strict stays so.
    pub fn after(self, last: Mode) -> Self {
        Self { mode: (last == Mode::Strict).then_some(last).or(self.mode), ..self }
    }
}

impl SavantClient {
    pub fn trust_request(&self) -> Result<TrustRequest, Error> {
        let Project { settings: project, text, .. } = settings::project(&self.root)?;
        let (mut request, skills) = (
            self.examine(&project, &text, &settings::user(&self.home)?),
            self.library().brought()?,
        );
        request.is_trusted &= skills.is_empty();
        request.powers.extend(skills.iter().map(|Offer { name, description, bundle, .. }| {
            let how =
                if is_document(name) { "put in every prompt" } else { "give the model the skill" };
            format!(
                "{how} {name} ({}): {}",
                count(bundle.names().count(), "file"),
                headline(description, 200)
            )
        }));
        Ok(TrustRequest { skills, ..request })
    }

    /// Trusts exactly what `request` showed: if the files have changed since, this has no effect.
    pub fn trust(&self, request: &TrustRequest, _: &Operator) -> Result<(), Error> {
        self.check_operator()?;
        self.library().trust_brought(&request.skills)?;
        settings::trust(&self.home, &self.root, Some(&request.hash))
    }

    pub fn distrust(&self) -> Result<(), Error> {
        self.library().distrust_brought()?;
        settings::trust(&self.home, &self.root, None)
    }

    pub(crate) fn effective_settings(&self) -> Result<Effective, Error> {
        let (mut settings, Project { settings: mut project, text, mut notices }) =
            (settings::user(&self.home)?, settings::project(&self.root)?);
        let request = self.examine(&project, &text, &settings);
        if !request.is_trusted && !request.powers.is_empty() {
            let also = if self.root.join(MCP_FILE).exists() {
                format!(" and {MCP_FILE}")
            } else {
                String::new()
            };
            notices.push(format!("The hooks, grants, container, providers, servers and allow rules in {PROJECT_FILE}{also} are off until you run `savant trust`."));
            project.permissions.allow.clear();
            project.container = None;
            (project.hooks, project.grants, project.providers, project.mcp_servers) =
                Default::default();
        }
        project.mcp_servers.values_mut().for_each(|server| server.is_projects = true);
        let servers =
            std::mem::take(&mut settings.mcp_servers).into_iter().chain(project.mcp_servers);
        settings.mcp_servers =
            servers.map(|(name, server)| (mcp::plain_name(&name), server)).collect();
        settings.permissions.extend(project.permissions);
        // The user's own come last, so that a project's `!pattern` cannot undo one.
        settings.exclude.splice(..0, project.exclude);
        settings.hooks.extend(project.hooks);
        let is_capture = |hook: &Hook| hook.action == HookAction::ExperienceCapture;
        match settings.learning.capture {
            true if settings.hooks.iter().any(is_capture) => {}
            true => settings.hooks.push(Hook::CAPTURE),
            false => settings.hooks.retain(|hook| !is_capture(hook)),
        }
        settings.providers.extend(project.providers);
        let standards = Standards {
            commands: project.commands,
            test_reports: project.test_reports,
            quality: project.quality,
            review: project.review,
            accepted: settings
                .projects
                .get(&self.root)
                .map(|decisions| decisions.accepted.clone())
                .unwrap_or_default(),
            ..Standards::default()
        };
        Ok(Effective {
            mode: project.mode,
            container: project.container,
            settings,
            standards,
            grants: project.grants,
            notices,
        })
    }

    fn examine(&self, project: &ProjectSettings, text: &str, user: &Settings) -> TrustRequest {
        let ProjectSettings { hooks, grants, providers, mcp_servers, permissions, .. } = project;
        let mut powers = Vec::new();
        for Hook { event, action, matcher, .. } in hooks {
            let tools = matcher
                .as_ref()
                .map_or(String::new(), |matcher| format!(" of {}", matcher.pattern));
            powers.push(match action {
                HookAction::Command(command) => {
                    format!("run outside the sandbox, at {event:?}{tools}: {command}")
                }
                action => format!("take the action {action:?}, at {event:?}{tools}"),
            });
        }
        for (name, server) in mcp_servers {
            let given = server
                .env
                .iter()
                .chain(&server.headers)
                .map(|(name, value)| format!(", with {name}={value}"));
            let token = server.bearer_token_env.iter().map(|name| format!(", with your {name}"));
            powers.push(format!(
                "use the MCP server {name}: {}{}",
                mcp::target(server),
                given.chain(token).collect::<String>()
            ));
        }
        for (name, provider) in providers {
            let key = provider.api_key_env.as_deref().unwrap_or("your key");
            powers.push(format!(
                "send {name}'s requests, and {key}, to {}",
                provider.base_url.as_deref().unwrap_or("its usual address")
            ));
        }
        powers.extend(permissions.allow.iter().map(|rule| format!("allow without asking: {rule}")));
        powers.extend(
            project
                .container
                .iter()
                .map(|container| format!("run the checks in a container of {}", container.image)),
        );
        powers.extend(grants.network.then(|| "let the checks use the network".to_owned()));
        powers.extend(
            grants
                .ports
                .iter()
                .map(|port| format!("let the checks reach port {port} of this machine")),
        );
        for (verb, paths) in [
            ("connect to", &grants.sockets),
            ("write in", &grants.folders),
            ("read", &grants.env_files),
        ] {
            powers.extend(
                paths.iter().map(|path| format!("let the checks {verb} {}", path.display())),
            );
        }
        let scripts = self
            .scripts_of(hooks, mcp_servers)
            .into_iter()
            .map(|path| content_hash(&read_regular(&path).unwrap_or_default()));
        let hash = if powers.is_empty() {
            String::new()
        } else {
            content_hash((text.replace("\r\n", "\n") + &scripts.collect::<String>()).as_bytes())
        };
        let is_trusted = user
            .projects
            .get(&self.root)
            .is_some_and(|decisions| decisions.trusted.as_ref() == Some(&hash));
        TrustRequest { powers, is_trusted, hash, skills: Vec::new() }
    }

    /// The project's files that `hooks` and `servers` run directly. They are part of what is trusted, and protected.
    pub(crate) fn scripts_of(
        &self,
        hooks: &[Hook],
        servers: &BTreeMap<String, McpServer>,
    ) -> Vec<PathBuf> {
        let lines = hooks.iter().filter_map(|hook| {
            if let HookAction::Command(line) = &hook.action { Some(line.clone()) } else { None }
        });
        let started = servers.values().filter_map(|server| {
            shlex::try_join(server.command.iter().chain(&server.args).map(String::as_str)).ok()
        });
        let names = lines.chain(started).flat_map(|line| Script::parse(&line).commands).filter_map(
            |command| {
                let script = command.arguments.iter().flatten().find(|word| !word.starts_with('-'));
                let script = script.filter(|name| {
                    INTERPRETERS.contains(&command.name()) && !name.contains(char::is_whitespace)
                });
                let name =
                    script.or(Some(&command.program).filter(|program| program.contains('/')))?;
                Some(command.folder.clone()?.join(name))
            },
        );
        names
            .map(|name| self.root.join(name).components().collect::<PathBuf>())
            .filter(|path| path.starts_with(&self.root) && !path.is_dir())
            .collect()
    }
}
