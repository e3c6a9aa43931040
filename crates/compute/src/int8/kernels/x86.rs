//! The kernels for x86-64.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_ref};

use super::{Block, Kernel, Operands, PANEL_WIDTH, Sums, TILE_HEIGHT, rows_of};

/// VNNI and `maddubs` multiply unsigned inputs by signed weights.
const UNSIGNED_OFFSET: u8 = 128;
/// The number of 32-bit sums in an AVX2 register.
const LANES: usize = 8;

/// AVX-512 with the dot product instruction of VNNI, if the CPU has it.
pub fn vnni() -> Option<Kernel> {
    is_x86_feature_detected!("avx512vnni").then_some(Kernel { input_offset: UNSIGNED_OFFSET, function: multiply_vnni })
}

/// AVX2, if the CPU has it. Without FMA, the work around the kernel would be slow.
pub fn avx2() -> Option<Kernel> {
    let has_features = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    has_features.then_some(Kernel { input_offset: 0, function: multiply_avx2 })
}

/// AVX2 for [reduced](super::super::WeightRange::Reduced) weights, if the CPU has it.
pub fn avx2_reduced() -> Option<Kernel> {
    avx2().map(|_| Kernel { input_offset: UNSIGNED_OFFSET, function: multiply_avx2_reduced })
}

#[target_feature(enable = "avx512vnni")]
fn multiply_vnni(operands: &Operands, sums: &mut Sums) {
    const REGISTERS: usize = PANEL_WIDTH / 16;
    const PREFETCH_PARTS: usize = 8;
    let rows = rows_of(operands);
    let panel = operands.panel;
    // The sums start at the negative of what the offset of the inputs will add.
    let mut start: [__m512i; REGISTERS] = cast(*operands.level_sums);
    for sum in &mut start {
        *sum = _mm512_mullo_epi32(*sum, _mm512_set1_epi32(-i32::from(UNSIGNED_OFFSET)));
    }
    let mut totals = [start; TILE_HEIGHT];
    let (next_panel, tile) = operands.prefetch;
    let part = size_of_val(next_panel) / PREFETCH_PARTS;
    let ahead = next_panel.as_ptr().cast::<i8>().wrapping_add(tile.min(PREFETCH_PARTS - 1) * part);
    for group in 0..panel.len() {
        _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(group * size_of::<Block>() / PREFETCH_PARTS));
        let weights: &[__m512i; REGISTERS] = cast_ref(&panel[group]);
        for row in 0..TILE_HEIGHT {
            let inputs = _mm512_set1_epi32(cast(rows[row][group]));
            for register in 0..REGISTERS {
                totals[row][register] = _mm512_dpbusd_epi32(totals[row][register], inputs, weights[register]);
            }
        }
    }
    *sums = cast(totals);
}

/// `maddubs` needs an unsigned operand, and adds two products in 16 bits. So the sign of each weight is moved to its
/// input, and the sum is at most 2 · 127², which fits.
#[target_feature(enable = "avx2")]
fn multiply_avx2(operands: &Operands, sums: &mut Sums) {
    let rows = rows_of(operands);
    let panel = operands.panel;
    let ones = _mm256_set1_epi16(1);
    for register in 0..PANEL_WIDTH / LANES {
        let mut totals = [_mm256_setzero_si256(); TILE_HEIGHT];
        for group in 0..panel.len() {
            let weights = cast_ref::<Block, [__m256i; PANEL_WIDTH / LANES]>(&panel[group])[register];
            let magnitudes = _mm256_abs_epi8(weights);
            for row in 0..TILE_HEIGHT {
                let inputs = _mm256_sign_epi8(_mm256_set1_epi32(cast(rows[row][group])), weights);
                let products = _mm256_madd_epi16(_mm256_maddubs_epi16(magnitudes, inputs), ones);
                totals[row] = _mm256_add_epi32(totals[row], products);
            }
        }
        for (sums, total) in sums.iter_mut().zip(totals) {
            sums.as_chunks_mut::<LANES>().0[register] = cast(total);
        }
    }
}

/// Adds the products of two groups in 16 bits, which reduced weights cannot overflow. That takes five instructions, where
/// [`multiply_avx2`] takes eight. The panel must have an even number of blocks.
#[target_feature(enable = "avx2")]
fn multiply_avx2_reduced(operands: &Operands, sums: &mut Sums) {
    // The sums of three rows and two registers of columns leave enough registers for the operands.
    const HEIGHT: usize = 3;
    type Registers = [[__m256i; 2]; PANEL_WIDTH / LANES / 2];
    let (panel, _) = operands.panel.as_chunks::<2>();
    let ones = _mm256_set1_epi16(1);
    let starts: Registers = cast(operands.level_sums.map(|sum| -i32::from(UNSIGNED_OFFSET) * sum));
    for (index, start) in starts.into_iter().enumerate() {
        for (rows, sums) in operands.rows.as_chunks::<HEIGHT>().0.iter().zip(sums.as_chunks_mut::<HEIGHT>().0) {
            let rows = rows.map(|row| &row.as_chunks::<2>().0[..panel.len()]);
            let mut totals = [start; HEIGHT];
            for (pair, blocks) in panel.iter().enumerate() {
                let first_weights = cast_ref::<Block, Registers>(&blocks[0])[index];
                let second_weights = cast_ref::<Block, Registers>(&blocks[1])[index];
                for row in 0..HEIGHT {
                    let first_inputs = _mm256_set1_epi32(cast(rows[row][pair][0]));
                    let second_inputs = _mm256_set1_epi32(cast(rows[row][pair][1]));
                    for (register, total) in totals[row].iter_mut().enumerate() {
                        let first = _mm256_maddubs_epi16(first_inputs, first_weights[register]);
                        let second = _mm256_maddubs_epi16(second_inputs, second_weights[register]);
                        *total = _mm256_add_epi32(*total, _mm256_madd_epi16(_mm256_add_epi16(first, second), ones));
                    }
                }
            }
            for (sums, totals) in sums.iter_mut().zip(totals) {
                sums.as_chunks_mut::<{ 2 * LANES }>().0[index] = cast(totals);
            }
        }
    }
}
