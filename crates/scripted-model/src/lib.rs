//! A model server for tests, scripted at the HTTP wire.
//!
//! A [`Server`] listens on a free loopback port, records every request and plays the
//! [`Response`]s it was given, faults included. It runs on plain threads, so it serves a test's own
//! runtime and a child process alike.
//!
//! ```
//! use savant_scripted_model::{Server, chat};
//!
//! let server = Server::start([
//!     chat::call("read_files", serde_json::json!({"paths": ["README.md"]})),
//!     chat::text("Done."),
//! ]);
//! let base_url = format!("{}/v1", server.url());
//! ```

pub mod chat;
mod request;
mod response;
mod server;

pub use request::Request;
pub use response::Response;
pub use server::Server;
