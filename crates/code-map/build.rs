//! Fingerprints the readers, so that facts kept by a build that read files differently are not used.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{fs, io};

fn main() -> io::Result<()> {
    let (mut pending, mut hasher) =
        (vec![PathBuf::from("src"), "Cargo.toml".into()], DefaultHasher::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
            pending.sort();
        } else {
            fs::read(path)?.hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=READER_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}
