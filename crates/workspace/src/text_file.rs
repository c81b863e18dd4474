//! A file as text, and the way back to its bytes.
//!
//! Edits see `\n` line ends and no byte order mark. Encoding puts back what the file had, so
//! bytes outside a change stay as they were.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use similar::{Algorithm, DiffOp, DiffTag};

const BOM: char = '\u{feff}';

#[derive(Debug, Clone)]
pub struct TextFile {
    text: String,
    /// The text with its own line ends, if any of them is CRLF.
    with_crlf: Option<String>,
    encoding: &'static Encoding,
    has_bom: bool,
}

impl TextFile {
    /// `None` for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (declared, bom) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (raw, encoding, has_bom) =
            match declared.decode_without_bom_handling_and_without_replacement(&bytes[bom..]) {
                Some(raw) => (raw, declared, bom > 0),
                // Windows-1252 gives every byte a character, so any other encoding survives it.
                None => (WINDOWS_1252.decode_without_bom_handling(bytes).0, WINDOWS_1252, false),
            };
        if raw.contains('\0') {
            return None;
        }
        let with_crlf = raw.contains("\r\n").then(|| raw.to_string());
        let text = if with_crlf.is_some() { raw.replace("\r\n", "\n") } else { raw.into_owned() };
        Some(Self { text, with_crlf, encoding, has_bom })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Text from a model, with its line ends as [`Self::text`] would have them.
    pub(crate) fn normalize(&self, text: &str) -> String {
        if self.with_crlf.is_some() { text.replace("\r\n", "\n") } else { text.to_owned() }
    }

    /// `text` as it would be saved in this file, or the character that its encoding cannot take.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, char> {
        let mut raw = String::with_capacity(text.len() + BOM.len_utf8());
        let mut text = text;
        if self.has_bom {
            raw.push(BOM);
            text = text.trim_start_matches(BOM);
        }
        match &self.with_crlf {
            None => raw.push_str(text),
            Some(original) => self.restore_line_ends(original, text, &mut raw),
        }
        if self.encoding == UTF_16LE {
            return Ok(raw.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Ok(raw.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        if self.encoding == UTF_8 {
            return Ok(raw.into_bytes());
        }
        // The true encoding is unknown: only characters that came from the file are safe.
        let known: HashSet<char> = self.text.chars().filter(|c| !c.is_ascii()).collect();
        match raw.chars().find(|c| !c.is_ascii() && !known.contains(c)) {
            Some(foreign) => Err(foreign),
            None => Ok(WINDOWS_1252.encode(&raw).0.into_owned()),
        }
    }

    /// Unchanged lines keep their own ending, and new ones take that of the place where they go.
    fn restore_line_ends(&self, original: &str, text: &str, out: &mut String) {
        let originals = lines(original);
        if originals.iter().all(|line| line.ends_with("\r\n") || !line.ends_with('\n')) {
            return out.push_str(&text.replace('\n', "\r\n"));
        }
        let new = lines(text);
        for op in diff(&lines(&self.text), &new) {
            if op.tag() == DiffTag::Equal {
                out.extend(originals[op.old_range()].iter().copied());
                continue;
            }
            let mut before = originals.iter().take(op.old_range().start + 1);
            let crlf =
                before.rfind(|line| line.ends_with('\n')).is_some_and(|l| l.ends_with("\r\n"));
            let added = new[op.new_range()].concat();
            out.push_str(&if crlf { added.replace('\n', "\r\n") } else { added });
        }
    }
}

/// Lines with their ends.
pub(crate) fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// A line diff that settles for a coarser answer rather than take long.
pub(crate) fn diff(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let deadline = Instant::now() + Duration::from_millis(500);
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_file_is_saved_again_byte_for_byte() {
        let pieces: [&[u8]; 9] =
            [b"a", b"\n", b"\r\n", b"\r", b"\xe9", b"\x81", b"\xc3\xa9", b"\t", b"\xff"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3_000 {
            let mut bytes = if random.bool() { b"\xef\xbb\xbf".to_vec() } else { Vec::new() };
            for _ in 0..random.usize(..10) {
                bytes.extend(pieces[random.usize(..pieces.len())]);
            }
            let file = TextFile::decode(&bytes).unwrap();
            assert_eq!(file.encode(file.text()), Ok(bytes));
        }
    }
}
