//! Differences between snapshots. Folders that are the same on both sides are never opened.

use std::collections::BTreeSet;
use std::time::Duration;

use savant_common::text::clip;
use savant_common::{ChangeKind, FileChange};
use similar::{DiffTag, TextDiff};

use super::SnapshotError;
use super::objects::{Entry, FOLDER, Id, Objects, Tree};
use crate::TextFile;

const MAX_FILE_DIFF_BYTES: usize = 64 << 10;
const MAX_DIFF_BYTES: usize = 1 << 20;

/// A path, and what each of two trees has there.
pub(super) type Difference = (Vec<u8>, [Option<Entry>; 2]);

pub(super) fn changes(
    objects: &Objects,
    old: Id,
    new: Id,
) -> Result<Vec<FileChange>, SnapshotError> {
    let mut room = MAX_DIFF_BYTES;
    let described = differing(objects, old, new)?.into_iter().map(|(path, sides)| {
        let contents = sides.map(|side| side.map(|entry| objects.read_blob(entry.id)));
        let mut change = describe(String::from_utf8_lossy(&path).into(), contents);
        if change.diff.len() > room {
            change.diff = "(not shown: the whole change is too large)".into();
        }
        room = room.saturating_sub(change.diff.len());
        change
    });
    Ok(described.collect())
}

pub(super) fn differing(
    objects: &Objects,
    old: Id,
    new: Id,
) -> Result<Vec<Difference>, SnapshotError> {
    let mut files = Vec::new();
    collect(objects, b"", [Some(old), Some(new)], &mut files).map(|()| files)
}

fn collect(
    objects: &Objects,
    prefix: &[u8],
    folders: [Option<Id>; 2],
    files: &mut Vec<Difference>,
) -> Result<(), SnapshotError> {
    if folders[0] == folders[1] {
        return Ok(());
    }
    for (name, sides) in side_by_side(objects, folders)?.filter(|(_, [old, new])| old != new) {
        let as_files = sides.map(|entry| entry.filter(|entry| entry.mode != FOLDER));
        collect(objects, &[prefix, &name, b"/"].concat(), sides.map(as_folder), files)?;
        if as_files[0] != as_files[1] {
            files.push(([prefix, &name].concat(), as_files));
        }
    }
    Ok(())
}

/// Copies into our own store all that is needed to go from either tree to the other.
pub(super) fn adopt(objects: &Objects, folders: [Option<Id>; 2]) -> Result<(), SnapshotError> {
    folders.into_iter().flatten().try_for_each(|id| objects.adopt(id))?;
    for (_, sides) in side_by_side(objects, folders)?.filter(|(_, [old, new])| old != new) {
        sides
            .iter()
            .flatten()
            .filter(|entry| entry.mode != FOLDER)
            .try_for_each(|entry| objects.adopt(entry.id))?;
        adopt(objects, sides.map(as_folder))?;
    }
    Ok(())
}

/// `folder` with each entry at its path, or with nothing there. The paths are sorted.
pub(super) fn with_entries(
    objects: &Objects,
    folder: Option<Id>,
    entries: &[(&[u8], Option<Entry>)],
) -> Result<Id, SnapshotError> {
    fn split(path: &[u8]) -> (&[u8], Option<&[u8]>) {
        let mut parts = path.splitn(2, |byte| *byte == b'/');
        (parts.next().unwrap_or_default(), parts.next())
    }
    let mut tree = folder.map_or(Ok(Tree::new()), |id| objects.read_tree(id))?;
    let same_folder = |(a, _): &(&[u8], _), (b, _): &(&[u8], _)| {
        let ((a, a_rest), (b, b_rest)) = (split(a), split(b));
        a == b && a_rest.is_some() && b_rest.is_some()
    };
    for group in entries.chunk_by(same_folder) {
        let (name, inner) = split(group[0].0);
        let old = tree.remove(name);
        // Removing a file must spare a folder of the same name, and the other way round.
        let entry = match inner {
            None => group[0].1.or(old.filter(|old| old.mode == FOLDER)),
            Some(_) => {
                let inner: Vec<_> =
                    group.iter().map(|(path, entry)| (&path[name.len() + 1..], *entry)).collect();
                let id = with_entries(objects, as_folder(old), &inner)?;
                let is_empty = id == objects.write_tree(std::iter::empty())?;
                if is_empty {
                    old.filter(|old| old.mode != FOLDER)
                } else {
                    Some(Entry { mode: FOLDER, id })
                }
            }
        };
        tree.extend(entry.map(|entry| (name.to_vec(), entry)));
    }
    objects.write_tree(tree.iter().map(|(name, entry)| (name.as_slice(), *entry)))
}

