//! Vector files.
//!
//! | Format | First line | Each word |
//! |---|---|---|
//! | word2vec text, fastText `.vec` | `COUNT DIM` | a line: the word, then its numbers |
//! | GloVe | none | the same |
//! | word2vec binary | `COUNT DIM` | the word, a space, DIM little-endian floats, and an optional line feed |

mod companion;
mod read;
mod write;

use std::path::Path;

use schemars::JsonSchema;
use sentsh_io::catalog::{self, Kind, Location};
use sentsh_io::input::{Input, check_extension, extension};
use sentsh_runtime::{Context, Options, Result, atomic, ensure};
use serde::{Deserialize, Serialize};

use super::Vectors;

/// The options of [`Vectors::load`].
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoadOptions {
    /// Reads only this many words from the start of the file. Files usually list the most frequent words first.
    pub limit: Option<usize>,
}

impl Options for LoadOptions {
    fn check(&self) -> Result<()> {
        ensure!(self.limit != Some(0), "`limit` must be 1 or more");
        Ok(())
    }
}

/// A format to write.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    /// word2vec binary.
    Binary,
    /// word2vec text, which is also fastText's `.vec`.
    Text,
    /// Text with no header line.
    Glove,
}

/// The options of [`Vectors::save`].
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SaveOptions {
    /// "binary" or "text" for word2vec's formats, or "glove". The default is binary for `.bin`, GloVe for `.glove`, and
    /// otherwise text.
    pub format: Option<FileFormat>,
}

impl Options for SaveOptions {}

impl Vectors {
    /// Reads vectors by their name or path. The format is recognised from the content.
    pub fn load(name: &str, options: &LoadOptions) -> Result<Vectors> {
        let Location::Disk(path) = catalog::locate(name, Kind::Vectors)? else {
            unreachable!("no vectors are embedded")
        };
        let input = Input::only_under(&path)?;
        let name = Path::new(name).file_name().map_or(name.into(), |name| name.to_string_lossy());
        let mut vectors =
            read::read(&name, &mut input.bytes()?, options.limit.unwrap_or(usize::MAX)).context(&input)?;
        vectors.labelled_by = companion::read(&input.path)?;
        Ok(vectors)
    }

    /// Writes the vectors, compressed if `path` ends in `.gz` or `.zst`.
    pub fn save(&self, path: &Path, options: &SaveOptions) -> Result<()> {
        self.write(path, options)?;
        companion::write(path, &self.labelled_by)
    }

    fn write(&self, path: &Path, options: &SaveOptions) -> Result<()> {
        use niffler::compression::Format;
        let name = Input::file(path).name();
        if options.format.is_none() {
            check_extension(Path::new(&name), "vectors", &["txt", "vec", "bin", "glove"])?;
        }
        let format = options.format.unwrap_or(match extension(Path::new(&name)).as_str() {
            "bin" => FileFormat::Binary,
            "glove" => FileFormat::Glove,
            _ => FileFormat::Text,
        });
        let compressions = [("gz", Format::Gzip), ("zst", Format::Zstd), ("bz2", Format::Bzip), ("xz", Format::Lzma)];
        let Some((_, compression)) = compressions.into_iter().find(|(suffix, _)| *suffix == extension(path)) else {
            return atomic::write(path, |file| write::write(self, format, file));
        };
        // A compressor writes its last bytes when it is dropped, and cannot report a full disk then. So it writes to
        // memory.
        let mut compressed = Vec::new();
        let compressor = niffler::get_writer(Box::new(&mut compressed), compression, niffler::Level::Three);
        write::write(self, format, &mut compressor.map_err(std::io::Error::other)?)?;
        atomic::write_bytes(path, compressed)
    }
}

#[cfg(test)]
mod tests;
