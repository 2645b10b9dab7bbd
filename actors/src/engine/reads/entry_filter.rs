//! Which entries to list, and that as conditions for the index.

use kibar_core::model::genre::Genre;
use kibar_core::model::ids::SourceId;
use kibar_core::outcome::input::check_ref;
use kibar_core::outcome::lookup;
use kibar_core::outcome::timeline::Timeline;
use kibar_core::time::Time;
use kibar_core::urls;
use kibar_store::Store;
use kibar_store::index::{Condition, Kind, Order};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::searching::Search;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EntryOrder {
    /// The latest change first.
    Changed,
    /// The newest first.
    Published,
    /// Whole words and titles first, and of equals the newest.
    Relevance,
}

/// Who may see the entries of private sources.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum PrivateEntries {
    /// Whoever names their source or their subscriber.
    #[default]
    IfNamed,
    Shown,
    Hidden,
}

/// All that is given must hold.
#[derive(Clone, Default, PartialEq)]
pub struct EntryFilter {
    /// A source's URL or id.
    pub source: Option<String>,
    /// Only this ref's timeline, which is distinct.
    pub reference: Option<String>,
    /// A tag that the ref, or else the operator, has given the entry's source.
    pub tag: Option<String>,
    /// The host of the entry's link or of its source. `*.site` takes in subdomains.
    pub host: Option<String>,
    /// Words and phrases, or else the URL of an article.
    pub search: Option<String>,
    pub story: Option<String>,
    pub category: Option<String>,
    pub author: Option<String>,
    pub genre: Option<Genre>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Without one, the entries of a source or a ref come by their date, and others by their latest change.
    pub order: Option<EntryOrder>,
    /// Only the fullest entry of each article.
    pub is_distinct: bool,
    pub private: PrivateEntries,
}

impl EntryFilter {
    fn names_an_owner(&self) -> bool {
        self.source.is_some() || self.reference.is_some()
    }

    pub(super) fn shows_private(&self) -> bool {
        self.private == PrivateEntries::Shown || self.private == PrivateEntries::IfNamed && self.names_an_owner()
    }

    pub(super) fn index_order(&self) -> Order {
        match self.order {
            Some(EntryOrder::Relevance) if self.search.is_some() => Order::Relevance,
            Some(EntryOrder::Published | EntryOrder::Relevance) => Order::Date,
            _ if self.source.is_some() => Order::Date,
            None if self.reference.is_some() => Order::Date,
            _ => Order::Changed,
        }
    }

    /// Whether the store has these entries in this order, so that nobody need wait for an index.
    pub(super) fn is_plain(&self) -> bool {
        let plain = Self { source: self.source.clone(), private: self.private, order: self.order, ..Self::default() };
        *self == plain && (self.source.is_some() || self.index_order() == Order::Changed)
    }

    pub(super) fn source_in(&self, store: &dyn Store) -> Result<Option<SourceId>> {
        let Some(id_or_url) = &self.source else { return Ok(None) };
        Ok(Some(store.try_read(|state| lookup::require_for(state, id_or_url, self.reference.as_deref()))??.id))
    }

    pub(super) fn timeline_in(&self, store: &dyn Store) -> Result<Option<Timeline>> {
        check_ref(self.reference.as_deref())?;
        let Some(reference) = &self.reference else { return Ok(None) };
        let only = self.source_in(store)?;
        Ok(Some(store.read(|state| Timeline::of(state, reference, only, self.tag.as_deref()))?))
    }

    pub(super) fn conditions(
        &self,
        store: &dyn Store,
        search: &Search,
        timeline: Option<&Timeline>,
    ) -> Result<Vec<Condition>> {
        let mut conditions = vec![Condition::Is(Kind::Entry)];
        if let Some(timeline) = timeline {
            conditions.push(Condition::InSources(timeline.sources().collect()));
        } else {
            conditions.extend(self.source_in(store)?.map(|source| Condition::InSources(vec![source])));
            if let Some(tag) = self.tag.clone() {
                conditions.push(Condition::InSources(search.sources(Condition::HasTag(tag))?));
            }
        }
        if let Some(host) = &self.host {
            let at_host = Condition::AtHost(urls::typed_host(host).map_err(Error::Invalid)?);
            conditions.push(Condition::AnyOf(vec![Condition::InSources(search.sources(at_host.clone())?), at_host]));
        }
        if let Some(id) = &self.story {
            let no_such_story = || Error::NotFound("there is no such story".into());
            let id = id.parse().map_err(|_| no_such_story())?;
            conditions.push(Condition::Among(
                store.read(|state| state.stories.cloned(&id))?.ok_or_else(no_such_story)?.entries,
            ));
        }
        if let Some(text) = self.search.as_deref().filter(|text| !text.trim().is_empty()) {
            conditions.push(match urls::typed(text) {
                Ok(url) if text.contains("://") => Condition::OfPages(vec![urls::page_key(&url)]),
                _ => Condition::Mentions(text.into()),
            });
        }
        if !self.shows_private() {
            conditions.push(Condition::IsPublic);
        }
        conditions.extend(self.category.clone().map(Condition::InCategory));
        conditions.extend(self.author.clone().map(Condition::By));
        conditions.extend(self.genre.map(Condition::OfGenre));
        conditions.extend(self.since.map(Condition::Since));
        conditions.extend(self.until.map(Condition::Until));
        Ok(conditions)
    }
}
