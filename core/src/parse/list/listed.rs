//! What a list of sources holds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One subscription, with its URL as it was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    pub url: String,
    #[serde(default)]
    pub title: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// Keep its URL and credentials out of logs and exports
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    /// With `private`: lines of `Name: value`, `Bearer TOKEN` or `user:password`
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<String>,
    /// The ETag that your fetcher last got
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
    /// The Last-Modified that your fetcher last got
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_modified: Option<String>,
}

#[derive(Debug, Default)]
pub struct List {
    /// Each subscription with the number of its line.
    pub lines: Vec<(usize, Listed)>,
    /// What the person should know about how the file was read.
    pub notes: Vec<String>,
}
