//! A client for the chat API of OpenAI, which llama.cpp, Ollama, vLLM and most hosted services also offer.

mod address;
mod reply;

use std::cmp::Reverse;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use sentsh_runtime::text::{excerpt, list};
use sentsh_runtime::{Error, Result, ensure, failure, notice, settings};
use serde::{Deserialize, Serialize};

pub use self::address::Address;
use self::address::CHAT_PATH;
use self::reply::{Content, ReplyBody};
use super::failure::Failure;
use super::http::{self, Reply, Request};

/// The shortest wait after a rate limit. It doubles each time, so five retries outlast a quota for one minute.
const FIRST_RATE_LIMIT_WAIT: Duration = Duration::from_secs(2);
/// The shortest time between two notices about retries. Services put changing numbers in their messages.
const RETRY_NOTICE_INTERVAL: Duration = Duration::from_secs(30);
/// A shorter key is a placeholder, and may be part of any word.
const MIN_SECRET_LENGTH: usize = 6;
const MAX_MESSAGE_LENGTH: usize = 400;

/// What the model answered.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Completion {
    pub content: String,
    /// Whether the answer ended because it reached the limit on tokens.
    pub is_truncated: bool,
    /// How long the request took.
    pub seconds: f64,
}

impl sentsh_runtime::archive::StoredAsJson for Completion {}

/// A completion, or the reason for which the service rejected the request. A rejection does not tell whether its cause
/// is the text, a parameter or the account: services report all three with status 400.
pub type Outcome = Result<Completion, String>;

/// What a client has used so far.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The replies with a success status.
    reply_count: usize,
    /// The input and output tokens, or `None` if the server reports none.
    pub token_counts: Option<[usize; 2]>,
}

/// A connection to a chat API.
pub struct ChatClient<'a> {
    address: &'a Address,
    key_variable: &'a str,
    key: Option<String>,
    /// The strings that are redacted from all that the server says, the longest first.
    secrets: Vec<String>,
    timeout: Duration,
    attempts: u32,
    usage: Mutex<Usage>,
    last_retry_notice: Mutex<Option<Instant>>,
}

impl<'a> ChatClient<'a> {
    /// Reads the key from the environment variable `key_variable`. A local server usually needs none.
    pub fn new(address: &'a Address, key_variable: &'a str, timeout: Duration, retries: u32) -> Result<Self> {
        let key = std::env::var(key_variable).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let is_valid = key.as_ref().is_none_or(|key| key.chars().all(|c| c.is_ascii_graphic()));
        ensure!(is_valid, "the key in {key_variable} has spaces or other characters that a key cannot have");
        let mut secrets = address.list_query_secrets();
        secrets.extend(key.clone());
        secrets.retain(|secret| secret.len() >= MIN_SECRET_LENGTH);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Ok(ChatClient {
            address,
            key_variable,
            key,
            secrets,
            timeout,
            attempts: retries + 1,
            usage: Mutex::default(),
            last_retry_notice: Mutex::default(),
        })
    }

    fn build_request(&self, path: &str) -> Request {
        Request { url: self.address.join(path), token: self.key.clone() }
    }

    /// The name of the server's model, or `None` if it does not list any. It is an error if it lists several.
    pub fn find_only_model(&self) -> Result<Option<String>> {
        self.check_online()?;
        let listing = match self.build_request("/models").exchange(None, self.timeout) {
            Ok(reply) if reply.status.is_success() => ReplyBody::parse(&reply.body),
            Err(Failure::Permanent(error)) => return Err(error),
            // If the server has a real problem, the first chat request reports it.
            _ => return Ok(None),
        };
        let names = listing.list_model_names();
        ensure!(
            names.len() <= 1,
            "{} has several models. Choose one with --llm-model, or with the option `model` in a script: {}",
            self.address.server(),
            list(&names, 12)
        );
        Ok(names.first().map(|name| name.to_string()))
    }

    /// Fails if `--offline` is set.
    pub fn check_online(&self) -> Result<()> {
        if settings().offline {
            return Err(Error::Unavailable(format!("{} cannot be asked: --offline is set", self.address.server())));
        }
        Ok(())
    }

    pub fn get_usage(&self) -> Usage {
        *self.lock_usage()
    }

