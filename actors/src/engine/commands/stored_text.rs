//! Whether the store still holds articles' text after `store_content` was switched off. The bot page must say so.

use kibar_core::outcome::run;
use kibar_core::time::{HOUR, Time};
use kibar_store::Change;

use super::Commands;
use crate::error::Result;

impl Commands {
    /// Anyone may ask for the bot page, so the entries are scanned once an hour at most.
    pub async fn text_remains(&self) -> Result<bool> {
        if self.node.config().policy.store_content {
            return Ok(true);
        }
        let mut seen_at = self.text_seen_at.lock().await;
        if self.node.store.read(|state| state.run.value())?.is_free_of_text {
            return Ok(false);
        }
        if self.node.clock.now().since(*seen_at) < HOUR {
            return Ok(true);
        }
        // A scan that is given up must not be begun again at once.
        *seen_at = self.node.clock.now();
        let remains = self.node.in_background(|store| {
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
