//! A summary of feedback as a report, and in the terminal.

use std::fmt;
use std::path::Path;

use sentsh_io::input::extension;
use sentsh_labels::label;
use sentsh_runtime::text::{MAX_LINES, excerpt, terminal_width, with_commas, wrapped};
use sentsh_runtime::{Result, atomic, ensure};
use sentsh_statistics::Share;
use serde_json::Value;

use super::chart::{Axis, Chart, Point, Scale, Series};
use super::document::{Document, Section};
use super::findings::{format_interval, format_percent};
use super::table::{Field, Kind, Table, row};
use super::{html, markdown, terminal};
use crate::summary::{Basis, Segment, Summary};

/// The most dates that fit under a chart.
const MAX_DATE_TICKS: usize = 3;
/// The most labels that get a line in the chart over time, or a column in a table.
const MAX_LABELS_SHOWN: usize = 10;
const MAX_EXAMPLE_LENGTH: usize = 300;
const MAX_CHANGES_IN_TERMINAL: usize = 5;
/// The classes of `palette.css` for negative, neutral and positive, and then for further labels.
const COLOURS: [usize; MAX_LABELS_SHOWN] = [6, 0, 2, 5, 1, 3, 4, 7, 8, 9];

impl Summary {
    /// Fails now if a summary could not be saved to `path` later.
    pub fn check_savable(path: &Path) -> Result<()> {
        ensure!(
            ["html", "md", "json"].contains(&&*extension(path)),
            "{}: a summary is saved as .html, .md or .json",
            path.display()
        );
        atomic::check_writable(path)
    }

    /// Writes a report as `.html` or `.md`, or all figures as `.json`.
    pub fn save(&self, path: &Path) -> Result<()> {
        Summary::check_savable(path)?;
        let content = match extension(path).as_str() {
            "html" => html::render_document(&self.build_document())?,
            "md" => markdown::render_document(&self.build_document()),
            _ => {
                let mut json = serde_json::to_value(self)?;
                json["findings"] = self.list_findings().into();
                json["notes"] = Value::from(self.list_notes());
                serde_json::to_string_pretty(&json)? + "\n"
            }
        };
        atomic::write_bytes(path, content)
    }

    fn build_document(&self) -> Document {
        let mut sections = vec![
            self.build_shares_section(),
            self.build_groups_section(),
            self.build_time_section(),
            self.build_topics_section(),
        ];
        sections.retain(|section| !section.is_empty());
        Document {
            title: format!("Summary of {}", self.source),
            headline: Some(self.list_findings().join(" ")),
            sections,
        }
    }

