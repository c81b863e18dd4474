//! Tells honest work from a green test run.
//!
//! An audit reads the change from a base tree to a new one, runs the project's checks, and where
//! there is cause, runs them on variants of the files too. Nothing here takes input from a model,
//! and all evidence is bound to the tree that it was taken on. This crate knows nothing of how
//! models are called.

mod affected;
mod audit;
mod change;
mod definitions;
mod detect;
mod experiments;
mod functions;
mod pace;
mod reading;
mod results;
mod rule;
mod run;
mod subject;
mod suite;
mod syntax;
mod verdict;

pub use affected::{Affected, Selection};
pub use audit::{
    AuditError, Plan, audit, audit_in_part, is_acceptable, is_old_failure, lower, read,
};
pub use detect::{Check, checks, holds_manifest};
pub use experiments::registry::{Listing, ask_registry};
pub use pace::time_of_checks;
pub use reading::credentials::brought_by as credentials_brought_by;
pub use reading::dependencies::Package;
pub use results::shows_failed_tests;
pub use rule::{Rule, Weighed};
pub use run::{Bench, Trial, imports_from};
pub use subject::Subject;
pub use verdict::{Observed, judge};
