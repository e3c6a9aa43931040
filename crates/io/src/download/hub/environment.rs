//! The environment variables that sentsh shares with Hugging Face's own libraries.

use std::path::PathBuf;

use sentsh_runtime::{Result, ensure};

/// The address of the hub.
pub fn endpoint() -> String {
    variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into())
}

/// Whether requests to the hub are forbidden.
pub fn is_offline() -> bool {
    is_enabled("HF_HUB_OFFLINE")
}

/// The user's access token: from `HF_TOKEN`, or else the one that `hf auth login` saved.
pub fn token() -> Result<Option<String>> {
    if is_enabled("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return Ok(None);
    }
    let file = path_variable("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")));
    let token = variable("HF_TOKEN").or_else(|| std::fs::read_to_string(file?).ok()).unwrap_or_default();
    let token = token.trim();
    ensure!(
        token.chars().all(|character| character.is_ascii_graphic()),
        "the Hugging Face token contains a space or another invalid character. Check HF_TOKEN"
    );
    Ok(if token.is_empty() { None } else { Some(token.into()) })
}

/// The folder in which Hugging Face's libraries cache models and datasets.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = path_variable("HF_HUB_CACHE").or_else(|| path_variable("HUGGINGFACE_HUB_CACHE"));
    chosen.or_else(|| Some(home()?.join("hub")))
}

fn home() -> Option<PathBuf> {
    let caches = path_variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    path_variable("HF_HOME").or_else(|| Some(caches?.join("huggingface")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn is_enabled(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "true", "yes"].contains(&value.to_lowercase().as_str()))
}
