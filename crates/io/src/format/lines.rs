//! Formats with one text on each line: plain text, fastText (`__label__good A fine film`), a label followed by a space
//! (`1 A fine film`), and treebank trees.

use sentsh_labels::label::{self, FASTTEXT_PREFIX};
use sentsh_runtime::{Result, ensure, notice};

use super::treebank;
use crate::table::{Format, Purpose, Record, Request, Shape, Source, Table, Window};

/// The formats that are recognised before a separator is looked for.
pub fn detect(head: &str, request: &Request) -> Option<Tagging> {
    if request.purpose == Purpose::Lines && !request.has_table_extension() {
        return Some(Tagging::None);
    }
    if request.has_table_options() || request.is_live {
        return None;
    }
    [Tagging::FastTextWithTab, Tagging::FastText, Tagging::Tree].into_iter().find(|tagging| tagging.matches(head))
}

/// Where a line has its label.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tagging {
    /// It has no label.
    None,
    /// In a word that starts with `__label__`.
    FastText,
    /// In a field that starts with `__label__` and is separated from the text by a tab, so it may contain spaces.
    FastTextWithTab,
    /// In its first word.
    FirstWord,
    /// At the root of its tree.
    Tree,
}

impl Tagging {
    /// Whether the lines of `head` have their labels in this place.
    pub fn matches(self, head: &str) -> bool {
        let lines: Vec<&str> = head.lines().map(str::trim).filter(|line| !line.is_empty()).take(100).collect();
        let matching = lines.iter().filter(|line| self.matches_line(line)).count();
        match self {
            Tagging::FirstWord | Tagging::FastTextWithTab => matching > 1 && matching == lines.len(),
            _ => matching > 0 && matching * 2 >= lines.len(),
        }
    }

    fn matches_line(self, line: &str) -> bool {
        let is_label = |word: &str| {
            word.parse::<i8>().is_ok_and(|number| number <= 10)
                || (label::strength(word).is_some() && word.starts_with(['p', 'n', 'P', 'N']))
        };
        match self {
            Tagging::None => true,
            Tagging::FastText => {
                line.split(' ').any(|word| word.starts_with(FASTTEXT_PREFIX) && !word.contains([',', '\t']))
            }
            Tagging::FastTextWithTab => {
                line.split_once('\t').is_some_and(|(label, _)| label.starts_with(FASTTEXT_PREFIX) && label.len() < 50)
                    && line.matches('\t').count() == 1
            }
            Tagging::FirstWord => line.split_once(' ').is_some_and(|(word, _)| is_label(word)),
            Tagging::Tree => line.matches('(').count() > 1 && treebank::parse(line).is_ok(),
        }
    }

    /// Opens `window` as lines that have their labels in this place.
    pub fn table(self, window: Window, source_name: &str) -> Result<Table> {
        if self == Tagging::FirstWord {
            notice(format!("{source_name}: the first word of each line is its label."));
        }
        let lines = Lines { window, tagging: self };
        match self {
            Tagging::None => Table::new(source_name, Format::Lines, vec![String::new()], lines),
            _ => Table::new(source_name, Format::Tagged, vec!["text".into(), "label".into()], lines),
        }
    }

    /// Fills `record` with the text and the label of `line`.
    fn split(self, line: &str, record: &mut Record) -> Result<()> {
        match self {
            Tagging::None => record.cells.push_field(line),
            // Nearly every line has this form, which needs no search for other labels and no copy.
            Tagging::FastText
                if let Some((label, text)) = line.split_once(char::is_whitespace)
                    && label.starts_with(FASTTEXT_PREFIX)
                    && !line.contains('\t')
                    && !text.contains(FASTTEXT_PREFIX) =>
            {
                record.cells.extend([text.trim_start_matches(", "), label]);
            }
            Tagging::FastText | Tagging::FastTextWithTab => {
                let (labels, words): (Vec<&str>, Vec<&str>) =
                    line.split(char::is_whitespace).partition(|word| word.starts_with(FASTTEXT_PREFIX));
                ensure!(labels.len() < 2, "there are {} labels, and a text can have only one", labels.len());
                match line.split_once('\t').filter(|_| self == Tagging::FastTextWithTab) {
                    Some((label, text)) => record.cells.extend([text, label]),
                    None => record.cells.extend([words.join(" ").trim_start_matches(", "), &labels.concat()]),
                }
            }
            Tagging::FirstWord => {
                let (label, text) = line.trim().split_once(char::is_whitespace).unwrap_or((line, ""));
                record.cells.extend([text, label]);
            }
            Tagging::Tree => {
                let tree = treebank::parse(line)?;
                record.cells.extend([&*tree.text, tree.label]);
            }
        }
        Ok(())
    }
}

struct Lines {
    window: Window,
    tagging: Tagging,
}

impl Source for Lines {
    fn read(&mut self, record: &mut Record, _: &mut Shape) -> Result<bool> {
        loop {
            record.line = self.window.line;
            let Some(line) = self.window.next_line()? else { return Ok(false) };
            if self.tagging == Tagging::None || !line.trim().is_empty() {
                if let Err(error) = self.tagging.split(line, record) {
                    record.error = Some(format!("line {}: {error}", record.line));
                }
                return Ok(true);
            }
        }
    }

    fn ready(&self) -> bool {
        self.window.is_ready_at(0) || (self.tagging == Tagging::None && self.window.has_line())
    }
}
