//! `sentsh sample`.

use std::path::PathBuf;

use clap::Args;
use sentsh_data::write::mark_sample;
use sentsh_runtime::text::{counted, with_commas};
use sentsh_runtime::{Result, RunSettings, atomic};

use super::flags::TableFlags;
use super::output::{check_not_an_input, quote_path};
use crate::script::print_line;

#[derive(Args)]
pub struct Sample {
    /// A table, or a file with one text on each line
    file: PathBuf,
    /// How many rows to mark. 200 labels give a share to within 7 points or better, and 1,000 to within 3
    #[arg(long, value_name = "N", default_value_t = 200)]
    rows: usize,
    /// Where to write the table with its two new columns: .csv, .tsv, .json, .jsonl, .xlsx or .parquet
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    reading: TableFlags,
}

impl Sample {
    pub fn run(self, run: RunSettings) -> Result<()> {
        check_not_an_input(&self.out, [&*self.file])?;
        atomic::check_writable(&self.out)?;
        let sample = mark_sample(&self.file, &self.out, self.rows, &self.reading.parse_options(run)?)?;
        print_line(format!(
            "Wrote {} to {}, and marked {} of them at random.\n\nWhere `{}` is yes, write negative, neutral or positive in \
             the column `{label}`. Keep all other rows. Then run:\n  sentsh summarize {} --label {label}",
            counted(sample.row_count, "row"),
            self.out.display(),
            with_commas(self.rows),
            sample.mark_column,
            quote_path(&self.out),
            label = sample.label_column,
        ))
    }
}
