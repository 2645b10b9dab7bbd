//! One record by its id.

use std::str::FromStr;
use std::sync::Arc;

use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::{EntryId, SourceId, StoryId};
use kibar_core::model::records::{Entry, SourceRecord, Story, Subscription};
use kibar_core::outcome::lookup;
use kibar_core::sources::icon::StoredIcon;
use kibar_core::state::State;
use kibar_core::state::rows::StoredStory;
use kibar_store::Store;

use super::source_viewer::SourceViewer;
use super::views::SourceView;
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Records {
    pub(super) store: Arc<dyn Store>,
    pub(super) viewer: SourceViewer,
}

impl Records {
    pub fn source(&self, id: &str) -> Result<SourceView> {
        let source = self.find("source", id, |state, id| state.sources.get(id).filter(|it| !it.is_removed).cloned())?;
        self.viewer.view(&source, None)
    }

    /// The source that has this URL or id.
    pub fn source_at(&self, id_or_url: &str) -> Result<SourceView> {
        self.viewer.view(&self.store.read(|state| lookup::require(state, id_or_url))??, None)
    }

    /// As exports give it, which is quicker to read than its view.
    pub fn source_record(&self, id: SourceId) -> Result<SourceRecord> {
        Ok(self.store.source(id)?.ok_or_else(lookup::no_such_source)?.record())
    }

    pub fn story_of(&self, entry: EntryId) -> Result<Option<StoryId>> {
        Ok(self.store.read(|state| state.story_of.get(&entry).copied())?)
    }

    pub fn subscription(&self, id: &str) -> Result<Subscription> {
        self.find("subscription", id, |state, id| state.subscriptions.get(id).cloned())
    }

    pub fn entry(&self, id: &str) -> Result<Entry> {
        self.find("entry", id, |state, id| state.entries.get(id).cloned().map(StoredEntry::into_record))
    }

    pub fn icon(&self, id: &str) -> Result<StoredIcon> {
        self.find("icon", id, |state, id| state.icons.get(id).cloned())
    }

    pub fn story(&self, id: &str) -> Result<Story> {
        self.find("story", id, |state, id| state.stories.get(id).map(StoredStory::record))
    }

    /// Ids are opaque to callers, so one that cannot be read is simply not found.
    fn find<Id: FromStr, T>(&self, what: &str, id: &str, get: impl Fn(&State, &Id) -> Option<T>) -> Result<T> {
        let not_found = || Error::NotFound(format!("there is no such {what}"));
        let id = id.parse().map_err(|_| not_found())?;
        self.store.read(|state| get(state, &id))?.ok_or_else(not_found)
    }
}
