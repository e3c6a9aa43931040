//! Guesses the columns of texts, labels and splits from their names and values.
//!
//! A wrong guess gives a score that means nothing, so a guess without clear evidence is an error that lists the
//! candidates.

use foldhash::HashSet;
use indexmap::IndexMap;
use sentsh_io::advice::advice;
use sentsh_io::names::{self, LabelRank};
use sentsh_io::options::Column;
use sentsh_io::table::{Grid, Profile, Shape};
use sentsh_labels::label;
use sentsh_runtime::error::unknown;
use sentsh_runtime::text::{counted, list};
use sentsh_runtime::{Context, Error, Result, bail, ensure, failure, notice};

use super::collection::check_single_labels;

/// In a table with at most this many rows, the mean length of a column's values says little.
const FEW_ROWS: usize = 20;
/// Names for the text itself that are also used for an annotator's remark about the text.
const REMARKS: &str = "comment comments feedback commentaire comentario comentário commento kommentar";

/// The position of a column that the user has named.
pub fn find(shape: &Shape, column: &Column) -> Result<usize> {
    let number = match column {
        Column::Number(number) => *number,
        Column::Name(name) => match (names::find(&shape.names, name), name.parse()) {
            (Some(position), _) if shape.has_duplicate_name(position) => {
                let duplicates = (0..shape.names.len()).filter(|&other| shape.names[other] == shape.names[position]);
                bail!(
                    "{}: `{name}` could be any of {}. Give the column by its number",
                    shape.place,
                    shape.titles(duplicates)
                );
            }
            (Some(position), _) => return Ok(position),
            (None, Ok(number)) => number,
            (None, Err(_)) => {
                ensure!(shape.has_header(), "{} has no header, so give the column `{name}` by its number", shape.place);
                let names = shape.names.iter().filter(|name| !name.is_empty());
                return Err(unknown("column", name, names)).context(&shape.place);
            }
        },
    };
    let width = shape.names.len();
    let columns = counted(width, "column");
    ensure!((1..=width).contains(&number), "{} has no column {number}: it has {columns}, numbered from 1", shape.place);
    Ok(number - 1)
}

/// The position of a column that a classifier was trained on: by its name or, with no header, by its number.
fn find_trained_column(shape: &Shape, name: &str) -> Option<usize> {
    if shape.has_header() {
        return names::find(&shape.names, name).filter(|&column| !shape.has_duplicate_name(column));
    }
    name.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < shape.names.len())
}

/// Suggests the option `key` with `column` as its value: by name if that is unique and printable, else by number.
pub(super) fn column_advice(shape: &Shape, key: &str, column: usize) -> String {
    let name = &shape.names[column];
    let is_usable = !name.is_empty() && !name.contains(char::is_control) && !shape.has_duplicate_name(column);
    advice(key, &if is_usable { name.clone() } else { (column + 1).to_string() })
}

/// A table with the profile of each column. In its methods, `taken` lists the columns that already have a role.
pub struct Guess<'a> {
    grid: &'a Grid,
    profiles: Vec<Profile>,
}

impl<'a> Guess<'a> {
    /// Profiles the columns of `grid`.
    pub fn new(grid: &'a Grid) -> Self {
        Guess { grid, profiles: grid.profiles() }
    }

    fn name(&self, column: usize) -> &str {
        &self.grid.shape.names[column]
    }

    fn free_columns(&self, taken: &[Option<usize>]) -> Vec<usize> {
        (0..self.grid.width()).filter(|column| !taken.contains(&Some(*column))).collect()
    }

    fn ambiguous(&self, role: &str, columns: &[usize]) -> Error {
        let shape = &self.grid.shape;
        let titles = shape.titles(columns.iter().copied());
        let example = column_advice(shape, role, columns[0]);
        failure!("{}: the {role} could be in any of {titles}. Choose one, for example with {example}", shape.place)
    }

    /// The column that says whether a row belongs to train, dev or test.
    pub(super) fn split(&self) -> Option<usize> {
        (0..self.grid.width()).find(|&column| {
            // A single value such as `train` may be a means of transport.
            let has_splits = |splits: &[usize]| splits.iter().any(|split| *split != splits[0]);
            let get_splits = || self.grid.regular().filter_map(|row| names::split_of(self.grid.cell(row, column)));
            self.profiles[column].is_split()
                && (names::has_word(self.name(column), "split partition set subset sheet")
                    || has_splits(&get_splits().collect::<Vec<_>>()))
        })
    }

