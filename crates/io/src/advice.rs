//! Suggests an option in a message.

/// The option `key` with `value`, quoted so that it can be pasted into a shell. A script's option has the same name.
pub fn advice(key: &str, value: &str) -> String {
    // After a space, a value that starts with a hyphen would be read as another option.
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("`--{key}{separator}{}`", shlex::try_quote(value).unwrap_or(value.into()))
}
