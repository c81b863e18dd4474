//! Runs one check in the sandbox.

use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use savant_code_map::Name;
use savant_common::settings::PROJECT_FILE;
use savant_common::text::decode;
use savant_common::{CheckKind, CheckStatus, Environment, Evidence, TreeId};
use savant_sandbox::{Access, Ending, Job, Lack, Monitor, Sandbox, Scratch};
use tokio_util::sync::CancellationToken;

use crate::results::{Extent, Invocation, Report};
use crate::syntax::contains_any;
use crate::{Check, Selection};

/// Where and how checks run.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub sandbox: &'a Sandbox,
    pub root: &'a Path,
    pub access: &'a Access,
    pub environment: &'a Environment,
    /// JUnit XML files that the test command writes, or folders of them.
    pub reports: &'a [PathBuf],
    pub limit: Duration,
    pub cancel: &'a CancellationToken,
    pub monitor: &'a Monitor,
}

/// One run of a check.
#[derive(Debug, Clone)]
pub struct Trial {
    pub evidence: Evidence,
    /// What the sandbox withheld, if that is why it failed.
    pub lack: Option<Lack>,
    /// `None` if only the exit status is known.
    pub(crate) report: Option<Report>,
    /// For a failure with no report, a hash of each line of output, less what differs between runs.
    pub(crate) complaints: Vec<u32>,
}

impl Trial {
    /// Whether every test had its turn, as far as is known.
    pub fn is_whole(&self) -> bool {
        self.report.as_ref().is_none_or(Report::is_whole)
    }

    /// As a run of a few tests does where the project demands some coverage.
    pub fn fails_with_no_test_to_blame(&self) -> bool {
        let Evidence { status, tests, .. } = self.evidence;
        status == CheckStatus::Failed
            && self.is_whole()
            && tests.is_some_and(|tests| tests.passed > 0 && tests.failed == 0)
    }
}

impl Bench<'_> {
    /// Runs `check`, or `only` some of its tests, on the project's own files, which are `tree`.
    /// `None` if it was cancelled.
    pub async fn run(
        &self,
        check: &Check,
        tree: &TreeId,
        only: Option<&Selection>,
    ) -> Option<Trial> {
        self.run_in(None, check, tree, only.map_or(Extent::Whole, Selection::extent)).await
    }

    pub(crate) async fn run_in(
        &self,
        scratch: Option<&Scratch>,
        check: &Check,
        tree: &TreeId,
        extent: Extent<'_>,
    ) -> Option<Trial> {
        let folder = scratch.map_or(self.root, |scratch| &scratch.folder);
        let files = match scratch.filter(|scratch| scratch.written.is_some()) {
            Some(layer) => PathBuf::from(format!("/proc/self/fd/{}", layer.files.as_raw_fd())),
            None => folder.to_owned(),
        };
        let invocation = (check.kind == CheckKind::Test).then(|| {
            let package =
                savant_workspace::read_regular(&files.join("package.json")).unwrap_or_default();
            let report =
                self.sandbox.temporary_folder().unwrap_or(Path::new("")).join("savant-test-report");
            Invocation::new(&check.command, &decode(&package), report, extent, self.environment)
        });
        let mut access = self.access.clone();
        // A model wrote it.
        access.network &= check.kind != CheckKind::Acceptance;
        access
            .variables
            .extend(invocation.iter().flat_map(|invocation| invocation.variables.clone()));
        if folder != self.root {
            access.variables.extend([imports_from(folder, self.environment)]);
        }
        // A file's stamp can lag behind the clock by one tick.
        let (started, since) = (Instant::now(), SystemTime::now() - Duration::from_millis(10));
        let line = invocation.as_ref().map_or(&check.command, |invocation| &invocation.line);
        let (ending, whole, output) = match self.sandbox.spawn(Job {
            line,
            folder,
            is_check: true,
            access: &access,
            scratch,
        }) {
            Ok(process) => {
                self.monitor.follow(&process);
                let ending = process.finish(self.limit, self.cancel).await;
                (ending, process.whole_output(), process.take_output())
            }
            Err(error) => (Ending::Stopped, None, format!("It could not be started: {error}")),
        };
        if ending == Ending::Stopped && self.cancel.is_cancelled() {
            return None;
        }
        let duration_ms = started.elapsed().as_millis() as u64;
        let report = invocation.as_ref().and_then(|invocation| {
            invocation.read(whole.as_deref(), [&files, folder], self.reports, since)
        });
        let status = status(check.kind, ending, report.as_ref(), &output);
        let lack = (status == CheckStatus::Failed)
            .then(|| self.sandbox.lack(&output, self.access))
            .flatten();
        let complaints = whole
            .iter()
            .filter(|_| status == CheckStatus::Failed)
            .flat_map(|whole| whole.lines())
            .filter(|line| {
                report.as_ref().is_none_or(|report| report.unnamed.failed == 0)
                    || names_a_failure(line)
            })
            .map(gist)
            .collect();
        let tidied =
            invocation.as_ref().zip(whole).map(|(invocation, whole)| invocation.tidy(&whole));
        let evidence = Evidence {
            kind: check.kind,
            command: check.command.clone(),
            tree: tree.clone(),
            status: if lack.is_some() { CheckStatus::Blocked } else { status },
            exit_code: if let Ending::Exited(code) = ending { Some(code) } else { None },
            duration_ms,
            output: tidied.filter(|tidied| tidied.len() <= output.len()).unwrap_or(output),
            lacks: lack.as_ref().map(|lack| remedy(lack, self.root)),
            tests: report.as_ref().map(Report::counts),
            reused: false,
            partial: matches!(extent, Extent::Only(_)),
        };
        Some(Trial { evidence, lack, report, complaints })
    }
}

