//! Reads the tensors of a `pytorch_model.bin`. candle parses its pickled index, and no code from the file is run.
//!
//! Since PyTorch 1.6, the file is an uncompressed zip archive of the index and each tensor's storage. Before, it was a
//! header, the index, a list of the storages' keys, and then each storage after its number of elements.

use std::collections::HashMap;
use std::io::Cursor;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use candle_core::pickle::{Object, Stack, TensorInfo};
use candle_core::{Context, Device, Error, Result, Tensor, bail};
use zip::{CompressionMethod, ZipArchive};

/// The start of the older layout: a pickled magic number, and a pickled version number.
const OLD_HEADER: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02M\xe9\x03.";
/// The folder of the storages. candle puts it in front of a tensor's key.
const STORAGES: &str = "data";

/// The content of one file.
pub struct PytorchFile {
    bytes: Vec<u8>,
    tensors: HashMap<String, TensorInfo>,
    /// The position of each storage in `bytes`, by its [`TensorInfo::path`].
    storages: HashMap<String, Range<usize>>,
}

impl PytorchFile {
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let mut file = PytorchFile { bytes, tensors: HashMap::new(), storages: HashMap::new() };
        let is_old = file.bytes.starts_with(OLD_HEADER);
        // candle panics on some damaged indexes.
        let read = catch_unwind(AssertUnwindSafe(|| if is_old { file.read_old_layout() } else { file.read_zip() }));
        read.unwrap_or_else(|_| bail!("its index is not valid"))?;
        Ok(file)
    }

    fn read_zip(&mut self) -> Result<()> {
        let mut archive = ZipArchive::new(Cursor::new(&self.bytes)).map_err(Error::wrap)?;
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index).map_err(Error::wrap)?;
            if member.compression() != CompressionMethod::Stored {
                bail!("it is compressed");
            }
            let start = member.data_start().context("a member has no data")? as usize;
            let range = start..start.saturating_add(member.size() as usize);
            let path = String::from_utf8_lossy(member.name_raw());
            match path.split_once('/') {
                Some((_, "data.pkl")) => {
                    self.tensors = read_index(&mut self.bytes.get(range).context("it ends early")?)?;
                }
                Some((_, name)) => {
                    self.storages.insert(name.into(), range);
                }
                None => (),
            }
        }
        Ok(())
    }

    fn read_old_layout(&mut self) -> Result<()> {
        let mut rest = &self.bytes[OLD_HEADER.len()..];
        let _description_of_the_system = unpickle(&mut rest)?;
        self.tensors = read_index(&mut rest)?;
        let Object::List(keys) = unpickle(&mut rest)? else { bail!("it has no list of storages") };
        for key in keys {
            let path = format!("{STORAGES}/{}", key.unicode()?);
            let tensor = self.tensors.values().find(|tensor| tensor.path == path).context("a storage has no tensor")?;
            let (count, after_count) = rest.split_first_chunk().context("it ends early")?;
            let size = (u64::from_le_bytes(*count) as usize).saturating_mul(tensor.dtype.size_in_bytes());
            let start = self.bytes.len() - after_count.len();
            rest = after_count.get(size..).context("it ends early")?;
            self.storages.insert(path, start..start + size);
        }
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.tensors.keys()
    }

    pub fn load(&self, name: &str) -> Result<Tensor> {
        let TensorInfo { layout, dtype, path, .. } = &self.tensors[name];
        // In this layout, the offset is in bytes.
        let size = layout.dims().iter().try_fold(dtype.size_in_bytes(), |size, &length| size.checked_mul(length));
        let storage = self.storages.get(path).and_then(|range| self.bytes.get(range.clone()));
        let data = storage.and_then(|storage| storage.get(layout.start_offset()..)?.get(..size?));
        let data = data.context("its data is missing")?;
        match *layout.dims() {
            _ if layout.is_contiguous() => Tensor::from_raw_buffer(data, *dtype, layout.dims(), &Device::Cpu),
            // Models that were converted from TensorFlow hold transposed views.
            [rows, columns] if layout.is_fortran_contiguous() => {
                Tensor::from_raw_buffer(data, *dtype, &[columns, rows], &Device::Cpu)?.t()
            }
            _ => bail!("its layout in memory is not supported"),
        }
    }
}

fn unpickle(bytes: &mut &[u8]) -> Result<Object> {
    let mut stack = Stack::empty();
    stack.read_loop(bytes)?;
    stack.finalize()
}

/// The tensors of a pickled state dictionary.
fn read_index(bytes: &mut &[u8]) -> Result<HashMap<String, TensorInfo>> {
    let Object::Dict(entries) = unpickle(bytes)? else { bail!("it does not hold a dictionary of weights") };
    let mut tensors = HashMap::new();
    for (name, value) in entries {
        // An entry that is not a tensor of a known type is only a problem if the model needs it.
        if let Ok(Some(tensor)) = value.into_tensor_info(name, Path::new(STORAGES)) {
            tensors.insert(tensor.name.clone(), tensor);
        }
    }
    Ok(tensors)
}
