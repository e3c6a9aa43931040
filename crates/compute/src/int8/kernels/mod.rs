//! The integer matrix product, for each instruction set.
//!
//! A kernel multiplies a *tile* of input rows by a *panel* of weight columns. The instructions multiply and sum a *group*
//! of four neighbouring inputs at a time, so the four weights of one output are stored next to each other.

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

pub const TILE_HEIGHT: usize = 6;
pub const PANEL_WIDTH: usize = 64;
pub const GROUP: usize = 4;

/// Neighbouring terms of a sum.
pub type Group = [i8; GROUP];

/// The weights of one group of inputs, for each output of a panel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block(pub [Group; PANEL_WIDTH]);

/// The sums of one tile and one panel.
pub type Sums = [[i32; PANEL_WIDTH]; TILE_HEIGHT];

/// What a kernel multiplies.
pub struct Operands<'a> {
    /// Each row of the tile has a group for each block of the panel.
    pub rows: [&'a [Group]; TILE_HEIGHT],
    pub panel: &'a [Block],
    /// The sum of each column of the panel.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "only kernels for x86-64 have an input offset")
    )]
    pub level_sums: &'a [i32; PANEL_WIDTH],
    /// The panel that will be multiplied next, and the number of this tile. Each tile may prefetch a part of that panel.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only VNNI prefetches"))]
    pub prefetch: (&'a [Block], usize),
}

/// The product for one instruction set.
#[derive(Clone, Copy)]
pub struct Kernel {
    /// What is added to each quantised input. Some instructions need one operand to be unsigned.
    pub input_offset: u8,
    /// It is sound to call on this CPU, because a kernel is made only after its instructions have been detected.
    function: unsafe fn(&Operands, &mut Sums),
}

/// The kernels that this CPU can run, from the fastest to the portable one.
pub static KERNELS: LazyLock<Vec<Kernel>> = LazyLock::new(|| {
    let detected = [
        #[cfg(target_arch = "x86_64")]
        x86::vnni(),
        #[cfg(target_arch = "x86_64")]
        x86::avx2(),
        #[cfg(target_arch = "aarch64")]
        arm::dot_product(),
        Some(Kernel { input_offset: 0, function: multiply_portable }),
    ];
    detected.into_iter().flatten().collect()
});

/// Whether this CPU multiplies 8-bit integers faster than 32-bit floats, with one of our kernels.
pub fn has_fast_kernel() -> bool {
    KERNELS.len() > 1
}

impl Kernel {
    pub fn fastest() -> Kernel {
        KERNELS[0]
    }

    /// The kernel that needs [reduced](super::WeightRange::Reduced) weights, if it is the fastest on this CPU.
    pub fn for_reduced_weights() -> Option<Kernel> {
        #[cfg(target_arch = "x86_64")]
        if x86::vnni().is_none() {
            return x86::avx2_reduced();
        }
        None
    }

    /// Sets `sums` to the product of the tile and the panel.
    #[inline(always)]
    pub fn multiply(self, operands: &Operands, sums: &mut Sums) {
        // SAFETY: the CPU has the instructions of this kernel.
        unsafe { (self.function)(operands, sums) }
    }
}

/// Plain Rust, for any CPU.
fn multiply_portable(operands: &Operands, sums: &mut Sums) {
    for (row, sums) in operands.rows.iter().zip(sums) {
        *sums = [0; PANEL_WIDTH];
        for (inputs, block) in row.iter().zip(operands.panel) {
            for (sum, weights) in sums.iter_mut().zip(&block.0) {
                *sum += inputs.iter().zip(weights).map(|(&x, &w)| i32::from(x) * i32::from(w)).sum::<i32>();
            }
        }
    }
}

/// The rows of the tile, cut to the length of the panel. The compiler then removes the bounds checks of a kernel's loop.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
fn rows_of<'a>(operands: &Operands<'a>) -> [&'a [Group]; TILE_HEIGHT] {
    let mut rows = operands.rows;
    for row in &mut rows {
        *row = &row[..operands.panel.len()];
    }
    rows
}
