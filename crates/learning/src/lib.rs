//! What Savant learns, and the operator's hold on it.
//!
//! Failures are kept as [`experience`]s. Whatever a model makes of them waits in the quarantine of
//! [`skills`] until the operator releases it, and so does each [`evolution`] of the standing
//! documents. What is in [`memory`] is only ever data. This crate knows nothing of how models are called.

pub mod agenda;
mod error;
pub mod evolution;
pub mod experience;
mod files;
pub mod lessons;
pub mod memory;
pub mod queue;
pub mod skills;

pub use error::LearningError;
