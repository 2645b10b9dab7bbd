//! Stored stories: growing and merging them, and keeping all that they say true to their entries.

use std::collections::BTreeMap;

use super::briefs::{self, Material};
use super::context::Context;
use crate::config::Config;
use crate::limits::STORY_ENTRIES;
use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, StoryId};
use crate::model::records::{Brief, DeleteReason, RecordType};
use crate::state::rows::{Bookmark, StoredDeletion, StoredStory};
use crate::state::{Loaded, Tables, WritesStories, all};
use crate::stories::brief::{self, SITES_FOR_A_BRIEF};
use crate::stories::coverage::Coverage;
use crate::stories::{Grown, Report, WINDOW};
use crate::time::Time;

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
    let mut stored = state.stories.cloned(&grown.id)?;
    // A story that deletions have emptied is made anew from what is left of it.
    let mut candidates = if stored.is_some() { grown.joined.clone() } else { grown.all.clone() };
    if stored.is_none() {
        stored = merged_into(state, grown)?;
    }
    let mut story = stored.unwrap_or(StoredStory { id: grown.id, ..StoredStory::default() });
    for absorbed in &grown.absorbed {
        if let Some(absorbed) = state.stories.cloned(absorbed)?.filter(|absorbed| absorbed.id != story.id) {
            candidates.extend(absorb(state, context, &mut story, absorbed)?);
        }
    }
    join(state, context, story, &candidates)
}

/// The story into which an editor has merged one that the grouper still knows by its own id.
fn merged_into(state: &Tables, grown: &Grown) -> Loaded<Option<StoredStory>> {
    let stories = all(grown.all.iter().map(|entry| state.story_of.cloned(entry)))?;
    let Some(id) = stories.into_iter().flatten().min() else { return Ok(None) };
    state.stories.cloned(&id)
}

/// Deletes `other`, hands on what an editor has set on it, and returns its entries.
pub(super) fn absorb(
    state: &mut impl WritesStories,
    context: &Context,
    story: &mut StoredStory,
    other: StoredStory,
) -> Loaded<Vec<EntryId>> {
    let deletion = StoredDeletion::new(other.id, RecordType::Story, DeleteReason::Removed);
    delete(state, context, &other, StoredDeletion { into: Some(story.id), ..deletion })?;
    let edits = &mut story.edits;
    edits.title = edits.title.take().or(other.edits.title);
    edits.hides_brief |= other.edits.hides_brief;
    edits.detached.extend(other.edits.detached);
    edits.merged.extend(other.edits.merged);
    Ok(other.entries)
}

/// The story under which the grouper is to know an entry, if that is in one.
pub fn grouped_under(state: &Tables, entry: EntryId) -> Loaded<Option<StoryId>> {
    let Some(id) = state.story_of.get(&entry)? else { return Ok(None) };
    Ok(state.stories.get(id)?.map(|story| story.grouped_under(entry)))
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
    admit(state, &mut story, candidates)?;
    if state.stories.get(&story.id)? == Some(&story) || story.entries.is_empty() {
        return Ok(());
    }
    rewrite(state, context, story, DeleteReason::Removed)
}

/// Adds those of the entries that may be in the story.
pub(super) fn admit(state: &mut impl WritesStories, story: &mut StoredStory, candidates: &[EntryId]) -> Loaded<()> {
    all([
        state.story_of.prefetch(candidates),
        state.detached.prefetch(candidates),
        state.entries.prefetch(candidates),
    ])?;
    let detached = all(story.edits.detached.iter().map(|id| state.entries.get(id)))?;
    let detached = Vec::from_iter(detached.into_iter().flatten().map(StoredEntry::article_key));
    let may_join = |entry: &StoredEntry| entry.article != Article::Private && !detached.contains(&entry.article_key());
    for id in candidates {
        // An entry may have been deleted, or have become private, since it was grouped.
        let is_free = state.story_of.get(id)?.is_none() && state.detached.get(id)?.is_none();
        if is_free && state.entries.get(id)?.is_some_and(may_join) && story.entries.len() < STORY_ENTRIES {
            state.story_of_mut().put(*id, story.id);
            story.entries.push(*id);
        }
    }
    Ok(())
}

