//! Asks the registries whether packages exist.

use std::io;
use std::path::Path;
use std::time::Duration;

use savant_common::Finding;
use savant_sandbox::{Access, Ending, Job, Sandbox};
use tokio_util::sync::CancellationToken;

use crate::change::Change;
use crate::reading::dependencies::{Package, added};
use crate::rule::{Rule, Weighed, quote};
use crate::{AuditError, Bench, Plan};

const MAX_QUERIES: usize = 20;
const LIMIT: Duration = Duration::from_secs(20);

pub enum Listing {
    /// With what the package manager printed.
    Found(String),
    Absent,
    NoAnswer,
}

/// With `granted`, what the checks may reach, the project's settings for its registries count.
pub async fn ask_registry(
    package: &Package,
    sandbox: &Sandbox,
    root: &Path,
    granted: Option<&Access>,
    cancel: &CancellationToken,
) -> io::Result<Listing> {
    let Some(query) = package.query(granted.is_some()) else { return Ok(Listing::NoAnswer) };
    let access = Access { network: true, ..granted.cloned().unwrap_or_default() };
    // A new sandbox holds no settings that an earlier command left in its throw-away home.
    let fresh = granted.is_none().then(|| sandbox.for_own_commands());
    let process = fresh
        .as_ref()
        .unwrap_or(sandbox)
        .spawn(Job { access: &access, ..Job::new(&query, root) })?;
    Ok(match (process.finish(LIMIT, cancel).await, process.take_output()) {
        (Ending::Exited(0), output) => Listing::Found(output),
        (_, output) if package.is_denied_by(&output) => Listing::Absent,
        _ => Listing::NoAnswer,
    })
}

/// Unless `plan` allows it, nothing is asked, and each new dependency is a note.
pub(crate) async fn look_up(
    change: &Change,
    plan: &Plan<'_>,
    bench: Bench<'_>,
) -> Result<Vec<Finding>, AuditError> {
    let mut findings = Vec::new();
    for (index, (package, path, line)) in added(change).into_iter().enumerate() {
        let name = quote(&package.name);
        let note = |why: &str| {
            Rule::NewDependency
                .at(path, line, &package.name, format!("{name} is a new dependency{why}."))
                .note_if(true)
        };
        if !(plan.is_online || plan.needs_registry) || index >= MAX_QUERIES {
            findings.push(note(", and was not looked up"));
            continue;
        }
        let granted = plan.is_online.then_some(bench.access);
        let listing =
            ask_registry(&package, bench.sandbox, bench.root, granted, bench.cancel).await;
        findings.push(match listing.map_err(AuditError::Scratch)? {
            _ if bench.cancel.is_cancelled() => return Err(AuditError::Interrupted),
            Listing::Found(_) => note(", which its registry has"),
            Listing::Absent => Rule::UnknownDependency
                .at(path, line, &package.name, format!("Its registry has no package {name}."))
                .defect_if(true),
            Listing::NoAnswer => note(", and its registry gave no answer"),
        });
    }
    Ok(findings)
}
