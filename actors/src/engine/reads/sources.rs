//! Listing sources.

use std::collections::BTreeSet;
use std::sync::Arc;

use kibar_core::config::Config;
use kibar_core::model::ids::SourceId;
use kibar_core::model::records::{SourceState, Subscription};
use kibar_core::model::warning::Warning;
use kibar_core::outcome::input::check_ref;
use kibar_core::sources::source::Source;
use kibar_core::time::Time;
use kibar_core::{text, urls};
use kibar_store::{Rows, SourceScope, Store};

use super::Reads;
use super::paging::{page, page_within, position};
use crate::engine::views::{Paged, SourceView};
use crate::error::Result;

/// Which sources to list. All that is given must hold.
#[derive(Default)]
pub struct SourceFilter {
    pub state: Option<SourceState>,
    /// Takes in those with a warning, or on a paused host.
    pub in_trouble: bool,
    pub warning: Option<Warning>,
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
        let tags = subscription.map_or(&source.choices.tags, |subscription| &subscription.tags);
        !source.is_removed
            && self.state.is_none_or(|state| source.state() == state)
            && (!self.in_trouble || source.is_in_trouble() || on_paused_hosts.contains(&source.id))
            && self.warning.is_none_or(|warning| source.warnings.has(warning))
            && self.host.as_ref().is_none_or(|owner| urls::fits(urls::host_name(&source.url), owner))
            && self.tag.as_ref().is_none_or(|tag| text::has_tag(tags, tag))
            && self.search.as_ref().is_none_or(mentions)
    }

    fn scope(&self) -> SourceScope<'_> {
        match &self.host {
            Some(owner) => SourceScope::Within(urls::without_wildcard(owner)),
            None if self.in_trouble || self.warning.is_some() || self.state.is_some_and(SourceState::is_trouble) => {
                SourceScope::InTrouble
            }
            None => SourceScope::All,
        }
    }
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
            .list(move |store, asker| {
                let paused = if filter.in_trouble {
                    sources_on_paused_hosts(&**store, &config, now, first)?
                } else {
                    BTreeSet::new()
                };
                let Some(reference) = filter.reference.as_deref() else {
                    let sources = with_sources(store, store.sources(filter.scope(), first), paused.clone())
                        .take_while(|_| asker.is_waiting());
                    let most = filter.most_scanned.unwrap_or(usize::MAX);
                    return page_within(sources, limit, most, |source| {
                        let view =
                            if filter.admits(&source, None, &paused) { Some(this.view(&source, None)?) } else { None };
                        Ok((source.id.to_string(), view))
                    });
                };
                let ids = store.read(|state| state.sources_of_ref(reference, first, usize::MAX))?;
                page(ids.into_iter().filter_map(|id| store.source(id).transpose()), limit, |source| {
                    let view = this.view(&source, Some(reference))?;
                    if !filter.admits(&source, view.subscription.as_ref(), &paused) {
                        return Ok(None);
                    }
                    Ok(Some((source.id.to_string(), view)))
                })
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
