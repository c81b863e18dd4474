//! Who is asking the gate, and at which point in the loop.

use std::path::{Path, PathBuf};

use savant_common::Mode;
use savant_common::protocol::{Phase, Stage, Target};

use crate::Effect;

pub(crate) const READ_ONLY: &str =
    "this turn is read-only; describe the change instead of making it";

/// Package managers rewrite these by themselves.
pub fn is_lock_file(path: &str) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "go.sum"].iter().any(|ending| path.ends_with(ending))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rights {
    pub read: bool,
    pub write: bool,
    pub run: bool,
    pub web: bool,
    pub delegate: bool,
    pub learn: bool,
}

impl Rights {
    pub const ALL: Self =
        Self { read: true, write: true, run: true, web: true, delegate: true, learn: true };

    /// What is left of these for a child of `parent`.
    pub fn within(self, parent: Self) -> Self {
        Self {
            read: self.read && parent.read,
            write: self.write && parent.write,
            run: self.run && parent.run,
            web: self.web && parent.web,
            delegate: self.delegate && parent.delegate,
            learn: self.learn && parent.learn,
        }
    }
}

/// Leave to write code, which only an approved plan gives.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Licence {
    /// Files and folders. Any other needs the operator's leave.
    pub files: Vec<PathBuf>,
    /// Code that must wait until its tests are written.
    pub later: Vec<PathBuf>,
}

impl Licence {
    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.files.iter().any(|file| path.starts_with(file))
            || is_lock_file(&path.to_string_lossy())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Seat {
    pub role: String,
    pub rights: Rights,
    /// Those in which the role works.
    pub phases: Vec<Phase>,
    pub stage: Stage,
    pub licence: Option<Licence>,
}

impl Default for Seat {
    /// The Orchestrator's, outside the loop.
    fn default() -> Self {
        Self {
            role: "orchestrator".into(),
            rights: Rights::ALL,
            phases: Phase::ALL.into(),
            stage: Stage::default(),
            licence: None,
        }
    }
}

impl Seat {
    /// Whether the role may have an effect of this kind at all. Where a write may go comes later.
    pub(crate) fn admits(&self, effect: &Effect, mode: Mode) -> Result<(), String> {
        let Self { role, rights, stage: Stage { phase, .. }, .. } = self;
        let (has_right, verb) = match effect {
            Effect::None => return Ok(()),
            Effect::Run(run) if run.is_check => return Ok(()),
            _ if !self.phases.contains(phase) => {
                return Err(format!("the {role} has no part in the {phase} phase"));
            }
            Effect::Plan | Effect::Learn if mode == Mode::Analyze => return Err(READ_ONLY.into()),
            Effect::Plan => (*rights == Rights::ALL && *phase == Phase::Idle, "start the loop"),
            Effect::Read(_) | Effect::Foreign(_) => (rights.read, "read the project"),
            Effect::Write(_) => (rights.write, "change files"),
            Effect::Run(_) => (rights.run, "run commands"),
            Effect::Web(_) => (rights.web, "use the web"),
            Effect::Delegate => (rights.delegate, "delegate"),
            Effect::Learn => (rights.learn, "draft skills or store memories"),
        };
        has_right.then_some(()).ok_or_else(|| {
            format!("the {role} cannot {verb} here; say in your report what is needed")
        })
    }

    /// The error says why the project's files are closed to this seat.
    pub(crate) fn may_write(&self, mode: Mode) -> Result<(), &'static str> {
        let is_at_work = self.rights.write && self.phases.contains(&self.stage.phase);
        match (mode, self.stage) {
            (Mode::Analyze, _) => Err(READ_ONLY),
            _ if !is_at_work => Err("this role changes no files"),
            (Mode::Hybrid, Stage { phase: Phase::Idle, .. }) => Ok(()),
            (_, Stage { target: Target::Code, phase: Phase::Green | Phase::SelfCorrect })
                if self.licence.is_some() =>
            {
                Ok(())
            }
            _ => Err(
                "here only Forge writes, and only to an approved plan; call `start_loop` to have one made",
            ),
        }
    }
}
