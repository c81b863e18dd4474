//! A FID as Markdown, and back. No text within a section can pass for the start of another.

use std::collections::BTreeMap;
use std::fmt::Write;

use savant_common::protocol::{FidId, FidStatus};
use savant_common::text::{fence, front_matter, harmless, one_line};
use serde::{Deserialize, Serialize};

use crate::{Fid, Plan, Severity};

const VERSION: u32 = 1;
/// Those that the operator fills in, for a plan of their own.
const OPERATORS: [&str; 5] = ["Summary", "Description", "Steps", "Files", "Acceptance checks"];
const LISTS: [&str; 6] = ["Steps", "Files", "Packages", "Acceptance checks", "Findings", "Lessons"];
const SECTIONS: [&str; 13] = [
    "Summary", "Request", "Facts", "Description", "Impact", "Steps", "Files", "Packages",
    "Acceptance checks", "Findings", "Resolution", "Lessons", "Notes",
];

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Head {
    version: u32,
    #[serde(default)]
    status: FidStatus,
    #[serde(default)]
    severity: Severity,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    scaffold: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<FidId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<FidId>,
}

impl Plan {
    /// Without the sections that are empty.
    pub fn to_markdown(&self) -> String {
        body(&Fid::new(FidId { year: 0, day: 0, number: 0 }, self.clone()), false)
    }
}

impl Fid {
    /// All that an approval of it covers.
    pub fn terms_as_markdown(&self) -> String {
        let needs = self.depends_on.iter().map(|id| format!("\nIt comes after {id}.\n"));
        let scaffold =
            self.is_scaffold.then(|| "\nIts tests are written before its code.\n".to_owned());
        [self.plan.to_markdown()].into_iter().chain(needs).chain(scaffold).collect()
    }

    pub fn to_markdown(&self) -> String {
        let head = Head {
            version: VERSION,
            status: self.status,
            severity: self.plan.severity,
            scaffold: self.is_scaffold,
            depends_on: self.depends_on.clone(),
            parts: self.parts.clone(),
        };
        format!(
            "---\n{}---\n{}",
            serde_yaml::to_string(&head).unwrap_or_default(),
            body(self, self.plan.steps.is_empty() && self.parts.is_empty())
        )
    }

    /// The error names the line where it can.
    pub fn parse(id: FidId, text: &str) -> Result<Self, String> {
        let (front, rest) =
            front_matter(text).ok_or("it has no front matter between `---` lines")?;
        let head: Head =
            serde_yaml::from_str(&front.to_lowercase()).map_err(|error| error.to_string())?;
        if head.version != VERSION {
            return Err(format!("this Savant reads version {VERSION}, not {}", head.version));
        }
        let (mut title, mut current) = (None, SECTIONS[0]);
        let mut sections: BTreeMap<&str, Vec<(usize, &str)>> = BTreeMap::new();
        let mut seen = Vec::new();
        for (line, number) in rest.lines().map(str::trim_end).zip(front.lines().count() + 2..) {
            match heading(line) {
                Some(name) if seen.contains(&name) => {
                    return Err(format!("line {number}: a second `{name}`"));
                }
                Some(name) => {
                    seen.push(name);
                    current = name;
                }
                None if seen.is_empty() && title.is_none() && after("#", line).is_some() => {
                    title = after("#", line)
                }
                // A section of the operator's own cannot be part of a list.
                None if LISTS.contains(&current) && after("##", line).is_some() => {
                    current = "Notes";
                    sections.entry(current).or_default().push((number, line));
                }
                None => sections.entry(current).or_default().push((number, line)),
            }
        }
        let lines = |name: &str| sections.get(name).map_or(&[][..], Vec::as_slice);
        let prose = |name| {
            let plain = lines(name).iter().map(|(_, line)| {
                line.strip_prefix('\\').filter(|_| is_like_heading(line)).unwrap_or(line)
            });
            plain.collect::<Vec<_>>().join("\n").trim().to_owned()
        };
        let code =
            |name| Ok::<_, String>(items(lines(name))?.iter().map(|item| unquoted(item)).collect());
        let plan = Plan {
            title: title.ok_or("it has no `# Title` line")?.into(),
            severity: head.severity,
            summary: prose("Summary"),
            description: prose("Description"),
            steps: items(lines("Steps"))?,
            files: code("Files")?,
            acceptance: code("Acceptance checks")?,
            packages: code("Packages")?,
        };
        Ok(Self {
            id,
            status: head.status,
            is_scaffold: head.scaffold,
            depends_on: head.depends_on,
            parts: head.parts,
            request: prose("Request"),
            plan: plan.tidied(),
            facts: prose("Facts"),
            impact: prose("Impact"),
            findings: items(lines("Findings"))?,
            resolution: prose("Resolution"),
            lessons: items(lines("Lessons"))?,
            notes: prose("Notes"),
        })
    }
}

