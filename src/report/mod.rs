//! Results and other values as people read them: in the terminal, and in files.

mod chart;
mod confidence;
mod dataset;
mod document;
mod feedback;
mod figures;
mod findings;
mod html;
mod latex;
mod markdown;
mod mistakes;
mod ordinal;
mod provenance;
mod scoreboard;
mod scores;
mod slices;
mod spreadsheet;
mod summary;
mod suspects;
mod svg;
mod table;
mod terminal;

use std::path::Path;

pub use scores::ScoreReport;
use sentsh_io::input::extension;
use sentsh_runtime::atomic::{check_writable, write_bytes};
use sentsh_runtime::{Result, bail, notice};

use crate::experiment::Results;

/// The function that saves results in the format of the extension of `path`.
fn select_writer(path: &Path) -> Result<fn(&Results, &Path) -> Result<()>> {
    Ok(match extension(path).as_str() {
        "json" => |results, path| write_bytes(path, serde_json::to_string(results)? + "\n"),
        "csv" => |results, path| write_bytes(path, spreadsheet::render(results)?),
        "md" => |results, path| write_bytes(path, markdown::render(results)),
        "tex" => |results, path| {
            write_bytes(path, latex::render(results, &path.file_stem().unwrap_or_default().to_string_lossy()))
        },
        "html" => |results, path| write_bytes(path, html::render_document(&html::build_document(results))?),
        "svg" => |results, path| svg::save_figures(&html::build_document(results), path),
        _ => bail!("{}: results are saved as .json, .csv, .md, .tex, .html or .svg", path.display()),
    })
}

impl Results {
    /// Fails now if results could not be saved to `path` later.
    pub fn check_savable(path: &Path) -> Result<()> {
        select_writer(path).and_then(|_| check_writable(path))
    }

    /// Writes the results in the format that the extension names. For `out.svg`, each chart of the report gets a file
    /// named `out-SECTION-TITLE.svg`.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = select_writer(path)?;
        if self.is_shard() {
            notice("A shard saves no results. When all shards are done, run the same command without --shard.");
            return Ok(());
        }
        write(self, path)
    }
}
