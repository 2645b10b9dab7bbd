//! Stored stories: growing and merging them, and keeping all that they say true to their entries.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::context::Context;
use super::deletion::record_deletion;
use crate::limits::STORY_ENTRIES;
use crate::model::article::Article;
use crate::model::ids::{EntryId, StoryId};
use crate::model::records::{Brief, BriefMethod, DeleteReason, Outlet, RecordType};
use crate::state::State;
use crate::state::rows::{Bookmark, StoredStory};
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
pub fn grow(state: &mut State, context: &Context, grown: &Grown) {
    let mut numbering = state.numbering();
    if grown.id.number > numbering.last_story {
        numbering.last_story = grown.id.number;
        state.numbering.put((), numbering);
    }
    let stored = state.stories.get(&grown.id).cloned();
    // A story that deletions have emptied is made anew from what is left of it.
    let mut candidates = if stored.is_some() { grown.joined.clone() } else { grown.all.clone() };
    for absorbed in &grown.absorbed {
        if let Some(absorbed) = state.stories.get(absorbed).cloned() {
            delete(state, context, &absorbed, DeleteReason::Removed);
            candidates.extend(absorbed.entries);
        }
    }
    join(state, context, stored.unwrap_or(StoredStory { id: grown.id, ..StoredStory::default() }), candidates);
}

/// Adds each copy to the story of its article's first entry, if that has one.
pub fn add_copies(state: &mut State, context: &Context, copies: &[(EntryId, EntryId)]) {
    let mut by_story = BTreeMap::<StoryId, Vec<EntryId>>::new();
    for (copy, first) in copies {
        if let Some(story) = state.story_of.get(first) {
            by_story.entry(*story).or_default().push(*copy);
        }
    }
    for (id, copies) in by_story {
        if let Some(story) = state.stories.get(&id).cloned() {
            join(state, context, story, copies);
        }
    }
}

fn join(state: &mut State, context: &Context, mut story: StoredStory, mut candidates: Vec<EntryId>) {
    let mut seen = HashSet::new();
    // An entry may have been deleted, or have become private, since it was grouped.
    let is_public = |id: &EntryId| state.entries.get(id).is_some_and(|entry| entry.article != Article::Private);
    candidates.retain(|id| seen.insert(*id) && state.story_of.get(id).is_none() && is_public(id));
    candidates.truncate(STORY_ENTRIES.saturating_sub(story.entries.len()));
    if candidates.is_empty() {
        return;
    }
    for &entry in &candidates {
        state.story_of.put(entry, story.id);
    }
    story.entries.extend(candidates);
    rewrite(state, context, story, DeleteReason::Removed);
}

pub(super) fn follow_changes(state: &mut State, context: &Context, changed: &[Changed]) {
    let mut is_corrected = BTreeMap::<StoryId, bool>::new();
    for entry in changed {
        if let Some(story) = state.story_of.get(&entry.id) {
            *is_corrected.entry(*story).or_default() |= entry.is_corrected;
        }
    }
    for (id, is_corrected) in is_corrected {
        if let Some(story) = state.stories.get(&id).cloned() {
            rewrite(state, context, if is_corrected { without_brief(story) } else { story }, DeleteReason::Removed);
        }
    }
}

pub(super) fn follow_deletions(state: &mut State, context: &Context, deleted: &[EntryId], reason: DeleteReason) {
    let members: BTreeSet<EntryId> = deleted.iter().copied().filter(|id| state.story_of.get(id).is_some()).collect();
    let stories: BTreeSet<StoryId> = members.iter().filter_map(|id| state.story_of.get(id).copied()).collect();
    members.iter().for_each(|id| state.story_of.delete(*id));
    for id in stories {
        if let Some(mut story) = state.stories.get(&id).cloned() {
            story.entries.retain(|entry| !members.contains(entry));
            rewrite(state, context, without_brief(story), reason);
        }
    }
}

/// No bullet outlives the text that it came from. The brief is made anew, and the model is asked again.
fn without_brief(story: StoredStory) -> StoredStory {
    StoredStory { brief: None, briefed_sites: 0, asked_sites: 0, ..story }
}

pub fn coverage(state: &State, story: &StoredStory) -> Coverage {
    Coverage::of(&Vec::from_iter(story.entries.iter().filter_map(|id| state.entries.get(id))))
}

/// Makes a story say what its entries now say. One with fewer than two articles is deleted for `reason`.
fn rewrite(state: &mut State, context: &Context, mut story: StoredStory, reason: DeleteReason) {
    let Coverage { articles, outlets, reports, image } = coverage(state, &story);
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
    let title = title.or_else(|| story.entries.iter().find_map(|id| state.entries.get(id)?.fields.title.clone()));
    save(state, context, StoredStory { outlets, title, image, ..story });
}

/// Whether a site's latest title gives other figures than the one that stood for it before.
fn has_corrected_a_figure(before: &[Outlet], now: &[Outlet]) -> bool {
    let mut changed = before.iter().zip(now).filter(|(old, new)| old.name == new.name && old.title != new.title);
    changed.any(|(old, new)| figures::are_in_conflict(&old.title, &new.title))
}

fn save(state: &mut State, context: &Context, mut story: StoredStory) {
    if state.stories.get(&story.id).map(StoredStory::record) != Some(story.record()) {
        story.updated = context.wall;
    }
    state.stories.put(story.id, story);
}

/// Takes the model's brief, or an extract if its answer was of no use. Nothing is taken if one of the reports that the
/// model was given has changed or gone meanwhile.
pub fn take_models_brief(state: &mut State, context: &Context, id: StoryId, brief: Option<&Brief>, given: &[Report]) {
    let Some(mut story) = state.stories.get(&id).cloned() else { return };
    let still_stands =
        |report: &&Report| state.entries.get(&report.entry).and_then(Report::of).as_ref() == Some(report);
    if given.iter().filter(still_stands).count() < given.len() || story.outlets.len() < SITES_FOR_A_BRIEF {
        return;
    }
    story.asked_sites = story.outlets.len() as u32;
    story.briefed_sites = story.asked_sites;
    story.brief = brief.cloned().or_else(|| brief::extract(given)).or(story.brief);
    save(state, context, story);
}

/// Notes how far entries have been grouped, and drops the bookmarks that no restart will need.
pub fn add_bookmark(state: &mut State, bookmark: Bookmark) {
    let mut bookmarks = state.bookmarks.get(&()).cloned().unwrap_or_default();
    bookmarks.push(bookmark);
    let oldest_needed = bookmarks.iter().rposition(|old| old.at + WINDOW < bookmark.at).unwrap_or(0);
    bookmarks.drain(..oldest_needed);
    state.bookmarks.put((), bookmarks);
}

fn delete(state: &mut State, context: &Context, story: &StoredStory, reason: DeleteReason) {
    for &entry in &story.entries {
        state.story_of.delete(entry);
    }
    if state.stories.get(&story.id).is_some() {
        state.stories.delete(story.id);
        record_deletion(state, context, story.id, RecordType::Story, reason);
    }
}
