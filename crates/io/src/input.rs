//! Finds the files under a path, and opens them as decompressed bytes or as text.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use sentsh_runtime::error::nearest;
use sentsh_runtime::limits::{MAX_FOLDER_DEPTH, MAX_TEXT};
use sentsh_runtime::{Context, Result, cancel, ensure, failure, memory, notice, text};

use crate::decoding::{detect_encoding, warn_invalid_encoding};
pub use crate::packing::Stream;
use crate::packing::{BUFFER, open_zip, unpack, zip_member};

/// A file to read, or one member of a zip archive.
#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    /// The file on disk.
    pub path: PathBuf,
    /// The member's name, if the file is a zip archive.
    pub member: Option<String>,
}

impl Input {
    /// A plain file, which is not opened as an archive.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Input { path: path.into(), member: None }
    }

    /// The files at `path`, sorted by name: the file itself, a `.zip`'s members, or a folder's files at any depth.
    /// Hidden files and documentation are left out.
    pub fn all_under(path: &Path) -> Result<Vec<Input>> {
        ensure!(path.exists(), "{}", missing(path));
        let mut found = Vec::new();
        collect(path, 0, &mut found)?;
        ensure!(!found.is_empty(), "{} contains no data files", path.display());
        Ok(found)
    }

    /// The single file that `path` is or contains.
    pub fn only_under(path: &Path) -> Result<Input> {
        let mut found = Self::all_under(path)?;
        let names: Vec<_> = found.iter().map(|input| input.name()).collect();
        ensure!(
            found.len() == 1,
            "{} contains several files, but only one can be read: {}",
            path.display(),
            text::list(&names, 8)
        );
        Ok(found.remove(0))
    }

    /// The file's own name, without its folders and without a compression extension such as `.gz`.
    pub fn name(&self) -> String {
        let path = self.member.as_ref().map_or(self.path.as_path(), Path::new);
        let is_compressed = matches!(extension(path).as_str(), "gz" | "zst" | "bz2" | "xz");
        let name = if is_compressed { path.file_stem() } else { path.file_name() };
        name.unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The decompressed bytes.
    pub fn bytes(&self) -> Result<Stream> {
        let open = || {
            let file = File::open(&self.path)?;
            let size = file.metadata().map(|found| if found.is_file() { found.len() } else { u64::MAX })?;
            match &self.member {
                Some(member) => zip_member(&mut open_zip(file)?, member),
                None => unpack(Box::new(file), size),
            }
        };
        open().context(self)
    }

    /// The encoding that the text appears to have, or `None` if it is all ASCII.
    pub(crate) fn detect_encoding(&self) -> Result<Option<&'static Encoding>> {
        detect_encoding(self.bytes()?).context(self)
    }

    /// The text as UTF-8, with U+FFFD for invalid bytes. A byte-order mark overrides `encoding`, and is removed.
    pub fn text(&self, encoding: &'static Encoding) -> Result<Stream> {
        let mut builder = DecodeReaderBytesBuilder::new();
        let decoder = builder.encoding(Some(encoding)).bom_override(true).strip_bom(true).build(self.bytes()?);
        Ok(Box::new(BufReader::with_capacity(BUFFER, decoder)))
    }

    /// The whole text, from the given `encoding` or else the detected one.
    pub fn read_to_string(&self, mut encoding: Option<&'static Encoding>) -> Result<String> {
        if encoding.is_none() {
            encoding = self.detect_encoding()?.filter(|detected| *detected != UTF_8).inspect(|detected| {
                notice(format!("{self}: read as {}. If that is wrong, save it as UTF-8.", detected.name()))
            });
        }
        let bytes = read_whole(self.text(encoding.unwrap_or(UTF_8))?).context(self)?;
        Ok(String::from_utf8(bytes).expect("the decoder gives UTF-8"))
    }
}

impl std::fmt::Display for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(member) = &self.member {
            write!(f, "/{member}")?;
        }
        Ok(())
    }
}

/// Reads all of `stream`, and fails if there is not enough memory for it and for one copy.
pub(super) fn read_whole(mut stream: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        bytes.try_reserve(2 * BUFFER)?;
        if stream.by_ref().take(BUFFER as u64).read_to_end(&mut bytes)? == 0 {
            return Ok(bytes);
        }
        memory::check("reading all of it", &[bytes.len(), 2])?;
        cancel::check()?;
    }
}

/// Runs a library's parser, which may panic on a damaged file, and turns a panic into an error.
pub(super) fn catch_panic<T>(parse: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(parse)).map_err(|_| failure!("the file is damaged"))
}

