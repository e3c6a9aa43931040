//! Splits and audits in the terminal.

use std::fmt::{self, Display, Formatter};

use sentsh_data::dataset::SPLIT_NAMES;
use sentsh_runtime::text::{
    MAX_LINES, counted, excerpt, list, list_with_and, percent, table, with_commas, write_omitted,
};

use crate::experiment::Audit;

impl Display for Audit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = excerpt(&self.name, 60);
        let rows = counted(self.rows(), "row");
        let problems = match self.problems() {
            problems if !problems.is_empty() => list_with_and(&problems, problems.len()),
            _ if self.labels.is_empty() => "no duplicates or empty texts".into(),
            _ => "no duplicates, conflicting labels or empty texts".into(),
        };
        if self.labels.is_empty() {
            write!(f, "{name} has {rows} and no labels, with {problems}.")?;
        } else {
            let labels = counted(self.labels.len(), "label");
            write!(f, "{name} has {rows} and {labels}, with {problems}.\n\n{}", self.label_table())?;
        }
        write_omitted(f, self.labels.len(), "label")?;
        if self.has_splits() {
            write!(f, "\n\nModels learn from train, are tuned on dev (validation), and are scored on test.")?;
        }
        writeln!(f)?;
        for (title, finding) in self.findings() {
            write!(f, "\n{title:<20}{finding}")?;
        }
        Ok(())
    }
}

impl Audit {
    fn rows(&self) -> usize {
        self.sizes.iter().sum()
    }

    fn has_splits(&self) -> bool {
        self.sizes[1] + self.sizes[2] > 0
    }

    /// The findings for the first line.
    fn problems(&self) -> Vec<String> {
        let problems = [
            (self.duplicates, "duplicate", ""),
            (self.near_duplicates, "near-duplicate", ""),
            (self.conflicts, "text", " with conflicting labels"),
            (self.overlap, "test row", " also in the training data"),
            (self.empty, "empty text", ""),
        ];
        let found = problems.into_iter().filter(|(count, _, _)| *count > 0);
        found.map(|(count, noun, detail)| counted(count, noun) + detail).collect()
    }

    fn label_table(&self) -> String {
        let splits = if self.has_splits() { SPLIT_NAMES.len() } else { 0 };
        let line = |label: &str, counts: &[usize; 3]| {
            let all: usize = counts.iter().sum();
            let mut cells = vec![label.to_owned()];
            cells.extend(counts[..splits].iter().map(|&count| with_commas(count)));
            cells.extend([with_commas(all), percent(all as f64 / self.rows().max(1) as f64) + "%"]);
            cells
        };
        let header = [&[""], &SPLIT_NAMES[..splits], &["rows", "share"]].concat();
        let mut lines = vec![header.into_iter().map(String::from).collect()];
        lines.extend(self.labels.iter().take(MAX_LINES).map(|(label, counts)| line(label, counts)));
        lines.push(line("all", &self.sizes));
        table(lines, |column| column > 0)
    }

    /// The lines below the table, each with its title.
    fn findings(&self) -> Vec<(&'static str, String)> {
        let scored = if self.sizes[2] > 0 { "the test rows" } else { "all rows" };
        let majority = excerpt(&self.commonest, 40);
        let [min, median, p95, max] = self.lengths.map(with_commas);
        let mut related = with_commas(self.grouped_rows);
        if self.groups > 0 {
            let groups = counted(self.groups, "group");
            related += &format!(" in {groups}; the largest has {}", counted(self.largest_group, "row"));
        }
        let mut conflicts = counted(self.conflicts, "text");
        if self.ceiling < 0.9995 {
            conflicts += &format!("; they limit the accuracy on {scored} to {}%", percent(self.ceiling));
        }
        let mut findings = vec![
            ("Majority baseline", format!("{}% of {scored}, by always predicting {majority}", percent(self.baseline))),
            ("Text length", format!("{min} to {max} words and symbols; median {median}; 95% have at most {p95}")),
            ("Empty texts", with_commas(self.empty)),
            ("Duplicates", format!("{} with the text of an earlier one", counted(self.duplicates, "row"))),
            (
                "Near-duplicates",
                format!("{} similar to another, or part of one", counted(self.near_duplicates, "text")),
            ),
            ("Related rows", related),
            ("Conflicting labels", conflicts),
        ];
        if self.labels.is_empty() {
            findings.retain(|(title, _)| !matches!(*title, "Majority baseline" | "Conflicting labels"));
        }
        for (text, labels) in &self.conflict_examples {
            findings.push(("", format!("\"{}\": {}", excerpt(text, 40), list(labels, 4))));
        }
        if self.has_splits() {
            let dev_rows = counted(self.dev_overlap, "validation (dev) row");
            findings.push(("Also in training", format!("{}, {dev_rows}", counted(self.overlap, "test row"))));
            findings.push(("Similar to training", counted(self.related, "other test row")));
        }
        if let Some((name, fraction)) = &self.coverage {
            findings.push(("Vector coverage", format!("{}% of tokens, in {name}", percent(*fraction))));
        }
        findings
    }
}
