//! Puts a change by anyone before the Verifier and the Adversary, or before an outside auditor.

use std::path::PathBuf;

use savant_agent_runtime::{Assignment, exhibit, objection};
use savant_audit::lower;
use savant_common::protocol::NOVA;
use savant_common::text::{count, decode, fence};
use savant_common::{ChangeKind, Mode, Outcome, TreeId};
use savant_echo::reports::Point;
use savant_workspace::read_regular;
use serde::Deserialize;

use crate::{Error, Frontend, SavantClient, Task, settings};

const MAX_INBOX_BYTES: usize = 1 << 20;
const NO_REQUEST: &str =
    "No request was recorded. Judge the change by what it evidently sets out to do.";

/// An outside auditor's answer.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    version: u32,
    tree: TreeId,
    findings: Vec<Point>,
}

impl SavantClient {
    /// Has the reviewers judge a change that [`Self::audit`] has. `task`'s prompt may say what it is for.
    pub async fn review(
        &self,
        audited: Outcome,
        mut task: Task,
        frontend: &mut dyn Frontend,
    ) -> Outcome {
        if task.prompt.text.trim().is_empty() {
            task.prompt.text = NO_REQUEST.into();
        }
        task.mode = Some(Mode::Analyze);
        self.assign(task, Assignment::Review(audited.into()), frontend).await
    }

    /// Writes an audited change and its evidence for an outside auditor, and says where.
    pub fn send_for_review(&self, audited: &Outcome, intent: &str) -> Result<PathBuf, Error> {
        let tree = audited.tree.as_ref().ok_or(Error::NothingTo("review"))?;
        let shown = exhibit(audited, &audited.changes, usize::MAX);
        let fence = fence(&shown, 3);
        let text = format!(
            "# A change to review\n\n{}\n\nAnswer in `{NOVA}/inbox/{tree:.12}.json`, with an empty list if \
             nothing must be mended:\n\n```json\n{{\"version\": 1, \"tree\": \"{tree}\", \"findings\": \
             [{{\"place\": \"path:line\", \"says\": \"what is wrong\"}}]}}\n```\n\n{fence}\n{}\n{fence}\n",
            if intent.trim().is_empty() { NO_REQUEST } else { intent },
            shown.trim_end(),
        );
        Ok(self.team_records().write(&format!("{NOVA}/outbox/{tree:.12}.md"), &text)?)
    }

    /// Adds an outside auditor's findings on just this tree. They can only lower the verdict.
    pub fn receive_review(&self, mut audited: Outcome) -> Result<Outcome, Error> {
        let tree = audited.tree.clone().ok_or(Error::NothingTo("review"))?;
        let path = self.team_records().shelf().join(format!("{NOVA}/inbox/{tree:.12}.json"));
        let unusable =
            |problem: String| Error::Settings { place: path.display().to_string(), problem };
        if !path.exists() {
            return Err(unusable(
                "there is no answer on the files as they are now; see `savant review --outbox`"
                    .into(),
            ));
        }
        let bytes = read_regular(&path)?;
        if bytes.len() > MAX_INBOX_BYTES {
            return Err(unusable("the file is larger than 1 MiB".into()));
        }
        let answer: Answer =
            serde_json::from_str(&decode(&bytes)).map_err(|error| unusable(error.to_string()))?;
        settings::check_version(Some(answer.version), &path)?;
        if !answer.tree.0.eq_ignore_ascii_case(&tree.0) {
            return Err(unusable(format!(
                "it is about tree {:.12}, and the files are now {tree:.12}",
                answer.tree
            )));
        }
        let snapshots = self.snapshots(None)?;
        let is_deleted = |file: &str| {
            audited
                .changes
                .iter()
                .any(|change| change.path == file && change.kind == ChangeKind::Deleted)
        };
        let finding = |point @ Point { place, .. }: &Point| {
            let exists = |(file, _, last): &(&str, u32, u32)| {
                is_deleted(file)
                    || snapshots.read(&tree, file).is_some_and(|bytes| {
                        decode(&bytes).lines().count().max(1) >= *last as usize
                    })
            };
            let found = Point::locate(place).filter(exists).map(|_| objection(point));
            found.ok_or_else(|| unusable(format!("there is no `{place}`")))
        };
        let findings: Vec<_> = answer.findings.iter().map(finding).collect::<Result<_, Error>>()?;
        lower(&mut audited, findings, &self.effective_settings()?.standards.accepted);
        audited.reason +=
            &format!(" The outside auditor has {}.", count(answer.findings.len(), "finding"));
        self.keep_findings(&audited.findings);
        Ok(audited)
    }
}
