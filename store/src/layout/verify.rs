//! The store's invariants.

use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::whereabouts::Area;
use kibar_core::sources::source::Source;
use kibar_core::state::numbering::Numbering;
use kibar_core::state::rows::HostOrigin;
use serde::de::DeserializeOwned;

use super::chunks::{UNINDEXED_CHUNKS, chunk_number, index_keys};
use super::key::Key;
use super::rows::{Chunk, StoredChange};
use super::view::{View, in_groups};
use super::{keys, sequence};
use crate::error::Result;
use crate::interface::{Counts, Summary};

const PROBLEMS_LISTED: usize = 100;

#[derive(Clone, Default)]
struct Verifier {
    last_seq: u64,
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
    let mut verifier = Verifier::default();
    for changes in in_groups(sequence::stored_after(view, 0), |(_, change)| sequence::approximate_bytes(change)) {
        verifier.check_each(view, &changes?, |verifier, view, (seq, change)| {
            verifier.change(view, &summary, *seq, change)
        })?;
    }
    for sources in in_groups(view.scan(&keys::source(&SourceId::default()).whole_table()), |_| 0) {
        verifier.check_each(view, &sources?, |verifier, view, (_, stored)| {
            verifier.source(view, &stored.row, &numbering)
        })?;
    }
    verifier.totals(view, &summary)?;
    read_other_tables(view)?;
    Ok(verifier.problems)
}

impl Verifier {
    /// The reads for all the rows share their trips to a server.
    fn check_each<S: View, T>(
        &mut self,
        view: &S,
        rows: &[T],
        check: impl Fn(&mut Self, &S, &T) -> Result<()>,
    ) -> Result<()> {
        *self = view.together(|view| {
            let mut verifier = self.clone();
            rows.iter().try_for_each(|row| check(&mut verifier, view, row))?;
            Ok(verifier)
        })?;
        Ok(())
    }

    fn check(&mut self, holds: bool, problem: impl FnOnce() -> String) {
        if !holds && self.problems.len() < PROBLEMS_LISTED {
            self.problems.push(problem());
        }
    }

    fn change(&mut self, view: &impl View, summary: &Summary, seq: u64, change: &StoredChange) -> Result<()> {
        self.check(self.last_seq < seq && summary.has_passed(seq), || format!("change {seq} is out of order"));
        self.last_seq = seq;
        let latest = match *change {
            StoredChange::Source(id) => {
                self.sources_in_sequence += 1;
                view.get(&keys::source(&id))?.map(|source| source.seq)
            }
            StoredChange::Entry(ref entry) => {
                self.counts.entries += 1;
                self.seq_of_entry(view, entry.id)?
            }
            StoredChange::Icon(id) => {
                self.counts.icons += 1;
                view.get(&keys::icon(&id))?.map(|icon| icon.seq)
            }
            StoredChange::Story(id) => {
                self.counts.stories += 1;
                let story = view.get(&keys::story(&id))?;
                for &entry in story.iter().flat_map(|story| &story.row.entries) {
                    let is_member = view.get(&keys::story_of(&entry))? == Some(id);
                    let exists = self.seq_of_entry(view, entry)?.is_some();
                    self.check(is_member && exists, || format!("story {id} has lost entry {entry}"));
                }
                story.map(|story| story.seq)
            }
            StoredChange::Subscription(id) => {
                self.subscriptions_in_sequence += 1;
                let stored = view.get(&keys::subscription(&id))?;
                for subscription in stored.iter().map(|stored| &stored.row) {
                    let found = view.get(&keys::subscriber(&(subscription.reference.clone(), subscription.source)))?;
                    self.check(found == Some(id), || format!("subscription {id} is not found by its ref"));
                }
                stored.map(|stored| stored.seq)
            }
            StoredChange::Delete(_) => return Ok(()),
        };
        self.check(latest == Some(seq), || format!("change {seq} is not the latest of any record"));
        Ok(())
    }

