//! The forward pass of the local model, a BERT encoder, with the mean of its tokens as the result.
//!
//! The texts' tokens are the rows of one matrix, so a batch needs no padding and reads each weight once.

use std::io;
use std::ops::Range;
use std::path::Path;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Axis, s};

use super::tensors::Tensors;

const LAYERS: usize = 6;
const WIDTH: usize = 384;
const HEAD_WIDTH: usize = 32;
const INNER_WIDTH: usize = 1_536;
const EPSILON: f32 = 1e-12;
/// So many rows of weights are still in the processor's cache when they are used.
const SLAB_ROWS: usize = 192;
/// It bounds the memory that a batch takes.
const TEXTS_AT_ONCE: usize = 16;

type Matrix = Array2<f32>;

/// Each text is a list of token ids. The vectors are not yet of length 1.
pub(super) fn embed(weights: &Path, texts: &[Vec<usize>]) -> io::Result<Vec<Vec<f32>>> {
    let (mut model, mut vectors) = (Model(Tensors::open(weights)?), Vec::new());
    for batch in texts.chunks(TEXTS_AT_ONCE) {
        let mut end = 0;
        let span = |text: &Vec<_>| {
            end += text.len();
            end - text.len()..end
        };
        let spans: Vec<_> = batch.iter().map(span).collect();
        let mut states = model.inputs(batch)?;
        for layer in 0..LAYERS {
            states = model.layer(&format!("encoder.layer.{layer}"), &states, &spans)?;
        }
        let pooled = |span| states.slice_axis(Axis(0), span).sum_axis(Axis(0)).to_vec();
        vectors.extend(spans.into_iter().map(|span| pooled(span.into())));
    }
    Ok(vectors)
}

struct Model(Tensors);

impl Model {
    fn inputs(&mut self, texts: &[Vec<usize>]) -> io::Result<Matrix> {
        let tokens: Vec<_> = texts.iter().flat_map(|text| text.iter().enumerate()).collect();
        let mut states = Matrix::zeros((tokens.len(), WIDTH));
        for (mut state, (position, id)) in states.rows_mut().into_iter().zip(tokens) {
            for (table, row) in [("word", *id), ("position", position), ("token_type", 0)] {
                let name = format!("embeddings.{table}_embeddings.weight");
                state += &self.0.rows(&name, row, (1, WIDTH))?.row(0);
            }
        }
        self.normalised("embeddings", states)
    }

    fn layer(&mut self, name: &str, input: &Matrix, spans: &[Range<usize>]) -> io::Result<Matrix> {
        let mut project = |part| self.dense(&format!("{name}.attention.self.{part}"), input, WIDTH);
        let mixed = attention(&project("query")?, &project("key")?, &project("value")?, spans);
        let attended = self.output(&format!("{name}.attention.output"), &mixed, input)?;
        let inner = self.dense(&format!("{name}.intermediate.dense"), &attended, INNER_WIDTH)?;
        self.output(&format!("{name}.output"), &inner.mapv_into(gelu), &attended)
    }

    fn output(&mut self, name: &str, input: &Matrix, residual: &Matrix) -> io::Result<Matrix> {
        let sum = self.dense(&format!("{name}.dense"), input, WIDTH)? + residual;
        self.normalised(name, sum)
    }

    fn dense(&mut self, name: &str, input: &Matrix, width: usize) -> io::Result<Matrix> {
        let (mut output, weights) =
            (Matrix::zeros((input.nrows(), width)), format!("{name}.weight"));
        for (slab, mut columns) in output.axis_chunks_iter_mut(Axis(1), SLAB_ROWS).enumerate() {
            let rows = self.0.rows(&weights, slab * SLAB_ROWS, (columns.ncols(), input.ncols()))?;
            general_mat_mul(1.0, input, &rows.t(), 0.0, &mut columns);
        }
        Ok(output + self.0.rows(&format!("{name}.bias"), 0, (1, width))?)
    }

    fn normalised(&mut self, name: &str, mut states: Matrix) -> io::Result<Matrix> {
        for mut state in states.rows_mut() {
            state -= state.sum() / WIDTH as f32;
            state /= (state.dot(&state) / WIDTH as f32 + EPSILON).sqrt();
        }
        states *= &self.0.rows(&format!("{name}.LayerNorm.weight"), 0, (1, WIDTH))?;
        Ok(states + self.0.rows(&format!("{name}.LayerNorm.bias"), 0, (1, WIDTH))?)
    }
}

/// A token attends only to those of its own text.
fn attention(query: &Matrix, key: &Matrix, value: &Matrix, spans: &[Range<usize>]) -> Matrix {
    let (mut mixed, scale) = (Matrix::zeros(query.dim()), (HEAD_WIDTH as f32).sqrt().recip());
    for span in spans {
        for head in (0..WIDTH).step_by(HEAD_WIDTH) {
            let part = s![span.clone(), head..head + HEAD_WIDTH];
            let mut weights = query.slice(part).dot(&key.slice(part).t());
            for mut row in weights.rows_mut() {
                let most = row.fold(f32::MIN, |most, score| most.max(*score));
                row.mapv_inplace(|score| ((score - most) * scale).exp());
                row /= row.sum();
            }
            general_mat_mul(1.0, &weights, &value.slice(part), 0.0, &mut mixed.slice_mut(part));
        }
    }
    mixed
}

/// With Abramowitz and Stegun's formula 7.1.26 for the error function, which is good to 2e-7.
fn gelu(x: f32) -> f32 {
    let t = (1.0 + 0.327_591_1 * std::f32::consts::FRAC_1_SQRT_2 * x.abs()).recip();
    let inner = 1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4);
    let tail = t * (0.254_829_6 + t * (-0.284_496_72 + t * inner)) * (-0.5 * x * x).exp();
    x.max(0.0) - 0.5 * x.abs() * tail
}
