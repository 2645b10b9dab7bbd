//! One try at committing a decision, with as little as possible done under the write lock.
//!
//! The decision reads a snapshot and holds no lock. Its commit fails with a conflict if anything that it has read has
//! changed since. One that writes only routine rows takes no lock but theirs. Any other writes those first, and then
//! takes the write lock to get its `seq` numbers.

use std::sync::Arc;

use kibar_core::cluster::roster::NodeId;
use kibar_core::state::{Loaded, State};

use super::fence::Fence;
use super::prefetch::Prefetch;
use super::query::Query;
use super::session::{Pool, Session, Transaction, take_write_lock};
use super::tables::SqlTables;
use super::{messages, pairs};
use crate::error::{Error, Result};
use crate::layout::commit::{self, Written};
use crate::layout::rows::Meta;
use crate::layout::tree::{Tree, Writes};
use crate::layout::{codec, keys};

pub struct Attempt<'a> {
    pool: &'a Arc<Pool>,
    tables: &'a SqlTables,
    fence: Option<&'a Fence>,
    transaction: Arc<Transaction>,
    prefetch: Arc<Prefetch>,
    has_write_lock: bool,
}

/// A commit as it is encoded for one state of the sequence.
struct Draft {
    /// The routine rows that hold no `seq`, and so are the same for every state.
    early: Writes,
    late: Writes,
    written: Written,
}

impl<'a> Attempt<'a> {
    /// With `has_write_lock` it takes that before it reads, so that only a routine row can cause a conflict.
    pub fn begin(
        pool: &'a Arc<Pool>,
        tables: &'a SqlTables,
        fence: Option<&'a Fence>,
        has_write_lock: bool,
    ) -> Result<Self> {
        let transaction = if has_write_lock { pool.write(node_of(fence))? } else { pool.snapshot()? };
        let prefetch = Prefetch::new(transaction.clone());
        prefetch.bring_along(keys::meta().bytes);
        Ok(Self { pool, tables, fence, transaction, prefetch, has_write_lock })
    }

    /// Returns whether the decision is to be committed, and the meta row as it was when the decision read.
    pub fn decide(
        &self,
        state: &mut State,
        decision: &mut dyn FnMut(&mut State) -> Loaded<bool>,
    ) -> Result<(bool, Meta)> {
        let is_accepted = state.decide(|tables| self.prefetch.load(tables), decision)?;
        self.prefetch.fetch_keys(if is_accepted { commit::keys_to_be_read(state) } else { Vec::new() })?;
        Ok((is_accepted, meta_in(self.prefetch.peek(&keys::meta().bytes))?))
    }

    pub fn give_up(self) -> Result<()> {
        self.transaction.commit(Vec::new()).map(drop)
    }

    /// Returns the meta row as the commit has left it.
    pub fn commit(self, state: &mut State, meta: &Meta) -> Result<Meta> {
        let mut draft = self.draft(state, meta)?;
        let messages = messages::with_commit(&state.effects)?;
        if draft.early.is_empty() && draft.late.is_empty() && messages.is_empty() {
            return self.give_up().map(|()| draft.written.meta);
        }
        let read_set = self.prefetch.read_set();
        if !self.has_write_lock {
            self.transaction.begin_writing(node_of(self.fence));
        }
        let mut queries = read_set.hold_routine_rows();
        queries.extend(pairs::write(std::mem::take(&mut draft.early))?);
        let needs_order = draft.late.keys().any(|key| !keys::is_routine(key));
        let (mut last, mut new_meta) = self.last_queries(state, draft)?;
        if needs_order && !self.has_write_lock {
            queries.push(take_write_lock());
            queries.extend(read_set.check_other_rows());
            queries.push(pairs::get([&keys::meta().bytes]));
            let rows = self.transaction.run(&std::mem::take(&mut queries))?.pop().unwrap_or_default();
            let latest = meta_in(rows.first().map(|row| pairs::pair_of(row).1))?;
            if latest.publisher_changes != meta.publisher_changes {
                return self.transaction.roll_back(Error::Conflict);
            }
            if latest != *meta {
                let draft = self.draft(state, &latest)?;
                (last, new_meta) = self.last_queries(state, draft)?;
            }
        } else {
            queries.extend(read_set.check_other_rows());
        }
        queries.extend(last.into_iter().chain(messages));
        match self.fence {
            Some(fence) => fence.commit(self.pool, &self.transaction, queries)?,
            None => _ = self.transaction.commit(queries)?,
        }
        Ok(new_meta)
    }

    fn draft(&self, state: &mut State, meta: &Meta) -> Result<Draft> {
        let written = commit::commit(&(self.prefetch.clone() as Arc<dyn Tree>), meta, state)?;
        let writes = self.prefetch.take_writes().into_iter();
        let (early, late) = writes.partition(|(key, _)| keys::is_routine(key) && !keys::is_of_source(key));
        Ok(Draft { early, late, written })
    }

    fn last_queries(&self, state: &State, draft: Draft) -> Result<(Vec<Query>, Meta)> {
        let mut queries = pairs::write(draft.late)?;
        queries.extend(self.tables.follow(state, draft.written.appended)?);
        Ok((queries, draft.written.meta))
    }
}

fn node_of(fence: Option<&Fence>) -> NodeId {
    fence.map(|fence| fence.node).unwrap_or_default()
}

fn meta_in(value: Option<Vec<u8>>) -> Result<Meta> {
    codec::decode(&keys::meta(), &value.ok_or_else(|| Error::Damaged("its meta row is missing".into()))?)
}
