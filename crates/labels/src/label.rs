//! What labels mean: which spellings are the same label, and the order of labels from negative to positive.

use foldhash::HashSet;
pub use sentsh_runtime::limits::MAX_LABELS;
use unicode_normalization::UnicodeNormalization;

/// The prediction of an LLM or a rule whose answer is not one of the labels. It is always wrong.
pub const NO_LABEL: &str = "(no label)";

/// The label of a row whose annotators gave different labels. Such a row is left out.
pub const DISPUTED: &str = "(annotations disagree)";

/// The prefix that marks a label in fastText's format.
pub const FASTTEXT_PREFIX: &str = "__label__";

/// The digits that may follow a decimal comma. With any others, as in `1,2`, the cell could be a list of two labels.
const HALF_STEPS: [&str; 4] = ["0", "00", "5", "50"];

const NEGATIVE: &str = "neg negative negativ negativo negativa negatif négatif negatief bad poor dislike unhappy detractor \
    负面 消极 差评 负向 負面 ネガティブ 부정 негативный отрицательный negatywny olumsuz سلبي";
const NEUTRAL: &str = "neu neut neutral neutre neutro neutra netral neutraal objective mixed ok okay average passive \
    中性 中立 中评 ニュートラル 중립 нейтральный neutralny nötr محايد";
const POSITIVE: &str = "pos positive positiv positivo positiva positif positief good like happy promoter \
    正面 积极 好评 正向 ポジティブ 긍정 позитивный положительный pozytywny olumlu إيجابي";
/// Prefixes that change the strength of a sentiment word, which is 2 with no prefix.
const DEGREES: [(&str, i8); 9] = [
    ("very", 3),
    ("strongly", 3),
    ("strong", 3),
    ("str", 3),
    ("extremely", 3),
    ("highly", 3),
    ("somewhat", 1),
    ("slightly", 1),
    ("weakly", 1),
];

/// The one name for all spellings of a label: `positive` for `Positive.`, and `1` for `1.0`.
///
/// Spellings that may be different labels keep different names: `1.1` and `1.10`, or `1` and `01`.
pub fn canonical(raw: &str) -> String {
    let name = normalize(raw);
    canonical_number(&name).unwrap_or(name)
}

/// A label in lower case, with single spaces and no final full stop.
fn normalize(raw: &str) -> String {
    let visible: String = raw.nfkc().filter(|c| !matches!(c, '\u{feff}' | '\u{200b}' | '\0')).collect();
    let words = visible.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    let name = words.strip_prefix(FASTTEXT_PREFIX).unwrap_or(&words);
    name.strip_suffix(['.', '。']).filter(|name| name.ends_with(char::is_alphanumeric)).unwrap_or(name).to_owned()
}

/// The name of a numeric label, or `None` if the label must stay as it is written.
fn canonical_number(name: &str) -> Option<String> {
    let value = number(name)?;
    let digits = name.trim_start_matches(['+', '-', '−']);
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let is_code = whole.len() > 15 || (whole.len() > 1 && whole.starts_with('0'));
    if is_code || (name.contains(',') && !HALF_STEPS.contains(&fraction)) {
        return None;
    }
    if value.fract() != 0.0 && !name.contains('e') {
        return Some(format!("{}.{fraction}", value.trunc()));
    }
    // Adding zero turns -0 into 0.
    Some((value + 0.0).to_string())
}

/// Whether a canonical label is what R, pandas, a database or a spreadsheet writes for a missing value.
pub fn is_missing(label: &str) -> bool {
    matches!(label, "" | "na" | "n/a" | "#n/a" | "<na>" | "nan" | "null" | "\\n" | "?")
}

/// The label among `known` that `label` is another spelling of. `found` holds all labels of the same rows as `label`.
///
/// A script can give a classifier labels such as `Good`, and a saved classifier may have `3.5` for a file's `3.50`,
/// or `label=neg` for `neg`. The last two match only if that does not join two labels of either side.
pub fn known_spelling<'a>(label: &str, known: &'a [String], found: &[String]) -> Option<&'a str> {
    let name = canonical(label);
    let exact = known.iter().find(|other| *other == label);
    if let Some(same) = exact.or_else(|| known.iter().find(|other| canonical(other) == name)) {
        return Some(same);
    }
    let value = |label: &str| {
        let name = canonical(label.split_once('=').map_or(label, |(_, value)| value));
        number(&name).map_or(name, |number| number.to_string())
    };
    let wanted = value(label);
    let matches: Vec<&String> = known.iter().filter(|other| value(other) == wanted).collect();
    let is_unique = matches.len() == 1 && found.iter().filter(|other| value(other) == wanted).count() == 1;
    is_unique.then(|| matches[0].as_str())
}

