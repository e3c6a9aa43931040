//! The last lines that labelling a file prints.

use std::path::Path;

use indexmap::IndexMap;
use sentsh_runtime::notice;
use sentsh_runtime::text::{MAX_LINES, counted, excerpt, list, with_commas};

/// How many rows have got each label.
pub struct LabelCounts(IndexMap<String, usize, foldhash::fast::RandomState>);

impl LabelCounts {
    /// The counts are listed in the order of `labels`.
    pub fn new(labels: &[String]) -> Self {
        LabelCounts(labels.iter().map(|label| (label.clone(), 0)).collect())
    }

    pub fn add<'a>(&mut self, labels: impl Iterator<Item = &'a str>) {
        for label in labels {
            match self.0.get_mut(label) {
                Some(count) => *count += 1,
                None => drop(self.0.insert(label.into(), 1)),
            }
        }
    }

    pub fn announce(&self, row_count: usize, output: Option<&Path>) {
        if let Some(output) = output {
            notice(format!("Wrote {} to {}.", counted(row_count, "row"), output.display()));
        }
        let counts = self.0.iter().map(|(label, &count)| format!("{} {}", with_commas(count), excerpt(label, 40)));
        if row_count > 0 {
            notice(format!(
                "Predicted: {}. To estimate the true shares, use `sentsh summarize`.",
                list(&counts.collect::<Vec<_>>(), MAX_LINES)
            ));
        }
    }
}
