//! What the story worker and the model both do with the store.

use std::collections::HashSet;
use std::sync::Arc;

use kibar_core::model::ids::{EntryId, StoryId};
use kibar_core::model::records::{Brief, Entry};
use kibar_core::outcome::stories::{self, Author};
use kibar_core::state::rows::StoredStory;
use kibar_core::stories::brief::ENTRIES_READ;
use kibar_store::Store;

use crate::clock::Clock;
use crate::crawl::writer::Writer;
use crate::error::Result;
use crate::random::JitterSource;
use crate::settings::Settings;

#[derive(Clone)]
pub struct StoryServices {
    pub store: Arc<dyn Store>,
    pub writer: Writer,
    pub settings: Arc<Settings>,
    pub clock: Clock,
    pub jitter: JitterSource,
}

impl StoryServices {
    pub(super) fn story(&self, id: StoryId) -> Result<Option<StoredStory>> {
        Ok(self.store.read(|state| state.stories.get(&id).cloned())?)
    }

    /// The entries that a brief is made from: the latest, and one from each site.
    pub(super) fn reports(&self, story: &StoredStory) -> Result<Vec<Entry>> {
        Ok(self.store.read(|state| {
            let mut sites = HashSet::new();
            let latest = story.entries.iter().rev().take(4 * ENTRIES_READ).filter_map(|id| state.entries.get(id));
            let one_per_site = latest.filter(|entry| entry.outlet().is_some_and(|outlet| sites.insert(outlet.name)));
            one_per_site.take(ENTRIES_READ).map(|entry| entry.clone().into_record()).collect()
        })?)
    }

    pub(super) async fn set_brief(
        &self,
        id: StoryId,
        brief: Option<Brief>,
        reports: &[Entry],
        author: Author,
    ) -> Result<()> {
        let made_from: Vec<EntryId> = reports.iter().map(|entry| entry.id).collect();
        self.writer
            .apply(move |state, context| stories::set_brief(state, context, id, brief.as_ref(), &made_from, author))
            .await
    }
}
