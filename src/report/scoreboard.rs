//! The tables of scores: models by datasets, one dataset's ranking, or a transfer matrix for each model.

use sentsh_runtime::text::{counted, excerpt, list, percent, with_commas};
use sentsh_statistics::{Metric, mean};

use super::table::{Field, Table, row};
use crate::experiment::{Entry, Leaderboard, Line, merge_notes};

/// With more models than this, the columns of the win matrix have numbers instead of names.
const MAX_NAMED_COLUMNS: usize = 8;

impl Leaderboard<'_> {
    /// The scores, in the shape that suits the experiment.
    pub(super) fn scoreboard(&self) -> Vec<Table> {
        match self.results.transfer_axes() {
            Some(_) => self.transfer_tables(),
            None if self.results.datasets.len() == 1 => vec![self.ranking()],
            None => vec![self.grid()],
        }
    }

    /// Explains the numbers of the scoreboard.
    pub(super) fn caption(&self) -> String {
        let datasets = &self.results.datasets;
        let metric = self.results.metric.with_unit();
        let cross_validated: Vec<_> =
            datasets.iter().filter(|dataset| dataset.folds.is_some()).map(|dataset| &dataset.name).collect();
        let has_same_folds = datasets.iter().all(|dataset| dataset.folds == datasets[0].folds);
        let mut caption = match datasets[0].folds {
            Some(folds) if has_same_folds => format!("{folds}-fold cross-validated {metric}"),
            _ if cross_validated.is_empty() => format!("Test {metric}"),
            _ => format!("Test {metric} (cross-validated on {})", list(&cross_validated, 8)),
        };
        let cells = self.lines.iter().flat_map(|line| &line.entries).filter_map(|entry| entry.cell.as_ref());
        let runs = cells.map(|cell| cell.repeats.len()).max().unwrap_or(0);
        if runs > 1 {
            caption += &format!(", ± standard deviation of {}", counted(runs, "run"));
        }
        caption + ". The row \"majority\" always predicts the one label that scores best."
    }

    /// What a reader must know about leakage. A transfer experiment has a table of the rows that were left out instead.
    pub(super) fn leakage_notes(&self) -> Vec<String> {
        let columns = self.results.datasets.iter().filter(|dataset| dataset.transfer.is_none());
        let mut notes = merge_notes(columns, |it| it.leakage_notes().into_iter().chain(it.describe_groups()).collect());
        for model in self.results.models.iter().filter(|model| model.unknown_training_rows) {
            let name = excerpt(&model.name, 80);
            notes.push(format!(
                "{name} was trained elsewhere, possibly on these test rows, so its scores may be too high."
            ));
        }
        notes
    }

    /// The scores' 95% intervals, unless the scoreboard has them.
    pub(super) fn intervals(&self) -> Vec<Table> {
        if self.results.transfer_axes().is_some() {
            let matrix =
                |line: &Line| self.transfer_matrix(&line.model.name, |column| self.interval(&line.entries[column]));
            return self.lines.iter().map(matrix).collect();
        }
        if self.results.datasets.len() == 1 {
            return Vec::new();
        }
        let rows =
            self.lines.iter().map(|line| row(&line.model.name, line.entries.iter().map(|entry| self.interval(entry))));
        vec![Table::new(self.header(), rows)]
    }

    fn header(&self) -> impl Iterator<Item = &str> {
        [""].into_iter().chain(self.results.datasets.iter().map(|dataset| dataset.name.as_str()))
    }

    fn interval(&self, entry: &Entry) -> Field {
        let interval = entry.cell.as_ref().map(|cell| self.results.metric.range(cell.interval(self.results.metric)));
        Field::short(interval.unwrap_or_default())
    }

    fn score(&self, entry: &Entry) -> Field {
        let metric = self.results.metric;
        let Some(cell) = &entry.cell else {
            let text = if entry.failure.is_some() { "failed" } else { "-" };
            return Field { text: text.into(), ..Field::score(metric, None, entry.published) };
        };
        Field {
            deviation: cell.deviation(metric).map(|deviation| metric.number(deviation)),
            standing: entry.standing,
            ..Field::score(metric, Some(cell.mean(metric)), entry.published)
        }
    }

    /// A row for each model, and a column for each dataset.
    fn grid(&self) -> Table {
        let metric = self.results.metric;
        let rows = self.lines.iter().map(|line| {
            let rank = line.mean_rank.map(|rank| format!("{rank:.1}")).unwrap_or_default();
            let summary = [Field::score(metric, line.average, line.published_average), Field::number(rank)];
            row(&line.model.name, line.entries.iter().map(|entry| self.score(entry)).chain(summary))
        });
        let baselines = || self.results.datasets.iter().map(|dataset| dataset.baseline(metric));
        let majority = baselines().chain([mean(baselines())]).map(|score| Field::short(metric.number(score)));
        Table::new(self.header().chain(["mean", "rank"]), rows).with_footer(row("majority", majority))
    }

    /// One dataset's models, best first.
    fn ranking(&self) -> Table {
        let dataset = &self.results.datasets[0];
        let metric = self.results.metric;
        let other_metric = if metric == Metric::Accuracy { Metric::MacroF1 } else { Metric::Accuracy };
        let mut lines: Vec<_> = self.lines.iter().collect();
        lines.sort_by(|a, b| b.average.unwrap_or(f64::MIN).total_cmp(&a.average.unwrap_or(f64::MIN)));
        let mut header = vec![
            dataset.name.clone(),
            metric.to_string(),
            "95% interval".into(),
            other_metric.to_string(),
            "seconds".into(),
            "texts/s".into(),
        ];
        if lines.iter().any(|line| line.published_average.is_some()) {
            header.push("paper".into());
        }
        let number = |text: Option<String>| Field::number(text.unwrap_or_default());
        let rows = lines.iter().map(|line| {
            let entry = &line.entries[0];
            let cell = entry.cell.as_ref();
            let fields = [
                Field { published: None, ..self.score(entry) },
                self.interval(entry),
                number(cell.map(|cell| percent(cell.mean(other_metric)))),
                number(cell.map(|cell| format!("{:.1}", cell.seconds()))),
                number(cell.and_then(|cell| cell.texts_per_second()).map(|speed| with_commas(speed.round() as usize))),
                number(entry.published.map(percent)),
            ];
            row(&line.model.name, fields)
        });
        let baseline = |metric: Metric| Field::short(metric.number(dataset.baseline(metric)));
        let footer = row("majority", [baseline(metric), Field::default(), baseline(other_metric)]);
        Table::new(header, rows).with_footer(footer)
    }

    /// A matrix for each model, all shaded on the same scale. Then the baselines, and the rows that were not scored.
    fn transfer_tables(&self) -> Vec<Table> {
        let datasets = &self.results.datasets;
        let metric = self.results.metric;
        let score = |entry: &Entry| entry.cell.as_ref().map(|cell| cell.mean(metric));
        let scores = || self.lines.iter().flat_map(|line| &line.entries).filter_map(score);
        let lowest = scores().fold(f64::MAX, f64::min);
        let highest = scores().fold(f64::MIN, f64::max);
        let shaded_score = |entry: &Entry| Field {
            shade: score(entry).map(|score| (score - lowest) / (highest - lowest).max(1e-9)),
            ..self.score(entry)
        };
        let mut tables = Vec::new();
        for line in &self.lines {
            tables.push(self.transfer_matrix(&line.model.name, |column| shaded_score(&line.entries[column])));
        }
        let baseline = |column: usize| Field::short(metric.number(datasets[column].baseline(metric)));
        tables.push(self.transfer_matrix("majority", baseline));
        let left_out = |column: usize| datasets[column].transfer.as_ref().map_or(0, |transfer| transfer.left_out);
        if (0..datasets.len()).any(|column| left_out(column) > 0) {
            let title = "duplicates of training rows, not scored";
            tables.push(self.transfer_matrix(title, |column| Field::short(with_commas(left_out(column)))));
        }
        tables
    }

    /// A row for each dataset that was trained on, and a column for each that was tested on. `field` gets the pair's
    /// index in [`Results::datasets`](crate::experiment::Results::datasets).
    fn transfer_matrix(&self, title: &str, field: impl Fn(usize) -> Field) -> Table {
        let [sources, targets] = self.results.transfer_axes().unwrap_or_default();
        let pair = |source, target| self.results.transfer_column(source, target).map(&field).unwrap_or_default();
        let rows = sources.iter().map(|source| row(source, targets.iter().map(|target| pair(source, target))));
        let header = [String::new()].into_iter().chain(targets.iter().map(|target| format!("→ {target}")));
        Table::new(header, rows).titled(title)
    }

    /// For each pair of models, the number of datasets on which the row's model beats the column's.
    pub(super) fn win_matrix(&self) -> Table {
        let is_numbered = self.lines.len() > MAX_NAMED_COLUMNS;
        let datasets = self.results.datasets.len();
        let mut header = vec![String::new()];
        let mut rows = Vec::new();
        for (model, wins) in self.wins().into_iter().enumerate() {
            let shaded = |&count: &usize| Field::number(count.to_string()).shaded(count as f64 / datasets as f64);
            let mut fields: Vec<Field> = wins.iter().map(shaded).collect();
            // A model is not compared with itself.
            fields[model] = Field::default();
            fields.push(Field::number(with_commas(wins.iter().sum())));
            let name = &self.lines[model].model.name;
            let number = model + 1;
            header.push(if is_numbered { number.to_string() } else { name.clone() });
            rows.push(row(&if is_numbered { format!("{number}. {name}") } else { name.clone() }, fields));
        }
        header.push("wins".into());
        Table::new(header, rows)
    }
}
