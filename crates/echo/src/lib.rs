//! The ECHO protocol as pure functions: the gate, the loop's phases, FIDs and the roles' reports.
//!
//! A tool says what a call would do, as an [`Effect`], and [`Policy::decide`] answers allow, ask
//! or refuse. Reading a shell line informs that answer; the sandbox is what enforces it. A [`Cycle`]
//! says which phase comes next. This crate knows nothing of files, processes or clocks.

mod cycle;
mod docket;
mod effect;
mod fid;
mod gate;
pub mod learned;
mod markdown;
mod plan;
pub mod reports;
mod rules;
mod script;
mod seat;
mod threats;

pub use cycle::{Cycle, Signal, Stall};
pub use docket::Docket;
pub use effect::{Confinement, Effect, Foreign, Loss, Place, Run};
pub use fid::{Fid, Standing};
pub use gate::{Decision, Policy};
pub use plan::{Plan, Severity, waves};
pub use script::{Command, Script};
pub use seat::{Licence, Rights, Seat, is_lock_file};
pub use threats::{Threat, Victims};
