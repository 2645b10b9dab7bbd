//! Grouping headlines as they arrive.
//!
//! Each headline starts as a cluster of its own. A cluster that is new or has grown is merged with the most similar
//! other one, if that is similar enough, and so on until none is. Similarity is the cosine of the clusters' summed
//! terms. A term weighs by how few *clusters* use it, so that a big story does not wear out its own key words.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::terms::{Term, terms};
use crate::model::ids::{EntryId, StoryId};
use crate::model::records::Entry;
use crate::time::{Time, days};

/// The longest time between two entries of a story, and how long a story stays open after its last arrival.
pub const WINDOW: Duration = days(2);
/// An entry that is older than this when it is first seen is not news.
const OLDEST_NEWS: Duration = days(7);

const SUMMARY_TERMS: usize = 24;
const SUMMARY_WEIGHT: f32 = 0.4;
/// A cluster remembers this many terms, and is compared by the heaviest of them.
const TERMS_KEPT: usize = 256;
const TERMS_COMPARED: usize = 48;
/// Candidates come from the latest clusters that use the weightiest terms. These bound the work for one headline.
const TERMS_LOOKED_UP: usize = 10;
const USERS_LOOKED_AT: usize = 200;
const CANDIDATES: usize = 12;

/// The similarity at which two headlines are one story. It falls towards the second figure as a story grows, since a
/// headline can match only a part of all that a big story says.
const ALIKE: (f32, f32) = (0.28, 0.21);
/// Sure merges go first, so that a doubtful headline meets whole stories and not their fragments.
const STRICTNESS: [f32; 3] = [2.0, 1.4, 1.0];
/// How much of the weightiest shared term does not count: one name in common does not make one event.
const LONE_TERM_DISCOUNT: f32 = 0.3;
/// Rarity is reckoned as if this many more clusters were known, of which this many used the term. Without it, a node
/// with a handful of entries would take every shared word for a common one.
const PRIOR: (f32, f32) = (500.0, 2.0);

/// What grouping needs of an entry.
pub struct Headline {
    pub entry: EntryId,
    date: Time,
    first_seen: Time,
    terms: Vec<(Term, f32)>,
}

impl Headline {
    /// `None` for an entry without a title, or outside the window.
    pub fn of(entry: &Entry, wall: Time) -> Option<Self> {
        if entry.first_seen + WINDOW < wall || entry.date() + OLDEST_NEWS < entry.first_seen {
            return None;
        }
        let summary = terms(entry.summary.as_deref().unwrap_or_default()).into_iter().take(SUMMARY_TERMS);
        let mut weights: BTreeMap<Term, f32> = summary.map(|term| (term, SUMMARY_WEIGHT)).collect();
        weights.extend(
            terms(without_outlet(entry.title.as_ref()?)).into_iter().take(TERMS_COMPARED).map(|term| (term, 1.0)),
        );
        let length = weights.values().map(|weight| weight * weight).sum::<f32>().sqrt();
        let terms = weights.into_iter().map(|(term, weight)| (term, weight / length)).collect();
        Some(Self { entry: entry.id, date: entry.date(), first_seen: entry.first_seen, terms })
    }
}

/// A title without the ` - Outlet` or ` | Section` that some sites add to each.
fn without_outlet(title: &str) -> &str {
    let cut =
        [" - ", " | ", " – "].into_iter().filter_map(|mark| title.find(mark)).filter(|&at| at > title.len() / 2).min();
    &title[..cut.unwrap_or(title.len())]
}

struct Cluster {
    story: Option<StoryId>,
    entries: Vec<EntryId>,
    /// Heaviest first.
    terms: Vec<(Term, f32)>,
    dates: (Time, Time),
    last_arrival: Time,
    /// What has happened to it since [`Grouper::take_grown`].
    untold: Vec<EntryId>,
    absorbed: Vec<StoryId>,
}

impl Cluster {
    fn of(headline: Headline, story: Option<StoryId>) -> Self {
        let Headline { entry, date, first_seen, mut terms } = headline;
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        let untold = Vec::from_iter(story.is_none().then_some(entry));
        Self {
            story,
            entries: vec![entry],
            terms,
            dates: (date, date),
            last_arrival: first_seen,
            untold,
            absorbed: Vec::new(),
        }
    }

