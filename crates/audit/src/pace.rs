//! Remembers how long a project's whole set of checks takes.

use std::path::Path;
use std::time::Duration;

use savant_common::CheckKind;
use savant_workspace::Cache;

use crate::Trial;

/// `None` until the project at `root` has had a whole audit. `home` is Savant's own folder.
pub fn time_of_checks(home: &Path, root: &Path) -> Option<Duration> {
    cache(home, root).load()
}

pub(crate) fn note(home: &Path, root: &Path, trials: &[Trial]) {
    let own = || trials.iter().filter(|trial| trial.evidence.kind != CheckKind::Acceptance);
    let time = Duration::from_millis(own().map(|trial| trial.evidence.duration_ms).sum());
    // A failure may have come long before the end, as a build's does.
    let ran_to_the_end = own().all(|trial| {
        trial.evidence.exit_code == Some(0)
            || trial.is_whole() && trial.evidence.tests.is_some_and(|tests| tests.passed > 0)
    });
    if ran_to_the_end || time_of_checks(home, root).is_none_or(|earlier| earlier < time) {
        cache(home, root).save(&time);
    }
}

fn cache(home: &Path, root: &Path) -> Cache {
    Cache::new(home, "check-time-1", root)
}
