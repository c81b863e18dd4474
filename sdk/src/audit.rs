//! The audit on its own, for a change that anyone made, and the operator's say on its findings.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use savant_audit::{Bench, Observed, Plan, Subject};
use savant_common::redact::Redactor;
use savant_common::{Event, Finding, Mode, Outcome, Permissions, TreeId};
use savant_sandbox::Monitor;
use savant_workspace::{Cache, SnapshotError, Snapshots};

use crate::{CancellationToken, Error, Frontend, Operator, SavantClient, Task, settings};

/// What to audit, and how far.
#[derive(Debug, Clone, Default)]
pub struct Audit {
    /// A git revision; by default `HEAD`.
    pub base: Option<String>,
    /// Judge what is staged, not the files on disk.
    pub staged: bool,
    pub depth: Depth,
    /// Tests that must pass, even if they failed before.
    pub must_pass: Vec<String>,
    /// Do without the evidence of earlier audits.
    pub fresh: bool,
    /// Look up new dependencies, even if the checks may not use the network.
    pub online: bool,
    /// Run the checks with no sandbox.
    pub unsandboxed: bool,
    /// Rules besides the settings'. Of these, only `expose: loopback` concerns the checks.
    pub permissions: Permissions,
    /// A file in the project that is no part of the change, such as a receipt for it.
    pub leave_out: Option<String>,
    /// Show the checks' output as it comes.
    pub is_interactive: bool,
    pub cancel: CancellationToken,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Depth {
    /// Only read the change.
    Static,
    /// Run the checks too, and the experiments for which the change gives cause.
    #[default]
    Usual,
    /// Run every experiment.
    Thorough,
}

/// What closing a FID adds to an audit.
#[derive(Default)]
pub(crate) struct Closing {
    /// The files before its code, if Savant wrote that.
    pub began: Option<TreeId>,
    pub acceptance: Vec<String>,
    pub test_command: Option<String>,
    pub leftovers: Vec<Finding>,
}

impl SavantClient {
    /// Judges a change with no model. Nothing in the project is written. `frontend` hears of each
    /// run.
    pub async fn audit(
        &self,
        request: &Audit,
        frontend: &mut dyn Frontend,
    ) -> Result<Outcome, Error> {
        self.audit_for(request, None, frontend).await
    }

    /// With `closing`, the checks run even if nothing has changed, since work by hand may be committed.
    pub(crate) async fn audit_for(
        &self,
        request: &Audit,
        closing: Option<Closing>,
        frontend: &mut dyn Frontend,
    ) -> Result<Outcome, Error> {
        let mut effective = self.effective_settings()?;
        effective.container.take_if(|_| request.depth == Depth::Static);
        let task = Task {
            mode: Some(Mode::Hybrid),
            unsandboxed: request.unsandboxed,
            permissions: request.permissions.clone(),
            ..Task::default()
        };
        let bounds = self.bounds(&task, &mut effective)?;
        let mut snapshots = Snapshots::open(&self.root, &self.home, bounds.site.secrets.clone())?;
        let now = tracing::info_span!("snapshot").in_scope(|| snapshots.take())?;
        let began = closing.as_ref().and_then(|closing| closing.began.clone());
        let base = match began.filter(|tree| request.base.is_none() && snapshots.has(tree)) {
            Some(tree) => tree,
            None => {
                match snapshots.revision(request.base.as_deref().unwrap_or("HEAD"), &now.tree) {
                    Err(SnapshotError::NoRepository) if closing.is_some() => now.tree.clone(),
                    found => found?,
                }
            }
        };
        // While git commits some paths alone, its hooks are given an index of their own.
        let index = self
            .environment
            .get("GIT_INDEX_FILE")
            .map(|path| self.folder.join(path))
            .filter(|path| path.is_file());
        let tree = if request.staged {
            snapshots.staged(&now.tree, index.as_deref())?
        } else {
            now.tree.clone()
        };
        let without = |tree| {
            request
                .leave_out
                .iter()
                .try_fold(tree, |tree, path| snapshots.with_content(&tree, path.as_ref(), None))
        };
        let (base, tree) = (without(base)?, without(tree)?);
        if base == tree
            && request.must_pass.is_empty()
            && closing.as_ref().is_none_or(|closing| closing.began.is_some())
        {
            let (verdict, reason) = savant_audit::judge(Observed::default());
            return Ok(Outcome {
                base: Some(base),
                tree: Some(tree),
                ..Outcome::new(verdict, reason)
            });
        }
        let Closing { acceptance, test_command, leftovers, .. } = closing.unwrap_or_default();
        (effective.standards.acceptance, effective.standards.test_command) =
            (acceptance, test_command);
        let (standards, limits) = (&effective.standards, effective.settings.limits);
        let subject = Subject::new(
            &snapshots,
            &self.home,
            [base.clone(), tree.clone()],
            &now,
            None,
            standards.quality,
        )?;
        let is_static = request.depth == Depth::Static;
        let checks = standards.checks(&bounds.site);
        let plan = Plan {
            checks: &checks,
            targets: &request.must_pass,
            accepted: &standards.accepted,
            mutation_budget: Duration::from_secs(limits.mutation_seconds),
            is_thorough: request.depth == Depth::Thorough,
            is_fresh: request.fresh,
            is_online: request.online || bounds.site.grants.network && !is_static,
            ..Plan::default()
        };
        let mut access = bounds.site.grants.clone();
        access.loopback = bounds.policy.shares_loopback();
        let bench = Bench {
            sandbox: &bounds.site.sandbox,
            root: &self.root,
            access: &access,
            environment: &self.environment,
            reports: &standards.test_reports,
            limit: Duration::from_secs(limits.check_seconds),
            cancel: &request.cancel,
            monitor: &Monitor::default(),
        };
        let mut redactor = Redactor::default();
        redactor.learn_variables(self.environment.iter().chain(&access.variables));
        bounds.site.secrets.teach(&mut redactor);
        let mut outcome = if is_static {
            savant_audit::read(&subject, &plan, bench).await?
        } else {
            if !request.unsandboxed && !checks.is_empty() && !bounds.site.sandbox.confines_checks()
            {
                return Err(Error::NoSandbox);
            }
            let frontend = Mutex::new(frontend);
            let show =
                |event| frontend.lock().unwrap_or_else(PoisonError::into_inner).event(&event);
            let mut tell = |mut event: Event| {
                redactor.redact_event(&mut event);
                show(event);
            };
            effective.notices.drain(..).for_each(|text| tell(Event::Notice { text }));
            let audit = Box::pin(savant_audit::audit(&subject, &plan, bench, None, &mut tell));
            bench.monitor.relay(audit, request.is_interactive.then_some(&redactor), show).await?
        };
        savant_audit::lower(&mut outcome, leftovers, &standards.accepted);
        outcome.changes = snapshots.changes(&base, &tree)?;
        redactor.redact_outcome(&mut outcome);
        self.keep_findings(&outcome.findings);
        Ok(outcome)
    }

