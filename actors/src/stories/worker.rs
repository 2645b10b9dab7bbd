//! Reads the changes, groups the new entries, and tells the model of the stories that have changed.

use std::rc::Rc;
use std::sync::Arc;

use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::StoryId;
use kibar_core::outcome::stories;
use kibar_core::state::all;
use kibar_core::state::rows::{Bookmark, StoredStory};
use kibar_core::stories::{Grouper, Headline, WINDOW};
use kibar_core::time::{HOUR, Time};
use kibar_store::Change;

use super::model::Model;
use crate::crawl::writer::Writer;
use crate::error::{Error, Result};
use crate::node::Node;

const CHANGES_PER_BATCH: usize = 20_000;
const COPIES_PER_COMMIT: usize = 64;
const STORIES_PER_REVIEW: usize = 16;
/// An edit moves an old entry among the new ones, so the window's start is where this many old ones follow each other.
const OLD_ENTRIES_IN_A_ROW: usize = 2000;

pub struct StoryWorker {
    node: Arc<Node>,
    writer: Writer,
    model: Option<Rc<Model>>,
    /// Built from the store when it is first needed.
    grouper: Option<Grouper>,
    /// The changes up to here have been read.
    seq: u64,
    last_bookmark: Time,
}

/// What a run of changes holds for stories.
#[derive(Default)]
struct News {
    headlines: Vec<Headline>,
    changed_stories: Vec<StoredStory>,
    has_more: bool,
}

impl StoryWorker {
    pub fn new(node: Arc<Node>, writer: Writer, model: Option<Rc<Model>>) -> Self {
        Self { node, writer, model, grouper: None, seq: 0, last_bookmark: Time::default() }
    }

    /// Has it begin again from what the store holds.
    pub fn forget(&mut self) {
        self.grouper = None;
    }

    /// Works through all the changes that there are, and returns the `seq` that it has reached.
    pub async fn catch_up(&mut self) -> Result<u64> {
        let is_restored = self.grouper.is_none();
        let mut grouper = self.grouper.take().map_or_else(|| self.restore_grouper(), Ok)?;
        loop {
            let news = self.read_changes()?;
            grouper.add(news.headlines);
            let grown = grouper.take_grown();
            let copies = grouper.take_later_copies();
            let is_done = grown.is_empty() && copies.is_empty() && !news.has_more;
            for grown in grown {
                unless_refused(self.writer.apply(move |state, context| stories::grow(state, context, &grown)).await)?;
            }
            for part in copies.chunks(COPIES_PER_COMMIT).map(<[_]>::to_vec) {
                unless_refused(
                    self.writer.apply(move |state, context| stories::add_copies(state, context, &part)).await,
                )?;
            }
            if let Some(model) = &self.model {
                news.changed_stories.iter().for_each(|story| model.consider(story));
            }
            if is_done {
                break;
            }
        }
        let wall = self.node.clock.wall();
        let is_new_hour = wall.since(self.last_bookmark) >= HOUR;
        if is_new_hour {
            grouper.forget_old(wall);
            self.last_bookmark = wall;
            let bookmark = Bookmark { at: wall, seq: self.seq };
            self.writer.apply(move |state, _| stories::add_bookmark(state, bookmark)).await?;
        }
        if is_new_hour || is_restored {
            self.review(grouper.stories().collect()).await?;
        }
        self.grouper = Some(grouper);
        Ok(self.seq)
    }

    /// A site's robots.txt may have come to refuse briefs since its words went into one.
    async fn review(&self, open: Vec<StoryId>) -> Result<()> {
        for ids in open.chunks(STORIES_PER_REVIEW).map(<[_]>::to_vec) {
            let reviewed =
                self.writer.apply(move |state, context| all(ids.iter().map(|id| stories::review(state, context, *id))));
            unless_refused(reviewed.await.map(drop))?;
        }
        Ok(())
    }

    /// For a store whose bookmarks do not reach back a whole window.
    fn find_start_of_window(&self, wall: Time) -> Result<u64> {
        let mut old_in_a_row = 0;
        for change in self.node.store.changes_before(u64::MAX) {
            let (seq, Change::Entry(entry)) = change? else { continue };
            old_in_a_row = if entry.first_seen + WINDOW < wall { old_in_a_row + 1 } else { 0 };
            if old_in_a_row == OLD_ENTRIES_IN_A_ROW {
                return Ok(seq);
            }
        }
        Ok(0)
    }

    /// Goes back to where the changes stood a window ago, and takes in the stories since then.
    fn restore_grouper(&mut self) -> Result<Grouper> {
        let store = &self.node.store;
        let wall = self.node.clock.wall();
        let bookmarks = store.read(|state| state.bookmarks.value())?;
        self.seq = match bookmarks.iter().rfind(|bookmark| bookmark.at + WINDOW < wall) {
            Some(bookmark) => bookmark.seq,
            None => self.find_start_of_window(wall)?,
        };
        self.last_bookmark = bookmarks.last().map_or(Time::default(), |bookmark| bookmark.at);
        let numbering = store.read(|state| state.numbering.value())?;
        let mut grouper = Grouper::new(numbering.last_story.max(numbering.floor));
        for change in store.changes_after(self.seq) {
            let (_, Change::Entry(entry)) = change? else { continue };
            let Some(headline) = Headline::of(&entry, wall) else { continue };
            if let Some(story) = store.read(|state| stories::grouped_under(state, entry.id))? {
                grouper.restore(&headline, story);
            }
        }
        Ok(grouper)
    }

    fn read_changes(&mut self) -> Result<News> {
        let latest = self.node.store.summary().seq;
        let mut news = News::default();
        for (count, change) in self.node.store.changes_after(self.seq).enumerate() {
            if count == CHANGES_PER_BATCH {
                return Ok(News { has_more: true, ..news });
            }
            let (seq, change) = change?;
            self.seq = seq;
            match change {
                Change::Entry(entry) => news.headlines.extend(self.headline(&entry)?),
                Change::Story(story) => news.changed_stories.push(*story),
                _ => {}
            }
        }
        self.seq = self.seq.max(latest);
        Ok(news)
    }

    /// Private entries, and those that an editor has detached, take no part.
    fn headline(&self, entry: &StoredEntry) -> Result<Option<Headline>> {
        let Some(headline) = Headline::of(entry, self.node.clock.wall()) else { return Ok(None) };
        let is_detached = self.node.store.read(|state| state.detached.cloned(&entry.id))?.is_some();
        let source = self.node.store.source(entry.id.source_id())?;
        Ok(source.filter(|source| !source.is_private() && !is_detached).map(|_| headline))
    }
}

/// One story that the database refuses must not stop the others.
fn unless_refused(stored: Result<()>) -> Result<()> {
    if let Err(error @ Error::RowRefused(_)) = &stored {
        log::warn!(error:%; "a story is not stored");
        return Ok(());
    }
    stored
}
