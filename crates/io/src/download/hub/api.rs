//! The two requests that sentsh makes to the hub: the list of a repository's files, and a file.
//!
//! The hub answers the request for a file with a redirect, which for a large file leads to another host. Only that
//! redirect carries the file's checksum and size, in `X-Linked-Etag` and `X-Linked-Size`.

use reqwest::header::HeaderMap;
use sentsh_runtime::{Context, Result, failure, notice};
use serde::Deserialize;

use super::{Kind, Repository, environment};
use crate::download::failure::{Failure, header, server_name};
use crate::download::http::{self, Request};
use crate::download::{Checksum, RemoteFile};

const LINKED_SIZE: &str = "x-linked-size";
const MAX_LISTING_BYTES: usize = 1 << 26;

/// The files of a repository at one commit.
#[derive(Deserialize)]
pub struct Listing {
    #[serde(rename = "sha")]
    pub commit: String,
    #[serde(rename = "siblings", default)]
    files: Vec<ListedFile>,
    #[serde(rename = "private", default)]
    pub is_private: bool,
    /// The settings at the top of its README.
    #[serde(rename = "cardData", default)]
    pub card: serde_json::Value,
}

#[derive(Deserialize)]
struct ListedFile {
    #[serde(rename = "rfilename")]
    path: String,
}

impl Listing {
    pub fn paths(&self) -> Vec<String> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }
}

/// Lists the files at `revision`, which is a branch or a commit.
pub fn list_files(repository: &Repository, revision: &str) -> Result<Listing, Failure> {
    let mut segments = vec!["api", repository.kind.plural()];
    segments.extend(repository.id.split('/'));
    segments.extend(["revision", revision]);
    send_with_optional_token(&segments, |request| {
        let mut body = request.get()?;
        let mut json = Vec::new();
        while json.len() < MAX_LISTING_BYTES
            && let Some(block) = body.next_block()?
        {
            json.extend(block);
        }
        let listing = serde_json::from_slice::<Listing>(&json).ok().filter(|listing| is_commit(&listing.commit));
        listing.ok_or_else(|| Failure::temporary(format!("{} did not send a list of files", server_name(&request.url))))
    })
}

/// Asks for the size and checksum of the file `path` at `commit`.
pub fn describe_file(repository: &Repository, commit: &str, path: &str) -> Result<RemoteFile, Failure> {
    let mut segments = match repository.kind {
        Kind::Model => Vec::new(),
        Kind::Dataset => vec!["datasets"],
    };
    segments.extend(repository.id.split('/'));
    segments.extend(["resolve", commit]);
    segments.extend(path.split('/'));
    send_with_optional_token(&segments, |request| {
        let headers = request.head(|headers| headers.contains_key(LINKED_SIZE))?;
        let size = header(&headers, LINKED_SIZE).or(header(&headers, "content-length"));
        let bytes = size.and_then(|size| size.parse().ok());
        let bytes = bytes.ok_or_else(|| failure!("the hub gave no size for the file"))?;
        let checksum = find_checksum(&headers).unwrap_or(Checksum::size_only(bytes));
        Ok(RemoteFile { request: request.clone(), bytes, checksum })
    })
}

/// The checksum of a file's content. A large file may have none, but only the hash that Xet storage knows it by.
fn find_checksum(headers: &HeaderMap) -> Option<Checksum> {
    let own_etag = header(headers, "etag").filter(|_| !headers.contains_key(LINKED_SIZE));
    let checksum = Checksum::from_etag(header(headers, "x-linked-etag").or(own_etag)?);
    checksum.filter(|checksum| header(headers, "x-xet-hash").and_then(Checksum::from_etag).as_ref() != Some(checksum))
}

/// Whether `text` is the SHA-1 or SHA-256 of a commit, and so is safe as the name of a folder.
pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.chars().all(|character| character.is_ascii_hexdigit())
}

/// Calls `attempt`, with retries, on the request for a path on the hub. Each of the `segments` is percent-encoded.
///
/// The hub rejects an expired token even for a public repository, so a rejected request is repeated without the token.
fn send_with_optional_token<T>(
    segments: &[&str],
    attempt: impl Fn(&Request) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut request = Request::new(&environment::endpoint()).context("HF_ENDPOINT")?;
    request.url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().extend(segments);
    request.token = environment::token()?;
    let outcome = http::with_retries(&request, || attempt(&request));
    if !matches!(outcome, Err(Failure::NotAccessible(_))) || request.token.take().is_none() {
        return outcome;
    }
    match http::with_retries(&request, || attempt(&request)) {
        Err(Failure::NotAccessible(_)) => outcome,
        anonymous => anonymous.inspect(|_| {
            notice("The hub rejected your token, so it is not used. Renew HF_TOKEN, or run `hf auth login`.");
        }),
    }
}
