//! Reads a sentiment lexicon, such as VADER's or AFINN's. Each line has a word or a phrase, and then its score.

use std::path::Path;

use sentsh_io::input::Input;
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Result, bail, ensure};

/// Reads each word with its score. A header, and comments that start with `#`, are skipped.
pub fn read(path: &Path) -> Result<Vec<(String, f32)>> {
    let content = Input::only_under(path)?.read_to_string(None)?;
    let mut entries = Vec::new();
    let mut may_be_header = true;
    for (line, number) in content.lines().zip(1..) {
        match parse_line(line) {
            Some((word, score)) => entries.push((word.to_owned(), score)),
            None if line.trim().is_empty() || line.starts_with('#') => continue,
            None if may_be_header && !line.contains(|c: char| c.is_ascii_digit()) => (),
            None => bail!(
                "{}, line {number}: expected a word and its score, such as `good<TAB>1.9`, but found `{}`",
                path.display(),
                excerpt(line, 60)
            ),
        }
        may_be_header = false;
    }
    ensure!(entries.iter().any(|(_, score)| *score != 0.0), "{}: no word has a score other than 0", path.display());
    Ok(entries)
}

/// Whether most lines of `content` are a word and its score.
pub(super) fn fits(content: &str) -> bool {
    let lines = || content.lines().filter(|line| !line.trim().is_empty());
    2 * lines().filter_map(parse_line).count() > lines().count()
}

/// In a line with tabs, the score is the second field, and further fields are ignored. Otherwise it is the last field.
fn parse_line(line: &str) -> Option<(&str, f32)> {
    let (word, score) = match line.split_once('\t') {
        Some((word, rest)) => (word, rest.split('\t').next()?),
        None => {
            let (word, score) = line.trim().rsplit_once([' ', ',', ';'])?;
            let word = word.strip_suffix([',', ';']).unwrap_or(word);
            // With a decimal comma or a third column, the number that was found is not the whole score.
            if word.rsplit_once([' ', ',', ';']).is_some_and(|(_, last)| last.parse::<f32>().is_ok_and(f32::is_finite))
            {
                return None;
            }
            (word.strip_circumfix('"', '"').unwrap_or(word), score)
        }
    };
    let score: f32 = score.trim().parse().ok()?;
    (score.is_finite() && !word.trim().is_empty()).then_some((word.trim(), score))
}
