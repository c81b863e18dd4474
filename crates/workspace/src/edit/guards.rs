//! Catches two slips of a model that would damage a file although the edit matched.

use similar::DiffOp;

use super::Problem;
use super::matching::indent_of;

/// Refuses a comment such as `// rest unchanged` where it takes the place of code.
pub(super) fn check_placeholders(
    old: &[&str],
    new: &[&str],
    ops: &[DiffOp],
) -> Result<(), Problem> {
    let code = |lines: &[&str]| {
        lines.iter().filter(|line| !line.trim().is_empty() && comment(line).is_none()).count()
    };
    for op in ops {
        let added = &new[op.new_range()];
        if let Some(line) = added.iter().find(|line| is_placeholder(line) && !old.contains(line))
            && (code(&old[op.old_range()]) > code(added) || code(new) * 2 < code(old))
        {
            return Err(Problem::Placeholder(line.trim().to_owned()));
        }
    }
    Ok(())
}

fn comment(line: &str) -> Option<&str> {
    const OPENERS: &[&str] =
        &["//", "/*", "{/*", "<!--", "#", "--", ";", "%", "...", "…", "[...", "(..."];
    let line = line.trim();
    OPENERS.iter().any(|opener| line.starts_with(opener)).then_some(line)
}

fn is_placeholder(line: &str) -> bool {
    const SUBJECTS: &[&str] = &[
        "rest", "remainder", "remaining", "existing", "other", "previous", "original",
        "everything", "code", "implementation", "functions", "methods", "imports", "tests",
    ];
    const OMISSIONS: &[&str] =
        &["unchanged", "same", "omitted", "here", "before", "brevity", "intact", "unmodified"];
    const ALONE: &[&str] =
        &["unchanged", "same as before", "as before", "no changes", "existing code"];
    let Some(text) = comment(line).map(str::to_lowercase) else { return false };
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
    // `...rest` is a spread, not an ellipsis.
    let ellipsis = text.contains("... ") || text.contains(" ...") || text.contains('…');
    let phrase = words.join(" ");
    ALONE.contains(&phrase.as_str())
        || words.len() <= 10
            && has(SUBJECTS)
            && (ellipsis || has(OMISSIONS) || phrase.starts_with("rest of"))
        || words.is_empty() && ellipsis
}

/// Refuses an edit that brings spaces into a file indented only with tabs, or the reverse.
pub(super) fn check_indentation(old: &str, new: &str) -> Result<(), Problem> {
    let styles = |text: &str| {
        let indents = || text.lines().filter(|line| !line.trim().is_empty()).map(indent_of);
        (indents().any(|i| i.starts_with('\t')), indents().any(|i| i.starts_with("  ")))
    };
    match (styles(old), styles(new)) {
        ((true, false), (true, true)) => Err(Problem::Indentation { file: "tabs", new: "spaces" }),
        ((false, true), (true, true)) => Err(Problem::Indentation { file: "spaces", new: "tabs" }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_told_from_comments() {
        for line in [
            "// rest unchanged",
            "    # ... existing code ...",
            "/* Rest of the file remains the same */",
            "<!-- previous content omitted for brevity -->",
            "// ...",
            "... (other methods unchanged)",
            "# rest of the class",
        ] {
            assert!(is_placeholder(line), "{line}");
        }
        for line in
            ["// Sort the rest by name", "    ...", "...rest,", "#include <rest.h>", "x = 1"]
        {
            assert!(!is_placeholder(line), "{line}");
        }
    }
}
