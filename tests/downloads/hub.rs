//! Two servers that behave as the Hugging Face hub and its content delivery network (CDN) do.
//!
//! A small file is redirected to another path on the hub. A large file is redirected to the CDN, and only the redirect
//! has the file's checksum, size and commit. The CDN's own ETag looks like a SHA-256, but is not the file's.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::Digest;

use crate::downloads::server::{Fault, Request, Response, Server};
use crate::parquet_file;
use crate::program::{Output, Sandbox};

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
pub const NEWER_COMMIT: &str = "fedcba9876543210fedcba9876543210fedcba98";
pub const SHA256_COMMIT: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
pub const TOKEN: &str = "token-for-tests";
pub const ENCODERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/encoders");

/// The content of each file of a repository.
pub type Files = BTreeMap<String, Vec<u8>>;

/// The files of one of the tiny encoders.
pub fn encoder_files(name: &str) -> Files {
    let required = ["config.json", "tokenizer.json", "model.safetensors"];
    let optional = ["modules.json", "1_Pooling/config.json", "sentence_bert_config.json"];
    let directory = Path::new(ENCODERS).join(name);
    let read = |file: &str| (file.into(), std::fs::read(directory.join(file)).unwrap());
    let present = optional.into_iter().filter(|file| directory.join(file).exists());
    required.into_iter().chain(present).map(read).collect()
}

/// A Parquet file at each path, with a good and a bad row whose texts start with that path.
pub fn dataset_files(paths: &[&str]) -> Files {
    let content = |path| parquet_file::bytes(&[(&format!("{path} is fine"), 1), (&format!("{path} is dull"), 0)]);
    paths.iter().map(|path| (format!("{path}.parquet"), content(path))).collect()
}

fn is_large(file: &str) -> bool {
    file.ends_with(".safetensors") || file.ends_with(".parquet")
}

/// A small file's ETag is its Git id, which is computed with the same hash function as `commit`.
fn compute_etag(commit: &str, file: &str, content: &[u8]) -> String {
    let blob = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
    match (is_large(file), commit.len()) {
        (true, _) => hex::encode(sha2::Sha256::digest(content)),
        (false, 64) => hex::encode(sha2::Sha256::digest(blob)),
        (false, _) => hex::encode(sha1::Sha1::digest(blob)),
    }
}

/// Writes a repository's folder as Hugging Face's libraries do. A file in `replaced` gets that content under the name
/// of its right content.
#[cfg(unix)]
pub fn write_hf_layout(folder: &Path, files: &Files, replaced: &[(&str, &str)]) {
    for (file, content) in files {
        let blob = Path::new("blobs").join(compute_etag(COMMIT, file, content));
        let link = folder.join("snapshots").join(COMMIT).join(file);
        let replacement = replaced.iter().find(|(name, _)| name == file).map(|(_, text)| text.as_bytes());
        std::fs::create_dir_all(folder.join("blobs")).unwrap();
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::fs::write(folder.join(&blob), replacement.unwrap_or(content)).unwrap();
        std::os::unix::fs::symlink(Path::new(&"../".repeat(file.split('/').count() + 1)).join(blob), link).unwrap();
    }
    std::fs::create_dir_all(folder.join("refs")).unwrap();
    std::fs::write(folder.join("refs/main"), COMMIT).unwrap();
}

/// What a test can change while the servers run.
pub struct State {
    pub files: Files,
    /// The commits that exist, oldest first. All have the same files.
    pub commits: Vec<&'static str>,
    /// The branches and tags as they are written in a URL. Each points to the newest commit.
    pub branches: Vec<&'static str>,
    pub is_dataset: bool,
    pub is_private: bool,
    pub has_viewer: bool,
    /// Whether large files have a SHA-256. If not, their ETag is their Xet hash.
    pub has_sha256: bool,
    pub cdn_url: String,
    /// Each fault applies to one GET of content whose path ends with the text.
    faults: Vec<(&'static str, Fault)>,
}

impl State {
    fn answer_as_hub(&mut self, request: &Request) -> Response {
        let is_authorized = request.authorization == Some(format!("Bearer {TOKEN}"));
        if request.authorization.is_some() && !is_authorized {
            return Response::new(401, "").header("X-Error-Message", "Invalid credentials in Authorization header");
        }
        let visible = request.path.split_once("/me/repo/").filter(|_| is_authorized || !self.is_private);
        let Some((prefix, rest)) = visible else {
            return Response::new(401, "").header("X-Error-Message", "Invalid username or password.");
        };
        let (api, resolve) = if self.is_dataset { ("/api/datasets", "/datasets") } else { ("/api/models", "") };
        let rest = rest.replace("%20", " ");
        match rest.splitn(3, '/').collect::<Vec<_>>()[..] {
            ["revision", revision]
                if prefix == api && self.branches.iter().chain(&self.commits).any(|it| *it == revision) =>
            {
                let commit =
                    if self.commits.contains(&revision) { revision } else { self.commits[self.commits.len() - 1] };
                let siblings: Vec<_> = self.files.keys().map(|file| json!({ "rfilename": file })).collect();
                let card = json!({ "viewer": self.has_viewer });
                let listing =
                    json!({ "sha": commit, "siblings": siblings, "private": self.is_private, "cardData": card });
                self.apply_fault(request, Response::new(200, listing.to_string()))
            }
            ["resolve", commit, file] if prefix == resolve && self.commits.contains(&commit) => {
                let content = &self.files[file];
                let xet_hash = "ab".repeat(32);
                let is_hashed = self.has_sha256 || !is_large(file);
                let etag = if is_hashed { compute_etag(commit, file, content) } else { xet_hash.clone() };
                let redirect = if is_large(file) {
                    Response::new(302, "Found. Redirecting")
                        .header("Location", format!("{}/{file}?Signature=signed", self.cdn_url))
                        .header("X-Linked-Size", content.len())
                        .header("X-Xet-Hash", xet_hash)
                } else {
                    Response::new(307, "Temporary Redirect. Redirecting")
                        .header("Location", format!("/api/resolve-cache/me/repo/{commit}/{file}"))
                };
                redirect.header("X-Repo-Commit", commit).header("X-Linked-Etag", format!("{etag:?}"))
            }
            _ if prefix == "/api/resolve-cache" => {
                let (commit, file) = rest.split_once('/').unwrap();
                let content = self.files[file].clone();
                let etag = format!("{:?}", compute_etag(commit, file, &content));
                self.apply_fault(request, Response::new(200, content).header("ETag", etag))
            }
            _ => Response::new(404, ""),
        }
    }

