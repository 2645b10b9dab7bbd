//! What a source remembers of each of its entries, and the **expiry** rule.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::page::Rereads;
use crate::model::identity::{AsWritten, Keys, KnownItem};
use crate::time::{Time, days};

/// The document at the source's own URL.
pub const ROOT: u64 = 0;
/// An entry outlives its listing by this long, so that one empty or short document expires nothing.
const KEPT_UNLISTED: Duration = days(7);

/// Its times are by the wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub keys: Keys,
    /// Of the item as published, so that an unchanged one needs no work.
    pub digest: u64,
    pub date: Time,
    pub first_seen: Time,
    /// The document that lists it: [`ROOT`], an index's child, or none.
    pub listed_in: Option<u64>,
    /// Whether its page has filled any of its fields.
    pub filled: bool,
    /// Present while no document lists it.
    pub unlisted: Option<Unlisted>,
    /// The [`READER_VERSION`](crate::parse::READER_VERSION) that last made its fields.
    pub reader_version: u8,
    /// Whether its content was cut at the limit.
    pub is_cut: bool,
    /// Present if its item can be skipped while it is written so.
    #[serde(default)]
    pub as_written: Option<AsWritten>,
    #[serde(default)]
    pub rereads: Option<Rereads>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unlisted {
    pub since: Time,
    /// The entry expires `storage.keep` after this. A store orders entries by it, without knowing that setting.
    pub kept_from: Time,
}

impl Fingerprint {
    /// Only an item that its feed lists is skipped, so one that has wrongly been skipped is read at the next poll.
    pub fn known_item(&self) -> Option<KnownItem> {
        if self.listed_in != Some(ROOT) {
            return None;
        }
        Some(KnownItem { as_written: self.as_written?, keys: self.keys, digest: self.digest })
    }

    pub fn list_in(&mut self, document: u64) {
        self.listed_in = Some(document);
        self.unlisted = None;
    }

    /// Notes that no document has listed it `since` then.
    pub fn unlist(&mut self, since: Time, keep: Duration) {
        let kept_from = self.first_seen.max(since + KEPT_UNLISTED.min(keep) - keep);
        self.listed_in = None;
        self.unlisted = Some(Unlisted { since, kept_from });
    }

    /// The time from which `storage.keep` counts. A listed entry has none, since it stays.
    pub fn kept_from(&self) -> Option<Time> {
        self.unlisted.map(|unlisted| unlisted.kept_from)
    }
}
