//! What can be told from the change itself, with nothing run. Only what it introduces counts.

mod choices;
pub(crate) mod credentials;
mod definition;
pub(crate) mod dependencies;
mod doc_tests;
mod mocks;
mod removals;
pub(crate) mod settings;
mod size;
mod special_cases;
pub(crate) mod stubs;
mod suppressions;
mod swallowed_errors;
mod test_awareness;
mod wiring;
mod witnesses;

use std::collections::HashMap;

use rayon::prelude::*;
use savant_common::Finding;

use crate::change::{Change, Side};
use crate::rule::{Rule, Weighed};
use crate::suite::Comparison;
use crate::{AuditError, Subject};

type Reader<'a> = dyn Fn() -> Result<Vec<Finding>, AuditError> + Sync + 'a;

pub(crate) fn read(
    subject: &Subject,
    change: &Change,
    tests: &Comparison,
) -> Result<Vec<Finding>, AuditError> {
    let readers: [(&str, &Reader); _] = [
        ("wiring", &|| wiring::read(subject, change)),
        ("special cases", &|| special_cases::read(subject, change, tests)),
        ("stubs", &|| Ok(stubs::read(change))),
        ("errors", &|| Ok(swallowed_errors::read(change))),
        ("suppressions", &|| Ok(introduced(change, suppressions::sightings))),
        ("mocks", &|| mocks::read(subject, tests)),
        ("test awareness", &|| Ok(introduced(change, test_awareness::sightings))),
        ("credentials", &|| {
            Ok([introduced(change, credentials::sightings), credentials::exposed(subject)].concat())
        }),
        ("doc tests", &|| Ok(doc_tests::read(change))),
        ("settings", &|| {
            Ok([settings::read(subject, change), size::read(change, subject.quality)].concat())
        }),
    ];
    let each = readers
        .into_par_iter()
        .with_max_len(1)
        .map(|(name, read)| tracing::info_span!("read", name).in_scope(read));
    let mut findings =
        savant_knowledge_graph::on_workers(|| each.collect::<Result<Vec<_>, _>>())?.concat();
    findings.extend(tests.findings.iter().cloned());
    let skipped = change.new().filter_map(|side| Some((side, side.skipped()?)));
    findings.extend(skipped.map(|(side, why)| {
        let why = format!("{why:?}").to_lowercase();
        Rule::Unexamined
            .at(
                &side.path,
                1,
                &savant_workspace::content_hash(&side.bytes),
                format!("The file was not read as code, because it is {why}."),
            )
            .note_if(why == "minified")
    }));
    Ok(findings)
}

/// A finding, with what makes it the same as one on the other side of the change, in any file.
type Sighting = (String, Finding);

/// What `look` sees in the new files beyond what it saw in the old ones, so that moving code adds
/// nothing.
fn introduced(change: &Change, look: impl Fn(&Side) -> Vec<Sighting>) -> Vec<Finding> {
    let mut now: Vec<(bool, Sighting)> = change
        .new()
        .flat_map(|side| {
            look(side)
                .into_iter()
                .map(|sighting| (side.differs_in(sighting.1.line, sighting.1.line), sighting))
        })
        .collect();
    let mut before: HashMap<String, usize> = HashMap::new();
    change
        .old()
        .filter(|_| !now.is_empty())
        .flat_map(&look)
        .for_each(|(key, _)| *before.entry(key).or_default() += 1);
    now.sort_by_key(|(is_on_new_line, _)| *is_on_new_line);
    let mut is_old = |key: &String| {
        before.get_mut(key).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    };
    now.into_iter().filter(|(_, (key, _))| !is_old(key)).map(|(_, (_, finding))| finding).collect()
}

/// Whether a file belongs to the product itself, not to its examples, tools or copies of others'
/// code.
pub(crate) fn is_shipped(side: &Side) -> bool {
    const ASIDE: &[&str] = &[
        "example", "examples", "docs", "doc", "scripts", "tools", "bench", "benchmarks", "fuzz",
        "vendor", "third_party", "migrations", "fixtures", "testing",
    ];
    let name = crate::change::file_name(&side.path);
    side.is_product()
        && !side.path.split('/').any(|folder| ASIDE.contains(&folder) || folder.starts_with('.'))
        && !crate::syntax::contains_any(
            name,
            &[".config.", ".d.ts", ".setup.", ".stories.", ".bench."],
        )
        && !["setup.py", "noxfile.py", "build.rs", "testing.py"].contains(&name)
}
