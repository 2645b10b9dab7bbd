//! What a list of sources holds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Size;
use crate::limits::{API_BODY_BYTES, LIST_BYTES, LIST_SOURCES, UPLOADED_SOURCES};

/// One subscription, with its URL as it was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    /// The URL of a feed or a sitemap
    pub url: String,
    /// Your own title for it
    #[serde(default)]
    pub title: Option<String>,
    /// Your tags for it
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

impl Listed {
    fn text_bytes(&self) -> usize {
        self.tags.iter().chain(&self.title).chain([&self.url]).map(String::len).sum()
    }
}

/// How much a list may hold, in any format.
#[derive(Clone, Copy, Debug)]
pub struct ListLimit {
    pub sources: usize,
    /// Of their URLs, titles and tags. A folder's name counts once for each source in it.
    pub text_bytes: usize,
}

impl ListLimit {
    /// For the operator's own files.
    pub const FILE: Self = Self { sources: LIST_SOURCES, text_bytes: LIST_BYTES as usize };
    /// For what the API and the console are sent.
    pub const UPLOAD: Self = Self { sources: UPLOADED_SOURCES, text_bytes: API_BODY_BYTES };

    pub fn check_sources(self, count: usize) -> Result<(), String> {
        if count > self.sources {
            return Err(format!("the list has more than {} sources; import it in parts", self.sources));
        }
        Ok(())
    }
}

#[derive(Debug)]
pub struct List {
    /// Each subscription with the number of its line.
    pub lines: Vec<(usize, Listed)>,
    /// What the person should know about how the file was read.
    pub notes: Vec<String>,
    limit: ListLimit,
    text_bytes: usize,
}

impl List {
    pub(super) fn new(limit: ListLimit) -> Self {
        Self { lines: Vec::new(), notes: Vec::new(), limit, text_bytes: 0 }
    }

    /// Fails as soon as the list is past its limit.
    pub(super) fn push(&mut self, line: usize, listed: Listed) -> Result<(), String> {
        self.limit.check_sources(self.lines.len() + 1)?;
        self.text_bytes += listed.text_bytes();
        if self.text_bytes > self.limit.text_bytes {
            let limit = Size(self.limit.text_bytes as u64);
            return Err(format!("the list's URLs, titles and folders come to more than {limit}; import it in parts"));
        }
        self.lines.push((line, listed));
        Ok(())
    }
}
