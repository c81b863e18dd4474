//! [`SavantClient`], the one door to Savant. It wires the parts together, and never prints, exits
//! or reads the process's environment.
//!
//! ```no_run
//! use savant_common::Event;
//! use savant_sdk::{Frontend, SavantClient, Task};
//!
//! struct Quiet;
//! impl Frontend for Quiet {
//!     fn event(&mut self, _: &Event) {}
//! }
//!
//! # async fn example() -> Result<(), savant_sdk::Error> {
//! let client = SavantClient::new("my-project".as_ref(), std::env::vars().collect())?;
//! let outcome = client.run(Task::new("fix the failing test"), &mut Quiet).await;
//! println!("{}: {}", outcome.verdict, outcome.reason);
//! # Ok(()) }
//! ```

mod attest;
mod audit;
mod bounds;
mod briefs;
mod choices;
mod client;
mod credentials;
mod digest;
mod doctor;
mod error;
mod fids;
pub mod graph;
mod init;
mod killed;
pub mod learning;
mod lessons;
pub mod mcp;
pub mod memory;
mod places;
mod prompts;
mod push;
mod review;
mod roles;

mod serving;
mod settings;
mod shell;
mod skills;
mod traces;
mod trial;
mod trust;
mod undo;
mod upkeep;

pub use attest::{Author, Checked, Receipt, ReceiptCheck};
pub use audit::{Audit, Depth};
pub use choices::{ModelInUse, Provider};
pub use client::{Budget, Resume, SavantClient, Task};
pub use credentials::Login;
pub use doctor::{Diagnosis, Health};
pub use error::Error;
pub use prompts::SavedPrompt;
pub use roles::RoleSummary;

pub use savant_agent_runtime::{Aim, Commission, ContextUse, Filed, Frontend, Steering};
pub use savant_echo::{Fid, Plan, Severity};
pub use tokio_util::sync::CancellationToken;
pub use traces::Spent;
pub use trust::{Operator, TrustRequest};
pub use undo::{Reversal, Rewind};
