//! Finds the fenced blocks in a reply, and the file names before, on or just inside their fences.

/// Fences that hold commands or output to go with an explanation.
const NOT_FILES: &[&str] = &["bash", "sh", "shell", "console", "text", "output"];

#[derive(Debug)]
pub(super) struct Block {
    pub name: Option<String>,
    pub code: String,
}

/// The blocks that hold code. `None` if the reply stops inside one.
pub(super) fn blocks(reply: &str, exists: impl Fn(&str) -> bool) -> Option<Vec<Block>> {
    let mut blocks = Vec::new();
    let (mut lines, mut heading) = (reply.lines(), "");
    while let Some(line) = lines.next() {
        let Some((ticks, info)) = fence(line) else {
            heading = if line.trim().is_empty() { heading } else { line };
            continue;
        };
        let mut body = block(&mut lines, ticks)?;
        let outside = name_in(info, &exists).or_else(|| name_in(heading, &exists));
        let first = body.first().copied().unwrap_or_default();
        let label = first.trim_start_matches(['#', '/', ' ']).trim();
        let label = label.rsplit([' ', ':']).next().filter(|_| label.split(' ').count() <= 2);
        // A name inside the fence is a label, unless the file was named already and it is a comment.
        let inner =
            label.filter(|label| exists(label) && (outside.is_none() || first.trim() == *label));
        let name = inner
            .map(str::to_owned)
            .or_else(|| outside.filter(|name| !NOT_FILES.contains(&info) || is_like(name, info)));
        body.drain(..usize::from(inner.is_some()));
        if name.is_some() || !NOT_FILES.contains(&info) {
            blocks.push(Block { name, code: body.iter().flat_map(|line| [*line, "\n"]).collect() });
        }
        heading = "";
    }
    Some(blocks)
}

/// Whether a fence of commands or text can be the file `name`, not words about it.
fn is_like(name: &str, info: &str) -> bool {
    name.ends_with(if ["text", "output"].contains(&info) { ".txt" } else { "sh" })
}

fn fence(line: &str) -> Option<(usize, &str)> {
    let info = line.trim_start_matches('`');
    let ticks = line.len() - info.len();
    (ticks >= 3).then(|| (ticks, info.trim()))
}

/// The lines up to the closing fence. A fence with a language opens a block within the file.
fn block<'a>(lines: &mut impl Iterator<Item = &'a str>, ticks: usize) -> Option<Vec<&'a str>> {
    let (mut body, mut depth) = (Vec::new(), 0);
    loop {
        let line = lines.next()?;
        match fence(line).filter(|(inner, _)| *inner >= ticks) {
            Some((_, "")) if depth == 0 => return Some(body),
            Some((_, "")) => depth -= 1,
            Some(_) => depth += 1,
            None => {}
        }
        body.push(line);
    }
}

/// A line that is a path and little else, or a lead-in that mentions exactly one existing file.
fn name_in(line: &str, exists: &impl Fn(&str) -> bool) -> Option<String> {
    let words = line.split(|c: char| c.is_whitespace() || "*`'\":#()[],=".contains(c));
    let words: Vec<&str> =
        words.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty()).collect();
    let has_ending = |word: &str| {
        let ending = word.rsplit_once('.').map_or("", |(_, ending)| ending);
        ending.starts_with(|c: char| c.is_ascii_alphabetic())
            && ending.chars().all(|c| c.is_ascii_alphanumeric())
    };
    let is_label = words.len() <= 3;
    let mut names = words.iter().filter(|word| exists(word) || is_label && has_ending(word));
    let name =
        names.next().filter(|_| is_label || line.trim_end_matches(['*', ' ']).ends_with(':'))?;
    names.all(|other| other == name).then(|| name.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(reply: &str) -> Option<String> {
        let blocks = blocks(reply, |name| ["a.py", "b.py", "Makefile"].contains(&name))?;
        Some(
            blocks
                .iter()
                .map(|block| format!("{}={}", block.name.as_deref().unwrap_or("?"), block.code))
                .collect(),
        )
    }

    #[test]
    fn a_name_is_found_however_it_is_dressed() {
        for reply in [
            "a.py\n```python\nx\n```",
            "### **File: `a.py`**\n\n```\nx\n```\nDone.",
            "Here is the corrected version of `a.py` with the fix:\n```python\nx\n```",
            "```python a.py\nx\n```",
            "```python\n# a.py\nx\n```",
            "```\na.py\nx\n```",
            "a.py\n```\nx\n```\nThen test a.py with:\n```bash\npytest\n```",
        ] {
            assert_eq!(found(reply).as_deref(), Some("a.py=x\n"), "{reply}");
        }
        assert_eq!(
            found("new/c.md\n```\n```sh\nls\n```\n```").unwrap(),
            "new/c.md=```sh\nls\n```\n"
        );
    }

    #[test]
    fn no_name_is_guessed() {
        assert_eq!(found("No change is needed.").as_deref(), Some(""));
        assert_eq!(found("As a.py calls b.py, use this:\n```\nx\n```").as_deref(), Some("?=x\n"));
        assert_eq!(found("a.py\n```python\ncut off"), None);
    }

    #[test]
    fn only_lines_of_the_reply_are_ever_written() {
        let pieces = ["```", "````", "```py", "a.py", "# b.py", "é", "", "see Makefile:"];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..10_000 {
            let lines: Vec<_> =
                (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for block in blocks(&lines.join("\n"), |name| name.len() > 3).unwrap_or_default() {
                assert!(lines.join("\n").contains(&block.code));
            }
        }
    }
}