    fn compared(&self) -> &[(Term, f32)] {
        &self.terms[..self.terms.len().min(TERMS_COMPARED)]
    }

    fn dates_with(&self, other: &Self) -> (Time, Time) {
        (self.dates.0.min(other.dates.0), self.dates.1.max(other.dates.1))
    }

    /// The older story's id lives on.
    fn absorb(&mut self, other: Self) {
        self.dates = self.dates_with(&other);
        self.last_arrival = self.last_arrival.max(other.last_arrival);
        let stories = [self.story, other.story].into_iter().flatten();
        self.story = stories.clone().min();
        self.absorbed.extend(stories.filter(|story| Some(*story) != self.story).chain(other.absorbed));
        self.entries.extend(other.entries);
        self.untold.extend(other.untold);
        let mut sums: BTreeMap<Term, f32> = self.terms.drain(..).collect();
        other.terms.into_iter().for_each(|(term, weight)| *sums.entry(term).or_default() += weight);
        self.terms.extend(sums);
        self.terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        self.terms.truncate(TERMS_KEPT);
    }
}

/// A story that is new or has grown.
pub struct Grown {
    pub id: StoryId,
    pub absorbed: Vec<StoryId>,
    pub joined: Vec<EntryId>,
    pub all: Vec<EntryId>,
}

#[derive(Default)]
pub struct Grouper {
    clusters: HashMap<u64, Cluster>,
    /// For each term, the clusters that are compared by it, oldest first.
    users: HashMap<Term, Vec<u64>>,
    members: HashSet<EntryId>,
    restored: HashMap<StoryId, u64>,
    changed: HashSet<u64>,
    last_key: u64,
    last_story: u64,
}

impl Grouper {
    /// New stories get numbers after `last_story`.
    pub fn new(last_story: u64) -> Self {
        Self { last_story, ..Self::default() }
    }

    /// Takes in an entry that is in a stored story already. All of these come before the first [`Self::add`].
    pub fn restore(&mut self, headline: Headline, story: StoryId) {
        self.members.insert(headline.entry);
        let mut cluster = Cluster::of(headline, Some(story));
        if let Some(mut earlier) = self.restored.get(&story).copied().and_then(|key| self.remove(key)) {
            earlier.absorb(cluster);
            cluster = earlier;
        }
        let key = self.insert(cluster);
        self.restored.insert(story, key);
    }

    /// Groups a batch. Entries that it has seen before stay where they are.
    pub fn add(&mut self, mut headlines: Vec<Headline>) {
        self.restored = HashMap::new();
        headlines.retain(|headline| self.members.insert(headline.entry));
        // All are counted before any is placed, so that the first of a batch are weighed as well as the last.
        let mut keys: Vec<_> = headlines.into_iter().map(|headline| self.insert(Cluster::of(headline, None))).collect();
        for strictness in STRICTNESS {
            keys = keys.into_iter().filter_map(|key| self.settle(key, strictness)).collect();
        }
    }

    /// Merges a cluster with others for as long as one is close. Returns its last key, unless it is gone already.
    fn settle(&mut self, mut key: u64, strictness: f32) -> Option<u64> {
        while let Some(closest) = self.closest(key, self.clusters.get(&key)?, strictness) {
            let mut cluster = self.remove(closest)?;
            let other = self.remove(key)?;
            cluster.absorb(other);
            key = self.insert(cluster);
            self.changed.insert(key);
        }
        Some(key)
    }

    fn insert(&mut self, cluster: Cluster) -> u64 {
        self.last_key += 1;
        cluster.compared().iter().for_each(|(term, _)| self.users.entry(*term).or_default().push(self.last_key));
        self.clusters.insert(self.last_key, cluster);
        self.last_key
    }

    fn remove(&mut self, key: u64) -> Option<Cluster> {
        let cluster = self.clusters.remove(&key)?;
        self.changed.remove(&key);
        for (term, _) in cluster.compared() {
            let users = self.users.get_mut(term)?;
            users.remove(users.binary_search(&key).ok()?);
            if users.is_empty() {
                self.users.remove(term);
            }
        }
        Some(cluster)
    }

