//! Applying what publishers ask for.

use kibar_core::model::ids::SourceId;
use kibar_core::model::rule::Rule;
use kibar_core::parse::list::Listed;
use kibar_core::politeness::publisher::{PublisherRequest, StandingRequest};
use kibar_core::sources::source::Source;
use kibar_core::{limits, text, urls};

use super::handle::Engine;
use super::lookup::public_url;
use super::views::{PublisherView, SourceView};
use crate::error::{Error, Result};
use crate::messages::Followup;
use crate::node::Node;
use crate::storage::{SOURCES_PER_BATCH, Txn};
use crate::store::keys;

impl Engine {
    /// Applies a publisher's request, or with `None` clears the site's. Returns the site's sources.
    pub async fn publisher(
        &self,
        site: &str,
        wish: Option<PublisherRequest>,
        note: Option<String>,
        purge: bool,
    ) -> Result<Vec<SourceView>> {
        let site = urls::typed_host(site).map_err(Error::Invalid)?.trim_start_matches("*.").to_owned();
        let (name, note) = (site.clone(), note.and_then(|note| text::line(&note, limits::SUMMARY_CHARS)));
        let is_clearing = wish.is_none();
        // The request is stored first: hosts heed it from this moment, however long the sources take to follow.
        let preferred = self.writer.write(move |txn| record(txn, &name, wish, note)).await?;
        let is_of_site = move |source: &Source| {
            let was_redirected_here = is_clearing
                && source.is_blocked_at_a_redirect()
                && source.error().is_some_and(|error| error.contains(&site));
            was_redirected_here
                || Some(source.id) == preferred
                || source.homes().any(|host| urls::is_within(host, &site))
        };
        let (ids, mut affected) = (self.read(|node| select(node, is_of_site)).await?, Vec::new());
        for chunk in ids.chunks(if purge { 1 } else { SOURCES_PER_BATCH }) {
            let chunk = chunk.to_vec();
            let batch = self.writer.write(move |txn| {
                let publishers = txn.node.store.publishers();
                let sources =
                    chunk.into_iter().filter_map(|id| txn.apply_publisher_requests(id, &publishers, purge).transpose());
                sources.map(|source| Ok(SourceView::of(&source?, &publishers))).collect::<Result<Vec<_>>>()
            });
            affected.extend(batch.await?);
        }
        Ok(affected)
    }

    pub fn publishers(&self) -> Vec<PublisherView> {
        self.node.store.publishers().all().map(|(site, request)| PublisherView::of(site, request)).collect()
    }
}

/// Changes a site's standing requests. Returns the source that it prefers, if that is its wish.
fn record(txn: &mut Txn, host: &str, wish: Option<PublisherRequest>, note: Option<String>) -> Result<Option<SourceId>> {
    let (mut publishers, mut preferred) = ((*txn.node.store.publishers()).clone(), None);
    match wish {
        Some(wish) => {
            if let PublisherRequest::Prefer { url } = &wish {
                preferred = Some(txn.subscribe(public_url(url.as_str())?, None, &Listed::default(), "")?.source.id);
            }
            let request = StandingRequest { request: wish, at: txn.wall, note };
            log::info!(host, rule:% = Rule::Publisher, request = PublisherView::of(host, &request).request; "publisher's request applied");
            publishers.set(host, request);
        }
        None if publishers.clear(host) => {
            log::info!(host, rule:% = Rule::Publisher, note; "publisher's requests cleared")
        }
        None => {
            return Err(Error::NotFound(format!(
                "the publisher of {host} has asked for nothing; see `kibar publisher list`"
            )));
        }
    }
    txn.must_flush = true;
    txn.followups.push(Followup::TellAll);
    txn.put_publishers(publishers).map(|()| preferred)
}

/// Every source is looked at, because one that is hosted elsewhere may belong to the site.
fn select(node: &Node, belongs: impl Fn(&Source) -> bool) -> Result<Vec<SourceId>> {
    let sources = node.store.scan(&keys::sources());
    sources.filter_map(|source| source.map(|(_, source)| belongs(&source).then_some(source.id)).transpose()).collect()
}
