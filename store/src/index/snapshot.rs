//! The index at one moment, and finding documents in it in some order.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use kibar_core::model::ids::{EntryId, SourceId, StoryId};
use kibar_core::time::Time;
use tantivy::query::{EnableScoring, Weight};
use tantivy::{DocId, Score, Searcher, SegmentReader};

use super::queries::{self, Condition};
use super::schema::Column;
use crate::error::{Error, Result};

/// The rank by relevance has the score above so many bits of the date's seconds.
const DATE_BITS: u32 = 36;

/// Each puts the greatest first.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Changed,
    Date,
    Relevance,
    Number,
    Merit,
    Heat,
}

/// Where a document stands in a listing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub rank: i64,
    /// A source and a story have only the number.
    pub id: EntryId,
}

impl Place {
    pub fn source(self) -> SourceId {
        SourceId { number: self.id.number }
    }

    pub fn story(self) -> StoryId {
        StoryId { number: self.id.number }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.rank, self.id)
    }
}

impl FromStr for Place {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (rank, id) = text.split_once('.').ok_or(())?;
        Ok(Self { rank: rank.parse().map_err(drop)?, id: id.parse().map_err(drop)? })
    }
}

#[derive(Clone, Copy)]
pub struct Hit {
    pub place: Place,
    pub article: u64,
}

/// What tells which copy of an article is the fullest.
pub struct Copy {
    pub id: EntryId,
    pub article: u64,
    pub merit: i64,
    pub first_seen: Time,
}

#[derive(Clone)]
pub struct Snapshot(pub(super) Searcher);

impl From<tantivy::TantivyError> for Error {
    fn from(error: tantivy::TantivyError) -> Self {
        Self::Failed(format!("the search index failed: {error}"))
    }
}

/// One column of one segment. A document that lacks it has zero.
struct Numbers(Option<tantivy::columnar::Column<i64>>);

impl Numbers {
    fn of(segment: &SegmentReader, column: Column) -> Result<Self> {
        Ok(Self(segment.fast_fields().column_opt(column.name())?))
    }

    fn at(&self, document: DocId) -> i64 {
        self.0.as_ref().and_then(|column| column.first(document)).unwrap_or_default()
    }

    fn greatest(&self) -> i64 {
        self.0.as_ref().map_or(0, tantivy::columnar::Column::max_value)
    }
}

struct Ids {
    sources: Numbers,
    numbers: Numbers,
    articles: Numbers,
}

impl Ids {
    fn of(segment: &SegmentReader) -> Result<Self> {
        let numbers = |column| Numbers::of(segment, column);
        Ok(Self {
            sources: numbers(Column::Source)?,
            numbers: numbers(Column::Number)?,
            articles: numbers(Column::Article)?,
        })
    }

    fn at(&self, document: DocId) -> EntryId {
        EntryId { source: self.sources.at(document) as u64, number: self.numbers.at(document) as u64 }
    }
}

impl Order {
    fn column(self) -> Column {
        match self {
            Self::Changed => Column::Seq,
            Self::Date | Self::Relevance => Column::Date,
            Self::Number => Column::Number,
            Self::Merit => Column::Merit,
            Self::Heat => Column::Heat,
        }
    }

    fn rank(self, value: i64, score: Score) -> i64 {
        if self != Self::Relevance {
            return value;
        }
        (score as i64) << DATE_BITS | Time::from_micros(value).secs().clamp(0, (1 << DATE_BITS) - 1)
    }
}

impl Snapshot {
    /// The first `count` documents that meet all the conditions and come after a place, in order.
    pub fn find(&self, conditions: &[Condition], order: Order, after: Option<Place>, count: usize) -> Result<Vec<Hit>> {
        let is_scored = order == Order::Relevance;
        let weight = self.weight(conditions, is_scored)?;
        let mut segments = Vec::new();
        for segment in self.0.segment_readers() {
            segments.push((segment, Numbers::of(segment, order.column())?));
        }
        // With the likeliest first, most documents fall below the bar at a glance, and whole segments do.
        segments.sort_by_key(|(_, values)| Reverse(values.greatest()));
        let mut hits = Vec::new();
        let mut bar = i64::MIN;
        for (segment, values) in segments {
            if !is_scored && values.greatest() < bar {
                break;
            }
            let ids = Ids::of(segment)?;
            for (document, score) in matches(&*weight, segment, is_scored)?.into_iter().rev() {
                let rank = order.rank(values.at(document), score);
                if rank < bar || after.is_some_and(|after| rank > after.rank) {
                    continue;
                }
                let place = Place { rank, id: ids.at(document) };
                if after.is_none_or(|after| place < after) {
                    hits.push(Hit { place, article: ids.articles.at(document) as u64 });
                }
                if hits.len() > count.saturating_mul(2) {
                    hits.select_nth_unstable_by_key(count, |hit| Reverse(hit.place));
                    bar = hits[count].place.rank;
                    hits.truncate(count);
                }
            }
        }
        hits.sort_unstable_by_key(|hit| Reverse(hit.place));
        hits.truncate(count);
        Ok(hits)
    }

    /// All the entries that meet the conditions, in no order.
    pub fn copies(&self, conditions: &[Condition]) -> Result<Vec<Copy>> {
        let weight = self.weight(conditions, false)?;
        let mut copies = Vec::new();
        for segment in self.0.segment_readers() {
            let ids = Ids::of(segment)?;
            let merits = Numbers::of(segment, Column::Merit)?;
            let first_seen = Numbers::of(segment, Column::FirstSeen)?;
            copies.extend(matches(&*weight, segment, false)?.into_iter().map(|(document, _)| Copy {
                id: ids.at(document),
                article: ids.articles.at(document) as u64,
                merit: merits.at(document),
                first_seen: Time::from_secs(first_seen.at(document)),
            }));
        }
        Ok(copies)
    }

    fn weight(&self, conditions: &[Condition], is_scored: bool) -> Result<Box<dyn Weight>> {
        let scoring = if is_scored {
            EnableScoring::enabled_from_searcher(&self.0)
        } else {
            EnableScoring::disabled_from_searcher(&self.0)
        };
        Ok(queries::query(conditions).weight(scoring)?)
    }
}

fn matches(weight: &dyn Weight, segment: &SegmentReader, is_scored: bool) -> Result<Vec<(DocId, Score)>> {
    let mut found = Vec::new();
    if is_scored {
        weight.for_each(segment, &mut |document, score| found.push((document, score)))?;
    } else {
        weight.for_each_no_score(segment, &mut |documents| found.extend(documents.iter().map(|it| (*it, 0.0))))?;
    }
    if segment.has_deletes() {
        found.retain(|(document, _)| !segment.is_deleted(*document));
    }
    Ok(found)
}
