//! Reads parts of a safetensors file as they are needed, so that the model is never in memory.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use ndarray::ArrayView2;
use rustc_hash::FxHashMap;
use serde::Deserialize;

const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Tensors of little-endian `f32`.
pub(super) struct Tensors {
    file: File,
    entries: FxHashMap<String, Entry>,
    data_start: u64,
    buffer: Vec<f32>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    data_offsets: (u64, u64),
}

impl Tensors {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut length) = (File::open(path)?, [0; 8]);
        file.read_exact(&mut length)?;
        let mut header = vec![0; u64::from_le_bytes(length).min(MAX_HEADER_BYTES) as usize];
        file.read_exact(&mut header)?;
        let (entries, data_start) = (serde_json::from_slice(&header)?, 8 + header.len() as u64);
        Ok(Self { file, entries, data_start, buffer: Vec::new() })
    }

    /// Rows of the tensor `name`, from row `first` on.
    pub fn rows(
        &mut self,
        name: &str,
        first: usize,
        (rows, width): (usize, usize),
    ) -> io::Result<ArrayView2<'_, f32>> {
        let missing = || io::Error::other(format!("it has no {name} of the expected size"));
        let (start, end) = self.entries.get(name).ok_or_else(missing)?.data_offsets;
        let bytes = |rows: usize| (rows * width * size_of::<f32>()) as u64;
        if bytes(first + rows) > end.saturating_sub(start) {
            return Err(missing());
        }
        self.buffer.resize(self.buffer.len().max(rows * width), 0.0);
        let values = &mut self.buffer[..rows * width];
        let offset = self.data_start.saturating_add(start + bytes(first));
        self.file.read_exact_at(bytemuck::cast_slice_mut(values), offset)?;
        ArrayView2::from_shape((rows, width), &*values).map_err(io::Error::other)
    }
}
