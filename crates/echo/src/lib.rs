//! The gate that every tool call passes, as a pure function.
//!
//! A tool says what a call would do, as an [`Effect`], and [`Policy::decide`] answers allow, ask
//! or refuse. Reading a shell line informs that answer; the sandbox is what enforces it. This crate
//! knows nothing of files, processes or clocks.

mod effect;
mod gate;
mod rules;
mod script;
mod threats;

pub use effect::{Confinement, Effect, Loss, Place, Run};
pub use gate::{Decision, Policy};
pub use script::{Command, Script};
pub use threats::{Threat, Victims};
