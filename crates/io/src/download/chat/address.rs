//! The address of a chat API, which is shown without its query.

use percent_encoding::percent_decode_str;
use reqwest::Url;
use sentsh_runtime::{Result, bail, ensure};

use crate::download::failure::server_name;
use crate::download::http::Request;

pub(super) const CHAT_PATH: &str = "/chat/completions";

/// The address of a chat API.
#[derive(Clone)]
pub struct Address {
    /// The URL before [`CHAT_PATH`]. Its query may hold a secret, so it is never shown.
    base: Url,
}

impl Address {
    /// Accepts a server, the base of its API (which usually ends in `/v1`), or the full address of chat completions.
    pub fn parse(url: &str) -> Result<Address> {
        // The error must not repeat `url`, which may hold a secret.
        let Ok(Request { url: mut base, .. }) = Request::new(url) else {
            bail!("the address of an LLM starts with http:// or https://, such as http://localhost:8080/v1")
        };
        ensure!(
            base.username().is_empty() && base.password().is_none(),
            "the address of an LLM must not hold a password. Put the key in the environment variable SENTSH_LLM_KEY"
        );
        let path = match base.path().trim_end_matches('/') {
            "" => "/v1",
            path => path.strip_suffix(CHAT_PATH).unwrap_or(path),
        };
        let path = path.to_owned();
        base.set_path(&path);
        Ok(Address { base })
    }

    /// The host and port.
    pub fn server(&self) -> String {
        server_name(&self.base)
    }

    /// The whole address, for hashing only.
    pub fn secret_form(&self) -> &str {
        self.base.as_str()
    }

    /// The parts of the query that may be a key, in each form in which a server may repeat them.
    pub(super) fn list_query_secrets(&self) -> Vec<String> {
        let parameters = self.base.query().into_iter().flat_map(|query| query.split('&'));
        let raw_values = parameters.map(|parameter| parameter.split_once('=').map_or(parameter, |(_, value)| value));
        let mut secrets: Vec<String> = self.base.query_pairs().map(|(_, value)| value.into_owned()).collect();
        for raw in raw_values.chain(self.base.query()) {
            secrets.extend([raw.to_owned(), percent_decode_str(raw).decode_utf8_lossy().into_owned()]);
        }
        secrets
    }

    pub(super) fn join(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}://{}{}", self.base.scheme(), self.server(), self.base.path())
    }
}

impl std::fmt::Debug for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
