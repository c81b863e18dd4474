//! Allow, ask or refuse.

use std::path::{Path, PathBuf};

use savant_common::protocol::{QUARANTINE, SCRATCHPAD};
use savant_common::text::some_of;
use savant_common::{Mode, Permissions, Question, Rule, Scope};

use crate::rules::{Match, glob_covers};
use crate::{Command, Confinement, Effect, Foreign, Place, Run, Seat};

const MAX_NAMED: usize = 12;

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub mode: Mode,
    pub seat: Seat,
    /// The operator has opened the scratchpad to writes, whatever the mode.
    pub scratchpad: bool,
    /// Ask before every change.
    pub confirm: bool,
    /// The operator has approved whatever stays inside the sandbox and can be undone.
    pub assume_yes: bool,
    /// The operator has said that no sandbox is needed.
    pub unsandboxed: bool,
    pub rules: Permissions,
    /// The operator's lasting answers, which settle even an `ask` rule.
    pub approved: Vec<Rule>,
    /// What no tool may change, in the form of [`Place::Workspace`].
    pub protected: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Allow,
    Ask(Question),
    /// Why not, and what to do instead.
    Refuse(String),
}

/// One thing that a call needs permission for.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Command(Scope, &'a Command),
    /// A command that could not be worked out.
    AnyCommand(Scope),
    Path(Scope, &'a Path),
    Exposure(&'a str),
    Host(&'a str),
    Tool(&'a Foreign),
}

/// What holds when no rule says otherwise.
#[derive(Clone, Copy, PartialEq)]
enum Stance {
    Allowed,
    /// Asked about, unless the operator said yes beforehand.
    Asked,
    AlwaysAsked,
}

/// The questions that a call has raised so far.
struct Inquiry<'a> {
    policy: &'a Policy,
    grants: Vec<String>,
    /// `None` once some need has no rule that would cover it.
    rules: Option<Vec<Rule>>,
    /// Variables can make an allowed command into another.
    distrust_commands: bool,
}

impl Policy {
    /// Whether the operator has given every command loopback, even where that is the host's.
    pub fn shares_loopback(&self) -> bool {
        self.approved
            .iter()
            .chain(&self.rules.allow)
            .any(|rule| rule.scope == Scope::Expose && rule.pattern == "loopback")
    }

    /// Whether the project's files may change. If not, commands must get a read-only sandbox.
    pub fn may_write(&self) -> bool {
        self.seat.may_write(self.mode).is_ok()
    }

    pub fn decide(&self, effect: &Effect) -> Decision {
        let mut inquiry = Inquiry {
            policy: self,
            grants: Vec::new(),
            rules: Some(Vec::new()),
            distrust_commands: false,
        };
        let subject = self.seat.admits(effect, self.mode).and_then(|()| match effect {
            Effect::None | Effect::Delegate | Effect::Plan | Effect::Learn => Ok(String::new()),
            Effect::Foreign(call) => inquiry.foreign(call),
            Effect::Web(host) => inquiry.web(host.as_deref()),
            Effect::Read(places) => places.iter().try_for_each(check_read).map(|()| String::new()),
            Effect::Write(places) => places
                .iter()
                .map(|place| inquiry.write(place))
                .collect::<Result<Vec<_>, _>>()
                .map(|names| names.join(" ")),
            Effect::Run(run) => inquiry.run(run).map(|()| run.script.line.clone()),
        });
        match subject {
            Err(reason) => Decision::Refuse(reason),
            Ok(_) if inquiry.grants.is_empty() => Decision::Allow,
            Ok(subject) => Decision::Ask(Question {
                subject,
                grants: inquiry.grants,
                rules: inquiry.rules.unwrap_or_default(),
            }),
        }
    }

    /// In any letter case, since some file systems ignore it.
    fn is_protected(&self, path: &Path) -> bool {
        let is_listed = |above: &Path| {
            self.protected.iter().any(|known| known.as_os_str().eq_ignore_ascii_case(above))
        };
        path.iter().any(|name| name.eq_ignore_ascii_case(".git")) || path.ancestors().any(is_listed)
    }
}

fn check_read(place: &Place) -> Result<(), String> {
    match place {
        Place::Workspace(_) | Place::Scratch => Ok(()),
        Place::Secret(path) if path.iter().any(|name| name == QUARANTINE) => {
            Err("drafts of skills are closed to you until the user releases them".into())
        }
        Place::Secret(path) => Err(format!(
            "{} may hold secrets, so it is closed to you; go on without it, or ask the user",
            path.display()
        )),
        Place::Outside(path) => Err(format!(
            "{} is outside the project; read it with a shell command instead",
            path.display()
        )),
    }
}

impl Inquiry<'_> {
    fn write(&mut self, place: &Place) -> Result<String, String> {
        match place {
            Place::Workspace(path) if self.policy.scratchpad && path.starts_with(SCRATCHPAD) => {
                Ok(path.display().to_string())
            }
            _ if let Err(reason) = self.policy.seat.may_write(self.policy.mode) => {
                Err(reason.into())
            }
            Place::Workspace(path) if self.policy.is_protected(path) => Err(format!(
                "{} is protected; tell the user what should change in it",
                path.display()
            )),
            Place::Workspace(path) => self.edit(path).map(|()| path.display().to_string()),
            Place::Secret(_) => check_read(place).map(|()| String::new()),
            Place::Scratch => Err("write scratch files with a shell command, under $TMPDIR".into()),
            Place::Outside(path) => Err(format!(
                "{} is outside the project; use a shell command that asks for `access` to its folder, or keep \
                 scratch files under $TMPDIR",
                path.display()
            )),
        }
    }

    fn edit(&mut self, path: &Path) -> Result<(), String> {
        let (licence, name) = (self.policy.seat.licence.as_ref(), path.display());
        if licence.is_some_and(|licence| licence.later.iter().any(|file| file == path)) {
            return Err(format!(
                "{name} comes after the tests; write only those and their set-up now"
            ));
        }
        let is_stray = licence.is_some_and(|licence| !licence.covers(path));
        let default = if self.policy.confirm || is_stray { Stance::Asked } else { Stance::Allowed };
        self.need(Subject::Path(Scope::Edit, path), default, || {
            format!("change {name}{}", if is_stray { ", which is not in the plan" } else { "" })
        })
    }

    fn foreign(&mut self, call: &Foreign) -> Result<String, String> {
        let (Foreign { server, tool, .. }, policy) = (call, self.policy);
        if let Some(reason) =
            policy.seat.may_write(policy.mode).err().filter(|_| !call.is_read_only)
        {
            return Err(format!("its server does not say that this tool only reads, and {reason}"));
        }
        let (default, caveat) = match call.is_destructive {
            true => (Stance::AlwaysAsked, ", which says that it may destroy something"),
            false if policy.confirm && !call.is_read_only => (Stance::Asked, ""),
            false => (Stance::Allowed, ""),
        };
        self.need(Subject::Tool(call), default, || {
            format!("call {tool} of the MCP server {server}{caveat}")
        })?;
        Ok(format!("{server}/{tool}"))
    }

    /// An address can carry anything out, so a host of the model's choosing needs leave.
    fn web(&mut self, host: Option<&str>) -> Result<String, String> {
        let (name, default) =
            host.map_or(("*", Stance::Allowed), |host| (host, Stance::AlwaysAsked));
        let shown = host.unwrap_or("a search service or a package registry");
        self.need(Subject::Host(name), default, || format!("send a request to {shown}"))?;
        Ok(shown.into())
    }

    fn run(&mut self, run: &Run) -> Result<(), String> {
        let (script, policy) = (&run.script, self.policy);
        let is_confined = run.confinement != Confinement::None;
        let closed = policy
            .seat
            .may_write(policy.mode)
            .err()
            .filter(|_| !run.is_check || policy.mode == Mode::Analyze);
        if let Some(reason) = closed.filter(|_| !is_confined || !run.folders.is_empty()) {
            return Err(format!("that could change files, and {reason}"));
        }
        self.distrust_commands = script.sets_variables;
        let each = |scope| {
            let known = script.commands.iter().map(move |command| Subject::Command(scope, command));
            known.chain(
                (script.is_opaque || script.commands.is_empty() && !is_confined)
                    .then_some(Subject::AnyCommand(scope)),
            )
        };
        let (default, grant) = match is_confined || policy.unsandboxed {
            false => (Stance::AlwaysAsked, "run with no sandbox"),
            true if policy.confirm && !run.is_check => (Stance::Asked, "run a command"),
            true => (Stance::Allowed, "run a command that you want to be asked about"),
        };
        each(Scope::Run).try_for_each(|subject| self.need(subject, default, || grant.into()))?;
        for file in &script.redirections {
            self.need(Subject::Path(Scope::Edit, file), default, || {
                format!("write {}", file.display())
            })?;
        }
        if run.network && is_confined {
            let grant =
                "use the network, this machine's services included, and add to your package caches";
            // The shell itself can open a connection, whatever its commands are.
            let by_shell = (script.line.contains("/dev/tcp") || script.line.contains("/dev/udp"))
                .then_some(Subject::AnyCommand(Scope::Network));
            let mut users: Vec<_> = each(Scope::Network)
                .filter(|subject| !subject.is_harmless())
                .chain(by_shell)
                .collect();
            users.extend(users.is_empty().then_some(Subject::AnyCommand(Scope::Network)));
            users
                .into_iter()
                .try_for_each(|subject| self.need(subject, Stance::AlwaysAsked, || grant.into()))?;
        }
        for folder in run.folders.iter().filter(|_| is_confined) {
            let grant = || format!("write in {}, which undo does not cover", folder.display());
            self.need(Subject::Path(Scope::Folder, folder), Stance::AlwaysAsked, grant)?;
        }
        if let Confinement::Partial { exposed } = &run.confinement {
            if !exposed.is_empty() {
                let grant = || {
                    format!("read {}, which this sandbox cannot hide", some_of(exposed, MAX_NAMED))
                };
                self.need(Subject::Exposure("secrets"), Stance::AlwaysAsked, grant)?;
            }
            if run.loopback && !run.network {
                let grant = "use loopback, which this sandbox cannot tell from this machine's services or the network";
                self.need(Subject::Exposure("loopback"), Stance::AlwaysAsked, || grant.into())?;
            }
        }
        for loss in run.losses.iter().filter(|_| closed.is_none()) {
            let (names, command) =
                (some_of(&loss.names, MAX_NAMED), &script.commands[loss.command]);
            let (scope, default, grant) = match loss.undoable {
                true => (
                    Scope::Discard,
                    Stance::Asked,
                    format!("discard your uncommitted work in {names} (undo can bring it back)"),
                ),
                false => (
                    Scope::Destroy,
                    Stance::AlwaysAsked,
                    format!("destroy {names} (undo cannot bring it back)"),
                ),
            };
            self.need(Subject::Command(scope, command), default, || grant)?;
        }
        Ok(())
    }

    /// Settles one need by the rules, or else by its default. The error is a refusal.
    fn need(
        &mut self,
        subject: Subject,
        default: Stance,
        grant: impl FnOnce() -> String,
    ) -> Result<(), String> {
        let Policy { rules, approved, assume_yes, .. } = self.policy;
        let with = |rules: &'_ [Rule], wanted| {
            rules.iter().find(|rule| subject.matches(rule) == wanted).cloned()
        };
        if let Some(rule) = with(&rules.deny, Match::Yes) {
            return Err(format!(
                "the user's rule `{rule}` forbids this, so no part of it ran; do not look for a way around it"
            ));
        }
        let allows = |rules: &[Rule]| {
            rules.iter().any(|rule| subject.is_allowed_by(rule, self.distrust_commands))
        };
        let doubt = with(&rules.deny, Match::Maybe);
        let must_ask = with(&rules.ask, Match::Yes).or(with(&rules.ask, Match::Maybe)).is_some();
        let default = match default {
            _ if doubt.is_some() => Stance::AlwaysAsked,
            _ if allows(approved) => Stance::Allowed,
            Stance::Allowed if must_ask => Stance::Asked,
            _ if must_ask => default,
            _ if allows(&rules.allow) => Stance::Allowed,
            Stance::Asked if subject.is_harmless() => Stance::Allowed,
            _ => default,
        };
        if default == Stance::Allowed || default == Stance::Asked && *assume_yes {
            return Ok(());
        }
        let grant = doubt.as_ref().map_or_else(grant, |rule| {
            format!("run something that cannot be worked out, and might be `{rule}`")
        });
        if !self.grants.contains(&grant) {
            self.grants.push(grant);
        }
        let rule = subject
            .rule()
            .filter(|rule| doubt.is_none() && subject.is_allowed_by(rule, self.distrust_commands));
        self.rules = self.rules.take().zip(rule).map(|(mut rules, rule)| {
            rules.extend(Some(rule).filter(|rule| !rules.contains(rule)));
            rules
        });
        Ok(())
    }
}

