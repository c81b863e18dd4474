//! The index on disk: one file, replaced whole, so that two processes can index at once.
//!
//! After a fixed prefix come a table of files, their filters, and their facts. Each part has a
//! checksum, and only the first two are read up front.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use savant_code_map::{READER_FINGERPRINT, Skip};
use serde::{Deserialize, Serialize};

/// The readers' fingerprint, the lengths of the table and of the filters, and their checksum.
const PREFIX_BYTES: usize = READER_FINGERPRINT.len() + 12;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub path: String,
    pub stamp: Option<u64>,
    pub hash: String,
    pub skipped: Option<Skip>,
    pub lines: u32,
    pub checksum: u32,
    pub filter: Range<usize>,
    pub facts: Range<usize>,
}

#[derive(Default)]
pub(super) struct Stored {
    /// Sorted by path.
    pub records: Vec<Record>,
    pub filters: Vec<u8>,
    facts: Facts,
}

enum Facts {
    /// From this offset on.
    OnDisk(File, u64),
    InMemory(Vec<u8>),
}

impl Default for Facts {
    fn default() -> Self {
        Self::InMemory(Vec::new())
    }
}

impl Stored {
    /// `None` if it is missing, damaged, or from a build that reads files differently.
    pub fn open(path: &Path) -> Option<Self> {
        let (file, mut prefix) = (File::open(path).ok()?, [0; PREFIX_BYTES]);
        file.read_exact_at(&mut prefix, 0).ok()?;
        let ([table, filters, checksum], []) =
            prefix.strip_prefix(READER_FINGERPRINT.as_bytes())?.as_chunks::<4>()
        else {
            return None;
        };
        let [table, filters] = [table, filters].map(|length| u32::from_le_bytes(*length) as usize);
        let facts_at = (PREFIX_BYTES + table + filters) as u64;
        let mut head = vec![
            0;
            Some(table + filters).filter(|_| file
                .metadata()
                .is_ok_and(|all| all.len() >= facts_at))?
        ];
        file.read_exact_at(&mut head, PREFIX_BYTES as u64)
            .ok()
            .filter(|()| crc32fast::hash(&head).to_le_bytes() == *checksum)?;
        let records = postcard::from_bytes(&head[..table]).ok()?;
        Some(Self { records, filters: head.split_off(table), facts: Facts::OnDisk(file, facts_at) })
    }

    /// `None` if they are damaged.
    pub fn facts(&self, record: &Record) -> Option<Vec<u8>> {
        let mut bytes = vec![0; record.facts.len()];
        match &self.facts {
            Facts::OnDisk(file, start) => {
                file.read_exact_at(&mut bytes, start + record.facts.start as u64).ok()?
            }
            Facts::InMemory(all) => bytes.copy_from_slice(&all[record.facts.clone()]),
        }
        (crc32fast::hash(&bytes) == record.checksum).then_some(bytes)
    }

    /// Each file's record, whose places and checksum are filled in here, with its filter and facts.
    pub fn assemble(files: Vec<(Record, Vec<u8>, Vec<u8>)>) -> Self {
        let (mut filters, mut all) =
            (Vec::new(), Vec::with_capacity(files.iter().map(|(.., facts)| facts.len()).sum()));
        let append = |to: &mut Vec<u8>, bytes: &[u8]| {
            to.extend(bytes);
            to.len() - bytes.len()..to.len()
        };
        let records = files.into_iter().map(|(record, filter, facts)| Record {
            checksum: crc32fast::hash(&facts),
            filter: append(&mut filters, &filter),
            facts: append(&mut all, &facts),
            ..record
        });
        Self { records: records.collect(), filters, facts: Facts::InMemory(all) }
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let Facts::InMemory(facts) = &self.facts else { return Ok(()) };
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let table = postcard::to_stdvec(&self.records).map_err(io::Error::other)?;
        let head = [table.as_slice(), &self.filters].concat();
        let numbers = [table.len() as u32, self.filters.len() as u32, crc32fast::hash(&head)]
            .map(u32::to_le_bytes);
        let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        [READER_FINGERPRINT.as_bytes(), numbers.as_flattened(), &head, facts]
            .iter()
            .try_for_each(|part| file.write_all(part))?;
        let file = file.into_inner()?;
        // Renaming over a file makes some file systems write the new one out first, and it is only a cache.
        let _ = fs::remove_file(path);
        file.persist(path).map(drop).map_err(|failure| failure.error)
    }
}
