//! Whether the tests would notice if the change were wrong, and which mutants are worth a run.

use savant_code_map::{Piece, Role, Slot};
use savant_common::Severity;

use super::Inquiry;
use super::mutants::{self, Mutant};
use crate::change::Change;
use crate::functions::{Function, functions, novel};
use crate::reading::is_shipped;
use crate::reading::stubs::{is_abstract, is_fixed};
use crate::rule::{Rule, Weighed};
use crate::syntax::statements;
use crate::{AuditError, Check, Trial};

const MAX_SWAPS: usize = 3;

impl<'a> Inquiry<'a> {
    /// `shown` is whether some test fails without the change, if that is known.
    pub(super) async fn probe_coverage(
        &mut self,
        tested: &[(&Check, &Trial)],
        shown: Option<bool>,
    ) -> Result<(), AuditError> {
        let (change, plan) = (self.change, self.plan);
        let is_decided = self.findings.iter().any(|finding| {
            finding.severity == Severity::Defect && !plan.accepted.contains(&finding.id)
        });
        let edited = change
            .new()
            .flat_map(functions)
            .find(|function| function.side.differs_at(function.piece));
        let Some(edited) = edited.filter(|_| !tested.is_empty() && !is_decided) else {
            return Ok(());
        };
        let has_new_tests = self.tests.new_tests().next().is_some();
        if shown == Some(false) {
            let evidence = match has_new_tests {
                true => "The new tests pass on the old source too.",
                false => "The tests pass without the change too.",
            };
            self.findings.push(
                Rule::Unproved
                    .at(&edited.side.path, edited.piece.line(), "", evidence)
                    .note_if(true),
            );
        }
        let swaps = match plan.is_thorough {
            true => usize::MAX,
            false => MAX_SWAPS * usize::from(has_new_tests && shown == Some(false)),
        };
        let mut chosen = self.worth_emptying(shown == Some(true));
        chosen.extend(mutants::swapped(change).into_iter().take(swaps));
        let survivors =
            mutants::hunt(&mut self.lab, chosen, tested, &self.likely, plan.mutation_budget)
                .await?;
        self.findings.extend(survivors);
        Ok(())
    }

    /// The new functions, those that no test names first.
    pub(super) fn worth_emptying(&self, is_shown: bool) -> Vec<Mutant<'a>> {
        let (change, all) =
            (self.change, self.change.new().flat_map(functions).collect::<Vec<_>>());
        let is_named =
            |function: &Function| self.tests.new.iter().any(|unit| unit.mentions(function.name));
        let mut new = novel(change);
        new.retain(|function| is_shipped(function.side));
        if matches!(new[..], [only] if is_shown && is_whole_change(change, &only) && !is_named(&only))
        {
            return Vec::new();
        }
        let is_reported = |Function { side, piece, .. }: &Function| {
            let mut open =
                self.findings.iter().filter(|finding| finding.severity != Severity::Note);
            open.any(|finding| {
                finding.file == side.path
                    && (piece.line()..=piece.last_line()).contains(&finding.line)
            })
        };
        // A test may stand something in for it, as for a clock.
        let is_replaced = |function: &Function| {
            let others = self.tests.edited_tests().filter(|test| !test.mentions(function.name));
            statements(function.body).len() == 1
                && others
                    .flat_map(|test| test.literals())
                    .any(|text| text.rsplit('.').next() == Some(function.name))
        };
        // One of several answers to the same question may well be "no".
        let is_an_answer =
            |function: &Function| is_fixed(function.body) && is_abstract(function, &all);
        new.retain(|function| {
            !is_reported(function) && !is_replaced(function) && !is_an_answer(function)
        });
        // The survival of an incidental one would be only a note.
        new.retain(|function| {
            mutants::emptied(function).is_some()
                && (self.plan.is_thorough || !mutants::is_incidental(function))
        });
        let is_unique = |function: &Function| {
            !function.may_be_required()
                && all.iter().filter(|other| other.name == function.name).count() == 1
        };
        // Emptying a caller that cannot do without a helper tries them both.
        while let Some(helper) = new.iter().filter(|_| !self.plan.is_thorough).position(|helper| {
            new.iter().any(|caller| always_needs(caller, helper.name)) && is_unique(helper)
        }) {
            new.remove(helper);
        }
        new.sort_by_key(is_named);
        new.iter().filter_map(mutants::emptied).collect()
    }
}

/// Whether every call of `caller` uses what `helper` gives.
fn always_needs(caller: &Function, helper: &str) -> bool {
    const DETOURS: &[Role] =
        &[Role::Branch, Role::Case, Role::Loop, Role::Try, Role::Function, Role::Operation];
    let is_sure = |name: Piece| {
        let path = || name.ancestors().take_while(|above| *above != caller.piece);
        let is_exit = |piece: Piece| {
            (piece.is(Role::Return) || piece.is(Role::Throw))
                && piece.bytes().end <= name.bytes().start
        };
        let is_last = |piece: Piece| statements(caller.body).last() == Some(&piece);
        let is_used = path().any(|above| {
            above.is(Role::Return)
                || above.slot() == Slot::Right
                || caller.piece.get(Slot::Result).is_some()
                    && caller.side.family() == "rust"
                    && is_last(above)
        });
        is_used
            && !path().any(|above| DETOURS.contains(&above.role()))
            && !caller.body.all().any(is_exit)
    };
    caller.name != helper
        && caller.body.each(Role::Name).filter(|name| name.text() == helper).any(is_sure)
}

/// Whether all that the change does to the product is to add `function` and call it. A test that
/// fails without the change then depends on it.
fn is_whole_change(change: &Change, function: &Function) -> bool {
    change.new().flat_map(functions).filter(|other| other.piece != function.piece).all(|other| {
        let lines = other
            .side
            .own_text()
            .into_iter()
            .filter(|(line, _)| (other.piece.line()..=other.piece.last_line()).contains(line));
        !other.side.differs_at(other.piece)
            || lines.into_iter().all(|(_, text)| text.contains(function.name))
    })
}
