//! Lists and searches the files that the project does not ignore.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use globset::{GlobBuilder, GlobMatcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::{WalkBuilder, WalkState};
use savant_common::text::clip;

use crate::Secrets;
use crate::generated::{has_generated_name, is_marked_generated};

const MAX_LINE_BYTES: usize = 300;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("the glob is not valid: {0}")]
    Glob(String),
    #[error("the pattern is not a valid regular expression: {0}")]
    Pattern(String),
}

/// A part of the workspace.
pub struct Scope {
    secrets: Arc<Secrets>,
    root: PathBuf,
    start: PathBuf,
    glob: Option<GlobMatcher>,
}

#[derive(Debug, Clone)]
pub struct Query<'a> {
    pub pattern: &'a str,
    pub ignore_case: bool,
    pub context_lines: usize,
    /// Matches past this many, in path order, are counted but not kept.
    pub max_matches: usize,
}

#[derive(Debug, Default, PartialEq)]
pub struct FileMatches {
    pub path: String,
    pub lines: Vec<FoundLine>,
    pub count: usize,
}

#[derive(Debug, PartialEq)]
pub struct FoundLine {
    pub number: u64,
    pub text: String,
    pub is_match: bool,
}

impl Scope {
    /// The file or folder `start`. A glob with no slash matches names at any depth.
    pub fn new(
        root: &Path,
        start: PathBuf,
        glob: Option<&str>,
        secrets: Arc<Secrets>,
    ) -> Result<Self, SearchError> {
        let compile = |glob: &str| {
            let glob = glob.trim_start_matches("./");
            let glob = if glob.contains('/') { glob.to_owned() } else { format!("**/{glob}") };
            let built = GlobBuilder::new(&glob).literal_separator(true).build();
            built.map(|glob| glob.compile_matcher()).map_err(|e| SearchError::Glob(e.to_string()))
        };
        Ok(Self { secrets, root: root.to_owned(), start, glob: glob.map(compile).transpose()? })
    }

    /// Paths relative to the workspace, sorted.
    pub fn files(&self) -> Vec<String> {
        let files = Mutex::new(Vec::new());
        self.visit(|| {
            |_: &Path, name: String, _| {
                files.lock().unwrap_or_else(PoisonError::into_inner).push(name)
            }
        });
        let mut files = files.into_inner().unwrap_or_else(PoisonError::into_inner);
        files.sort_unstable();
        files
    }

    /// The files that match, sorted by path.
    pub fn search(&self, query: &Query) -> Result<Vec<FileMatches>, SearchError> {
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(query.ignore_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(query.pattern)
            .map_err(|error| SearchError::Pattern(error.to_string()))?;
        let found = Mutex::new(Results::default());
        self.visit(|| {
            let mut searcher = SearcherBuilder::new()
                .binary_detection(BinaryDetection::quit(0))
                .before_context(query.context_lines)
                .after_context(query.context_lines)
                .build();
            let (matcher, found): (RegexMatcher, _) = (matcher.clone(), &found);
            move |path: &Path, name: String, is_link: bool| {
                let file = FileMatches { path: name, ..FileMatches::default() };
                let mut sink = Collector { file, max_matches: query.max_matches };
                // A link may lead outside; what it leads to inside is searched anyway.
                if !is_link
                    && searcher.search_path(&matcher, path, &mut sink).is_ok()
                    && sink.file.count > 0
                {
                    found
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .add(sink.file, query.max_matches);
                }
            }
        });
        let mut found = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        found.trim(query.max_matches);
        Ok(found.files)
    }

    /// Calls a visitor, one for each thread, with a file's path, its name, and whether it is a link.
    fn visit<V: FnMut(&Path, String, bool) + Send>(&self, visitor: impl Fn() -> V) {
        let secrets = self.secrets.clone();
        let walk = WalkBuilder::new(&self.start)
            .hidden(false)
            .require_git(false)
            // Outside a repository of its own, a project owes nothing to the folders above it.
            .parents(self.start != self.root)
            .filter_entry(move |entry| {
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                let generated = has_generated_name(entry.path())
                    || is_folder && is_marked_generated(entry.path());
                entry.file_name() != ".git"
                    && !generated
                    && !secrets.includes(entry.path(), is_folder, entry.ino())
            })
            .build_parallel();
        walk.run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                if let Ok(entry) = entry
                    && entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink())
                {
                    let path = entry.path();
                    let [name, below] = [&self.root, &self.start]
                        .map(|base| path.strip_prefix(base).unwrap_or(path));
                    if self
                        .glob
                        .as_ref()
                        .is_none_or(|glob| glob.is_match(name) || glob.is_match(below))
                    {
                        visit(path, name.display().to_string(), entry.path_is_symlink());
                    }
                }
                WalkState::Continue
            })
        });
    }
}

/// Keeps memory bounded when nearly everything matches.
#[derive(Default)]
struct Results {
    files: Vec<FileMatches>,
    lines_since_trim: usize,
}

impl Results {
    fn add(&mut self, file: FileMatches, max_matches: usize) {
        self.lines_since_trim += file.lines.len();
        self.files.push(file);
        if self.lines_since_trim > 50_000 {
            self.trim(max_matches);
        }
    }

    fn trim(&mut self, max_matches: usize) {
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        let mut matches = 0;
        for file in &mut self.files {
            if matches >= max_matches {
                file.lines = Vec::new();
            }
            matches += file.count;
        }
        self.lines_since_trim = 0;
    }
}

struct Collector {
    file: FileMatches,
    max_matches: usize,
}

impl Collector {
    fn keep(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> std::io::Result<bool> {
        self.file.count += usize::from(is_match);
        if self.file.count <= self.max_matches {
            let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_LINE_BYTES + 4)]);
            let text = clip(start.trim_end(), MAX_LINE_BYTES).into_owned();
            self.file.lines.push(FoundLine { number: number.unwrap_or(0), text, is_match });
        }
        Ok(true)
    }
}

impl Sink for Collector {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> std::io::Result<bool> {
        self.keep(line.line_number(), line.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> std::io::Result<bool> {
        self.keep(line.line_number(), line.bytes(), false)
    }
}
