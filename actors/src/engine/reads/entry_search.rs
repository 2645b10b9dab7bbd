//! Finding entries by scanning them. A scan holds no lock, and keeps little more than one page in memory.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::{Display, Formatter};
use std::str::FromStr;
use std::time::Duration;

use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::{ArticleKey, EntryId, SourceId};
use kibar_core::model::records::Entry;
use kibar_core::outcome::lookup;
use kibar_core::state::{Selection, all};
use kibar_core::time::Time;
use kibar_core::{text, urls};
use kibar_store::{Change, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paging::{Greatest, page};
use crate::engine::views::Paged;
use crate::error::{Error, Result};

/// A source's entries are loaded this many at a time.
const LOADED_TOGETHER: usize = 128;
/// A scan for distinct entries looks at this many times the page, since some will be copies.
const SPARE_FOR_COPIES: usize = 4;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EntryOrder {
    /// The latest change first.
    #[default]
    Changed,
    /// The newest first.
    Published,
}

/// Which entries to list. All that is given must hold.
#[derive(Default)]
pub struct EntryFilter {
    /// A source's URL or id. Its entries always come with the newest first.
    pub source: Option<String>,
    /// A tag that the operator has given the entry's source.
    pub tag: Option<String>,
    /// The host of the entry's link or of its source. `*.site` takes in subdomains.
    pub host: Option<String>,
    /// Words that are all in the title or the summary, or else the URL of an article.
    pub search: Option<String>,
    pub within: Option<Duration>,
    pub order: EntryOrder,
    /// Only the fullest entry of each article.
    pub is_distinct: bool,
    pub hides_private: bool,
    /// Ends the page after this many entries have been looked at, even if it is not full. Only for `Changed`.
    pub most_scanned: Option<usize>,
}

/// Where an entry stands in a listing, which begins with the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// Its `seq`, or its date in microseconds.
    rank: i64,
    id: EntryId,
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.rank, self.id)
    }
}

impl FromStr for Place {
    type Err = ();

    fn from_str(text: &str) -> std::result::Result<Self, ()> {
        let (rank, id) = text.split_once('.').ok_or(())?;
        Ok(Self { rank: rank.parse().map_err(drop)?, id: id.parse().map_err(drop)? })
    }
}

type Placed = (Place, StoredEntry);

pub(super) struct EntrySearch<'a> {
    store: &'a dyn Store,
    filter: EntryFilter,
    source: Option<SourceId>,
    words: Vec<String>,
    /// The key of the page whose URL is searched for.
    page: Option<u64>,
    oldest: Option<Time>,
    /// Where `most_scanned` has ended the scan.
    stopped_at: Option<Place>,
    /// Each source that has been met.
    sources: HashMap<SourceId, SourceMatch>,
}

/// How a source fits the filter.
#[derive(Clone, Copy, Default)]
struct SourceMatch {
    /// By its tags, and by whether it is private.
    is_admitted: bool,
    is_at_host: bool,
}

impl<'a> EntrySearch<'a> {
    pub fn new(store: &'a dyn Store, mut filter: EntryFilter, wall: Time) -> Result<Self> {
        filter.host = filter.host.as_deref().map(urls::typed_host).transpose().map_err(Error::Invalid)?;
        let source = match &filter.source {
            Some(id_or_url) => Some(store.try_read(|state| lookup::require(state, id_or_url))??.id),
            None => None,
        };
        let words =
            searchable(filter.search.as_deref().unwrap_or_default()).split_whitespace().map(String::from).collect();
        let url = filter.search.as_deref().filter(|text| text.contains("://")).and_then(|text| urls::typed(text).ok());
        let page = url.as_ref().map(urls::page_key);
        let oldest = filter.within.map(|within| wall - within);
        Ok(Self { store, filter, source, words, page, oldest, stopped_at: None, sources: HashMap::new() })
    }

    pub fn page(mut self, mut after: Option<Place>, limit: usize) -> Result<Paged<Entry>> {
        let wanted = (limit + 1) * if self.filter.is_distinct { SPARE_FOR_COPIES } else { 1 };
        let mut found = Vec::new();
        while found.len() <= limit {
            let mut next = self.next_matches(after, wanted)?;
            let is_last = next.len() < wanted;
            after = next.last().map(|(place, _)| *place);
            if self.filter.is_distinct {
                self.keep_fullest(&mut next)?;
            }
            found.extend(next);
            if is_last {
                break;
            }
        }
        let found = page(found.into_iter().map(Ok), limit, |(place, entry)| {
            Ok(Some((place.to_string(), entry.into_record())))
        })?;
        Ok(Paged { next: found.next.or(self.stopped_at.map(|place| place.to_string())), ..found })
    }

    /// The next `count` entries that the filter admits, in order.
    fn next_matches(&mut self, after: Option<Place>, count: usize) -> Result<Vec<Placed>> {
        let comes_in_order = self.source.is_some() || self.filter.order == EntryOrder::Changed;
        let mut greatest = Greatest::new(count);
        for (scanned, row) in (1..).zip(self.scan(after)?) {
            let (place, entry) = row?;
            if after.is_none_or(|after| place < after) && greatest.would_take(&place) && self.admits(&entry)? {
                greatest.insert(place, entry);
                if comes_in_order && greatest.is_full() {
                    break;
                }
            }
            if comes_in_order && self.filter.most_scanned == Some(scanned) {
                self.stopped_at = Some(place);
                break;
            }
        }
        Ok(greatest.into_sorted())
    }

