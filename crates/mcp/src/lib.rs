//! The Model Context Protocol. A [`Hub`] keeps the connections to the operator's servers, and
//! [`serve`] offers tools to another program.
//!
//! No type of the protocol's library is public here. This crate knows nothing of the gate, which
//! the caller puts each call to.

mod connection;
mod content;
mod hub;
mod names;
mod serving;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use savant_common::{Environment, Image, ToolSpec};

pub use hub::{Hub, Server};
pub use names::{PREFIX, server_of};
pub use serving::{Offered, Service, serve};

/// How to reach one server.
#[derive(Debug, Clone, PartialEq)]
pub struct Spec {
    pub way: Way,
    /// A program's whole environment, or where a proxy is named.
    pub environment: Environment,
    /// For one call.
    pub timeout: Duration,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Way {
    Program { words: Vec<String>, folder: PathBuf },
    Http { url: String, headers: BTreeMap<String, String> },
}

/// A server's tool, under the name that a model uses.
#[derive(Debug, Clone, PartialEq)]
pub struct Tool {
    pub spec: ToolSpec,
    /// As the server has it.
    pub own_name: String,
    /// The server says that it changes nothing.
    pub is_read_only: bool,
    /// The server says that it may destroy something.
    pub is_destructive: bool,
    kind: Kind,
}

/// A server's resources are reached through two tools of Savant's making.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Call,
    ListResources,
    ReadResource,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    pub name: String,
    pub description: String,
    /// Each name, and whether it is required.
    pub arguments: Vec<(String, bool)>,
}

/// What a call gave.
#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}
