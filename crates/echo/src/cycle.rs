//! The Perfection Loop: which phase comes next, on a plan or on code.
//!
//! Every path ends, since each way back to SELF-CORRECT is counted. COMPLETE is reached only from a
//! review that left nothing open, of work that the audit did not fail.

use savant_common::protocol::{Phase, Stage, Target};
use savant_common::settings::Limits;

/// A draft has swung back when it is this many times nearer to an older one than to the last.
const NEARER: usize = 4;

/// What the present phase came to.
#[derive(Debug, Clone, PartialEq)]
pub enum Signal {
    /// The facts are gathered, or the code is written.
    Done,
    /// A plan, as text.
    Drafted(String),
    /// The harness found a defect, which no reviewer can overrule.
    AuditFailed,
    Reviewed {
        is_open: bool,
    },
    /// A reviewer gave no report, for this reason.
    Unreported(String),
}

/// Why the loop ends short of COMPLETE.
#[derive(Debug, Clone, PartialEq)]
pub enum Stall {
    OutOfPasses,
    OutOfRepairs,
    Swinging,
    Unreported(String),
}

#[derive(Debug, Clone)]
pub struct Cycle {
    stage: Stage,
    passes_left: u32,
    repairs_left: u32,
    /// The Adversary joins only when the Verifier fails something.
    is_light: bool,
    drafts: Vec<String>,
}

impl Cycle {
    pub fn new(stage: Stage, limits: Limits) -> Self {
        Self {
            stage,
            passes_left: limits.passes,
            repairs_left: limits.repairs,
            is_light: false,
            drafts: Vec::new(),
        }
    }

    /// For a change that the Orchestrator has made itself.
    pub fn light(limits: Limits) -> Self {
        Self { is_light: true, ..Self::new(Stage::code(Phase::Audit), limits) }
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// Moves on. A signal that does not belong to the present phase leaves it as it is.
    pub fn step(&mut self, signal: Signal) -> Result<(), Stall> {
        use Phase::{Adversarial, Audit, Complete, Green, Red, SelfCorrect};
        self.stage.phase = match (self.stage.phase, signal) {
            (Red, Signal::Done) => Green,
            (Green | SelfCorrect, Signal::Done) if self.stage.target == Target::Code => Audit,
            (Green | SelfCorrect, Signal::Drafted(draft)) => {
                self.drafts.push(draft);
                if swings(&self.drafts) {
                    return Err(Stall::Swinging);
                }
                Audit
            }
            (Audit, Signal::AuditFailed) => {
                self.repairs_left = self.repairs_left.checked_sub(1).ok_or(Stall::OutOfRepairs)?;
                SelfCorrect
            }
            (Audit | Adversarial, Signal::Unreported(cause)) => {
                return Err(Stall::Unreported(cause));
            }
            (Audit, Signal::Reviewed { is_open }) if is_open || !self.is_light => Adversarial,
            (Audit | Adversarial, Signal::Reviewed { is_open: false }) => Complete,
            (Adversarial, Signal::Reviewed { is_open: true }) => {
                self.passes_left = self.passes_left.saturating_sub(1);
                if self.passes_left == 0 {
                    return Err(Stall::OutOfPasses);
                }
                SelfCorrect
            }
            (phase, _) => phase,
        };
        Ok(())
    }
}

fn swings(drafts: &[String]) -> bool {
    let [older @ .., last, new] = drafts else { return false };
    let new: Vec<&str> = new.split_whitespace().collect();
    let distance = |other: &String| {
        strsim::generic_levenshtein(&new, &other.split_whitespace().collect::<Vec<_>>())
    };
    older.iter().map(distance).min().is_some_and(|nearest| nearest * NEARER < distance(last))
}
