//! What a parser learns from the store in order to do less. Storage alone decides what is new or changed.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::limits::NEW_ENTRIES;
use crate::model::ids::SourceId;
use crate::model::job::Task;
use crate::parse::ParsedItem;
use crate::sources::source::Source;
use crate::state::{Loaded, Selection, Tables};

/// What is known of a document from the times that it was read before.
#[derive(Default)]
pub struct PreviousReading {
    pub body_digest: Option<u64>,
    /// Its source, if that has ever had an entry.
    entries_of: Option<SourceId>,
    is_read_anew: bool,
}

impl PreviousReading {
    pub fn of(state: &Tables, task: &Task) -> Loaded<Self> {
        let (Task::Poll(id) | Task::Child(id, _) | Task::Delivery(id)) = *task else { return Ok(Self::default()) };
        let mut previous = state.sources.get(&id)?.map(Self::of_poll).unwrap_or_default();
        match *task {
            Task::Poll(_) => {}
            Task::Child(_, key) => {
                previous.body_digest = state.children.get(&(id, key))?.map(|it| it.validators.body_digest)
            }
            _ => previous.body_digest = None,
        }
        Ok(previous)
    }

    pub fn of_poll(source: &Source) -> Self {
        Self {
            is_read_anew: source.reading.is_read_anew,
            body_digest: Some(source.reading.validators.body_digest),
            entries_of: (source.reading.last_entry_number > 0).then_some(source.id),
        }
    }
}

/// The digests of the stored entries that a document's items could be.
#[derive(Default)]
pub struct KnownDigests {
    /// Of their content. It is empty if every item is to be read anew.
    unchanged: HashSet<u64>,
    keys: HashSet<u64>,
}

impl KnownDigests {
    pub fn of(state: &Tables, previous: &PreviousReading, items: &[ParsedItem]) -> Loaded<Self> {
        let mut known = Self::default();
        let Some(source) = previous.entries_of else { return Ok(known) };
        state.select(Selection::matching(source, items))?;
        for (_, fingerprint) in state.fingerprints_of(source) {
            if !previous.is_read_anew {
                known.unchanged.insert(fingerprint.digest);
            }
            known.keys.extend(fingerprint.keys.digests());
        }
        Ok(known)
    }
}

/// Sanitises the items that storage will surely take, so that its one thread need not.
pub fn prepare_items(items: &mut [ParsedItem], known: &KnownDigests, store_content: bool) {
    let changed = items.iter_mut().filter(|item| !known.unchanged.contains(&item.digest));
    let (edited, mut new): (Vec<_>, Vec<_>) =
        changed.partition(|item| item.keys.digests().any(|key| known.keys.contains(&key)));
    new.sort_by_key(|item| Reverse(item.date()));
    for item in edited.into_iter().chain(new.into_iter().take(NEW_ENTRIES)) {
        item.prepare(store_content);
    }
}