    /// Drops each entry whose article has a fuller one that the filter admits. Of two with as many fields, a corrected one
    /// stays, since a correction may be shorter. Of equals, the first seen stays.
    fn keep_fullest(&mut self, entries: &mut Vec<Placed>) -> Result<()> {
        let merit = |entry: &StoredEntry| {
            let (fields, length) = entry.fullness();
            ((fields, entry.edited, length), Reverse(entry.first_seen), Reverse(entry.id))
        };
        let mut best: HashMap<ArticleKey, _> =
            entries.iter().map(|(_, entry)| (entry.article_key(), merit(entry))).collect();
        for row in self.scan(None)? {
            let (_, entry) = row?;
            if let Some(best) = best.get_mut(&entry.article_key())
                && self.admits(&entry)?
            {
                *best = merit(&entry).max(*best);
            }
        }
        entries.retain(|(_, entry)| best[&entry.article_key()].2 == Reverse(entry.id));
        Ok(())
    }

    /// At least all the entries that come after a place.
    fn scan(&self, after: Option<Place>) -> Result<Box<dyn Iterator<Item = Result<Placed>> + 'a>> {
        let store = self.store;
        if let Some(source) = self.source {
            let mut places = places_of(store, source)?;
            places.retain(|place| after.is_none_or(|after| *place < after));
            let parts = Vec::from_iter(places.chunks(LOADED_TOGETHER).map(<[_]>::to_vec));
            return Ok(Box::new(parts.into_iter().flat_map(move |part| load(store, &part))));
        }
        let by_date = self.filter.order == EntryOrder::Published;
        let before = match after {
            Some(after) if !by_date => after.rank as u64,
            _ => u64::MAX,
        };
        Ok(Box::new(store.changes_before(before).filter_map(move |change| match change {
            Ok((seq, Change::Entry(entry))) => {
                let rank = if by_date { entry.date().micros() } else { seq as i64 };
                Some(Ok((Place { rank, id: entry.id }, *entry)))
            }
            Ok(_) => None,
            Err(error) => Some(Err(error.into())),
        })))
    }

    fn admits(&mut self, entry: &StoredEntry) -> Result<bool> {
        if self.oldest.is_some_and(|oldest| entry.date() < oldest) {
            return Ok(false);
        }
        if self.filter.tag.is_some() || self.filter.host.is_some() || self.filter.hides_private {
            let SourceMatch { is_admitted, is_at_host } = self.look_at_source(entry.id.source_id())?;
            if !is_admitted || !is_at_host && !entry.link().is_some_and(|link| self.is_at_host(&link)) {
                return Ok(false);
            }
        }
        if let Some(page) = self.page {
            return Ok(
                entry.article_key().hash == page || entry.link().is_some_and(|link| urls::page_key(&link) == page)
            );
        }
        if self.words.is_empty() {
            return Ok(true);
        }
        let texts =
            [&entry.fields.title, &entry.fields.summary].map(|text| searchable(text.as_deref().unwrap_or_default()));
        Ok(self.words.iter().all(|word| texts.iter().any(|text| has_word_that_starts_with(text, word))))
    }

    fn is_at_host(&self, url: &url::Url) -> bool {
        self.filter.host.as_ref().is_none_or(|host| urls::fits(urls::host_name(url), host))
    }

    fn look_at_source(&mut self, id: SourceId) -> Result<SourceMatch> {
        if let Some(known) = self.sources.get(&id) {
            return Ok(*known);
        }
        let Some(source) = self.store.source(id)? else { return Ok(SourceMatch::default()) };
        let has_tag = self.filter.tag.as_ref().is_none_or(|tag| source.choices.tags.contains(tag));
        let is_hidden = self.filter.hides_private && source.is_private();
        let found = SourceMatch { is_admitted: has_tag && !is_hidden, is_at_host: self.is_at_host(&source.url) };
        self.sources.insert(id, found);
        Ok(found)
    }
}

/// A search for "altin" finds "altinda" but not "gozaltina". Scripts without capitals often have no spaces either, so
/// a word of theirs may start anywhere.
fn has_word_that_starts_with(text: &str, start: &str) -> bool {
    let is_in_word = |c: char| c.is_lowercase() || c.is_numeric();
    text.match_indices(start).any(|(at, _)| !(text[..at].ends_with(is_in_word) && start.starts_with(is_in_word)))
}

/// Sites and keyboards write an apostrophe in different ways.
fn searchable(text: &str) -> String {
    text::fold_accents(text).replace(['’', '‘', '´', '`'], "'")
}

/// The places of all of a source's entries, newest first.
pub(super) fn places_of(store: &dyn Store, source: SourceId) -> Result<Vec<Place>> {
    let mut places = store.read(|state| {
        state.select(Selection::NewestEntries { source, count: usize::MAX })?;
        let fingerprints = state.fingerprints_of(source).into_iter();
        Ok(Vec::from_iter(fingerprints.map(|(id, known)| Place { rank: known.date.micros(), id: *id })))
    })?;
    places.sort_by_key(|place| Reverse(*place));
    Ok(places)
}

fn load(store: &dyn Store, places: &[Place]) -> Vec<Result<Placed>> {
    match store.read(|state| all(places.iter().map(|place| state.entries.cloned(&place.id)))) {
        Ok(entries) => places.iter().zip(entries).filter_map(|(place, entry)| Some(Ok((*place, entry?)))).collect(),
        Err(error) => vec![Err(error.into())],
    }
}
