//! Grouping headlines as they arrive.
//!
//! Each article starts as a group of its own. A group that is new or has grown is merged with the most similar
//! other one, if that is similar enough, and so on until none is. Similarity is the cosine of the groups' summed
//! terms, less what their names disagree. A term weighs by how few *groups* use it, so that a big story does not wear
//! out its own key words.

use foldhash::{HashMap, HashSet};

use super::cluster::{Cluster, Headline, Vector, WINDOW};
use super::names::Names;
use super::terms::Term;
use crate::model::ids::{ArticleKey, EntryId, StoryId};
use crate::time::{DAY, Time};

/// Candidates come from the latest groups that use the weightiest terms. These bound the work for one headline.
const TERMS_LOOKED_UP: usize = 10;
const USERS_LOOKED_AT: usize = 200;
const CANDIDATES: usize = 12;

/// The similarity at which two groups with summaries are one story, on average over all pairs of their articles. The
/// summed terms of a big story would match everything on its topic.
const ALIKE_WITH_SUMMARIES: f32 = 0.272;
/// The similarity at which two bare titles are one story.
const ALIKE_AT_FIRST: f32 = 0.315;
/// It falls towards this as a story grows, since a headline can match only a part of all that a big story says.
const ALIKE_AT_LEAST: f32 = 0.1;
const FALLS_BY_POWER: f32 = 0.1;
/// It rises by this share for each day between two groups, since routine news comes again in the same words.
const RISES_PER_DAY: f32 = 1.0;
const RISES_AT_MOST: f32 = 0.75;
/// Sure merges go first, so that a doubtful headline meets whole stories and not their fragments.
const STRICTNESS: [f32; 8] = [3.0, 2.4, 2.0, 1.7, 1.4, 1.2, 1.1, 1.0];
/// How much of the weightiest shared term does not count: one name in common does not make one event.
const LONE_TERM_DISCOUNT: f32 = 0.1;
/// When names disagree, shared common words lose this many times as much as shared names. So they count for nothing
/// once a third of the names differ.
const COMMON_WORDS_LOSE: f32 = 3.0;
/// Above this similarity, the same wording with any one name swapped is another event.
const SAME_WORDING: f32 = 0.6;
const NAME_IMPORTANCE: f32 = 1.1;
/// Below one, so that a word which is merely rare does not outweigh the others.
const RARITY_POWER: f32 = 0.75;
/// Rarity is reckoned as if this many more groups were known, of which this many used the term. Without it, a node
/// with a handful of entries would take every shared word for a common one.
const PRIOR_GROUPS: f32 = 500.0;
const PRIOR_USERS: f32 = 2.0;

struct Group {
    story: Option<StoryId>,
    articles: Vec<ArticleKey>,
    cluster: Cluster,
    dates: (Time, Time),
    /// The sum of its articles' dates, in days.
    summed_dates: f64,
    last_arrival: Time,
    /// What has happened to it since [`Grouper::take_grown`].
    newly_joined: Vec<ArticleKey>,
    absorbed: Vec<StoryId>,
}

impl Group {
    fn of(headline: &Headline, story: Option<StoryId>) -> Self {
        Self {
            story,
            articles: vec![headline.article],
            cluster: Cluster::of(&headline.wording),
            dates: (headline.date, headline.date),
            summed_dates: headline.date.secs() as f64 / DAY.as_secs_f64(),
            last_arrival: headline.first_seen,
            newly_joined: Vec::from_iter(story.is_none().then_some(headline.article)),
            absorbed: Vec::new(),
        }
    }

    fn dates_with(&self, other: &Self) -> (Time, Time) {
        (self.dates.0.min(other.dates.0), self.dates.1.max(other.dates.1))
    }

    /// The similarity at which the two are one story.
    fn bar_with(&self, other: &Self) -> f32 {
        let larger = self.cluster.size.max(other.cluster.size) as f32;
        let mean_date = |group: &Self| group.summed_dates / f64::from(group.cluster.size);
        let days_apart = (mean_date(self) - mean_date(other)).abs() as f32;
        let of_titles = ALIKE_AT_LEAST + (ALIKE_AT_FIRST - ALIKE_AT_LEAST) / larger.powf(FALLS_BY_POWER);
        let of_summaries = ALIKE_WITH_SUMMARIES / (self.cluster.cohesion() * other.cluster.cohesion());
        let summarised = self.cluster.summarised().min(other.cluster.summarised());
        let on_one_day = summarised * of_summaries + (1.0 - summarised) * of_titles;
        on_one_day * (1.0 + (RISES_PER_DAY * days_apart).min(RISES_AT_MOST))
    }

