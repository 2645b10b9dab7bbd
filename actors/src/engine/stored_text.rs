//! Whether the store still holds articles' text after `store_content` was switched off. The bot page must say so.

use std::sync::Arc;

use kibar_core::outcome::run;
use kibar_core::time::{HOUR, Time};
use kibar_store::{Change, Store};
use tokio::sync::Mutex;

use super::background::in_background;
use crate::clock::Clock;
use crate::crawl::writer::Writer;
use crate::error::Result;
use crate::settings::LiveSettings;

#[derive(Clone)]
pub struct StoredText {
    pub(super) store: Arc<dyn Store>,
    pub(super) writer: Writer,
    pub(super) settings: LiveSettings,
    pub(super) clock: Clock,
    /// When some was last seen. Anyone may ask for the bot page, so the entries are scanned once an hour at most.
    pub(super) seen_at: Arc<Mutex<Time>>,
}

impl StoredText {
    pub async fn remains(&self) -> Result<bool> {
        if self.settings.config().policy.store_content {
            return Ok(true);
        }
        let mut seen_at = self.seen_at.lock().await;
        if self.store.read(|state| state.run.get(&()).is_some_and(|run| run.is_free_of_text))? {
            return Ok(false);
        }
        if self.clock.now().since(*seen_at) < HOUR {
            return Ok(true);
        }
        // A scan that is given up must not be begun again at once.
        *seen_at = self.clock.now();
        let remains = in_background(&self.store, |store| {
            for change in store.changes_after(0) {
                if matches!(change?, (_, Change::Entry(entry)) if entry.has_full_text()) {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        if remains.await? {
            return Ok(true);
        }
        self.writer.apply(run::note_free_of_text).await?;
        *seen_at = Time::default();
        Ok(false)
    }
}