    fn rarity(&self, term: Term) -> f32 {
        let users = self.users.get(&term).map_or(0, Vec::len) as f32;
        ((self.clusters.len() as f32 + PRIOR.0) / (users + PRIOR.1)).ln()
    }

    /// A cluster's terms by their weight and rarity, as a vector of length one, in the order of the terms.
    fn vector(&self, cluster: &Cluster) -> Vec<(Term, f32)> {
        let mut vector: Vec<_> =
            cluster.compared().iter().map(|&(term, weight)| (term, weight * self.rarity(term))).collect();
        let length = vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        vector.iter_mut().for_each(|(_, weight)| *weight /= length);
        vector.sort_by_key(|(term, _)| *term);
        vector
    }

    fn closest(&self, key: u64, cluster: &Cluster, strictness: f32) -> Option<u64> {
        let vector = self.vector(cluster);
        let mut weightiest = vector.clone();
        weightiest.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut hits = Vec::new();
        for (term, weight) in weightiest.into_iter().take(TERMS_LOOKED_UP) {
            let weight = weight * self.rarity(term);
            hits.extend(
                self.users[&term]
                    .iter()
                    .rev()
                    .take(USERS_LOOKED_AT)
                    .filter(|other| **other != key)
                    .map(|other| (*other, weight)),
            );
        }
        hits.sort_by_key(|(other, _)| *other);
        let sums = hits
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, same.iter().map(|(_, weight)| weight).sum::<f32>()));
        let mut candidates: Vec<_> = sums.collect();
        candidates.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));

        let others = candidates.into_iter().map(|(other, _)| (other, &self.clusters[&other]));
        let in_window = others.filter(|(_, other)| cluster.dates_with(other).0 + WINDOW >= cluster.dates_with(other).1);
        let scores = in_window.take(CANDIDATES).map(|(key, other)| {
            let larger = cluster.entries.len().max(other.entries.len()) as f32;
            let bar = ALIKE.1 + (ALIKE.0 - ALIKE.1) / larger.sqrt();
            (key, similarity(&vector, &self.vector(other)) / bar)
        });
        scores.filter(|(_, score)| *score >= strictness).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(key, _)| key)
    }

    /// The stories that have changed since the last call, oldest first.
    pub fn take_grown(&mut self) -> Vec<Grown> {
        let mut changed = Vec::from_iter(self.changed.drain());
        changed.sort_unstable();
        let grown = changed.into_iter().filter_map(|key| {
            let cluster = self.clusters.get_mut(&key)?;
            let id = *cluster.story.get_or_insert_with(|| {
                self.last_story += 1;
                StoryId { number: self.last_story }
            });
            let absorbed = std::mem::take(&mut cluster.absorbed);
            let joined = std::mem::take(&mut cluster.untold);
            Some(Grown { id, absorbed, joined, all: cluster.entries.clone() })
        });
        grown.collect()
    }

    /// Closes the stories to which nothing has arrived for a whole window.
    pub fn forget_old(&mut self, wall: Time) {
        let old: HashMap<_, _> = self.clusters.extract_if(|_, cluster| cluster.last_arrival + WINDOW < wall).collect();
        for entry in old.values().flat_map(|cluster| &cluster.entries) {
            self.members.remove(entry);
        }
        self.users.retain(|_, users| {
            users.retain(|key| !old.contains_key(key));
            !users.is_empty()
        });
    }

    /// How many entries it holds.
    pub fn size(&self) -> usize {
        self.members.len()
    }
}

/// The cosine, less a part of the largest single term's share.
fn similarity(a: &[(Term, f32)], b: &[(Term, f32)]) -> f32 {
    let shared =
        a.iter().filter_map(|(term, weight)| Some(weight * b[b.binary_search_by_key(term, |(term, _)| *term).ok()?].1));
    let (sum, largest) = shared.fold((0.0, 0.0_f32), |(sum, largest), share| (sum + share, largest.max(share)));
    sum - LONE_TERM_DISCOUNT * largest
}
