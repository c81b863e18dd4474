//! Blobs and trees in git's format, stored once: here, or in the user's repository if it has them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use git2::{ObjectType, Odb, OdbLookupFlags, Oid, Repository};
use savant_common::TreeId;
use serde::{Deserialize, Serialize};

use super::SnapshotError;

pub(super) const FOLDER: u32 = 0o040000;
const FILE: u32 = 0o100000;
pub(super) const LINK: u32 = 0o120000;
pub(super) const SUBMODULE: u32 = 0o160000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Id([u8; 20]);

impl Id {
    pub(super) fn of(oid: Oid) -> Self {
        Self(oid.as_bytes().try_into().unwrap_or_default())
    }

    fn oid(self) -> Oid {
        Oid::from_bytes(&self.0).expect("an id has the length of an object id")
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.oid().fmt(f)
    }
}

impl From<Id> for TreeId {
    fn from(id: Id) -> Self {
        Self(id.to_string())
    }
}

impl TryFrom<&TreeId> for Id {
    type Error = SnapshotError;

    fn try_from(tree: &TreeId) -> Result<Self, Self::Error> {
        Ok(Self::of(tree.0.parse()?))
    }
}

/// One of git's two modes for a file, or its like for one that others cannot read.
pub(super) fn file_mode(permissions: u32) -> u32 {
    let public = if permissions & 0o100 == 0 { 0o644 } else { 0o755 };
    FILE | if permissions & 0o044 == 0 { public & 0o700 } else { public }
}

pub(super) fn git_mode(mode: u32) -> u32 {
    if mode == LINK { LINK } else { file_mode(mode | 0o044) }
}

pub(crate) fn blob_id(bytes: &[u8]) -> Id {
    hash(ObjectType::Blob, bytes)
}

fn hash(kind: ObjectType, bytes: &[u8]) -> Id {
    // Hashing fails only on a crafted SHA-1 collision, which then has no usable id.
    Oid::hash_object(kind, bytes).map(Id::of).unwrap_or_default()
}

/// One name in a tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub mode: u32,
    pub id: Id,
}

pub(super) type Tree = BTreeMap<Vec<u8>, Entry>;

pub(super) struct Objects {
    /// Reads both stores. It is never written through, since that would touch the user's files.
    all: Odb<'static>,
    folder: PathBuf,
    own: Mutex<Option<Repository>>,
}

impl Objects {
    pub fn open(folder: &Path, borrowed: Option<&Path>) -> Result<Self, SnapshotError> {
        if !folder.join("HEAD").exists() {
            // All that a bare repository needs, in an order that is safe beside another process.
            let create = || {
                fs::create_dir_all(folder.join("objects"))?;
                fs::create_dir_all(folder.join("refs"))?;
                fs::write(folder.join("HEAD"), "ref: refs/heads/main\n")
            };
            create().map_err(SnapshotError::at(folder))?;
        }
        let all = Odb::new()?;
        for objects in borrowed.into_iter().chain([folder.join("objects").as_path()]) {
            all.add_disk_alternate(&objects.to_string_lossy())?;
        }
        Ok(Self { all, folder: folder.to_owned(), own: Mutex::new(None) })
    }

    /// Reads from one more folder of git's from now on.
    pub fn borrow_from(&self, objects: &Path) -> Result<(), SnapshotError> {
        Ok(self.all.add_disk_alternate(&objects.to_string_lossy())?)
    }

    pub fn has(&self, id: Id) -> bool {
        self.all.exists(id.oid())
    }

    /// Whether the content is kept, without looking for packs that are newer than `self`.
    pub fn has_already(&self, id: Id) -> bool {
        self.all.exists_ext(id.oid(), OdbLookupFlags::NO_REFRESH)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<(), SnapshotError> {
        self.write(ObjectType::Blob, bytes)
    }

    pub fn write_tree<'a>(
        &self,
        entries: impl Iterator<Item = (&'a [u8], Entry)>,
    ) -> Result<Id, SnapshotError> {
        let mut entries: Vec<_> = entries.collect();
        // Git sorts a folder as if its name ended in a slash.
        let key = |&(name, entry): &(&'a [u8], Entry)| {
            name.iter().chain((entry.mode == FOLDER).then_some(&b'/'))
        };
        entries.sort_by(|a, b| key(a).cmp(key(b)));
        let mut bytes = Vec::new();
        for (name, Entry { mode, id }) in entries {
            bytes.extend([format!("{mode:o} ").as_bytes(), name, b"\0", &id.0].concat());
        }
        let id = hash(ObjectType::Tree, &bytes);
        if !self.has_already(id) {
            self.write(ObjectType::Tree, &bytes)?;
        }
        Ok(id)
    }

    fn write(&self, kind: ObjectType, bytes: &[u8]) -> Result<(), SnapshotError> {
        let mut own = self.own.lock().unwrap_or_else(PoisonError::into_inner);
        let repository = match own.take() {
            Some(repository) => repository,
            None => Repository::open_bare(&self.folder)?,
        };
        own.insert(repository).odb()?.write(kind, bytes)?;
        Ok(())
    }

    /// Copies an object here, if it is only in the user's repository.
    pub fn adopt(&self, id: Id) -> Result<(), SnapshotError> {
        self.all.read(id.oid()).map_or(Ok(()), |object| self.write(object.kind(), object.data()))
    }

    /// `None` if the content was not kept.
    pub fn read_blob(&self, id: Id) -> Option<Vec<u8>> {
        self.all.read(id.oid()).ok().map(|object| object.data().to_vec())
    }

    pub fn size(&self, id: Id) -> Option<u64> {
        self.all.read_header(id.oid()).ok().map(|(size, _)| size as u64)
    }

    pub fn read_tree(&self, id: Id) -> Result<Tree, SnapshotError> {
        let object = self.all.read(id.oid())?;
        parse_tree(object.data()).ok_or_else(|| SnapshotError::Store(format!("{id} is damaged")))
    }
}

fn parse_tree(mut bytes: &[u8]) -> Option<Tree> {
    let mut tree = Tree::new();
    while !bytes.is_empty() {
        let (head, rest) = bytes.split_at(bytes.iter().position(|byte| *byte == 0)?);
        let (mode, name) = head.split_at(head.iter().position(|byte| *byte == b' ')?);
        let (id, rest) = rest[1..].split_first_chunk()?;
        let mode = u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?;
        tree.insert(name[1..].to_vec(), Entry { mode, id: Id(*id) });
        bytes = rest;
    }
    Some(tree)
}
