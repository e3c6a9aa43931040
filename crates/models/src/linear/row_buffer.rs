//! Copies sparse rows, in the order in which the dual solver visits them.
//!
//! That order is random, so finding a row's entries means waiting for memory. Another thread can do it while the solver
//! works on the rows before.

use sentsh_runtime::{Result, cancel, threads};

use crate::features::Matrix;

/// A buffer is full once it has this many entries. It then still fits in the CPU cache.
const CAPACITY: usize = 1 << 15;

/// Some rows of all blocks. A column may occur more than once in a row.
#[derive(Default)]
pub struct RowBuffer {
    entries: Vec<(u32, f32)>,
    /// The number of each row, and where its entries end.
    rows: Vec<(usize, usize)>,
}

/// Calls `visit` with the rows in `order`, one buffer at a time. The next buffer is filled meanwhile, if a core is idle.
pub fn for_each_buffer(blocks: &[Matrix], mut order: &[usize], mut visit: impl FnMut(&RowBuffer) + Send) -> Result<()> {
    threads::in_pool(|| {
        let mut current = RowBuffer::default();
        let mut next = RowBuffer::default();
        current.fill(blocks, &mut order);
        while !current.rows.is_empty() {
            cancel::check()?;
            threads::join(|| visit(&current), || next.fill(blocks, &mut order));
            std::mem::swap(&mut current, &mut next);
        }
        Ok(())
    })
}

impl RowBuffer {
    /// Replaces the contents with the first rows of `order`, and removes those from `order`.
    fn fill(&mut self, blocks: &[Matrix], order: &mut &[usize]) {
        self.entries.clear();
        self.rows.clear();
        while self.entries.len() < CAPACITY
            && let Some(&row) = order.split_off_first()
        {
            let mut first_column = 0;
            for block in blocks {
                if let Some(upcoming) = order.first_chunk() {
                    block.prefetch_sparse_rows(upcoming);
                }
                block.append_sparse_row(row, first_column, &mut self.entries);
                first_column += block.columns() as u32;
            }
            self.rows.push((row, self.entries.len()));
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The number of the row at `position`, and its (column, value) pairs.
    pub fn row(&self, position: usize) -> (usize, &[(u32, f32)]) {
        let start = if position == 0 { 0 } else { self.rows[position - 1].1 };
        let (row, end) = self.rows[position];
        (row, &self.entries[start..end])
    }
}
