//! Classifiers, scores and explanations in the terminal.

use std::fmt::{self, Display, Formatter};

use sentsh_runtime::text::{
    MAX_LINES, counted, excerpt, list, percent, table, terminal_width, with_commas, write_omitted,
};
use sentsh_statistics::{ORDINAL_METRIC_NAMES, has_ordinal_metrics};

use crate::{Classifier, Explanation, Kept, Scores};

/// `values` as bars, from the lowest to the highest.
fn sparkline(values: &[f64]) -> String {
    let low = values.iter().copied().fold(f64::MAX, f64::min);
    let high = values.iter().copied().fold(f64::MIN, f64::max);
    let bar = |value: &f64| {
        ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((value - low) / (high - low).max(1e-9) * 7.0).round() as usize]
    };
    values.iter().step_by(values.len().div_ceil(50).max(1)).map(bar).collect()
}

impl Display for Classifier {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = excerpt(self.name(), 60);
        let parameters = counted(self.parameters(), "parameter");
        write!(
            f,
            "Classifier {name}: {parameters}; labels {}\n  {}",
            list(self.labels(), 12),
            excerpt(self.recipe(), 400)
        )?;
        let report = self.report();
        if let Some(accuracy) = report.dev_accuracy {
            write!(f, "\n  dev accuracy {}%", percent(accuracy))?;
        }
        let curve: Vec<f64> = report.history.iter().filter_map(|epoch| epoch.dev_accuracy).collect();
        match report.chosen.get("epoch") {
            Some(kept) if curve.len() > 1 => write!(f, " in epoch {kept} of {}  {}", curve.len(), sparkline(&curve)),
            _ => Ok(()),
        }
    }
}

impl Display for Scores {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let accuracy = percent(self.confusion.accuracy());
        let macro_f1 = percent(self.confusion.macro_f1());
        write!(f, "Accuracy {accuracy}%, macro-F1 {macro_f1}%, on {}", counted(self.rows.len(), "row"))?;
        if self.left_out > 0 {
            write!(f, " (not scored: {} seen in training)", counted(self.left_out, "row"))?;
        }
        if has_ordinal_metrics(self.scale.as_ref(), self.options.metric) {
            let values = ORDINAL_METRIC_NAMES.into_iter().zip(self.metrics().format_ordinal_values());
            write!(f, "\n{}", values.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", "))?;
        }

        // Each of these has a header line, and then a line for each label.
        let shown = &self.labels[..self.labels.len().min(MAX_LINES)];
        let names = |corner: &str| {
            [corner].into_iter().chain(shown.iter().map(String::as_str)).map(|name| vec![name.into()]).collect()
        };
        let mut matrix = vec![self.labels.iter().map(|label| excerpt(label, 14)).collect::<Vec<_>>()];
        let mut metrics = vec![["precision", "recall", "F1", "rows"].map(String::from).to_vec()];
        for (counts, (_, scores)) in self.confusion.0.iter().zip(self.per_label()).take(MAX_LINES) {
            matrix.push(counts.iter().map(|&count| with_commas(count)).collect());
            metrics.push(vec![
                percent(scores.precision),
                percent(scores.recall),
                percent(scores.f1),
                with_commas(scores.support),
            ]);
        }
        let matrix = side_by_side(names("true \\ predicted"), &matrix);
        let both = side_by_side(matrix.clone(), &metrics);
        let metrics = side_by_side(names(""), &metrics);
        // A confusion matrix that is wider than the terminal cannot be read, so it is left out.
        let tables = if fits_terminal(&both) {
            vec![both]
        } else if fits_terminal(&matrix) {
            vec![matrix, metrics]
        } else {
            vec![metrics]
        };
        for rows in tables {
            write!(f, "\n\n{}", table(rows, |column| column > 0))?;
        }
        write_omitted(f, self.labels.len(), "label")
    }
}

fn side_by_side(mut left: Vec<Vec<String>>, right: &[Vec<String>]) -> Vec<Vec<String>> {
    for (row, more) in left.iter_mut().zip(right) {
        row.extend_from_slice(more);
    }
    left
}

fn fits_terminal(rows: &[Vec<String>]) -> bool {
    let width = |column: usize| rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0);
    (0..rows[0].len()).map(|column| width(column) + 2).sum::<usize>() <= terminal_width() + 2
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} ({}%)", excerpt(&self.label, 60), percent(self.confidence.into()))?;
        let mut words: Vec<_> = self.words.iter().collect();
        words.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let Some(largest) = words.first().map(|(_, weight)| weight.abs().max(1e-6)) else { return Ok(()) };
        let bar =
            |weight: f32| if weight > 0.0 { "+" } else { "-" }.repeat((20.0 * weight.abs() / largest).round() as usize);
        let lines = words
            .iter()
            .take(MAX_LINES)
            .map(|(word, weight)| vec![format!("  {word}"), format!("{weight:+.2}"), bar(*weight)]);
        write!(f, "\n{}", table(lines, |column| column == 1))?;
        write_omitted(f, words.len(), "word")
    }
}

impl Display for Kept {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Some((accuracy, interval)) = self.accuracy.zip(self.interval) else {
            return f.write_str("That keeps none of the test rows.");
        };
        let [low, high] = interval.map(percent);
        write!(
            f,
            "That keeps {}% of the test rows, and {}% of those are correct (95% interval: {low}% to {high}%).",
            percent(self.share),
            percent(accuracy)
        )
    }
}
