//! The handle for all that changes nothing and sends nothing. The crawl goes on meanwhile.

mod concerns;
mod entries;
mod entry_filter;
mod hosts;
mod paging;
mod records;
mod searching;
mod sources;
mod status;
mod stories;
mod why;

use std::fs::File;
use std::sync::Arc;

use kibar_core::model::ids::Cursor;
use kibar_store::{Export, Summary};

use crate::engine::views::PublisherView;
use crate::error::{Error, Result};
use crate::node::Node;

pub use entry_filter::{EntryFilter, EntryOrder, PrivateEntries};
pub use hosts::HostFilter;
pub use sources::SourceFilter;
pub use stories::{StoryFilter, StoryOrder};

#[derive(Clone)]
pub struct Reads {
    pub(super) node: Arc<Node>,
}

impl Reads {
    /// The records changed after `since`. Reading them blocks on the disk.
    pub async fn export(&self, since: Option<Cursor>, limit: Option<usize>) -> Result<Export> {
        self.node.in_background(move |store| Ok(Export::new(store.clone(), since, limit)?)).await
    }

    /// The place after all that has been committed.
    pub fn last_cursor(&self) -> Result<Cursor> {
        self.node.store.catch_up()?;
        Ok(self.node.store.summary().last_cursor())
    }

    /// Waits until there is a change after `since`, or the node stops.
    pub async fn changed(&self, since: Option<Cursor>) {
        let mut summary = self.node.store.watch();
        // A cursor that is not valid here is not waited on, so that its error comes at once.
        let has_news = |summary: &Summary| match since {
            Some(since) => since.epoch != summary.epoch || since.seq != summary.seq,
            None => summary.seq > 0,
        };
        tokio::select! {
            _ = summary.wait_for(has_news) => {}
            () = self.node.shutdown.requested() => {}
        }
    }

    /// What publishers have asked for, with the withdrawals last.
    pub fn publishers(&self) -> Result<Vec<PublisherView>> {
        self.node.store.catch_up()?;
        let publishers = self.node.store.publishers();
        let mut withdrawals: Vec<_> = publishers.withdrawals.all().map(PublisherView::of_withdrawal).collect();
        withdrawals.sort_by_key(|withdrawal| withdrawal.at);
        Ok(publishers.all().map(|(site, request)| PublisherView::of(site, request)).chain(withdrawals).collect())
    }

    pub async fn backup(&self, mut file: File) -> Result<()> {
        self.node
            .in_background(move |store| match store.backup(&mut file) {
                // A full disk under the backup is no failure of the store.
                Err(kibar_store::Error::Failed(cause)) => {
                    Err(Error::Refused(format!("the backup could not be written: {cause}")))
                }
                written => Ok(written?),
            })
            .await
    }

    /// Returns what is wrong with the store, if anything.
    pub async fn verify(&self) -> Result<Vec<String>> {
        self.node
            .in_background(|store| match store.verify().map_err(Error::from) {
                Err(error @ Error::Store(_)) => Ok(vec![error.to_string()]),
                verified => verified,
            })
            .await
    }
}
