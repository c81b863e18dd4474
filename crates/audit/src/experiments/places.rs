//! Finds where a test that a runner named is written.

use std::cmp::Reverse;
use std::sync::OnceLock;

use savant_code_map::{is_test_path, language_of};
use savant_common::text::decode;

use crate::Subject;
use crate::results::Case;
use crate::suite::Comparison;
use crate::syntax::words;

const MAX_SEARCHED: usize = 200;

pub(super) struct Places<'a> {
    subject: &'a Subject<'a>,
    tests: &'a Comparison<'a>,
    paths: OnceLock<Vec<String>>,
}

impl<'a> Places<'a> {
    pub fn new(subject: &'a Subject<'a>, tests: &'a Comparison<'a>) -> Self {
        Self { subject, tests, paths: OnceLock::new() }
    }

    /// The files that tests may be written in.
    pub fn test_files(&self) -> Vec<&String> {
        let Subject { snapshots, tree, .. } = self.subject;
        let all = self.paths.get_or_init(|| snapshots.paths(tree).unwrap_or_default());
        all.iter()
            .filter(|path| {
                language_of(path).is_some() && is_test_path(path) || path.ends_with(".rs")
            })
            .collect()
    }

    /// Its file and line, or `.` if it cannot be found.
    pub fn of(&self, id: &str, case: &Case) -> (String, u32) {
        let (Subject { snapshots, tree, .. }, mut paths) = (self.subject, self.test_files());
        let likeness =
            |path: &str| words(path).filter(|part| words(id).any(|word| word == *part)).count();
        paths.sort_by_cached_key(|path| Reverse((id.contains(path.as_str()), likeness(path))));
        let declares = |line: &str| {
            line.match_indices(&case.name)
                .any(|(at, name)| line[at + name.len()..].starts_with(['(', '"', '\'', '`']))
        };
        let found = paths.into_iter().take(MAX_SEARCHED).find_map(|path| {
            let line = decode(&snapshots.read(tree, path)?).lines().position(declares);
            Some((
                path.clone(),
                line.or((id.contains(path.as_str()) || id.replace('.', "/") + ".py" == *path)
                    .then_some(0))? as u32
                    + 1,
            ))
        });
        let mut removed =
            self.tests.old.iter().filter(|unit| unit.is_test() && unit.name == case.name);
        found
            .or_else(|| removed.next().map(|unit| (unit.side.path.clone(), unit.piece.line())))
            .unwrap_or((".".into(), 1))
    }
}
