//! The container of saved classifiers and cache entries: a safetensors file.
//!
//! Its metadata has one key, `sentsh`, whose JSON holds `kind`, `version`, `checksum` and `content`. Where the content
//! needs an array or a list of words, it holds the name of a tensor.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use ndarray::{Array2, ArrayView2};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Context, Digest, Result, atomic, ensure, failure, memory};

/// The newest format that this release reads, and the one it writes.
const VERSION: u32 = 3;
const METADATA_KEY: &str = "sentsh";
/// Ends each word of a list. No UTF-8 text holds this byte.
const WORD_END: u8 = 0xff;

/// A value that can be put in an archive.
pub trait Stored: Sized {
    /// Returns the value as JSON, and adds its arrays to `writer`.
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value>;

    /// Rebuilds the value from its description, checking that the parts fit together.
    fn restore(content: &Value, reader: &Reader) -> Result<Self>;
}

/// A value that has no arrays, and is stored as its own JSON.
pub trait StoredAsJson: Serialize + DeserializeOwned {}

impl<T: StoredAsJson> Stored for T {
    fn store<'a>(&'a self, _: &mut Writer<'a>) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    fn restore(content: &Value, _: &Reader) -> Result<Self> {
        Ok(Self::deserialize(content)?)
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    version: u32,
    checksum: Digest,
    content: Value,
}

/// Collects a value's arrays. Each is named by its digest, so one that is used twice is stored once.
#[derive(Default)]
pub struct Writer<'a>(BTreeMap<String, Blob<'a>>);

struct Blob<'a> {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Cow<'a, [u8]>,
}

impl Blob<'_> {
    fn view(&self) -> TensorView<'_> {
        TensorView::new(self.dtype, self.shape.clone(), &self.bytes).expect("a blob's shape fits its bytes")
    }
}

fn tensor_name(shape: &[usize], bytes: &[u8]) -> String {
    let digest = Digest::from_parts(|hasher| {
        hasher.part(format!("{shape:?}"));
        hasher.part(bytes);
    });
    digest.to_string()
}

impl<'a> Writer<'a> {
    fn add(&mut self, dtype: Dtype, shape: Vec<usize>, bytes: Cow<'a, [u8]>) -> Value {
        let name = tensor_name(&shape, &bytes);
        self.0.insert(name.clone(), Blob { dtype, shape, bytes });
        name.into()
    }

    /// Stores a matrix, and returns the name that refers to it in the content.
    pub fn matrix(&mut self, matrix: ArrayView2<'a, f32>) -> Value {
        let bytes = match matrix.to_slice() {
            Some(values) => Cow::Borrowed(bytemuck::cast_slice(values)),
            None => matrix.iter().flat_map(|value| value.to_le_bytes()).collect(),
        };
        self.add(Dtype::F32, matrix.shape().to_vec(), bytes)
    }

