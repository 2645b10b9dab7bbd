//! One batch, with the moment at which it is made and what must follow once it is committed.

use std::ops::{Deref, DerefMut};

use kibar_core::model::job::Job;
use kibar_core::model::records::{Delete, DeleteReason, RecordType};
use kibar_core::time::{Time, days};

use crate::error::Result;
use crate::messages::{Followup, ToHost};
use crate::node::Node;
use crate::store::values::{Change, Timer};
use crate::store::{Batch, Read, keys};

const DELETIONS_KEPT: std::time::Duration = days(30);

pub struct Txn<'a> {
    pub node: &'a Node,
    pub now: Time,
    pub wall: Time,
    pub followups: Vec<Followup>,
    /// Set for what must be on the disk before anything follows from it.
    pub must_flush: bool,
    batch: Batch<'a>,
    /// The first and last `seq` of its deletions.
    deletions: Option<(u64, u64)>,
}

impl<'a> Deref for Txn<'a> {
    type Target = Batch<'a>;
    fn deref(&self) -> &Batch<'a> {
        &self.batch
    }
}

impl DerefMut for Txn<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.batch
    }
}

impl<'a> Txn<'a> {
    pub(super) fn new(node: &'a Node) -> Self {
        let (now, wall, batch) = (node.clock.now(), node.clock.wall(), Batch::new(&node.store));
        Self { node, now, wall, followups: Vec::new(), must_flush: false, batch, deletions: None }
    }

    pub(super) fn commit(mut self) -> Result<Vec<Followup>> {
        if let Some((first, last)) = self.deletions {
            self.set_timer(self.now + DELETIONS_KEPT, Timer::ForgetDeletions(first, last))?;
        }
        self.batch.commit()?;
        if self.must_flush {
            self.node.store.flush()?;
        }
        Ok(self.followups)
    }

    /// Replaces a record's latest change with the news of its deletion, and returns that change.
    pub(super) fn bury(
        &mut self,
        seq: u64,
        id: impl ToString,
        of: RecordType,
        reason: DeleteReason,
    ) -> Result<Option<Change>> {
        let retracted = self.retract(seq)?;
        let seq = self.append(Change::Delete(Delete { id: id.to_string(), of, reason }));
        self.deletions = Some((self.deletions.map_or(seq, |(first, _)| first), seq));
        Ok(retracted)
    }

    pub fn set_timer(&mut self, at: Time, timer: Timer) -> Result<()> {
        self.followups.push(Followup::Sweep(at));
        self.put(keys::timer(at, &timer), &timer)
    }

    /// Puts a job in its host's queue on disk.
    pub(super) fn enqueue(&mut self, job: &Job) -> Result<()> {
        let host = self.node.config.owner_of(&job.hop.url);
        let key = keys::queued(&host, job);
        self.meta.counts.waiting += u64::from(self.get(&key)?.is_none());
        let is_told = matches!(self.followups.last(), Some(Followup::Tell(told, ToHost::Stored(lane))) if *told == host && *lane == job.lane());
        if !is_told {
            self.followups.push(Followup::Tell(host, ToHost::Stored(job.lane())));
        }
        self.put(key, job)
    }

    pub(super) fn dequeue(&mut self, host: &str, job: &Job) -> Result<()> {
        let key = keys::queued(host, job);
        self.meta.counts.waiting -= u64::from(self.get(&key)?.is_some());
        self.delete(key);
        Ok(())
    }

    /// Moves the jobs that wait under a name which no longer owns them, after a change to `shared`.
    pub fn rehome(&mut self, host: &str) -> Result<()> {
        for (_, job) in self.all(&keys::queues().name(host))? {
            self.dequeue(host, &job)?;
            self.enqueue(&job)?;
        }
        Ok(())
    }
}
