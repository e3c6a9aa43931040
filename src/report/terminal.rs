//! Results as a table for the terminal.

use std::fmt;

use sentsh_runtime::text::{excerpt, table};

use super::provenance;
use super::table::{Field, Table};
use crate::experiment::{Leaderboard, Results, Standing};

/// A table of a report, for the terminal.
pub fn plain_table(report_table: &Table) -> String {
    table(lines(report_table), |column| report_table.is_number(column))
}

/// A cell with its standard deviation and its significance mark, such as `45.1 ±0.5 *`.
fn marked(field: &Field) -> String {
    let mark = match field.standing {
        Standing::Best => " *",
        Standing::Close => " ~",
        Standing::Behind => "",
    };
    format!("{}{}{mark}", field.text, field.spread())
}

/// The cells of each line of `table`. The paper's figures get their own lines, because a terminal is narrow.
fn lines(table: &Table) -> Vec<Vec<String>> {
    let mut lines = vec![table.header.clone()];
    lines[0][0].insert_str(0, &table.title);
    let indent = if table.title.is_empty() { "" } else { "  " };
    for row in table.all_rows() {
        lines.push([format!("{indent}{}", row[0].text)].into_iter().chain(row[1..].iter().map(marked)).collect());
        if row.iter().any(|field| field.published.is_some()) {
            let published = row[1..].iter().map(|field| field.published.clone().unwrap_or_default());
            lines.push(["  paper".into()].into_iter().chain(published).collect());
        }
    }
    lines
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.leaderboard().fmt(f)
    }
}

impl fmt::Display for Leaderboard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tables = self.scoreboard();
        let lines = tables.iter().map(lines).collect::<Vec<_>>().join(&vec![String::new()]);
        write!(f, "{}\n\n{}", table(lines, |column| tables[0].is_number(column)), self.caption())?;
        if self.lines.len() > 1 {
            write!(f, "\n* best   ~ not significantly worse than the best")?;
        }
        for note in self.leakage_notes() {
            write!(f, "\n{}", excerpt(&note, 400))?;
        }
        if self.results.is_shard() {
            write!(f, "\nThese are the results of one shard. Marks and ranks do not include the other shards.")?;
        }
        if let Some(sentence) = provenance::vectors(self.results) {
            write!(f, "\n{sentence}")?;
        }
        let mut failures: Vec<_> = self.results.failures.iter().collect();
        failures.dedup_by_key(|failure| (&failure.model, &failure.dataset, &failure.error));
        for failure in failures {
            let line =
                format!("{} failed on {} (seed {}): {}", failure.model, failure.dataset, failure.seed, failure.error);
            write!(f, "\n{}", excerpt(&line, 400))?;
        }
        Ok(())
    }
}
