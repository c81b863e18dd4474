//! Finds where a test that a runner named is written.

use std::sync::OnceLock;

use savant_code_map::{is_test_path, language_of};
use savant_common::text::decode;

use crate::Subject;
use crate::change::module_name;
use crate::results::Case;
use crate::suite::{Comparison, Purpose};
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

    /// Its file and line, or `.` if it cannot be found.
    pub fn of(&self, id: &str, case: &Case) -> (String, u32) {
        let Subject { snapshots, tree, .. } = self.subject;
        let mut units = self.tests.new.iter().chain(&self.tests.old);
        if let Some(unit) =
            units.find(|unit| unit.purpose == Purpose::Test && unit.name == case.name)
        {
            return (unit.side.path.clone(), unit.piece.line());
        }
        let all = self.paths.get_or_init(|| snapshots.paths(tree).unwrap_or_default());
        let mut paths: Vec<&String> = all
            .iter()
            .filter(|path| {
                language_of(path).is_some() && is_test_path(path) || path.ends_with(".rs")
            })
            .collect();
        paths.sort_by_key(|path| {
            (!id.contains(path.as_str()), !words(id).any(|word| word == module_name(path)))
        });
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
        found.unwrap_or((".".into(), 1))
    }
}