    /// The older story's id lives on.
    fn absorb(&mut self, other: Self) {
        self.dates = self.dates_with(&other);
        self.summed_dates += other.summed_dates;
        self.last_arrival = self.last_arrival.max(other.last_arrival);
        let stories = [self.story, other.story].into_iter().flatten();
        self.story = stories.clone().min();
        self.absorbed.extend(stories.filter(|story| Some(*story) != self.story).chain(other.absorbed));
        self.articles.extend(other.articles);
        self.newly_joined.extend(other.newly_joined);
        self.cluster = self.cluster.with(&other.cluster);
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
    groups: HashMap<u64, Group>,
    /// For each term, the groups that are compared by it, oldest first.
    users: HashMap<Term, Vec<u64>>,
    names: Names,
    members: HashSet<EntryId>,
    /// The entries of each article. Only the first is compared, and the others go where it goes.
    copies: HashMap<ArticleKey, Vec<EntryId>>,
    /// The entries that came after another copy of their article, each with the first.
    later_copies: Vec<(EntryId, EntryId)>,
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
    pub fn restore(&mut self, headline: &Headline, story: StoryId) {
        if !self.admit(headline) {
            return;
        }
        let mut group = Group::of(headline, Some(story));
        if let Some(mut earlier) = self.restored.get(&story).copied().and_then(|key| self.remove(key)) {
            earlier.absorb(group);
            group = earlier;
        }
        let key = self.insert(group);
        self.restored.insert(story, key);
    }

    /// Groups a batch. Entries that it has seen before stay where they are.
    pub fn add(&mut self, mut headlines: Vec<Headline>) {
        self.restored = HashMap::default();
        headlines.retain(|headline| self.admit(headline));
        // All are counted before any is placed, so that the first of a batch are weighed as well as the last.
        let mut keys: Vec<_> = headlines.iter().map(|headline| self.insert(Group::of(headline, None))).collect();
        for strictness in STRICTNESS {
            keys = keys.into_iter().filter_map(|key| self.settle(key, strictness)).collect();
        }
    }

    /// Notes an entry, and returns whether its article is new.
    fn admit(&mut self, headline: &Headline) -> bool {
        if !self.members.insert(headline.entry) {
            return false;
        }
        let copies = self.copies.entry(headline.article).or_default();
        copies.push(headline.entry);
        if copies.len() > 1 {
            self.later_copies.push((headline.entry, copies[0]));
            return false;
        }
        headline.wording.teach(&mut self.names);
        true
    }

    /// Merges a group with others for as long as one is close. Returns its last key, unless it is gone already.
    fn settle(&mut self, mut key: u64, strictness: f32) -> Option<u64> {
        while let Some(closest) = self.closest(key, self.groups.get(&key)?, strictness) {
            let mut group = self.remove(closest)?;
            let other = self.remove(key)?;
            group.absorb(other);
            key = self.insert(group);
            self.changed.insert(key);
        }
        Some(key)
    }

    fn insert(&mut self, group: Group) -> u64 {
        self.last_key += 1;
        for usage in group.cluster.compared() {
            self.users.entry(usage.term).or_default().push(self.last_key);
        }
        self.groups.insert(self.last_key, group);
        self.last_key
    }

    fn remove(&mut self, key: u64) -> Option<Group> {
        let group = self.groups.remove(&key)?;
        self.changed.remove(&key);
        for usage in group.cluster.compared() {
            let users = self.users.get_mut(&usage.term)?;
            users.remove(users.binary_search(&key).ok()?);
            if users.is_empty() {
                self.users.remove(&usage.term);
            }
        }
        Some(group)
    }

    fn importance(&self, term: Term) -> f32 {
        let users = self.users.get(&term).map_or(0, Vec::len) as f32;
        let rarity = ((self.groups.len() as f32 + PRIOR_GROUPS) / (users + PRIOR_USERS)).ln().powf(RARITY_POWER);
        if self.names.contains(term) { rarity * NAME_IMPORTANCE } else { rarity }
    }

    fn vector(&self, group: &Group) -> Vector {
        group.cluster.vector(|term| self.importance(term))
    }

    /// The other groups that share the vector's weightiest terms, those that share most first.
    fn candidates(&self, key: u64, vector: &Vector) -> impl Iterator<Item = u64> {
        let mut weightiest = vector.0.clone();
        weightiest.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut hits = Vec::new();
        for (term, weight) in weightiest.into_iter().take(TERMS_LOOKED_UP) {
            let weight = weight * self.importance(term);
            let latest = self.users[&term].iter().rev().take(USERS_LOOKED_AT);
            hits.extend(latest.filter(|other| **other != key).map(|other| (*other, weight)));
        }
        hits.sort_by_key(|(other, _)| *other);
        let sum = |same: &[(u64, f32)]| (same[0].0, same.iter().map(|(_, weight)| weight).sum::<f32>());
        let mut candidates: Vec<_> = hits.chunk_by(|a, b| a.0 == b.0).map(sum).collect();
        candidates.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        candidates.into_iter().map(|(other, _)| other)
    }

    fn closest(&self, key: u64, group: &Group, strictness: f32) -> Option<u64> {
        let vector = self.vector(group);
        let others = self.candidates(key, &vector).map(|other| (other, &self.groups[&other]));
        let in_window = others.filter(|(_, other)| group.dates_with(other).0 + WINDOW >= group.dates_with(other).1);
        let scores = in_window.take(CANDIDATES).filter_map(|(key, other)| {
            let bar = group.bar_with(other);
            let other_vector = self.vector(other);
            let by_words = similarity(vector.shared(&other_vector).map(|(_, part)| part));
            // Comparing names costs more than comparing words, and can only lower the similarity.
            if by_words < bar * strictness || group.cluster.is_elsewhere_than(&other.cluster) {
                return None;
            }
            let disagreement = group.cluster.disagreement(&other.cluster, &self.names);
            if disagreement > 0.0 && by_words > SAME_WORDING {
                return None;
            }
            let loss = |term| if self.names.contains(term) { disagreement } else { disagreement * COMMON_WORDS_LOSE };
            let parts = vector.shared(&other_vector).map(|(term, part)| part * (1.0 - loss(term)).max(0.0));
            Some((key, similarity(parts) / bar))
        });
        scores.filter(|(_, score)| *score >= strictness).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(key, _)| key)
    }

