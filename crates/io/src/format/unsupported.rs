//! Files that sentsh cannot read, and that would otherwise be mistaken for tables.

use sentsh_runtime::{Result, bail};

use crate::advice::advice;
use crate::table::Request;

/// Fails with what the file is and what to do about it, if it cannot be read.
pub fn check(head: &str, request: &Request) -> Result<()> {
    let start = head.as_bytes()[..head.len().min(2000)].trim_ascii_start().to_ascii_lowercase();
    let control_bytes = start.iter().filter(|byte| **byte < b'\t').count();
    let first_line = head.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('%'));
    let first_word = first_line.and_then(|line| line.split_whitespace().next()).unwrap_or_default();
    let extension = request.extension.as_str();
    let problem = if matches!(extension, "tar" | "tgz") {
        "is a tar archive: unpack it, and give the folder"
    } else if head.starts_with("version https://git-lfs") {
        "is a Git LFS pointer: fetch the file with `git lfs pull`"
    } else if extension == "parquet" {
        "is empty or damaged: it does not start like a Parquet file"
    } else if (control_bytes > 3 && control_bytes * 6 > start.len()) || head.starts_with("%PDF-") {
        &format!("is not text. If it is UTF-16 without a byte-order mark, use {}", advice("encoding", "utf-16le"))
    } else if start.starts_with(b"<!doctype html") || start.starts_with(b"<?xml") {
        "is a web page or XML, not a table"
    } else if first_word.eq_ignore_ascii_case("@relation") && head.to_lowercase().contains("\n@data") {
        "is in Weka's ARFF format, which sentsh does not read: save it as CSV"
    } else if !request.has_table_options() && (extension.starts_with("conll") || has_token_lines(head)) {
        "has a token on each line, as in the CoNLL format. Save it as a table with a whole text in each row"
    } else {
        return Ok(());
    };
    bail!("{} {problem}", request.source_name)
}

/// Whether `head` has blocks of lines with tabs and no spaces, with blank lines between the blocks.
fn has_token_lines(head: &str) -> bool {
    let lines: Vec<&str> = head.lines().filter(|line| !line.starts_with("# ")).take(300).collect();
    let blocks: Vec<&[&str]> = lines.split(|line| line.trim().is_empty()).filter(|block| !block.is_empty()).collect();
    let is_token = |line: &&str| line.contains('\t') && !line.trim().contains(' ');
    blocks.iter().filter(|block| block.len() > 2 && block.iter().all(is_token)).count() * 2 > blocks.len().max(4)
}
