//! Listing sources, entries and stories.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kibar_core::config::Config;
use kibar_core::model::ids::{SourceId, StoryId};
use kibar_core::model::records::{Entry, SourceState, Story, Subscription};
use kibar_core::outcome::input::check_ref;
use kibar_core::sources::source::Source;
use kibar_core::state::rows::StoredStory;
use kibar_core::time::Time;
use kibar_core::{text, urls};
use kibar_store::{Rows, SourceScope, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry_search::{EntrySearch, places_of};
use super::paging::{Greatest, page, page_within, position};
use super::{EntryFilter, Reads};
use crate::engine::views::{Paged, SourceView};
use crate::error::Result;

const AFTER_ALL_STORIES: StoryId = StoryId { number: u64::MAX };

/// Which sources to list. All that is given must hold.
#[derive(Default)]
pub struct SourceFilter {
    pub state: Option<SourceState>,
    /// Takes in those with a warning, or on a paused host.
    pub in_trouble: bool,
    pub host: Option<String>,
    pub tag: Option<String>,
    /// Part of the URL, of the host's name in its own script, or of the title.
    pub search: Option<String>,
    /// Only this ref's sources. `tag` and `search` then look at its own tags and titles.
    pub reference: Option<String>,
    /// Ends the page after this many sources have been looked at, even if it is not full.
    pub most_scanned: Option<usize>,
}

impl SourceFilter {
    /// `host` must be the name of an actor by now, and `search` must be folded.
    fn admits(
        &self,
        source: &Source,
        subscription: Option<&Subscription>,
        on_paused_hosts: &BTreeSet<SourceId>,
    ) -> bool {
        let given_title = subscription.map_or(&source.choices.label, |subscription| &subscription.title);
        let mentions = |words: &String| {
            let url = source.shown_url();
            let host = urls::in_unicode(urls::host_name(&source.url));
            source
                .about
                .title
                .iter()
                .chain(given_title)
                .chain([&url])
                .chain(&host)
                .any(|name| text::fold_accents(name).contains(words))
        };
        let has_tag = |tag: &String| match subscription {
            Some(subscription) => subscription.tags.contains(tag),
            None => source.choices.tags.contains(tag),
        };
        !source.is_removed
            && self.state.is_none_or(|state| source.state() == state)
            && (!self.in_trouble || source.is_in_trouble() || on_paused_hosts.contains(&source.id))
            && self.host.as_ref().is_none_or(|owner| urls::fits(urls::host_name(&source.url), owner))
            && self.tag.as_ref().is_none_or(has_tag)
            && self.search.as_ref().is_none_or(mentions)
    }

    fn scope(&self) -> SourceScope<'_> {
        match &self.host {
            Some(owner) => SourceScope::Within(urls::without_wildcard(owner)),
            None if self.in_trouble || self.state.is_some_and(SourceState::is_trouble) => SourceScope::InTrouble,
            None => SourceScope::All,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StoryOrder {
    #[default]
    Newest,
    /// The most sites first.
    Coverage,
}

#[derive(Clone, Copy, Default)]
pub struct StoryFilter {
    pub min_sites: usize,
    /// How lately it must have changed.
    pub within: Option<Duration>,
    pub order: StoryOrder,
}

impl Reads {
    pub async fn sources(
        &self,
        mut filter: SourceFilter,
        after: Option<String>,
        limit: usize,
    ) -> Result<Paged<SourceView>> {
        let first = SourceId { number: position::<SourceId>(after)?.map_or(0, |id| id.number.saturating_add(1)) };
        filter.host = filter.host.map(|host| self.node.settings.get().owner_of_typed(&host)).transpose()?;
        filter.search = filter.search.as_deref().map(text::fold_accents);
        check_ref(filter.reference.as_deref())?;
        let this = self.clone();
        let config = self.node.config();
        let now = self.node.clock.now();
        self.node
            .in_background(move |store| {
                let paused = if filter.in_trouble {
                    sources_on_paused_hosts(&**store, &config, now, first)?
                } else {
                    BTreeSet::new()
                };
                let Some(reference) = filter.reference.as_deref() else {
                    let sources = with_sources(store, store.sources(filter.scope(), first), paused.clone());
                    let most = filter.most_scanned.unwrap_or(usize::MAX);
                    return page_within(sources, limit, most, |source| {
                        let view =
                            filter.admits(&source, None, &paused).then(|| this.view(&source, None)).transpose()?;
                        Ok((source.id.to_string(), view))
                    });
                };
                let ids = store.read(|state| state.sources_of_ref(reference, first, usize::MAX))?;
                page(ids.into_iter().filter_map(|id| store.source(id).transpose()), limit, |source| {
                    let view = this.view(&source, Some(reference))?;
                    Ok(filter
                        .admits(&source, view.subscription.as_ref(), &paused)
                        .then(|| (source.id.to_string(), view)))
                })
            })
            .await
    }

    pub async fn entries(&self, filter: EntryFilter, after: Option<String>, limit: usize) -> Result<Paged<Entry>> {
        let after = position(after)?;
        let wall = self.node.clock.wall();
        self.node.in_background(move |store| EntrySearch::new(&**store, filter, wall)?.page(after, limit)).await
    }

    pub(in crate::engine) async fn count_entries(&self, source: SourceId) -> Result<usize> {
        self.node.in_background(move |store| Ok(places_of(&**store, source)?.len())).await
    }

    pub async fn stories(&self, filter: StoryFilter, after: Option<String>, limit: usize) -> Result<Paged<Story>> {
        let oldest = filter.within.map(|within| self.node.clock.wall() - within);
        let admits = move |story: &StoredStory| {
            story.outlets.len() >= filter.min_sites && oldest.is_none_or(|oldest| story.updated >= oldest)
        };
        self.node
            .in_background(move |store| match filter.order {
                StoryOrder::Newest => {
                    page(store.stories_before(position(after)?.unwrap_or(AFTER_ALL_STORIES)), limit, |story| {
                        Ok(admits(&story).then(|| (story.id.to_string(), story.record())))
                    })
                }
                StoryOrder::Coverage => stories_by_coverage(&**store, admits, position(after)?, limit),
            })
            .await
    }
}

/// Those from `first` on that would be polled but for the pause.
fn sources_on_paused_hosts(
    store: &dyn Store,
    config: &Config,
    now: Time,
    first: SourceId,
) -> Result<BTreeSet<SourceId>> {
    let mut ids = BTreeSet::new();
    for host in store.hosts("", Some(now)) {
        let (name, state) = host?;
        if state.backoff.pause().until <= now {
            continue;
        }
        // After a change of `shared`, the pause holds for the actors that now own the stored name's hosts.
        let site = urls::without_wildcard(&name);
        let owner = config.owner(site);
        let is_paused = |host: &str| urls::fits(host, &name) || config.owner(host) == owner;
        for source in store.sources(SourceScope::Within(urls::without_wildcard(&owner)), first) {
            let source = source?;
            if source.stopped().is_none() && is_paused(urls::host_name(&source.url)) {
                ids.insert(source.id);
            }
        }
    }
    Ok(ids)
}

/// Adds the sources with these ids to a listing, each in its place.
fn with_sources(
    store: &Arc<dyn Store>,
    listing: Rows<Source>,
    mut ids: BTreeSet<SourceId>,
) -> impl Iterator<Item = kibar_store::Result<Source>> {
    let mut listing = listing.peekable();
    let next = move || {
        let listed = listing.peek().map(|row| row.as_ref().map_or(SourceId::default(), |source| source.id));
        if ids.first().is_some_and(|id| listed.is_none_or(|listed| *id < listed)) {
            return Some(store.source(ids.pop_first()?));
        }
        ids.remove(&listed?);
        Some(listing.next()?.map(Some))
    };
    std::iter::from_fn(next).filter_map(kibar_store::Result::transpose)
}

/// A story's rank has its count of sites above its number, so that of two with equal coverage the newer comes first.
fn stories_by_coverage(
    store: &dyn Store,
    admits: impl Fn(&StoredStory) -> bool,
    after: Option<u128>,
    limit: usize,
) -> Result<Paged<Story>> {
    let mut greatest = Greatest::new(limit + 1);
    for story in store.stories_before(AFTER_ALL_STORIES) {
        let story = story?;
        let rank = (story.outlets.len() as u128) << 64 | u128::from(story.id.number);
        if admits(&story) && after.is_none_or(|after| rank < after) {
            greatest.insert(rank, story);
        }
    }
    page(greatest.into_sorted().into_iter().map(Ok), limit, |(rank, story)| {
        Ok(Some((rank.to_string(), story.record())))
    })
}