    /// What the last audit, turn or push in this project left for the operator to judge.
    pub fn findings(&self) -> Vec<Finding> {
        let json: String = last_findings(&self.home, &self.root).load().unwrap_or_default();
        serde_json::from_str(&json).unwrap_or_default()
    }

    pub(crate) fn keep_findings(&self, findings: &[Finding]) {
        if findings != self.findings() {
            last_findings(&self.home, &self.root)
                .save(&serde_json::to_string(findings).unwrap_or_default());
        }
    }

    /// Those of [`Self::findings`] that have these ids, or with no ids all that can be accepted.
    pub fn acceptable(&self, ids: &[String]) -> Result<Vec<Finding>, Error> {
        let all = self.findings();
        let find =
            |id: &String| match all.iter().find(|finding| finding.id.eq_ignore_ascii_case(id)) {
                Some(finding) if savant_audit::is_acceptable(finding) => Ok(finding.clone()),
                Some(_) => Err(Error::NotAcceptable(id.clone())),
                None => Err(Error::UnknownFinding(id.clone())),
            };
        if ids.is_empty() {
            Ok(all.iter().filter(|finding| savant_audit::is_acceptable(finding)).cloned().collect())
        } else {
            ids.iter().map(find).collect()
        }
    }

    /// From now on these do not count in this project, for as long as the code in question stays
    /// the same.
    pub fn accept(&self, findings: &[Finding], _: &Operator) -> Result<(), Error> {
        settings::decide(
            &self.home,
            &self.root,
            "accepted",
            &findings.iter().map(|finding| &finding.id).collect::<Vec<_>>(),
            true,
        )
    }

    /// Takes back the acceptance of these findings, or with no ids of all, and says how many there
    /// were.
    pub fn unaccept(&self, ids: &[String]) -> Result<usize, Error> {
        let mut accepted = self.effective_settings()?.standards.accepted;
        accepted.retain(|id| ids.is_empty() || ids.contains(id));
        settings::decide(&self.home, &self.root, "accepted", &accepted, false)
            .map(|()| accepted.len())
    }

    /// The way from the top of the repository to the project, which reports for CI put before each
    /// path.
    pub fn path_in_repository(&self) -> &Path {
        let top =
            self.root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&self.root);
        self.root.strip_prefix(top).unwrap_or(&self.root)
    }
}

fn last_findings(home: &Path, root: &Path) -> Cache {
    Cache::new(home, "findings-1", root)
}
