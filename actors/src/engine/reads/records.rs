//! One record by its id.

use std::str::FromStr;

use kibar_core::config::Span;
use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::{EntryId, SourceId, StoryId};
use kibar_core::model::records::{Entry, SourceRecord, Story, Subscription};
use kibar_core::outcome::lookup;
use kibar_core::sources::icon::StoredIcon;
use kibar_core::sources::source::Source;
use kibar_core::state::rows::StoryEdits;
use kibar_core::state::{Table, Tables};

use super::Reads;
use crate::engine::views::SourceView;
use crate::error::{Error, Result};

impl Reads {
    pub fn source(&self, id: &str) -> Result<SourceView> {
        self.view_by_id(id.parse().map_err(|_| lookup::no_such_source())?, None)
    }

    /// The source that has this URL or id.
    pub fn source_at(&self, id_or_url: &str) -> Result<SourceView> {
        self.view(&self.node.store.try_read(|state| lookup::require(state, id_or_url))??, None)
    }

    /// As exports give it, which is quicker to read than its view.
    pub fn source_record(&self, id: SourceId) -> Result<SourceRecord> {
        Ok(self.node.store.source(id)?.ok_or_else(lookup::no_such_source)?.record())
    }

    pub fn story_of(&self, entry: EntryId) -> Result<Option<StoryId>> {
        Ok(self.node.store.read(|state| state.story_of.cloned(&entry))?)
    }

    pub fn subscription(&self, id: &str) -> Result<Subscription> {
        self.find("subscription", id, |state| &state.subscriptions)
    }

    pub fn entry(&self, id: &str) -> Result<Entry> {
        self.find("entry", id, |state| &state.entries).map(StoredEntry::into_record)
    }

    pub fn icon(&self, id: &str) -> Result<StoredIcon> {
        self.find("icon", id, |state| &state.icons)
    }

    pub fn story(&self, id: &str) -> Result<Story> {
        self.find("story", id, |state| &state.stories).map(|story| story.record())
    }

    pub fn story_edits(&self, id: &str) -> Result<StoryEdits> {
        self.find("story", id, |state| &state.stories).map(|story| story.edits)
    }

    /// Ids are opaque to callers, so one that cannot be read is simply not found.
    fn find<Id: FromStr + Ord + Clone, Row: Clone>(
        &self,
        what: &str,
        id: &str,
        table: fn(&Tables) -> &Table<Id, Row>,
    ) -> Result<Row> {
        let not_found = || Error::NotFound(format!("there is no such {what}"));
        let id = id.parse().map_err(|_| not_found())?;
        self.node.store.read(|state| table(state).cloned(&id))?.ok_or_else(not_found)
    }

    /// Shows a source with what its host and its subscriptions say about it. With a ref, the view has that ref's
    /// subscription and names no other ref.
    pub(in crate::engine) fn view(&self, source: &Source, reference: Option<&str>) -> Result<SourceView> {
        let (due, pause) = self.next_poll(source)?.unzip();
        let subscriptions = self.node.store.read(|state| match reference {
            Some(reference) => Ok(Vec::from_iter(lookup::subscription_of(state, source.id, reference)?.cloned())),
            None if source.subscribers.subscriptions == 0 => Ok(Vec::new()),
            None => state.subscriptions_of(source.id, usize::MAX),
        })?;
        let mut refs: Vec<String> = subscriptions.iter().map(|subscription| subscription.reference.clone()).collect();
        refs.sort();
        Ok(SourceView {
            record: source.record(),
            refs,
            subscription: reference.and(subscriptions.into_iter().next()),
            failures: source.health.failures,
            last_poll: source.schedule.last_poll,
            last_status: source.schedule.last_status,
            last_error: source.error(),
            last_entry_at: source.last_entry_at(),
            host_paused_until: pause.and_then(|pause| pause.until.if_after(self.node.clock.now())),
            next_at: due.map(|due| due.until),
            rule: due.map_or(source.rule(), |due| due.rule),
            interval: source.choices.interval.map(|interval| Span(interval).to_string()),
            full_text: source.choices.wants_full_text,
            paused: source.choices.is_paused,
            failed_at: source.failed_at(),
        })
    }

    pub(in crate::engine) fn view_by_id(&self, id: SourceId, reference: Option<&str>) -> Result<SourceView> {
        let source = self.node.store.source(id)?.filter(|source| !source.is_removed);
        self.view(&source.ok_or_else(lookup::no_such_source)?, reference)
    }
}
