//! Words and their vectors.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use ndarray::Array2;
use sentsh_compute::matmul::flat;
use sentsh_data::Vocabulary;
use sentsh_data::corpus::Source;
use sentsh_data::related::SeenRows;
use sentsh_runtime::archive::{Reader, Stored, Writer, field};
pub use sentsh_runtime::limits::MAX_DIM;
use sentsh_runtime::text::counted;
use sentsh_runtime::{Digest, Result, ensure, memory};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// A vector for each of a list of words.
#[derive(Clone)]
pub struct Vectors {
    /// Their name in reports.
    pub name: String,
    /// What they were made from.
    pub sources: Vec<Source>,
    table: Arc<Table>,
    /// The rows whose labels they were trained on. A model that uses them is never scored on those rows.
    pub(crate) labelled_by: SeenRows,
}

struct Table {
    words: Arc<Vocabulary>,
    matrix: Array2<f32>,
    digest: OnceLock<Digest>,
    /// For case-insensitive lookup: the first row of each lower-case form that is not in the vocabulary itself.
    lower_case_rows: OnceLock<HashMap<Box<str>, u32>>,
}

impl Vectors {
    /// Vectors with a row of `matrix` for each word.
    pub fn new(name: impl Into<String>, words: impl Into<Arc<Vocabulary>>, matrix: Array2<f32>) -> Result<Self> {
        let words = words.into();
        ensure!(!words.is_empty(), "there are no vectors");
        ensure!(words.len() == matrix.nrows(), "there are {} words, but {} vectors", words.len(), matrix.nrows());
        ensure!(
            (1..=MAX_DIM).contains(&matrix.ncols()),
            "vectors have 1 to {MAX_DIM} dimensions, not {}",
            matrix.ncols()
        );
        let matrix = if matrix.is_standard_layout() { matrix } else { matrix.as_standard_layout().into_owned() };
        ensure!(
            flat(&matrix).iter().fold(true, |all, value| all & value.is_finite()),
            "a vector has a value that is infinite or not a number"
        );
        let table = Table { words, matrix, digest: OnceLock::new(), lower_case_rows: OnceLock::new() };
        Ok(Vectors { name: name.into(), sources: Vec::new(), table: table.into(), labelled_by: SeenRows::default() })
    }

    /// Before training, fails if this many `copies` of the vectors would not fit in memory.
    pub(crate) fn check_memory(words: usize, dim: usize, copies: usize) -> Result<()> {
        let what = format_args!("unless you lower `dim` or raise `min_count`, vectors for {}", counted(words, "word"));
        memory::check(what, &[words, dim, copies, size_of::<f32>()])
    }

    /// New vectors for the same words, with the same sources.
    pub(super) fn derive(&self, name: String, matrix: Array2<f32>) -> Result<Self> {
        let table = Vectors::new("", self.table.words.clone(), matrix)?.table;
        Ok(Vectors { name, table, sources: self.origins(), labelled_by: self.labelled_by.clone() })
    }

    /// The same vectors under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Vectors { name: name.into(), ..self }
    }

    /// The number of words.
    #[expect(clippy::len_without_is_empty, reason = "vectors are never empty")]
    pub fn len(&self) -> usize {
        self.table.words.len()
    }

    /// The dimension of the vectors.
    pub fn dim(&self) -> usize {
        self.table.matrix.ncols()
    }

    /// The words, in the order of the rows.
    pub fn words(&self) -> &Vocabulary {
        &self.table.words
    }

    /// A row for each word.
    pub fn matrix(&self) -> &Array2<f32> {
        &self.table.matrix
    }

    /// The vector in row `row`.
    pub fn row(&self, row: usize) -> &[f32] {
        &flat(self.matrix())[row * self.dim()..][..self.dim()]
    }

    /// The row of `word`, or else of the same word in another letter case.
    pub fn find(&self, word: &str) -> Option<usize> {
        let other_case = || {
            let lower = word.to_lowercase();
            self.words().find(&lower).or_else(|| self.lower_case_rows().get(&*lower).copied())
        };
        self.words().find(word).or_else(other_case).map(|row| row as usize)
    }

    fn lower_case_rows(&self) -> &HashMap<Box<str>, u32> {
        self.table.lower_case_rows.get_or_init(|| {
            let mut lower_case_rows = HashMap::default();
            for (word, row) in self.words().iter().zip(0..).filter(|(word, _)| word.contains(char::is_uppercase)) {
                let lower = word.to_lowercase();
                if self.words().find(&lower).is_none() {
                    lower_case_rows.entry(lower.into()).or_insert(row);
                }
            }
            lower_case_rows
        })
    }

    /// The digest of the words and numbers.
    pub fn digest(&self) -> Digest {
        *self.table.digest.get_or_init(|| {
            Digest::from_parts(|hasher| {
                for word in self.words().iter() {
                    hasher.part(&**word);
                }
                hasher.part(bytemuck::cast_slice(flat(self.matrix())));
            })
        })
    }

    /// The data that these vectors were made from. Vectors that were loaded from a file are their own source.
    pub fn origins(&self) -> Vec<Source> {
        if self.sources.is_empty() {
            return vec![Source { name: self.name.clone(), size: self.size(), hash: self.digest() }];
        }
        self.sources.clone()
    }

    fn size(&self) -> String {
        format!("{} × {}", counted(self.len(), "word"), self.dim())
    }
}

/// In a recipe, vectors are represented by the digest of their content.
impl Serialize for Vectors {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest().serialize(serializer)
    }
}

impl Stored for Vectors {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let words = writer.words(self.words().iter());
        let matrix = writer.matrix(self.matrix().view());
        Ok(json!({ "name": self.name, "sources": self.sources, "words": words, "matrix": matrix }))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let words: Vocabulary = reader.words(&content["words"])?;
        let vectors = Vectors::new(field::<String>(content, "name")?, words, reader.matrix(&content["matrix"])?)?;
        Ok(Vectors { sources: field(content, "sources")?, ..vectors })
    }
}

impl std::fmt::Display for Vectors {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Vectors {}: {}", self.name, self.size())?;
        for source in &self.sources {
            write!(f, ", from {} ({})", source.name, source.size)?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for Vectors {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
impl Vectors {
    /// Random vectors for the words of `words`.
    pub(crate) fn random(words: &str, dim: usize) -> Vectors {
        use sentsh_runtime::random;
        let words: Vocabulary = words.split(' ').collect();
        let values = random::uniform(&mut random::stream(1, "test vectors", 0), words.len() * dim, 1.0);
        let matrix = Array2::from_shape_vec((words.len(), dim), values).unwrap();
        Vectors::new("random", words, matrix).unwrap()
    }
}
