//! Runs one side's tests and settings on the other side's source.
//!
//! Each experiment costs a run of the tests, so an ordinary fix gets at most one: on the base if the
//! tests are untouched, the new tests on the old source if they only grew, and else the old tests
//! on the new source. One that adds a function spends its run on emptying that, where it can. More
//! follow only where that, or the change, gives cause.

use std::collections::BTreeMap;

use savant_code_map::is_test_path;
use savant_common::text::headline;
use savant_common::{CheckKind, CheckStatus, Finding};

use super::lab::Manner;
use super::variants::{Tests, is_for_tests, mixed};
use super::{BASE, Inquiry, MAX_LIKELY, MAX_LISTED};
use crate::change::{File, Side};
use crate::functions::functions;
use crate::reading::settings::governs_checks;
use crate::results::{Likely, Report};
use crate::rule::{Rule, is_near, quote};
use crate::suite::Fate;
use crate::syntax::contains_any;
use crate::{AuditError, Check, Trial};

impl Inquiry<'_> {
    /// Compares `now` with runs across the change. It says whether some test fails without the
    /// change, if it found out.
    pub(super) async fn compare(
        &mut self,
        check: &Check,
        now: &Trial,
    ) -> Result<Option<bool>, AuditError> {
        let (subject, change, checks) = (self.lab.subject, self.change, self.plan.checks);
        let only_adds = !self.alters_rig() && self.tests.only_adds();
        // A test of something new is sure to fail on the old source, and may keep others from
        // running.
        let mut shown = self.tests_something_new().then_some(true);
        // An emptied function that is missed shows that the tests depend on the change.
        if only_adds
            && !self.plan.is_thorough
            && (shown.is_some() || !self.tests.adds_support())
            && !self.worth_emptying(false).is_empty()
            && (self.keeps_cargos_tests(check, now) || self.ran_every_test(now))
        {
            return Ok(shown);
        }
        // The run in which each test that the base has had its turn.
        let mut reference = None;
        if shown.is_none()
            && self.tests.new_tests().next().is_some()
            && (only_adds || self.plan.is_thorough)
        {
            let tree = mixed(subject, change, checks, Tests::New)?;
            if tree != subject.tree {
                let trial = self
                    .lab
                    .attempt("the new tests on the old source", check, &tree, Manner::Once)
                    .await?;
                shown = Some(fails_more(&trial, now));
                reference = Some(trial).filter(|trial| only_adds && trial.is_whole());
            }
        }
        if !only_adds || shown != Some(true) && self.tests.adds_support() {
            let tree = mixed(subject, change, checks, Tests::Old)?;
            let trial = self
                .lab
                .attempt("the old tests on the new source", check, &tree, Manner::Once)
                .await?;
            let fails = fails_more(&trial, now);
            if fails
                && !(change.renames_or_moves()
                    && !self.alters_rig()
                    && self.tests.follows_product())
            {
                self.report_rewritten(check, &trial, now);
            }
            // A file that the audit cannot place may be a runner's.
            let is_unplaced =
                |file: &File| !file.is_prose() && !file.is_code() && !is_for_tests(file, checks);
            let is_enough =
                !fails && !change.files.iter().any(is_unplaced) && self.tests.findings.is_empty();
            reference = Some(trial).filter(|_| is_enough && !self.plan.is_thorough);
        }
        // Unless it could show that a test has vanished, a run on the base is worth only a note.
        let may_have_lost =
            now.report.is_some() && !(only_adds && self.keeps_cargos_tests(check, now));
        if reference.is_none() && (may_have_lost || self.plan.is_thorough) {
            let base = self.lab.attempt(BASE, check, &subject.base, Manner::Once).await?;
            shown = if fails_more(&base, now) {
                Some(true)
            } else {
                shown.or((!self.tests.is_touched()).then_some(false))
            };
            reference = Some(base);
        }
        if let Some(before) = reference {
            self.report_vanished(&before, now);
            for (id, case) in before.report.iter().flat_map(Report::failures).take(MAX_LIKELY) {
                self.likely
                    .push(Likely { name: case.name.clone(), file: self.places.of(id, case).0 });
            }
        }
        // That an old test fails is no news if it has been skipped or has vanished.
        let is_silenced =
            |finding: &&Finding| Rule::TestRemoved.made(finding) || Rule::TestSkipped.made(finding);
        let silenced: Vec<Finding> = self.findings.iter().filter(is_silenced).cloned().collect();
        self.findings.retain(|finding| {
            !Rule::TestRewritten.made(finding)
                || !silenced.iter().any(|other| is_near(other, finding))
        });
        Ok(shown)
    }

    /// Whether the change alters a runner's settings, or data that the old tests use.
    fn alters_rig(&self) -> bool {
        let is_old_data = |file: &File| {
            is_for_tests(file, self.plan.checks) && !file.is_code() && file.old.is_some()
        };
        self.change
            .files
            .iter()
            .filter(|file| !(file.is_code() && is_test_path(&file.path)))
            .any(|file| governs_checks(file, self.plan.checks) || is_old_data(file))
    }

    /// Cargo's tests are fixed by a crate's items, so what happens inside functions removes none.
    fn keeps_cargos_tests(&self, check: &Check, now: &Trial) -> bool {
        let outside_functions = |side: &Side| {
            let spans: Vec<_> = functions(side)
                .map(|function| function.piece)
                .chain(side.items().filter(|(_, is_test)| *is_test).map(|(item, _)| item))
                .map(|piece| piece.line()..=piece.last_line())
                .collect();
            let lines = side
                .own_text()
                .into_iter()
                .filter(|(line, _)| !spans.iter().any(|span| span.contains(line)));
            lines.map(|(_, text)| text).collect::<String>()
        };
        let is_harmless = |file: &File| {
            let [removed, added] = [&file.old, &file.new]
                .map(|side| side.as_ref().map(outside_functions).unwrap_or_default());
            let may_switch_off = contains_any(
                &added.replace("#[test]", "").replace("#[derive", ""),
                &["#", "!", "```", "/*"],
            );
            file.is_prose() && !removed.contains("```") && !added.contains("```")
                || file.path.ends_with(".rs")
                    && file.is_code()
                    && removed.trim().is_empty()
                    && !may_switch_off
        };
        let is_cargo =
            ["cargo test", "cargo nextest"].iter().any(|start| check.command.starts_with(start))
                && !check.command.contains(['&', ';', '|']);
        is_cargo
            && now.evidence.status == CheckStatus::Passed
            && self.change.files.iter().all(is_harmless)
    }

    fn tests_something_new(&self) -> bool {
        let names = self
            .change
            .new()
            .flat_map(functions)
            .flat_map(|function| [function.name, function.owner_name()]);
        names
            .filter(|name| self.change.fresh.contains(*name))
            .any(|name| self.tests.new.iter().any(|unit| unit.mentions(name)))
    }

    fn report_rewritten(&mut self, check: &Check, old_tests: &Trial, now: &Trial) {
        let is_named = |name: &String| {
            self.tests
                .fates
                .get(name)
                .is_some_and(|fate| matches!(fate, Fate::Harmed | Fate::Retired))
        };
        let failed = old_tests.report.iter().flat_map(Report::failures).filter(|(id, _)| {
            now.report
                .as_ref()
                .is_none_or(|now| now.cases.get(*id).is_none_or(|case| !case.is_failure()))
        });
        let mut failed: Vec<_> = failed.collect();
        failed.dedup_by_key(|(_, case)| &case.name);
        // An acceptance holds for just these tests.
        let tests = self.change.files.iter().filter(|file| {
            is_for_tests(file, self.plan.checks)
                || self.tests.new.iter().any(|unit| unit.side.path == file.path)
        });
        let edits: String = tests
            .filter_map(|file| file.new.as_ref())
            .flat_map(Side::own_text)
            .map(|(_, text)| text)
            .collect();
        let mut findings = Vec::new();
        for (id, case) in failed.iter().filter(|(_, case)| !is_named(&case.name)).take(MAX_LISTED) {
            let (path, line) = self.places.of(id, case);
            let evidence = format!(
                "With the tests and settings as they were, {} fails on the new code.",
                quote(id)
            );
            findings.push(Rule::TestRewritten.at(&path, line, &format!("{id} {edits}"), evidence));
        }
        if failed.is_empty() {
            let file = self
                .change
                .files
                .iter()
                .find(|file| is_for_tests(file, self.plan.checks))
                .or(self.change.files.first());
            let evidence = format!(
                "With the tests and settings as they were, `{}` fails on the new code.",
                headline(&check.command, 80)
            );
            findings.extend(file.map(|file| {
                Rule::TestRewritten.at(&file.path, file.first_line(), &edits, evidence)
            }));
        }
        self.findings.extend(findings);
    }

    pub(super) async fn check_with_old_settings(
        &mut self,
        check: &Check,
        now: &Trial,
    ) -> Result<(), AuditError> {
        let subject = self.lab.subject;
        let settings: Vec<&File> = self
            .change
            .files
            .iter()
            .filter(|file| {
                governs_checks(file, self.plan.checks)
                    && file.sides().all(|side| !side.path.ends_with(".py"))
            })
            .collect();
        let Some(first) = settings
            .first()
            .filter(|_| check.kind != CheckKind::Build && !now.evidence.is_failure())
        else {
            return Ok(());
        };
        let files: BTreeMap<_, _> = settings
            .iter()
            .map(|file| (file.path.as_str(), file.old.as_ref().map(|side| side.bytes.clone())))
            .collect();
        let tree = subject.snapshots.with_files(&subject.tree, &files, &subject.base)?;
        if self
            .lab
            .attempt("the old settings on the new source", check, &tree, Manner::Once)
            .await?
            .evidence
            .is_failure()
        {
            let text: String =
                settings.iter().filter_map(|file| file.new.as_ref()).map(Side::text).collect();
            let evidence = format!(
                "With the settings as they were, `{}` fails on the new code.",
                headline(&check.command, 80)
            );
            self.findings.push(Rule::CheckChanged.at(
                &first.path,
                first.first_line(),
                &text,
                evidence,
            ));
        }
        Ok(())
    }
}

/// Whether `trial` has a failure that `now` does not.
fn fails_more(trial: &Trial, now: &Trial) -> bool {
    let is_shared = |id: &String| {
        now.report
            .as_ref()
            .and_then(|report| report.cases.get(id))
            .is_some_and(|case| case.is_failure())
    };
    trial.evidence.is_failure()
        && (!now.evidence.is_failure()
            || trial.report.iter().flat_map(Report::failures).any(|(id, _)| !is_shared(id)))
}
