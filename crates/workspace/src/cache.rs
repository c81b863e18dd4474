//! Files that only save time. One that cannot be read or written is done without.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::content_hash;

/// Reading fewer files or folders than this again costs less than writing a cache.
pub(crate) const WORTH_SAVING: u64 = 300;

pub struct Cache(PathBuf);

impl Cache {
    /// `format` names what it holds about the folder `root`, and the version of its layout.
    pub fn new(home: &Path, format: &str, root: &Path) -> Self {
        Self(
            home.join("caches")
                .join(format)
                .join(content_hash(root.as_os_str().as_encoded_bytes())),
        )
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&fs::read(&self.0).ok()?).ok()
    }

    pub fn save(&self, value: &impl Serialize) {
        let write = |folder: &Path| -> io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&postcard::to_stdvec(value).map_err(io::Error::other)?)?;
            file.persist(&self.0).map(drop).map_err(|failure| failure.error)
        };
        let _ = self.0.parent().map(write);
    }
}
