//! Seeded random numbers. Each purpose has its own stream, so no result depends on what else ran or in which order.

use rand::{RngExt, SeedableRng};

/// The random number generator that is used everywhere.
pub type Generator = rand_xoshiro::Xoshiro256PlusPlus;

/// A generator whose state is the hash of `seed`, `purpose` and `index`.
pub fn stream(seed: u64, purpose: &str, index: u64) -> Generator {
    let hash = blake3::Hasher::new()
        .update(&seed.to_le_bytes())
        .update(&index.to_le_bytes())
        .update(purpose.as_bytes())
        .finalize();
    Generator::from_seed(hash.into())
}

/// `count` numbers, uniform between `-bound` and `bound`.
pub fn uniform(generator: &mut Generator, count: usize, bound: f32) -> Vec<f32> {
    (0..count).map(|_| (2.0 * generator.random::<f32>() - 1.0) * bound).collect()
}
