//! What a format's reader is told about the file that it opens.

use std::path::Path;

use crate::options::{Column, DatasetOptions};

/// What a file is opened for. This decides how much evidence is needed to read it as a table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose<'a> {
    /// Texts with labels.
    Labelled,
    /// Texts to label, for a classifier that was trained on the column of this name.
    Texts(Option<&'a str>, Detail),
    /// Columns of these names.
    Columns(&'a [&'a str]),
    /// One value on each line, unless the file's extension names a table format.
    Lines,
}

/// What a record holds beside its cells, if the format has types.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Detail {
    /// Nothing.
    Cells,
    /// [`Record::json`](super::Record::json).
    Json,
    /// [`Record::values`](super::Record::values).
    Types,
}

/// A file, and how it is to be read.
pub struct Request<'a> {
    /// The name of the file in messages.
    pub source_name: &'a str,
    /// The file's extension in lower case, without that of a compression. It is empty for a stream.
    pub extension: String,
    /// The file on disk, unless this is a stream or a member of an archive.
    pub path: Option<&'a Path>,
    /// Whether rows may arrive slowly, and each must be answered before the next one comes.
    pub is_live: bool,
    pub options: &'a DatasetOptions,
    pub purpose: Purpose<'a>,
    /// Column names that the header is expected to contain.
    pub hints: Vec<String>,
}

impl<'a> Request<'a> {
    /// A request for a stream that is not live.
    pub fn new(source_name: &'a str, options: &'a DatasetOptions, purpose: Purpose<'a>) -> Self {
        let mut hints: Vec<String> = options.text.iter().chain(&options.label).map(Column::to_string).collect();
        match purpose {
            Purpose::Texts(Some(trained), _) => hints.push(trained.into()),
            Purpose::Columns(names) => hints.extend(names.iter().map(|name| name.to_string())),
            _ => (),
        }
        // A number is the position of a column. It must not turn a row that contains this number into a header.
        hints.retain(|hint| hint.parse::<usize>().is_err());
        Request { source_name, extension: String::new(), path: None, is_live: false, options, purpose, hints }
    }

    /// What the records must hold beside their cells.
    pub fn get_detail(&self) -> Detail {
        if let Purpose::Texts(_, detail) = self.purpose { detail } else { Detail::Cells }
    }

    /// Whether the rows will be written out again, so that no cell may be simplified.
    pub fn is_for_prediction(&self) -> bool {
        matches!(self.purpose, Purpose::Texts(..))
    }

    /// Whether the extension is that of a table with separators.
    pub fn has_table_extension(&self) -> bool {
        matches!(self.extension.as_str(), "csv" | "tsv" | "tab" | "psv")
    }

    /// Whether the user gave an option that only applies to a table.
    pub fn has_table_options(&self) -> bool {
        self.options.separator.is_some() || self.options.text.is_some() || self.options.header.is_some()
    }

    /// The name of the column to predict from, if the file is opened for prediction.
    pub fn trained_column(&self) -> Option<&str> {
        match self.purpose {
            Purpose::Texts(trained, _) => Some(trained.unwrap_or("text")),
            _ => None,
        }
    }

    /// The column that the input must name to be read as a table. Any line can be a text, so piped input is read
    /// as plain lines unless there is such evidence, or the user gave an option.
    pub fn required_column(&self) -> Option<&str> {
        self.trained_column().filter(|_| self.is_live && !self.has_table_options())
    }
}
