//! The **editor** rule: what an editor changes in a story.

use super::briefs::without_brief;
use super::context::{Context, Rejection, Stop};
use super::stories::{absorb, admit, entries_of, rewrite};
use crate::limits::{STORY_ENTRIES, TITLE_CHARS};
use crate::model::ids::{EntryId, StoryId};
use crate::model::records::DeleteReason;
use crate::state::rows::{MergedStory, StoredStory, StoryEdits};
use crate::state::{Loaded, Tables, WritesStories};
use crate::text;

#[derive(Clone, Default)]
pub struct StoryEdit {
    /// Undo all earlier edits first.
    pub resets: bool,
    /// An empty one gives the story a report's title again.
    pub title: Option<String>,
    pub hides_brief: Option<bool>,
    /// The ids of stories, and of entries, as they were typed.
    pub merge: Vec<String>,
    pub detach: Vec<String>,
}

/// Returns the story afterwards, unless too little is left of it.
pub fn edit(
    state: &mut impl WritesStories,
    context: &Context,
    id: &str,
    edit: &StoryEdit,
) -> Result<Option<StoredStory>, Stop> {
    let mut story = require(state, id)?;
    if edit.resets {
        story = reset(state, context, story)?;
    }
    if let Some(title) = &edit.title {
        if title.chars().count() > TITLE_CHARS {
            return Err(Rejection::Invalid(format!("a title may have {TITLE_CHARS} characters at most")).into());
        }
        story.edits.title = text::line(title, TITLE_CHARS);
    }
    story.edits.hides_brief = edit.hides_brief.unwrap_or(story.edits.hides_brief);
    for other in &edit.merge {
        story = merge(state, context, story, other)?;
    }
    for entry in &edit.detach {
        story = detach(state, story, entry)?;
    }
    let id = story.id;
    rewrite(state, context, story, DeleteReason::Removed)?;
    state.effects().must_sync = true;
    Ok(state.stories.cloned(&id)?)
}

fn require(state: &Tables, id: &str) -> Result<StoredStory, Stop> {
    let not_found = || Rejection::NotFound(format!("there is no story {}", text::line(id, 40).unwrap_or_default()));
    let id: StoryId = id.trim().parse().map_err(|_| not_found())?;
    Ok(state.stories.cloned(&id)?.ok_or_else(not_found)?)
}

fn merge(
    state: &mut impl WritesStories,
    context: &Context,
    mut story: StoredStory,
    other: &str,
) -> Result<StoredStory, Stop> {
    let other = require(state, other)?;
    if other.id == story.id {
        return Err(Rejection::Invalid("a story cannot be merged with itself".into()).into());
    }
    if story.entries.len() + other.entries.len() > STORY_ENTRIES {
        return Err(Rejection::Refused(format!("a story may have {STORY_ENTRIES} entries at most")).into());
    }
    let StoryEdits { title, hides_brief, .. } = other.edits.clone();
    let id = other.id;
    let entries = absorb(state, context, &mut story, other)?;
    admit(state, &mut story, &entries)?;
    story.edits.merged.push(MergedStory { id, entries, title, hides_brief });
    Ok(without_brief(story))
}

/// The entry's copies leave with it.
fn detach(state: &mut impl WritesStories, mut story: StoredStory, entry: &str) -> Result<StoredStory, Stop> {
    let entries = entries_of(state, &story)?;
    let named = entry.trim().parse::<EntryId>().ok().and_then(|id| entries.iter().find(|entry| entry.id == id));
    let not_found =
        || Rejection::NotFound(format!("this story has no entry {}", text::line(entry, 40).unwrap_or_default()));
    let article = named.ok_or_else(not_found)?.article_key();
    let leaving = Vec::from_iter(entries.iter().filter(|entry| entry.article_key() == article).map(|entry| entry.id));
    release(state, &mut story, &leaving);
    leaving.iter().for_each(|id| state.detached_mut().put(*id, ()));
    story.edits.detached.extend(leaving);
    Ok(without_brief(story))
}

fn release(state: &mut impl WritesStories, story: &mut StoredStory, entries: &[EntryId]) {
    for id in story.entries.extract_if(.., |id| entries.contains(id)) {
        state.story_of_mut().delete(id);
    }
}

/// A story that was merged comes back under its own id, and as its own editor had left it.
fn reset(state: &mut impl WritesStories, context: &Context, mut story: StoredStory) -> Loaded<StoredStory> {
    let StoryEdits { detached, merged, .. } = std::mem::take(&mut story.edits);
    detached.iter().for_each(|id| state.detached_mut().delete(*id));
    admit(state, &mut story, &detached)?;
    for MergedStory { id, entries, title, hides_brief } in merged {
        release(state, &mut story, &entries);
        let mut former = StoredStory {
            id,
            edits: StoryEdits { title, hides_brief, ..StoryEdits::default() },
            ..StoredStory::default()
        };
        admit(state, &mut former, &entries)?;
        rewrite(state, context, former, DeleteReason::Removed)?;
    }
    Ok(story)
}