    /// Like [`Writer::matrix`], for a temporary matrix that cannot be borrowed.
    pub fn owned_matrix(&mut self, matrix: Array2<f32>) -> Value {
        self.add(Dtype::F32, matrix.shape().to_vec(), matrix.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    /// Stores a list of numbers.
    pub fn floats(&mut self, values: &[f32]) -> Value {
        self.add(Dtype::F32, vec![values.len()], values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    /// Stores 8-bit numbers.
    pub fn signed_bytes(&mut self, values: &[i8]) -> Value {
        self.add(Dtype::I8, vec![values.len()], bytemuck::cast_slice(values).to_vec().into())
    }

    /// Stores whole numbers.
    pub fn integers(&mut self, integers: impl IntoIterator<Item = u32>) -> Value {
        let bytes: Vec<u8> = integers.into_iter().flat_map(u32::to_le_bytes).collect();
        self.add(Dtype::U32, vec![bytes.len() / 4], bytes.into())
    }

    /// Stores 64-bit numbers, each as its low and its high half.
    pub fn long_integers(&mut self, integers: impl IntoIterator<Item = u64>) -> Value {
        self.integers(integers.into_iter().flat_map(|value| [value as u32, (value >> 32) as u32]))
    }

    /// Stores a list of texts.
    pub fn words<S: AsRef<str>>(&mut self, words: impl IntoIterator<Item = S>) -> Value {
        let mut bytes = Vec::new();
        for word in words {
            bytes.extend(word.as_ref().as_bytes());
            bytes.push(WORD_END);
        }
        self.add(Dtype::U8, vec![bytes.len()], bytes.into())
    }
}

/// Reads the arrays of an archive.
pub struct Reader<'a>(SafeTensors<'a>);

impl<'a> Reader<'a> {
    fn tensor(&self, name: &Value, dtype: Dtype, rank: usize) -> Result<TensorView<'a>> {
        let tensor = name.as_str().and_then(|name| self.0.tensor(name).ok());
        // An array's name does not depend on its type, so empty lists of different types are stored as one array.
        let has_type = |tensor: &TensorView| tensor.dtype() == dtype || tensor.data().is_empty();
        let tensor = tensor.filter(|tensor| has_type(tensor) && tensor.shape().len() == rank);
        let tensor = tensor.ok_or_else(|| failure!("an array is missing"))?;
        ensure!(*name == tensor_name(tensor.shape(), tensor.data()), "an array does not match its checksum");
        Ok(tensor)
    }

    /// The matrix that `name` refers to.
    pub fn matrix(&self, name: &Value) -> Result<Array2<f32>> {
        let tensor = self.tensor(name, Dtype::F32, 2)?;
        let values = tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        Ok(Array2::from_shape_vec((tensor.shape()[0], tensor.shape()[1]), values).expect("safetensors checks the size"))
    }

    /// The list of numbers that `name` refers to.
    pub fn floats(&self, name: &Value) -> Result<Vec<f32>> {
        Ok(self.tensor(name, Dtype::F32, 1)?.data().as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect())
    }

    /// The 8-bit numbers that `name` refers to.
    pub fn signed_bytes(&self, name: &Value) -> Result<Vec<i8>> {
        Ok(bytemuck::cast_slice(self.tensor(name, Dtype::I8, 1)?.data()).to_vec())
    }

    /// The whole numbers that `name` refers to.
    pub fn integers(&self, name: &Value) -> Result<Vec<u32>> {
        Ok(self.tensor(name, Dtype::U32, 1)?.data().as_chunks().0.iter().map(|&b| u32::from_le_bytes(b)).collect())
    }

    /// The 64-bit numbers that `name` refers to.
    pub fn long_integers(&self, name: &Value) -> Result<Vec<u64>> {
        Ok(self
            .integers(name)?
            .as_chunks()
            .0
            .iter()
            .map(|&[low, high]| u64::from(high) << 32 | u64::from(low))
            .collect())
    }

    /// The texts that `name` refers to.
    pub fn words<C: FromIterator<Box<str>>>(&self, name: &Value) -> Result<C> {
        let words = self.tensor(name, Dtype::U8, 1)?.data().split_inclusive(|&byte| byte == WORD_END);
        Ok(words.map(|word| String::from_utf8_lossy(&word[..word.len() - 1]).into()).collect())
    }
}

/// A plain field of an archive's content.
pub fn field<T: DeserializeOwned>(content: &Value, key: &str) -> Result<T> {
    T::deserialize(&content[key]).context(key)
}

impl<T: Stored> Stored for Vec<T> {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        self.iter().map(|item| item.store(writer)).collect()
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        let items = content.as_array().ok_or_else(|| failure!("a list is missing"))?;
        items.iter().map(|item| T::restore(item, reader)).collect()
    }
}

impl<T: Stored> Stored for Option<T> {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        self.as_ref().map_or(Ok(Value::Null), |value| value.store(writer))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        (!content.is_null()).then(|| T::restore(content, reader)).transpose()
    }
}

impl Stored for Array2<f32> {
    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(writer.matrix(self.view()))
    }

    fn restore(content: &Value, reader: &Reader) -> Result<Self> {
        reader.matrix(content)
    }
}

/// Writes `value` to `path`, atomically. `kind` says what it is.
pub fn save(path: &Path, kind: &str, value: &impl Stored) -> Result<()> {
    let mut writer = Writer::default();
    let content = value.store(&mut writer)?;
    write(path, kind, content, &writer)
}

