//! Table 3 of Barnes, Klinger and Schulte im Walde (2017).

use std::sync::LazyLock;

use sentsh_models::Published;
use serde::Deserialize;

#[derive(Deserialize)]
struct PublishedScore {
    model: String,
    dim: Option<usize>,
    dataset: String,
    accuracy: f64,
}

static TABLE: LazyLock<Vec<PublishedScore>> = LazyLock::new(|| {
    let table = csv::Reader::from_reader(&include_bytes!("../../data/published.csv")[..]);
    table.into_deserialize().collect::<Result<_, _>>().expect("the table is valid")
});

/// The published accuracy of one of the paper's rows on one of its benchmarks, from 0 to 1.
pub fn accuracy(row: &Published, benchmark: &str) -> Option<f64> {
    let score =
        TABLE.iter().find(|score| score.model == row.model && score.dim == row.dim && score.dataset == benchmark)?;
    Some((score.accuracy * 10.0).round() / 1000.0)
}
