//! The handle for all that changes the store or sends a request.

mod articles;
mod callbacks;
mod discovery;
mod hosts;
mod inquiries;
mod publishers;
mod refresh;
mod requester;
mod stored_text;
mod stories;
mod subscriptions;
mod takedowns;

pub use refresh::RefreshOptions;

use std::sync::Arc;
use std::time::Duration;

use kibar_core::cluster::message::NodeMessage;
use kibar_core::time::Time;
use tokio::sync::Mutex;

use super::reads::Reads;
use crate::crawl::Crawl;
use crate::crawl::writer::Writer;
use crate::engine::views::Compacted;
use crate::error::{Error, Result};
use crate::node::Node;

const ASK_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Commands {
    node: Arc<Node>,
    reads: Reads,
    writer: Writer,
    crawl: Arc<Crawl>,
    /// When an article's text was last seen in the store.
    text_seen_at: Arc<Mutex<Time>>,
}

impl Commands {
    pub(super) fn new(node: Arc<Node>, crawl: Arc<Crawl>) -> Self {
        Self {
            reads: Reads { node: node.clone() },
            writer: crawl.writer.clone(),
            node,
            crawl,
            text_seen_at: Arc::default(),
        }
    }

    /// Rewrites the store, so that what was deleted takes no space and leaves no trace. Cursors stay valid.
    pub async fn compact(&self) -> Result<Compacted> {
        let store = &self.node.store;
        let config = self.node.config();
        // The data takes about half of sled's files at most, and a full disk would end the crawl.
        let needed = store.bytes_used() / 2 + config.storage.min_free.0;
        if !config.is_clustered() && store.bytes_free() < needed {
            let megabytes = needed / 1_000_000;
            return Err(Error::Refused(format!(
                "the copy needs {megabytes} MB of free disk, counting storage.min_free"
            )));
        }
        self.writer.sync().await?;
        self.node.leases.send_to_others(|| NodeMessage::EraseIndex)?;
        let index = self.node.index.clone();
        self.node
            .in_background(move |store| {
                index.erase()?;
                let bytes_before = store.bytes_used();
                store.compact()?;
                Ok(Compacted { bytes_before, bytes_after: store.bytes_used() })
            })
            .await
    }
}

/// Waits for what another node does, by asking the store again and again.
async fn until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    while !is_done()? {
        tokio::time::sleep(ASK_EVERY).await;
    }
    Ok(())
}