/// Writes `content` to `path`, with the arrays that `writer` has collected for it.
pub fn write(path: &Path, kind: &str, content: Value, writer: &Writer) -> Result<()> {
    let header = Header { kind: kind.into(), version: VERSION, checksum: Digest::of(&content), content };
    let metadata = [(METADATA_KEY.to_owned(), serde_json::to_string(&header)?)].into();
    let bytes = safetensors::serialize(writer.0.iter().map(|(name, blob)| (name, blob.view())), Some(metadata));
    atomic::write_bytes(path, bytes.map_err(|error| failure!("{}: {error}", path.display()))?)
}

/// Reads the `kind` of value that [`save`] wrote to `path`.
pub fn load<T: Stored>(path: &Path, kind: &str) -> Result<T> {
    load_with(path, kind, T::restore)
}

/// Like [`load`], for a value that `restore` rebuilds.
pub fn load_with<T>(path: &Path, kind: &str, restore: impl FnOnce(&Value, &Reader) -> Result<T>) -> Result<T> {
    let read = || {
        let mut file = File::open(path)?;
        let mut bytes = Vec::new();
        // A safetensors file has eight bytes of length and then `{`. Any other file may be huge, and is not read.
        file.by_ref().take(9).read_to_end(&mut bytes)?;
        if bytes.ends_with(b"{") {
            memory::check(format_args!("this {kind}"), &[file.metadata()?.len() as usize, 2])?;
            file.read_to_end(&mut bytes)?;
        }
        from_bytes(&bytes, kind, restore)
    };
    read().in_file(path)
}

/// Reads the `kind` of value from the bytes of an archive.
pub fn from_bytes<T>(bytes: &[u8], kind: &str, restore: impl FnOnce(&Value, &Reader) -> Result<T>) -> Result<T> {
    let not_an_archive = || failure!("this is not a sentsh {kind}, or it is truncated");
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(|_| not_an_archive())?;
    let header = metadata.metadata().as_ref().and_then(|map| map.get(METADATA_KEY)).ok_or_else(not_an_archive)?;
    let header: Value = serde_json::from_str(header).map_err(|_| not_an_archive())?;
    let version: u32 = field(&header, "version").map_err(|_| not_an_archive())?;
    ensure!(
        version <= VERSION,
        "this {kind} has format {version}; upgrade sentsh, because this version reads formats up to {VERSION}"
    );
    let header = Header::deserialize(header).ok().filter(|header| header.kind == kind).ok_or_else(not_an_archive)?;
    ensure!(header.checksum == Digest::of(&header.content), "this {kind} is damaged: its checksum does not match");
    let reader = Reader(SafeTensors::deserialize(bytes).map_err(|_| not_an_archive())?);
    restore(&header.content, &reader).context(format!("this {kind} is damaged"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_lists_of_different_types_can_be_in_one_archive() {
        struct Empty;
        impl Stored for Empty {
            fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
                Ok(serde_json::json!([writer.words::<&str>([]), writer.integers([])]))
            }

            fn restore(content: &Value, reader: &Reader) -> Result<Self> {
                assert!(reader.words::<Vec<_>>(&content[0])?.is_empty() && reader.integers(&content[1])?.is_empty());
                Ok(Empty)
            }
        }
        let folder = tempfile::tempdir().unwrap();
        save(&folder.path().join("empty"), "test", &Empty).unwrap();
        load::<Empty>(&folder.path().join("empty"), "test").unwrap();
    }

    #[test]
    fn no_changed_or_missing_byte_gives_other_values() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("matrices");
        let matrices = vec![ndarray::array![[1.0f32, 2.0], [3.0, 4.0]], ndarray::array![[5.0]]];
        save(&path, "test", &matrices).unwrap();
        assert_eq!(load::<Vec<Array2<f32>>>(&path, "test").unwrap(), matrices);
        assert!(load::<Vec<Array2<f32>>>(&path, "other kind").is_err());
        let bytes = std::fs::read(&path).unwrap();
        for at in 0..bytes.len() {
            assert!(from_bytes(&bytes[..at], "test", Vec::<Array2<f32>>::restore).is_err());
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            assert!(from_bytes(&changed, "test", Vec::<Array2<f32>>::restore).ok().is_none_or(|read| read == matrices));
        }
    }
}
