//! Statistics that tell what kind of values a column holds.

use foldhash::HashSet;
use sentsh_labels::{count_values, label};

use crate::names;

/// A value with more bytes than this is too long to be a label.
const MAX_LABEL_BYTES: usize = 80;
/// A categorical column has at most this many different values.
const MAX_CATEGORIES: usize = 50;

/// Counts over the cells of a column.
#[derive(Debug, Default)]
pub struct Profile {
    /// The number of cells.
    pub rows: usize,
    /// The number of cells that hold a value.
    pub filled: usize,
    /// The number of different values.
    pub distinct: usize,
    // The number of cells of each kind.
    numbers: usize,
    fractions: usize,
    small_integers: usize,
    sentiments: usize,
    split_names: usize,
    with_several_words: usize,
    too_long_for_label: usize,
    // Totals over all cells. Letters are counted in bytes, so that a Chinese character counts for more than a Latin one.
    words: usize,
    letters: usize,
    digits: usize,
}

impl Profile {
    /// Computes the profile of `cells`.
    pub fn of<'a>(cells: impl IntoIterator<Item = &'a str>) -> Profile {
        let counts = count_values(cells);
        let mut profile = Profile { rows: counts.values().sum(), ..Profile::default() };
        let mut values = HashSet::default();
        for (cell, count) in counts {
            let is_short = cell.len() <= MAX_LABEL_BYTES;
            let value = if is_short { label::canonical(cell) } else { cell.chars().take(2000).collect() };
            if !label::is_missing(&value) {
                profile.add(&value, is_short, count);
                values.insert(value);
            }
        }
        Profile { distinct: values.len(), ..profile }
    }

    /// Adds `count` cells that hold `value`.
    fn add(&mut self, value: &str, is_short: bool, count: usize) {
        let count_if = |condition: bool| if condition { count } else { 0 };
        let spaced_words = value.split_whitespace().count();
        // The scripts that put no spaces between words start at Thai. A word in them has about two characters.
        let unspaced_letters = value.chars().filter(|c| *c >= '\u{e00}' && c.is_alphabetic()).count();
        let could_be_name = is_short && spaced_words < 3;
        let number = if could_be_name { label::rating(value) } else { None };
        self.filled += count;
        self.too_long_for_label += count_if(!is_short);
        self.numbers += count_if(number.is_some());
        self.fractions += count_if(number.is_some_and(|number| number.fract() != 0.0));
        let is_small = number.is_some_and(|number| number.fract() == 0.0 && number.abs() <= 10.0);
        // `4/5` is a rating, but `4/5/24` is a date.
        self.small_integers += count_if(is_small && value.matches('/').count() < 2);
        self.sentiments += count_if(could_be_name && label::strength(value).is_some());
        self.split_names += count_if(could_be_name && names::split_of(value).is_some());
        self.with_several_words += count_if(spaced_words > 1 || unspaced_letters > 0);
        self.words += count * spaced_words.max(unspaced_letters / 2);
        self.letters += count * value.chars().filter(|c| c.is_alphabetic()).map(char::len_utf8).sum::<usize>();
        self.digits += count * value.chars().filter(char::is_ascii_digit).count();
    }

    /// Whether `count` is more than 60% of the values.
    fn mostly(&self, count: usize) -> bool {
        count * 5 > self.filled * 3
    }

    /// Whether more than half of the cells are empty.
    pub fn is_mostly_empty(&self) -> bool {
        self.filled * 2 < self.rows.max(1)
    }

    /// Whether the values are numbers or ratings.
    pub fn is_numeric(&self) -> bool {
        self.mostly(self.numbers)
    }

    /// Whether the values are whole numbers from -10 to 10, as ratings and class numbers are.
    pub fn is_scale(&self) -> bool {
        self.mostly(self.small_integers)
    }

    /// Whether the values have more digits than letters, as numbers, dates and many identifiers do.
    pub(crate) fn is_mostly_digits(&self) -> bool {
        self.digits > self.letters
    }

    /// Whether the values are words such as `positive`.
    pub fn is_sentiment(&self) -> bool {
        self.mostly(self.sentiments)
    }

    /// Whether the values are words such as `train`.
    pub fn is_split(&self) -> bool {
        self.mostly(self.split_names)
    }

    /// Whether the values are words, and not numbers or dates.
    pub fn has_words(&self) -> bool {
        self.letters > self.digits && !self.is_numeric()
    }

    /// Whether the values are several words each.
    pub fn is_prose(&self) -> bool {
        self.has_words() && self.mostly(self.with_several_words)
    }

    /// Whether the values have at least `words` words on average.
    pub fn has_mean_words(&self, words: usize) -> bool {
        self.has_words() && self.words >= words * self.filled
    }

    /// Whether there are many different values, or most values occur only once.
    pub fn is_varied(&self) -> bool {
        self.distinct > MAX_CATEGORIES || self.distinct * 2 > self.filled + usize::from(self.is_numeric())
    }

    /// Whether the values are few and short enough to be labels, unlike measurements, texts and identifiers.
    pub fn could_be_labels(&self) -> bool {
        let limit = if self.fractions > 0 { 21 } else { label::MAX_LABELS };
        let limit_for_size = 10.max(self.filled * 2 / 3);
        (1..=limit.min(limit_for_size)).contains(&self.distinct) && !self.mostly(self.too_long_for_label)
    }

    /// Whether the column holds a few short values that repeat.
    pub fn is_categorical(&self) -> bool {
        self.could_be_labels() && (self.is_sentiment() || (!self.is_varied() && self.letters <= 30 * self.filled))
    }
}
