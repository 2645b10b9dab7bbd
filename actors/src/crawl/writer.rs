//! Changing the store from outside the crawl.

use actix::Recipient;
use kibar_core::outcome::Context;
use kibar_core::outcome::rejection::Rejection;
use kibar_core::state::State;
use tokio::sync::oneshot;

use super::storage::Write;
use crate::error::Result;
use crate::share::Share;

/// Sources that a command changes in one commit, so that fetch results get their turn in between.
pub const SOURCES_PER_COMMIT: usize = 512;

#[derive(Clone)]
pub struct Writer {
    pub storage: Recipient<Write>,
    pub share: Share,
}

impl Writer {
    /// Commits one outcome on the storage actor's thread, after all that has reached storage before it.
    pub async fn write<T: Send + 'static>(
        &self,
        outcome: impl FnMut(&mut State, &Context) -> std::result::Result<T, Rejection> + Send + 'static,
    ) -> Result<T> {
        // Storage is waiting for the database then, which a command should not do.
        self.share.outage().map_or(Ok(()), Err)?;
        let (reply, answer) = oneshot::channel();
        self.storage.do_send(Write(Box::new(|storage| {
            let _ = reply.send(storage.write(outcome));
        })));
        answer.await?
    }

    /// As [`Self::write`], for an outcome that cannot be rejected.
    pub async fn apply<T: Send + 'static>(
        &self,
        mut outcome: impl FnMut(&mut State, &Context) -> T + Send + 'static,
    ) -> Result<T> {
        self.write(move |state, context| Ok(outcome(state, context))).await
    }

    /// Brings all that is committed to the disk. A command that has changed something does this before it answers.
    pub async fn sync(&self) -> Result<()> {
        self.apply(|state, _| state.effects.must_sync = true).await
    }
}