    fn seq_of_entry(&mut self, view: &impl View, id: EntryId) -> Result<Option<u64>> {
        let key = keys::chunks(id.source_id()).number(chunk_number(id));
        if self.last_chunk.as_ref().is_none_or(|(last, _)| *last != key.bytes) {
            self.last_chunk = view.get(&key)?.map(|chunk| (key.bytes, chunk));
        }
        let mut slots = self.last_chunk.iter().flat_map(|(_, chunk)| &chunk.slots);
        Ok(slots.find(|slot| slot.number == id.number).map(|slot| slot.seq))
    }

    fn source(&mut self, view: &impl View, source: &Source, numbering: &Numbering) -> Result<()> {
        let id = source.id;
        self.counts.count_source(source, true);
        self.subscriptions += source.subscribers.subscriptions;
        self.check(id.number <= numbering.last_source, || format!("source {id} would be numbered again"));
        let found = view.get(&keys::address(&source.address()))?;
        self.check(found == Some(id) || source.is_removed, || format!("source {id} is not found by its URL"));
        let is_troubled = view.contains(&keys::troubled_source(id))?;
        self.check(is_troubled == source.is_in_trouble(), || format!("source {id} is listed under a wrong state"));
        if let Some(original) = source.same_as() {
            let is_listed = view.contains(&keys::duplicates(original).number(id.number))?;
            self.check(is_listed, || format!("source {id} is not listed as a duplicate"));
        }
        if let Some(icon) = source.about.icon {
            let has_icon = view.contains(&keys::icon_holders(&icon))?;
            self.check(has_icon, || format!("source {id} has lost its icon"));
        }
        if source.reading.last_entry_number > 0 { self.chunks(view, source) } else { Ok(()) }
    }

    fn chunks(&mut self, view: &impl View, source: &Source) -> Result<()> {
        let id = source.id;
        let mut since_first_unindexed = 0;
        for row in view.scan(&keys::chunks(id)) {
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
                let is_stored = view.get_bytes(&index_key)?.is_some();
                self.check(is_stored, || format!("entries of source {id} are missing from an index"));
            }
        }
        self.check(since_first_unindexed <= UNINDEXED_CHUNKS, || format!("old entries of source {id} have no index"));
        Ok(())
    }

    fn totals(&mut self, view: &impl View, summary: &Summary) -> Result<()> {
        self.counts.waiting = count_rows(view, keys::queues())?;
        let counts = self.counts.clone();
        let fingerprints = self.fingerprints;
        let sources: u64 = counts.sources.values().sum();
        self.check(self.sources_in_sequence == sources, || "a source is missing from the changes".into());
        let schedules = count_rows(view, keys::schedule(&SourceId::default()))?;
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
        let index_keys = count_rows(view, keys::chunks_with_key(any, 0))?
            + count_rows(view, keys::chunks_listed_in(any, 0))?
            + count_rows(view, keys::chunks_in(Area(0)))?
            + count_rows(view, keys::chunks_with_unlisted())?;
        self.check(index_keys == self.index_keys, || "an index leads to entries that are not there".into());
        Ok(())
    }
}

/// Reads the tables that have no invariant but their form.
fn read_other_tables(view: &impl View) -> Result<()> {
    let origin = HostOrigin { host: String::new(), origin: String::new() };
    count_rows(view, keys::host(""))?;
    count_rows(view, keys::host_days(""))?;
    count_rows(view, keys::runs(""))?;
    count_rows(view, keys::open_page(""))?;
    count_rows(view, keys::journal(""))?;
    count_rows(view, keys::robots(&origin))?;
    count_rows(view, keys::robots_file(&origin))?;
    count_rows(view, keys::timers())?;
    count_rows(view, keys::webhook())?;
    count_rows(view, keys::minutes())?;
    count_rows(view, keys::deletions())?;
    count_rows(view, keys::page(&0))?;
    count_rows(view, keys::preview(&0))?;
    count_rows(view, keys::site_icon(""))?;
    count_rows(view, keys::child(&Default::default()))?;
    count_rows(view, keys::remembered(&Default::default()))?;
    count_rows(view, keys::hub_subscription(&0))?;
    Ok(())
}

/// Reads the whole table that a key belongs to.
fn count_rows<V: DeserializeOwned + 'static>(view: &impl View, key: Key<V>) -> Result<u64> {
    view.scan(&key.whole_table()).try_fold(0, |count, row| row.map(|_| count + 1))
}
