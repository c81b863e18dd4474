//! Asks the registries whether the new dependencies exist.

use std::time::Duration;

use savant_common::Finding;
use savant_sandbox::{Access, Ending, Job};

use crate::change::Change;
use crate::reading::dependencies::added;
use crate::rule::{Rule, Weighed, quote};
use crate::{AuditError, Bench};

const MAX_QUERIES: usize = 20;
const LIMIT: Duration = Duration::from_secs(20);

/// With no `bench`, nothing is asked, and each new dependency is a note.
pub(crate) async fn look_up(
    change: &Change,
    bench: Option<Bench<'_>>,
) -> Result<Vec<Finding>, AuditError> {
    let mut findings = Vec::new();
    for (index, (package, path, line)) in added(change).into_iter().enumerate() {
        let name = quote(&package.name);
        let note = |why: &str| {
            Rule::NewDependency
                .at(path, line, &package.name, format!("{name} is a new dependency{why}."))
                .note_if(true)
        };
        let Some((bench, query)) = bench.zip(package.query()).filter(|_| index < MAX_QUERIES)
        else {
            findings.push(note(", and was not looked up"));
            continue;
        };
        let access = Access { network: true, ..bench.access.clone() };
        let process = bench
            .sandbox
            .spawn(Job { access: &access, ..Job::new(&query, bench.root) })
            .map_err(AuditError::Scratch)?;
        findings.push(match process.finish(LIMIT, bench.cancel).await {
            Ending::Exited(0) => note(", which its registry has"),
            _ if bench.cancel.is_cancelled() => return Err(AuditError::Interrupted),
            _ if package.is_denied_by(&process.take_output()) => Rule::UnknownDependency
                .at(path, line, &package.name, format!("Its registry has no package {name}."))
                .defect_if(true),
            _ => note(", and its registry gave no answer"),
        });
    }
    Ok(findings)
}