/// Among the distinct values of a label column, the position of the first that holds several labels.
///
/// A value with a separator can also be one label, such as `food#price` or `Yes, definitely`, so the other values decide.
pub fn find_multi_label(values: &[&str]) -> Option<usize> {
    const SEPARATORS: [char; 4] = [',', ';', '|', '#'];
    let labels: Vec<String> = values.iter().map(|value| normalize(value)).collect();
    let all: HashSet<&str> = labels.iter().map(String::as_str).collect();
    // Each level of a hierarchy has its own position, but an item of a list can come first or last.
    let first: HashSet<&str> = all.iter().filter_map(|label| label.split(SEPARATORS).next()).collect();
    let last: HashSet<&str> = all.iter().filter_map(|label| label.rsplit(SEPARATORS).next()).collect();
    let joins_labels = |label: &str, separators: &[char]| {
        let parts = split(label, separators);
        parts.len() > 1 && parts.iter().all(|part| all.contains(part))
    };
    // One such value may be a phrase: `science fiction` beside `science` and `fiction`.
    let spaces_separate = all.iter().filter(|label| joins_labels(label, &[' '])).count() > 1;
    let decimal_commas = uses_decimal_commas(&labels);
    labels.iter().position(|label| {
        let parts = split(label, &SEPARATORS);
        if parts.len() > 1 && parts.iter().all(|part| number(part).is_some()) {
            return !(decimal_commas && number(label).is_some());
        }
        let is_bracketed = label.starts_with(['[', '{']) && label.ends_with([']', '}']);
        let has_list_item =
            !label.contains(", ") && parts.iter().any(|part| first.contains(part) && last.contains(part));
        (parts.len() > 1 && (is_bracketed || has_list_item))
            || joins_labels(label, &[',', ';', '|', '#', '/', '+', '&', '、'])
            || (spaces_separate && joins_labels(label, &[' ']))
            || label.contains(FASTTEXT_PREFIX)
    })
}

fn split<'a>(label: &'a str, separators: &[char]) -> Vec<&'a str> {
    label.split(separators).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// Whether the numbers among `labels` are ratings in half steps: `3` and `3,5`, or `3,0` and `3,5`.
fn uses_decimal_commas(labels: &[String]) -> bool {
    let has_integers = labels.iter().any(|label| label.parse::<i64>().is_ok());
    let mut with_comma =
        labels.iter().filter(|label| number(label).is_some()).filter_map(|label| label.split_once(','));
    with_comma.all(|(_, fraction)| if has_integers { fraction == "5" } else { HALF_STEPS.contains(&fraction) })
}

/// The value of a label such as `-1`, `4.0`, `3,5` or `1.0e+00`.
pub fn number(label: &str) -> Option<f64> {
    // A longer run of digits is an identifier, which a float would round.
    let is_short = label.len() <= 15 || (label.len() <= 25 && label.contains('.'));
    let is_exponent = |c: char| c == 'e' && label.contains(['.', '+']);
    if !is_short || !label.chars().all(|c| c.is_ascii_digit() || "+-−.,".contains(c) || is_exponent(c)) {
        return None;
    }
    label.replace(',', ".").replace('−', "-").parse().ok().filter(|value: &f64| value.is_finite())
}

/// The value of a number, of a label that starts with one (`4 stars`), or of a row of stars.
pub fn rating(label: &str) -> Option<f64> {
    if label.chars().all(|c| "*★⭐☆\u{fe0f} ".contains(c)) {
        return Some(label.chars().filter(|c| "*★⭐".contains(*c)).count() as f64);
    }
    number(label.split([' ', '/', '_']).next()?)
}

/// How negative or positive a label is, from -3 to 3, if its name is a word for a sentiment.
pub fn strength(label: &str) -> Option<i8> {
    let label = label.to_lowercase().replace(['_', '-', ' '], "");
    let with_prefix = DEGREES.iter().find_map(|(prefix, degree)| Some((*degree, label.strip_prefix(prefix)?)));
    let (degree, word) = with_prefix.unwrap_or((2, &label));
    let lists = [("terrible awful", -3), (NEGATIVE, -degree), (NEUTRAL, 0), (POSITIVE, degree), ("excellent great", 3)];
    lists.into_iter().find(|(words, _)| words.split(' ').any(|known| known == word)).map(|(_, strength)| strength)
}

