//! Numbers, lists and users' text as they appear in messages and cells.

use std::borrow::Cow;
use std::fmt;

use comfy_table::{CellAlignment, ContentArrangement, presets};

/// The maximum number of labels or words that are listed.
pub const MAX_LINES: usize = 30;

/// `1234567` as `1,234,567`.
pub fn with_commas(number: usize) -> String {
    indicatif::HumanCount(number as u64).to_string()
}

/// `1 row`, `2,000 rows`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(number), if number == 1 { "" } else { "s" })
}

/// The first `limit` items, separated by commas, and a count of the others.
pub fn list<S: AsRef<str>>(items: &[S], limit: usize) -> String {
    let shown = items.iter().take(limit).map(|item| excerpt(item.as_ref(), 60)).collect::<Vec<_>>().join(", ");
    if items.len() > limit { format!("{shown} and {} more", with_commas(items.len() - limit)) } else { shown }
}

/// Like [`list`], for a sentence: `a, b and c`.
pub fn list_with_and<S: AsRef<str>>(items: &[S], limit: usize) -> String {
    match items.split_last() {
        Some((last, others)) if !others.is_empty() && items.len() <= limit => {
            format!("{} and {}", list(others, limit), excerpt(last.as_ref(), 60))
        }
        _ => list(items, limit),
    }
}

/// The start of `text`, on one line, at most `width` characters long and safe for a terminal.
pub fn excerpt(text: &str, width: usize) -> String {
    let mut start: String = text.chars().take(width).map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
    if text.chars().nth(width).is_some() {
        start.pop();
        start.push('…');
    }
    printable(&start).into_owned()
}

/// How many columns a line of standard output may use.
pub fn terminal_width() -> usize {
    console::Term::stdout().size_checked().map_or(100, |(_, columns)| usize::from(columns).clamp(40, 120))
}

/// Wraps `text` as one paragraph, `width` terminal columns wide. The first line starts with `first_indent`, and the
/// others with `indent`. A word is never split, so that a path or an option can still be copied.
pub fn wrapped(text: &str, first_indent: &str, indent: &str, width: usize) -> String {
    let options = textwrap::Options::new(width)
        .initial_indent(first_indent)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&text.split_whitespace().collect::<Vec<_>>().join(" "), options)
}

/// Replaces control characters and text-direction overrides, which could change what a terminal shows. Line feeds and
/// tabs are kept.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(is_unsafe) { text.replace(is_unsafe, "\u{fffd}").into() } else { text.into() }
}

/// A fraction as a percentage with one decimal, without the percent sign.
pub fn percent(fraction: f64) -> String {
    format!("{:.1}", 100.0 * fraction)
}

/// A table whose first row is its header. The columns for which `is_number` is true are right-aligned.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>, is_number: impl Fn(usize) -> bool) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| excerpt(&cell, 60))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        column.set_cell_alignment(if is_number(index) { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.trim_fmt()
}

/// Says how many of the `lines` were not shown.
pub fn write_omitted(f: &mut fmt::Formatter, lines: usize, noun: &str) -> fmt::Result {
    if lines > MAX_LINES {
        write!(f, "\n… and {}", counted(lines - MAX_LINES, &format!("more {noun}")))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_do_not_reach_the_terminal() {
        assert_eq!(excerpt("a\x1b[2J\nb", 20), "a\u{fffd}[2J b");
        assert_eq!(excerpt("ééééé", 4), "ééé…");
    }

    #[test]
    fn a_list_in_a_sentence_has_one_and() {
        let lists = [1, 2, 3, 4].map(|count| list_with_and(&["a", "b", "c", "d"][..count], 3));
        assert_eq!(lists, ["a", "a and b", "a, b and c", "a, b, c and 1 more"]);
    }

    #[test]
    fn wrapping_measures_display_width() {
        assert_eq!(wrapped("很好看 很好看 ok", "", "  ", 12), "很好看\n  很好看 ok");
        assert_eq!(wrapped("cafe\u{301} cafe\u{301}", "", "", 9), "cafe\u{301} cafe\u{301}");
    }

    #[test]
    fn wrapping_joins_lines_and_splits_no_word() {
        assert_eq!(wrapped("use\n  --no-cache now", "> ", "  ", 9), "> use\n  --no-cache\n  now");
        assert_eq!(wrapped("--no-cache now", "> ", "  ", 9), "> --no-cache\n  now");
    }
}
