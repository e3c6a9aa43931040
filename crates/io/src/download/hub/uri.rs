//! The hub's own grammar for locations: `hf://[TYPE/]OWNER/NAME[@REVISION][/PATH]`.

use std::path::{Component, Path};
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use sentsh_runtime::{Result, bail, ensure};

use super::{Kind, is_valid_name};

/// What a location on the hub starts with.
pub const SCHEME: &str = "hf://";

/// A revision ends at the next slash, unless it is that of a pull request or of a conversion.
static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)^
        (?: (?<type> models|datasets|spaces|kernels|buckets) / )?
        (?<id> [^/@]+ / [^/@]+ )
        (?: @ (?<revision> refs/convert/[\w.-]+ | refs/pr/\d+ | [^/]+ ) )?
        (?: / (?<path> .+ ) )? $";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A location on the hub.
pub struct HubUri<'a> {
    /// Whether it starts with `datasets/` or `models/`.
    pub has_type: bool,
    /// `owner/name`
    pub id: &'a str,
    /// A branch, a tag or a commit.
    pub revision: Option<String>,
    /// What follows the repository and the revision. It may be empty.
    pub path: &'a str,
}

impl<'a> HubUri<'a> {
    /// Reads the location of a repository of the given `kind`, or of something in it.
    pub(super) fn parse(uri: &'a str, kind: Kind) -> Result<Self> {
        let expected_type = kind.plural();
        let fields = GRAMMAR.captures(uri.trim_start_matches(SCHEME).trim_end_matches('/'));
        let get_field = |name| Some(fields.as_ref()?.name(name)?.as_str());
        let path = get_field("path").unwrap_or_default();
        let revision =
            get_field("revision").map(|revision| percent_decode_str(revision).decode_utf8_lossy().into_owned());
        let is_valid = |id: &&str| {
            id.split('/').all(is_valid_name)
                && revision.as_deref().is_none_or(is_safe_path)
                && (path.is_empty() || is_safe_path(path))
        };
        let Some(id) = get_field("id").filter(is_valid) else {
            bail!("expected hf://owner/name or hf://{expected_type}/owner/name@revision/path")
        };
        let found_type = get_field("type");
        ensure!(
            found_type.is_none_or(|found| found == expected_type),
            "expected one of the hub's {expected_type}, not one of its {}",
            found_type.unwrap_or_default()
        );
        Ok(HubUri { has_type: found_type.is_some(), id, revision, path })
    }

    /// The name of the repository, without its owner.
    pub fn get_name(&self) -> &'a str {
        self.id.split_once('/').map_or(self.id, |(_, name)| name)
    }
}

/// Whether a path from a user or from the server stays inside the directory that it is joined to.
pub fn is_safe_path(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "."))
        && !path.contains(|character: char| character == '\\' || character.is_control())
        && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_the_revision_from_the_path_as_the_hub_does() {
        for (uri, revision, path) in [
            ("hf://datasets/me/repo/", None, ""),
            ("hf://datasets/me/repo/data/a b.csv", None, "data/a b.csv"),
            ("hf://datasets/me/repo/a@b.csv", None, "a@b.csv"),
            ("hf://datasets/me/repo@v1.0", Some("v1.0"), ""),
            ("hf://datasets/me/repo@feature%2Fx/a.csv", Some("feature/x"), "a.csv"),
            ("hf://datasets/me/repo@refs/pr/3/a.csv", Some("refs/pr/3"), "a.csv"),
            ("hf://me/repo@refs/convert/parquet/default/train", Some("refs/convert/parquet"), "default/train"),
        ] {
            let parsed = HubUri::parse(uri, Kind::Dataset).unwrap();
            assert_eq!((parsed.id, parsed.revision.as_deref(), parsed.path), ("me/repo", revision, path));
        }
    }
}
