//! Unlabelled text of any size, streamed from disk. A context window never crosses the end of a line.

use std::io::{BufRead, Read};

use sentsh_io::catalog::{self, Kind, Location};
use sentsh_io::input::Input;
use sentsh_runtime::digest::Hasher;
use sentsh_runtime::text::counted;
use sentsh_runtime::{Context, Digest, Result, cancel, ensure, notice};
use serde::{Deserialize, Serialize};

use crate::{Dataset, Split};

/// The approximate size of a block of text.
const BLOCK_BYTES: usize = 1 << 20;

/// Identifies the data that was actually read, so that a report shows whether it was a sample or the full data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The name or path that was asked for.
    pub name: String,
    /// Its size as text, such as `24,000,000 tokens`.
    pub size: String,
    /// The hash of its content.
    pub hash: Digest,
}

/// Text to train vectors on.
#[derive(Debug, Clone)]
pub struct Corpus {
    /// Its name in reports.
    pub name: String,
    content: Content,
}

#[derive(Debug, Clone)]
enum Content {
    Files(Vec<Input>),
    Rows(Split),
}

impl Corpus {
    /// Finds a corpus by its name, or by the path of a file or a folder. The name of a dataset gives its train split.
    pub fn open(name: &str) -> Result<Corpus> {
        if catalog::entry(name).is_some_and(|entry| entry.kind == Kind::Dataset) {
            return Ok(Corpus::of(&Dataset::load(name, &Default::default())?));
        }
        let Location::Disk(path) = catalog::locate(name, Kind::Corpus)? else { unreachable!("no corpus is embedded") };
        Ok(Corpus { name: name.into(), content: Content::Files(Input::all_under(&path)?) })
    }

    /// The texts of a dataset's train split.
    pub fn of(dataset: &Dataset) -> Corpus {
        Corpus { name: dataset.name.clone(), content: Content::Rows(dataset.train.clone()) }
    }

    /// The digest of the current content.
    pub fn digest(&self) -> Result<Digest> {
        let mut hasher = Hasher::default();
        match &self.content {
            Content::Rows(rows) => {
                for row in rows.iter() {
                    hasher.part(&*row.text);
                }
            }
            Content::Files(inputs) => {
                // The members of one zip file share a path, which is hashed once.
                for input in inputs.chunk_by(|a, b| a.path == b.path).map(|members| &members[0]) {
                    std::fs::File::open(&input.path).and_then(|file| hasher.stream(file)).context(input)?;
                }
            }
        }
        Ok(hasher.finish())
    }

    /// Calls `visit` with each block of the text. A block ends at the end of a line, or at a space in a very long line.
    pub fn blocks(&self, mut visit: impl FnMut(String) -> Result<()>) -> Result<()> {
        match &self.content {
            Content::Rows(rows) => {
                for rows in rows.chunks(8192) {
                    cancel::check()?;
                    visit(rows.iter().map(|row| row.text.replace('\n', " ") + "\n").collect())?;
                }
            }
            Content::Files(inputs) => {
                for input in inputs {
                    let mut text = input.text(encoding_rs::UTF_8)?;
                    while let Some(block) = next_block(&mut text).context(input)? {
                        cancel::check()?;
                        // Text from the web usually has some invalid bytes. They affect only the words they are in.
                        if block.contains("\u{fffd}") {
                            notice(format!("{} has damaged characters (\u{fffd}). A corpus must be UTF-8.", self.name));
                        }
                        visit(block)?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn next_block(text: &mut dyn BufRead) -> Result<Option<String>> {
    let mut block = Vec::with_capacity(BLOCK_BYTES + 4096);
    text.take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
    // Read on to the end of the line. If that is too far, read on to the next space.
    for delimiter in *b"\n " {
        if block.last().is_some_and(|&last| last != b'\n') {
            text.take(1 << 16).read_until(delimiter, &mut block)?;
        }
    }
    // If there was no space either, read the remaining bytes of the last UTF-8 character.
    while let Some(&continuation) = text.fill_buf()?.first().filter(|&&byte| byte & 0xc0 == 0x80) {
        block.push(continuation);
        text.consume(1);
    }
    ensure!(!block.contains(&0), "this is not a text file: it contains NUL bytes");
    Ok((!block.is_empty()).then(|| String::from_utf8(block).expect("the decoder gives UTF-8")))
}

impl std::fmt::Display for Corpus {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let size = match &self.content {
            Content::Rows(rows) => counted(rows.len(), "text"),
            Content::Files(inputs) => counted(inputs.len(), "file"),
        };
        write!(f, "Corpus {}: {size}", self.name)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn blocks_of(name: &str, bytes: &[u8]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        let mut blocks = Vec::new();
        let corpus = Corpus::open(path.to_str().unwrap()).unwrap();
        corpus
            .blocks(|block| {
                blocks.push(block);
                Ok(())
            })
            .unwrap();
        blocks
    }

    #[test]
    fn one_long_line_comes_in_blocks_of_whole_words() {
        let text = "café au lait ".repeat(300_000);
        let blocks = blocks_of("line.txt", text.as_bytes());
        assert!(blocks.len() > 2 && blocks.iter().all(|block| block.ends_with(' ')));
        assert_eq!(blocks.concat(), text);
        let unspaced = "很好看".repeat(300_000);
        assert_eq!(blocks_of("line.txt", unspaced.as_bytes()).concat(), unspaced);
    }

    #[test]
    fn an_invalid_byte_affects_only_its_own_character() {
        assert_eq!(blocks_of("web.txt", b"na\xefve caf\xc3\xa9\n"), ["na\u{fffd}ve café\n"]);
    }

    #[test]
    fn compressed_files_give_the_same_text() {
        use niffler::compression::Format;
        let text = "one line\nanother line\n";
        for (name, format) in
            [("a.gz", Format::Gzip), ("a.zst", Format::Zstd), ("a.bz2", Format::Bzip), ("a.xz", Format::Lzma)]
        {
            let mut compressed = Vec::new();
            niffler::get_writer(Box::new(&mut compressed), format, niffler::Level::One)
                .unwrap()
                .write_all(text.as_bytes())
                .unwrap();
            assert_eq!(blocks_of(name, &compressed), [text]);
            assert_eq!(blocks_of(name, &compressed.repeat(2)), [text.repeat(2)]);
        }
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, content) in [("README.txt", "about"), ("text8", text)] {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(content.as_bytes()).unwrap();
        }
        assert_eq!(blocks_of("a.zip", zip.finish().unwrap().get_ref()), [text]);
    }
}