/// `base` with each difference between `old` and `new` at a place where `base` equals `old`.
pub(super) fn carry_over(objects: &Objects, folders: [Option<Id>; 3]) -> Result<Id, SnapshotError> {
    let empty = objects.write_tree(std::iter::empty())?;
    let mut merged = Tree::new();
    for (name, sides @ [base, old, new]) in side_by_side(objects, folders)? {
        let all_folders = sides.iter().flatten().all(|entry| entry.mode == FOLDER);
        let entry = if base == old {
            new
        } else if old != new && all_folders {
            let id = carry_over(objects, sides.map(as_folder))?;
            (id != empty).then_some(Entry { mode: FOLDER, id })
        } else {
            base
        };
        merged.extend(entry.map(|entry| (name, entry)));
    }
    objects.write_tree(merged.iter().map(|(name, entry)| (name.as_slice(), *entry)))
}

fn as_folder(entry: Option<Entry>) -> Option<Id> {
    entry.filter(|entry| entry.mode == FOLDER).map(|entry| entry.id)
}

/// Each name in any of the folders, with what each folder has under it.
fn side_by_side<const N: usize>(
    objects: &Objects,
    folders: [Option<Id>; N],
) -> Result<impl Iterator<Item = (Vec<u8>, [Option<Entry>; N])>, SnapshotError> {
    let read = folders.iter().map(|id| id.map_or(Ok(Tree::new()), |id| objects.read_tree(id)));
    let trees = read.collect::<Result<Vec<_>, _>>()?;
    let names: BTreeSet<Vec<u8>> = trees.iter().flat_map(Tree::keys).cloned().collect();
    Ok(names.into_iter().map(move |name| {
        let sides = std::array::from_fn(|side| trees[side].get(&name).copied());
        (name, sides)
    }))
}

/// Each side is a file or none, and a file has its content if that was kept.
pub(super) fn describe(path: String, sides: [Option<Option<Vec<u8>>>; 2]) -> FileChange {
    let change = file_change(path, sides);
    FileChange { diff: clip(&change.diff, MAX_FILE_DIFF_BYTES).into_owned(), ..change }
}

/// The whole diff between two sides of a file. Each may be absent, or have had no content kept.
pub fn file_change(path: String, sides: [Option<Option<Vec<u8>>>; 2]) -> FileChange {
    let kind = match sides {
        [None, _] => ChangeKind::Added,
        [_, None] => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    };
    let mut change =
        FileChange { path, kind, added_lines: 0, removed_lines: 0, diff: String::new() };
    let contents = sides.map(|side| side.unwrap_or(Some(Vec::new())));
    let [Some(old), Some(new)] = contents else {
        return FileChange { diff: "(not shown: the content was not kept)".into(), ..change };
    };
    let (Some(old_file), Some(new_file)) = (TextFile::decode(&old), TextFile::decode(&new)) else {
        return FileChange { diff: "(a binary file)".into(), ..change };
    };
    let diff = TextDiff::configure()
        .timeout(Duration::from_millis(500))
        .diff_lines(old_file.text(), new_file.text());
    for op in diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal) {
        change.added_lines += op.new_range().len();
        change.removed_lines += op.old_range().len();
    }
    change.diff = match diff.unified_diff().to_string() {
        hunks if !hunks.is_empty() => hunks,
        _ if kind != ChangeKind::Modified => "(an empty file)".into(),
        _ if old == new => "(only the mode changed)".into(),
        _ => "(only line ends or the encoding changed)".into(),
    };
    change
}
