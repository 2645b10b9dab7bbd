//! Reading the change sequence as an export, while the node writes.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use kibar_core::model::ids::{Cursor, SourceId};
use kibar_core::model::records::{Line, Record, SourceRecord};
use tokio::sync::watch;

use crate::error::Result;
use crate::interface::{Change, Rows, Store, Summary};
use crate::layout::view::in_groups;

/// The latest version of each record changed after a cursor, up to a mark fixed at the start, and then the next cursor.
///
/// A record that changes meanwhile moves past the mark, where the next export finds it. Nothing is handed out before
/// it is on the disk.
pub struct Export {
    store: Arc<dyn Store>,
    summary: watch::Receiver<Summary>,
    groups: Rows<Vec<(u64, Change)>>,
    /// What is left of the present group.
    changes: std::vec::IntoIter<(u64, Change)>,
    /// The sources that this group needs and the consumer lacks.
    sources: BTreeMap<SourceId, (u64, SourceRecord)>,
    cursor: Cursor,
    mark: u64,
    /// The changes up to this `seq` are known to be on the disk.
    synced: u64,
    lines_left: usize,
    /// The sources that the consumer has, or has been sent.
    known_sources: SourceSet,
    ready: VecDeque<Line>,
    is_over: bool,
}

/// One bit for each source, since there may be millions and their numbers come in runs.
#[derive(Default)]
struct SourceSet(HashMap<u64, u64>);

impl SourceSet {
    fn contains(&self, id: SourceId) -> bool {
        self.0.get(&(id.number / 64)).is_some_and(|bits| bits & (1 << (id.number % 64)) != 0)
    }

    fn insert(&mut self, id: SourceId) {
        *self.0.entry(id.number / 64).or_default() |= 1 << (id.number % 64);
    }
}

impl Export {
    /// With a `limit`, it stops after about that many records.
    pub fn new(store: Arc<dyn Store>, since: Option<Cursor>, limit: Option<usize>) -> Result<Self> {
        store.catch_up()?;
        let summary = store.summary();
        let cursor = since.unwrap_or(summary.first_cursor());
        summary.check(cursor)?;
        let mut export = Self {
            summary: store.watch(),
            groups: in_groups(store.changes_after(cursor.seq), |(_, change)| change.bytes()),
            changes: Default::default(),
            sources: BTreeMap::new(),
            store,
            cursor,
            mark: summary.seq,
            synced: cursor.seq,
            lines_left: limit.unwrap_or(usize::MAX),
            known_sources: SourceSet::default(),
            ready: VecDeque::new(),
            is_over: false,
        };
        export.sync_through(export.mark)?;
        Ok(export)
    }

    /// The place after the last change that it has read.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// Has it end as soon as it can, as if its limit had been reached.
    pub fn cut_short(&mut self) {
        self.lines_left = 0;
    }

    fn sync_through(&mut self, seq: u64) -> Result<()> {
        if seq > self.synced {
            self.synced = self.summary.borrow().seq.max(seq);
            self.store.sync()?;
        }
        Ok(())
    }

    /// Sends a source unless the consumer has it. Returns whether the source still exists.
    fn send_source(&mut self, id: SourceId) -> Result<bool> {
        if self.known_sources.contains(id) {
            return Ok(true);
        }
        let Some((seq, source)) = self.sources.remove(&id) else { return Ok(false) };
        self.known_sources.insert(id);
        if seq >= self.cursor.seq {
            self.sync_through(seq)?;
            self.ready.push_back(Line { seq: Some(seq), record: Record::Source(source) });
        }
        Ok(true)
    }

    fn next_change(&mut self) -> Result<Option<(u64, Change)>> {
        if self.changes.len() == 0
            && let Some(group) = self.groups.next().transpose()?
        {
            let wanted = group.iter().filter_map(|(_, change)| source_of(change));
            self.sources =
                self.store.source_records(&wanted.filter(|id| !self.known_sources.contains(*id)).collect())?;
            self.changes = group.into_iter();
        }
        Ok(self.changes.next())
    }

    fn advance(&mut self) -> Result<()> {
        let next = if self.lines_left == 0 { None } else { self.next_change()? };
        let Some((seq, change)) = next.filter(|(seq, _)| *seq <= self.mark) else {
            self.finish();
            return Ok(());
        };
        self.summary.borrow().check(self.cursor)?;
        self.cursor.seq = seq;
        let record = match change {
            Change::Source(id) => self.send_source(id).map(|_| None)?,
            Change::Entry(entry) => {
                self.send_source(entry.id.source_id())?.then(|| Record::Entry(entry.into_record().into()))
            }
            Change::Subscription(subscription) => {
                self.send_source(subscription.source)?.then_some(Record::Subscription(subscription))
            }
            Change::Icon(icon) => Some(Record::Icon(icon.into_record())),
            Change::Story(story) => Some(Record::Story(story.record())),
            Change::Delete(delete) => Some(Record::Delete(delete)),
        };
        self.ready.extend(record.map(|record| Line { seq: Some(seq), record }));
        self.lines_left = self.lines_left.saturating_sub(self.ready.len());
        Ok(())
    }

    fn finish(&mut self) {
        self.is_over = true;
        if self.lines_left > 0 {
            self.cursor.seq = self.mark;
        }
        if self.cursor.floor <= self.cursor.seq {
            self.cursor.floor = 0;
        }
        self.ready.push_back(Line { seq: None, record: Record::Cursor { cursor: self.cursor } });
    }
}

fn source_of(change: &Change) -> Option<SourceId> {
    match change {
        Change::Source(id) => Some(*id),
        Change::Entry(entry) => Some(entry.id.source_id()),
        Change::Subscription(subscription) => Some(subscription.source),
        Change::Icon(_) | Change::Story(_) | Change::Delete(_) => None,
    }
}

impl Iterator for Export {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Result<Line>> {
        while self.ready.is_empty() && !self.is_over {
            if let Err(error) = self.advance() {
                self.is_over = true;
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
