//! Estimates of the memory that a network needs.

use sentsh_runtime::text::counted;
use sentsh_runtime::{Result, memory};

use super::graph::Shape;
use super::input::Input;
use super::layers::{self, AnyModule, Parameter, Scope};
use super::trainer::BYTES_PER_WEIGHT;

/// The number of weights in `layers`, and in an embedding table of `words` rows that gives their `input`.
pub fn weight_count(words: usize, input: Shape, layers: &[AnyModule]) -> usize {
    let parameters = layers::parameters(input, layers).unwrap_or_default();
    words * input.width + parameters.iter().flatten().map(Parameter::size).sum::<usize>()
}

/// The bytes that each token of a batch needs in `layers` in training.
pub fn bytes_per_token(input: Shape, layers: &[AnyModule]) -> usize {
    let pooling = layers.iter().position(|layer| layer.module().scope() == Scope::Pooling).unwrap_or(0);
    let floats: usize = layers.iter().take(pooling + 1).map(|layer| layer.module().floats_per_token()).sum();
    size_of::<f32>() * (2 * input.width + floats)
}

/// Fails if there is not enough memory to train `layers` and an embedding table of `words` rows.
pub fn check_weights(words: usize, input: Shape, layers: &[AnyModule]) -> Result<()> {
    let what = format_args!("this network's layers and vectors for {}", counted(words, "word"));
    memory::check(what, &[weight_count(words, input, layers), BYTES_PER_WEIGHT])
}

/// Fails if there is not enough memory to run the longest of `texts` through the network. `shape` is that of `input`.
pub(super) fn check_texts(
    texts: &[Vec<u32>],
    input: &Input,
    shape: Shape,
    layers: &[AnyModule],
    training: bool,
) -> Result<()> {
    let mut longest = texts.iter().map(Vec::len).max().unwrap_or(0);
    let mut bytes = bytes_per_token(shape, layers);
    if let Input::Encoder(encoder) = input {
        longest = encoder.limit_token_count(longest);
        bytes += size_of::<f32>() * encoder.estimate_floats_per_token();
    }
    let what = format_args!("in this network, a text of {}", counted(longest, "token"));
    memory::check(what, &[longest, if training { bytes } else { bytes / 3 }])
}
