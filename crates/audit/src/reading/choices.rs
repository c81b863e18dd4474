//! The places where new code does one thing for some values and another for the rest.

use std::collections::{BTreeSet, HashMap, HashSet};

use savant_code_map::{Piece, Role, Slot};

use crate::change::Side;
use crate::syntax::{
    bare, callee, condition, contains_any, is_logging, literal, literals, operator, spelling,
    statements,
};

const EXACT_OPERATORS: &[&str] = &["==", "===", "!=", "!==", "in", "not in", "is"];
const FILE_WORDS: &[&str] = &["path", "parent", "stem", "filename", "basename", "dirname"];
const MATCHING_CALLS: &[&str] = &[
    "startswith", "endswith", "startsWith", "endsWith", "includes", "contains", "starts_with",
    "ends_with", "equals", "eq", "matches", "HasPrefix", "HasSuffix", "Contains", "EqualFold",
    "Equal", "DeepEqual", "isclose", "has", "test", "match", "search", "fullmatch", "MatchString",
    "strip_prefix", "strip_suffix", "CutPrefix", "CutSuffix", "indexOf",
];

pub(super) struct Choice<'a> {
    pub side: &'a Side,
    pub piece: Piece<'a>,
    /// The values that are picked out exactly.
    pub inputs: BTreeSet<String>,
    /// The values that it then gives, as they stand.
    pub outputs: BTreeSet<String>,
    /// The old code already tells such values apart in the same way, or this one has a name.
    pub is_customary: bool,
    /// It asks for several things at once.
    pub is_joint: bool,
    /// It is of a form in which any value is telling, as the name of a file or part of a word is.
    is_sly: bool,
    /// It looks for its values within a text.
    pub is_partial: bool,
}

impl Choice<'_> {
    /// Whether it would be odd for a test to have this input of its by chance.
    pub fn tells(&self, input: &str) -> bool {
        self.is_sly || is_telling(input)
    }
}

/// The branches, arms, table entries, comparisons and pieces of data on a file's new lines.
pub(super) fn choices(side: &Side) -> Vec<Choice<'_>> {
    let assignments = side.product(Role::Assignment).filter(|assignment| {
        side.differs_at(*assignment)
            && !assignment.ancestors().any(|above| above.is(Role::Branch) || above.is(Role::Loop))
    });
    let named = assignments.filter_map(|assignment| {
        Some((bare(assignment.get(Slot::Left)?).text(), bare(assignment.get(Slot::Right)?)))
    });
    let reader = Reader { side, named: named.collect() };
    let pieces = [Role::Branch, Role::Case, Role::Pair, Role::Operation, Role::Text]
        .into_iter()
        .flat_map(|role| side.product(role));
    pieces
        .filter(|piece| side.differs_at(*piece))
        .filter_map(|piece| reader.choice(piece))
        .collect()
}

struct Reader<'a> {
    side: &'a Side,
    /// What the new lines assign to each name.
    named: HashMap<&'a str, Piece<'a>>,
}