/// The variable without which, in a `copy` of the project, an editable install would import the
/// project's own files.
pub fn imports_from(copy: &Path, environment: &Environment) -> (String, String) {
    let own = [copy.join("src"), copy.to_owned()].map(|path| path.display().to_string());
    let paths: Vec<_> = own.into_iter().chain(environment.get("PYTHONPATH").cloned()).collect();
    ("PYTHONPATH".into(), paths.join(":"))
}

fn status(kind: CheckKind, ending: Ending, report: Option<&Report>, output: &str) -> CheckStatus {
    let code = match ending {
        Ending::Exited(code) => code,
        Ending::TimedOut => return CheckStatus::TimedOut,
        Ending::Flooded => return CheckStatus::Flooded,
        Ending::Stopped => return CheckStatus::Failed,
    };
    // Most runners take a run of no tests for an error.
    let found_none = code == 5 || contains_any(output, &["No test", "error: no tests to run"]);
    match report.map(|report| (report.counts(), report.is_cut_short)) {
        Some((counts, _)) if counts.failed > 0 => CheckStatus::Failed,
        Some((_, true)) if code == 0 => CheckStatus::Unreadable,
        Some((counts, false)) if counts.passed == 0 && (code == 0 || found_none) => {
            CheckStatus::NoTests
        }
        None if code == 0 && is_idle_make(output) && kind == CheckKind::Test => {
            CheckStatus::NoTests
        }
        _ if code == 0 => CheckStatus::Passed,
        _ => CheckStatus::Failed,
    }
}

/// As when a folder has the name of the target, which is not marked `.PHONY`.
fn is_idle_make(output: &str) -> bool {
    let is_idle = |line: &str| {
        line.starts_with("make") && contains_any(line, &["is up to date", "Nothing to be done"])
    };
    !output.trim().is_empty() && output.trim().lines().all(is_idle)
}

/// Whether a runner's line names a failing test.
fn names_a_failure(line: &&str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    ["●", "FAIL", "FAILED", "ERROR", "×"].contains(&first)
        || first.strip_suffix(')').is_some_and(|number| number.parse::<u32>().is_ok())
}

/// A hash of a line without its places and durations.
fn gist(line: &str) -> u32 {
    let is_figure = |word: &str| {
        word.trim_matches(['(', ')', ',', '.', '[', ']'])
            .trim_end_matches(['s', 'm'])
            .chars()
            .all(|c| c.is_ascii_digit() || c == '.')
    };
    let is_timed = contains_any(line, &[" in ", "ms", " s)", "|"]);
    let words = line.split_whitespace().filter(|word| !(is_timed && is_figure(word)));
    let unplaced = |word: &str| {
        word.replace(|c: char| c.is_ascii_digit() && word.contains([':', '(', '/']), "")
    };
    Name::of(&words.map(unplaced).collect::<String>()).bits()
}

fn remedy(lack: &Lack, root: &Path) -> String {
    let grant = match lack {
        Lack::Loopback => return "pass --allow 'expose: loopback'".into(),
        Lack::Network => "network: true".into(),
        Lack::Port(port) => format!("ports: [{port}]"),
        Lack::Socket(path) => format!("sockets: [{}]", path.display()),
        Lack::Folder(path) => format!("folders: [{}]", path.display()),
        Lack::Secret(path) => {
            format!("env_files: [{}]", path.strip_prefix(root).unwrap_or(path).display())
        }
    };
    format!("add `{grant}` under `grants` in {PROJECT_FILE}, and run `savant trust`")
}
