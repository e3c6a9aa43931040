//! Decides which columns of a table hold the texts, labels and splits: from the options, or else by guessing.

use sentsh_io::advice::advice;
use sentsh_io::names::{self, LabelRank};
use sentsh_io::options::{Column, DatasetOptions, Grouping};
use sentsh_io::table::{Format, Grid, Shape, Table};
use sentsh_runtime::{Result, ensure, notice};

use super::guess::{self, Guess, column_advice};

/// The position of the column that has each role.
#[derive(Debug, Clone)]
pub struct Roles {
    /// The texts.
    pub text: usize,
    /// The labels, if the table has any.
    pub label: Option<usize>,
    /// The splits, if the table has any.
    pub split: Option<usize>,
    /// Whether there is strong evidence for the label column. If not, a file name such as `pos.csv` overrides it.
    pub label_is_certain: bool,
    /// Other columns that could have been the labels.
    alternatives: Vec<usize>,
}

impl Roles {
    /// The columns that `options` name, and guesses for the others. Returns `None` if no column holds text.
    pub fn choose(grid: &Grid, options: &DatasetOptions) -> Result<Option<Roles>> {
        let shape = &grid.shape;
        let guess = Guess::new(grid);
        let find = |column: &Option<Column>| column.as_ref().map(|column| guess::find(shape, column)).transpose();
        let mut text = find(&options.text)?;
        let mut label = find(&options.label)?;
        let split = find(&options.split_column())?.or_else(|| guess.split());
        let group = match &options.group {
            Some(Grouping::Column(column)) => guess::find(shape, column).ok(),
            _ => None,
        };
        ensure!(text.is_none() || text != label, "{}: `text` and `label` name the same column", shape.place);
        if text.is_none()
            && let Some(trained) = &options.trained.text
        {
            text = guess.trained_text(trained).filter(|&column| Some(column) != label);
        }
        if label.is_none()
            && let Some(trained) = &options.trained.label
        {
            label = guess.trained_label(trained).filter(|&column| Some(column) != text);
        }

        let text_is_guessed = text.is_none();
        if text_is_guessed {
            text = guess.text(&[label, split, group])?;
        }
        let Some(text) = text else { return Ok(None) };
        let mut roles = Roles { text, label, split, label_is_certain: true, alternatives: Vec::new() };
        if label.is_none() {
            roles.label = guess.label(&[Some(text), split, group])?;
            roles.label_is_certain =
                roles.label.is_some_and(|label| guess.label_rank(label) > LabelRank::Category || !shape.has_header());
            roles.alternatives = guess.label_candidates(&[Some(text), split, group, roles.label]);
            roles.alternatives.retain(|&column| guess.label_rank(column) >= LabelRank::Rating);
        }
        if text_is_guessed && let Some(label) = roles.label {
            guess.check_no_leakage(text, label)?;
        }
        Ok(Some(roles))
    }

    /// Like [`Roles::choose`], for a table that must have texts and labels.
    pub fn require(grid: &Grid, options: &DatasetOptions) -> Result<Roles> {
        let source_name = &grid.shape.place;
        let content = if grid.shape.has_header() { "has a header and no rows" } else { "is empty" };
        ensure!(!grid.is_empty(), "{source_name} {content}");
        ensure!(
            grid.regular().next().is_some(),
            "{source_name}: every row has more cells than the header has names. Put quotes around the texts, or give the \
             right separator, for example with {}",
            advice("separator", ";")
        );
        match Roles::choose(grid, options)? {
            Some(roles) if roles.label.is_some() => Ok(roles),
            Some(roles) => Err(Guess::new(grid).missing_label(roles.text)),
            None => Err(Guess::new(grid).missing_text()),
        }
    }

    /// Finds the columns that were chosen for the table `from` in the table `to`. It is `None` if `to` lacks the text column.
    pub fn transfer(&self, from: &Shape, to: &Shape) -> Option<Roles> {
        if from.names == to.names || !from.has_header() || !to.has_header() {
            return (from.names.len() == to.names.len()).then(|| self.clone());
        }
        let find = |column: usize| names::find(&to.names, &from.names[column]);
        Some(Roles {
            text: find(self.text)?,
            label: self.label.and_then(find),
            split: self.split.and_then(find),
            label_is_certain: self.label_is_certain,
            alternatives: Vec::new(),
        })
    }

    /// Tells the user what was guessed.
    pub fn announce(&self, shape: &Shape, options: &DatasetOptions) {
        let mut guesses = Vec::new();
        if !matches!(shape.separator(), "" | "," | "\t") && options.separator.is_none() {
            guesses.push(format!("the separator is `{}`", shape.separator()));
        }
        if shape.is_hand_edited() && !shape.has_header() && options.header.is_none() {
            guesses.push("there is no header".into());
        }
        for (role, column, is_given) in [
            ("text", Some(self.text), options.text.is_some()),
            ("label", self.label, options.label.is_some()),
            ("split", self.split, options.split_column().is_some()),
        ] {
            if !is_given && let Some(column) = column {
                guesses.push(format!("the {role} is in {}", shape.title(column)));
            }
        }
        if guesses.is_empty() || matches!(shape.format, Format::Lines | Format::Tagged) {
            return;
        }
        let mut message = format!("{}: {}.", shape.place, guesses.join(", "));
        if let Some(&first) = self.alternatives.first() {
            let titles = shape.titles(self.alternatives.iter().copied());
            let example = column_advice(shape, "label", first);
            message += &format!(" The label could also be in {titles}, which you can choose with {example}.");
        }
        notice(message);
    }
}

/// The column of texts in a table that is read without labels: the one that `options` name, or else the `trained` one,
/// or else a guess.
pub fn choose_text_column(table: &Table, options: &DatasetOptions, trained: Option<&str>) -> Result<usize> {
    let shape = &table.shape;
    if shape.format == Format::Lines || shape.names.is_empty() {
        return Ok(0);
    }
    if shape.is_hand_edited() && !shape.has_header() && options.header.is_none() {
        notice(format!("{}: no header was found. If the first row is a header, use `--header true`.", shape.place));
    }
    let head = Grid::from_head(table);
    let column = match &options.text {
        Some(column) => guess::find(shape, column)?,
        None => Guess::new(&head).text_to_predict(trained)?,
    };
    head.check_is_text(column)?;
    Ok(column)
}
