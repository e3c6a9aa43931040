//! Scores, thresholds and slices as text. The mean absolute error is the only metric that is not a percentage.

use std::fmt::{self, Display, Formatter};

use sentsh_labels::Scale;
use sentsh_runtime::text::{MAX_LINES, counted, excerpt, list_with_and, percent, table, with_commas, write_omitted};

use crate::{Breakdown, Gap, Metric, Metrics, Slice, Threshold};

/// The names of the metrics of ordered labels.
pub const ORDINAL_METRIC_NAMES: [&str; 3] = ["MAE", "within one", "quadratic kappa"];

impl Metric {
    /// A score without its unit: `81.3`, or `0.412` for an error.
    #[doc(hidden)]
    pub fn number(self, score: f64) -> String {
        if self == Metric::Mae { format!("{:.3}", self.reported(score)) } else { percent(score) }
    }

    /// A score with its unit: `81.3%`, or `0.412` for an error.
    #[doc(hidden)]
    pub fn quantity(self, score: f64) -> String {
        self.number(score) + if self == Metric::Mae { "" } else { "%" }
    }

    /// An interval without units: `79.9 to 82.7`.
    #[doc(hidden)]
    pub fn range(self, interval: [f64; 2]) -> String {
        self.reported_interval(interval).map(|end| self.number(end)).join(" to ")
    }

    /// The name with its unit, for a caption.
    #[doc(hidden)]
    pub fn with_unit(self) -> String {
        if self == Metric::Mae {
            "mean absolute error (MAE; lower is better)".into()
        } else {
            format!("{self} in percent")
        }
    }
}

/// Whether reports show the metrics of ordered labels. For negative, neutral and positive, they do only if `metric` is MAE.
pub fn has_ordinal_metrics(scale: Option<&Scale>, metric: Metric) -> bool {
    scale.is_some_and(|scale| scale.is_graded() || metric == Metric::Mae)
}

impl Metrics {
    /// The value of each of [`ORDINAL_METRIC_NAMES`].
    #[doc(hidden)]
    pub fn format_ordinal_values(&self) -> [String; 3] {
        let values = [
            self.mae.map(|error| Metric::Mae.quantity(error)),
            self.within_one.map(|share| percent(share) + "%"),
            self.quadratic_kappa.map(|kappa| format!("{kappa:.3}")),
        ];
        values.map(|value| value.unwrap_or_else(|| "-".into()))
    }
}

impl Display for Threshold {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let target = format!("{}%", (100.0 * self.target_accuracy) as f32);
        let rows = counted(self.rows, "row");
        if let Some(confidence) = self.confidence {
            return write!(
                f,
                "To reach an accuracy of {target}, rows with a confidence below {confidence:.4} are marked for review."
            );
        }
        write!(f, "The target accuracy of {target} is out of reach, so every row is marked for review. ")?;
        if self.rows < self.fewest_rows_needed() {
            let needed = with_commas(self.fewest_rows_needed());
            write!(f, "Checking it takes at least {needed} rows that are not trained on, but it had {rows}.")
        } else {
            write!(f, "Of the {rows} set aside to choose settings, not even the surest were clearly that accurate.")
        }
    }
}

impl Breakdown {
    /// The finding in one sentence.
    fn headline(&self) -> String {
        let by = excerpt(&self.by, 60);
        let names = |gap: Gap| {
            let slices = self.slices.iter().filter(|slice| slice.gap == Some(gap));
            slices.map(|slice| format!("`{}`", excerpt(&slice.name, 40))).collect::<Vec<_>>()
        };
        let mut better = names(Gap::Better);
        better.reverse();
        let gaps =
            [("worse", names(Gap::Worse)), ("better", better)].into_iter().filter(|(_, names)| !names.is_empty());
        let findings: Vec<String> = gaps.map(|(gap, names)| format!("{gap} on {}", list_with_and(&names, 5))).collect();
        match findings.join(", and ") {
            _ if self.slices.len() == 1 => format!("By {by}, all rows fall in one group."),
            finding if finding.is_empty() => format!("By {by}, all gaps may be due to chance."),
            finding => format!("By {by}, the model does {finding}. Chance does not explain that."),
        }
    }

    /// The cells of a table: its header, the first `limit` slices, and a footer for all rows.
    #[doc(hidden)]
    pub fn format_cells(&self, limit: usize) -> Vec<[String; 5]> {
        let metric = self.metric;
        let format_slice = |slice: &Slice| {
            let gap = slice.gap.map_or("", |gap| if gap == Gap::Worse { "worse" } else { "better" });
            let interval = metric.range(slice.interval);
            [slice.name.clone(), with_commas(slice.rows), metric.number(slice.score), interval, gap.into()]
        };
        let header = [&self.by, "rows", &metric.to_string(), "95% interval", ""].map(String::from);
        let row_count = with_commas(self.rows);
        let footer = ["all", &row_count, &metric.number(self.overall), "", ""].map(String::from);
        [header].into_iter().chain(self.slices.iter().take(limit).map(format_slice)).chain([footer]).collect()
    }
}

impl Display for Breakdown {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let rows = self.format_cells(MAX_LINES).into_iter().map(Vec::from);
        write!(f, "{}\n\n{}", self.headline(), table(rows, |column| matches!(column, 1 | 2)))?;
        write_omitted(f, self.slices.len(), "group")
    }
}