/// Each label as negative (-1), neutral (0) or positive (1), if the labels are sentiment words or points on a scale.
///
/// The middle of a scale is neutral. Another word among sentiment words, such as `irrelevant`, has no polarity.
pub fn polarities(labels: &[String]) -> Option<Vec<Option<i8>>> {
    Some(sentiments(labels)?.into_iter().map(|sentiment| Some(sentiment?.total_cmp(&0.0) as i8)).collect())
}

/// Like [`polarities`], but each label has a value from -1 for the most negative to 1 for the most positive.
pub fn sentiments(labels: &[String]) -> Option<Vec<Option<f64>>> {
    if labels.iter().any(|label| strength(label).is_some()) {
        return Some(labels.iter().map(|label| Some(f64::from(strength(label)?) / 3.0)).collect());
    }
    let ratings: Vec<f64> = labels.iter().map(|label| rating(label)).collect::<Option<_>>()?;
    let lowest = ratings.iter().copied().reduce(f64::min)?;
    let highest = ratings.iter().copied().reduce(f64::max)?;
    // A sample of 1 to 5 stars may lack the lowest ratings, and 4 is not negative just because 5 is the only other.
    let (lowest, highest) = if lowest >= 2.0 && highest <= 5.0 { (1.0, 5.0) } else { (lowest, highest) };
    let middle = (lowest + highest) / 2.0;
    let half_range = (highest - middle).max(f64::MIN_POSITIVE);
    Some(ratings.iter().map(|rating| Some((rating - middle) / half_range)).collect())
}

/// A row that has a label.
pub trait Labelled {
    /// Returns that label.
    fn get_label(&self) -> &str;
}

/// The distinct labels of `rows`: sentiment words and ratings from negative to positive, then the others by name.
pub fn ordered<'a, R: Labelled + 'a>(rows: impl IntoIterator<Item = &'a R>) -> Vec<String> {
    let distinct: HashSet<&str> = rows.into_iter().map(R::get_label).collect();
    sorted(distinct)
}

/// Distinct labels in the order of [`ordered`].
pub fn sorted<'a>(labels: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let rank = |label: &str| strength(label).map(f64::from).or_else(|| rating(label)).unwrap_or(f64::INFINITY);
    let mut ranked: Vec<(f64, &str)> = labels.into_iter().map(|label| (rank(label), label)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
    ranked.dedup();
    ranked.into_iter().map(|(_, label)| label.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_label_get_one_name() {
        for (raw, name) in [
            ("Positive ", "positive"),
            ("Ｇｏｏｄ.", "good"),
            ("__label__2", "2"),
            ("1.0", "1"),
            ("+1", "1"),
            ("-0", "0"),
            ("4,0", "4"),
            ("−0,5", "-0.5"),
            ("1.000000000000000000e+00", "1"),
            ("3.500000000000000000e+00", "3.5"),
        ] {
            assert_eq!(canonical(raw), name);
        }
        assert!([" \u{a0}", "NA", "NaN"].iter().all(|raw| is_missing(&canonical(raw))));
    }

    #[test]
    fn different_labels_keep_their_names() {
        for name in ["1.1", "1.10", "0,1", "0,10", "1,000", "01", "001", "1e3", "a+", "a-", "1234567890123456789.0"] {
            assert_eq!(canonical(name), name);
        }
    }

    #[test]
    fn a_classifier_recognises_other_spellings_of_its_labels() {
        let known = ["Good", "3.5", "1", "label=neg"].map(String::from);
        let found = ["good", "3.50", "01", "neg", "other"].map(String::from);
        let matched = found.each_ref().map(|label| known_spelling(label, &known, &found));
        assert_eq!(matched, [Some("Good"), Some("3.5"), Some("1"), Some("label=neg"), None]);
        assert_eq!(known_spelling("3.50", &known, &["3.5".into(), "3.50".into()]), None);
    }

    #[test]
    fn labels_run_from_negative_to_positive() {
        for order in [
            &["strneg", "neg", "pos", "strpos"][..],
            &["very negative", "negative", "neutral", "positive", "very_positive", "irrelevant"],
            &["-1", "0", "2", "10"],
            &["1 star", "2 stars", "10 stars"],
            &["★☆☆", "★★☆", "★★★"],
        ] {
            assert_eq!(sorted(order.iter().rev().copied()), order);
        }
    }
}
