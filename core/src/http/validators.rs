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
    /// Of the last body that needs no second parsing, or zero.
    pub body_digest: u64,
    /// Whether the server fails to match its own ETag, as stock Apache does with gzip.
    #[serde(default)]
    pub is_etag_useless: bool,
}

/// How much of a document has become entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taken {
    All,
    /// All that it holds, but it breaks off.
    CutShort,
    /// It has more new items than one poll takes.
    Partly,
}

fn read(head: &Head, name: &'static str) -> Option<Vec<u8>> {
    head.bytes(name).filter(|value| (1..=VALIDATOR_BYTES).contains(&value.len())).map(Vec::from)
}

impl Validators {
    /// Those that another fetcher has been sending.
    pub fn taken_over(etag: Option<&str>, last_modified: Option<&str>) -> Result<Self, String> {
        let checked = |name: &str, value: Option<&str>| match value.map(str::trim).filter(|value| !value.is_empty()) {
            Some(value) if value.len() > VALIDATOR_BYTES || value.contains(char::is_control) => {
                Err(format!("`{name}` must be one line of at most {VALIDATOR_BYTES} bytes"))
            }
            value => Ok(value.map(Vec::from)),
        };
        Ok(Self {
            etag: checked("etag", etag)?,
            last_modified: checked("last_modified", last_modified)?,
            ..Self::default()
        })
    }

    /// After a 200 that was parsed. Validators are kept only if they cover nothing that is still missing.
    pub fn after_document(&mut self, head: &Head, body_digest: u64, taken: Taken) {
        self.clear();
        if taken != Taken::Partly {
            self.body_digest = body_digest;
        }
        if taken == Taken::All {
            self.after_not_modified(head);
        }
    }

    /// After a 200 with the same body as before, which shows that a document that breaks off has no more to it.
    pub fn after_same_body(&mut self, head: &Head) {
        let etag = read(head, "etag");
        self.last_modified = read(head, "last-modified");
        self.is_etag_useless |= etag.is_some() && etag == self.etag && self.last_modified.is_some();
        self.etag = etag;
    }

    /// Takes over those that a 304 carries.
    pub fn after_not_modified(&mut self, head: &Head) {
        self.etag = read(head, "etag").or(self.etag.take());
        self.last_modified = read(head, "last-modified").or(self.last_modified.take());
    }

    /// Has the next poll fetch and parse the whole document.
    pub fn clear(&mut self) {
        *self = Self { is_etag_useless: self.is_etag_useless, ..Self::default() };
    }

    pub fn is_empty(&self) -> bool {
        self.etag.is_none() && self.last_modified.is_none()
    }

    pub fn headers(&self) -> impl Iterator<Item = Header> {
        // A server that is given both looks only at the ETag.
        let etag = if self.is_etag_useless && self.last_modified.is_some() { None } else { self.etag.as_ref() };
        let headers = [("If-None-Match", etag), ("If-Modified-Since", self.last_modified.as_ref())];
        headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.clone())))
    }
}