/// A FID with no plan yet `keeps_empty` sections, to be filled in.
fn body(fid: &Fid, keeps_empty: bool) -> String {
    let prose = |text: &str| -> String {
        let text = harmless(text);
        let escape = |line| if is_like_heading(line) { "\\" } else { "" };
        text.trim().lines().map(|line| format!("{}{line}\n", escape(line))).collect()
    };
    let list = |items: &[String]| {
        items.iter().map(|item| format!("- {}\n", one_line(&harmless(item)))).collect()
    };
    let code =
        |items: &[String]| items.iter().map(|item| format!("- {}\n", quoted(item))).collect();
    let Plan { title, summary, description, steps, files, acceptance, packages, .. } = &fid.plan;
    let contents: [String; 13] = [
        prose(summary),
        prose(&fid.request),
        prose(&fid.facts),
        prose(description),
        prose(&fid.impact),
        steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}\n")).collect(),
        code(files),
        code(packages),
        code(acceptance),
        list(&fid.findings),
        prose(&fid.resolution),
        list(&fid.lessons),
        prose(&fid.notes),
    ];
    let mut text = format!("# {title}\n");
    for (name, content) in SECTIONS.iter().zip(contents) {
        let _ = match content.is_empty() {
            true if keeps_empty && OPERATORS.contains(name) => writeln!(text, "\n## {name}"),
            true => continue,
            false => write!(text, "\n## {name}\n\n{content}"),
        };
    }
    text
}

/// The rest of a `line` that opens with `mark` and a space of any kind.
fn after<'a>(mark: &str, line: &'a str) -> Option<&'a str> {
    line.strip_prefix(mark)?.strip_prefix(char::is_whitespace)
}

fn heading(line: &str) -> Option<&'static str> {
    let name = one_line(after("##", line)?);
    SECTIONS.into_iter().find(|known| known.eq_ignore_ascii_case(&name))
}

fn is_like_heading(line: &str) -> bool {
    heading(line.trim_start_matches('\\')).is_some()
}

/// A list's items. An indented line goes on with the item above it.
fn items(lines: &[(usize, &str)]) -> Result<Vec<String>, String> {
    let mut items: Vec<String> = Vec::new();
    for (number, line) in lines.iter().filter(|(_, line)| !line.is_empty()) {
        let (mark, rest) =
            line.trim_start().split_once(char::is_whitespace).unwrap_or((line.trim_start(), ""));
        let is_item = ["-", "*", "+"].contains(&mark)
            || mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
        match items.last_mut() {
            _ if is_item => items.push(unticked(rest).into()),
            Some(last) if line.starts_with(char::is_whitespace) => last.extend([" ", line.trim()]),
            _ => {
                return Err(format!(
                    "line {number}: this section is a list; start the line with `- `"
                ));
            }
        }
    }
    items.retain(|item| !item.is_empty());
    Ok(items)
}

/// A tick in a box is no evidence, and no change of the plan.
pub(crate) fn unticked(mut item: &str) -> &str {
    while let Some(rest) =
        ["[ ] ", "[x] ", "[X] "].iter().find_map(|mark| item.trim().strip_prefix(mark))
    {
        item = rest;
    }
    item.trim()
}

fn quoted(code: &str) -> String {
    let (fence, gap) = (fence(code, 1), if code.contains('`') { " " } else { "" });
    format!("{fence}{gap}{code}{gap}{fence}")
}

fn unquoted(item: &str) -> String {
    let (fence, rest) = item.split_at(item.len() - item.trim_start_matches('`').len());
    rest.strip_suffix(fence).unwrap_or(item).trim().into()
}