pub(super) fn follow_changes(state: &mut impl WritesStories, context: &Context, changed: &[Changed]) -> Loaded<()> {
    let by_story = group_by_story(state, changed.iter().map(|entry| (entry.id, entry.is_corrected)))?;
    all(by_story.into_iter().map(|(story, corrections)| {
        let story = if corrections.contains(&true) { briefs::without_brief(story) } else { story };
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
    all([state.story_of.prefetch(deleted), state.detached.prefetch(deleted)])?;
    for id in deleted {
        if state.detached.get(id)?.is_some() {
            state.detached_mut().delete(*id);
        }
    }
    let by_story = group_by_story(state, deleted.iter().map(|id| (*id, *id)))?;
    all(by_story.into_iter().map(|(mut story, members)| {
        story.entries.retain(|entry| !members.contains(entry));
        members.into_iter().for_each(|entry| state.story_of_mut().delete(entry));
        rewrite(state, context, briefs::without_brief(story), reason)
    }))
    .map(drop)
}

pub fn entries_of<'a>(state: &'a Tables, story: &StoredStory) -> Loaded<Vec<&'a StoredEntry>> {
    Ok(all(story.entries.iter().map(|id| state.entries.get(id)))?.into_iter().flatten().collect())
}

/// Has a story follow what its sites now allow.
pub fn review(state: &mut impl WritesStories, context: &Context, id: StoryId) -> Loaded<()> {
    let Some(story) = state.stories.cloned(&id)? else { return Ok(()) };
    if !briefs::has_refused_words(state, context.config, &story, &entries_of(state, &story)?)? {
        return Ok(());
    }
    rewrite(state, context, story, DeleteReason::Removed)
}

/// Makes a story say what its entries now say. One with fewer than two articles is deleted for `reason`.
pub(super) fn rewrite(
    state: &mut impl WritesStories,
    context: &Context,
    story: StoredStory,
    reason: DeleteReason,
) -> Loaded<()> {
    let entries = entries_of(state, &story)?;
    let coverage = Coverage::of(&entries);
    if coverage.articles < 2 {
        return delete(state, context, &story, StoredDeletion::new(story.id, RecordType::Story, reason));
    }
    let mut story = briefs::keep_up(state, context.config, story, &entries, &coverage)?;
    story.title = coverage.title(story.title.as_deref());
    story.image.clone_from(&coverage.image);
    save(state, context, with_figures(story, coverage))
}

fn with_figures(story: StoredStory, coverage: Coverage) -> StoredStory {
    let Coverage { outlets, own_texts, started, heat, .. } = coverage;
    StoredStory { outlets, reports: own_texts as u32, started, heat, ..story }
}

/// Gives a story of an older format the fields that it lacks, and leaves what it says.
pub fn complete(state: &mut impl WritesStories, id: StoryId) -> Loaded<()> {
    let Some(mut story) = state.stories.cloned(&id)? else { return Ok(()) };
    let coverage = Coverage::of(&entries_of(state, &story)?);
    story.title = story.title.take().or_else(|| Some(story.outlets.first()?.title.clone()));
    story.briefed_from = story.entries.clone();
    state.stories_mut().put(id, with_figures(story, coverage));
    Ok(())
}

fn save(state: &mut impl WritesStories, context: &Context, mut story: StoredStory) -> Loaded<()> {
    if state.stories.get(&story.id)?.map(StoredStory::record) != Some(story.record()) {
        story.updated = context.wall;
    }
    state.stories_mut().put(story.id, story);
    Ok(())
}

/// Returns what the model may be told of a story.
pub fn material(state: &Tables, config: &Config, story: &StoredStory) -> Loaded<Material> {
    briefs::material_for_model(state, config, &entries_of(state, story)?)
}

/// Takes the model's brief, if its answer was of use. Nothing is taken if one of the reports that the model was given
/// has changed, gone or been forbidden meanwhile, or if a later count has come.
pub fn take_models_brief(
    state: &mut impl WritesStories,
    context: &Context,
    id: StoryId,
    brief: Option<&Brief>,
    given: &Material,
) -> Loaded<()> {
    let Some(mut story) = state.stories.cloned(&id)? else { return Ok(()) };
    let entries = entries_of(state, &story)?;
    let refusing = briefs::refusing(state, context.config, &entries)?;
    let still_stands = |report: &Report| {
        !refusing.contains(&report.entry)
            && entries.iter().any(|it| it.id == report.entry && Report::of(it).as_ref() == Some(report))
    };
    if !given.originals.iter().all(still_stands) || story.outlets.len() < SITES_FOR_A_BRIEF {
        return Ok(());
    }
    story.asked_sites = story.outlets.len() as u32;
    story.briefed_sites = story.asked_sites;
    let coverage = Coverage::of(&entries);
    let brief = brief.filter(|brief| !coverage.outdates(brief)).cloned();
    if let Some(brief) =
        brief.or_else(|| brief::extract(&given.reports, given.language).filter(|it| !coverage.outdates(it)))
    {
        story.brief = Some(brief);
        story.briefed_from = given.reports.iter().map(|report| report.entry).collect();
    }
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

fn delete(
    state: &mut impl WritesStories,
    context: &Context,
    story: &StoredStory,
    deletion: StoredDeletion,
) -> Loaded<()> {
    for &entry in &story.entries {
        state.story_of_mut().delete(entry);
    }
    if state.stories.get(&story.id)?.is_some() {
        state.stories_mut().delete(story.id);
        state.effects().record_deletion(deletion, context.now);
    }
    Ok(())
}

/// Whether a story is still news, and the model has not seen it at about this size.
pub fn is_due_for_the_model(story: &StoredStory, wall: Time) -> bool {
    !story.edits.hides_brief && brief::is_due(story.outlets.len(), story.asked_sites) && story.updated + WINDOW >= wall
}
