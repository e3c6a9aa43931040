//! Trains one embedding table on several threads, with the same result for any number of threads.
//!
//! Training runs in rounds. In a round, each shard trains its own copies of the rows that it uses. Then the changes of
//! all shards are merged into the table, in the order of the shards.

use bytemuck::Zeroable;
use foldhash::HashMap;
use sentsh_compute::sampling;
use sentsh_compute::simd::{CacheLine, add_scaled, vectorised};
use sentsh_runtime::threads;

/// Row `i` is stored in partition `i % PARTITIONS`. The partitions are updated in parallel.
const PARTITIONS: usize = 16;

/// A matrix whose rows are padded to whole cache lines.
pub(super) struct EmbeddingTable {
    partitions: Vec<Vec<CacheLine>>,
    pub lines_per_row: usize,
}

impl EmbeddingTable {
    /// A table of zeros, with the shape `rows` × `dim`.
    pub fn new(rows: usize, dim: usize) -> EmbeddingTable {
        let lines_per_row = dim.div_ceil(CacheLine::FLOATS);
        let partition = vec![CacheLine::zeroed(); rows.div_ceil(PARTITIONS) * lines_per_row];
        EmbeddingTable { partitions: vec![partition; PARTITIONS], lines_per_row }
    }

    fn row(&self, row: usize) -> &[CacheLine] {
        &self.partitions[row % PARTITIONS][row / PARTITIONS * self.lines_per_row..][..self.lines_per_row]
    }

    /// The values of a row, including its padding.
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let partition = &mut self.partitions[row % PARTITIONS];
        bytemuck::cast_slice_mut(&mut partition[row / PARTITIONS * self.lines_per_row..][..self.lines_per_row])
    }

    /// Adds the changes that `shards` made.
    pub fn merge(&mut self, shards: &[&LocalRows]) {
        let lines_per_row = self.lines_per_row;
        threads::map(self.partitions.iter_mut().enumerate(), |(partition, rows)| {
            let mut changes: Vec<(usize, &[CacheLine])> = Vec::new();
            for shard in shards {
                let change = |slot: usize| &shard.values[slot * lines_per_row..][..lines_per_row];
                changes.extend(shard.by_partition[partition].iter().map(|&(row, slot)| (row, change(slot))));
            }
            changes.sort_by_key(|(row, _)| *row);
            sampling::merge(rows, lines_per_row, &changes);
        });
    }
}

/// One shard's copies of the rows that it uses. The index of a copy is called its slot.
#[derive(Default)]
pub(super) struct LocalRows {
    /// The copies, in the order of their slots. After [`Self::subtract_originals`], their changes.
    pub values: Vec<CacheLine>,
    slot_of_row: HashMap<u32, u32>,
    /// For each slot, its row in the table.
    table_rows: Vec<usize>,
    /// For each partition, pairs of a row within that partition and the slot of its copy.
    by_partition: [Vec<(usize, usize)>; PARTITIONS],
}

impl LocalRows {
    /// Frees all slots for a new round.
    pub fn clear(&mut self) {
        self.slot_of_row.clear();
        self.table_rows.clear();
        for rows in &mut self.by_partition {
            rows.clear();
        }
    }

    /// The slot for the table's `row`, which is assigned on first use.
    pub fn slot(&mut self, row: u32) -> u32 {
        *self.slot_of_row.entry(row).or_insert_with(|| {
            let row = row as usize;
            let slot = self.table_rows.len();
            self.by_partition[row % PARTITIONS].push((row / PARTITIONS, slot));
            self.table_rows.push(row);
            slot as u32
        })
    }

    /// Copies the rows that have slots.
    pub fn copy_from(&mut self, table: &EmbeddingTable) {
        self.values.clear();
        for &row in &self.table_rows {
            self.values.extend_from_slice(table.row(row));
        }
    }

    /// Replaces each copy with its difference from the table's row.
    pub fn subtract_originals(&mut self, table: &EmbeddingTable) {
        vectorised! {
            for (copy, &row) in self.values.chunks_exact_mut(table.lines_per_row).zip(&self.table_rows) {
                add_scaled(bytemuck::cast_slice_mut(copy), -1.0, bytemuck::cast_slice(table.row(row)));
            }
        }
    }
}
