//! The store's invariants.

use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::sources::source::Source;
use kibar_core::state::numbering::Numbering;
use kibar_core::state::rows::HostOrigin;
use serde::de::DeserializeOwned;

use super::chunks::{UNINDEXED_CHUNKS, chunk_number, index_keys};
use super::key::Key;
use super::rows::{Chunk, StoredChange};
use super::view::View;
use super::{keys, sequence};
use crate::error::Result;
use crate::interface::{Counts, Summary};

const PROBLEMS_LISTED: usize = 100;

struct Verifier<'a, S> {
    view: &'a S,
    problems: Vec<String>,
    counts: Counts,
    sources_in_sequence: u64,
    subscriptions_in_sequence: usize,
    /// As the sources count them.
    subscriptions: usize,
    fingerprints: u64,
    index_keys: u64,
    /// Neighbours in the sequence mostly share a chunk, so the last one is kept.
    last_chunk: Option<(Vec<u8>, Chunk)>,
}

/// Returns what is wrong, if anything. The view must be of one moment.
pub fn verify(view: &impl View) -> Result<Vec<String>> {
    let summary = view.get(&keys::meta())?.unwrap_or_default().summary;
    let numbering = view.get(&keys::numbering())?.unwrap_or_default();
    let mut verifier = Verifier {
        view,
        problems: Vec::new(),
        counts: Counts::default(),
        sources_in_sequence: 0,
        subscriptions_in_sequence: 0,
        subscriptions: 0,
        fingerprints: 0,
        index_keys: 0,
        last_chunk: None,
    };
    verifier.sequence(&summary)?;
    for row in view.scan(&keys::source(&SourceId::default()).whole_table()) {
        verifier.source(&row?.1.row, &numbering)?;
    }
    verifier.totals(&summary)?;
    verifier.other_tables()?;
    Ok(verifier.problems)
}

