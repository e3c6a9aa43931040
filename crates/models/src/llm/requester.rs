//! Asks about one text, and finds out whether a rejection is about that text or about every request.
//!
//! The status and the message of a rejection do not tell. A probe does: the same request with a harmless text. A text is
//! refused if it is rejected before and after a probe that is answered. If the probe is rejected too, the parameters are
//! adapted until it is answered, or else the job stops.

use std::sync::{Mutex, PoisonError};

use sentsh_io::download::chat::{ChatClient, Completion, Outcome};
use sentsh_runtime::{Result, failure, notice};

use super::answer::parse_label;
use super::parameters::Parameters;
use super::prompt::Prompt;

const PROBE_TEXT: &str = "The parcel arrived on Monday.";

/// Why a request got no complete answer.
enum Rejection {
    /// The limit on tokens was reached before a label was given.
    Truncated,
    Declined(String),
}

impl Rejection {
    fn describe(self) -> String {
        match self {
            Rejection::Declined(reason) => reason,
            Rejection::Truncated => {
                "the model reached its limit on tokens before it gave a label. Set a higher `max_tokens` with \
                 --llm-request, or with the option `request` in a script"
                    .into()
            }
        }
    }
}

/// Sends requests from any number of threads.
pub struct Requester<'a> {
    pub client: ChatClient<'a>,
    pub prompt: Prompt<'a>,
    pub labels: Vec<String>,
    /// Locked while a probe is sent, so that no other request starts meanwhile.
    pub parameters: Mutex<Parameters>,
}

impl Requester<'_> {
    /// The answer for `text`, or the reason why this text alone gets none. An error concerns all texts.
    pub fn request_answer(&self, text: &str) -> Result<Outcome> {
        let lock_parameters = || self.parameters.lock().unwrap_or_else(PoisonError::into_inner);
        let mut probed_parameters = None;
        loop {
            let used = lock_parameters().clone();
            let rejection = match self.send(&used, text)? {
                Ok(completion) => return Ok(Ok(completion)),
                Err(rejection) => rejection,
            };
            if probed_parameters.as_ref() == Some(&used) {
                return Ok(Err(rejection.describe()));
            }
            let mut current = lock_parameters();
            // If another thread has changed the parameters meanwhile, they need no probe.
            if *current == used {
                *current = self.negotiate_parameters(used.clone(), &rejection)?;
                probed_parameters = Some(used);
            }
        }
    }

    /// The parameters to use after `rejection`. They are unchanged if the text was its cause.
    fn negotiate_parameters(&self, mut parameters: Parameters, rejection: &Rejection) -> Result<Parameters> {
        let mut changes = Vec::new();
        // A model may reason at length about a text, and not about the probe.
        if matches!(rejection, Rejection::Truncated) {
            changes.extend(parameters.raise_token_limit());
        }
        while let Err(rejection) = self.send(&parameters, PROBE_TEXT)? {
            let change = match &rejection {
                Rejection::Truncated => parameters.raise_token_limit(),
                Rejection::Declined(reason) => parameters.adapt_to_rejection(reason),
            };
            changes.push(change.ok_or_else(|| failure!("{}", rejection.describe()))?);
        }
        for change in changes {
            notice(format!("In requests to the LLM, {change}."));
        }
        Ok(parameters)
    }

    fn send(&self, parameters: &Parameters, text: &str) -> Result<Result<Completion, Rejection>> {
        let is_complete =
            |answer: &Completion| !answer.is_truncated || parse_label(&answer.content, &self.labels).is_some();
        Ok(match self.client.complete(&parameters.format_body(self.prompt.build_messages(text)))? {
            Ok(completion) if is_complete(&completion) => Ok(completion),
            Ok(_) => Err(Rejection::Truncated),
            Err(reason) => Err(Rejection::Declined(reason)),
        })
    }
}
