//! Changing the store from outside the crawl.

use actix::Recipient;
use kibar_core::model::ids::SourceId;
use kibar_core::outcome::{Context, Stop};
use kibar_core::state::{Loaded, State, all};
use tokio::sync::oneshot;

use super::storage::Write;
use crate::error::Result;
use crate::leases::Leases;

pub const SOURCES_PER_COMMIT: usize = 512;

#[derive(Clone)]
pub struct Writer {
    pub storage: Recipient<Write>,
    pub leases: Leases,
}

impl Writer {
    /// Commits one outcome on the storage actor's thread, after all that has reached storage before it.
    pub async fn write<T: Send + 'static>(
        &self,
        outcome: impl FnMut(&mut State, &Context) -> Result<T, Stop> + Send + 'static,
    ) -> Result<T> {
        // Storage is waiting for the database then, which a command should not do.
        self.leases.require_no_outage()?;
        let (reply, answer) = oneshot::channel();
        self.storage.do_send(Write(Box::new(|storage| {
            let _ = reply.send(storage.write(outcome));
        })));
        answer.await?
    }

    /// As [`Self::write`], for an outcome that cannot be rejected.
    pub async fn apply<T: Send + 'static>(
        &self,
        mut outcome: impl FnMut(&mut State, &Context) -> Loaded<T> + Send + 'static,
    ) -> Result<T> {
        self.write(move |state, context| Ok(outcome(state, context)?)).await
    }

    /// As [`Self::apply`], for a change that reads nothing.
    pub async fn change(&self, mut change: impl FnMut(&mut State, &Context) + Send + 'static) -> Result<()> {
        self.write(move |state, context| {
            change(state, context);
            Ok(())
        })
        .await
    }

    /// Decides about each of many sources, some in each commit, so that fetch results get their turn in between.
    pub async fn apply_to_each<T: Send + 'static>(
        &self,
        ids: &[SourceId],
        outcome: impl Fn(&mut State, &Context, SourceId) -> Loaded<T> + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        let mut values = Vec::new();
        for part in ids.chunks(SOURCES_PER_COMMIT).map(<[_]>::to_vec) {
            let outcome = outcome.clone();
            let applied = self.apply(move |state, context| {
                state.sources.prefetch(&part)?;
                all(part.iter().map(|id| outcome(state, context, *id)))
            });
            values.extend(applied.await?);
        }
        Ok(values)
    }

    /// Brings all that is committed to the disk. A command that has changed something does this before it answers.
    pub async fn sync(&self) -> Result<()> {
        self.change(|state, _| state.effects.must_sync = true).await
    }
}
