//! The kernel for 64-bit Arm.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::{cast, cast_ref};

use super::{Block, Kernel, Operands, PANEL_WIDTH, Sums, TILE_HEIGHT, rows_of};

/// The number of sums in a register.
const LANES: usize = 4;
/// The number of registers for each row of the tile. With the weights and the inputs, that uses 29 of the 32.
const REGISTERS: usize = 4;

/// NEON with the dot product instruction, if the CPU has it.
pub fn dot_product() -> Option<Kernel> {
    is_aarch64_feature_detected!("dotprod").then_some(Kernel { input_offset: 0, function: multiply })
}

#[target_feature(enable = "neon,dotprod")]
fn multiply(operands: &Operands, sums: &mut Sums) {
    const PARTS: usize = PANEL_WIDTH / (LANES * REGISTERS);
    let rows = rows_of(operands);
    let panel = operands.panel;
    for part in 0..PARTS {
        let mut totals = [[vdupq_n_s32(0); REGISTERS]; TILE_HEIGHT];
        for group in 0..panel.len() {
            let weights = cast_ref::<Block, [[int8x16_t; REGISTERS]; PARTS]>(&panel[group])[part];
            for row in 0..TILE_HEIGHT {
                let inputs = vreinterpretq_s8_s32(vdupq_n_s32(cast(rows[row][group])));
                for register in 0..REGISTERS {
                    totals[row][register] = add_dot_products(totals[row][register], inputs, weights[register]);
                }
            }
        }
        for (sums, totals) in sums.iter_mut().zip(totals) {
            sums.as_chunks_mut::<{ LANES * REGISTERS }>().0[part] = cast(totals);
        }
    }
}

/// The intrinsic `vdotq_s32`, which stable Rust does not have.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn add_dot_products(mut sums: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction is enabled for this function, and it changes only the register of `sums`.
    unsafe {
        asm!(
            "sdot {sums:v}.4s, {a:v}.16b, {b:v}.16b",
            sums = inout(vreg) sums,
            a = in(vreg) a,
            b = in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
