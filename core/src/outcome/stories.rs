//! Stored stories: growing and merging them, and keeping all that they say true to their entries.

use std::collections::BTreeMap;

use super::context::Context;
use crate::limits::STORY_ENTRIES;
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, StoryId};
use crate::model::records::{Brief, BriefMethod, DeleteReason, Outlet, RecordType};
use crate::state::rows::{Bookmark, StoredDeletion, StoredStory};
use crate::state::{Loaded, Tables, WritesStories, all};
use crate::stories::brief::{self, SITES_FOR_A_BRIEF};
use crate::stories::coverage::Coverage;
use crate::stories::{Grown, Report, WINDOW, figures};

/// An entry that its item or its page has changed.
pub(super) struct Changed {
    pub id: EntryId,
    /// Whether its title or summary no longer says what it did.
    pub is_corrected: bool,
}

/// Adds to a story what the grouper has found for it.
pub fn grow(state: &mut impl WritesStories, context: &Context, grown: &Grown) -> Loaded<()> {
    let mut numbering = state.numbering.value()?;
    if grown.id.number > numbering.last_story {
        numbering.last_story = grown.id.number;
        state.numbering_mut().put((), numbering);
    }
    state.stories.prefetch(grown.absorbed.iter().chain([&grown.id]))?;
    let stored = state.stories.cloned(&grown.id)?;
    // A story that deletions have emptied is made anew from what is left of it.
    let mut candidates = if stored.is_some() { grown.joined.clone() } else { grown.all.clone() };
    for absorbed in &grown.absorbed {
        if let Some(absorbed) = state.stories.cloned(absorbed)? {
            delete(state, context, &absorbed, DeleteReason::Removed)?;
            candidates.extend(absorbed.entries);
        }
    }
    join(state, context, stored.unwrap_or(StoredStory { id: grown.id, ..StoredStory::default() }), &candidates)
}

/// Adds each copy to the story of its article's first entry, if that has one.
pub fn add_copies(state: &mut impl WritesStories, context: &Context, copies: &[(EntryId, EntryId)]) -> Loaded<()> {
    let by_story = group_by_story(state, copies.iter().map(|(copy, first)| (*first, *copy)))?;
    all(by_story.into_iter().map(|(story, copies)| join(state, context, story, &copies))).map(drop)
}

/// Returns the story of each entry that has one, with the values that are given for its entries.
fn group_by_story<T>(state: &Tables, values: impl Iterator<Item = (EntryId, T)>) -> Loaded<Vec<(StoredStory, Vec<T>)>> {
    let mut by_id = BTreeMap::<StoryId, Vec<T>>::new();
    for (story, value) in all(values.map(|(entry, value)| Ok((state.story_of.cloned(&entry)?, value))))? {
        if let Some(story) = story {
            by_id.entry(story).or_default().push(value);
        }
    }
    let groups =
        all(by_id.into_iter().map(|(id, values)| Ok(state.stories.cloned(&id)?.map(|story| (story, values)))))?;
    Ok(groups.into_iter().flatten().collect())
}

fn join(
    state: &mut impl WritesStories,
    context: &Context,
    mut story: StoredStory,
    candidates: &[EntryId],
) -> Loaded<()> {
    all([state.story_of.prefetch(candidates), state.entries.prefetch(candidates)])?;
    let size_before = story.entries.len();
    for id in candidates {
        // An entry may have been deleted, or have become private, since it was grouped.
        let is_public = state.entries.get(id)?.is_some_and(|entry| entry.article != Article::Private);
        if is_public && state.story_of.get(id)?.is_none() && story.entries.len() < STORY_ENTRIES {
            state.story_of_mut().put(*id, story.id);
            story.entries.push(*id);
        }
    }
    if story.entries.len() == size_before {
        return Ok(());
    }
    rewrite(state, context, story, DeleteReason::Removed)
}

pub(super) fn follow_changes(state: &mut impl WritesStories, context: &Context, changed: &[Changed]) -> Loaded<()> {
    let by_story = group_by_story(state, changed.iter().map(|entry| (entry.id, entry.is_corrected)))?;
    all(by_story.into_iter().map(|(story, corrections)| {
        let story = if corrections.contains(&true) { without_brief(story) } else { story };
        rewrite(state, context, story, DeleteReason::Removed)
    }))
    .map(drop)
}

