//! The values that only the layout has. They gain fields as the rows of `kibar_core::state` do.

use std::collections::BTreeSet;

use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::{IconId, SourceId, StoryId, SubscriptionId};
use kibar_core::model::journal::Sent;
use kibar_core::model::whereabouts::{Area, Whereabouts};
use kibar_core::sources::fingerprint::Fingerprint;
use kibar_core::state::rows::StoredDeletion;
use serde::{Deserialize, Serialize};

use crate::interface::Summary;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub summary: Summary,
    /// How many commits have asked to be synced.
    pub synced_commits: u64,
    /// How many commits have changed the publishers' requests, so that other nodes know when to read them again.
    #[serde(default)]
    pub publisher_changes: u64,
}

impl Meta {
    /// A number that rises with every commit that anyone outside can have relied on.
    pub fn progress(&self) -> u64 {
        self.summary.seq + self.synced_commits
    }
}

/// A row that is exported, with the number of its latest change.
#[derive(Serialize, Deserialize)]
pub struct WithSeq<V> {
    pub seq: u64,
    pub row: V,
}

/// A change as it lies in the sequence. Only an entry is stored here; the others have rows of their own.
#[derive(Clone, Serialize, Deserialize)]
pub enum StoredChange {
    Source(SourceId),
    Entry(Box<StoredEntry>),
    Icon(IconId),
    Story(StoryId),
    Delete(StoredDeletion),
    Subscription(SubscriptionId),
}

/// Changes in order of `seq`, stored and compressed together.
pub type Block = Vec<(u64, StoredChange)>;

/// The deletions that one commit made lie within this range of `seq`.
#[derive(Serialize, Deserialize)]
pub struct DeletionRange {
    pub first: u64,
    pub last: u64,
    /// Those of the expired entries among them. Older formats did not keep that.
    #[serde(default)]
    pub areas: Option<BTreeSet<Area>>,
}

/// The fingerprints of entries with neighbouring numbers, in order.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    /// Whether index keys lead to it. A source's newest chunks have none, since every poll reads them anyway.
    pub is_indexed: bool,
    pub slots: Vec<Slot>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub number: u64,
    /// Of the entry's latest change, under which the entry is stored.
    pub seq: u64,
    pub fingerprint: Fingerprint,
    #[serde(default)]
    pub whereabouts: Whereabouts,
}

/// The page of a host's journal that is being filled.
#[derive(Default, Serialize, Deserialize)]
pub struct OpenPage {
    /// How many have been filled before it.
    pub number: u64,
    pub lines: Vec<Sent>,
}
