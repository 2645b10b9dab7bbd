//! The **one-at-a-time** rule. A host has one track for its requests, unless `parallel` gives it more. Gaps hold
//! within each track.

use std::collections::{BTreeMap, BTreeSet};

use super::pace::Pace;

#[derive(Default)]
pub struct Tracks {
    pub busy: BTreeSet<usize>,
    /// How many there were when the latest request was sent.
    pub count: usize,
    /// Empty for a host that has only ever used one. A track without a pace of its own goes by the whole host's.
    paces: BTreeMap<usize, Pace>,
}

impl Tracks {
    pub fn are_all_busy(&self) -> bool {
        self.busy.len() >= self.count.max(1)
    }

    /// Of `count` tracks, the free one that has been quiet longest.
    pub fn free<'a>(&'a self, count: usize, whole: &'a Pace) -> Option<(usize, &'a Pace)> {
        if self.busy.len() >= count {
            return None;
        }
        if count == 1 {
            return Some((0, whole));
        }
        let free = (0..count).filter(|track| !self.busy.contains(track));
        free.map(|track| (track, self.paces.get(&track).unwrap_or(whole))).min_by_key(|(_, pace)| pace.any)
    }

    /// `whole` has the request that has just ended on the track.
    pub fn finish(&mut self, track: usize, whole: &Pace) {
        self.busy.remove(&track);
        if self.count > 1 || !self.paces.is_empty() {
            self.paces.insert(track, whole.clone());
        }
    }
}
