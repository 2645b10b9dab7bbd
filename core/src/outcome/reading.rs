//! What a parser learns from the store in order to do less. Storage alone decides what is new or changed.

use foldhash::HashSet;

use crate::limits::NEW_ENTRIES;
use crate::model::identity::KnownItem;
use crate::model::ids::SourceId;
use crate::model::job::Task;
use crate::parse::{ParsedItem, READER_VERSION};
use crate::sources::fingerprint::Fingerprint;
use crate::sources::source::Source;
use crate::state::{Loaded, Selection, Tables};
use crate::time::Time;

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

/// The fingerprints of a source's newest entries, which are the likeliest to be listed again.
#[derive(Default)]
pub struct KnownEntries {
    fingerprints: Vec<Fingerprint>,
    is_read_anew: bool,
}

impl KnownEntries {
    /// For a feed with so many items.
    pub fn of(state: &Tables, previous: &PreviousReading, count: usize) -> Loaded<Self> {
        let Some(source) = previous.entries_of else { return Ok(Self::default()) };
        state.select(Selection::NewestEntries { source, count })?;
        let fingerprints = state.fingerprints_of(source).into_iter().map(|(_, known)| *known).collect();
        Ok(Self { fingerprints, is_read_anew: previous.is_read_anew })
    }

    /// The items that need not be read if they are written as before.
    pub fn skippable(&self) -> Vec<KnownItem> {
        if self.is_read_anew {
            return Vec::new();
        }
        self.fingerprints.iter().filter_map(Fingerprint::known_item).collect()
    }
}

/// Sanitises the items that storage is likely to take, so that its one thread need not.
pub fn prepare_items(items: &mut [ParsedItem], known: &KnownEntries, store_content: bool, wall: Time) {
    let is_current = |fingerprint: &&Fingerprint| !known.is_read_anew && fingerprint.reader_version == READER_VERSION;
    let unchanged: HashSet<u64> = known.fingerprints.iter().filter(is_current).map(|it| it.digest).collect();
    let keys: HashSet<u64> = known.fingerprints.iter().flat_map(|it| it.keys.digests()).collect();
    let changed = items.iter_mut().filter(|item| !unchanged.contains(&item.digest));
    let (edited, mut new): (Vec<_>, Vec<_>) =
        changed.partition(|item| item.keys.digests().any(|key| keys.contains(&key)));
    new.sort_by_key(|item| item.newest_first(wall));
    for item in edited.into_iter().chain(new.into_iter().take(NEW_ENTRIES)) {
        item.prepare(store_content);
    }
}
