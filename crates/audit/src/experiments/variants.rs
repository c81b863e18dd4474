//! Trees that take their tests from one side of the change and their source from the other.

use std::collections::BTreeMap;

use savant_code_map::is_test_path;
use savant_common::TreeId;

use crate::change::{Change, File, Side};
use crate::reading::settings::governs_checks;
use crate::{AuditError, Check, Subject};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tests {
    /// With their fixtures and the runners' settings, on the new source.
    Old,
    /// On the old source.
    New,
}

/// Whether the whole file belongs with the tests.
pub(super) fn is_for_tests(file: &File, checks: &[Check]) -> bool {
    is_test_path(&file.path) || governs_checks(file, checks)
}

pub(super) fn mixed(
    subject: &Subject,
    change: &Change,
    checks: &[Check],
    which: Tests,
) -> Result<TreeId, AuditError> {
    let mut files = BTreeMap::new();
    for file in &change.files {
        let [tests, source] =
            if which == Tests::Old { [&file.old, &file.new] } else { [&file.new, &file.old] }
                .map(Option::as_ref);
        let has_inline_tests = file.sides().any(|side| !inline_tests(side).is_empty());
        let content = match source {
            _ if is_for_tests(file, checks) => tests.map(|side| side.bytes.clone()),
            Some(source) if has_inline_tests => Some(grafted(source, tests)),
            _ => source.map(|side| side.bytes.clone()),
        };
        files.insert(file.path.as_str(), content);
    }
    Ok(subject.snapshots.with_files(&subject.tree, &files, &subject.base)?)
}

/// The text of each item that Rust builds only for tests, with its attributes, and its place.
fn inline_tests(side: &Side) -> Vec<(std::ops::Range<usize>, &str)> {
    let items = side.items().filter(|(_, is_test)| *is_test).map(|(item, _)| {
        item.attributes().first().unwrap_or(&item).bytes().start.min(item.bytes().start)
            ..item.bytes().end
    });
    items.filter_map(|bytes| Some((bytes.clone(), &side.outline()?.text()[bytes]))).collect()
}

/// `source` with the inline tests of `donor` in place of its own.
fn grafted(source: &Side, donor: Option<&Side>) -> Vec<u8> {
    let (own, given) = (inline_tests(source), donor.map(inline_tests).unwrap_or_default());
    let Some(outline) = source
        .outline()
        .filter(|_| own.iter().map(|(_, text)| text).ne(given.iter().map(|(_, text)| text)))
    else {
        return source.bytes.clone();
    };
    let mut text = outline.text().to_owned();
    own.into_iter().rev().for_each(|(bytes, _)| text.replace_range(bytes, ""));
    given.into_iter().fold(text, |text, (_, item)| text + "\n" + item + "\n").into_bytes()
}