    /// Whether a column holds sentences, and not names, categories or identifiers.
    fn has_sentences(&self, column: usize) -> bool {
        let profile = &self.profiles[column];
        profile.is_varied() && profile.distinct * 10 > profile.filled && profile.has_mean_words(3)
    }

    /// Whether a column that is not `taken` has several words in most cells.
    pub fn has_prose_beside(&self, taken: &[Option<usize>]) -> bool {
        self.free_columns(taken).into_iter().any(|column| self.profiles[column].is_prose())
    }

    fn could_be_text(&self, column: usize) -> bool {
        let profile = &self.profiles[column];
        if profile.rows == 0 {
            return names::suggests_text(self.name(column));
        }
        if names::is_exactly_text(self.name(column)) && profile.filled > 0 {
            return true;
        }
        let is_label = profile.is_sentiment()
            || self.grid.shape.label_columns.contains(self.name(column))
            || (names::label_rank(self.name(column)) >= LabelRank::Class && profile.could_be_labels());
        // In a wider table, a few long values that repeat are more likely to be products or time zones.
        let has_text = self.has_sentences(column)
            || (profile.has_mean_words(4) && self.grid.width() <= 3)
            || (names::is_text_name(self.name(column)) && profile.has_words())
            || (profile.rows <= FEW_ROWS && profile.is_varied() && profile.is_prose());
        has_text && !is_label
    }

    /// The column of texts, if there is one. The length of the texts never decides between two columns, since an
    /// explanation of the label is often longer than the text.
    pub(super) fn text(&self, taken: &[Option<usize>]) -> Result<Option<usize>> {
        let mut columns = self.free_columns(taken);
        if self.grid.width() == 1 {
            return Ok(columns.pop());
        }
        columns.retain(|&column| self.could_be_text(column));
        keep_best(&mut columns, |column| names::is_exactly_text(self.name(column)));
        keep_best(&mut columns, |column| {
            let name = self.name(column);
            let profile = &self.profiles[column];
            names::is_text_name(name) && !names::has_word(name, REMARKS) && profile.is_varied() && profile.is_prose()
        });
        keep_best(&mut columns, |column| !self.profiles[column].is_mostly_empty());
        keep_best(&mut columns, |column| self.has_sentences(column));
        if columns.iter().all(|&column| !self.has_sentences(column)) {
            keep_best(&mut columns, |column| names::suggests_text(self.name(column)));
        }
        if columns.len() > 1 { Err(self.ambiguous("text", &columns)) } else { Ok(columns.pop()) }
    }

    /// Fails if the guessed column `text` states the label of nearly every row, and another column could be the text.
    pub(super) fn check_no_leakage(&self, text: usize, label: usize) -> Result<()> {
        let mut columns = self.free_columns(&[Some(text), Some(label)]);
        columns.retain(|&column| {
            let profile = &self.profiles[column];
            profile.has_words() && profile.is_varied() && !names::is_metadata(self.name(column))
        });
        if columns.is_empty() || names::is_exactly_text(self.name(text)) || !self.profiles[label].has_words() {
            return Ok(());
        }
        let rows = self.grid.sample();
        let states_label = |row: &&usize| {
            let name = label::canonical(self.grid.cell(**row, label));
            name.len() > 2 && self.grid.cell(**row, text).to_lowercase().contains(&name)
        };
        if rows.iter().filter(states_label).count() * 5 <= rows.len() * 4 {
            return Ok(());
        }
        columns.push(text);
        Err(self.ambiguous("text", &columns))
    }

    /// The error for a table in which no column holds text.
    pub(super) fn missing_text(&self) -> Error {
        let shape = &self.grid.shape;
        let columns = self.free_columns(&[]);
        let problem = format!("{}: no column holds text. It has {}", shape.place, self.describe(&columns));
        let with_words = columns.into_iter().filter(|&column| self.profiles[column].has_words());
        match with_words.rev().max_by_key(|&column| self.profiles[column].distinct) {
            Some(column) => {
                let example = column_advice(shape, "text", column);
                failure!("{problem}. If one of these is the text, choose it, for example with {example}")
            }
            None => failure!("{problem}"),
        }
    }

    /// The column of texts, in a table whose other columns have no role.
    pub fn sole_text(&self) -> Result<usize> {
        self.text(&[])?.ok_or_else(|| self.missing_text())
    }

