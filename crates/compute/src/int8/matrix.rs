//! A matrix of 8-bit integers with a scale for each row.

use sentsh_runtime::archive::{Reader, Stored, Writer};
use sentsh_runtime::{Result, ensure};
use serde_json::{Value, json};

use super::{round_to_i8, scale_for};
use crate::simd::{range, vectorised};

/// A matrix whose values are whole numbers from −127 to 127, times the scale of their row.
pub struct Int8Matrix {
    pub(super) levels: Vec<i8>,
    pub(super) scales: Vec<f32>,
}

impl Int8Matrix {
    /// Quantises a row-major matrix with `width` columns.
    pub fn new(values: &[f32], width: usize) -> Self {
        let mut levels = vec![0; values.len()];
        let mut scales = Vec::with_capacity(values.len() / width);
        vectorised! {
            for (row, levels) in values.chunks_exact(width).zip(levels.chunks_exact_mut(width)) {
                let (lowest, highest) = range(row);
                let scale = scale_for(highest.max(-lowest));
                let inverse = scale.recip();
                for (level, value) in levels.iter_mut().zip(row) {
                    *level = round_to_i8(value * inverse);
                }
                scales.push(scale);
            }
        }
        Int8Matrix { levels, scales }
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.scales.len(), self.levels.len() / self.scales.len())
    }

    /// The values of some rows, in row-major order.
    pub fn dequantise(&self, rows: impl IntoIterator<Item = usize>) -> Vec<f32> {
        let (_, width) = self.shape();
        let mut values = Vec::new();
        for row in rows {
            values.extend(self.levels[row * width..][..width].iter().map(|&level| f32::from(level) * self.scales[row]));
        }
        values
    }

    /// Adds a copy of the matrix to an archive.
    pub fn write(&self, writer: &mut Writer) -> Value {
        json!({ "levels": writer.signed_bytes(&self.levels), "scales": writer.floats(&self.scales) })
    }
}

impl Stored for Int8Matrix {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(self.write(writer))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let levels = reader.signed_bytes(&content["levels"])?;
        let scales = reader.floats(&content["scales"])?;
        let has_whole_rows = !levels.is_empty() && levels.len().is_multiple_of(scales.len());
        ensure!(has_whole_rows && !levels.contains(&i8::MIN), "a matrix of 8-bit weights is not valid");
        Ok(Int8Matrix { levels, scales })
    }
}