    fn lock_usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends the JSON `body` of a chat request. After a timeout, a rate limit or a server error, it tries again.
    pub fn complete(&self, body: &str) -> Result<Outcome> {
        let request = self.build_request(CHAT_PATH);
        loop {
            let initial_reply_count = self.get_usage().reply_count;
            let mut rate_limit_count = 0;
            let attempt = || {
                let started = Instant::now();
                let reply = request.exchange(Some(body), self.timeout)?;
                match self.read_reply(&request, &reply, started) {
                    Err(Failure::Temporary { cause, retry_after }) if reply.status == StatusCode::TOO_MANY_REQUESTS => {
                        let backoff = get_rate_limit_backoff(rate_limit_count);
                        rate_limit_count += 1;
                        Err(Failure::Temporary { cause, retry_after: retry_after.max(Some(backoff)) })
                    }
                    outcome => outcome,
                }
            };
            let outcome = http::retry(&request, self.attempts, |wait| self.report_wait(wait), attempt);
            // Concurrent requests compete for a quota, so one can lose every time while the service keeps answering.
            let lost_to_others = rate_limit_count > 0 && self.get_usage().reply_count > initial_reply_count;
            if outcome.is_ok() || !lost_to_others {
                return Ok(outcome?);
            }
        }
    }

    fn report_wait(&self, wait: &str) {
        let mut last_notice = self.last_retry_notice.lock().unwrap_or_else(PoisonError::into_inner);
        if last_notice.is_none_or(|time| time.elapsed() >= RETRY_NOTICE_INTERVAL) {
            *last_notice = Some(Instant::now());
            notice(format!("Trying the request again {wait}."));
        }
    }

    fn read_reply(&self, request: &Request, reply: &Reply, started: Instant) -> Result<Outcome, Failure> {
        let body = ReplyBody::parse(&reply.body);
        if !reply.status.is_success() {
            return self.classify_error(request, reply, &body).map(Err);
        }
        let server = self.address.server();
        let outcome = match body.read_content() {
            Content::Text { text, is_truncated } => {
                Ok(Completion { content: self.redact(&text), is_truncated, seconds: started.elapsed().as_secs_f64() })
            }
            Content::Declined(reason) => Err(format!("{server} gave no answer{}", self.quote(Some(&reason)))),
            Content::Failed => {
                let message = self.quote(body.find_error_message());
                return Err(Failure::temporary(format!("{} sent no chat completion{message}", self.address)));
            }
        };
        let mut usage = self.lock_usage();
        usage.reply_count += 1;
        if let Some([input, output]) = body.find_token_counts() {
            let [total_input, total_output] = usage.token_counts.unwrap_or_default();
            usage.token_counts = Some([total_input + input, total_output + output]);
        }
        Ok(outcome)
    }

    /// Describes a reply whose status is not a success. Returns `Ok` if the content of the request may be the cause.
    fn classify_error(&self, request: &Request, reply: &Reply, body: &ReplyBody) -> Result<String, Failure> {
        let hint = match reply.status.as_u16() {
            401 | 403 if self.key.is_none() => {
                format!(". Put your key in the environment variable {}", self.key_variable)
            }
            401 => format!(". Check the key in {}", self.key_variable),
            404 => format!(". Check the name of the model, and the address {}{CHAT_PATH}", self.address),
            300..=399 => ". Texts are sent only to the address that you give, so give the new address".into(),
            _ => String::new(),
        };
        let describe =
            |cause: String| format!("{}{}{hint}", self.redact(&cause), self.quote(body.find_error_message()));
        match Failure::from_status(&request.url, reply.status, &reply.headers) {
            Failure::Temporary { cause, retry_after } => {
                Err(Failure::Temporary { cause: describe(cause), retry_after: retry_after.or(body.find_retry_delay()) })
            }
            other => {
                let description = describe(Error::from(other).to_string());
                // A firewall or a moderation service in front of the model rejects a text with status 403.
                let may_concern_text = matches!(reply.status.as_u16(), 400 | 403 | 413 | 422);
                if may_concern_text { Ok(description) } else { Err(failure!("{description}").into()) }
            }
        }
    }

    /// The service's own `message` in brackets, to follow a description.
    fn quote(&self, message: Option<&str>) -> String {
        message.map(|text| format!(" ({})", excerpt(&self.redact(text), MAX_MESSAGE_LENGTH))).unwrap_or_default()
    }

    /// Some servers repeat the key or the URL in their reply.
    fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "<key>"))
    }
}

/// The shortest wait for a request that has met a rate limit `rate_limit_count` times before.
pub fn get_rate_limit_backoff(rate_limit_count: u32) -> Duration {
    (FIRST_RATE_LIMIT_WAIT * 2_u32.pow(rate_limit_count)).min(Duration::from_secs(60))
}
