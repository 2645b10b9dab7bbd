//! Stored stories: growing and merging them, briefing them, and following their entries' deletion.

use super::context::Context;
use super::deletion::record_deletion;
use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, StoryId};
use crate::model::records::{Brief, DeleteReason, Outlet, RecordType};
use crate::state::State;
use crate::state::rows::{Bookmark, StoredStory};
use crate::stories::{Grown, WINDOW};

/// Who made a brief, or failed to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Extractor,
    Model,
}

/// Adds to a story what the grouper has found for it.
pub fn grow(state: &mut State, context: &Context, grown: &Grown) {
    let mut numbering = state.numbering();
    if grown.id.number > numbering.last_story {
        numbering.last_story = grown.id.number;
        state.numbering.put((), numbering);
    }
    let stored = state.stories.get(&grown.id).cloned();
    // A story that deletions have emptied is made anew from what is left of it.
    let mut candidates = if stored.is_some() { grown.joined.clone() } else { grown.all.clone() };
    let mut story = stored.unwrap_or(StoredStory { id: grown.id, ..StoredStory::default() });
    let mut outlets = Vec::new();
    for absorbed in &grown.absorbed {
        if let Some(absorbed) = state.stories.get(absorbed).cloned() {
            delete(state, context, &absorbed, DeleteReason::Removed);
            candidates.extend(absorbed.entries);
            outlets.extend(absorbed.outlets);
        }
    }
    let size_before = story.entries.len();
    for id in candidates {
        let is_free = state.story_of.get(&id).is_none() && !story.entries.contains(&id);
        // An entry may have been deleted since it was grouped.
        if let Some(entry) = state.entries.get(&id).filter(|_| is_free) {
            story.entries.push(id);
            outlets.extend(entry.outlet());
        }
    }
    if story.entries.len() < 2 || story.entries.len() == size_before {
        return;
    }
    for outlet in outlets {
        if !story.outlets.iter().any(|known| known.name == outlet.name) {
            story.outlets.push(outlet);
        }
    }
    for &entry in &story.entries[size_before..] {
        state.story_of.put(entry, story.id);
    }
    state.stories.put(story.id, StoredStory { updated: context.wall, ..story });
}

/// Gives a story its brief, unless an entry that the brief was made from has gone meanwhile.
pub fn set_brief(
    state: &mut State,
    context: &Context,
    id: StoryId,
    brief: Option<&Brief>,
    made_from: &[EntryId],
    author: Author,
) {
    let Some(mut story) = state.stories.get(&id).cloned() else { return };
    if !made_from.iter().all(|entry| story.entries.contains(entry)) {
        return;
    }
    let sites = story.outlets.len() as u32;
    if author == Author::Model {
        story.asked_sites = sites;
    }
    if brief.is_some() {
        story.briefed_sites = sites;
    }
    if brief.is_some() && brief != story.brief.as_ref() {
        story.brief = brief.cloned();
        story.updated = context.wall;
    }
    state.stories.put(id, story);
}

/// Notes how far entries have been grouped, and drops the bookmarks that no restart will need.
pub fn add_bookmark(state: &mut State, bookmark: Bookmark) {
    let mut bookmarks = state.bookmarks.get(&()).cloned().unwrap_or_default();
    bookmarks.push(bookmark);
    let oldest_needed = bookmarks.iter().rposition(|old| old.at + WINDOW < bookmark.at).unwrap_or(0);
    bookmarks.drain(..oldest_needed);
    state.bookmarks.put((), bookmarks);
}

/// Takes an entry that is being deleted out of its story. The brief may quote it, so that goes too and is made anew.
pub(super) fn leave_story(state: &mut State, context: &Context, entry: EntryId, reason: DeleteReason) {
    let Some(mut story) = state.story_of.get(&entry).and_then(|id| state.stories.get(id)).cloned() else { return };
    if story.entries.len() <= 2 {
        return delete(state, context, &story, reason);
    }
    state.story_of.delete(entry);
    story.entries.retain(|other| *other != entry);
    if let Some(site) = outlet_of(state, entry).map(|outlet| outlet.name)
        && let Some(place) = story.outlets.iter().position(|outlet| outlet.name == site)
    {
        story.outlets.remove(place);
        let others = story.entries.iter().filter_map(|other| outlet_of(state, *other));
        story.outlets.extend(others.filter(|outlet| outlet.name == site).take(1));
    }
    let story = StoredStory { brief: None, briefed_sites: 0, asked_sites: 0, updated: context.wall, ..story };
    state.stories.put(story.id, story);
}

fn outlet_of(state: &State, entry: EntryId) -> Option<Outlet> {
    state.entries.get(&entry).and_then(StoredEntry::outlet)
}

fn delete(state: &mut State, context: &Context, story: &StoredStory, reason: DeleteReason) {
    for &entry in &story.entries {
        state.story_of.delete(entry);
    }
    state.stories.delete(story.id);
    record_deletion(state, context, story.id, RecordType::Story, reason);
}
