//! `SKILL.md`: its front matter and its body.
//!
//! Reading takes what other tools write. Writing keeps to the open format, whose `metadata` holds
//! every further field as text.

use savant_common::text::{clip, front_matter, one_line};
use serde_yaml::{Mapping, Value};

use super::SkillName;

const MAX_BYTES: usize = 512 << 10;
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_DESCRIPTION_CHARS: usize = 1_024;
const MAX_COMPATIBILITY_BYTES: usize = 490;
const FIELDS: [&str; 3] = ["license", "compatibility", "allowed-tools"];

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Manifest {
    pub description: String,
    pub body: String,
    /// All but the name and the description, with their names in lower case.
    pub fields: Mapping,
}

/// The error names a character that a person who reads the text would not see.
pub(crate) fn check_visible(text: &str) -> Result<(), String> {
    let is_unseen = |c: &char| {
        c.is_control() && !"\n\t\r".contains(*c)
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e0fff}')
    };
    text.chars()
        .find(is_unseen)
        .map_or(Ok(()), |c| Err(format!("it holds the invisible character U+{:04X}", u32::from(c))))
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, String> {
        let manifest = Self::parse_part(text)?;
        match manifest.description.is_empty() {
            true if front_matter(text).is_none() => {
                Err("it has no front matter that opens and closes with a `---` line".into())
            }
            true => Err("its front matter has no `description`".into()),
            false => Ok(manifest),
        }
    }

    /// The front matter, or its description, may be missing.
    pub fn parse_part(text: &str) -> Result<Self, String> {
        let (head, body) = front_matter(text).unwrap_or(("", text));
        if text.len() > MAX_BYTES || head.len() > MAX_HEAD_BYTES {
            return Err(format!(
                "it is longer than {} KiB, or its front matter than {}",
                MAX_BYTES >> 10,
                MAX_HEAD_BYTES >> 10
            ));
        }
        check_visible(text)?;
        let written: Option<Mapping> = serde_yaml::from_str(head)
            .or_else(|error| serde_yaml::from_str(&with_quoted_prose(head)).map_err(|_| error))
            .map_err(|error| format!("its front matter is broken: {error}"))?;
        let mut fields = lowered(written.unwrap_or_default());
        fields.shift_remove("name");
        let description =
            one_line(&fields.shift_remove("description").map(plain).unwrap_or_default());
        check_visible(&description)?;
        let end = description.char_indices().nth(MAX_DESCRIPTION_CHARS).map(|(end, _)| end);
        let description = description[..end.unwrap_or(description.len())].trim_end().into();
        Ok(Self { description, body: body.trim_start_matches('\n').trim_end().into(), fields })
    }

    /// At the top, or in `metadata`.
    pub fn field(&self, name: &str) -> Option<&Value> {
        let metadata =
            self.fields.get("metadata").and_then(Value::as_mapping).into_iter().flatten();
        let is_it =
            |(key, _): &(&Value, _)| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
        self.fields.iter().chain(metadata).find(is_it).map(|(_, value)| value)
    }

    pub fn words(&self, name: &str) -> String {
        self.field(name).cloned().map(plain).unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> bool {
        ["true", "yes", "on", "1"].contains(&self.words(name).trim().to_lowercase().as_str())
    }

    pub fn render(&self, name: &SkillName) -> String {
        // The format's own parser ends the front matter at any three hyphens.
        let text = |value: &str| Value::from(value.replace("---", "—"));
        let (mut head, mut metadata) = (Mapping::new(), Mapping::new());
        head.insert("name".into(), name.as_str().into());
        head.insert("description".into(), text(&self.description));
        for (key, value) in self.fields.clone() {
            match (plain(key).as_str(), value) {
                ("metadata", Value::Mapping(own)) => metadata.extend(
                    own.into_iter().map(|(key, value)| (text(&plain(key)), text(&plain(value)))),
                ),
                ("compatibility", value) => {
                    head.insert(
                        "compatibility".into(),
                        text(&clip(&plain(value), MAX_COMPATIBILITY_BYTES)),
                    );
                }
                (key, value) if FIELDS.contains(&key) => {
                    drop(head.insert(key.into(), text(&plain(value))))
                }
                (key, value) => drop(metadata.insert(text(key), text(&plain(value)))),
            }
        }
        head.extend((!metadata.is_empty()).then(|| ("metadata".into(), metadata.into())));
        let head = serde_yaml::to_string(&head).expect("it holds only text");
        format!("---\n{head}---\n\n{}\n", self.body)
    }
}

fn lowered(fields: Mapping) -> Mapping {
    fields.into_iter().map(|(key, value)| (plain(key).to_lowercase().into(), value)).collect()
}

/// A list becomes its words, and anything more JSON.
pub(crate) fn plain(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Sequence(items) if items.iter().all(Value::is_string) => {
            items.into_iter().map(plain).collect::<Vec<_>>().join(" ")
        }
        other => serde_json::to_string(&other).unwrap_or_default(),
    }
}

/// Other tools take a description with a colon in it unquoted, so their skills have them.
fn with_quoted_prose(head: &str) -> String {
    let quoted = head.lines().map(|line| match line.split_once(": ") {
        Some((key, prose))
            if prose.contains(": ")
                && (key == "argument-hint" || !prose.trim().starts_with(['"', '\'', '[', '{']))
                && !key.starts_with(' ') =>
        {
            format!("{key}: {}\n", serde_json::Value::from(prose))
        }
        _ => format!("{line}\n"),
    });
    quoted.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_read_is_written_in_the_open_format_and_reads_back() {
        let name = SkillName::new("a").unwrap();
        let parts = [
            "description: Use when: x",
            "Description: >\n  two\n  lines",
            "description: 'a --- b'",
            "name: Other",
            "immutable: true",
            "allowed-tools: [Read, Bash]",
            "metadata: {a: {b: [1]}, c: 2,}",
            "license:",
            "[",
            "argument-hint: [a: b | c]",
            "compatibility: é",
            "",
            "\t",
            "x: &a [*a]",
            "? [1]\n: 2",
        ];
        let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2_000 {
            let head: Vec<_> =
                (0..random.usize(..5)).map(|_| parts[random.usize(..parts.len())]).collect();
            let Ok(manifest) = Manifest::parse(&format!("---\n{}\n---\nBody.\n", head.join("\n")))
            else {
                continue;
            };
            let text = manifest.render(&name);
            let again = Manifest::parse(&text).unwrap();
            assert_eq!(
                (again.flag("immutable"), &*again.body),
                (head.contains(&"immutable: true"), "Body.")
            );
            assert_eq!((again.render(&name), text.matches("---").count()), (text.clone(), 2));
            assert!(
                again
                    .fields
                    .keys()
                    .all(|key| *key == "metadata" || FIELDS.iter().any(|own| key == own))
            );
            parsed += 1;
        }
        assert!(parsed > 200, "{parsed}");
    }
}
