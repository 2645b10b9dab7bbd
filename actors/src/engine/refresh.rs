//! `kibar refresh`: a poll that goes ahead of its host's queue.

use std::sync::Arc;
use std::time::Duration;

use kibar_core::model::fault::Fault;
use kibar_core::model::ids::SourceId;
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::{Denial, Wait};
use kibar_core::outcome::commands;
use kibar_store::Store;
use tokio::sync::oneshot;

use super::background::until;
use super::requester::Requester;
use super::source_viewer::SourceViewer;
use super::views::SourceView;
use super::why::Explainer;
use crate::error::Result;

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

#[derive(Clone)]
pub struct Refresher {
    pub(super) store: Arc<dyn Store>,
    pub(super) requester: Requester,
    pub(super) explainer: Explainer,
    pub(super) viewer: SourceViewer,
}

impl Refresher {
    pub async fn refresh(&self, id_or_url: String, options: RefreshOptions) -> Result<SourceView> {
        let writer = &self.requester.writer;
        let id = writer
            .write(move |state, context| commands::refresh(state, context, &id_or_url, options.is_full))
            .await?
            .id;
        if self.requester.settings.mode != Mode::Command || self.requester.share.roster().crawling().next().is_some() {
            self.requester.hurry(id).await?;
        }
        if options.waits {
            self.poll(id).await?;
        }
        writer.sync().await?;
        self.viewer.view_by_id(id, None)
    }

    async fn poll(&self, id: SourceId) -> Result<()> {
        // A poll that was under way before `--full` or an edit does not count, so a second one may be needed.
        for _ in 0..2 {
            self.refuse_long_wait(id, LONGEST_WAIT)?;
            let ended = self.requester.hurry(id).await?;
            self.requester.await_answer(self.await_end(id, ended), LONGEST_WAIT).await?;
            if !self.is_waiting(id)? {
                return Ok(());
            }
        }
        self.refuse_long_wait(id, Duration::ZERO)
    }

    async fn await_end(&self, id: SourceId, ended: oneshot::Receiver<()>) -> Result<()> {
        if !self.requester.settings.config().is_clustered() {
            return Ok(ended.await?);
        }
        // The poll may be at another node, or go on to one by a redirect.
        let has_ended = || {
            self.refuse_long_wait(id, LONGEST_WAIT)?;
            Ok(!self.is_waiting(id)? || !self.explainer.why(&id.to_string())?.allowed)
        };
        loop {
            if let Ok(ended) = tokio::time::timeout(HURRY_AGAIN_AFTER, until(has_ended)).await {
                return ended;
            }
            self.requester.hurry(id).await?;
        }
    }

    fn is_waiting(&self, id: SourceId) -> Result<bool> {
        Ok(self.store.source(id)?.is_some_and(|source| source.is_hurried))
    }

    fn refuse_long_wait(&self, id: SourceId, longest: Duration) -> Result<()> {
        let why = self.explainer.why(&id.to_string())?;
        let is_waiting = self.is_waiting(id)?;
        let latest = self.requester.clock.now() + longest;
        match why.next_at.filter(|at| is_waiting && why.allowed && *at > latest) {
            Some(at) => Err(Fault::from(Denial::from(Wait::new(at, why.rule))).into()),
            None => Ok(()),
        }
    }
}
