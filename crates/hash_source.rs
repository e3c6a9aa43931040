//! The build script that sets `SENTSH_SOURCE_HASH`, which keeps the cache from reusing a result of different code.
//!
//! It hashes the crate, the workspace crates that its manifest names, and the versions of all libraries. Comments,
//! formatting and files of tests do not count.

use std::error::Error;
use std::fs;
use std::path::Path;

use blake3::Hasher;
use proc_macro2::{TokenStream, TokenTree};

fn is_doc_attribute(token: &TokenTree) -> bool {
    let TokenTree::Group(group) = token else { return false };
    matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(name)) if name == "doc")
}

/// The lexer drops ordinary comments, and turns a doc comment into `#[doc = ".."]` or `#![doc = ".."]`.
fn hash_tokens(tokens: TokenStream, hasher: &mut Hasher) {
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '#') {
            tokens.next_if(|next| matches!(next, TokenTree::Punct(mark) if mark.as_char() == '!'));
            if tokens.next_if(is_doc_attribute).is_some() {
                continue;
            }
        }
        if let TokenTree::Group(group) = token {
            hasher.update(format!("{:?}(", group.delimiter()).as_bytes());
            hash_tokens(group.stream(), hasher);
            hasher.update(b")");
        } else {
            hasher.update(format!("{token} ").as_bytes());
        }
    }
}

fn hash_path(path: &Path, hasher: &mut Hasher) -> Result<(), Box<dyn Error>> {
    let name = path.to_string_lossy();
    if path.is_dir() {
        let mut entries = fs::read_dir(path)?.map(|entry| entry.map(|it| it.path())).collect::<Result<Vec<_>, _>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| hash_path(entry, hasher))?;
    } else if !name.ends_with(".rs") {
        hasher.update(&fs::read(path)?);
    } else if !name.ends_with("tests.rs") {
        // The compiler reports a syntax error with its location, so a file that has one is skipped here.
        hash_tokens(fs::read_to_string(path)?.parse().unwrap_or_default(), hasher);
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let manifest = fs::read_to_string("Cargo.toml")?;
    let dependencies = manifest.lines().filter_map(|line| line.strip_prefix("sentsh-")?.split(['.', ' ']).next());
    let mut inputs = vec!["src".to_owned(), "../../Cargo.lock".to_owned()];
    inputs.extend(dependencies.map(|name| format!("../{name}/src")));
    let mut hasher = Hasher::new();
    for input in inputs {
        println!("cargo::rerun-if-changed={input}");
        hash_path(Path::new(&input), &mut hasher)?;
    }
    println!("cargo::rustc-env=SENTSH_SOURCE_HASH={}", hasher.finalize());
    Ok(())
}
