//! Puts whole definitions into a file. Small models often answer with one function, not its file.
//!
//! A definition is found by its keyword and ends where the indentation says, in any language.

use std::ops::Range;

const KEYWORDS: &[&str] = &["class", "def", "enum", "fn", "func", "function", "struct"];
const MODIFIERS: &[&str] = &["async", "const", "default", "export", "pub", "pub(crate)", "unsafe"];

/// The name of each definition in `text`, at any depth.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(name_defined_by)
}

fn name_defined_by(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace().skip_while(|word| MODIFIERS.contains(word));
    words.next().filter(|word| KEYWORDS.contains(word))?;
    let name = words.next()?.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    (!name.is_empty()).then_some(name)
}

/// An import that is complete on one line.
pub(super) fn is_import(line: &str) -> bool {
    ["import ", "from ", "use "].iter().any(|start| line.starts_with(start))
        && !line.ends_with(['(', '{'])
}

/// `file` with the line `import` after its last import, or else before its first definition.
fn with_import(file: &str, import: &str) -> String {
    let mut lines: Vec<&str> = file.lines().collect();
    if !lines.contains(&import) {
        let first = lines.iter().position(|line| name_defined_by(line).is_some());
        let first = first.map_or(0, |head| extent(&lines, head, true).start);
        match lines[..first].iter().rposition(|line| is_import(line)) {
            Some(last) => lines.insert(last + 1, import),
            None => drop(lines.splice(first..first, [import, ""])),
        }
    }
    lines.join("\n") + "\n"
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// A comment, decorator or attribute, which belongs to the definition below it.
fn is_preface(line: &str) -> bool {
    line.trim_start().starts_with(['#', '@', '/', '*'])
}

/// The lines of the definition whose keyword is on line `head`, with or without its preface.
fn extent(lines: &[&str], head: usize, with_preface: bool) -> Range<usize> {
    let depth = indent(lines[head]).len();
    let belongs = |line: &&&str| {
        let continues = line.trim_start().starts_with([')', ']', '}', '{'])
            || ["end", "where"].contains(&line.trim());
        line.trim().is_empty()
            || indent(line).len() > depth
            || indent(line).len() == depth && continues
    };
    let body = &lines[head + 1..][..lines[head + 1..].iter().take_while(belongs).count()];
    let length = body.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1);
    let preface =
        lines[..head].iter().rev().take_while(|line| with_preface && is_preface(line)).count();
    head - preface..head + 1 + length
}

/// `file` with the definitions in `block` in place of their namesakes, or added at its end. `None`
/// if the block holds more than those and imports, or the file has two definitions of one of the names.
pub(super) fn splice(file: &str, block: &str) -> Option<String> {
    let new: Vec<&str> = block.lines().collect();
    let (mut result, mut next) = (file.to_owned(), 0);
    while let Some(offset) =
        new[next..].iter().position(|line| !line.trim().is_empty() && !is_preface(line))
    {
        let head = next + offset;
        if is_import(new[head]) {
            (result, next) = (with_import(&result, new[head]), head + 1);
            continue;
        }
        let (name, given) = (name_defined_by(new[head])?, extent(&new, head, true));
        let old: Vec<&str> = result.lines().collect();
        let mut namesakes = (0..old.len()).filter(|line| name_defined_by(old[*line]) == Some(name));
        let (replaced, margin, gap) = match (namesakes.next(), namesakes.next()) {
            (Some(line), None) => (extent(&old, line, given.start < head), indent(old[line]), ""),
            (None, _) => {
                (old.len()..old.len(), indent(new[head]), if old.is_empty() { "" } else { "\n" })
            }
            _ => return None,
        };
        let moved =
            new[given.clone()].iter().map(|line| match line.strip_prefix(indent(new[head])) {
                Some(rest) if !rest.is_empty() => format!("{margin}{rest}\n"),
                _ => format!("{}\n", line.trim_end()),
            });
        let kept = |lines: &[&str]| lines.iter().flat_map(|line| [*line, "\n"]).collect::<String>();
        result = format!(
            "{}{gap}{}{}",
            kept(&old[..replaced.start]),
            moved.collect::<String>(),
            kept(&old[replaced.end..])
        );
        next = given.end;
    }
    (next > 0).then_some(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_replaces_its_namesake_and_nothing_else() {
        let file = "import os\n\nclass A:\n    @cached\n    def one(self):\n        return 0\n\n    def two(self):\n        return 2\n";
        let spliced = splice(file, "def one(self):\n    x = 1\n\n    return x\n").unwrap();
        assert_eq!(spliced, file.replace("return 0", "x = 1\n\n        return x"));

        let file = "/// Old.\npub fn a(\n    x: u8,\n) -> u8 {\n    0\n}\n\nfn b() {}\n";
        let spliced =
            splice(file, "/// New.\npub fn a(x: u8) -> u8 {\n    x\n}\n\nfn c() {}\n").unwrap();
        assert_eq!(
            spliced,
            "/// New.\npub fn a(x: u8) -> u8 {\n    x\n}\n\nfn b() {}\n\nfn c() {}\n"
        );
    }

    #[test]
    fn imports_are_added_once() {
        let block = "import os\nimport re\ndef a(): 2\n";
        assert_eq!(
            splice("import os\n\ndef a(): 1\n", block).unwrap(),
            "import os\nimport re\n\ndef a(): 2\n"
        );
        assert_eq!(
            splice("# Why.\ndef a(): 1\n", "import re\n").unwrap(),
            "import re\n\n# Why.\ndef a(): 1\n"
        );
    }

    #[test]
    fn anything_unclear_is_not_placed() {
        assert_eq!(splice("def a(): 1\n", "X = 1\ndef a(): 2\n"), None);
        assert_eq!(splice("def a(): 1\n", "return 2\n"), None);
        assert_eq!(splice("class A:\n def a(): 1\nclass B:\n def a(): 1\n", "def a(): 2\n"), None);
    }
}
