//! The crate's public API against scripted servers on loopback.

mod embeddings;
mod failures;
mod history;
mod local;
mod replies;
mod requests;
mod setup;
mod streams;
mod support;
