//! Small questions about a piece of code, in any language.

use savant_code_map::{Piece, Role, Slot};

/// The names in a call's callee, as `expect`, `not` and `toBe` in `expect(a).not.toBe(b)`.
pub(crate) fn callee_words(call: Piece<'_>) -> Vec<&str> {
    fn collect<'a>(piece: Piece<'a>, words: &mut Vec<&'a str>) {
        match piece.role() {
            Role::Arguments | Role::Function | Role::Text => {}
            Role::Name => words.push(piece.text()),
            _ => piece.parts().for_each(|part| collect(part, words)),
        }
    }
    let mut words = Vec::new();
    collect(call, &mut words);
    words
}

/// The name that a call calls.
pub(crate) fn callee(call: Piece<'_>) -> &str {
    let named = call.get(Slot::Callee).map(|callee| {
        if callee.is(Role::Member) { callee.parts().last().unwrap_or(callee) } else { callee }
    });
    match named {
        Some(name) if name.is(Role::Name) => name.text(),
        _ => callee_words(call).pop().unwrap_or_default(),
    }
}

pub(crate) fn arguments(call: Piece<'_>) -> impl Iterator<Item = Piece<'_>> {
    call.parts().filter(|part| part.is(Role::Arguments)).flat_map(Piece::parts)
}

/// Past parentheses and the like.
pub(crate) fn bare(piece: Piece<'_>) -> Piece<'_> {
    let mut parts = piece.parts();
    match (parts.next(), parts.next()) {
        (Some(inner), None) if matches!(piece.role(), Role::Group | Role::Statement) => bare(inner),
        _ => piece,
    }
}

/// An operation's first operator.
pub(crate) fn operator(piece: Piece<'_>) -> &str {
    piece
        .children()
        .find(|child| piece.is(Role::Operation) && child.is(Role::Keyword))
        .map_or("", Piece::text)
}

pub(crate) fn condition(branch: Piece<'_>) -> Option<Piece<'_>> {
    // Python's `a if b else c` has no labelled parts.
    branch.get(Slot::Condition).or_else(|| branch.parts().nth(1)).map(bare)
}

/// A function's own name, or the one that it is assigned to.
pub(crate) fn function_name(function: Piece<'_>) -> Option<&str> {
    let holder = function
        .parent()
        .filter(|_| function.slot() == Slot::Right)
        .and_then(|parent| parent.get(Slot::Left));
    function
        .get(Slot::Name)
        .or(holder)
        .and_then(|name| name.each(Role::Name).next_back())
        .map(Piece::text)
}

/// Of a body, without docstrings and directives.
pub(crate) fn statements(body: Piece<'_>) -> Vec<Piece<'_>> {
    let is_remark = |part: &Piece| part.is(Role::Statement) && bare(*part).is(Role::Text);
    if body.is(Role::Block) {
        body.parts().filter(|part| !is_remark(part)).map(bare).collect()
    } else {
        vec![bare(body)]
    }
}

/// The value of a number or a text, however it is spelt.
pub(crate) fn literal(piece: Piece) -> Option<String> {
    let text = piece.text();
    match piece.role() {
        Role::Number => {
            let digits = text.replace('_', "").to_lowercase();
            let decimal = digits
                .split(['u', 'i', 'f', 'n', 'l'])
                .next()
                .and_then(|number| number.parse::<f64>().ok());
            let hexadecimal =
                || Some(u64::from_str_radix(digits.strip_prefix("0x")?, 16).ok()? as f64);
            Some(decimal.or_else(hexadecimal).map_or(digits.clone(), |number| number.to_string()))
        }
        Role::Text if piece.parent().is_some_and(|parent| parent.is(Role::Statement)) => None,
        Role::Text => {
            let quoted = text
                .trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '#')
                .trim_end_matches('#');
            let mark = quoted.chars().next().filter(|mark| "\"'`".contains(*mark));
            Some(
                mark.map_or(text, |mark| quoted.trim_matches(mark))
                    .replace("\\\"", "\"")
                    .replace("\\'", "'")
                    .replace("\r\n", "\n"),
            )
        }
        _ => None,
    }
}

pub(crate) fn literals(piece: Piece<'_>) -> impl Iterator<Item = String> {
    piece.all().filter_map(literal)
}

/// Its words, literals and operators, which formatting does not change.
pub(crate) fn spelling(piece: Piece) -> String {
    spelt(piece, &|name| Some(name))
}

/// The same, with each name as `rename` has it.
pub(crate) fn spelt<'a>(piece: Piece<'a>, rename: &dyn Fn(&'a str) -> Option<&'a str>) -> String {
    let mut text = String::new();
    for token in piece.all() {
        match token.role() {
            Role::Number | Role::Text => {
                text.extend(literal(token).map(|value| {
                    format!("{}{value} ", if token.is(Role::Text) { "'" } else { "" })
                }))
            }
            Role::Name => {
                text.extend(rename(token.text()).into_iter().flat_map(|name| [name, " "]))
            }
            // Indentation alone can move a statement into another block.
            Role::Block => text += &format!("{{{} ", statements(token).len()),
            _ if token.is_token() => text.extend([token.text(), " "]),
            _ => {}
        }
    }
    text
}

/// The word that an attribute starts with, past any module: `skip` in `@pytest.mark.skip(…)`.
pub(crate) fn attribute_name(attribute: Piece<'_>) -> &str {
    let head = attribute
        .text()
        .trim_start_matches(['@', '#', '!', '['])
        .split(['(', ']', '='])
        .next()
        .unwrap_or_default();
    head.rsplit(['.', ':']).next().unwrap_or(head).trim()
}

/// Whether Rust builds this item only for tests.
pub(crate) fn is_test_only(item: Piece) -> bool {
    item.attributes().iter().filter(|attribute| attribute.text().starts_with("#[")).any(
        |attribute| {
            let text = attribute.text().replace(' ', "");
            text.starts_with("#[cfg(test")
                || text.starts_with("#[cfg(all(test")
                || attribute_name(*attribute).ends_with("test")
        },
    )
}

/// The words of a text, as identifiers are made.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

pub(crate) fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// Whether a piece is a call that only prints or logs.
pub(crate) fn is_logging(piece: Piece) -> bool {
    const WORDS: &[&str] = &[
        "print", "println", "printf", "eprint", "eprintln", "fprintln", "fprintf", "console",
        "log", "logger", "logging", "warn", "debug", "info", "trace", "print_exc",
    ];
    piece.is(Role::Call)
        && callee_words(piece)
            .iter()
            .any(|word| WORDS.contains(&word.trim_start_matches('_').to_lowercase().as_str()))
        && !piece.text().to_lowercase().starts_with("math")
}
