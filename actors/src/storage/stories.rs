//! Stored stories: growing and merging them, briefing them, and following their entries' deletion.

use kibar_core::model::ids::{EntryId, StoryId};
use kibar_core::model::records::{Brief, DeleteReason, Entry, Outlet, RecordType, Story};

use super::txn::Txn;
use crate::error::Result;
use crate::store::values::{Change, StoryMark};
use crate::store::{Read, keys};

/// What has been added to one story.
pub struct Growth {
    pub id: StoryId,
    /// Stories that turned out to be the same event.
    pub absorbed: Vec<StoryId>,
    pub joined: Vec<(EntryId, Option<Outlet>)>,
}

impl Txn<'_> {
    fn story(&mut self, id: StoryId) -> Result<Option<(Story, StoryMark)>> {
        let Some(mark) = self.get(&keys::story(id))? else { return Ok(None) };
        Ok(if let Some(Change::Story(story)) = self.change(mark.seq)? { Some((story.clone(), mark)) } else { None })
    }

    fn save_story(&mut self, story: Story, mark: StoryMark) -> Result<()> {
        self.meta.counts.stories += u64::from(self.retract(mark.seq)?.is_none());
        let key = keys::story(story.id);
        let story = Story { updated: self.wall, ..story };
        let seq = self.append(Change::Story(story));
        self.put(key, &StoryMark { seq, ..mark })
    }

    fn delete_story(&mut self, story: &Story, mark: &StoryMark, reason: DeleteReason) -> Result<()> {
        story.entries.iter().for_each(|entry| self.delete(keys::story_of(*entry)));
        self.meta.counts.stories -= 1;
        self.delete(keys::story(story.id));
        self.bury(mark.seq, story.id, RecordType::Story, reason).map(drop)
    }

    pub fn grow_story(&mut self, Growth { id, absorbed, mut joined }: Growth) -> Result<()> {
        self.meta.last_story = self.meta.last_story.max(id.number);
        let empty = Story { id, entries: Vec::new(), sources: Vec::new(), brief: None, updated: self.wall };
        let (mut story, mark) = self.story(id)?.unwrap_or((empty, StoryMark::default()));
        let (size, mut outlets) = (story.entries.len(), Vec::new());
        for other in absorbed {
            if let Some((other, mark)) = self.story(other)? {
                self.delete_story(&other, &mark, DeleteReason::Removed)?;
                joined.extend(other.entries.into_iter().map(|entry| (entry, None)));
                outlets.extend(other.sources);
            }
        }
        for (entry, outlet) in joined {
            // An entry may have been deleted since it was grouped.
            if self.fingerprint(entry)?.is_some()
                && self.get(&keys::story_of(entry))?.is_none()
                && !story.entries.contains(&entry)
            {
                story.entries.push(entry);
                outlets.extend(outlet);
            }
        }
        if story.entries.len() < 2 || story.entries.len() == size {
            return Ok(());
        }
        for outlet in outlets {
            if !story.sources.iter().any(|known| known.name == outlet.name) {
                story.sources.push(outlet);
            }
        }
        story.entries[size..].iter().try_for_each(|entry| self.put(keys::story_of(*entry), &id))?;
        self.save_story(story, mark)
    }

    /// Gives a story its brief, unless an entry that the brief was made from has gone meanwhile.
    pub fn brief_story(
        &mut self,
        id: StoryId,
        brief: Option<Brief>,
        made_from: &[Entry],
        was_asked: bool,
    ) -> Result<()> {
        let Some((story, mut mark)) = self.story(id)? else { return Ok(()) };
        if !made_from.iter().all(|entry| story.entries.contains(&entry.id)) {
            return Ok(());
        }
        let sites = story.sources.len() as u32;
        mark.asked_sites = if was_asked { sites } else { mark.asked_sites };
        mark.briefed_sites = if brief.is_some() { sites } else { mark.briefed_sites };
        if brief.is_none() || brief == story.brief {
            return self.put(keys::story(id), &mark);
        }
        self.save_story(Story { brief, ..story }, mark)
    }

    /// Takes a deleted entry out of its story. The brief may quote it, so that goes too and is made anew.
    pub(super) fn leave_story(&mut self, entry: &Entry, reason: DeleteReason) -> Result<()> {
        let id = if self.meta.counts.stories > 0 { self.get(&keys::story_of(entry.id))? } else { None };
        let Some((mut story, mark)) = id.map(|id| self.story(id)).transpose()?.flatten() else { return Ok(()) };
        if story.entries.len() <= 2 {
            return self.delete_story(&story, &mark, reason);
        }
        self.delete(keys::story_of(entry.id));
        story.entries.retain(|other| *other != entry.id);
        let site = Outlet::of(entry).map(|outlet| outlet.name);
        if let Some(at) = story.sources.iter().position(|outlet| Some(&outlet.name) == site.as_ref()) {
            story.sources.remove(at);
            let stand_in = self.outlet_among(&story.entries, site.as_deref())?;
            story.sources.extend(stand_in);
        }
        self.save_story(Story { brief: None, ..story }, StoryMark { seq: mark.seq, ..StoryMark::default() })
    }

    fn outlet_among(&mut self, entries: &[EntryId], site: Option<&str>) -> Result<Option<Outlet>> {
        for id in entries {
            if let Some(known) = self.fingerprint(*id)?
                && let Some(Change::Entry(entry)) = self.change(known.seq)?
                && let Some(outlet) = Outlet::of(entry).filter(|outlet| Some(outlet.name.as_str()) == site)
            {
                return Ok(Some(outlet));
            }
        }
        Ok(None)
    }
}
