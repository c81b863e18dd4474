//! The result of each test, from what a runner printed or wrote.

mod cargo;
mod files;
mod go;
mod invocation;
mod javascript;
mod python;

use std::collections::BTreeMap;

use savant_common::TestCounts;
use serde::{Deserialize, Serialize};

pub(crate) use invocation::{Extent, Invocation, Likely};

/// The name of every test that is an example in documentation.
const DOC_TEST: &str = "doc test";
/// In the id of a part of a test, which is listed only when it fails.
pub(crate) const PART: &str = " ▸ ";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Status {
    Passed,
    Failed,
    /// Or expected to fail.
    Skipped,
    /// A file or package that could not be built or imported, so none of its tests ran.
    Unloaded,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Case {
    pub status: Status,
    /// As the source has it, without its group or parameters.
    pub name: String,
    /// For a failure, a hash of the message.
    pub symptom: Option<u32>,
}

impl Case {
    pub fn is_failure(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Unloaded)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Report {
    pub cases: BTreeMap<String, Case>,
    /// Those that the runner counted but did not name.
    pub unnamed: TestCounts,
    /// The runner began something that it did not finish, or its report is damaged.
    pub is_cut_short: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runner {
    Cargo,
    Nextest,
    Pytest,
    Unittest,
    Node,
    /// Or Vitest, which writes the same report.
    Jest,
    Go,
}

impl Runner {
    const ALL: [Self; 7] = [
        Self::Cargo,
        Self::Nextest,
        Self::Pytest,
        Self::Unittest,
        Self::Node,
        Self::Jest,
        Self::Go,
    ];

    /// `None` if it left no trace in `output`.
    fn read(self, output: &str, is_verbose: bool) -> Option<Report> {
        match self {
            Self::Cargo => cargo::libtest(output),
            Self::Nextest => cargo::nextest(output),
            Self::Pytest => python::pytest_summary(output),
            Self::Unittest => python::unittest(output),
            Self::Node => javascript::tap(output).or_else(|| javascript::spec(output)),
            Self::Jest => javascript::summary(output),
            Self::Go => go::read(output, is_verbose),
        }
    }
}

/// Whether `output` is from a runner whose tests ran, and of which some failed.
pub fn shows_failed_tests(output: &str) -> bool {
    let may_be = ["fail", "FAIL", "not ok"].iter().any(|word| output.contains(word));
    let mut reports =
        Runner::ALL.iter().filter(|_| may_be).filter_map(|runner| runner.read(output, false));
    reports.any(|report| {
        report.counts().failed > 0
            && report.cases.values().all(|case| case.status != Status::Unloaded)
    })
}

impl Report {
    /// Returns the id that it got, which is numbered if it was taken.
    fn add(&mut self, id: &str, name: &str, status: Status) -> String {
        let mut unique = id.to_owned();
        if self.cases.contains_key(id) {
            let prefix = format!("{id} #");
            let last = self.cases.range(prefix.clone()..format!("{id} $")).next_back();
            let number: usize =
                last.and_then(|(id, _)| id[prefix.len()..].parse().ok()).unwrap_or(1);
            unique = format!("{prefix}{:06}", number.saturating_add(1));
        }
        self.cases.insert(unique.clone(), Case { status, name: name.into(), symptom: None });
        unique
    }

    /// Notes how a test failed, leaving out what differs from run to run or with the line.
    fn describe(&mut self, id: &str, message: &str) {
        let line = message
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("at "));
        let words = line
            .take(4)
            .flat_map(str::split_whitespace)
            .filter(|word| !word.contains("0x") && !word.contains('/') && !word.contains(".go:"));
        if let Some(case) = self.cases.get_mut(id).filter(|case| case.is_failure()) {
            case.symptom = Some(savant_code_map::Name::of(&words.collect::<String>()).bits());
        }
    }

    /// Takes in the runner's own `totals`, of which `named` have been added.
    fn reconcile(&mut self, totals: TestCounts, named: TestCounts) {
        let add = |sum: &mut usize, total: usize, named| {
            *sum = sum.saturating_add(total.saturating_sub(named))
        };
        add(&mut self.unnamed.passed, totals.passed, named.passed);
        add(&mut self.unnamed.failed, totals.failed, named.failed);
        add(&mut self.unnamed.skipped, totals.skipped, named.skipped);
    }

    fn merge(mut self, other: Self) -> Self {
        for (id, case) in other.cases {
            let id = self.add(&id, "", case.status);
            self.cases.insert(id, case);
        }
        self.reconcile(other.unnamed, TestCounts::default());
        Self { is_cut_short: self.is_cut_short || other.is_cut_short, ..self }
    }

    pub fn counts(&self) -> TestCounts {
        let whole = self.cases.iter().filter(|(id, _)| !id.contains(PART));
        whole.fold(self.unnamed, |counts, (_, case)| tally(counts, case.status))
    }

    pub fn failures(&self) -> impl Iterator<Item = (&String, &Case)> {
        self.cases.iter().filter(|(_, case)| case.is_failure())
    }

    /// Whether every test had its turn.
    pub fn is_whole(&self) -> bool {
        !self.is_cut_short && self.cases.values().all(|case| case.status != Status::Unloaded)
    }
}

fn tally(mut counts: TestCounts, status: Status) -> TestCounts {
    let count = match status {
        Status::Passed => &mut counts.passed,
        Status::Failed | Status::Unloaded => &mut counts.failed,
        Status::Skipped => &mut counts.skipped,
    };
    *count = count.saturating_add(1);
    counts
}

/// The counts in a line such as `3 passed; 1 failed`.
fn counts_in(line: &str) -> TestCounts {
    let words: Vec<&str> =
        line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let sum = |labels: &[&str]| {
        let pairs = words.windows(2).filter(|pair| labels.contains(&pair[1]));
        pairs.filter_map(|pair| pair[0].parse::<u32>().ok()).map(|number| number as usize).sum()
    };
    TestCounts {
        passed: sum(&["passed", "passing"]),
        failed: sum(&["failed", "failing", "error", "errors"]),
        skipped: sum(&["ignored", "skipped", "todo", "pending", "xfailed", "xpassed"]),
    }
}

#[cfg(test)]
mod tests;
