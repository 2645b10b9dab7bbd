//! Reads the changes, groups the new entries, and gives each story that is due one a brief from its own sentences.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use kibar_core::model::ids::StoryId;
use kibar_core::model::records::{BriefMethod, Entry, Outlet};
use kibar_core::stories::{Grouper, Grown, Headline, WINDOW, brief};
use kibar_core::time::{HOUR, Time};

use super::model::{Model, reports};
use crate::error::Result;
use crate::node::Node;
use crate::storage::{Growth, Writer};
use crate::store::values::Change;
use crate::store::{Read, keys};

const CHANGES_PER_BATCH: usize = 20_000;

pub struct StoryWorker {
    node: Arc<Node>,
    writer: Writer,
    model: Option<Rc<Model>>,
    /// Built from the store when it is first needed.
    grouper: Option<Grouper>,
    seq: u64,
    last_bookmark: Time,
}

impl StoryWorker {
    pub fn new(node: Arc<Node>, writer: Writer, model: Option<Rc<Model>>) -> Self {
        Self { node, writer, model, grouper: None, seq: 0, last_bookmark: Time::default() }
    }

    /// Private sources never take part.
    fn headline(&self, entry: &Entry) -> Result<Option<Headline>> {
        let Some(headline) = Headline::of(entry, self.node.clock.wall()) else { return Ok(None) };
        Ok(self.node.store.get(&keys::source(entry.source))?.filter(|source| !source.is_private()).map(|_| headline))
    }

    /// Goes back to where the changes stood a window ago, and takes in the stories since then.
    fn restore(&mut self) -> Result<Grouper> {
        let (store, wall) = (&self.node.store, self.node.clock.wall());
        let bookmarks = store.get(&keys::bookmarks())?.unwrap_or_default();
        self.seq = bookmarks.iter().rfind(|(at, _)| *at + WINDOW < wall).map_or(0, |(_, seq)| *seq);
        self.last_bookmark = bookmarks.last().map_or(Time::default(), |(at, _)| *at);
        let mut grouper = Grouper::new(store.meta().last_story);
        for change in store.changes_after(self.seq) {
            if let (_, Change::Entry(entry)) = change?
                && let Some((headline, story)) = Headline::of(&entry, wall).zip(store.get(&keys::story_of(entry.id))?)
            {
                grouper.restore(headline, story);
            }
        }
        Ok(grouper)
    }

    /// Works through all the changes that there are, and returns the `seq` that it has reached.
    pub async fn catch_up(&mut self) -> Result<u64> {
        let mut grouper = self.grouper.take().map_or_else(|| self.restore(), Ok)?;
        loop {
            let (mark, mut headlines, mut stories) = (self.node.store.meta().seq, Vec::new(), BTreeSet::new());
            let mut reached = mark;
            for (count, change) in (1..=CHANGES_PER_BATCH).zip(self.node.store.changes_after(self.seq)) {
                let (seq, change) = change?;
                reached = if count == CHANGES_PER_BATCH { seq } else { reached.max(seq) };
                match change {
                    Change::Entry(entry) => headlines.extend(self.headline(&entry)?),
                    Change::Story(story) => _ = stories.insert(story.id),
                    _ => {}
                }
            }
            self.seq = reached;
            grouper.add(headlines);
            let grown = grouper.take_grown();
            let is_done = grown.is_empty() && reached >= mark;
            for grown in grown {
                let growth = self.growth(grown)?;
                self.writer.write(|txn| txn.grow_story(growth)).await?;
            }
            for story in stories {
                self.brief(story).await?;
            }
            if is_done {
                break;
            }
        }
        let wall = self.node.clock.wall();
        if wall.since(self.last_bookmark) >= HOUR {
            grouper.forget_old(wall);
            self.bookmark(wall).await?;
        }
        self.grouper = Some(grouper);
        Ok(self.seq)
    }

    fn growth(&self, Grown { id, absorbed, joined, all }: Grown) -> Result<Growth> {
        let store = &self.node.store;
        // A story that deletions have emptied is made anew from what is left of it.
        let entries = if store.get(&keys::story(id))?.is_some() { joined } else { all };
        let with_outlet = |id| Ok((id, store.entry_by_id(id)?.as_ref().and_then(Outlet::of)));
        Ok(Growth { id, absorbed, joined: entries.into_iter().map(with_outlet).collect::<Result<_>>()? })
    }

    /// A story has a brief at once, whatever becomes of the model's.
    async fn brief(&self, id: StoryId) -> Result<()> {
        let Some((story, mark)) = self.node.store.story(id)? else { return Ok(()) };
        let awaits_model = self.model.as_ref().is_some_and(|model| model.consider(&story, &mark));
        let keeps_models = awaits_model && story.brief.as_ref().is_some_and(|brief| brief.method == BriefMethod::Model);
        if keeps_models || !brief::is_due(story.sources.len(), mark.briefed_sites) {
            return Ok(());
        }
        let entries = reports(&self.node, &story)?;
        let brief = brief::extract(&entries);
        self.writer.write(move |txn| txn.brief_story(id, brief, &entries, false)).await
    }

    async fn bookmark(&mut self, wall: Time) -> Result<()> {
        let seq = self.seq;
        self.last_bookmark = wall;
        let note = self.writer.write(move |txn| {
            let mut bookmarks = txn.get(&keys::bookmarks())?.unwrap_or_default();
            bookmarks.push((wall, seq));
            bookmarks.drain(..bookmarks.iter().rposition(|(at, _)| *at + WINDOW < wall).unwrap_or(0));
            txn.put(keys::bookmarks(), &bookmarks)
        });
        note.await
    }
}
