//! The [`Store`] interface over sled.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kibar_core::model::ids::{SourceId, StoryId};
use kibar_core::model::job::{Job, Lane, Sent};
use kibar_core::outcome::sweep::Deadlines;
use kibar_core::politeness::host::HostState;
use kibar_core::politeness::publisher::Publishers;
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::sources::source::Source;
use kibar_core::state::State;
use kibar_core::state::rows::{StoredDeletion, StoredStory};
use kibar_core::time::Time;
use tokio::sync::watch;

use super::database::Database;
use super::folder::Folder;
use super::key::Key;
use super::rows::Meta;
use super::tree::Tree;
use super::view::{View, scan_backwards};
use super::{backup, commit, hosts, keys, load, migrate, sequence, verify};
use crate::error::{Error, Result};
use crate::interface::{Change, Rows, SourceScope, Store, Summary};

pub struct SledStore {
    database: Database,
    committed: Mutex<Committed>,
    /// How many commits had ended before the last sync began. A sync holds this lock throughout.
    synced_commits: Mutex<u64>,
    summary: watch::Sender<Summary>,
    // Last, so that the folder's lock outlives the database.
    folder: Folder,
}

/// What is kept in memory as it was last committed.
struct Committed {
    meta: Meta,
    publishers: Arc<Publishers>,
    /// How many commits have begun since the store was opened. Readers may see one before it has ended.
    begun: u64,
    ended: u64,
}

impl SledStore {
    /// Opens the folder's store. One of an older format is migrated first.
    pub fn open(mut folder: Folder, cache_bytes: u64) -> Result<Self> {
        folder.recover()?;
        migrate::migrate_folder(&mut folder)?;
        let (database, meta) = Database::open(&folder.database(), folder.is_new, cache_bytes)?;
        let publishers = Arc::new(database.tree.get(&keys::publishers())?.unwrap_or_default());
        Ok(Self {
            database,
            summary: watch::Sender::new(meta.summary.clone()),
            committed: Mutex::new(Committed { meta, publishers, begun: 0, ended: 0 }),
            synced_commits: Mutex::default(),
            folder,
        })
    }

    /// Fills an empty store from a backup of any format. Old cursors are no longer valid in it, and it gives no id
    /// that the original may have given since.
    pub fn restore(mut folder: Folder, backup: &Path) -> Result<()> {
        backup::check(backup)?;
        folder.recover()?;
        if has_data(&folder)? {
            let folder = folder.path().display();
            let problem = format!("the store in {folder} has data; restore into an empty folder with --data");
            return Err(Error::Refused(problem));
        }
        folder.replace_database(|path| Database::create(path, |batch| backup::restore(backup, batch)))
    }

    pub(super) fn tree(&self) -> &Arc<Tree> {
        &self.database.tree
    }

    fn committed(&self) -> MutexGuard<'_, Committed> {
        self.committed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sources_by_id(&self, ids: impl Iterator<Item = Result<SourceId>> + Send + 'static) -> Rows<Source> {
        let tree = self.tree().clone();
        let source = move |id: Result<SourceId>| Ok(tree.get(&keys::source(&id?))?.map(|stored| stored.row));
        Box::new(ids.map(source).filter_map(Result::transpose))
    }
}

/// Looks without migrating, since a folder that is refused must stay as it is.
fn has_data(folder: &Folder) -> Result<bool> {
    if !folder.database().exists() {
        return Ok(false);
    }
    if folder.format() == 1 {
        return migrate::format_1_has_data(folder);
    }
    let (database, meta) = Database::open(&folder.database(), false, 0)?;
    let publishers = database.tree.get(&keys::publishers())?.unwrap_or_default();
    Ok(meta.summary.seq > 0 || publishers != Publishers::default())
}

fn values<V: 'static>(rows: Rows<(Key<V>, V)>) -> impl Iterator<Item = Result<V>> + Send {
    rows.map(|row| Ok(row?.1))
}

impl Store for SledStore {
    fn load(&self, state: &mut State) -> Result<()> {
        load::load(self.tree(), state)
    }

    fn commit(&self, state: &State) -> Result<()> {
        let mut committed = self.committed();
        committed.begun += 1;
        let meta = committed.meta.clone();
        drop(committed);

        let meta = commit::commit(self.tree(), &meta, state)?;
        let summary = meta.summary.clone();
        let mut committed = self.committed();
        committed.meta = meta;
        committed.ended = committed.begun;
        if let Some(change) = state.publishers.changes().next() {
            committed.publishers = change.after.cloned().unwrap_or_default();
        }
        drop(committed);
        if *self.summary.borrow() != summary {
            self.summary.send_replace(summary);
        }
        if state.effects.must_sync { self.sync() } else { Ok(()) }
    }

