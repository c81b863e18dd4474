//! The pre-push hook, which looks for credentials in every commit that is about to leave.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use savant_common::text::count;
use savant_common::{Finding, Outcome, Verdict};
use savant_workspace::PushedFile;

use crate::{Error, SavantClient};

const REMEDY: &str = "Rewrite that commit without it, since a later one leaves it in the history, \
    and revoke it if it is real.";
const MARK: &str = "# Savant: refuses a push with a credential in it, or one that it cannot check.";

impl SavantClient {
    /// Judges a push to `remote`. `updates` is what git gives the hook on standard input.
    pub fn audit_push(&self, remote: &str, updates: &str) -> Result<Outcome, Error> {
        let (mut tips, mut known) = (Vec::new(), Vec::new());
        for line in updates.lines().filter(|line| !line.trim().is_empty()) {
            // The local side is any expression, so it may hold spaces.
            let [theirs, _, ours, _, ..] = line.split_whitespace().rev().collect::<Vec<_>>()[..]
            else {
                return Err(Error::PushLine(line.into()));
            };
            let exists = |id: &&str| id.chars().any(|digit| digit != '0');
            tips.extend(Some(ours).filter(exists));
            known.extend(Some(theirs).filter(exists));
        }
        let (accepted, mut findings) =
            (self.effective_settings()?.standards.accepted, Vec::<Finding>::new());
        let scan = |PushedFile { commit, path, content, before }: PushedFile| {
            let found = savant_audit::credentials_brought_by(path.unwrap_or("."), content, before);
            let place = if path.is_some() { "commit" } else { "the message of" };
            for finding in found.into_iter().filter(|finding| !accepted.contains(&finding.id)) {
                let evidence = format!("{} It is in {place} {commit:.12}.", finding.evidence);
                findings.push(Finding { evidence, remedy: REMEDY.into(), ..finding });
            }
        };
        let commits = self.snapshots(None)?.each_pushed(&tips, &known, remote, scan)?;
        let (verdict, reason) = match findings.len() {
            0 => (
                Verdict::Clean,
                format!("No credential is in the {} to be pushed.", count(commits, "commit")),
            ),
            found => {
                (Verdict::Failed, format!("The push would publish {}.", count(found, "credential")))
            }
        };
        self.keep_findings(&findings);
        Ok(Outcome { findings, ..Outcome::new(verdict, reason) })
    }

    /// Writes the hook, which runs `program`, and says where. Another hook is never replaced.
    pub fn install_push_hook(&self, program: &Path) -> Result<PathBuf, Error> {
        let folder = self.snapshots(None)?.hooks_folder()?;
        let path = folder.join("pre-push");
        if path.symlink_metadata().is_ok()
            && !fs::read_to_string(&path)
                .is_ok_and(|text| text.lines().count() == 3 && text.contains(MARK))
        {
            return Err(Error::HookExists(path));
        }
        let program = shlex::try_quote(&program.to_string_lossy())
            .map(String::from)
            .unwrap_or("savant".into());
        let write = || {
            fs::create_dir_all(&folder)?;
            fs::write(
                &path,
                format!("#!/bin/sh\n{MARK}\nexec {program} audit --pre-push \"$1\"\n"),
            )?;
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755))
        };
        write().map_err(Error::at(&path)).map(|()| path)
    }
}