    fn name_share(&self) -> &'static str {
        if self.basis == Basis::Predicted { "predicted share" } else { "share" }
    }

    /// The colour of each label. Sentiment has the same colours in every report.
    fn list_colours(&self) -> Vec<usize> {
        let labels = Vec::from_iter(self.overall.shares.keys().cloned());
        let polarities: Option<Vec<i8>> = label::polarities(&labels).and_then(|all| all.into_iter().collect());
        match polarities.filter(|polarities| polarities.is_sorted_by(|a, b| a < b)) {
            Some(polarities) => polarities.into_iter().map(|polarity| COLOURS[(polarity + 1) as usize]).collect(),
            None => COLOURS.into_iter().cycle().take(labels.len()).collect(),
        }
    }

    fn build_shares_table(&self) -> Table {
        let rows = self.overall.shares.iter().map(|(label, &share)| {
            row(label, [format_percent(share.estimate), format_interval(share)].map(Field::number))
        });
        Table::new(["label", self.name_share(), "95% interval"], rows)
    }

    fn build_shares_section(&self) -> Section {
        let shares = self
            .overall
            .shares
            .iter()
            .zip(self.list_colours())
            .map(|((label, &share), colour)| (label.as_str(), share, colour));
        let charts = vec![build_interval_chart("", format!("{}, %", self.name_share()), shares)];
        Section {
            charts,
            notes: self.list_notes(),
            ..Section::new("Shares", self.describe_basis(), [self.build_shares_table()])
        }
    }

    /// A row for each segment. `title` is the name of the first column.
    fn build_segment_table<'a>(&self, title: &str, segments: impl IntoIterator<Item = &'a Segment>) -> Table {
        let negative = self.name_negative();
        let is_partly_labelled = self.basis != Basis::Predicted && self.model.is_some();
        let qualifier = if self.basis == Basis::Predicted { "predicted " } else { "" };
        let mut header = vec![title.into(), "texts".into(), format!("{qualifier}{negative}"), "95% interval".into()];
        if is_partly_labelled {
            header.extend(["labels".into(), "model alone".into()]);
        }
        let build_row = |segment: &Segment| {
            let mut cells = vec![with_commas(segment.rows)];
            match segment.rows == 0 || (is_partly_labelled && segment.labelled_rows == 0) {
                true => cells.extend(["unknown".into(), String::new()]),
                false => cells.extend([format_percent(segment.negative.estimate), format_interval(segment.negative)]),
            }
            if is_partly_labelled {
                cells.extend([with_commas(segment.labelled_rows), format_percent(segment.uncorrected_negative)]);
            }
            row(&segment.name, cells.into_iter().map(Field::number))
        };
        Table::new(header, segments.into_iter().map(build_row))
    }

    /// The share of each label in each segment.
    fn build_label_table<'a>(&self, title: &str, segments: impl IntoIterator<Item = &'a Segment>) -> Table {
        let format_share =
            |share: &Share| Field::number(format!("{} ({})", format_percent(share.estimate), format_interval(*share)));
        let rows = segments
            .into_iter()
            .map(|segment| row(&segment.name, segment.shares.values().take(MAX_LABELS_SHOWN).map(format_share)));
        Table::new(
            [title].into_iter().chain(self.overall.shares.keys().take(MAX_LABELS_SHOWN).map(String::as_str)),
            rows,
        )
    }

    fn build_negative_chart<'a>(&self, title: &str, segments: impl IntoIterator<Item = &'a Segment>) -> Chart {
        let shares = segments
            .into_iter()
            .filter(|segment| segment.rows > 0)
            .map(|segment| (segment.name.as_str(), segment.negative, COLOURS[0]));
        build_interval_chart(title, format!("{}: {}, %", self.name_negative(), self.name_share()), shares)
    }

    fn explain_intervals(&self) -> &'static str {
        match self.basis {
            Basis::Predicted => {
                "The bars show 95% intervals, which allow for the number of texts but not for the model's mistakes."
            }
            _ => "The bars show 95% intervals. They are wide where few texts have a label.",
        }
    }

    fn build_groups_section(&self) -> Section {
        let tables = self.by.iter().map(|(column, groups)| self.build_segment_table(column, groups));
        let details = self.by.iter().map(|(column, groups)| self.build_label_table(column, groups)).collect();
        Section {
            charts: self.by.iter().map(|(column, groups)| self.build_negative_chart(column, groups)).collect(),
            collapsed: vec![("All labels".into(), details)],
            ..Section::new("Groups", self.explain_intervals(), tables)
        }
    }

    fn build_topics_section(&self) -> Section {
        if self.topics.is_empty() {
            return Section::default();
        }
        let segments = || self.topics.iter().map(|topic| &topic.segment);
        let sizes = segments().map(|topic| {
            let total = self.overall.rows as f64;
            (topic.name.as_str(), Share::from_proportion(topic.rows as f64 / total, total), COLOURS[3])
        });
        let mut descriptions = Vec::new();
        for topic in &self.topics {
            let phrases = ("phrases", topic.phrases.join(", "));
            let examples = topic.examples.iter().map(|text| ("typical text", excerpt(text, MAX_EXAMPLE_LENGTH)));
            for (index, (kind, text)) in [phrases].into_iter().chain(examples).enumerate() {
                descriptions.push(row(
                    if index == 0 { &topic.segment.name } else { "" },
                    [Field::short(kind), Field::new(Kind::Prose, text)],
                ));
            }
        }
        let tables = [
            self.build_segment_table("topic", segments()),
            Table::new(["topic", "", ""], descriptions).titled("What each topic holds"),
        ];
        Section {
            charts: vec![
                build_interval_chart("Size", "share of all texts, %".into(), sizes),
                self.build_negative_chart("Sentiment", segments()),
            ],
            collapsed: vec![("All labels".into(), vec![self.build_label_table("topic", segments())])],
            ..Section::new("Topics", format!("Each text has one topic. {}", self.explain_intervals()), tables)
        }
    }

    fn build_time_section(&self) -> Section {
        if self.periods.is_empty() {
            return Section::default();
        }
        let series =
            self.overall.shares.keys().zip(self.list_colours()).take(MAX_LABELS_SHOWN).map(|(label, colour)| {
                let periods = self
                    .periods
                    .iter()
                    .enumerate()
                    .filter(|(_, period)| self.basis == Basis::Predicted || period.labelled_rows > 0);
                let points = periods.map(|(index, period)| {
                    build_point(&period.name, period.shares[label], |percent| [index as f64, percent])
                });
                Series { name: label.clone(), colour, points: points.collect() }
            });
        let mut charts =
            vec![self.build_time_chart("Each label", format!("{}, %", self.name_share()), series.collect())];
        if self.basis != Basis::Predicted && self.model.is_some() {
            let points = self.periods.iter().enumerate().map(|(index, period)| {
                let share = Share::from_proportion(period.uncorrected_negative, period.rows as f64);
                build_point(&period.name, share, |percent| [index as f64, percent])
            });
            let series = Series { name: self.name_negative(), colour: COLOURS[0], points: points.collect() };
            charts.push(self.build_time_chart(
                "The model alone, on all texts",
                "predicted share, %".into(),
                vec![series],
            ));
        }
        let sentences = self.changes.iter().map(|change| vec![Field::new(Kind::Prose, self.describe_change(change))]);
        let verdict = if self.changes.is_empty() {
            "Nothing changed by more than chance."
        } else {
            "A change is listed only if chance alone would give one so clear in fewer than one file of twenty."
        };
        let tables =
            [Table::new(["changes, the clearest first"], sentences), self.build_segment_table("period", &self.periods)];
        Section {
            charts,
            collapsed: vec![("All labels".into(), vec![self.build_label_table("period", &self.periods)])],
            ..Section::new("What changed", format!("{} {verdict}", self.explain_intervals()), tables)
        }
    }

    fn build_time_chart(&self, title: &str, y_title: String, series: Vec<Series>) -> Chart {
        let step = self.periods.len().div_ceil(MAX_DATE_TICKS);
        let (unit, _) = self.periods[0].name.rsplit_once(' ').unwrap_or_default();
        let ticks = self.periods.iter().enumerate().map(|(index, period)| match index % step == (step - 1) / 2 {
            true => period.name[unit.len()..].trim().into(),
            false => String::new(),
        });
        Chart {
            title: title.into(),
            x: Axis(unit.into(), Scale::Named(ticks.collect())),
            y: Axis(y_title, Scale::Linear),
            series,
        }
    }
}

