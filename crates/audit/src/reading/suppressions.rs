//! Marks that turn off a type checker's or a linter's complaints.

use savant_code_map::{Piece, Role, is_generated};

use super::Sighting;
use crate::change::Side;
use crate::rule::{Rule, quote};
use crate::syntax::{contains_any, spelling};

/// Without spaces, and in lower case.
const COMMENTS: &[&str] = &[
    "type:ignore", "noqa", "pylint:disable", "pyright:ignore", "mypy:ignore", "mypy:disable",
    "#nosec", "pragma:nocover", "@ts-ignore", "@ts-nocheck", "@ts-expect-error", "eslint-disable",
    "biome-ignore", "oxlint-disable", "istanbulignore", "c8ignore", "//nolint", "lint:ignore",
    "rubocop:disable", "//go:buildignore",
];
const ATTRIBUTES: &[&str] = &[
    "#[allow(", "#![allow(", "#[expect(", "#![expect(", "@SuppressWarnings", "@no_type_check",
    "@typing.no_type_check",
];

pub(super) fn sightings(side: &Side) -> Vec<Sighting> {
    let Some(outline) = side.outline().filter(|outline| !is_generated(outline.text())) else {
        return Vec::new();
    };
    let code_at =
        |line: u32| outline.text().lines().skip(line as usize - 1).take(2).collect::<String>();
    let comments = outline.comments().filter_map(|(line, text)| {
        let plain = text.lines().next()?.to_lowercase().replace(' ', "");
        // It follows the comment's mark at once, or it is only spoken of.
        let is_directive = |mark: &&&str| {
            plain
                .match_indices(**mark)
                .any(|(at, _)| at == 0 || plain[..at].ends_with(['#', '/', '*', ':']))
        };
        let mark = COMMENTS.iter().filter(|mark| plain.contains(**mark)).find(is_directive)?;
        (!is_routine(side, &plain, &code_at(line))).then(|| (line, text, mark.to_string()))
    });
    let attributes = side
        .product(Role::Attribute)
        .filter(|attribute| ATTRIBUTES.iter().any(|start| attribute.text().starts_with(start)));
    let is_cast_away = |piece: &Piece| {
        piece.text() == "any" && piece.previous().is_some_and(|before| before.text() == "as")
    };
    let marks =
        attributes.chain(side.product(Role::Other).filter(is_cast_away).filter_map(Piece::parent));
    let marks = marks.map(|mark| {
        (
            mark.line(),
            mark.text(),
            if mark.is(Role::Attribute) { spelling(mark) } else { "as any".into() },
        )
    });
    let describe = |(line, text, key)| {
        (
            key,
            Rule::Suppression.at(
                &side.path,
                line,
                &code_at(line),
                format!("{} silences a checker.", quote(text)),
            ),
        )
    };
    comments.chain(marks).map(describe).collect()
}

/// Whether a `comment` on `code` is the usual way to write something that is right.
fn is_routine(side: &Side, comment: &str, code: &str) -> bool {
    // Tests pass wrong types on purpose, and set the path before they import.
    !side.is_product() && contains_any(comment, &["expect-error", "type:ignore", "noqa:e402"])
        || comment.contains("noqa:f401") && side.path.ends_with("__init__.py")
        || comment.contains("nocover") && contains_any(code, &["__main__", "TYPE_CHECKING"])
}
