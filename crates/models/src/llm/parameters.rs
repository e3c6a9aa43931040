//! The fields of a request other than its messages, and how they are adapted to a service that rejects them.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::answer::LABEL_KEY;

/// The two names of the limit on output tokens. Most servers know the first, and OpenAI's models need the second.
const TOKEN_LIMITS: [&str; 2] = ["max_tokens", "max_completion_tokens"];
const RESPONSE_FORMAT: &str = "response_format";
/// Enough tokens for a label. This bounds the cost of a model that ignores its instructions.
const LABEL_TOKENS: u64 = 32;
/// Enough tokens for a model to reason before it answers.
const REASONING_TOKENS: u64 = 4096;

/// The fields of a request.
#[derive(Clone, PartialEq, Serialize)]
pub struct Parameters {
    /// The fields that sentsh chose. Only these are ever dropped or given another value.
    defaults: Map<String, Value>,
    /// The fields that the user chose.
    explicit: Map<String, Value>,
}

impl Parameters {
    /// Asks for one of `labels`. A field of `explicit` replaces the default of that name, and null removes it.
    pub fn new(labels: &[String], mut explicit: Map<String, Value>) -> Self {
        let schema = json!({
            "type": "object",
            "properties": { LABEL_KEY: { "type": "string", "enum": labels } },
            "required": [LABEL_KEY],
            "additionalProperties": false,
        });
        let format =
            json!({ "type": "json_schema", "json_schema": { "name": "answer", "strict": true, "schema": schema } });
        let mut defaults = Map::from_iter([("temperature".into(), 0.into()), (RESPONSE_FORMAT.into(), format)]);
        if !TOKEN_LIMITS.iter().any(|name| explicit.contains_key(*name)) {
            defaults.insert(TOKEN_LIMITS[0].into(), LABEL_TOKENS.into());
        }
        defaults.retain(|name, _| !explicit.contains_key(name));
        explicit.retain(|_, value| !value.is_null());
        Parameters { defaults, explicit }
    }

    /// The JSON body of a request.
    pub fn format_body(&self, messages: Vec<Value>) -> String {
        let fields = self.defaults.iter().chain(&self.explicit).map(|(name, value)| (name.as_str(), value.clone()));
        fields.chain([("messages", messages.into())]).collect::<Value>().to_string()
    }

    /// Makes room for a model's reasoning. Returns a description of the change, or `None` if there can be none.
    pub fn raise_token_limit(&mut self) -> Option<String> {
        let mut fields = self.defaults.iter_mut();
        let (name, limit) = fields.find(|(name, limit)| is_token_limit(name) && **limit == LABEL_TOKENS)?;
        *limit = REASONING_TOKENS.into();
        Some(format!("`{name}` is now {REASONING_TOKENS}, because the model needs more than {LABEL_TOKENS} tokens"))
    }

    /// Changes the field that the service's `error_message` names. Returns a description of the change, or `None` if
    /// there can be none.
    pub fn adapt_to_rejection(&mut self, error_message: &str) -> Option<String> {
        let [old_name, new_name] = TOKEN_LIMITS;
        let names_limit = TOKEN_LIMITS.iter().any(|name| error_message.contains(name));
        for fields in [&mut self.defaults, &mut self.explicit] {
            if names_limit && let Some(limit) = fields.shift_remove(old_name) {
                fields.insert(new_name.into(), limit);
                return Some(format!("`{new_name}` replaces `{old_name}`, which the server rejects"));
            }
        }
        let is_named = |name: &&String| error_message.contains(*name) || (names_limit && is_token_limit(name));
        // Servers have many ways to say that they cannot constrain an answer.
        let name = self.defaults.keys().find(is_named).map_or(RESPONSE_FORMAT, String::as_str).to_owned();
        self.defaults.shift_remove(&name).map(|_| format!("`{name}` is left out, because the server rejects it"))
    }
}

fn is_token_limit(name: &str) -> bool {
    TOKEN_LIMITS.contains(&name)
}