pub(super) fn follow_deletions(
    state: &mut impl WritesStories,
    context: &Context,
    deleted: &[EntryId],
    reason: DeleteReason,
) -> Loaded<()> {
    let by_story = group_by_story(state, deleted.iter().map(|id| (*id, *id)))?;
    all(by_story.into_iter().map(|(mut story, members)| {
        story.entries.retain(|entry| !members.contains(entry));
        members.into_iter().for_each(|entry| state.story_of_mut().delete(entry));
        rewrite(state, context, without_brief(story), reason)
    }))
    .map(drop)
}

/// No bullet outlives the text that it came from. The brief is made anew, and the model is asked again.
fn without_brief(story: StoredStory) -> StoredStory {
    StoredStory { brief: None, briefed_sites: 0, asked_sites: 0, ..story }
}

pub fn entries_of<'a>(state: &'a Tables, story: &StoredStory) -> Loaded<Vec<&'a StoredEntry>> {
    Ok(all(story.entries.iter().map(|id| state.entries.get(id)))?.into_iter().flatten().collect())
}

/// Makes a story say what its entries now say. One with fewer than two articles is deleted for `reason`.
fn rewrite(
    state: &mut impl WritesStories,
    context: &Context,
    mut story: StoredStory,
    reason: DeleteReason,
) -> Loaded<()> {
    let entries = entries_of(state, &story)?;
    let Coverage { articles, outlets, reports, image } = Coverage::of(&entries);
    if articles < 2 {
        return delete(state, context, &story, reason);
    }
    if has_corrected_a_figure(&story.outlets, &outlets) {
        story = without_brief(story);
    }
    let sites = outlets.len();
    let is_by_model = story.brief.as_ref().is_some_and(|brief| brief.method == BriefMethod::Model);
    if sites < SITES_FOR_A_BRIEF {
        story = without_brief(story);
    } else if story.brief.is_none() || !is_by_model && brief::is_due(sites, story.briefed_sites) {
        story.brief = brief::extract(&reports);
        story.briefed_sites = sites as u32;
    }
    let title = reports.into_iter().next().map(|report| report.title);
    let title = title.or_else(|| entries.iter().find_map(|entry| entry.fields.title.clone()));
    save(state, context, StoredStory { outlets, title, image, ..story })
}

/// Whether a site's latest title gives other figures than the one that stood for it before.
fn has_corrected_a_figure(before: &[Outlet], now: &[Outlet]) -> bool {
    let mut changed = before.iter().zip(now).filter(|(old, new)| old.name == new.name && old.title != new.title);
    changed.any(|(old, new)| figures::are_in_conflict(&old.title, &new.title))
}

fn save(state: &mut impl WritesStories, context: &Context, mut story: StoredStory) -> Loaded<()> {
    if state.stories.get(&story.id)?.map(StoredStory::record) != Some(story.record()) {
        story.updated = context.wall;
    }
    state.stories_mut().put(story.id, story);
    Ok(())
}

/// Takes the model's brief, or an extract if its answer was of no use. Nothing is taken if one of the reports that the
/// model was given has changed or gone meanwhile.
pub fn take_models_brief(
    state: &mut impl WritesStories,
    context: &Context,
    id: StoryId,
    brief: Option<&Brief>,
    given: &[Report],
) -> Loaded<()> {
    let Some(mut story) = state.stories.cloned(&id)? else { return Ok(()) };
    let present = all(given.iter().map(|report| Ok(state.entries.get(&report.entry)?.and_then(Report::of))))?;
    if !present.iter().flatten().eq(given) || story.outlets.len() < SITES_FOR_A_BRIEF {
        return Ok(());
    }
    story.asked_sites = story.outlets.len() as u32;
    story.briefed_sites = story.asked_sites;
    story.brief = brief.cloned().or_else(|| brief::extract(given)).or(story.brief);
    save(state, context, story)
}

/// Notes how far entries have been grouped, and drops the bookmarks that no restart will need.
pub fn add_bookmark(state: &mut impl WritesStories, bookmark: Bookmark) -> Loaded<()> {
    let mut bookmarks = state.bookmarks.value()?;
    bookmarks.push(bookmark);
    let oldest_needed = bookmarks.iter().rposition(|old| old.at + WINDOW < bookmark.at).unwrap_or(0);
    bookmarks.drain(..oldest_needed);
    state.bookmarks_mut().put((), bookmarks);
    Ok(())
}

fn delete(state: &mut impl WritesStories, context: &Context, story: &StoredStory, reason: DeleteReason) -> Loaded<()> {
    for &entry in &story.entries {
        state.story_of_mut().delete(entry);
    }
    if state.stories.get(&story.id)?.is_some() {
        state.stories_mut().delete(story.id);
        state.effects().record_deletion(StoredDeletion::new(story.id, RecordType::Story, reason), context.now);
    }
    Ok(())
}
