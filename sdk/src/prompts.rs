//! Help with writing a prompt: earlier ones, saved ones, and the files that one can mention.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use savant_common::text::{decode, front_matter, headline};
use savant_workspace::content_hash;
use savant_workspace::search::Scope;
use serde::{Deserialize, Serialize};

use crate::roles::{markdown_files, read_markdown};
use crate::{Error, SavantClient};

const VERSION: u32 = 1;
/// How far back the history is read, and the most that one entry may take.
const HISTORY_BYTES: u64 = 2 << 20;
const MAX_ENTRY_BYTES: usize = 256 << 10;
const PLACEHOLDER: &str = "$ARGUMENTS";

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    text: String,
}

/// A prompt in a Markdown file, which is called by the file's name.
#[derive(Debug, Clone, PartialEq)]
pub struct SavedPrompt {
    pub name: String,
    pub description: String,
    text: String,
}

#[derive(Default, Deserialize)]
struct Heading {
    description: Option<String>,
}

impl SavedPrompt {
    fn read(path: &Path) -> Result<Self, String> {
        let whole = read_markdown(path)?.replace("\r\n", "\n");
        let (heading, text) = front_matter(&whole).unwrap_or(("", &whole));
        let heading: Option<Heading> =
            serde_yaml::from_str(heading).map_err(|error| error.to_string())?;
        let description = heading.unwrap_or_default().description;
        if text.trim().is_empty() {
            return Err("it holds no prompt".into());
        }
        Ok(Self {
            name: path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase(),
            description: headline(description.as_deref().unwrap_or(text), 100).into(),
            text: text.trim().into(),
        })
    }

    /// With `words` in place of `$ARGUMENTS`, or else at the end.
    pub fn with(&self, words: &str) -> String {
        match self.text.contains(PLACEHOLDER) {
            true => self.text.replace(PLACEHOLDER, words),
            false => format!("{}\n\n{words}", self.text).trim_end().into(),
        }
    }
}

impl SavantClient {
    /// The user's own, the project's and one for each skill, and a sentence on each file that gave none.
    pub fn saved_prompts(&self) -> (Vec<SavedPrompt>, Vec<String>) {
        let (mut prompts, mut problems) = (Vec::<SavedPrompt>::new(), Vec::new());
        let own = markdown_files(&self.home.join("commands"), true);
        for path in
            own.into_iter().chain(markdown_files(&self.root.join(".agents/commands"), false))
        {
            match SavedPrompt::read(&path) {
                Ok(prompt) if prompts.iter().any(|earlier| earlier.name == prompt.name) => {}
                Ok(prompt) => prompts.push(prompt),
                Err(why) => problems.push(format!("{} is left out: {why}.", path.display())),
            }
        }
        let catalog = self.library().catalog();
        for skill in
            catalog.skills().filter(|skill| skill.scope != savant_learning::skills::Scope::Shipped)
        {
            let (name, description) =
                (skill.name.to_string(), headline(skill.description(), 100).into());
            if prompts.iter().all(|earlier| earlier.name != name) {
                prompts.push(SavedPrompt {
                    text: format!("Load the skill {name}, and follow it."),
                    name,
                    description,
                });
            }
        }
        (prompts, problems)
    }

    /// What the operator has entered in this project, oldest first.
    pub fn past_prompts(&self) -> Vec<String> {
        let mut bytes = Vec::new();
        let _ = File::open(self.history_file()).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(HISTORY_BYTES)))?;
            file.read_to_end(&mut bytes)
        });
        let text = decode(&bytes);
        let entries = text.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
        let mut texts: Vec<_> =
            entries.filter(|entry| entry.version == VERSION).map(|entry| entry.text).collect();
        texts.dedup();
        texts
    }

    /// Adds to [`Self::past_prompts`], without the secrets that `text` holds. Finding those may take
    /// a walk through the project.
    pub fn remember_prompt(&self, text: &str) -> Result<(), Error> {
        if text.len() > MAX_ENTRY_BYTES {
            return Ok(());
        }
        let path = self.history_file();
        let entry =
            Entry { version: VERSION, text: self.redactor_with_secrets()?.redact(text).into() };
        let append = || -> io::Result<()> {
            fs::create_dir_all(path.parent().unwrap_or(&self.home))?;
            let mut file = File::options().append(true).create(true).mode(0o600).open(&path)?;
            file.write_all((serde_json::to_string(&entry)? + "\n").as_bytes())
        };
        append().map_err(Error::at(&path))
    }

    /// Those that are neither ignored nor secret, relative to the project.
    pub fn files(&self) -> Result<Vec<String>, Error> {
        let scope = Scope::new(&self.root, self.root.clone(), None, self.project_secrets()?);
        Ok(scope.map(|scope| scope.files()).unwrap_or_default())
    }

    fn history_file(&self) -> PathBuf {
        let project = content_hash(self.root.as_os_str().as_encoded_bytes());
        self.home.join("history").join(project + ".jsonl")
    }
}
