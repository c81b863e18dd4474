//! A command's output, in bounded memory: its start, its end, and a capped file for the rest.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use savant_common::text::settled;

const HEAD_BYTES: usize = 6_000;
/// Errors come last, so the end gets more room.
const TAIL_BYTES: usize = 14_000;
const MAX_SAVED_BYTES: usize = 16 << 20;

pub(crate) struct Capture {
    head: Vec<u8>,
    tail: Vec<u8>,
    /// Bytes dropped between `head` and `tail`.
    dropped: usize,
    folder: PathBuf,
    saved: Option<Saved>,
}

struct Saved {
    file: File,
    path: PathBuf,
    bytes: usize,
    whole: bool,
}

impl Capture {
    pub fn new(folder: PathBuf) -> Self {
        Self { head: Vec::new(), tail: Vec::new(), dropped: 0, folder, saved: None }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let size = self.head.len() + self.tail.len();
        if self.dropped == 0 && size + bytes.len() > HEAD_BYTES + TAIL_BYTES {
            self.saved = self.start_saving();
        }
        if let Some(saved) = &mut self.saved {
            saved.append(bytes);
        }
        let (first, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    fn start_saving(&self) -> Option<Saved> {
        let named = tempfile::Builder::new().prefix("").suffix(".log").tempfile_in(&self.folder);
        let (file, path) = named.ok()?.keep().ok()?;
        let mut saved = Saved { file, path, bytes: 0, whole: true };
        saved.append(&self.head);
        saved.append(&self.tail);
        Some(saved)
    }

    /// What `take` would give with nothing left out, if all of that was saved.
    pub fn whole(&self) -> Option<String> {
        let bytes = match &self.saved {
            None if self.dropped == 0 => [self.head.as_slice(), &self.tail].concat(),
            Some(Saved { path, whole: true, .. }) => std::fs::read(path).ok()?,
            _ => return None,
        };
        Some(settled(&String::from_utf8_lossy(&bytes)).into_owned())
    }

    /// The end of the output so far, from the start of a line.
    pub fn recent(&self) -> String {
        let bytes = match self.dropped {
            0 => [self.head.as_slice(), &self.tail].concat(),
            _ => self
                .tail
                .iter()
                .copied()
                .skip_while(|byte| !b"\r\n".contains(byte))
                .skip(1)
                .collect(),
        };
        let torn_end = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        settled(&String::from_utf8_lossy(&bytes[..bytes.len() - torn_end])).into_owned()
    }

    /// The output since the last call.
    pub fn take(&mut self) -> String {
        let Self { mut head, mut tail, mut dropped, saved, .. } =
            std::mem::replace(self, Self::new(self.folder.clone()));
        let text = |bytes: &[u8]| settled(&String::from_utf8_lossy(bytes)).into_owned();
        if dropped == 0 {
            head.append(&mut tail);
            return text(&head);
        }
        let torn_end = head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let torn_start = tail.iter().take(3).take_while(|byte| *byte & 0xc0 == 0x80).count();
        dropped += torn_end + torn_start;
        let pointer = match saved {
            Some(Saved { path, whole: true, .. }) => {
                format!("; all of it is in {}", path.display())
            }
            Some(Saved { path, bytes, .. }) => {
                format!("; the first {bytes} are in {}", path.display())
            }
            None => String::new(),
        };
        let (head, tail) = (text(&head[..head.len() - torn_end]), text(&tail[torn_start..]));
        format!("{head}\n[… {dropped} bytes left out{pointer} …]\n{tail}")
    }
}

impl Saved {
    fn append(&mut self, bytes: &[u8]) {
        let fitting = &bytes[..bytes.len().min(MAX_SAVED_BYTES - self.bytes)];
        let written = self.whole && self.file.write_all(fitting).is_ok();
        self.bytes += if written { fitting.len() } else { 0 };
        self.whole = written && fitting.len() == bytes.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn s5_cuts_fall_between_characters() {
        let folder = tempfile::tempdir().unwrap();
        for shift in 0..3 {
            let mut capture = Capture::new(folder.path().to_owned());
            let output = format!("{0}{1}{0}", "x".repeat(shift), "日".repeat(20_000));
            output.as_bytes().chunks(1_000).for_each(|chunk| capture.push(chunk));
            let text = capture.take();
            assert!(text.contains("bytes left out") && !text.contains('\u{fffd}'));
            let saved = text.split(" is in ").nth(1).unwrap().split(' ').next().unwrap();
            assert_eq!(std::fs::read_to_string(saved).unwrap(), output);
        }
    }
}
