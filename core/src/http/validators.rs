//! The **conditional** rule.

use serde::{Deserialize, Serialize};

use super::response::{Head, Header};
use crate::limits::VALIDATOR_BYTES;

/// What lets the next poll be answered with a 304, or go unparsed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Validators {
    #[serde(with = "serde_bytes")]
    pub etag: Option<Vec<u8>>,
    #[serde(with = "serde_bytes")]
    pub last_modified: Option<Vec<u8>>,
    /// Of the last body that was parsed, or zero.
    pub body_digest: u64,
}

impl Validators {
    /// Those of a good 200, which replace all that came before.
    pub fn of(head: &Head, body_digest: u64) -> Self {
        let read = |name| head.bytes(name).filter(|value| (1..=VALIDATOR_BYTES).contains(&value.len())).map(Vec::from);
        Self { etag: read("etag"), last_modified: read("last-modified"), body_digest }
    }

    /// Takes over those that a 304 carries.
    pub fn refresh(&mut self, head: &Head) {
        let sent = Self::of(head, 0);
        self.etag = sent.etag.or(self.etag.take());
        self.last_modified = sent.last_modified.or(self.last_modified.take());
    }

    pub fn headers(&self) -> impl Iterator<Item = Header> {
        let headers = [("If-None-Match", &self.etag), ("If-Modified-Since", &self.last_modified)];
        headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?)))
    }
}