    fn answer_as_cdn(&mut self, request: &Request) -> Response {
        let Some(file) = request.path[1..].strip_suffix("?Signature=signed") else { return Response::new(403, "") };
        let response = Response::new(200, self.files[file].clone()).header("ETag", format!("{:?}", "ab".repeat(32)));
        self.apply_fault(request, response)
    }

    fn apply_fault(&mut self, request: &Request, response: Response) -> Response {
        match self.faults.iter().position(|(ending, _)| is_get_of(request, ending)) {
            Some(index) => response.with_fault(self.faults.remove(index).1),
            None => response,
        }
    }
}

fn is_get_of(request: &Request, ending: &str) -> bool {
    request.method == "GET" && request.path.split('?').next().unwrap().ends_with(ending)
}

/// A hub with the one repository `me/repo`, and a user's empty machine.
pub struct Hub {
    pub server: Server,
    pub cdn: Server,
    pub state: Arc<Mutex<State>>,
    pub sandbox: Sandbox,
}

impl Hub {
    pub fn start(files: Files) -> Hub {
        let is_dataset = files.keys().any(|file| file.ends_with(".parquet") || file.ends_with(".csv"));
        let state = State {
            files,
            commits: vec![COMMIT],
            branches: vec!["main", "refs%2Fconvert%2Fparquet"],
            is_dataset,
            is_private: false,
            has_viewer: true,
            has_sha256: true,
            cdn_url: String::new(),
            faults: vec![],
        };
        let state = Arc::new(Mutex::new(state));
        let cdn_state = state.clone();
        let cdn = Server::start(move |request| cdn_state.lock().unwrap().answer_as_cdn(request));
        state.lock().unwrap().cdn_url = cdn.url.clone();
        let hub_state = state.clone();
        let server = Server::start(move |request| hub_state.lock().unwrap().answer_as_hub(request));
        Hub { server, cdn, state, sandbox: Sandbox::new() }
    }

    /// Makes the next requests for content whose path ends with `ending` go wrong, one for each of the `faults`.
    pub fn fail(&self, ending: &'static str, faults: &[Fault]) {
        self.state.lock().unwrap().faults.extend(faults.iter().map(|&fault| (ending, fault)));
    }

    /// The GET requests for the content of a file.
    pub fn transfers(&self, file: &str) -> Vec<Request> {
        let requests = [self.server.requests(), self.cdn.requests()].concat();
        requests.into_iter().filter(|request| is_get_of(request, file) && !request.path.contains("/resolve/")).collect()
    }

    pub fn command(&self, code: &str) -> Command {
        crate::downloads::command(&self.sandbox, &self.server.url, &["-e", code])
    }

    pub fn run(&self, code: &str) -> Output {
        crate::downloads::run(&mut self.command(code))
    }

    pub fn run_offline(&self, code: &str) -> Output {
        crate::downloads::run(&mut crate::downloads::command(
            &self.sandbox,
            &self.server.url,
            &["--offline", "-e", code],
        ))
    }

    /// The content of a file of the model in sentsh's cache.
    pub fn cached(&self, file: &str) -> Option<Vec<u8>> {
        std::fs::read(self.model_folder().join("snapshots").join(COMMIT).join(file)).ok()
    }

    /// The model's folder in sentsh's cache.
    pub fn model_folder(&self) -> std::path::PathBuf {
        self.sandbox.cache().join("downloads/hub/models--me--repo")
    }
}
