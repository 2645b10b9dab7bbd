//! What the story worker and the model both do with the store.

use std::sync::Arc;

use kibar_core::model::ids::StoryId;
use kibar_core::state::rows::StoredStory;
use kibar_store::Store;

use crate::clock::Clock;
use crate::crawl::writer::Writer;
use crate::error::Result;
use crate::random::JitterSource;
use crate::settings::LiveSettings;
use crate::share::Share;

#[derive(Clone)]
pub struct StoryServices {
    pub store: Arc<dyn Store>,
    pub writer: Writer,
    pub settings: LiveSettings,
    pub clock: Clock,
    pub jitter: JitterSource,
    pub share: Share,
}

impl StoryServices {
    pub(super) fn story(&self, id: StoryId) -> Result<Option<StoredStory>> {
        Ok(self.store.read(|state| state.stories.get(&id).cloned())?)
    }
}
