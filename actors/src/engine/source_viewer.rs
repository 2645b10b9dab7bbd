//! Showing a source together with what its host and its subscriptions say about it.

use std::sync::Arc;

use kibar_core::config::Span;
use kibar_core::model::ids::SourceId;
use kibar_core::outcome::lookup;
use kibar_core::sources::source::Source;
use kibar_store::Store;

use super::views::SourceView;
use crate::clock::Clock;
use crate::error::Result;
use crate::settings::LiveSettings;
use crate::stored_hosts;

#[derive(Clone)]
pub struct SourceViewer {
    pub store: Arc<dyn Store>,
    pub clock: Clock,
    pub settings: LiveSettings,
}

impl SourceViewer {
    /// With a ref, the view has that ref's subscription and names no other ref.
    pub fn view(&self, source: &Source, reference: Option<&str>) -> Result<SourceView> {
        let config = &self.settings.config();
        let host = stored_hosts::state(
            &*self.store,
            config,
            &self.settings.get().former_owners,
            &config.owner_of(&source.url),
        )?;
        let due = source.due(&self.store.publishers()).map(|due| due.or_longer(host.backoff.pause()));
        let subscriptions = self.store.read(|state| match reference {
            Some(reference) => Vec::from_iter(lookup::subscription_of(state, source.id, reference).cloned()),
            None if source.subscribers.subscriptions == 0 => Vec::new(),
            None => state.subscriptions_of(source.id, usize::MAX).into_iter().cloned().collect(),
        })?;
        let mut refs: Vec<String> = subscriptions.iter().map(|subscription| subscription.reference.clone()).collect();
        refs.sort();
        Ok(SourceView {
            record: source.record(),
            refs,
            subscription: reference.and(subscriptions.into_iter().next()),
            failures: source.failures,
            last_poll: source.last_poll,
            last_status: source.last_status,
            last_error: source.error(),
            last_entry_at: source.last_entry_at(),
            host_paused_until: due.and(host.backoff.pause().until.if_after(self.clock.now())),
            next_at: due.map(|due| due.until),
            rule: due.map_or(source.rule(), |due| due.rule),
            interval: source.interval.map(|interval| Span(interval).to_string()),
        })
    }

    pub fn view_by_id(&self, id: SourceId, reference: Option<&str>) -> Result<SourceView> {
        let source = self.store.source(id)?.filter(|source| !source.is_removed);
        self.view(&source.ok_or_else(lookup::no_such_source)?, reference)
    }
}
