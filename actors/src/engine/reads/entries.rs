//! Listing entries: the index says which and in what order, and the store gives them.

use std::cmp::Reverse;
use std::collections::HashSet;

use kibar_core::limits::API_PAGE_BYTES;
use kibar_core::model::article::{Article, fullest_copies};
use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::records::Entry;
use kibar_core::outcome::timeline::Timeline;
use kibar_core::politeness::withdrawal::leads_to;
use kibar_core::state::{Selection, all};
use kibar_core::urls;
use kibar_store::index::{Condition, Hit, Index, Place};
use kibar_store::{Change, Store};
use url::Url;

use super::Reads;
use super::entry_filter::EntryFilter;
use super::paging::position;
use super::searching::Search;
use crate::engine::views::Paged;
use crate::error::{Error, Result};
use crate::node::Asker;

/// Entries may be large, so only this many are in memory beyond the page.
const LOADED_TOGETHER: usize = 32;
/// The index is asked for so many times the page, since some hits will be copies, and for as many times more each time.
const SPARE: usize = 3;
const MOST_HITS: usize = 50_000;

type Placed = (Place, StoredEntry);

/// A page that is being filled.
struct Page<'a> {
    store: &'a dyn Store,
    asker: &'a Asker,
    shows_private: bool,
    limit: usize,
    entries: Vec<Placed>,
    bytes: usize,
    /// Set once an entry has found no room.
    is_full: bool,
}

impl Reads {
    pub async fn entries(&self, filter: EntryFilter, after: Option<String>, limit: usize) -> Result<Paged<Entry>> {
        let after = position(after)?;
        let index = self.node.index.clone();
        self.node
            .list(move |store, asker| {
                let shows_private = filter.shows_private();
                let mut page = Page {
                    store: &**store,
                    asker,
                    shows_private,
                    limit,
                    entries: Vec::new(),
                    bytes: 0,
                    is_full: false,
                };
                if !filter.is_plain() {
                    page.fill_from_index(&index, &filter, after)?;
                } else if let Some(source) = filter.source_in(&**store)? {
                    page.fill_from_source(source, after)?;
                } else {
                    page.fill_from_changes(after)?;
                }
                Ok(page.finish())
            })
            .await
    }

    pub async fn count_entries(&self, source: SourceId) -> Result<usize> {
        self.node.in_background(move |store| Ok(places_of(&**store, source)?.len())).await
    }

    /// The entry with this id, or the fullest public one of the article at this URL, or else a private one. With a
    /// ref, there is none but those of its timeline.
    pub(in crate::engine) async fn entry_at(&self, url_or_id: &str, reference: Option<&str>) -> Result<StoredEntry> {
        let url_or_id = url_or_id.trim().to_owned();
        let reference = reference.map(String::from);
        self.node
            .in_background(move |store| {
                let mut entries = match url_or_id.parse::<EntryId>() {
                    Ok(id) => Vec::from_iter(store.read(|state| state.entries.cloned(&id))?),
                    Err(_) => entries_at(&**store, &urls::typed(&url_or_id).map_err(Error::Invalid)?)?,
                };
                if let Some(reference) = &reference {
                    let timeline = store.read(|state| Timeline::of(state, reference, None, None))?;
                    entries.retain(|entry| timeline.has(entry.id.source_id()));
                }
                let fullest = entries.into_iter().rev().max_by_key(|it| (it.article != Article::Private, it.merit()));
                fullest.ok_or_else(|| Error::NotFound("there is no such entry".into()))
            })
            .await
    }

    /// As [`Self::entry`], if it is in this ref's timeline.
    pub async fn entry_for(&self, id: &str, reference: Option<&str>) -> Result<Entry> {
        let entry = self.entry(id)?;
        if reference.is_none() {
            return Ok(entry);
        }
        Ok(self.entry_at(id, reference).await?.into_record())
    }
}

fn entries_at(store: &dyn Store, url: &Url) -> Result<Vec<StoredEntry>> {
    let page = urls::page_key(url);
    let ids = store.follow_leads(&leads_to(url, None).collect())?;
    let entries = store.read(|state| all(ids.iter().map(|id| state.entries.cloned(id))))?.into_iter().flatten();
    let is_there = |entry: &StoredEntry| {
        entry.article_key().hash == page || entry.link().is_some_and(|link| urls::page_key(&link) == page)
    };
    Ok(entries.filter(is_there).collect())
}

