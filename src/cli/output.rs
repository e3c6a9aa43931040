//! Checks and announces the path that `--out` names.

use std::path::{Path, PathBuf};

use same_file::Handle;
use sentsh_io::catalog::{self, Kind, Location};
use sentsh_io::input::extension;
use sentsh_runtime::{Error, Result, notice};

/// Fails if writing `output` would replace one of the `inputs`, a data file inside one that is a folder, or the file
/// that standard input reads. An input is a path, or the name of data in the catalog or in a data folder.
pub fn check_not_an_input<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    if !output.is_file() {
        return Ok(());
    }
    let mut locations = inputs.into_iter().filter_map(locate);
    if is_open_as(Handle::stdin(), output) || locations.any(|input| contains(&input, output)) {
        return Err(Error::Usage(format!("--out {} would replace an input: choose another name", output.display())));
    }
    Ok(())
}

/// Tells the user how to use the classifier that was saved to `output`.
pub fn announce_classifier(output: &Path) {
    notice(format!("Saved {}. Use it with `sentsh predict {} FILE`.", output.display(), quote_path(output)));
}

/// `path` as one word of a shell command.
pub fn quote_path(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

/// Fails if standard output is appended to the file that is being read, which would then never end.
pub fn check_stdout_not_the_input(input: Option<&Path>) -> Result<()> {
    let is_input = match (input, Handle::stdin(), Handle::stdout()) {
        (Some(path), _, stdout) => is_open_as(stdout, path),
        (None, Ok(stdin), Ok(stdout)) => stdin == stdout && stdin.as_file().metadata()?.is_file(),
        _ => false,
    };
    if is_input {
        return Err(Error::Usage("standard output is redirected to the input file: choose another file".into()));
    }
    Ok(())
}

/// Whether `path` is a regular file, and is the one that `stream` has open.
fn is_open_as(stream: std::io::Result<Handle>, path: &Path) -> bool {
    path.is_file() && matches!((stream, Handle::from_path(path)), (Ok(stream), Ok(file)) if stream == file)
}

/// The file or folder that `input` refers to. If there is none, loading the input will report that.
fn locate(input: &Path) -> Option<PathBuf> {
    if input.exists() {
        return input.canonicalize().ok();
    }
    let name = input.to_str()?;
    let kind = catalog::entry(name).map_or(Kind::Dataset, |entry| entry.kind);
    match catalog::locate(name, kind) {
        Ok(Location::Disk(path)) => path.canonicalize().ok(),
        _ => None,
    }
}

/// Whether the existing file `output` is `input` or a data file inside it.
fn contains(input: &Path, output: &Path) -> bool {
    // The file may be a link, so both the folder that lists it and the file that it points to are checked.
    let folder = std::path::absolute(output).ok().and_then(|path| path.parent()?.canonicalize().ok());
    let listed = folder.zip(output.file_name()).map(|(folder, name)| folder.join(name));
    listed.into_iter().chain(output.canonicalize()).any(|path| {
        // A report or a classifier next to the data files is earlier output, and may be replaced.
        let is_earlier_output =
            path.parent() == Some(input) && matches!(extension(&path).as_str(), "html" | "md" | "tex" | "model");
        path.starts_with(input) && !is_earlier_output
    })
}
