//! Asks a test command's runner to name each test, and leaves the rest of the command as it is.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use savant_common::Environment;
use savant_common::text::decode;

use super::{Report, Runner, files};
use crate::definitions::package_script;

/// Where Maven, Gradle and jest-junit write.
const USUAL_REPORTS: &[&str] = &["target/surefire-reports", "build/test-results/test", "junit.xml"];
const MAX_REPORT_BYTES: u64 = 64 << 20;
const QUIET: &[&str] = &["-q", "--quiet"];

/// A test that is likely to notice a fault in the change.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Likely {
    pub name: String,
    pub file: String,
}

/// How much of a run is needed.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Extent<'a> {
    Whole,
    /// One failure is enough. If any tests are named, a runner that can pick them runs only those.
    UntilFailure(&'a [Likely]),
    /// Each of these tests, and as few others as a runner that can pick them allows.
    Only(&'a [Likely]),
}

impl<'a> Extent<'a> {
    fn tests(self) -> impl Iterator<Item = &'a Likely> {
        if let Self::UntilFailure(tests) | Self::Only(tests) = self { tests } else { &[] }.iter()
    }

    /// Collecting the other files would take pytest longer than running these tests.
    fn pytest_files(self) -> String {
        let is_plain = |name: &&str| {
            name.ends_with(".py") && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        let names = self.tests().filter_map(|test| test.file.rsplit('/').next()).filter(is_plain);
        let names = names.collect::<Vec<_>>().join(" ");
        if names.is_empty() { names } else { format!("-o 'python_files={names}'") }
    }

    /// Of each name, a word that needs no escaping in a shell or a pattern.
    fn names(self) -> impl Iterator<Item = &'a str> {
        // A short word picks too many others to be quick.
        let shortest = if matches!(self, Self::Only(_)) { 1 } else { 4 };
        self.tests()
            .filter_map(|test| {
                test.name
                    .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .max_by_key(|word| word.len())
            })
            .filter(move |word| word.len() >= shortest)
    }

    fn filter(self, option: &str, or: &str) -> String {
        let names: Vec<&str> = self.names().collect();
        if names.is_empty() { String::new() } else { format!("{option}'{}' ", names.join(or)) }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Invocation {
    pub line: String,
    pub variables: Environment,
    /// Those that the command names, each of which must be heard from.
    runners: Vec<Runner>,
    /// How many of them take a choice of tests.
    choosy: usize,
    /// Something follows a runner that its failure keeps from running.
    has_sequel: bool,
    /// The stem of the report files that were asked for.
    report: PathBuf,
}

impl Invocation {
    /// `package` is the text of `package.json`.
    pub fn new(
        command: &str,
        package: &str,
        report: PathBuf,
        extent: Extent,
        environment: &Environment,
    ) -> Self {
        let quoted = |ending| {
            shlex::try_quote(&report.with_extension(ending).to_string_lossy())
                .map(String::from)
                .unwrap_or_default()
        };
        let (xml, json) = (quoted("xml"), quoted("json"));
        let mut own = Self { report, ..Self::default() };
        // Only what is outside quotation marks can be taken for a command.
        let plain = command
            .find(['"', '\'', '`', '('])
            .map_or(command.len(), |at| command[..at].rfind(' ').unwrap_or(0));
        let parts: Vec<&str> = command[..plain].split_inclusive(['|', '&', ';', '\n']).collect();
        for (index, part) in parts.iter().enumerate() {
            let body = part.trim_end_matches(['|', '&', ';', '\n']);
            let mut words: Vec<String> = body.split(' ').map(Into::into).collect();
            own.has_sequel |= !own.runners.is_empty()
                && !body.trim().is_empty()
                && !parts[..index]
                    .last()
                    .is_some_and(|before| before.ends_with('|') || before.ends_with(">&"));
            let is_whole = index + 1 < parts.len() || plain == command.len();
            own.instrument(&mut words, package, is_whole.then_some(&json), extent);
            own.line.extend([&words.join(" "), &part[body.len()..]]);
        }
        own.line += &command[plain..];
        // These reach their runners through make and scripts too.
        let options = environment.get("PYTEST_ADDOPTS").cloned().unwrap_or_default();
        let pace = match extent {
            Extent::Whole | Extent::Only(_) => "--continue-on-collection-errors",
            Extent::UntilFailure(_) => "-x",
        };
        let pace = format!("{pace} {}{}", extent.filter("-k ", " or "), extent.pytest_files());
        own.variables.insert("PYTEST_ADDOPTS".into(), format!("{options} {pace} --junitxml={xml}"));
        own.variables.insert("NEXTEST_STATUS_LEVEL".into(), "skip".into());
        own
    }

    /// Whether it keeps to the tests that were named.
    pub fn is_narrowed(&self) -> bool {
        self.choosy > 0 && self.choosy == self.runners.len()
    }

    /// Changes the words of one simple command. Jest's report is asked for at `json`.
    fn instrument(
        &mut self,
        words: &mut Vec<String>,
        package: &str,
        json: Option<&String>,
        extent: Extent,
    ) {
        let script = script_of(words).and_then(|name| package_script(package, name));
        let inner: Vec<String> = script
            .iter()
            .flat_map(|script| script.rsplit(['&', ';']).next())
            .flat_map(str::split_whitespace)
            .map(Into::into)
            .collect();
        let steps = script.iter().flat_map(|script| script.rsplit("&&").skip(1));
        self.has_sequel |= steps
            .map(|step| step.split(' ').map(Into::into).collect::<Vec<_>>())
            .any(|step| recognise(&step).is_some());
        let Some((runner, at)) = recognise(if script.is_some() { &inner } else { words }) else {
            return;
        };
        self.runners.push(runner);
        let has = |words: &[String], flag: &str| words.iter().any(|word| word.starts_with(flag));
        match runner {
            Runner::Jest => {
                let all = if script.is_some() { &inner } else { &*words };
                let (is_vitest, is_plain) = (
                    all[at].ends_with("vitest"),
                    !all.iter().chain(&*words).any(|word| {
                        word.contains(['|', '>', '#']) || word.starts_with("--outputFile")
                    }),
                );
                let Some(json) = json.filter(|_| is_plain) else { return };
                if script.is_some() && has(words, "npm") && !words.iter().any(|word| word == "--") {
                    words.push("--".into());
                }
                words.push(match is_vitest {
                    true => format!("--reporter=default --reporter=json --outputFile.json={json} "),
                    false => format!("--json --outputFile={json} "),
                });
                words.push(extent.filter("-t ", "|"));
                self.choosy += 1;
            }
            Runner::Pytest => self.choosy += 1,
            _ if script.is_some() => {}
            Runner::Cargo | Runner::Nextest | Runner::Unittest => {
                let flag = if runner == Runner::Unittest { "-v" } else { "--no-fail-fast" };
                let at = at + usize::from(words.get(at + 1).is_some_and(|next| next == "discover"));
                if !has(words, flag)
                    && !has(words, "--fail-fast")
                    && !has(words, "--max-fail")
                    && !matches!(extent, Extent::UntilFailure(_))
                {
                    words.insert(at + 1, flag.into());
                }
                if runner == Runner::Unittest {
                    words
                        .insert(at + 1, extent.names().map(|name| format!("-k {name} ")).collect());
                    self.choosy += 1;
                } else if json.is_some()
                    && extent.names().next().is_some()
                    && !words.iter().any(|word| word == "--" || word.contains('>'))
                {
                    words.extend(
                        ["--"].into_iter().chain(extent.names()).map(|word| format!("{word} ")),
                    );
                    self.choosy += 1;
                }
                words.retain(|word| !QUIET.contains(&word.as_str()));
            }
            Runner::Go if !has(words, "-json") => {
                self.choosy += usize::from(!has(words, "-run"));
                words.insert(at + 1, format!("-v {}", extent.filter("-run ", "|")))
            }
            Runner::Go => drop(self.runners.pop()),
            Runner::Node => {}
        }
    }

    /// What the run has to say. `None` if its runner is not one that is known. `folders` are
    /// the project's, as Savant can read it and as the run saw it.
    pub fn read(
        &self,
        output: Option<&str>,
        folders: [&Path; 2],
        declared: &[PathBuf],
        since: SystemTime,
    ) -> Option<Report> {
        let report = self.gather(output, folders, declared, since)?;
        let is_cut_short = report.is_cut_short || self.has_sequel && report.counts().failed > 0;
        Some(Report { is_cut_short, ..report })
    }

    fn gather(
        &self,
        output: Option<&str>,
        [files, root]: [&Path; 2],
        declared: &[PathBuf],
        since: SystemTime,
    ) -> Option<Report> {
        let own = |ending| {
            let path = self.report.with_extension(ending);
            let text = read_report(&path);
            let _ = fs::remove_file(path);
            text
        };
        let named = self
            .line
            .split([' ', '=', '"', '\''])
            .filter(|word| word.ends_with(".xml"))
            .map(Path::new);
        let places = USUAL_REPORTS
            .iter()
            .map(Path::new)
            .chain(named)
            .chain(declared.iter().map(PathBuf::as_path));
        let (pytest, jest) = (
            own("xml").map(|text| files::junit(&text)),
            own("json").map(|text| files::jest(&text, &root.to_string_lossy())),
        );
        let written = std::cell::LazyCell::new(|| {
            fresh_reports(places.map(|place| files.join(place)), since)
        });
        let printed = |runner: Runner| runner.read(output?, self.runners.contains(&Runner::Go));
        let report_of = |runner: Runner| match runner {
            Runner::Pytest if let Some(mut report) = pytest.clone() => {
                // Each of several runs writes over the report of the one before.
                let totals =
                    printed(runner).map(|summaries| summaries.counts()).unwrap_or_default();
                let is_repeated = self.line.matches("pytest").count() != 1;
                report.reconcile(
                    if is_repeated { totals } else { Default::default() },
                    report.counts(),
                );
                report.is_cut_short |= output.is_some_and(|output| {
                    output.contains("_pytest.outcomes.Exit") || output.contains("! stopping after")
                });
                Some(report)
            }
            Runner::Jest if jest.is_some() => jest.clone(),
            Runner::Pytest | Runner::Jest if self.runners == [runner] && written.is_some() => {
                written.clone()
            }
            _ => printed(runner),
        };
        let mut runners = self.runners.clone();
        runners.dedup();
        if runners.is_empty() {
            let by_output = || Runner::ALL.into_iter().filter_map(report_of).reduce(Report::merge);
            return written
                .clone()
                .or_else(by_output)
                .or_else(|| (!declared.is_empty()).then(files::damaged));
        }
        runners
            .into_iter()
            .map(|runner| {
                report_of(runner).or_else(|| written.clone()).unwrap_or_else(files::damaged)
            })
            .reduce(Report::merge)
    }

    /// `output` without the line for each passing test that was asked for.
    pub fn tidy(&self, output: &str) -> String {
        let is_added = |line: &str| {
            line.ends_with(" ... ok")
                || ["=== RUN ", "=== PAUSE ", "=== CONT ", "--- PASS: ", "PASS [", "SKIP ["]
                    .iter()
                    .any(|start| line.trim_start().starts_with(start))
                || self
                    .report
                    .file_name()
                    .is_some_and(|name| line.contains(&*name.to_string_lossy()))
        };
        output.split_inclusive('\n').filter(|line| !is_added(line.trim_end())).collect()
    }
}

/// The package script that these words run.
fn script_of(words: &[String]) -> Option<&str> {
    let mut words = words
        .iter()
        .map(String::as_str)
        .filter(|word| !word.is_empty() && !word.starts_with('-') && !word.contains('='));
    match (words.next()?, words.next()?) {
        ("npm" | "pnpm" | "yarn" | "bun", "run") => words.next(),
        ("npm" | "pnpm" | "yarn", name) => Some(name),
        _ => None,
    }
}

/// The runner that these words start, and the place of the last word that names it.
fn recognise(words: &[String]) -> Option<(Runner, usize)> {
    let names: Vec<(usize, &str)> = words
        .iter()
        .map(|word| word.rsplit('/').next().unwrap_or(word))
        .enumerate()
        .filter(|(_, word)| !word.is_empty() && !QUIET.contains(word) && !word.starts_with('+'))
        .collect();
    let is_aside = |word: &str| {
        ["install", "add", "echo", "which", "cd", "cat", "--no-run", "--version", "--help"]
            .contains(&word)
    };
    if names.iter().any(|(_, word)| is_aside(word)) {
        return None;
    }
    let before = std::iter::once("").chain(names.iter().map(|(_, word)| *word));
    before.zip(&names).find_map(|(before, &(at, word))| match (before, word) {
        ("cargo", "test") => Some((Runner::Cargo, at)),
        ("nextest", "run") => Some((Runner::Nextest, at)),
        ("go", "test") => Some((Runner::Go, at)),
        ("-m", "unittest") => Some((Runner::Unittest, at)),
        (_, "pytest" | "py.test") => Some((Runner::Pytest, at)),
        (_, "jest" | "vitest") | ("react-scripts", "test") => Some((Runner::Jest, at)),
        (_, "--test") if names.iter().any(|(_, word)| ["node", "tsx"].contains(word)) => {
            let is_usual = |word: &str| {
                word.strip_prefix("--test-reporter")
                    .is_none_or(|name| name == "=tap" || name == "=spec")
            };
            names.iter().all(|(_, word)| is_usual(word)).then_some((Runner::Node, at))
        }
        _ => None,
    })
}

fn read_report(path: &Path) -> Option<String> {
    let found = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    let bytes = if found.len() <= MAX_REPORT_BYTES { fs::read(path).ok()? } else { Vec::new() };
    Some(decode(&bytes).into_owned())
}

/// The JUnit files at or in `places` that were written `since`.
fn fresh_reports(places: impl Iterator<Item = PathBuf>, since: SystemTime) -> Option<Report> {
    let mut files: Vec<PathBuf> = places
        .flat_map(|place| {
            fs::read_dir(&place)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
                .chain([place])
        })
        .collect();
    files.retain(|file| {
        file.extension().is_some_and(|ending| ending == "xml")
            && file.metadata().and_then(|found| found.modified()).is_ok_and(|at| at >= since)
    });
    files.sort();
    files.dedup();
    let texts = files
        .iter()
        .filter_map(|file| read_report(file))
        .filter(|text| !text.contains("<coverage"));
    texts.map(|text| files::junit(&text)).reduce(Report::merge)
}
