//! A headline's terms, and those of several headlines together.

use std::collections::BTreeMap;
use std::time::Duration;

use super::names::Names;
use super::terms::{Term, Word, words};
use crate::model::entry::StoredEntry;
use crate::model::ids::{ArticleKey, EntryId};
use crate::time::{Time, days};

/// The longest time between two entries of a story, and how long a story stays open after its last arrival.
pub const WINDOW: Duration = days(2);
/// An entry that is older than this when it is first seen is not news.
const OLDEST_NEWS: Duration = days(4);

/// A main name is in at least one of this many headlines.
const MAIN_NAME_SHARE: u32 = 4;
/// A cluster is set in a place if at least one of this many headlines opens with it.
const SCENE_SHARE: u32 = 3;
const SUMMARY_TERMS: usize = 24;
const SUMMARY_WEIGHT: f32 = 0.7;
/// A cluster remembers this many terms, and is compared by the heaviest of them.
const TERMS_KEPT: usize = 256;
const TERMS_COMPARED: usize = 48;
/// One cluster lacks another's name if it mentions it this many times less often.
const HARDLY_MENTIONED: u32 = 8;

/// What grouping needs of an entry.
pub struct Headline {
    pub entry: EntryId,
    pub(super) article: ArticleKey,
    pub(super) date: Time,
    pub(super) first_seen: Time,
    pub(super) wording: Wording,
}

impl Headline {
    /// `None` for an entry without a title, or outside the window.
    pub fn of(entry: &StoredEntry, wall: Time) -> Option<Self> {
        if entry.first_seen + WINDOW < wall || entry.date() + OLDEST_NEWS < entry.first_seen {
            return None;
        }
        let wording = Wording::of(entry.fields.title.as_ref()?, entry.fields.summary.as_deref());
        Some(Self {
            entry: entry.id,
            article: entry.key_for_grouping(),
            date: entry.date(),
            first_seen: entry.first_seen,
            wording,
        })
    }
}

/// The words of a title, and the first of its summary.
pub(super) struct Wording {
    title: Vec<Word>,
    summary: Vec<Word>,
}

impl Wording {
    pub fn of(title: &str, summary: Option<&str>) -> Self {
        let mut title = words(without_outlet(title));
        let mut summary = words(summary.unwrap_or_default());
        title.truncate(TERMS_COMPARED);
        summary.truncate(SUMMARY_TERMS);
        Self { title, summary }
    }

    /// The place with which the title or the summary opens.
    fn scene(&self) -> Option<Term> {
        self.title.first().into_iter().chain(self.summary.first()).find(|word| word.is_place).map(|word| word.term)
    }

    pub fn teach(&self, names: &mut Names) {
        names.learn(&self.title);
        names.learn(&self.summary);
    }
}

/// A title without the ` - Outlet` or ` | Section` that some sites add to each.
fn without_outlet(title: &str) -> &str {
    let cut =
        [" - ", " | ", " – "].into_iter().filter_map(|mark| title.find(mark)).filter(|&at| at > title.len() / 2).min();
    &title[..cut.unwrap_or(title.len())]
}

#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub term: Term,
    pub weight: f32,
    /// How many of the cluster's headlines have it in their title.
    titles: u32,
    /// How many have it anywhere.
    mentions: u32,
    /// How many open with it as their place.
    scenes: u32,
    whole_name: Option<u64>,
}

impl Usage {
    /// Whether two names only begin alike.
    fn is_other_name_than(&self, other: &Self) -> bool {
        self.whole_name.zip(other.whole_name).is_some_and(|(own, others)| own != others)
    }
}

/// The summed terms of one or more headlines.
#[derive(Clone, Default)]
pub(super) struct Cluster {
    pub size: u32,
    /// How many of the headlines have a summary.
    summaries: u32,
    /// Heaviest first.
    terms: Vec<Usage>,
}

impl Cluster {
    pub fn of(wording: &Wording) -> Self {
        let usage = |word: &Word, weight, titles| {
            let all = wording.title.iter().chain(&wording.summary);
            let whole_name = all.filter(|same| same.term == word.term).find_map(|same| same.whole_name);
            (
                word.term,
                Usage {
                    term: word.term,
                    weight,
                    titles,
                    mentions: 1,
                    scenes: u32::from(wording.scene() == Some(word.term)),
                    whole_name,
                },
            )
        };
        let mut terms: BTreeMap<Term, Usage> =
            wording.summary.iter().map(|word| usage(word, SUMMARY_WEIGHT, 0)).collect();
        terms.extend(wording.title.iter().map(|word| usage(word, 1.0, 1)));
        let length = terms.values().map(|usage| usage.weight * usage.weight).sum::<f32>().sqrt();
        Self::heaviest(
            1,
            u32::from(!wording.summary.is_empty()),
            terms.into_values().map(|usage| Usage { weight: usage.weight / length, ..usage }).collect(),
        )
    }

    fn heaviest(size: u32, summaries: u32, mut terms: Vec<Usage>) -> Self {
        terms.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        terms.truncate(TERMS_KEPT);
        Self { size, summaries, terms }
    }

