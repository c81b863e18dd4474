mod edits;
mod snapshots;

use std::fs;
use std::path::{Path, PathBuf};

/// A project folder, with room beside it.
struct Scratch {
    _parent: tempfile::TempDir,
    root: PathBuf,
}

impl Scratch {
    fn new(files: &[(&str, &[u8])]) -> Self {
        let parent = tempfile::tempdir().unwrap();
        let root = parent.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let scratch = Self { _parent: parent, root };
        files.iter().for_each(|(name, bytes)| scratch.write(name, bytes));
        scratch
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn bytes(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.root.join(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    fn shell(&self, line: &str) -> String {
        let output = std::process::Command::new("sh")
            .args(["-ec", line])
            .current_dir(&self.root)
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("EMAIL", "test@localhost")])
            .envs([("GIT_AUTHOR_NAME", "test"), ("GIT_COMMITTER_NAME", "test")])
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}