impl Page<'_> {
    fn is_done(&self) -> bool {
        self.is_full || !self.asker.is_waiting()
    }

    fn fill_from_index(&mut self, index: &Index, filter: &EntryFilter, mut after: Option<Place>) -> Result<()> {
        let timeline = filter.timeline_in(self.store)?;
        let search = Search::begin(index)?;
        let conditions = filter.conditions(self.store, &search, timeline.as_ref())?;
        let mut wanted = self.limit + 1;
        while !self.is_done() {
            wanted = MOST_HITS.min(SPARE * wanted);
            let mut hits = search.ask(|index| index.find(&conditions, filter.index_order(), after, wanted))?;
            let is_last = hits.len() < wanted;
            after = hits.last().map(|hit| hit.place);
            if filter.is_distinct || timeline.is_some() {
                keep_fullest(&search, &conditions, &mut hits)?;
            }
            let places = Vec::from_iter(hits.iter().map(|hit| hit.place));
            self.load(&places, |entries| match &timeline {
                Some(timeline) => drop_what_has_moved(&search, &conditions, timeline, entries),
                None => Ok(()),
            })?;
            if is_last {
                break;
            }
        }
        Ok(())
    }

    fn fill_from_source(&mut self, source: SourceId, after: Option<Place>) -> Result<()> {
        let mut places = places_of(self.store, source)?;
        places.retain(|place| after.is_none_or(|after| *place < after));
        self.load(&places, |_| Ok(()))
    }

    fn fill_from_changes(&mut self, after: Option<Place>) -> Result<()> {
        let mut entries = Vec::new();
        for change in self.store.changes_before(after.map_or(u64::MAX, |after| after.rank as u64)) {
            if let (seq, Change::Entry(entry)) = change? {
                entries.push((Place { rank: seq as i64, id: entry.id }, *entry));
            }
            if entries.len() == LOADED_TOGETHER {
                self.take(std::mem::take(&mut entries))?;
            }
            if self.is_done() {
                break;
            }
        }
        self.take(entries)
    }

    /// Takes the entries at these places that `sift` leaves, for as long as there is room.
    fn load(&mut self, places: &[Place], sift: impl Fn(&mut Vec<Placed>) -> Result<()>) -> Result<()> {
        for part in places.chunks(LOADED_TOGETHER) {
            if self.is_done() {
                break;
            }
            let stored = self.store.read(|state| all(part.iter().map(|place| state.entries.cloned(&place.id))))?;
            let mut entries = part.iter().zip(stored).filter_map(|(place, entry)| Some((*place, entry?))).collect();
            sift(&mut entries)?;
            self.take(entries)?;
        }
        Ok(())
    }

    /// A large source takes several commits to be removed or to become private, and its entries go from the first on.
    fn take(&mut self, entries: Vec<Placed>) -> Result<()> {
        let ids = Vec::from_iter(entries.iter().map(|(place, _)| place.id.source_id()));
        let sources = self.store.sources_by_id(&ids)?.into_iter();
        let shown = sources.filter(|source| !source.is_removed && (self.shows_private || !source.is_private()));
        let shown = HashSet::<SourceId>::from_iter(shown.map(|source| source.id));
        for (place, entry) in entries.into_iter().filter(|(place, _)| shown.contains(&place.id.source_id())) {
            self.is_full |= self.entries.len() == self.limit || self.bytes >= API_PAGE_BYTES;
            if !self.is_full {
                self.bytes += entry.fields.size() + entry.full_content.as_ref().map_or(0, String::len);
                self.entries.push((place, entry));
            }
        }
        Ok(())
    }

    fn finish(self) -> Paged<Entry> {
        let next = match self.entries.last() {
            Some((place, _)) if self.is_full => Some(place.to_string()),
            _ => None,
        };
        Paged { items: self.entries.into_iter().map(|(_, entry)| entry.into_record()).collect(), next }
    }
}

/// Drops each hit whose article has a fuller entry that meets the conditions.
fn keep_fullest(search: &Search, conditions: &[Condition], hits: &mut Vec<Hit>) -> Result<()> {
    let of_articles = [conditions, &[Condition::OfPages(hits.iter().map(|hit| hit.article).collect())]].concat();
    let copies = search.ask(|index| index.copies(&of_articles))?;
    let fullest = fullest_copies(copies.into_iter().map(|copy| (copy.article, copy.id, copy.merit, copy.first_seen)));
    hits.retain(|hit| fullest.contains(&hit.place.id));
    Ok(())
}

/// Drops each entry of a held source that the source in its place has too, under another link.
fn drop_what_has_moved(
    search: &Search,
    conditions: &[Condition],
    timeline: &Timeline,
    entries: &mut Vec<Placed>,
) -> Result<()> {
    let mut moved = HashSet::new();
    for (_, entry) in entries.iter() {
        let successors = timeline.successors(entry.id.source_id());
        if successors.is_empty() {
            continue;
        }
        let twins =
            [conditions, &[Condition::OfPosts(vec![entry.post_key()]), Condition::InSources(successors)]].concat();
        // A twin of the same article has lost to this entry already.
        if search.ask(|index| index.copies(&twins))?.iter().any(|twin| twin.article != entry.article_key().hash) {
            moved.insert(entry.id);
        }
    }
    entries.retain(|(place, _)| !moved.contains(&place.id));
    Ok(())
}

/// The places of all of a source's entries, newest first.
fn places_of(store: &dyn Store, source: SourceId) -> Result<Vec<Place>> {
    let mut places = store.read(|state| {
        state.select(Selection::NewestEntries { source, count: usize::MAX })?;
        let fingerprints = state.fingerprints_of(source).into_iter();
        Ok(Vec::from_iter(fingerprints.map(|(id, known)| Place { rank: known.date.micros(), id: *id })))
    })?;
    places.sort_by_key(|place| Reverse(*place));
    Ok(places)
}
