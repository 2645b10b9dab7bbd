//! A feed's word that one of its entries is deleted (RFC 6721).

use serde::{Deserialize, Serialize};

use crate::limits::TOMBSTONES;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tombstone {
    /// The digest of the entry's guid.
    pub guid: u64,
    pub when: Time,
}

impl Tombstone {
    /// Whether it holds for the entry as it was `changed` then. One that changed later has been published again.
    pub fn covers(&self, changed: Option<Time>) -> bool {
        changed.is_none_or(|changed| changed <= self.when)
    }
}

/// A source's latest tombstones, so that a stale copy of its feed does not bring a deleted entry back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tombstones(Vec<Tombstone>);

impl Tombstones {
    pub fn remember(&mut self, new: &[Tombstone]) {
        self.0.retain(|old| !new.contains(old));
        self.0.extend(new);
        self.0.drain(..self.0.len().saturating_sub(TOMBSTONES));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cover(&self, guid: u64, changed: Option<Time>) -> bool {
        self.0.iter().any(|tombstone| tombstone.guid == guid && tombstone.covers(changed))
    }
}
