//! The built binary, in scratch projects, against a model scripted at the HTTP wire. Tests whose
//! names start with an id, such as `v1_`, are faults that users of coding assistants run into.

mod approvals;
mod audit;
mod bad_input;
mod budgets;
mod compaction;
mod conversations;
mod graph;
mod harness;
mod hooks;
mod layers;
mod learning;
mod mcp;
mod memory;
mod output;
mod protocol;
mod reach;
mod replies;
mod secrets;
mod session;
mod small_models;
mod terminal;
mod tools;
mod traces;
mod undo;
mod verdicts;
