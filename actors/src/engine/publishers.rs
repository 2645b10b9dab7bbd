//! Applying what publishers ask for.

use std::collections::HashSet;
use std::sync::Arc;

use kibar_core::model::ids::SourceId;
use kibar_core::model::rule::Rule;
use kibar_core::outcome::{lookup, publishers, remove_if_unwanted};
use kibar_core::politeness::publisher::PublisherRequest;
use kibar_core::sources::source::Source;
use kibar_core::urls;
use kibar_store::{SourceScope, Store};

use super::background::in_background;
use super::source_viewer::SourceViewer;
use super::takedowns::{Takedowns, typed_note};
use super::views::{PublisherView, SourceView};
use crate::crawl::writer::{SOURCES_PER_COMMIT, Writer};
use crate::error::{Error, Result};

/// A request is stored first, and hosts keep to it from that moment, however long the sources take to follow.
#[derive(Clone)]
pub struct Publishers {
    pub(super) store: Arc<dyn Store>,
    pub(super) writer: Writer,
    pub(super) viewer: SourceViewer,
    pub(super) takedowns: Takedowns,
}

fn typed_site(site: &str) -> Result<String> {
    Ok(urls::typed_host(site).map_err(Error::Invalid)?.trim_start_matches("*.").to_owned())
}

fn belongs_to(source: &Source, site: &str) -> bool {
    source.suppliers().any(|host| urls::is_within(host, site)) || source.preferred_by.as_deref() == Some(site)
}

impl Publishers {
    pub fn list(&self) -> Result<Vec<PublisherView>> {
        self.store.catch_up()?;
        let publishers = self.store.publishers();
        let mut withdrawals: Vec<_> = publishers.withdrawals.all().map(PublisherView::of_withdrawal).collect();
        withdrawals.sort_by_key(|withdrawal| withdrawal.at);
        Ok(publishers.all().map(|(site, request)| PublisherView::of(site, request)).chain(withdrawals).collect())
    }

    /// Applies a request, and with `purge` withdraws the site's entries. Returns the site's sources.
    pub async fn apply(
        &self,
        site: &str,
        request: PublisherRequest,
        note: Option<String>,
        purge: bool,
    ) -> Result<Vec<SourceView>> {
        if purge {
            self.refuse_article(site)?;
        }
        let site = typed_site(site)?;
        let note = typed_note(note);
        let request_name = request.name();
        let host = site.clone();
        let recorded = self.writer.write(move |state, context| {
            publishers::record_request(state, context, &host, &request, note.clone(), purge)
        });
        let preferred = recorded.await?;
        log::info!(host = site.as_str(), rule:% = Rule::Publisher, request = request_name; "publisher's request applied");
        let affected =
            self.update_sources(move |source| Some(source.id) == preferred || belongs_to(source, &site), purge).await?;
        if purge {
            self.purge(affected.iter().map(|source| source.record.id).collect()).await?;
        }
        self.writer.sync().await?;
        Ok(affected)
    }

    /// Withdraws the entries of these sources, and the site's entries in others. Readers keep starred entries, so
    /// those that have expired are withdrawn too.
    async fn purge(&self, sources: HashSet<SourceId>) -> Result<()> {
        for &id in &sources {
            while !self.writer.apply(move |state, context| publishers::continue_purge(state, context, id)).await? {}
        }
        self.takedowns.enforce(sources).await.map(drop)
    }

    /// A purge cannot be undone, so a URL that may mean one article must not start it.
    fn refuse_article(&self, typed: &str) -> Result<()> {
        let has_path = urls::typed(typed).is_ok_and(|url| !urls::is_home_page(&url));
        if has_path && self.store.read(|state| lookup::find(state, typed))??.is_none() {
            let site = typed_site(typed)?;
            return Err(Error::Invalid(format!(
                "this would delete all of {site}; withdraw the one article instead, or name the site alone"
            )));
        }
        Ok(())
    }

    /// Clears a site's requests. Returns its sources, and those that were stopped at a redirect to it.
    pub async fn clear(&self, site: &str, note: Option<String>) -> Result<Vec<SourceView>> {
        let site = typed_site(site)?;
        let host = site.clone();
        self.writer.write(move |state, _| publishers::clear_requests(state, &host)).await?;
        log::info!(host = site.as_str(), rule:% = Rule::Publisher, note = typed_note(note); "publisher's requests cleared");
        let is_affected = move |source: &Source| {
            let names_site = || source.error().is_some_and(|error| error.split(' ').any(|word| word == site));
            belongs_to(source, &site) || source.is_blocked_at_a_redirect() && names_site()
        };
        let affected = self.update_sources(is_affected, false).await?;
        // A source may have stayed only because its publisher preferred it.
        for ids in Vec::from_iter(affected.iter().map(|source| source.record.id)).chunks(SOURCES_PER_COMMIT) {
            let ids = ids.to_vec();
            self.writer
                .apply(move |state, context| ids.iter().for_each(|id| remove_if_unwanted(state, context, *id)))
                .await?;
        }
        self.writer.sync().await?;
        Ok(affected)
    }

    /// Every source is looked at, because one that is hosted elsewhere may belong to the site.
    async fn update_sources(
        &self,
        is_affected: impl Fn(&Source) -> bool + Send + 'static,
        purge: bool,
    ) -> Result<Vec<SourceView>> {
        let ids = in_background(&self.store, move |store| {
            let mut ids = Vec::new();
            for source in store.sources(SourceScope::All, SourceId::default()) {
                ids.extend(Some(source?).filter(&is_affected).map(|source| source.id));
            }
            Ok(ids)
        });
        let mut affected = Vec::new();
        for ids in ids.await?.chunks(SOURCES_PER_COMMIT).map(<[_]>::to_vec) {
            let sources = self.writer.apply(move |state, context| {
                if purge {
                    ids.iter().for_each(|id| publishers::begin_purge(state, *id));
                }
                Vec::from_iter(ids.iter().filter_map(|id| publishers::apply_to_source(state, context, *id)))
            });
            for source in sources.await? {
                affected.push(self.viewer.view(&source, None)?);
            }
        }
        Ok(affected)
    }
}
