//! Changing stories by hand.

use kibar_core::model::ids::StoryId;
use kibar_core::outcome::editor::{self, StoryEdit};
use kibar_core::outcome::stories;

use super::Commands;
use crate::engine::views::EditedStory;
use crate::error::Result;

impl Commands {
    pub async fn edit_story(&self, id: String, edit: StoryEdit) -> Result<EditedStory> {
        let story = self.writer.write(move |state, context| editor::edit(state, context, &id, &edit)).await?;
        self.writer.sync().await?;
        Ok(EditedStory { story: story.map(|story| story.record()) })
    }

    /// Takes out of all briefs the words of the sites that now refuse them.
    pub(super) async fn review_briefs(&self) -> Result<()> {
        let briefed = self.node.in_background(|store| {
            let mut ids = Vec::new();
            for story in store.stories_before(StoryId { number: u64::MAX }) {
                let story = story?;
                if story.brief.is_some() {
                    ids.push(story.id);
                }
            }
            Ok(ids)
        });
        for id in briefed.await? {
            self.writer.apply(move |state, context| stories::review(state, context, id)).await?;
        }
        Ok(())
    }
}
