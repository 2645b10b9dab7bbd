//! Reading the change sequence as an export, while the node writes.

use std::collections::VecDeque;

use kibar_core::model::ids::{Cursor, SourceId};
use kibar_core::model::records::{Line, Record};

use super::db::{Read, Store};
use super::keys;
use super::values::Change;
use crate::error::{Error, Result};

/// The latest version of each record changed after a cursor, up to a mark fixed at the start, and then the next cursor.
///
/// A record that changes meanwhile moves past the mark, where the next export finds it.
pub struct Export {
    store: Store,
    changes: Box<dyn Iterator<Item = Result<(u64, Change)>> + Send>,
    cursor: Cursor,
    mark: u64,
    left: usize,
    /// One bit for each source that the consumer has, or has been sent.
    sent_sources: Vec<u64>,
    ready: VecDeque<Line>,
    is_over: bool,
}

impl Export {
    /// With a `limit`, it stops after about that many records.
    pub(crate) fn new(store: Store, since: Option<Cursor>, limit: Option<usize>) -> Result<Self> {
        let meta = store.meta();
        let cursor = since.unwrap_or(Cursor { epoch: meta.epoch, seq: 0, floor: meta.seq });
        if cursor.epoch != meta.epoch || cursor.seq > meta.seq {
            return Err(Error::StaleCursor("the cursor is from another store, or from before a restore".into()));
        }
        store.flush_through(meta.seq)?;
        let (changes, left) = (Box::new(store.changes_after(cursor.seq)), limit.unwrap_or(usize::MAX));
        let (sent_sources, ready, is_over) = Default::default();
        let export = Self { store, changes, cursor, mark: meta.seq, left, sent_sources, ready, is_over };
        export.check_horizon(cursor)?;
        Ok(export)
    }

    fn check_horizon(&self, cursor: Cursor) -> Result<()> {
        if cursor.seq.max(cursor.floor) < self.store.meta.borrow().horizon {
            return Err(Error::StaleCursor("the cursor is older than the deletions that are kept (30 days)".into()));
        }
        Ok(())
    }

    /// Sends a source unless the consumer has it. `at` is where the export stands. Whether the source still exists.
    fn send_source(&mut self, id: SourceId, at: u64) -> Result<bool> {
        let (word, bit) = ((id.number / 64) as usize, 1 << (id.number % 64));
        self.sent_sources.resize(self.sent_sources.len().max(word + 1), 0);
        if self.sent_sources[word] & bit == 0 {
            let Some(source) = self.store.get(&keys::source(id))? else { return Ok(false) };
            self.sent_sources[word] |= bit;
            if source.seq >= at {
                self.store.flush_through(source.seq)?;
                self.ready.push_back(Line { seq: Some(source.seq), record: Record::Source(source.record()) });
            }
        }
        Ok(true)
    }

    fn advance(&mut self) -> Result<()> {
        let next =
            if self.left == 0 { None } else { self.changes.next().transpose()?.filter(|(seq, _)| *seq <= self.mark) };
        let Some((seq, change)) = next else {
            self.is_over = true;
            if self.left > 0 {
                self.cursor.seq = self.mark;
            }
            self.cursor.floor = if self.cursor.floor > self.cursor.seq { self.cursor.floor } else { 0 };
            self.ready.push_back(Line { seq: None, record: Record::Cursor { cursor: self.cursor } });
            return Ok(());
        };
        self.check_horizon(self.cursor)?;
        self.cursor.seq = seq;
        let record = match change {
            Change::Source(id) => self.send_source(id, seq).map(|_| None)?,
            Change::Entry(entry) => self.send_source(entry.source, seq)?.then_some(Record::Entry(*entry)),
            Change::Icon(icon) => Some(Record::Icon(icon)),
            Change::Story(story) => Some(Record::Story(story)),
            Change::Delete(delete) => Some(Record::Delete(delete)),
        };
        self.ready.extend(record.map(|record| Line { seq: Some(seq), record }));
        self.left = self.left.saturating_sub(self.ready.len());
        Ok(())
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