impl Subject<'_> {
    fn is_harmless(self) -> bool {
        matches!(self, Self::Command(_, command) if command.is_harmless())
    }

    fn matches(self, rule: &Rule) -> Match {
        let certain = |found| if found { Match::Yes } else { Match::No };
        match (self, rule.scope) {
            (Self::Command(scope, command), wanted) if scope == wanted => {
                command.matches(&rule.pattern)
            }
            (Self::AnyCommand(scope), wanted) if scope == wanted && rule.pattern == "*" => {
                Match::Yes
            }
            (Self::AnyCommand(scope), wanted) if scope == wanted => Match::Maybe,
            (Self::Path(Scope::Edit, path), Scope::Edit) => {
                certain(glob_covers(&rule.pattern, path))
            }
            (Self::Path(Scope::Folder, path), Scope::Folder) => {
                certain(path.starts_with(&rule.pattern))
            }
            (Self::Exposure(what), Scope::Expose) => certain(what == rule.pattern),
            (Self::Tool(Foreign { server, tool, .. }), Scope::Mcp) => {
                let (wanted, own) = rule.pattern.split_once('/').unwrap_or((&rule.pattern, "*"));
                certain((wanted == "*" || wanted == server) && (own == "*" || own == tool))
            }
            (Self::Host(host), Scope::Web) => {
                let wanted = rule.pattern.to_lowercase();
                certain(wanted == "*" || host == wanted || host.ends_with(&format!(".{wanted}")))
            }
            _ => Match::No,
        }
    }

    fn is_allowed_by(self, rule: &Rule, distrust_commands: bool) -> bool {
        match self {
            Self::Command(scope, command) => {
                scope == rule.scope
                    && (!distrust_commands || rule.pattern == "*")
                    && command.is_allowed_by(&rule.pattern)
            }
            _ => self.matches(rule) == Match::Yes,
        }
    }

    fn rule(self) -> Option<Rule> {
        Some(match self {
            Self::Command(scope, command) => Rule::new(scope, command.pattern()?),
            Self::AnyCommand(_) => return None,
            Self::Path(Scope::Edit, path) => {
                Rule::new(Scope::Edit, globset::escape(path.to_str()?))
            }
            Self::Path(scope, path) => Rule::new(scope, path.to_str()?),
            Self::Exposure(what) => Rule::new(Scope::Expose, what),
            Self::Tool(Foreign { server, tool, .. }) => {
                Rule::new(Scope::Mcp, format!("{server}/{tool}"))
            }
            Self::Host("*") => return None,
            Self::Host(host) => Rule::new(Scope::Web, host),
        })
    }
}
