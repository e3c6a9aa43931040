//! Automatic differentiation. A model's forward pass calls operations on a [`Tape`], which derives the gradients.

mod graph_operations;
mod operations;
mod pooling;
mod record;
mod recurrence;

pub use graph_operations::text_of_each_token;
pub use pooling::{Pooling, PoolingChoices};
use record::writable;
pub use record::{ParameterGradient, Tape, Value};
pub use recurrence::Recurrence;