    /// The stories that have changed since the last call, oldest first.
    pub fn take_grown(&mut self) -> Vec<Grown> {
        let mut changed = Vec::from_iter(self.changed.drain());
        changed.sort_unstable();
        let entries_of = |articles: &[ArticleKey]| articles.iter().flat_map(|key| &self.copies[key]).copied().collect();
        let grown = changed.into_iter().filter_map(|key| {
            let group = self.groups.get_mut(&key)?;
            let id = *group.story.get_or_insert_with(|| {
                self.last_story += 1;
                StoryId { number: self.last_story }
            });
            let absorbed = std::mem::take(&mut group.absorbed);
            let joined = entries_of(&std::mem::take(&mut group.newly_joined));
            Some(Grown { id, absorbed, joined, all: entries_of(&group.articles) })
        });
        grown.collect()
    }

    /// The entries since the last call whose article it had already, each with that article's first entry.
    pub fn take_later_copies(&mut self) -> Vec<(EntryId, EntryId)> {
        std::mem::take(&mut self.later_copies)
    }

    /// Closes the stories to which nothing has arrived for a whole window.
    pub fn forget_old(&mut self, wall: Time) {
        let old: HashMap<_, _> = self.groups.extract_if(|_, group| group.last_arrival + WINDOW < wall).collect();
        for article in old.values().flat_map(|group| &group.articles) {
            for entry in self.copies.remove(article).unwrap_or_default() {
                self.members.remove(&entry);
            }
        }
        self.users.retain(|_, users| {
            users.retain(|key| !old.contains_key(key));
            !users.is_empty()
        });
        self.names.retain(|term| self.users.contains_key(&term));
    }

    /// The stories that are still open.
    pub fn stories(&self) -> impl Iterator<Item = StoryId> {
        self.groups.values().filter_map(|group| group.story)
    }

    /// How many entries it holds.
    pub fn size(&self) -> usize {
        self.members.len()
    }
}

/// The cosine, less a part of the largest single term's share.
fn similarity(parts: impl Iterator<Item = f32>) -> f32 {
    let (sum, largest) = parts.fold((0.0, 0.0_f32), |(sum, largest), part| (sum + part, largest.max(part)));
    sum - LONE_TERM_DISCOUNT * largest
}
