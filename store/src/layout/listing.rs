//! The [`Listing`] of any back end that has a tree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kibar_core::model::ids::{EntryId, SourceId, StoryId};
use kibar_core::model::job::Job;
use kibar_core::model::records::SourceRecord;
use kibar_core::model::whereabouts::{Area, Lead};
use kibar_core::outcome::sweep::Deadlines;
use kibar_core::politeness::host::HostState;
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::sources::source::{Schedule, Source};
use kibar_core::state::rows::{StoredDeletion, StoredStory};
use kibar_core::time::Time;

use super::key::Key;
use super::rows::WithSeq;
use super::tree::Tree;
use super::view::{View, flattened, in_groups, scan_backwards};
use super::{chunks, journal, keys, load, sequence};
use crate::error::Result;
use crate::interface::{Change, Journal, Listing, Rows, SourceScope};

pub trait HasTree {
    fn tree(&self) -> Arc<dyn Tree>;
}

impl HasTree for Arc<dyn Tree> {
    fn tree(&self) -> Arc<dyn Tree> {
        self.clone()
    }
}

impl<T: HasTree> Listing for T {
    fn deadlines(&self) -> Result<Deadlines> {
        let tree = &self.tree();
        Ok(Deadlines {
            timer: tree.first(&keys::timers())?.map(|(key, _)| key.time_at(0)),
            unlisted_entry: tree.first(&keys::chunks_with_unlisted())?.map(|(key, ())| key.time_at(0)),
            deletion: tree.first(&keys::deletions())?.map(|(key, _)| key.time_at(0)),
        })
    }

    fn changes_after(&self, seq: u64) -> Rows<(u64, Change)> {
        sequence::with_rows(&self.tree(), sequence::stored_after(&self.tree(), seq))
    }

    fn changes_before(&self, seq: u64) -> Rows<(u64, Change)> {
        sequence::with_rows(&self.tree(), sequence::stored_before(&self.tree(), seq))
    }

    fn kept_deletions(&self, within: BTreeSet<Area>) -> Rows<(u64, StoredDeletion)> {
        sequence::kept_deletions(&self.tree(), Some(within))
    }

    fn follow_leads(&self, leads: &BTreeSet<Lead>) -> Result<BTreeSet<EntryId>> {
        chunks::follow_leads(&self.tree(), leads)
    }

    fn source_records(&self, ids: &BTreeSet<SourceId>) -> Result<BTreeMap<SourceId, (u64, SourceRecord)>> {
        self.tree().together(|tree| {
            let stored = ids.iter().filter_map(|id| tree.get(&keys::source(id)).transpose());
            stored.map(|stored| stored.map(|it| (it.row.id, (it.seq, it.row.record())))).collect()
        })
    }

    fn sources(&self, scope: SourceScope, first: SourceId) -> Rows<Source> {
        let tree = &self.tree();
        match scope {
            SourceScope::All => all_sources(tree.clone(), first),
            SourceScope::InTrouble => sources_by_id(tree, values(tree.scan_from(&keys::troubled_source(first)))),
            SourceScope::Within(name) => {
                match values(tree.scan(&keys::addresses_within(name))).collect::<Result<BTreeSet<SourceId>>>() {
                    Ok(mut ids) => sources_by_id(tree, ids.split_off(&first).into_iter().map(Ok)),
                    Err(error) => Box::new(std::iter::once(Err(error))),
                }
            }
        }
    }

    fn index_with_child(&self, child: u64) -> Result<Option<SourceId>> {
        values(self.tree().scan(&keys::indexes_with_child(child))).next().transpose()
    }

    fn stories_before(&self, id: StoryId) -> Rows<StoredStory> {
        let end = keys::story(&id);
        Box::new(values(scan_backwards(&self.tree(), end.whole_table(), end.bytes)).map(|stored| Ok(stored?.row)))
    }

    fn hosts(&self, first: &str, troubled_at: Option<Time>) -> Rows<(String, HostState)> {
        let tree = self.tree();
        let Some(now) = troubled_at else {
            return Box::new(
                tree.scan_from(&keys::host(first)).map(|row| row.map(|(key, host)| (key.name_at(0), host))),
            );
        };
        let troubled = tree.scan_from(&keys::troubled_host(first));
        let with_state = move |row: Result<(Key<Time>, Time)>| {
            let (key, until) = row?;
            let name = key.name_at(0);
            let host = if until > now { tree.get(&keys::host(&name))? } else { None };
            Ok(host.map(|host| (name, host)))
        };
        Box::new(troubled.map(with_state).filter_map(Result::transpose))
    }

    fn journal(&self, host: &str) -> Result<Journal> {
        journal::read(&self.tree(), host)
    }

    fn robots_copies(&self, host: &str) -> Result<Vec<(String, RobotsCopy)>> {
        self.tree().scan(&keys::robots_of(host)).map(|row| row.map(|(key, copy)| (key.name_at(1), copy))).collect()
    }

    fn first_of_each_queue(&self) -> Result<Vec<(String, Job)>> {
        let mut first_jobs = Vec::new();
        let mut from = keys::queues();
        while let Some((key, job)) = self.tree().scan_from(&from).next().transpose()? {
            let host = key.name_at(0);
            from = Key::raw(keys::lane(&host, job.lane()).end());
            first_jobs.push((host, job));
        }
        Ok(first_jobs)
    }

    fn queue_length(&self, host: &str) -> Result<usize> {
        let queue = keys::queues().name(host);
        self.tree().pairs(queue.bytes.clone(), queue.end()).try_fold(0, |count, pair| pair.map(|_| count + 1))
    }
}

fn values<V: 'static>(rows: Rows<(Key<V>, V)>) -> impl Iterator<Item = Result<V>> + Send {
    rows.map(|row| Ok(row?.1))
}

fn sources_by_id(tree: &Arc<dyn Tree>, ids: impl Iterator<Item = Result<SourceId>> + Send + 'static) -> Rows<Source> {
    let tree = tree.clone();
    flattened(in_groups(Box::new(ids), |_| 0).map(move |ids| {
        let ids = ids?;
        tree.together(|tree| ids.iter().filter_map(|id| load::source(tree, *id).transpose()).collect())
    }))
}

/// Reads the sources and their schedules side by side.
fn all_sources(tree: Arc<dyn Tree>, first: SourceId) -> Rows<Source> {
    let mut schedules = tree.scan_from(&keys::schedule(&first)).peekable();
    let sources = values(tree.scan_from(&keys::source(&first)));
    let with_schedule = move |stored: Result<WithSeq<Source>>| {
        let source = stored?.row;
        let is_not_later = |row: &Result<(Key<Schedule>, Schedule)>| !matches!(row, Ok((key, _)) if key.number_at(0) > source.id.number);
        while let Some((key, schedule)) = schedules.next_if(is_not_later).transpose()? {
            if key.number_at(0) == source.id.number {
                return Ok(Some(Source { schedule, ..source }));
            }
        }
        // It has been made or removed between the two reads.
        load::source(&tree, source.id)
    };
    Box::new(sources.map(with_schedule).filter_map(Result::transpose))
}
