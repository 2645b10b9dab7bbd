//! The change stream.

use std::sync::Arc;

use kibar_core::model::ids::Cursor;
use kibar_store::{Export, Store, Summary};

use super::background::in_background;
use crate::error::Result;
use crate::shutdown::Shutdown;

#[derive(Clone)]
pub struct Exports {
    pub(super) store: Arc<dyn Store>,
    pub(super) shutdown: Shutdown,
}

impl Exports {
    /// The records changed after `since`. Reading them blocks on the disk.
    pub async fn export(&self, since: Option<Cursor>, limit: Option<usize>) -> Result<Export> {
        in_background(&self.store, move |store| Ok(Export::new(store.clone(), since, limit)?)).await
    }

    /// Waits until there is a change after `since`, or the node stops.
    pub async fn changed(&self, since: Option<Cursor>) {
        let mut summary = self.store.watch();
        // A cursor that is not valid here is not waited on, so that its error comes at once.
        let has_news = |summary: &Summary| match since {
            Some(since) => since.epoch != summary.epoch || since.seq != summary.seq,
            None => summary.seq > 0,
        };
        tokio::select! {
            _ = summary.wait_for(has_news) => {}
            () = self.shutdown.requested() => {}
        }
    }
}
