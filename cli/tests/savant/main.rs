//! The built binary, in scratch projects, against a model scripted at the HTTP wire. Tests whose
//! names start with an id, such as `v1_`, are faults that users of coding assistants run into.

mod bad_input;
mod conversations;
mod harness;
mod layers;
mod output;
mod replies;
mod small_models;
mod tools;
mod verdicts;