impl<S: View> Verifier<'_, S> {
    fn check(&mut self, holds: bool, problem: impl FnOnce() -> String) {
        if !holds && self.problems.len() < PROBLEMS_LISTED {
            self.problems.push(problem());
        }
    }

    fn sequence(&mut self, summary: &Summary) -> Result<()> {
        let mut last = 0;
        for change in sequence::stored_after(self.view, 0) {
            let (seq, change) = change?;
            self.check(last < seq && seq <= summary.seq, || format!("change {seq} is out of order"));
            last = seq;
            let latest = match change {
                StoredChange::Source(id) => {
                    self.sources_in_sequence += 1;
                    self.view.get(&keys::source(&id))?.map(|source| source.seq)
                }
                StoredChange::Entry(entry) => {
                    self.counts.entries += 1;
                    self.seq_of_entry(entry.id)?
                }
                StoredChange::Icon(id) => {
                    self.counts.icons += 1;
                    self.view.get(&keys::icon(&id))?.map(|icon| icon.seq)
                }
                StoredChange::Story(id) => {
                    self.counts.stories += 1;
                    let story = self.view.get(&keys::story(&id))?;
                    for &entry in story.iter().flat_map(|story| &story.row.entries) {
                        let is_member = self.view.get(&keys::story_of(&entry))? == Some(id);
                        let exists = self.seq_of_entry(entry)?.is_some();
                        self.check(is_member && exists, || format!("story {id} has lost entry {entry}"));
                    }
                    story.map(|story| story.seq)
                }
                StoredChange::Subscription(id) => {
                    self.subscriptions_in_sequence += 1;
                    let stored = self.view.get(&keys::subscription(&id))?;
                    for subscription in stored.iter().map(|stored| &stored.row) {
                        let found =
                            self.view.get(&keys::subscriber(&(subscription.reference.clone(), subscription.source)))?;
                        self.check(found == Some(id), || format!("subscription {id} is not found by its ref"));
                    }
                    stored.map(|stored| stored.seq)
                }
                StoredChange::Delete(_) => continue,
            };
            self.check(latest == Some(seq), || format!("change {seq} is not the latest of any record"));
        }
        Ok(())
    }

    fn seq_of_entry(&mut self, id: EntryId) -> Result<Option<u64>> {
        let key = keys::chunks(id.source_id()).number(chunk_number(id));
        if self.last_chunk.as_ref().is_none_or(|(last, _)| *last != key.bytes) {
            self.last_chunk = self.view.get(&key)?.map(|chunk| (key.bytes, chunk));
        }
        let mut slots = self.last_chunk.iter().flat_map(|(_, chunk)| &chunk.slots);
        Ok(slots.find(|slot| slot.number == id.number).map(|slot| slot.seq))
    }

    fn source(&mut self, source: &Source, numbering: &Numbering) -> Result<()> {
        let id = source.id;
        self.counts.count_source(source, true);
        self.subscriptions += source.subscribers.subscriptions;
        self.check(id.number <= numbering.last_source, || format!("source {id} would be numbered again"));
        let found = self.view.get(&keys::address(&source.address()))?;
        self.check(found == Some(id) || source.is_removed, || format!("source {id} is not found by its URL"));
        let is_troubled = self.view.contains(&keys::troubled_source(id))?;
        self.check(is_troubled == source.is_in_trouble(), || format!("source {id} is listed under a wrong state"));
        if let Some(original) = source.same_as() {
            let is_listed = self.view.contains(&keys::duplicates(original).number(id.number))?;
            self.check(is_listed, || format!("source {id} is not listed as a duplicate"));
        }
        if let Some(icon) = source.about.icon {
            let has_icon = self.view.contains(&keys::icon_holders(&icon))?;
            self.check(has_icon, || format!("source {id} has lost its icon"));
        }
        if source.reading.last_entry_number > 0 { self.chunks(source) } else { Ok(()) }
    }

    fn chunks(&mut self, source: &Source) -> Result<()> {
        let id = source.id;
        let mut since_first_unindexed = 0;
        for row in self.view.scan(&keys::chunks(id)) {
            let (key, chunk) = row?;
            since_first_unindexed += usize::from(since_first_unindexed > 0 || !chunk.is_indexed);
            for slot in &chunk.slots {
                self.fingerprints += 1;
                let entry = id.entry(slot.number);
                self.check(slot.number <= source.reading.last_entry_number, || {
                    format!("entry {entry} would be numbered again")
                });
            }
            for index_key in index_keys(id, key.number_at(1), &chunk) {
                self.index_keys += 1;
                let is_stored = self.view.get_bytes(&index_key)?.is_some();
                self.check(is_stored, || format!("entries of source {id} are missing from an index"));
            }
        }
        self.check(since_first_unindexed <= UNINDEXED_CHUNKS, || format!("old entries of source {id} have no index"));
        Ok(())
    }

    fn totals(&mut self, summary: &Summary) -> Result<()> {
        self.counts.waiting = self.count_rows(keys::queues())?;
        let counts = self.counts.clone();
        let fingerprints = self.fingerprints;
        let sources: u64 = counts.sources.values().sum();
        self.check(self.sources_in_sequence == sources, || "a source is missing from the changes".into());
        let schedules = self.count_rows(keys::schedule(&SourceId::default()))?;
        self.check(schedules == sources, || format!("{sources} sources have {schedules} schedules"));
        self.check(fingerprints == counts.entries, || {
            format!("sources know {fingerprints} entries, and {} are stored", counts.entries)
        });
        self.check(counts == summary.counts, || {
            format!("the counts say {:?}, and the store holds {counts:?}", summary.counts)
        });
        self.check(self.subscriptions == self.subscriptions_in_sequence, || {
            "sources miscount their subscriptions".into()
        });
        let any = SourceId::default();
        let index_keys = self.count_rows(keys::chunks_with_key(any, 0))?
            + self.count_rows(keys::chunks_listed_in(any, 0))?
            + self.count_rows(keys::chunks_with_unlisted())?;
        self.check(index_keys == self.index_keys, || "an index leads to entries that are not there".into());
        Ok(())
    }

    /// Reads the tables that have no invariant but their form.
    fn other_tables(&self) -> Result<()> {
        let origin = HostOrigin { host: String::new(), origin: String::new() };
        self.count_rows(keys::host(""))?;
        self.count_rows(keys::host_days(""))?;
        self.count_rows(keys::runs(""))?;
        self.count_rows(keys::open_page(""))?;
        self.count_rows(keys::journal(""))?;
        self.count_rows(keys::robots(&origin))?;
        self.count_rows(keys::robots_file(&origin))?;
        self.count_rows(keys::timers())?;

        self.count_rows(keys::webhook())?;
        self.count_rows(keys::minutes())?;
        self.count_rows(keys::deletions())?;
        self.count_rows(keys::page(&0))?;
        self.count_rows(keys::preview(&0))?;
        self.count_rows(keys::site_icon(""))?;
        self.count_rows(keys::child(&Default::default()))?;
        self.count_rows(keys::remembered(&Default::default()))?;
        self.count_rows(keys::hub_subscription(&0))?;
        Ok(())
    }

    /// Reads the whole table that a key belongs to.
    fn count_rows<V: DeserializeOwned + 'static>(&self, key: Key<V>) -> Result<u64> {
        self.view.scan(&key.whole_table()).try_fold(0, |count, row| row.map(|_| count + 1))
    }
}
