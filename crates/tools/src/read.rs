//! `read_files`.

use std::fmt::Write;
use std::sync::Arc;

use savant_common::Image;
use savant_common::text::{clip, count};
use savant_echo::Effect;
use savant_workspace::{Excerpt, Location, TextFile, read_regular};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::toolbox::Tool;
use crate::{Action, Context, Output};

const MAX_PATHS: usize = 100;
const MAX_IMAGES: usize = 8;
const MAX_LINE_BYTES: usize = 4_000;
const IMAGE_ENDINGS: &[&str] = &[".png", ".jpg", ".jpeg", ".gif", ".webp"];

/// Read text files or images. Ask for all that you need in one call. Each line comes as
/// `NUMBER|text`; the number and the bar are not part of the file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadFiles {
    /// Relative to the project root. Add `:FIRST-LAST` for a range of lines, as in `src/lib.rs:40-90`.
    paths: Vec<String>,
}

struct Wanted {
    name: String,
    location: Location,
    /// From 1, inclusive.
    first: usize,
    last: usize,
}

impl Tool for ReadFiles {
    const NAME: &str = "read_files";

    fn plan(self, context: Arc<Context>) -> Result<Action, String> {
        if !(1..=MAX_PATHS).contains(&self.paths.len()) {
            return Err(format!("`paths` must name between 1 and {MAX_PATHS} files"));
        }
        let wanted = self
            .paths
            .iter()
            .map(|path| Wanted::parse(path, &context))
            .collect::<Result<Vec<_>, _>>()?;
        let effect =
            Effect::Read(wanted.iter().map(|file| context.place(&file.location)).collect());
        Ok(Action::blocking(self.paths.join(" "), effect, move || read_all(&wanted, &context)))
    }
}

/// For paths that are known to be the project's, and no secret.
pub(crate) fn ranges(paths: &[String], context: &Context) -> Result<Output, String> {
    read_all(
        &paths.iter().map(|path| Wanted::parse(path, context)).collect::<Result<Vec<_>, _>>()?,
        context,
    )
}

fn read_all(wanted: &[Wanted], context: &Context) -> Result<Output, String> {
    let mut output = Output::default();
    let (mut lines, mut failures) = (0, 0);
    for (index, file) in wanted.iter().enumerate() {
        if index > 0 {
            output.text.push('\n');
        }
        // A long file leaves room for those after it.
        let room = context.output_bytes.saturating_sub(output.text.len());
        match file.read(
            context,
            if index + 1 < wanted.len() { room * 2 / 3 } else { room },
            &mut output,
        ) {
            Ok(read) => lines += read,
            Err(problem) => {
                failures += 1;
                output.text.extend([&problem, "\n"]);
            }
        }
    }
    if failures == wanted.len() {
        return Err(output.text.trim_end().to_owned());
    }
    let counts = [(lines, "line"), (output.images.len(), "image"), (failures, "error")];
    let counts =
        counts.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun));
    Ok(Output { summary: counts.collect::<Vec<_>>().join(", "), ..output })
}

impl Wanted {
    fn parse(path: &str, context: &Context) -> Result<Self, String> {
        let ranged = path.rsplit_once(':').and_then(|(name, range)| {
            let (first, last) = range.split_once('-').unwrap_or((range, ""));
            Some((
                name,
                first.parse().ok()?,
                if last.is_empty() { usize::MAX } else { last.parse().ok()? },
            ))
        });
        let ranged = ranged.filter(|_| !context.workspace.root().join(path).exists());
        let (name, first, last) = ranged.unwrap_or((path, 1, usize::MAX));
        Ok(Self {
            name: name.to_owned(),
            location: context.locate(name)?,
            first: usize::max(first, 1),
            last,
        })
    }

    /// Adds the file to `output` in about `room` bytes, and says how many lines that was.
    fn read(&self, context: &Context, room: usize, output: &mut Output) -> Result<usize, String> {
        let name = &self.name;
        let bytes = match &self.location {
            Location::Inside(path) => context.workspace.read(path),
            Location::Outside(path) => read_regular(path).map(Some),
        };
        let bytes = bytes.map_err(|error| error.to_string())?;
        let bytes = bytes
            .ok_or_else(|| format!("{name}: there is no such file; list_files finds names"))?;
        if IMAGE_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending)) {
            if output.images.len() == MAX_IMAGES {
                return Err(format!("{name}: one call reads at most {MAX_IMAGES} images"));
            }
            output.images.push(Image::new(&bytes).map_err(|error| format!("{name}: {error}"))?);
            output.text.extend([name, " (an image, attached)\n"]);
            return Ok(0);
        }
        let file = TextFile::decode(&bytes)
            .ok_or_else(|| format!("{name}: a binary file of {} bytes", bytes.len()))?;
        let total = file.text().lines().count();
        if self.first > total.max(1).min(self.last) {
            return Err(format!(
                "{name}: that range is empty; the file has {}",
                count(total, "line")
            ));
        }
        let (mut body, mut last, mut intact) = (String::new(), self.first - 1, true);
        for line in file.text().lines().take(self.last).skip(last) {
            if body.len() >= room && !body.is_empty() {
                break;
            }
            last += 1;
            intact &= line.len() <= MAX_LINE_BYTES;
            let _ = writeln!(body, "{last}|{}", clip(line, MAX_LINE_BYTES));
        }
        let _ = match (self.first, last == total) {
            (1, true) => write!(output.text, "{name} ({})\n{body}", count(total, "line")),
            (first, _) => write!(output.text, "{name} (lines {first}-{last} of {total})\n{body}"),
        };
        if last < self.last.min(total) {
            let _ = writeln!(
                output.text,
                "[cut here; the rest is {name}:{}-{}]",
                last + 1,
                self.last.min(total)
            );
        }
        if let Location::Inside(path) = &self.location {
            let lines = if intact { self.first - 1..last } else { 0..0 };
            context.editor.memory().shown(path, &bytes, Excerpt { lines, total_lines: total });
        }
        Ok(last + 1 - self.first)
    }
}