/// Fails if a text of `length` bytes is too long.
pub(super) fn check_length(length: usize) -> Result<()> {
    ensure!(length <= MAX_TEXT, "a text is longer than the limit of {} MiB", MAX_TEXT >> 20);
    Ok(())
}

/// Reads many small files whole. A zip archive is opened once, not once for each member.
#[derive(Default)]
pub struct Documents {
    archive: Option<(PathBuf, zip::ZipArchive<File>)>,
}

impl Documents {
    /// The text of `input`. Unless an `encoding` is given, also the detected one.
    pub fn read(
        &mut self,
        input: &Input,
        encoding: Option<&'static Encoding>,
    ) -> Result<(String, Option<&'static Encoding>)> {
        let mut bytes = Vec::new();
        self.open(input)?.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes).context(input)?;
        check_length(bytes.len()).context(input)?;
        let detected = if encoding.is_none() { detect_encoding(&bytes[..])? } else { None };
        let (text, _, had_errors) = encoding.or(detected).unwrap_or(UTF_8).decode(&bytes);
        if had_errors {
            warn_invalid_encoding(input);
        }
        Ok((text.into_owned(), detected))
    }

    fn open(&mut self, input: &Input) -> Result<Stream> {
        let Some(member) = &input.member else { return input.bytes() };
        let (_, archive) = match &mut self.archive {
            Some(open) if open.0 == input.path => open,
            other => other.insert((input.path.clone(), open_zip(File::open(&input.path)?).context(input)?)),
        };
        zip_member(archive, member).context(input)
    }
}

/// A path's extension in lower case, or an empty string.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Fails if `path` names a format other than the `extensions` in which `content` is saved. A path may have no
/// extension, or a version such as `.v2`.
pub fn check_extension(path: &Path, content: &str, extensions: &[&str]) -> Result<()> {
    let given = extension(path);
    ensure!(
        given.is_empty() || extensions.contains(&&*given) || given.trim_start_matches('v').parse::<u64>().is_ok(),
        "{}: {content} cannot be saved as .{given}. Use one of .{}",
        path.display(),
        extensions.join(", .")
    );
    Ok(())
}

/// The message for a `path` that does not exist. It suggests a similar name from the same folder.
pub fn missing(path: &Path) -> String {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(10_000);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let near = nearest(&name, entries.map(|entry| entry.file_name().to_string_lossy().into_owned()));
    let hint = near.map(|near| format!(". Did you mean {}?", path.with_file_name(near).display()));
    format!("{}: no such file or folder{}", path.display(), hint.unwrap_or_default())
}

/// Whether a file or folder of this name is hidden, or was created by the operating system or by Office.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || ["__macosx", "thumbs.db", "desktop.ini"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Whether a file of this name documents the data. A folder with such a name may be a label, and is always read.
fn is_documentation(file_name: &str) -> bool {
    let name = file_name.to_lowercase();
    let stem = name.split('.').next().unwrap_or_default();
    matches!(stem, "license" | "licence" | "copying" | "citation" | "changelog") || name.contains("readme")
}

fn collect(path: &Path, depth: usize, found: &mut Vec<Input>) -> Result<()> {
    if path.is_dir() {
        ensure!(depth < MAX_FOLDER_DEPTH, "{}: folders are nested more than {MAX_FOLDER_DEPTH} deep", path.display());
        let entries = fs::read_dir(path).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
        let mut names: Vec<_> = entries.in_file(path)?.iter().map(|entry| entry.file_name()).collect();
        names.sort();
        for name in names {
            let entry = path.join(&name);
            let name = name.to_string_lossy();
            let is_skipped = is_hidden(&name) || (is_documentation(&name) && !entry.is_dir());
            if !is_skipped {
                collect(&entry, depth + 1, found)?;
            }
        }
        return Ok(());
    }
    if extension(path) != "zip" {
        found.push(Input::file(path));
        return Ok(());
    }
    let archive = open_zip(File::open(path).in_file(path)?).in_file(path)?;
    let mut members: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    members.retain(|member| is_data_path(member));
    members.sort();
    found.extend(members.into_iter().map(|member| Input { path: path.into(), member: Some(member) }));
    Ok(())
}

/// Whether a path in an archive or a repository is that of a file that is neither hidden nor documentation.
pub(super) fn is_data_path(path: &str) -> bool {
    // The name of a folder ends in a slash.
    let file_name = path.rsplit('/').next().unwrap_or_default();
    !file_name.is_empty() && !is_documentation(file_name) && !path.split('/').any(is_hidden)
}