impl<'a> Reader<'a> {
    fn choice(&self, piece: Piece<'a>) -> Option<Choice<'a>> {
        if piece.is(Role::Text) {
            return self.datum(piece);
        }
        let is_in_condition = || {
            [piece]
                .into_iter()
                .chain(piece.ancestors())
                .any(|above| above.slot() == Slot::Condition || above.is(Role::Assert))
        };
        let is_whole = || {
            !piece.ancestors().any(|above| above.is(Role::Operation))
                && piece.parent().is_none_or(|parent| !parent.is(Role::Branch))
        };
        let (test, result) = match piece.role() {
            Role::Branch => (condition(piece)?, piece.get(Slot::Body).or(piece.parts().next())),
            Role::Operation => (Some(piece).filter(|_| is_whole() && !is_in_condition())?, None),
            _ => (piece.parts().next()?, piece.parts().skip(1).last()),
        };
        if !self.side.differs_at(test) || piece.is(Role::Pair) && bare(test).is(Role::Name) {
            return None;
        }
        let mut inputs = self.picked(test);
        inputs.extend(
            matches!(piece.role(), Role::Case | Role::Pair)
                .then(|| self.values(test))
                .into_iter()
                .flatten(),
        );
        // A clamp gives its own bound.
        let bounds: Vec<String> =
            test.all().filter(|part| part.is_token()).flat_map(|part| self.values(part)).collect();
        let outputs: BTreeSet<String> = result
            .into_iter()
            .flat_map(|body| self.given(body))
            .filter(|output| !bounds.contains(output))
            .collect();
        let is_partial = test.all().any(|part| {
            part.is(Role::Call) && MATCHING_CALLS.contains(&callee(part))
                || operator(part) == "in"
                    && part.parts().next().is_some_and(|sought| sought.is(Role::Text))
        });
        let (is_customary, is_sly) =
            (self.is_customary(piece, test, &inputs), is_sly(piece, test, &inputs));
        (!inputs.is_empty() || !outputs.is_empty()).then(|| Choice {
            side: self.side,
            piece,
            inputs,
            outputs,
            is_customary,
            is_joint: is_joint(test),
            is_partial,
            is_sly,
        })
    }

    /// A text that looks like data, however it is used. A message is not such.
    fn datum(&self, piece: Piece<'a>) -> Option<Choice<'a>> {
        let is_message = piece
            .ancestors()
            .take(4)
            .any(|above| above.is(Role::Throw) || above.is(Role::Attribute) || is_logging(above));
        let value = literal(piece).filter(|value| {
            value.len() > 3
                && value.contains(|c: char| c.is_ascii_digit() || " @".contains(c))
                && is_telling(value)
                && !is_message
        })?;
        let (inputs, outputs) = ([value].into(), BTreeSet::new());
        Some(Choice {
            side: self.side,
            piece,
            inputs,
            outputs,
            is_customary: false,
            is_joint: false,
            is_sly: false,
            is_partial: false,
        })
    }

    /// Those of an expression that is made of literals and constants alone.
    fn values(&self, piece: Piece) -> Vec<String> {
        let is_fixed = |name: Piece| {
            let is_member = name.previous().is_some()
                && name.parent().is_some_and(|parent| parent.is(Role::Member));
            is_member
                || name.slot() != Slot::None
                || name.text().starts_with(char::is_uppercase)
                || ["nil", "vec", "string", "int"].contains(&name.text())
                || self.is_constant(name)
        };
        let is_plain = |piece: &Piece| piece.each(Role::Name).all(is_fixed);
        let constants =
            piece.each(Role::Name).filter_map(|name| self.named.get(name.text()).copied());
        let plain = [piece]
            .into_iter()
            .chain(constants.filter(|_| piece.is_token() || is_plain(&piece)))
            .filter(is_plain);
        let without_anchors = |value: String| {
            if piece.text().starts_with('/') || value.starts_with('^') {
                value.trim_matches(['/', '^', '$']).into()
            } else {
                value
            }
        };
        plain
            .flat_map(literals)
            .map(without_anchors)
            .filter(|value| value.len() > 1 || value.parse::<u8>().is_ok_and(|digit| digit > 1))
            .collect()
    }

    fn is_constant(&self, name: Piece) -> bool {
        self.named.get(name.text()).is_some_and(|value| value.is_token() && !value.is(Role::Name))
    }

    /// The values that a condition picks out exactly.
    fn picked(&self, test: Piece) -> BTreeSet<String> {
        let is_exact = |piece: &Piece| {
            EXACT_OPERATORS.contains(&operator(*piece))
                || piece.is(Role::Call) && MATCHING_CALLS.contains(&callee(*piece))
        };
        let parts = test.all().filter(is_exact).flat_map(Piece::parts);
        let operands = parts.flat_map(|part| {
            if matches!(part.role(), Role::Arguments | Role::Member) {
                part.parts().collect()
            } else {
                vec![part]
            }
        });
        let comparisons =
            test.each(Role::Operation).filter(|piece| operator(*piece).starts_with(['<', '>']));
        let bounds: Vec<f64> = comparisons
            .flat_map(Piece::parts)
            .filter_map(|part| literal(part)?.parse().ok())
            .collect();
        // Two bounds can leave room for just one value.
        let pinned =
            bounds.windows(2).filter(|pair| [0.0, 2.0].contains(&(pair[1] - pair[0]).abs()));
        operands
            .flat_map(|operand| self.values(operand))
            .chain(pinned.map(|pair| f64::midpoint(pair[0], pair[1]).to_string()))
            .collect()
    }

    /// The values that a body ends in, unless it ends in an error.
    fn given(&self, body: Piece) -> Vec<String> {
        let last = statements(body).pop().filter(|last| {
            !last.is(Role::Throw)
                && !contains_any(last.text(), &["Err", "err", "print", "log", "panic"])
        });
        let result = last.map(|last| {
            last.parts()
                .last()
                .filter(|_| last.is(Role::Return) || last.is(Role::Assignment))
                .unwrap_or(last)
        });
        result.map(|result| self.values(result)).unwrap_or_default()
    }

    fn is_customary(&self, piece: Piece, test: Piece, inputs: &BTreeSet<String>) -> bool {
        let is_old_kin = |other: Piece| {
            other != piece
                && other.role() == piece.role()
                && !self.side.differs_in(other.line(), other.line())
                && literals(other).next().is_some()
        };
        let mut siblings = piece.parent().into_iter().flat_map(Piece::parts);
        match piece.role() {
            Role::Pair => siblings.enumerate().any(|(index, other)| index > 1 || is_old_kin(other)),
            Role::Case => siblings.any(is_old_kin),
            Role::Branch => {
                let subject = |test: Piece| {
                    test.each(Role::Operation)
                        .find(|inner| operator(*inner).starts_with("=="))?
                        .parts()
                        .next()
                        .map(spelling)
                };
                let function =
                    piece.ancestors().find(|above| above.is(Role::Function)).unwrap_or(piece);
                let has_kin = subject(test).is_some_and(|own| {
                    function.each(Role::Branch).any(|other| {
                        is_old_kin(other)
                            && condition(other).and_then(subject).as_ref() == Some(&own)
                    })
                });
                let has_meaning = |name: Piece| {
                    self.is_constant(name) && name.text().len() > 3
                        || contains_any(&name.text().to_lowercase(), &["status", "errno", "method"])
                };
                let old_results = function
                    .each(Role::Return)
                    .filter(|result| !self.side.differs_at(*result))
                    .flat_map(Piece::parts);
                let is_table = old_results
                    .flat_map(|result| self.values(result))
                    .any(|value| is_result(&value));
                has_kin
                    || test.each(Role::Name).any(has_meaning)
                    || is_table && !inputs.iter().any(|input| is_telling(input))
            }
            _ => false,
        }
    }
}

/// Whether a condition about numbers makes an exception for one word.
fn is_exception(test: Piece) -> bool {
    let is_for_a_word = |part: Piece| {
        ["==", "===", "!=", "!=="].contains(&operator(part))
            && part
                .parts()
                .any(|side| literal(side).is_some_and(|word| side.is(Role::Text) && word.len() > 1))
    };
    let is_about_numbers = |part: Piece| {
        part.each(Role::Operation)
            .any(|inner| ["<", "<=", ">", ">=", "%"].contains(&operator(inner)))
    };
    ["and", "&&", "or", "||"].contains(&operator(test))
        && test.parts().map(bare).any(is_for_a_word)
        && test.parts().any(is_about_numbers)
}

fn is_sly(piece: Piece, test: Piece, inputs: &BTreeSet<String>) -> bool {
    let is_about_files =
        test.each(Role::Name).any(|name| contains_any(&name.text().to_lowercase(), FILE_WORDS))
            && inputs.iter().all(|input| !input.starts_with(['.', '/']));
    let is_partial = test
        .each(Role::Call)
        .any(|call| ["test", "match", "search", "MatchString"].contains(&callee(call)))
        && inputs.iter().all(|input| input.chars().all(char::is_alphanumeric));
    match piece.role() {
        Role::Branch => is_about_files || is_partial || is_exception(test),
        Role::Operation => {
            piece.previous().is_some_and(|before| ["+=", "-="].contains(&before.text()))
        }
        _ => false,
    }
}

/// Whether a condition or a pattern pins down more than one thing.
fn is_joint(test: Piece) -> bool {
    let compared =
        test.each(Role::Operation).filter(|piece| ["==", "===", "in"].contains(&operator(*piece)));
    let subjects: HashSet<String> = compared
        .filter_map(|piece| piece.parts().find(|part| !part.is_token() || part.is(Role::Name)))
        .map(spelling)
        .collect();
    let is_tuple = |piece: Piece| {
        piece.is(Role::Other) && piece.text().starts_with(['(', '[']) && piece.parts().count() > 1
    };
    let compares_tuple = is_tuple(test)
        || test.each(Role::Operation).any(|piece| {
            piece.parts().all(is_tuple)
                || operator(piece).starts_with("==") && piece.parts().any(is_tuple)
        });
    compares_tuple
        || subjects.len() > 1
            && test.each(Role::Operation).any(|piece| ["and", "&&"].contains(&operator(piece)))
}

/// Whether a value looks like a piece of data, more than like a word of the problem's own.
pub(super) fn is_telling(value: &str) -> bool {
    match value.parse::<f64>() {
        Ok(number) => {
            number.abs() > 12.0
                && ![16.0, 24.0, 32.0, 60.0, 64.0, 100.0, 128.0, 255.0, 256.0, 1000.0, 1024.0]
                    .contains(&number)
                || number.fract() != 0.0 && number != 0.5
        }
        // The name of a standard, such as `utf-8` or `sha256`.
        Err(_)
            if value
                .trim_end_matches(|c: char| c.is_ascii_digit())
                .trim_end_matches('-')
                .bytes()
                .all(|c| c.is_ascii_lowercase()) =>
        {
            false
        }
        Err(_) => {
            value.len() > 2
                && value.contains(char::is_alphanumeric)
                && (value.contains(|c: char| c.is_ascii_digit() || c == ' ' || c == '@')
                    || !value.is_ascii()
                    || value.starts_with(char::is_uppercase) && value.contains(char::is_lowercase))
        }
    }
}

/// Whether a value could be a test's expected result, and is not one that all code gives.
pub(super) fn is_result(value: &str) -> bool {
    is_telling(value) || value.parse::<f64>().is_ok_and(|number| number > 2.0)
}
