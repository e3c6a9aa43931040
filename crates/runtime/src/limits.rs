//! Fixed limits on the size of input. A test checks that `docs/limits.md` gives the same numbers.
//!
//! Limits that depend on the machine are in `runtime::memory`. The range of an option is in `Options::check`.

/// The maximum size of a text, or of any other cell, in bytes.
pub const MAX_TEXT: usize = 16 << 20;
/// The maximum size of a row of a table, in bytes.
pub const MAX_ROW: usize = 64 << 20;
/// The maximum number of cells in a row. In an unquoted text, each separator starts a new cell.
pub const MAX_CELLS: usize = 1_000_000;
/// The maximum number of columns of a table, or different keys of JSON rows.
pub const MAX_COLUMNS: usize = 20_000;
/// The maximum number of labels of a dataset.
pub const MAX_LABELS: usize = 1000;
/// The maximum nesting depth of JSON. This is serde_json's own limit.
pub const MAX_JSON_DEPTH: usize = 127;
/// The maximum depth of a tree whose phrases are read. Their total length grows with the square of the depth.
pub const MAX_TREE_DEPTH: usize = 1000;
/// The maximum nesting depth of folders.
pub const MAX_FOLDER_DEPTH: usize = 16;
/// The maximum compression ratio of a file that expands to more than [`RATIO_EXEMPT_BYTES`] bytes.
pub const MAX_RATIO: u64 = 1000;
/// The size in bytes that a compressed file may expand to, whatever its compression ratio.
pub const RATIO_EXEMPT_BYTES: u64 = 256 << 20;
/// The maximum number of dimensions of vectors.
pub const MAX_DIM: usize = 16_384;
/// The maximum number of units or filters of a layer.
pub const MAX_UNITS: usize = 8192;
/// The maximum number of columns of a value inside a user's layer.
pub const MAX_WIDTH: usize = 1 << 20;
/// The maximum number of operations in a user's layer, including those of the layers that it applies.
pub const MAX_OPERATIONS: usize = 10_000;
/// The maximum nesting depth of layers inside layers.
pub const MAX_LAYER_DEPTH: usize = 16;
/// The maximum number of weights of all layers of a network together.
pub const MAX_WEIGHTS: usize = 1 << 28;
/// The maximum number of models inside a `best_of` or an `ensemble`, at any depth.
pub const MAX_NESTED_MODELS: usize = 1_000_000;
/// The maximum nesting depth of `best_of` and `ensemble`.
pub const MAX_MODEL_DEPTH: usize = 16;