    /// The column that a classifier's training texts were in, if this table has it. A name identifies a column, but
    /// a number may now point to something else, so it counts only if the column holds text here too.
    pub(super) fn trained_text(&self, trained: &str) -> Option<usize> {
        let column = find_trained_column(&self.grid.shape, trained)?;
        let is_best_available =
            || self.profiles[column].has_words() && !(0..self.grid.width()).any(|other| self.could_be_text(other));
        (trained.parse::<usize>().is_err() || self.could_be_text(column) || is_best_available()).then_some(column)
    }

    /// Like [`Guess::trained_text`], for the labels.
    pub(super) fn trained_label(&self, trained: &str) -> Option<usize> {
        let column = find_trained_column(&self.grid.shape, trained)?;
        let could_be_label = self.profiles[column].could_be_labels() && !self.has_sentences(column);
        (trained.parse::<usize>().is_err() || could_be_label).then_some(column)
    }

    /// The column of texts for a classifier that was trained on the column `trained`. Reports the choice, unless the
    /// column has the same name.
    pub fn text_to_predict(&self, trained: Option<&str>) -> Result<usize> {
        let shape = &self.grid.shape;
        let same_as_trained = trained.and_then(|name| self.trained_text(name));
        let column = same_as_trained.map_or_else(|| self.sole_text(), Ok)?;
        let choice = format!("{}: the text is in {}", shape.place, shape.title(column));
        match trained {
            Some(name) if same_as_trained.is_none() => {
                notice(format!("{choice}. In training, it was in column `{name}`."))
            }
            Some(_) if shape.has_header() => {}
            _ => notice(format!("{choice}.")),
        }
        Ok(column)
    }

    /// How strongly a column's name and values suggest labels.
    pub(super) fn label_rank(&self, column: usize) -> LabelRank {
        let name = self.name(column);
        let profile = &self.profiles[column];
        let has_class_names = self.grid.shape.classes.iter().any(|(own, _)| own == name);
        let rank = names::label_rank(name);
        if has_class_names || (profile.is_sentiment() && !names::is_metadata(name)) {
            rank.max(LabelRank::Class)
        } else if rank == LabelRank::Class && !profile.is_numeric() {
            // A `class` with other words may be, for example, the class of a seat.
            LabelRank::Rating
        } else {
            rank
        }
    }

    /// The columns whose values could be labels.
    pub(super) fn label_candidates(&self, taken: &[Option<usize>]) -> Vec<usize> {
        let mut columns = self.free_columns(taken);
        let is_only_column = columns.len() == 1;
        columns.retain(|&column| {
            let profile = &self.profiles[column];
            let too_small_to_repeat = is_only_column && profile.filled <= 5 && !profile.is_prose();
            let fits_by_values =
                !names::is_metadata(self.name(column)) && (profile.is_categorical() || too_small_to_repeat);
            !profile.is_mostly_empty()
                && profile.could_be_labels()
                && (self.label_rank(column) > LabelRank::None || fits_by_values)
        });
        columns
    }

    /// Whether any column beside `text` could hold labels, even if nothing marks it as the label.
    pub(super) fn could_have_labels(&self, text: usize) -> bool {
        self.label_candidates(&[Some(text)]).iter().any(|&column| self.profiles[column].distinct > 1)
    }

    /// Whether a candidate's name or values mark it as the label. That its values repeat is not enough.
    fn is_marked_as_label(&self, column: usize, has_alternatives: bool) -> bool {
        let name = self.name(column);
        let is_scale = self.profiles[column].is_scale();
        match self.label_rank(column) {
            // A name that says something else, such as `verified`, outweighs values such as 0 and 1.
            LabelRank::None => is_scale && names::words(name).iter().all(|word| is_placeholder(word)),
            LabelRank::Category if names::has_word(name, "category tag name") => {
                is_scale || (names::words(name).len() == 1 && !has_alternatives)
            }
            _ => true,
        }
    }

