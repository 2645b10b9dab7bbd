//! The URLs that a sitemap is known to have had, by which an undated one is seen to be new.

use std::collections::{BTreeMap, HashSet};

use crate::limits::REMEMBERED_URLS;
use crate::model::ids::SourceId;
use crate::state::State;

/// The remembered digests are spread over this many rows, so that a new URL rewrites few of them.
const BUCKETS: u64 = 16;

/// Returns the digests that are new. A full bucket reports none as new.
pub(super) fn unremembered(state: &State, source: SourceId, digests: impl Iterator<Item = u64>) -> HashSet<u64> {
    let is_new = |digest: &u64| {
        let bucket = state.remembered.get(&(source, digest % BUCKETS)).map_or(&[][..], Vec::as_slice);
        bucket.len() < REMEMBERED_URLS / BUCKETS as usize && bucket.binary_search(digest).is_err()
    };
    digests.filter(is_new).collect()
}

pub(super) fn remember(state: &mut State, source: SourceId, digests: &HashSet<u64>) {
    let mut buckets = BTreeMap::<u64, Vec<u64>>::new();
    for &digest in digests {
        buckets.entry(digest % BUCKETS).or_default().push(digest);
    }
    for (number, mut bucket) in buckets {
        bucket.extend(state.remembered.get(&(source, number)).into_iter().flatten());
        bucket.sort_unstable();
        state.remembered.put((source, number), bucket);
    }
}

pub(super) fn forget_remembered(state: &mut State, source: SourceId) {
    for number in 0..BUCKETS {
        state.remembered.delete((source, number));
    }
}
