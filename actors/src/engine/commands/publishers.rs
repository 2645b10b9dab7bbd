//! Applying what publishers ask for.

use std::collections::HashSet;

use kibar_core::model::ids::SourceId;
use kibar_core::model::rule::Rule;
use kibar_core::model::whereabouts::{Area, Lead};
use kibar_core::outcome::input::{typed_note, typed_site};
use kibar_core::outcome::{Context, lookup, publishers, remove_if_unwanted};
use kibar_core::politeness::publisher::{PublisherRequest, RequestKind};
use kibar_core::sources::source::Source;
use kibar_core::state::State;
use kibar_core::urls;
use kibar_store::SourceScope;

use super::Commands;
use crate::engine::views::SourceView;
use crate::error::{Error, Result};

impl Commands {
    /// Applies a request, and with `purge` withdraws the site's entries. Returns the site's sources.
    ///
    /// The request is stored first, and hosts keep to it from that moment, however long the sources take to follow.
    pub async fn apply_request(
        &self,
        site: &str,
        request: PublisherRequest,
        note: Option<String>,
        purge: bool,
    ) -> Result<Vec<SourceView>> {
        let site = self.check_request(site, &request, purge).await?;
        let note = typed_note(note);
        let kind = request.kind();
        let host = site.clone();
        let recorded = self.writer.write(move |state, context| {
            publishers::record_request(state, context, &host, &request, note.clone(), purge)
        });
        let preferred = recorded.await?;
        log::info!(host = site.as_str(), rule:% = Rule::Publisher, request:% = kind; "publisher's request applied");
        if kind == RequestKind::NoBriefs {
            self.review_briefs().await?;
        }
        let affected = if purge {
            self.purge(site).await?
        } else {
            self.update_sources(move |source| Some(source.id) == preferred || source.belongs_to(&site), false).await?
        };
        self.writer.sync().await?;
        Ok(affected)
    }

    /// Refuses a request that would not do what is meant, and otherwise returns the name of its site.
    pub async fn check_request(&self, site: &str, request: &PublisherRequest, purge: bool) -> Result<String> {
        if purge {
            self.refuse_article(site)?;
        }
        let site = typed_site(site)?;
        if purge && !urls::is_one_site(&site) {
            return Err(Error::Invalid(format!("{site} is an ending that many sites share; name one site")));
        }
        if let PublisherRequest::Prefer { url } = request {
            self.require_working_source(url.as_str()).await?;
        }
        Ok(site)
    }

    /// All of a site's other sources will be held in its favour.
    async fn require_working_source(&self, url: &str) -> Result<()> {
        let known = self.node.store.try_read(|state| lookup::find(state, url))??;
        if known.is_some_and(|source| source.health.has_succeeded && source.health.failures == 0) {
            return Ok(());
        }
        match self.check(url, None).await?.error {
            Some(error) => Err(Error::Refused(format!("{url} cannot be the site's only source: {error}"))),
            None => Ok(()),
        }
    }

    /// How many sources a request of this site would touch.
    pub async fn count_sources_of(&self, site: String) -> Result<usize> {
        Ok(self.sources_where(move |source| source.belongs_to(&site)).await?.len())
    }

    /// Withdraws the entries of a site's sources, and its entries in others, and returns those sources. Readers keep
    /// starred entries, so those that have expired are withdrawn too.
    pub(super) async fn purge(&self, site: String) -> Result<Vec<SourceView>> {
        let name = site.clone();
        let affected = self.update_sources(move |source| source.belongs_to(&name), true).await?;
        let sources = HashSet::from_iter(affected.iter().map(|source| source.record.id));
        for &id in &sources {
            while !self.writer.apply(move |state, context| publishers::continue_purge(state, context, id)).await? {}
        }
        let areas = sources.iter().map(|id| Area::of_source(*id)).chain([Area::of_site(&site)]);
        self.withdraw_along(areas.map(Lead::All).collect(), sources).await?;
        self.writer.change(move |state, _| publishers::end_purging(state, &site)).await?;
        Ok(affected)
    }

    /// A purge cannot be undone, so a URL that may mean one article must not start it.
    fn refuse_article(&self, typed: &str) -> Result<()> {
        let has_path = urls::typed(typed).is_ok_and(|url| !urls::is_home_page(&url));
        if has_path && self.node.store.try_read(|state| lookup::find(state, typed))??.is_none() {
            let site = typed_site(typed)?;
            return Err(Error::Invalid(format!(
                "this would delete all of {site}; withdraw the one article instead, or name the site alone"
            )));
        }
        Ok(())
    }

    /// Clears a site's requests, or that of one kind. Returns its sources, and those that were stopped at a redirect to it.
    pub async fn clear_requests(
        &self,
        site: &str,
        only: Option<RequestKind>,
        note: Option<String>,
    ) -> Result<Vec<SourceView>> {
        let site = typed_site(site)?;
        let host = site.clone();
        self.writer.write(move |state, _| publishers::clear_requests(state, &host, only)).await?;
        log::info!(host = site.as_str(), rule:% = Rule::Publisher, note = typed_note(note); "publisher's requests cleared");
        let is_affected = move |source: &Source| source.belongs_to(&site) || source.is_blocked_at_a_redirect_to(&site);
        let affected = self.update_sources(is_affected, false).await?;
        // A source may have stayed only because its publisher preferred it.
        let ids = Vec::from_iter(affected.iter().map(|source| source.record.id));
        self.writer.apply_to_each(&ids, remove_if_unwanted).await?;
        self.writer.sync().await?;
        Ok(affected)
    }

    /// Every source is looked at, because one that is hosted elsewhere may belong to the site.
    async fn sources_where(&self, is_affected: impl Fn(&Source) -> bool + Send + 'static) -> Result<Vec<SourceId>> {
        self.node
            .in_background(move |store| {
                let mut ids = Vec::new();
                for source in store.sources(SourceScope::All, SourceId::default()) {
                    let source = source?;
                    if is_affected(&source) {
                        ids.push(source.id);
                    }
                }
                Ok(ids)
            })
            .await
    }

    async fn update_sources(
        &self,
        is_affected: impl Fn(&Source) -> bool + Send + 'static,
        purge: bool,
    ) -> Result<Vec<SourceView>> {
        let ids = self.sources_where(is_affected).await?;
        let update = move |state: &mut State, context: &Context, id| {
            if purge {
                publishers::begin_purge(state, id)?;
            }
            publishers::apply_to_source(state, context, id)
        };
        let updated = self.writer.apply_to_each(&ids, update).await?;
        updated.iter().flatten().map(|source| self.reads.view(source, None)).collect()
    }
}
