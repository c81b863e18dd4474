//! Runs one check in the sandbox.

use std::path::Path;
use std::time::{Duration, Instant};

use savant_common::settings::PROJECT_FILE;
use savant_common::{CheckKind, CheckStatus, Evidence, TreeId};
use savant_sandbox::{Access, Ending, Job, Lack, Sandbox};
use tokio_util::sync::CancellationToken;

use crate::Check;

impl Check {
    /// Runs it in `root`, whose files are `tree`. With the evidence comes what the sandbox
    /// withheld, if that is why it failed. `None` if it was cancelled.
    pub async fn run(
        &self,
        sandbox: &Sandbox,
        root: &Path,
        access: &Access,
        tree: &TreeId,
        limit: Duration,
        cancel: &CancellationToken,
    ) -> Option<(Evidence, Option<Lack>)> {
        let started = Instant::now();
        let (ending, output) = match sandbox.spawn(Job {
            line: &self.command,
            folder: root,
            is_check: true,
            access,
        }) {
            Ok(process) => (Some(process.finish(limit, cancel).await), process.take_output()),
            Err(error) => (None, format!("It could not be started: {error}")),
        };
        let (status, exit_code) = match ending {
            Some(Ending::Exited(code))
                if self.kind == CheckKind::Test && ran_nothing(code, &output) =>
            {
                (CheckStatus::NoTests, Some(code))
            }
            Some(Ending::Exited(0)) => (CheckStatus::Passed, Some(0)),
            Some(Ending::Exited(code)) => (CheckStatus::Failed, Some(code)),
            Some(Ending::TimedOut) => (CheckStatus::TimedOut, None),
            Some(Ending::Stopped) if cancel.is_cancelled() => return None,
            Some(Ending::Stopped | Ending::Flooded) | None => (CheckStatus::Failed, None),
        };
        let duration_ms = started.elapsed().as_millis() as u64;
        let (kind, command, tree) = (self.kind, self.command.clone(), tree.clone());
        let lack = (status == CheckStatus::Failed).then(|| sandbox.lack(&output, access)).flatten();
        let (status, lacks) = lack
            .as_ref()
            .map_or((status, None), |lack| (CheckStatus::Blocked, Some(remedy(lack, root))));
        Some((
            Evidence { kind, command, tree, status, exit_code, duration_ms, output, lacks },
            lack,
        ))
    }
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

/// Whether each summary of a known runner in `output` reports that no test ran.
fn ran_nothing(exit_code: i32, output: &str) -> bool {
    // pytest and unittest exit 5 when they find no tests. Output that was cut is too long for none.
    if ![0, 5].contains(&exit_code) || output.contains(" bytes left out") {
        return false;
    }
    let mut summaries = output
        .lines()
        .filter_map(|line| reports_no_tests(line.trim_matches(['=', ' '])))
        .peekable();
    summaries.peek().is_some() && summaries.all(|none| none)
}

/// `None` for a line that is no summary.
fn reports_no_tests(line: &str) -> Option<bool> {
    const COUNTS: &[&str] = &["test result: ok. ", "# pass ", "ℹ pass "];
    let is_zero = |rest: &str| rest.split(' ').next()?.parse::<u64>().ok().map(|count| count == 0);
    match line {
        _ if line.starts_with("no tests ran") || line.starts_with("No tests found") => Some(true),
        _ if line.ends_with("[no test files]") || line.ends_with("[no tests to run]") => Some(true),
        _ if line.starts_with("ok  \t")
            || line.starts_with("Tests:")
            || line.contains(" passed in ") =>
        {
            Some(false)
        }
        _ if line.starts_with("Ran ") && line.contains(" test") => is_zero(&line[4..]),
        _ if line.contains(" passing (") => is_zero(line),
        _ => COUNTS.iter().find_map(|start| line.strip_prefix(start)).and_then(is_zero),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_no_tests_is_told_from_a_pass() {
        let cargo = |passed| format!("test result: ok. {passed} passed; 0 failed\n");
        for (code, output, expected) in [
            (0, cargo(0) + &cargo(0), true),
            (0, cargo(3) + &cargo(0), false),
            (5, "===== no tests ran in 0.01s =====".into(), true),
            (0, "Ran 0 tests in 0.000s\n\nOK".into(), true),
            (0, "Ran 1 test in 0.000s\n\nOK".into(), false),
            (0, "# tests 0\n# pass 0\n".into(), true),
            (0, "?   \ta\t[no test files]\n".into(), true),
            (0, "?   \ta\t[no test files]\nok  \tb\t0.1s\n".into(), false),
            (0, "  0 passing (1ms)".into(), true),
            (1, cargo(0) + "error: could not compile", false),
            (0, "all good".into(), false),
        ] {
            assert_eq!(ran_nothing(code, &output), expected, "{output}");
        }
    }
}
