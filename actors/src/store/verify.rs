//! The store's invariants.

use kibar_core::model::ids::EntryId;

use super::db::{Read, Store};
use super::keys::{self, Key};
use super::values::{Change, Counts};
use crate::error::Result;

const PROBLEMS_LISTED: usize = 100;

impl Store {
    /// What is wrong, if anything. Only the writer can call this safely.
    pub fn verify(&self) -> Result<Vec<String>> {
        let (meta, mut counts, mut problems) = (self.meta(), Counts::default(), Vec::new());
        let mut check = |holds: bool, problem: &dyn Fn() -> String| {
            if !holds && problems.len() < PROBLEMS_LISTED {
                problems.push(problem());
            }
        };
        let (mut last, mut announced) = (0, 0);
        for change in self.changes_after(0) {
            let (seq, change) = change?;
            check(last < seq && seq <= meta.seq, &|| format!("change {seq} is out of order"));
            last = seq;
            let (latest, count) = match change {
                Change::Source(id) => (self.get(&keys::source(id))?.map(|source| source.seq), &mut announced),
                Change::Entry(entry) => (self.fingerprint(entry.id)?.map(|known| known.seq), &mut counts.entries),
                Change::Icon(icon) => (self.get(&keys::icon(icon.id))?.map(|icon| icon.seq), &mut counts.icons),
                Change::Story(story) => {
                    for &entry in &story.entries {
                        let is_whole =
                            self.fingerprint(entry)?.is_some() && self.get(&keys::story_of(entry))? == Some(story.id);
                        check(is_whole, &|| format!("story {} has lost entry {entry}", story.id));
                    }
                    (self.get(&keys::story(story.id))?.map(|mark| mark.seq), &mut counts.stories)
                }
                Change::Delete(_) => continue,
            };
            *count += 1;
            check(latest == Some(seq), &|| format!("change {seq} is not the latest of any record"));
        }
        let mut remembered = 0;
        for source in self.scan(&keys::sources()) {
            let (_, source) = source?;
            let id = source.id;
            *counts.sources.entry(source.state()).or_default() += 1;
            let found = self.get(&keys::url(&source.url, source.credentials.as_ref()))?;
            check(found == Some(id), &|| format!("source {id} is not found by its URL"));
            let as_double = source.same_as.map(|original| self.get(&keys::doubles(original).number(id.number)));
            check(as_double.transpose()? != Some(None), &|| format!("source {id} is not listed as a double"));
            let has_icon = source.icon.map(|icon| self.get(&keys::icon(icon))).transpose()?;
            check(has_icon.is_none_or(|icon| icon.is_some()), &|| format!("source {id} has lost its icon"));
            for known in self.fingerprints(id)? {
                remembered += 1;
                let entry = EntryId { source: id.number, number: known.number };
                check(known.number <= source.last_entry_number, &|| format!("entry {entry} would be numbered again"));
            }
        }
        check(announced == counts.sources.values().sum::<u64>(), &|| "a source is missing from the changes".into());
        check(remembered == counts.entries, &|| {
            format!("sources know {remembered} entries, and {} are stored", counts.entries)
        });
        counts.waiting = self.readable(keys::queues())?;
        check(counts == meta.counts, &|| format!("the counts say {:?}, and the store holds {counts:?}", meta.counts));
        for readable in
            [self.readable(keys::hosts()), self.readable(keys::timers())].into_iter().chain(self.other_tables())
        {
            readable?;
        }
        Ok(problems)
    }

    fn readable<V: serde::de::DeserializeOwned>(&self, prefix: Key<V>) -> Result<u64> {
        self.scan(&prefix).try_fold(0, |count, value| value.map(|_| count + 1))
    }

    /// Reads the tables that have no invariant but their form.
    fn other_tables(&self) -> [Result<u64>; 8] {
        fn whole<V>(key: Key<V>) -> Key<V> {
            Key::raw(&key.0[..1])
        }
        let source = Default::default();
        [
            self.readable(whole(keys::robots_of(""))),
            self.readable(whole(keys::journal(""))),
            self.readable(whole(keys::page(0))),
            self.readable(whole(keys::preview(0))),
            self.readable(whole(keys::site_icon(""))),
            self.readable(whole(keys::children(source))),
            self.readable(whole(keys::remembered(source))),
            self.readable(whole(keys::subscription(0))),
        ]
    }
}