    /// The column of labels, if one is marked as such or is the only column left.
    pub(super) fn label(&self, taken: &[Option<usize>]) -> Result<Option<usize>> {
        let mut marked = self.free_columns(taken);
        marked.retain(|&column| self.grid.shape.label_columns.contains(self.name(column)));
        if !marked.is_empty() {
            return if marked.len() > 1 { Err(self.ambiguous("label", &marked)) } else { Ok(marked.pop()) };
        }
        let mut columns = self.label_candidates(taken);
        // A pandas index, and the empty columns that extra separators leave, do not count as other columns.
        let has_header = self.grid.shape.has_header();
        let is_real = |column: &usize| {
            let is_used_without_header = !has_header && self.profiles[*column].filled > 0;
            !self.name(*column).is_empty() || is_used_without_header || columns.contains(column)
        };
        if self.free_columns(taken).into_iter().filter(is_real).count() > 1 {
            let has_alternatives = columns.iter().filter(|&&column| self.profiles[column].distinct > 1).count() > 1;
            columns.retain(|&column| self.is_marked_as_label(column, has_alternatives));
        }
        keep_best(&mut columns, |column| self.label_rank(column).min(LabelRank::Class));
        keep_best(&mut columns, |column| self.profiles[column].distinct > 1);
        let is_sentiment = |column: usize| self.profiles[column].is_sentiment();
        if columns.iter().all(|&column| self.have_same_classes(columns[0], column)) {
            keep_best(&mut columns, is_sentiment);
            return Ok(columns.first().copied());
        }
        keep_best(&mut columns, |column| self.label_rank(column));
        if self.label_rank(columns[0]) < LabelRank::Label {
            keep_best(&mut columns, is_sentiment);
            // Prefer the overall `rating` to `food_rating`.
            keep_best(&mut columns, |column| names::is_column_name(self.name(column)));
        }
        if columns.len() > 1 { Err(self.ambiguous("label", &columns)) } else { Ok(columns.pop()) }
    }

    /// Whether two columns hold the same classes under different names, as `label` and `label_text` do.
    fn have_same_classes(&self, a: usize, b: usize) -> bool {
        let cells = |row: usize| [a, b].map(|column| self.grid.cell(row, column));
        let pairs: HashSet<_> = self.grid.sample().into_iter().map(cells).collect();
        let pairs: HashSet<_> = pairs.into_iter().map(|pair| pair.map(label::canonical)).collect();
        let count = pairs.iter().filter(|pair| !pair.iter().all(|name| label::is_missing(name))).count();
        self.profiles[a].distinct == count && self.profiles[b].distinct == count
    }

    /// The error for a table with texts in the column `text`, and no column that is clearly the label.
    pub(super) fn missing_label(&self, text: usize) -> Error {
        let shape = &self.grid.shape;
        if self.grid.width() == 1 {
            let example = advice("separator", ";");
            return failure!(
                "{} has one column, so it has no labels. If it has more, give their separator, for example with {example}",
                shape.place
            );
        }
        let others = self.free_columns(&[Some(text)]);
        let named_as_label = |column: &usize| names::label_rank(self.name(*column)) >= LabelRank::Class;
        // Combinations of labels can make too many different values for a candidate.
        for column in others.iter().filter(|column| named_as_label(column) && !self.has_sentences(**column)) {
            let rows = self.grid.sample().into_iter().rev();
            let lines: IndexMap<&str, usize> =
                rows.map(|row| (self.grid.cell(row, *column), self.grid.line(row))).collect();
            let values: Vec<&str> = lines.keys().copied().collect();
            if let Err(error) = check_single_labels(&values, |index| shape.at(lines[index])) {
                return error;
            }
        }
        let mut candidates = self.label_candidates(&[Some(text)]);
        candidates.sort_by_key(|&column| (self.profiles[column].distinct < 2, !self.profiles[column].is_scale()));
        let unusable: Vec<usize> = others.iter().copied().filter(named_as_label).collect();
        let (kind, listed) = if candidates.is_empty() {
            ("other columns", others)
        } else {
            ("candidates", [candidates, unusable].concat())
        };
        failure!(
            "{}: no column looks like the label. The {kind} are {}. If one of them is the label, choose it, \
             for example with {}",
            shape.place,
            self.describe(&listed),
            column_advice(shape, "label", listed[0])
        )
    }

    /// Lists columns, each with its number of different values.
    fn describe(&self, columns: &[usize]) -> String {
        let mut descriptions = Vec::new();
        for &column in columns {
            let profile = &self.profiles[column];
            let content =
                if profile.is_mostly_empty() { "mostly empty".into() } else { counted(profile.distinct, "value") };
            descriptions.push(format!("{} ({content})", self.grid.shape.title(column)));
        }
        list(&descriptions, 20)
    }
}

/// Whether a word is part of a generated column name, such as `2`, `V2` or `column2`.
fn is_placeholder(word: &str) -> bool {
    word.parse::<usize>().is_ok() || names::among("v x c col column field unnamed", word)
}

/// Keeps only the columns that have the highest `rank`.
fn keep_best<R: Ord>(columns: &mut Vec<usize>, rank: impl Fn(usize) -> R) {
    let best = columns.iter().map(|&column| rank(column)).max();
    columns.retain(|&column| Some(rank(column)) == best);
}
