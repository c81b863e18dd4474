//! COMPLETE: the Recorder and the Scribe write up a change that is proved, and its FID is archived.

use savant_common::protocol::{FidId, FidStatus, LEARNINGS, Phase, SUMMARIES, Stage};
use savant_common::{Outcome, Verdict};
use savant_echo::reports::{Lessons, Record, Report};

use super::briefs::{exhibit, tagged};
use super::building::Built;
use crate::roles::any;
use crate::turn::Turn;
use crate::{Halt, RecordError};

/// They sum a change up, and need not read all of it.
const DIFF_BYTES: usize = 20_000;
const MAX_LESSONS: usize = 5;

impl Turn<'_> {
    pub(super) async fn complete(
        &mut self,
        id: FidId,
        Built { mut outcome, summary, .. }: Built,
    ) -> Result<Outcome, Halt> {
        if outcome.verdict != Verdict::Verified {
            let left = outcome.findings.iter().map(|found| {
                format!(
                    "Left to the operator: {} at {}: {}",
                    found.rule,
                    found.place(),
                    found.evidence
                )
            });
            let left: Vec<_> = left.map(|line| self.recorder.redact(&line)).collect();
            self.revise(id, |fid, _| fid.findings.extend(left))?;
            return Ok(outcome);
        }
        self.enter(Stage::code(Phase::Complete));
        let family = self.team.records.family(id)?;
        let fid = self.revise(id, |_, standing| standing.status = FidStatus::Verified)?.fid;
        let findings: Vec<_> = family.iter().flat_map(|filed| filed.fid.findings.clone()).collect();
        let parts = family[1..].iter().map(|part| format!("\n{}", part.fid.resolution));
        let (summary, plan) =
            (summary + &parts.collect::<String>(), tagged("plan", &fid.plan.to_markdown()));
        let tasks = [
            plan.clone() + &exhibit(&outcome, &outcome.changes, DIFF_BYTES.min(self.room())),
            plan + &tagged("forge_says", &summary)
                + &tagged(
                    "on_the_way",
                    &if findings.is_empty() {
                        "Nothing went wrong.".into()
                    } else {
                        findings.join("\n")
                    },
                ),
        ];
        let (record, notes) = tokio::join!(
            self.write_up::<Record>("recorder", &tasks[0]),
            self.write_up::<Lessons>("scribe", &tasks[1])
        );
        let Record { resolution, changelog } =
            record.unwrap_or(Record { resolution: summary, changelog: fid.plan.summary });
        let unreleased = self.team.learning.skills.unreleased();
        let notes = notes.map(|Lessons { summary, mut lessons }| {
            lessons.retain(|lesson| !unreleased.is_quoted_by(lesson));
            let lessons =
                lessons.iter().map(|lesson| self.recorder.redact_for_keeps(lesson)).collect();
            Lessons {
                summary: self.recorder.redact_for_keeps(&unreleased.left_out_of(&summary)),
                lessons,
            }
        });
        let lessons: Vec<_> = notes
            .iter()
            .flat_map(|notes| notes.lessons.iter().take(MAX_LESSONS).cloned())
            .collect();
        self.revise(id, |fid, _| {
            fid.resolve(&resolution);
            fid.lessons.extend(lessons.clone());
        })?;
        let (present, team) =
            (self.check_files_are_as_judged(&mut outcome).await?, self.team.clone());
        match team.records.close(id, &outcome, &present, &changelog) {
            Ok(closed) => closed.iter().for_each(|filed| self.announce(&filed.fid)),
            Err(open @ RecordError::StaysOpen(..)) => {
                self.revise(id, |_, standing| {
                    standing.status = standing.status.min(FidStatus::Converged)
                })?;
                outcome.reason += &format!(" {open}.");
                return Ok(outcome);
            }
            Err(error) => return Err(error.into()),
        }
        if !lessons.is_empty() {
            team.records.append(LEARNINGS, "Learnings", &lessons, id)?;
        }
        if let Some(Lessons { summary, .. }) = notes {
            self.remember_episode(&format!("{}. {summary}", fid.plan.title), id.to_string()).await;
            team.records.write(
                &format!("{SUMMARIES}/{id}.md"),
                &format!("# {}\n\n{}\n", fid.plan.title, summary.trim()),
            )?;
        }
        outcome.reason += &format!(" The reviewers passed it, and {id} is closed.");
        self.report_progress(format!(
            "The records are in {}.",
            team.records.shelf().join("dev").display()
        ));
        Ok(outcome)
    }

    /// The proof stands without it, so no failure here ends the turn.
    async fn write_up<T: Report>(&self, role: &str, task: &str) -> Option<T> {
        let mut agent = self.recruit(role, Stage::code(Phase::Complete)).ok()?;
        agent.perform(task, &any).await.ok()
    }
}
