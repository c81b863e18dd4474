//! The operator's own dealings with FIDs.

use std::path::Path;

use savant_agent_runtime::{Filed, RecordError, Records, check_plans, unclosed};
use savant_audit::{Rule, lower};
use savant_common::protocol::FidStatus;
use savant_common::{Finding, Outcome, Severity, Verdict};
use savant_echo::{Fid, Plan};

use crate::audit::Closing;
use crate::{Audit, Error, Frontend, Operator, SavantClient};

impl SavantClient {
    pub(crate) fn team_records(&self) -> Records {
        Records::new(&self.root, &self.home)
    }

    /// Oldest first, with an error in place of each that cannot be read.
    pub fn fids(&self, with_closed: bool) -> Vec<Result<Filed, Error>> {
        let records = self.team_records();
        let files = records
            .files()
            .into_iter()
            .filter(|(_, path)| with_closed || !Records::is_archived(path));
        files.map(|(id, path)| Ok(records.read(id, &path)?)).collect()
    }

    /// The FID that `name` stands for, such as `3`, and then its parts.
    pub fn fid(&self, name: &str) -> Result<Vec<Filed>, Error> {
        let records = self.team_records();
        Ok(records.family(records.find(name)?)?)
    }

    /// Starts a FID for the operator to fill in.
    pub fn new_fid(&self, plan: Plan) -> Result<Filed, Error> {
        if plan.title.trim().is_empty() {
            return Err(Error::NoTitle);
        }
        Ok(self.team_records().create(plan, |_| {})?)
    }

    /// Approves exactly what [`Self::fid`] gave: if a file has been edited since, that is not approved.
    pub fn approve_fid(&self, family: &[Filed], _: &Operator) -> Result<(), Error> {
        check_plans(family)?;
        for Filed { fid: shown, .. } in family.iter().take(1).chain(unclosed(&family[1..])) {
            self.team_records().update(shown.id, |_, standing| standing.approve(shown))?;
        }
        Ok(())
    }

    /// Audits the files with the FID's acceptance checks, and closes it if they are `verified`.
    /// Unless `audit` names a base, that is the files before its code, or else `HEAD`.
    pub async fn close_fid(
        &self,
        name: &str,
        audit: &Audit,
        frontend: &mut dyn Frontend,
    ) -> Result<Outcome, Error> {
        let family = self.fid(name)?;
        let Filed { fid, standing, .. } = &family[0];
        if fid.status == FidStatus::Closed {
            return Err(RecordError::Closed(fid.id).into());
        }
        let _claims = self.team_records().claim(&family)?;
        let open = || unclosed(&family);
        // Its checks are commands, which must not run unseen.
        if let Some(filed) = open().find(|filed| !filed.standing.approves(&filed.fid)) {
            return Err(Error::NotApproved(filed.fid.id));
        }
        let acceptance = open().flat_map(|filed| filed.fid.plan.acceptance.clone()).collect();
        // The operator may have mended these since, or may accept them.
        let leftovers = open().flat_map(|filed| filed.standing.leftovers.clone());
        let leftovers =
            leftovers.map(|finding| Finding { severity: Severity::Review, ..finding }).collect();
        let closing = Closing {
            began: standing.base.clone(),
            acceptance,
            test_command: standing.test_command.clone(),
            leftovers,
        };
        let mut outcome = self.audit_for(audit, Some(closing), frontend).await?;
        let is_changed = |file: &String| {
            outcome.changes.iter().any(|change| Path::new(&change.path).starts_with(file))
        };
        let unshown = open().map(|filed| &filed.fid).filter(|fid| {
            fid.parts.is_empty()
                && fid.plan.acceptance.is_empty()
                && !fid.plan.files.iter().any(is_changed)
        });
        let unshown = unshown.map(|Fid { id, .. }| {
            let evidence = format!("{id} has no acceptance check, and none of its files has changed. If its work is committed, name --base.");
            Rule::StepUndone.at(".", 1, &evidence, &evidence)
        });
        let unshown: Vec<_> = unshown.collect();
        lower(&mut outcome, unshown, &self.effective_settings()?.standards.accepted);
        self.keep_findings(&outcome.findings);
        let ending = match outcome.verdict {
            Verdict::Verified => {
                self.team_records().close(
                    fid.id,
                    &outcome,
                    &self.snapshots(None)?.take()?.tree,
                    &fid.plan.summary,
                )?;
                "is closed"
            }
            _ => "stays open",
        };
        outcome.reason += &format!(" {} {ending}.", fid.id);
        Ok(Outcome { fid: Some(fid.id), ..outcome })
    }
}
