//! `kibar refresh`: a poll that goes ahead of its host's queue.

use std::time::Duration;

use kibar_core::model::fault::Fault;
use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Denial, Wait};
use kibar_core::outcome::commands;
use tokio::sync::oneshot;

use super::{Commands, until};
use crate::engine::views::{Refreshed, SourceView};
use crate::error::{Error, Result};

/// The longest that `--wait` waits for the host to allow the request.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
/// The host may have passed to a command, which does not look in the store for what is due.
const HURRY_AGAIN_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
pub struct RefreshOptions {
    /// Fetch without validators, and read every item anew.
    pub is_full: bool,
    /// Answer only when the poll is stored.
    pub waits: bool,
}

impl Commands {
    /// A URL means an article only if no source has it.
    pub async fn refresh_source_or_entry(&self, id_or_url: String, options: RefreshOptions) -> Result<Refreshed> {
        let is_entry = id_or_url.trim().parse::<EntryId>().is_ok()
            || matches!(self.reads.source_at(&id_or_url), Err(Error::NotFound(_)))
                && self.reads.entry_at(&id_or_url, None).await.is_ok();
        if is_entry {
            return Ok(Refreshed::Entry(Box::new(self.refresh_entry(&id_or_url).await?)));
        }
        Ok(Refreshed::Source(Box::new(self.refresh(id_or_url, options).await?)))
    }

    pub async fn refresh(&self, id_or_url: String, options: RefreshOptions) -> Result<SourceView> {
        let id = self
            .writer
            .write(move |state, context| commands::refresh(state, context, &id_or_url, options.is_full))
            .await?;
        if self.node.settings.mode != Mode::Command || self.node.leases.roster().crawling().next().is_some() {
            self.hurry(id).await?;
        }
        if options.waits {
            self.poll(id).await?;
        }
        self.writer.sync().await?;
        self.reads.view_by_id(id, None)
    }

    async fn poll(&self, id: SourceId) -> Result<()> {
        // A poll that was under way before `--full` or an edit does not count, so a second one may be needed.
        for _ in 0..2 {
            self.refuse_long_wait(id, LONGEST_WAIT)?;
            let ended = self.hurry(id).await?;
            self.await_answer(self.await_end(id, ended), LONGEST_WAIT).await?;
            if !self.is_waiting(id)? {
                return Ok(());
            }
        }
        self.refuse_long_wait(id, Duration::ZERO)
    }

    async fn await_end(&self, id: SourceId, ended: oneshot::Receiver<()>) -> Result<()> {
        if !self.node.config().is_clustered() {
            return Ok(ended.await?);
        }
        // The poll may be at another node, or go on to one by a redirect.
        let has_ended = || {
            self.refuse_long_wait(id, LONGEST_WAIT)?;
            Ok(!self.is_waiting(id)? || !self.reads.why(&id.to_string())?.allowed)
        };
        loop {
            if let Ok(ended) = tokio::time::timeout(HURRY_AGAIN_AFTER, until(has_ended)).await {
                return ended;
            }
            self.hurry(id).await?;
        }
    }

    fn is_waiting(&self, id: SourceId) -> Result<bool> {
        Ok(self.node.store.source(id)?.is_some_and(|source| source.schedule.is_hurried))
    }

    fn refuse_long_wait(&self, id: SourceId, longest: Duration) -> Result<()> {
        let why = self.reads.why(&id.to_string())?;
        let is_waiting = self.is_waiting(id)?;
        let latest = self.node.clock.now() + longest;
        match why.next_at.filter(|at| is_waiting && why.allowed && *at > latest) {
            Some(at) => Err(Fault::from(Denial::from(Wait::new(at, why.rule))).into()),
            None => Ok(()),
        }
    }
}
