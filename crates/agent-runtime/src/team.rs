//! What all the roles of one turn share: its settings, its budget and the operator's answers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use savant_agents::Roster;
use savant_common::settings::{Hook, Limits};
use savant_common::{Environment, Question, Rule, Spending};
use savant_llm_providers::Model;
use savant_sandbox::{Access, Sandbox};
use savant_web::Web;
use savant_workspace::{Secrets, Workspace};
use tokio::sync::Semaphore;

use crate::recorder::locked;
use crate::{Halt, Learning, Records, Steering};

/// The project's folder, or a worktree, with what guards it.
pub struct Site {
    pub workspace: Arc<Workspace>,
    pub sandbox: Arc<Sandbox>,
    pub secrets: Arc<Secrets>,
    /// What the checks may reach beyond the sandbox.
    pub grants: Access,
    pub environment: Environment,
}

/// Sets the project's bounds around a worktree.
pub type Relocate = Box<dyn Fn(&Path) -> Result<Site, String> + Send + Sync>;

pub(crate) struct Team {
    pub roster: Roster,
    /// By a role's name or tier.
    pub models: BTreeMap<String, Model>,
    pub home: PathBuf,
    pub hooks: Vec<Hook>,
    pub limits: Limits,
    pub is_interactive: bool,
    pub steering: Steering,
    pub web: Arc<Web>,
    pub servers: Vec<Arc<savant_mcp::Server>>,
    pub records: Records,
    pub learning: Learning,
    /// The number of the conversation's turn.
    pub turn: u32,
    pub relocate: Relocate,
    /// One for each request that may be under way.
    pub slots: Semaphore,
    pub tally: Mutex<Tally>,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub spending: Spending,
    /// Those begun.
    pub steps: u32,
    pub agents: u32,
    /// The operator's lasting answers in this turn.
    pub approved: Vec<Rule>,
    /// Questions that nobody was there to answer.
    pub missing: Vec<Question>,
}

impl Team {
    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        locked(&self.tally)
    }

    pub fn take_step(&self) -> Result<(), Halt> {
        let (mut tally, most) = (self.tally(), self.limits.steps);
        if tally.steps >= most {
            return Err(Halt::out_of_steps(most));
        }
        tally.steps += 1;
        Ok(())
    }

    /// A number for one more role.
    pub fn enlist(&self) -> Result<u32, Halt> {
        let (mut tally, most) = (self.tally(), self.limits.agents);
        if tally.agents >= most {
            return Err(Halt::Stopped(format!(
                "The turn has started {most} roles, which is `limits.agents`."
            )));
        }
        tally.agents += 1;
        Ok(tally.agents)
    }

    pub fn at_once(&self) -> usize {
        self.limits.agents_at_once.max(1) as usize
    }
}
