//! Real folders of source files, indexed and queried.

mod freshness;
mod queries;
mod resolution;

use std::fs;
use std::path::PathBuf;

use savant_knowledge_graph::{Index, Query};
use savant_workspace::Secrets;
use tempfile::TempDir;

struct Project {
    folder: TempDir,
    home: TempDir,
}

impl Project {
    /// `files` is each file's text under a line such as `--- src/lib.rs`.
    fn new(files: &str) -> Self {
        let project = Self { folder: TempDir::new().unwrap(), home: TempDir::new().unwrap() };
        split(files).for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn index(&self) -> Index {
        self.index_in(&self.home)
    }

    fn index_in(&self, home: &TempDir) -> Index {
        let root = self.folder.path().canonicalize().unwrap();
        let secrets =
            Secrets::new(vec![root.clone()], vec![], vec![], home.path(), &Default::default());
        Index::open(&root, home.path(), secrets.unwrap().into()).unwrap()
    }

    fn ask(&self, query: Query) -> String {
        self.index()
            .answer(&query)
            .map_or_else(|error| error.to_string(), |answer| answer.to_string())
    }
}

fn split(files: &str) -> impl Iterator<Item = (&str, &str)> {
    files.split("\n--- ").filter_map(|file| file.split_once('\n'))
}