/// `locate` gives the x and y of a percentage.
fn build_point(name: &str, share: Share, locate: impl Fn(f64) -> [f64; 2]) -> Point {
    let tooltip = format!("{name}: {} ({})", format_percent(share.estimate), format_interval(share));
    Point {
        at: locate(100.0 * share.estimate),
        error_bar: Some([share.low, share.high].map(|end| locate(100.0 * end))),
        tooltip,
    }
}

/// A row for each name, with its share and its colour.
fn build_interval_chart<'a>(
    title: &str,
    x_title: String,
    shares: impl Iterator<Item = (&'a str, Share, usize)>,
) -> Chart {
    let series: Vec<Series> = (shares.take(MAX_LINES).enumerate())
        .map(|(index, (name, share, colour))| Series {
            name: name.into(),
            colour,
            points: vec![build_point(name, share, |percent| [percent, index as f64])],
        })
        .collect();
    let names = series.iter().map(|series| series.name.clone()).collect();
    Chart { title: title.into(), x: Axis(x_title, Scale::Linear), y: Axis(String::new(), Scale::Named(names)), series }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let wrap = |text: &str| wrapped(&excerpt(text, usize::MAX), "", "", terminal_width());
        let findings = self.list_findings();
        let mut tables = vec![self.build_shares_table()];
        tables.extend(self.by.iter().map(|(column, groups)| self.build_segment_table(column, groups)));
        tables.push(self.build_segment_table("topic", self.topics.iter().map(|topic| &topic.segment)));
        tables.push(self.build_segment_table("period", &self.periods[self.periods.len().saturating_sub(MAX_LINES)..]));
        let mut paragraphs = vec![wrap(&findings.join(" "))];
        paragraphs.extend(tables.iter().filter(|table| !table.rows.is_empty()).map(terminal::plain_table));
        let changes = self.changes.iter().take(MAX_CHANGES_IN_TERMINAL).map(|change| self.describe_change(change));
        let sentences = changes
            .chain([self.describe_basis()])
            .chain(self.list_notes())
            .filter(|sentence| !findings.contains(sentence));
        paragraphs.push(sentences.map(|sentence| wrap(&sentence)).collect::<Vec<_>>().join("\n"));
        f.write_str(paragraphs.join("\n\n").trim_end())
    }
}