    fn sync(&self) -> Result<()> {
        let mut synced_commits = self.synced_commits.lock().unwrap_or_else(PoisonError::into_inner);
        let committed = self.committed();
        let Committed { begun, ended, .. } = *committed;
        let progress = committed.meta.progress();
        drop(committed);
        if begun > *synced_commits {
            self.database.sync(progress)?;
            *synced_commits = ended;
        }
        Ok(())
    }

    fn watch(&self) -> watch::Receiver<Summary> {
        self.summary.subscribe()
    }

    fn publishers(&self) -> Arc<Publishers> {
        self.committed().publishers.clone()
    }

    fn deadlines(&self) -> Result<Deadlines> {
        let tree = self.tree();
        Ok(Deadlines {
            timer: tree.first(&keys::timers())?.map(|(key, _)| key.time_at(0)),
            unlisted_entry: tree.first(&keys::chunks_with_unlisted())?.map(|(key, ())| key.time_at(0)),
            deletion: tree.first(&keys::deletions())?.map(|(key, _)| key.time_at(0)),
        })
    }

    fn changes_after(&self, seq: u64) -> Rows<(u64, Change)> {
        sequence::with_rows(self.tree(), sequence::stored_after(self.tree(), seq))
    }

    fn changes_before(&self, seq: u64) -> Rows<(u64, Change)> {
        sequence::with_rows(self.tree(), sequence::stored_before(self.tree(), seq))
    }

    fn kept_deletions(&self) -> Rows<(u64, StoredDeletion)> {
        sequence::kept_deletions(self.tree())
    }

    fn source_with_seq(&self, id: SourceId) -> Result<Option<(u64, Source)>> {
        Ok(self.tree().get(&keys::source(&id))?.map(|stored| (stored.seq, stored.row)))
    }

    fn sources(&self, scope: SourceScope, first: SourceId) -> Rows<Source> {
        let tree = self.tree();
        match scope {
            SourceScope::All => Box::new(values(tree.scan_from(&keys::source(&first))).map(|stored| Ok(stored?.row))),
            SourceScope::InTrouble => self.sources_by_id(values(tree.scan_from(&keys::troubled_source(first)))),
            SourceScope::Within(name) => {
                match values(tree.scan(&keys::addresses_within(name))).collect::<Result<BTreeSet<SourceId>>>() {
                    Ok(mut ids) => self.sources_by_id(ids.split_off(&first).into_iter().map(Ok)),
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
        Box::new(values(scan_backwards(self.tree(), end.whole_table(), end.bytes)).map(|stored| Ok(stored?.row)))
    }

    fn hosts(&self, first: &str, troubled_at: Option<Time>) -> Rows<(String, HostState)> {
        let tree = self.tree().clone();
        let Some(now) = troubled_at else {
            return Box::new(
                tree.scan_from(&keys::host(first)).map(|row| row.map(|(key, host)| (key.name_at(0), host.state))),
            );
        };
        let troubled = tree.scan_from(&keys::troubled_host(first));
        let with_state = move |row: Result<(Key<Time>, Time)>| {
            let (key, until) = row?;
            let name = key.name_at(0);
            let host = if until > now { tree.get(&keys::host(&name))? } else { None };
            Ok(host.map(|host| (name, host.state)))
        };
        Box::new(troubled.map(with_state).filter_map(Result::transpose))
    }

    fn journal(&self, host: &str) -> Result<Vec<Sent>> {
        hosts::journal(self.tree(), host)
    }

    fn robots_copies(&self, host: &str) -> Result<Vec<(String, RobotsCopy)>> {
        self.tree().scan(&keys::robots_of(host)).map(|row| row.map(|(key, copy)| (key.name_at(1), copy))).collect()
    }

    fn first_queued(&self, host: &str, lane: Lane) -> Result<Option<Job>> {
        values(self.tree().scan(&keys::lane(host, lane))).next().transpose()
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

    fn backup(&self, to: &mut dyn Write) -> Result<()> {
        backup::write(&self.tree().snapshot(), to)
    }

    fn verify(&self) -> Result<Vec<String>> {
        verify::verify(&self.tree().snapshot())
    }

    fn bytes_used(&self) -> u64 {
        self.tree().bytes_on_disk()
    }

    fn bytes_free(&self) -> u64 {
        self.folder.free_bytes()
    }
}
