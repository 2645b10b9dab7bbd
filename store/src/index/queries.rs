//! What can be asked of the index.

use std::ops::Bound;

use kibar_core::model::genre::Genre;
use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::time::Time;
use tantivy::Term;
use tantivy::query::{BooleanQuery, Occur, RangeQuery, TermSetQuery};

use super::schema::{Column, Key};
use super::typed_text::{self, Boxed, any_of, has_term, scoring};

#[derive(Clone, Copy)]
pub enum Kind {
    Source,
    Entry,
    Story,
}

impl Kind {
    pub(super) fn key(self) -> Key<'static> {
        Key::Kind(match self {
            Self::Source => "source",
            Self::Entry => "entry",
            Self::Story => "story",
        })
    }
}

#[derive(Clone)]
pub enum Condition {
    Is(Kind),
    IsPublic,
    /// An entry of one of these, or a story with such an entry.
    InSources(Vec<SourceId>),
    Among(Vec<EntryId>),
    /// For a source: the operator has given it this tag.
    HasTag(String),
    /// A source's URL or an entry's link is at this host, or with `*.site` within that site.
    AtHost(String),
    InCategory(String),
    By(String),
    OfGenre(Genre),
    /// An entry of one of these articles, or one that links to such a page.
    OfPages(Vec<u64>),
    /// An entry with one of these values of `post_key`.
    OfPosts(Vec<u64>),
    Mentions(String),
    Since(Time),
    Until(Time),
    /// For a story.
    CoveredBy(usize),
    AnyOf(Vec<Condition>),
}

/// Finds what meets all the conditions. Only words add to its score.
pub(super) fn query(conditions: &[Condition]) -> Boxed {
    let clause = |condition: &Condition| match condition {
        Condition::IsPublic => (Occur::MustNot, has_term(Key::Private.term())),
        Condition::Mentions(_) => (Occur::Must, condition.query()),
        _ => (Occur::Must, scoring(condition.query(), 0.0)),
    };
    Box::new(BooleanQuery::new(conditions.iter().map(clause).collect()))
}

impl Condition {
    fn query(&self) -> Boxed {
        let one = |key: Key| has_term(key.term());
        let number = |column: Column, number: i64| Bound::Included(Term::from_field_i64(column.field(), number));
        match self {
            Self::Is(kind) => one(kind.key()),
            Self::IsPublic => query(&[Self::Is(Kind::Entry), Self::IsPublic]),
            Self::InSources(ids) => one_of(ids.iter().map(|id| Key::Source(*id).term())),
            Self::Among(ids) => one_of(ids.iter().map(|id| Key::Id(&id.to_string()).term())),
            Self::HasTag(tag) => one(Key::Tag(tag.trim())),
            Self::AtHost(host) => one(host.strip_prefix("*.").map_or(Key::Host(host), Key::Site)),
            Self::InCategory(category) => one(Key::Category(category.trim())),
            Self::By(name) => one(Key::Author(name.trim())),
            Self::OfGenre(genre) => one(Key::Genre(*genre)),
            Self::OfPages(keys) => one_of(keys.iter().map(|key| Key::Page(*key).term())),
            Self::OfPosts(keys) => one_of(keys.iter().map(|key| Key::Post(*key).term())),
            Self::Mentions(typed) => typed_text::query(typed),
            Self::Since(time) => Box::new(RangeQuery::new(number(Column::Date, time.micros()), Bound::Unbounded)),
            Self::Until(time) => Box::new(RangeQuery::new(Bound::Unbounded, number(Column::Date, time.micros()))),
            Self::CoveredBy(sites) => {
                let least = i64::try_from(*sites).unwrap_or(i64::MAX);
                Box::new(RangeQuery::new(number(Column::Merit, least), Bound::Unbounded))
            }
            Self::AnyOf(conditions) => any_of(conditions.iter().map(Self::query)),
        }
    }
}

fn one_of(terms: impl Iterator<Item = Term>) -> Boxed {
    Box::new(TermSetQuery::new(terms))
}
