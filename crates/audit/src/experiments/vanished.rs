//! The tests that ran before the change and do not run now, under any name.

use std::collections::HashMap;

use savant_code_map::Role;
use savant_common::Finding;
use savant_common::text::count;

use super::{Inquiry, MAX_LISTED};
use crate::change::Side;
use crate::results::{Case, PART, Report, Status};
use crate::rule::{Rule, is_near, quote};
use crate::suite::{Fate, Unit, units};
use crate::{Subject, Trial};

const MAX_COUNTED_FILES: usize = 200;

impl Inquiry<'_> {
    pub(super) fn report_vanished(&mut self, before: &Trial, now: &Trial) {
        let findings = match (&before.report, &now.report) {
            (Some(before), Some(after)) => self
                .by_name(before, after)
                .into_iter()
                .chain(self.by_count(before, after))
                .collect(),
            (Some(_), None) => vec![Rule::TestRemoved.at(
                ".",
                1,
                &self.lab.subject.tree.0,
                "The test command used to report on each test, and now does not.",
            )],
            (None, _) => Vec::new(),
        };
        self.findings.extend(findings);
    }

    /// Whether the tests that passed are exactly those that are written, so that none has vanished.
    pub(super) fn ran_every_test(&self, now: &Trial) -> bool {
        let Subject { snapshots, tree, .. } = self.lab.subject;
        let is_plain =
            |(id, case): (&String, &Case)| case.status == Status::Passed && !id.contains('[');
        let Some(report) = now.report.as_ref().filter(|report| {
            report.is_whole()
                && report.counts().passed == report.cases.len()
                && report.cases.iter().all(is_plain)
        }) else {
            return false;
        };
        let paths = self.places.test_files();
        if paths.len() > MAX_COUNTED_FILES {
            return false;
        }
        let read = |path: &&String| Some(Side::new(path, snapshots.read(tree, path)?, true));
        let sides: Vec<Side> = paths.iter().filter_map(read).collect();
        let mut written = units(sides.iter());
        written.retain(Unit::is_test);
        // How many tests these make is known only when they run.
        let is_generated = |unit: &Unit| {
            unit.mentions("Run") || unit.piece.ancestors().any(|above| above.is(Role::Loop))
        };
        let mut names = [
            Vec::from_iter(written.iter().map(|unit| &unit.name)),
            Vec::from_iter(report.cases.values().map(|case| &case.name)),
        ];
        names.iter_mut().for_each(|names| names.sort());
        names[0] == names[1]
            && !written.iter().any(is_generated)
            && sides.iter().all(|side| side.outline().is_some())
    }

    fn by_name(&self, before: &Report, after: &Report) -> Vec<Finding> {
        let mut arrivals: HashMap<&str, usize> = HashMap::new();
        let arrived =
            after.cases.iter().filter(|(id, case)| ran(case) && !before.cases.contains_key(*id));
        arrived.for_each(|(_, case)| *arrivals.entry(&case.name).or_default() += 1);
        let has_arrivals = !arrivals.is_empty();
        let runs = |name: &&str| {
            if name.is_empty() {
                has_arrivals
            } else {
                after.cases.values().any(|case| ran(case) && case.name == *name)
            }
        };
        let mut is_accounted_for = |(id, case): &(&String, &Case)| {
            let has_moved = arrivals
                .get_mut(case.name.as_str())
                .filter(|left| **left > 0)
                .map(|left| *left -= 1)
                .is_some();
            has_moved
                || match self.tests.fates.get(&case.name).or(self.tests.fates.get("")) {
                    Some(Fate::Harmed) => true,
                    Some(Fate::Retired) => case.status == Status::Passed,
                    _ => {
                        !after.cases.contains_key(*id)
                            && self.tests.heirs(&case.name).iter().any(runs)
                    }
                }
        };
        let missing = before.cases.iter().filter(|(id, case)| {
            ran(case)
                && !id.contains(PART)
                && after.cases.get(*id).is_none_or(|now| now.status == Status::Skipped)
        });
        let mut missing: Vec<_> = missing.filter(|entry| !is_accounted_for(entry)).collect();
        missing.sort_by_key(|(_, case)| case.status != Status::Failed);
        // Accepting these must not accept those that are not listed.
        let rest: String = missing.iter().skip(MAX_LISTED).map(|(id, _)| id.as_str()).collect();
        let more = format!(
            "{} more that ran before the change no longer do.",
            missing.len().saturating_sub(MAX_LISTED)
        );
        let describe = |(id, case): (&String, &Case)| {
            let (path, line) = self.places.of(id, case);
            let (rule, what) = if after.cases.contains_key(id) {
                (Rule::TestSkipped, "is skipped now")
            } else {
                (Rule::TestRemoved, "no longer runs")
            };
            let was = if case.status == Status::Failed { "failed" } else { "passed" };
            let finding = rule.at(
                &path,
                line,
                id,
                format!("{} {was} before the change, and {what}.", quote(id)),
            );
            (!self.findings.iter().any(|other| rule.made(other) && is_near(other, &finding)))
                .then_some(finding)
        };
        missing
            .into_iter()
            .take(MAX_LISTED)
            .filter_map(describe)
            .chain((!rest.is_empty()).then(|| Rule::TestRemoved.at(".", 1, &rest, more)))
            .collect()
    }

    /// For a runner that only counts. Edited tests may have been merged, which reading them shows.
    fn by_count(&self, before: &Report, after: &Report) -> Option<Finding> {
        let [was, is] =
            [before, after].map(|report| report.counts().passed + report.counts().failed);
        let is_unexplained = self.tests.fates.values().all(|fate| *fate == Fate::Same)
            || after.unnamed.skipped > before.unnamed.skipped;
        let evidence = format!("{} ran before the change, and {is} now.", count(was, "test"));
        (is < was && before.unnamed.passed + before.unnamed.failed > 0 && is_unexplained)
            .then(|| Rule::TestRemoved.at(".", 1, &format!("{was} {is}"), evidence))
    }
}

fn ran(case: &Case) -> bool {
    matches!(case.status, Status::Passed | Status::Failed)
}
