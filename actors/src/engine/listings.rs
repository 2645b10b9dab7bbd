//! Listing sources, entries and stories.

use std::cmp::Reverse;
use std::sync::Arc;

use kibar_core::model::ids::{EntryId, SourceId, StoryId};
use kibar_core::model::records::{Entry, SourceState, Story, Subscription};
use kibar_core::outcome::lookup;
use kibar_core::sources::source::Source;
use kibar_core::state::Selection;
use kibar_core::{text, urls};
use kibar_store::{Change, SourceScope, Store};

use super::background::in_background;
use super::paging::{page, position};
use super::source_viewer::SourceViewer;
use super::subscriptions::check_ref;
use super::views::{Paged, SourceView};
use crate::error::Result;
use crate::settings::Settings;

/// Which sources to list. All that is given must hold.
#[derive(Default)]
pub struct SourceFilter {
    pub state: Option<SourceState>,
    pub in_trouble: bool,
    pub host: Option<String>,
    pub tag: Option<String>,
    /// Part of the URL or the title.
    pub search: Option<String>,
    /// Only this ref's sources. `tag` and `search` then look at its own tags and titles.
    pub reference: Option<String>,
}

impl SourceFilter {
    /// `host` must be the name of an actor by now, and `search` must be folded.
    fn admits(&self, source: &Source, subscription: Option<&Subscription>) -> bool {
        let given_title = subscription.map_or(&source.label, |subscription| &subscription.title);
        let mentions = |words: &String| {
            let url = source.shown_url();
            source.title.iter().chain(given_title).chain([&url]).any(|name| text::fold(name).contains(words))
        };
        let has_tag = |tag: &String| match subscription {
            Some(subscription) => subscription.tags.contains(tag),
            None => source.all_tags().any(|own| own == tag),
        };
        !source.is_removed
            && self.state.is_none_or(|state| source.state() == state)
            && (!self.in_trouble || source.is_in_trouble())
            && self.host.as_ref().is_none_or(|owner| urls::fits(urls::host_name(&source.url), owner))
            && self.tag.as_ref().is_none_or(has_tag)
            && self.search.as_ref().is_none_or(mentions)
    }

    fn scope(&self) -> SourceScope<'_> {
        match &self.host {
            Some(owner) => SourceScope::Within(owner.trim_start_matches("*.")),
            None if self.in_trouble || self.state.is_some_and(SourceState::is_trouble) => SourceScope::InTrouble,
            None => SourceScope::All,
        }
    }
}

#[derive(Clone)]
pub struct Listings {
    pub(super) store: Arc<dyn Store>,
    pub(super) settings: Arc<Settings>,
    pub(super) viewer: SourceViewer,
}

impl Listings {
    pub async fn sources(
        &self,
        mut filter: SourceFilter,
        after: Option<String>,
        limit: usize,
    ) -> Result<Paged<SourceView>> {
        let first = SourceId { number: position::<SourceId>(after)?.map_or(0, |id| id.number.saturating_add(1)) };
        filter.host = filter.host.map(|host| self.settings.owner_of_typed(&host)).transpose()?;
        filter.search = filter.search.as_deref().map(text::fold);
        check_ref(filter.reference.as_deref())?;
        let viewer = self.viewer.clone();
        in_background(&self.store, move |store| {
            let Some(reference) = filter.reference.as_deref() else {
                return page(store.sources(filter.scope(), first), limit, |source| {
                    let view = filter.admits(&source, None).then(|| viewer.view(&source, None)).transpose()?;
                    Ok(view.map(|view| (source.id.to_string(), view)))
                });
            };
            let ids = store.read(|state| state.sources_of_ref(reference, first, usize::MAX))?;
            page(ids.into_iter().filter_map(|id| store.source(id).transpose()), limit, |source| {
                let view = viewer.view(&source, Some(reference))?;
                Ok(filter.admits(&source, view.subscription.as_ref()).then(|| (source.id.to_string(), view)))
            })
        })
        .await
    }

    /// One source's entries with the newest first, or all entries with the latest change first.
    pub async fn entries(&self, source: Option<String>, after: Option<String>, limit: usize) -> Result<Paged<Entry>> {
        let after = position::<u64>(after)?;
        in_background(&self.store, move |store| match source {
            Some(source) => entries_of(&**store, &source, after, limit),
            None => page(store.changes_before(after.unwrap_or(u64::MAX)), limit, |(seq, change)| match change {
                Change::Entry(entry) => Ok(Some((seq.to_string(), entry.into_record()))),
                _ => Ok(None),
            }),
        })
        .await
    }

    pub(super) async fn count_entries(&self, source: SourceId) -> Result<usize> {
        in_background(&self.store, move |store| Ok(newest_first(&**store, source)?.len())).await
    }

    /// The newest first.
    pub async fn stories(&self, min_sites: usize, after: Option<String>, limit: usize) -> Result<Paged<Story>> {
        let before = position(after)?.unwrap_or(StoryId { number: u64::MAX });
        in_background(&self.store, move |store| {
            page(store.stories_before(before), limit, |story| {
                Ok((story.outlets.len() >= min_sites).then(|| (story.id.to_string(), story.record())))
            })
        })
        .await
    }
}

/// `after` is the number of the last entry on the page before.
fn entries_of(store: &dyn Store, id_or_url: &str, after: Option<u64>, limit: usize) -> Result<Paged<Entry>> {
    let source = store.read(|state| lookup::require(state, id_or_url))??;
    let ids = newest_first(store, source.id)?;
    let start = after.map_or(0, |after| ids.iter().position(|id| id.number == after).map_or(ids.len(), |at| at + 1));
    let wanted = || ids[start..].iter().take(limit + 1);
    let entries = store.read(|state| Vec::from_iter(wanted().filter_map(|id| state.entries.get(id).cloned())))?;
    page(entries.into_iter().map(Ok), limit, |entry| Ok(Some((entry.id.number.to_string(), entry.into_record()))))
}

/// Returns the ids of all of a source's entries, by their dates.
fn newest_first(store: &dyn Store, source: SourceId) -> Result<Vec<EntryId>> {
    Ok(store.read(|state| {
        state.select(Selection::NewestEntries { source, count: usize::MAX });
        let mut known = state.fingerprints_of(source);
        known.sort_by_key(|(id, known)| Reverse((known.date, id.number)));
        known.into_iter().map(|(id, _)| *id).collect()
    })?)
}