    pub fn with(&self, other: &Self) -> Self {
        let mut sums: BTreeMap<Term, Usage> = self.terms.iter().map(|usage| (usage.term, *usage)).collect();
        for usage in &other.terms {
            let sum =
                sums.entry(usage.term).or_insert(Usage { weight: 0.0, titles: 0, mentions: 0, scenes: 0, ..*usage });
            sum.whole_name = sum.whole_name.or(usage.whole_name);
            sum.weight += usage.weight;
            sum.titles += usage.titles;
            sum.scenes += usage.scenes;
            sum.mentions += usage.mentions;
        }
        Self::heaviest(self.size + other.size, self.summaries + other.summaries, sums.into_values().collect())
    }

    /// What is left when a part of it is taken out.
    pub fn without(&self, part: &Self) -> Self {
        let mut terms = self.terms.clone();
        for usage in &mut terms {
            if let Some(taken) = part.usage(usage.term) {
                usage.weight -= taken.weight;
                usage.titles = usage.titles.saturating_sub(taken.titles);
                usage.mentions = usage.mentions.saturating_sub(taken.mentions);
            }
        }
        Self::heaviest(self.size - part.size, self.summaries - part.summaries, terms)
    }

    fn usage(&self, term: Term) -> Option<&Usage> {
        self.terms.iter().find(|usage| usage.term == term)
    }

    /// The share of its headlines that have a summary.
    pub fn summarised(&self) -> f32 {
        self.summaries as f32 / self.size as f32
    }

    /// One if all its headlines have the same words, and less the more they differ.
    pub fn cohesion(&self) -> f32 {
        self.terms.iter().map(|usage| usage.weight * usage.weight).sum::<f32>().sqrt() / self.size as f32
    }

    fn scene(&self) -> Option<Term> {
        let places = self.terms.iter().filter(|usage| SCENE_SHARE * usage.scenes >= self.size);
        places.max_by_key(|usage| usage.scenes).map(|usage| usage.term)
    }

    /// Whether each is set in a place that the other never mentions.
    pub fn is_elsewhere_than(&self, other: &Self) -> bool {
        let Some((own, others)) = self.scene().zip(other.scene()) else { return false };
        other.usage(own).is_none() && self.usage(others).is_none()
    }

    pub fn compared(&self) -> &[Usage] {
        &self.terms[..self.terms.len().min(TERMS_COMPARED)]
    }

    pub fn vector(&self, importance: impl Fn(Term) -> f32) -> Vector {
        let weigh = |usage: &Usage| (usage.term, usage.weight * importance(usage.term));
        let mut weights: Vec<(Term, f32)> = self.compared().iter().map(weigh).collect();
        let length = weights.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        weights.iter_mut().for_each(|(_, weight)| *weight /= length);
        weights.sort_by_key(|(term, _)| *term);
        Vector(weights)
    }

    /// The commonest names of its titles. If those have none, the names of its summaries, or else the words that may be
    /// names.
    fn main_names(&self, names: &Names) -> Vec<Usage> {
        let mut all: Vec<Usage> = self.compared().iter().copied().filter(|usage| names.contains(usage.term)).collect();
        if all.is_empty() {
            all.extend(self.compared().iter().filter(|usage| usage.titles > 0 && names.may_contain(usage.term)));
        }
        let is_in_titles = all.iter().any(|name| MAIN_NAME_SHARE * name.titles >= self.size);
        let count = |name: &Usage| if is_in_titles { name.titles } else { name.mentions };
        let most = all.iter().map(count).max().unwrap_or_default();
        all.into_iter().filter(|name| 2 * count(name) >= most && MAIN_NAME_SHARE * count(name) >= self.size).collect()
    }

    /// The share of its main names that the other hardly mentions.
    fn names_lacking_in(&self, other: &Self, names: &Names) -> f32 {
        let own = self.main_names(names);
        let is_lacking = |name: &&Usage| {
            let mentions = other
                .usage(name.term)
                .filter(|usage| !usage.is_other_name_than(name))
                .map_or(0, |usage| usage.mentions);
            HARDLY_MENTIONED * mentions < name.mentions.min(other.size)
        };
        own.iter().filter(is_lacking).count() as f32 / own.len().max(1) as f32
    }

    /// From 0 to 1, how far each has names that the other lacks. One that merely names more does not disagree.
    pub fn disagreement(&self, other: &Self, names: &Names) -> f32 {
        self.names_lacking_in(other, names).min(other.names_lacking_in(self, names))
    }
}

/// Terms in order, with weights that make a vector of length one.
pub(super) struct Vector(pub Vec<(Term, f32)>);

impl Vector {
    /// Each shared term's part of the cosine.
    pub fn shared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (Term, f32)> + 'a {
        let other_weight = |term: &Term| Some(other.0[other.0.binary_search_by_key(term, |(term, _)| *term).ok()?].1);
        self.0.iter().filter_map(move |(term, weight)| Some((*term, weight * other_weight(term)?)))
    }
}
