//! The hidden file `.NAME.rows` beside a vector file, which lists the rows whose labels trained the vectors.
//! The standard vector formats have no place for that list.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use sentsh_data::related::SeenRows;
use sentsh_runtime::archive::{self, Reader, Stored, Writer, field};
use sentsh_runtime::digest::Hasher;
use sentsh_runtime::{Context, Digest, Result, notice};
use serde_json::{Value, json};

const KIND: &str = "list of rows";

struct Companion {
    /// The digest of the vector file, to notice when other vectors have replaced it.
    file: Digest,
    rows: SeenRows,
}

fn companion_path(vectors: &Path) -> PathBuf {
    let name = [OsStr::new("."), vectors.file_name().unwrap_or_default(), OsStr::new(".rows")];
    vectors.with_file_name(name.join(OsStr::new("")))
}

fn digest(vectors: &Path) -> Result<Digest> {
    let mut hasher = Hasher::default();
    File::open(vectors).and_then(|file| hasher.stream(file)).in_file(vectors)?;
    Ok(hasher.finish())
}

/// Records that the labels of `rows` trained the vectors in the file `vectors`.
pub fn write(vectors: &Path, rows: &SeenRows) -> Result<()> {
    if rows.is_empty() || !vectors.is_file() {
        return Ok(());
    }
    archive::save(&companion_path(vectors), KIND, &Companion { file: digest(vectors)?, rows: rows.clone() })
}

/// The rows whose labels trained the vectors in the file `vectors`.
pub fn read(vectors: &Path) -> Result<SeenRows> {
    if !companion_path(vectors).exists() {
        return Ok(SeenRows::default());
    }
    let Companion { file, rows } = archive::load(&companion_path(vectors), KIND)?;
    if file != digest(vectors)? {
        return Ok(SeenRows::default());
    }
    if rows.is_by_position() {
        notice(format!(
            "{} was saved in an older format, so copies of its training rows cannot be recognised, and a score may be \
             too high. To fix that, train the vectors again.",
            vectors.display()
        ));
    }
    Ok(rows)
}

impl Stored for Companion {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({ "file": self.file, "rows": self.rows.write(writer) }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        Ok(Companion { file: field(content, "file")?, rows: SeenRows::read(&content["rows"], reader)? })
    }
}
