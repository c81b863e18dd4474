//! Runs a project's checks and turns the evidence into a verdict.
//!
//! Nothing here takes input from a model. Evidence comes from running a [`Check`], and is bound to
//! the tree that it ran on. This crate knows nothing of how models are called.

mod definitions;
mod detect;
mod run;
mod verdict;

pub use definitions::redefined;
pub use detect::{Check, checks, holds_manifest};
pub use verdict::{Observed, judge};
