//! Reads the JSON that chat services reply with, in each of its dialects.

use std::time::Duration;

use serde_json::Value;

/// The values of `finish_reason` with which a service reports its own failure in a reply with status 200.
const FAILURE_REASONS: [&str; 2] = ["error", "insufficient_system_resource"];

/// What a reply with a success status holds.
pub enum Content {
    /// What the model wrote, and whether it reached the limit on tokens.
    Text { text: String, is_truncated: bool },
    /// A filter or the model declined the request, for this reason.
    Declined(String),
    /// The service failed, or the reply is not a chat completion.
    Failed,
}

/// The body of a reply. If it is not JSON, it is held as a string.
pub struct ReplyBody(Value);

impl ReplyBody {
    pub fn parse(bytes: &[u8]) -> Self {
        ReplyBody(match serde_json::from_slice(bytes) {
            // Gemini wraps an error in an array.
            Ok(Value::Array(items)) => items.into_iter().next().unwrap_or_default(),
            Ok(json) => json,
            Err(_) => String::from_utf8_lossy(bytes).trim().into(),
        })
    }

    pub fn read_content(&self) -> Content {
        let choice = &self.0["choices"][0];
        let finish_reason = choice["finish_reason"].as_str().unwrap_or("none");
        let has_error = !self.0["error"].is_null() || !choice["error"].is_null();
        if has_error || FAILURE_REASONS.contains(&finish_reason) || !self.0["choices"].is_array() {
            return Content::Failed;
        }
        if let Some(refusal) = choice["message"]["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
            return Content::Declined(refusal.into());
        }
        let text: String = match &choice["message"]["content"] {
            Value::Array(parts) => {
                parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str()).collect()
            }
            content => content.as_str().unwrap_or_default().into(),
        };
        let is_truncated = finish_reason == "length";
        if finish_reason.starts_with("content_filter") || (text.trim().is_empty() && !is_truncated) {
            return Content::Declined(format!("finish_reason: {finish_reason}"));
        }
        Content::Text { text, is_truncated }
    }

    /// The service's own description of an error. An HTML page has none.
    pub fn find_error_message(&self) -> Option<&str> {
        let json = &self.0;
        let choice = &json["choices"][0];
        let candidates = [
            &json["error"]["message"],
            &json["error"],
            &json["message"],
            &json["detail"],
            &json["detail"][0]["msg"],
            &choice["error"]["message"],
            &choice["finish_reason"],
            json,
        ];
        candidates.into_iter().find_map(Value::as_str).filter(|text| !text.is_empty() && !text.starts_with('<'))
    }

    /// The wait that Gemini asks for, which it writes as "34s".
    pub fn find_retry_delay(&self) -> Option<Duration> {
        let details = self.0["error"]["details"].as_array()?;
        let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
    }

    /// The numbers of input and output tokens, if the server reports them.
    pub fn find_token_counts(&self) -> Option<[usize; 2]> {
        let get_count = |name: &str| u32::try_from(self.0["usage"][name].as_u64()?).ok().map(|count| count as usize);
        Some([get_count("prompt_tokens")?, get_count("completion_tokens")?])
    }

    /// The names in a list of models.
    pub fn list_model_names(&self) -> Vec<&str> {
        self.0["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str()).collect()
    }
}
