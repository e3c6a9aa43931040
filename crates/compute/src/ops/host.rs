//! Access to the values of a CPU tensor, without copying them.

use std::cell::Cell;
use std::ops::{Deref, Range};

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Storage, StorageRef, Tensor, bail};

/// The borrowed values of a contiguous tensor, in row-major order.
pub struct Floats<'a> {
    storage: StorageRef<'a>,
    range: Range<usize>,
}

impl Deref for Floats<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match &*self.storage {
            Storage::Cpu(CpuStorage::F32(values)) => &values[self.range.clone()],
            _ => unreachable!("fused operations are given f32 tensors on the CPU"),
        }
    }
}

fn range(layout: &Layout) -> Result<Range<usize>> {
    match layout.contiguous_offsets() {
        Some((start, end)) => Ok(start..end),
        None => bail!("a fused operation needs a contiguous tensor"),
    }
}

/// Borrows a tensor's values for reading.
pub fn read(tensor: &Tensor) -> Result<Floats<'_>> {
    let (storage, layout) = tensor.storage_and_layout();
    Ok(Floats { storage, range: range(layout)? })
}

/// A CPU tensor with `width` values in each row.
pub fn build(values: Vec<f32>, width: usize) -> crate::Result<Tensor> {
    super::build_matrix(values, width, &candle_core::Device::Cpu)
}

/// Calls `visit` with each row of `gradient`, and with the offset of the matching row in the full weight matrix.
/// `rows` lists those matching rows. If it is `None`, the gradient covers the full matrix and is visited in one call.
pub fn each_row(gradient: &Tensor, rows: Option<&[u32]>, mut visit: impl FnMut(usize, &[f32])) -> Result<()> {
    let values = read(gradient)?;
    let Some(rows) = rows else {
        visit(0, &values);
        return Ok(());
    };
    let width = gradient.dim(1)?;
    for (&row, values) in rows.iter().zip(values.chunks_exact(width)) {
        visit(row as usize * width, values);
    }
    Ok(())
}

/// Lets `change` overwrite a tensor's values. Every clone of the tensor sees the change.
pub fn write(tensor: &Tensor, change: impl FnOnce(&mut [f32]) -> Result<()>) -> Result<()> {
    struct Once<F>(Cell<Option<F>>);

    impl<F: FnOnce(&mut [f32]) -> Result<()>> InplaceOp1 for Once<F> {
        fn name(&self) -> &'static str {
            "write"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
            match (storage, self.0.take()) {
                (CpuStorage::F32(values), Some(change)) => change(&mut values[range(layout)?]),
                _ => bail!("a fused operation needs an f32 tensor"),
            }
        }
    }

    tensor.inplace_op1(&Once(Cell::new(Some(change))))
}
