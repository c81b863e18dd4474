//! Tables of cases, of which a row can be lost as a test can.

use savant_code_map::{Piece, Role};

use super::{Comparison, Purpose, Unit};
use crate::syntax::{callee, literals};

/// The rows of the tables that a unit goes through, or holds for others.
pub(super) fn rows<'a>(unit: &Unit<'a>) -> Vec<Piece<'a>> {
    let walks = |piece: Piece| {
        piece.is(Role::Loop)
            || piece.is(Role::Name) && ["parametrize", "each", "forEach"].contains(&piece.text())
    };
    if unit.purpose != Purpose::Support && !unit.all().any(walks) {
        return Vec::new();
    }
    let is_bracketed = |piece: Piece| piece.text().ends_with([')', '}', ']']);
    let is_row = |piece: &Piece| match piece.role() {
        Role::Call => callee(*piece) == "param",
        Role::Pair if unit.side.family() != "go" => false,
        Role::Other | Role::Group | Role::Pair => {
            is_bracketed(*piece)
                && piece.each(Role::Function).next().is_none()
                && literals(*piece).nth(1).is_some()
        }
        _ => false,
    };
    let is_expected = |piece: Piece| {
        unit.assertions
            .iter()
            .flat_map(|assertion| &assertion.operands)
            .any(|operand| operand.holds(piece))
    };
    let lists = unit.all().filter(|piece| {
        piece.is(Role::Other) && is_bracketed(*piece) && !piece.parts().any(Piece::is_token)
    });
    let tables = lists.map(|list| list.parts().filter(is_row).collect::<Vec<_>>());
    tables.filter(|rows| rows.len() > 1 && !is_expected(rows[0])).flatten().collect()
}

impl Comparison<'_> {
    /// Whether an old row's values are still together, in a row, a test or a data file.
    pub(super) fn has_row(&self, row: Piece) -> bool {
        let mut wanted: Vec<String> = literals(row).collect();
        // A row may start with a label, which is free to change.
        wanted.drain(..usize::from(wanted.len() > 2 && wanted[0].parse::<f64>().is_err()));
        // Go lets a row leave out its zeros.
        wanted.retain(|value| !value.is_empty() && (value != "0" || !row.text().starts_with('{')));
        let covers = |values: &Vec<String>| wanted.iter().all(|value| values.contains(value));
        let is_spelt_out = |test: &Unit| covers(&test.literals().collect()) && rows(test).len() < 2;
        self.rows.iter().any(covers)
            || wanted.iter().all(|value| self.has_value(value))
                && (!self.data.is_empty() || self.edited_tests().any(is_spelt_out))
    }
}
