//! Estimates how long fine-tuning will take, by timing one linear layer on this CPU.

use std::time::{Duration, Instant};

use sentsh_compute::Ops;
use sentsh_compute::tape::Tape;
use sentsh_runtime::{Result, random};

use super::architecture::Shape;

/// The number of tokens in the timed batch, which is that of 32 short texts.
const TOKENS: usize = 768;
/// A whole training step takes about this many times as long as its linear layers. It was measured with roberta-base.
const STEP_TO_LAYERS: f64 = 1.8;

/// The time that training on this many tokens takes, with all cores.
pub fn of_training(shape: Shape, tokens: usize, in_8_bits: bool) -> Result<Duration> {
    let ops = Ops::fused();
    let mut rng = random::stream(0, "duration", 0);
    let mut matrix = |rows: usize, width: usize| ops.tensor(random::uniform(&mut rng, rows * width, 1.0), width);
    let outputs = shape.feed_forward_width;
    let parameters = [matrix(TOKENS, shape.width)?, matrix(shape.width, outputs)?, matrix(1, outputs)?];
    let dy = matrix(TOKENS, outputs)?;

    let mut fastest = Duration::MAX;
    for _ in 0..3 {
        let started = Instant::now();
        let mut tape = Tape::training(&ops, &parameters, &mut rng);
        let x = tape.parameter(0)?;
        let weight = tape.parameter(1)?;
        let bias = tape.parameter(2)?;
        let y = if in_8_bits { tape.int8_linear(x, &weight, &bias)? } else { tape.linear(x, &weight, Some(&bias))? };
        tape.backward(y, dy.clone())?;
        fastest = fastest.min(started.elapsed());
    }
    let timed_multiplications = (TOKENS * shape.width * outputs) as f64;
    Ok(fastest.mul_f64(STEP_TO_LAYERS * shape.cost() * tokens as f64 / timed_multiplications))
}
