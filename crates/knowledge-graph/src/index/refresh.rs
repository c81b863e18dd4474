//! Brings one file's part of the index up to date, doing as little as its stamp and content allow.

use std::path::Path;

use savant_code_map::{MAX_FILE_BYTES, Skip};
use savant_workspace::{Listed, content_hash, read_regular};

use super::names;
use super::stored::{Record, Stored};

/// A file's record, filter and facts, and whether it had to be parsed for them.
pub(super) fn refresh(
    root: &Path,
    file: &Listed,
    content: Option<&[u8]>,
    old: &Stored,
) -> ((Record, Vec<u8>, Vec<u8>), bool) {
    let known = old
        .records
        .binary_search_by(|record| record.path.cmp(&file.path))
        .ok()
        .map(|place| &old.records[place]);
    let reuse = |record: &Record| {
        let facts = old.facts(record)?;
        Some((
            (
                Record { stamp: file.stamp, ..record.clone() },
                old.filters[record.filter.clone()].to_vec(),
                facts,
            ),
            false,
        ))
    };
    if let Some(kept) =
        known.filter(|record| file.stamp.is_some() && record.stamp == file.stamp).and_then(reuse)
    {
        return kept;
    }
    let path = root.join(&file.path);
    let bytes = match path.metadata() {
        _ if let Some(content) = content => Ok(content.to_vec()),
        _ if file.is_link => Err(Skip::Link),
        Ok(found) if found.len() > MAX_FILE_BYTES as u64 => Err(Skip::Huge),
        _ => read_regular(&path).map_err(|_| Skip::Unreadable),
    };
    let hash = bytes.as_deref().map(content_hash).unwrap_or_default();
    if let Some(kept) = known.filter(|record| bytes.is_ok() && record.hash == hash).and_then(reuse)
    {
        return kept;
    }
    let facts = bytes.and_then(|bytes| savant_code_map::read(&file.path, &bytes));
    let (skipped, lines) = (
        facts.as_ref().err().copied(),
        facts.as_ref().map_or(0, |facts| facts.symbols[0].last_line),
    );
    let record = Record {
        path: file.path.clone(),
        stamp: file.stamp,
        hash,
        skipped,
        lines,
        checksum: 0,
        filter: 0..0,
        facts: 0..0,
    };
    let (filter, facts) = facts
        .map(|facts| (names::filter(&facts), postcard::to_stdvec(&facts).unwrap_or_default()))
        .unwrap_or_default();
    ((record, filter, facts), skipped.is_none())
}
