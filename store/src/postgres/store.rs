//! The [`Store`] interface over PostgreSQL.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use kibar_core::cluster::roster::NodeId;
use kibar_core::config::DatabaseUrl;
use kibar_core::politeness::publisher::Publishers;
use kibar_core::state::{Loaded, State, Tables};
use tokio::sync::watch;

use super::attempt::Attempt;
use super::fence::Fence;
use super::prefetch::Prefetch;
use super::query::Query;
use super::server::Servers;
use super::session::{Pool, Readers, Session};
use super::tables::SqlTables;
use super::tree::Pairs;
use super::{failover, schema};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::interface::{Store, Summary};
use crate::layout::listing::HasTree;
use crate::layout::rows::Meta;
use crate::layout::tree::Tree;
use crate::layout::view::{Batch, View};
use crate::layout::{backup, history, keys, verify};
use crate::lock::locked;

/// After so many conflicts, a decision takes the write lock before it reads.
const TRIES_WITHOUT_LOCK: u32 = 2;
/// The pause after a conflict grows by this each time, for up to ten times.
const PAUSE_AFTER_CONFLICT: Duration = Duration::from_millis(5);

const VACUUM: &str = "VACUUM FULL kibar.pairs, kibar.messages, kibar.sources, kibar.subscriptions, kibar.entries, \
                      kibar.stories, kibar.icons";
const BYTES_USED: &str = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class \
                          WHERE relnamespace = 'kibar'::regnamespace AND relkind = 'r'";

pub struct PostgresStore {
    pub(super) pool: Arc<Pool>,
    tables: SqlTables,
    /// Once this is set, the store writes only while that node is a member of the cluster.
    pub(super) fence: OnceLock<Fence>,
    /// As it was last read.
    bytes_used: AtomicU64,
    publishers: Mutex<KnownPublishers>,
    summary: watch::Sender<Summary>,
    /// It holds none of the store, but exports and the node's address are written there.
    folder: Folder,
}

#[derive(Clone, Default)]
struct KnownPublishers {
    /// As [`Meta::publisher_changes`] counts them. `None` before the first reading.
    changes: Option<u64>,
    requests: Arc<Publishers>,
}

impl PostgresStore {
    /// Makes or migrates the schema first, if need be.
    pub fn open(url: &DatabaseUrl, folder: Folder) -> Result<Self> {
        if folder.has_database() {
            log::warn!(path:% = folder.path().display(); "storage.url is set, so the store in this folder is not used");
        }
        let pool = Pool::new(Servers::at(url)?);
        schema::migrate(&pool).map_err(naming_the_setting)?;
        failover::find_server(&pool).map_err(naming_the_setting)?;
        folder.note_postgres()?;
        let store = Self {
            tables: SqlTables::open(&*pool)?,
            pool,
            fence: OnceLock::new(),
            bytes_used: AtomicU64::default(),
            publishers: Mutex::default(),
            summary: watch::Sender::default(),
            folder,
        };
        store.catch_up()?;
        Ok(store)
    }

    /// Whether the database holds a store. It changes nothing.
    pub fn exists(url: &DatabaseUrl) -> Result<bool> {
        schema::exists(&*Pool::new(Servers::at(url)?)).map_err(naming_the_setting)
    }

    /// Fills an empty store from a backup of any format, in one transaction.
    pub fn restore(url: &DatabaseUrl, folder: Folder, backup: &Path) -> Result<()> {
        backup::check(backup)?;
        let store = Self::open(url, folder)?;
        let transaction = store.pool.write(NodeId::default())?;
        let restored = Pairs::tree(transaction.clone());
        if history::has_data(&restored)? {
            return Err(Error::Refused("the store at storage.url has data; restore into an empty database".into()));
        }
        if schema::has_live_nodes(&*transaction)? {
            return Err(Error::Refused("a node is using the database at storage.url; stop it first".into()));
        }
        // The store that the backup is of may have been sending, so no lease counts as handed back.
        transaction.run_script(
            "DELETE FROM kibar.pairs; DELETE FROM kibar.nodes; DELETE FROM kibar.messages; \
             UPDATE kibar.leases SET was_handed_back = false",
        )?;
        let mut batch = Batch::new(&restored);
        backup::restore(backup, &mut batch)?;
        batch.apply()?;
        store.tables.catch_up(&*transaction, &restored, 0)?;
        transaction.commit(Vec::new()).map(drop)
    }

    /// Keeps what is newer than it knows. Threads may come with what they have read in any order.
    fn take_in(&self, meta: &Meta, read_publishers: impl FnOnce() -> Result<Arc<Publishers>>) -> Result<()> {
        let is_behind = |known: &KnownPublishers| known.changes < Some(meta.publisher_changes);
        if is_behind(&locked(&self.publishers)) {
            let requests = read_publishers()?;
            let mut known = locked(&self.publishers);
            if is_behind(&known) {
                *known = KnownPublishers { changes: Some(meta.publisher_changes), requests };
            }
        }
        self.summary.send_if_modified(|summary| {
            let is_newer = meta.summary.seq >= summary.seq && meta.summary != *summary;
            if is_newer {
                summary.clone_from(&meta.summary);
            }
            is_newer
        });
        Ok(())
    }

    fn try_to_transact(&self, decision: &mut dyn FnMut(&mut State) -> Loaded<bool>, tries: u32) -> Result<State> {
        let known = locked(&self.publishers).clone();
        let mut state = State::new(known.requests);
        let attempt = Attempt::begin(&self.pool, &self.tables, self.fence.get(), tries >= TRIES_WITHOUT_LOCK)?;
        let (is_accepted, meta) = attempt.decide(&mut state, decision)?;
        if known.changes < Some(meta.publisher_changes) {
            attempt.give_up()?;
            self.catch_up()?;
            return Err(Error::Conflict);
        }
        let meta = if is_accepted { attempt.commit(&mut state, &meta)? } else { attempt.give_up().map(|()| meta)? };
        self.take_in(&meta, || Ok(state.publishers.clone()))?;
        Ok(state)
    }

    fn on_snapshot<T>(&self, read: impl FnOnce(Arc<dyn Session>) -> Result<T>) -> Result<T> {
        let snapshot = self.pool.snapshot()?;
        let value = read(snapshot.clone())?;
        snapshot.commit(Vec::new())?;
        Ok(value)
    }
}

fn naming_the_setting(error: Error) -> Error {
    match error {
        Error::Away(cause) => Error::Refused(format!("the database at storage.url cannot be used: {cause}")),
        other => other,
    }
}

fn publishers_in(tree: &Arc<dyn Tree>) -> Result<Arc<Publishers>> {
    Ok(Arc::new(tree.get(&keys::publishers())?.unwrap_or_default()))
}

impl HasTree for PostgresStore {
    fn tree(&self) -> Arc<dyn Tree> {
        Pairs::tree(Arc::new(Readers(self.pool.clone())))
    }
}

impl Store for PostgresStore {
    fn load(&self, tables: &mut Tables) -> Result<()> {
        let _admitted = self.pool.admit_reader();
        if tables.entries.missing().is_empty() {
            return Prefetch::new(self.pool.clone()).load(tables);
        }
        // An entry is found in two steps, and must not move between them.
        self.on_snapshot(|snapshot| Prefetch::new(snapshot).load(tables))
    }

    fn transact(&self, decision: &mut dyn FnMut(&mut State) -> Loaded<bool>) -> Result<State> {
        failover::follow_if_changed(&self.pool)?;
        let mut tries = 0;
        loop {
            match self.try_to_transact(decision, tries) {
                Err(Error::Conflict) => std::thread::sleep(PAUSE_AFTER_CONFLICT * tries.min(10)),
                ended => return ended,
            }
            tries += 1;
        }
    }

    fn catch_up(&self) -> Result<()> {
        failover::follow_if_changed(&self.pool)?;
        // This does not queue behind other reads, since a node sends nothing while it is late with it.
        let tree = Pairs::tree(self.pool.clone());
        self.take_in(&tree.get(&keys::meta())?.unwrap_or_default(), || publishers_in(&tree))
    }

    fn sync(&self) -> Result<()> {
        // The server has each commit on its disk before it answers.
        Ok(())
    }

    fn watch(&self) -> watch::Receiver<Summary> {
        self.summary.subscribe()
    }

    fn publishers(&self) -> Arc<Publishers> {
        locked(&self.publishers).requests.clone()
    }

    fn backup(&self, to: &mut dyn Write) -> Result<()> {
        self.on_snapshot(|snapshot| backup::write(&Pairs::tree(snapshot), to))
    }

    fn verify(&self) -> Result<Vec<String>> {
        self.on_snapshot(|snapshot| {
            let tree = Pairs::tree(snapshot.clone());
            let counts = tree.get(&keys::meta())?.unwrap_or_default().summary.counts;
            Ok([verify::verify(&tree)?, self.tables.verify(&*snapshot, &counts)?].concat())
        })
    }

    fn compact(&self) -> Result<()> {
        self.pool.run_long_script(VACUUM)
    }

    fn bytes_used(&self) -> u64 {
        // A table that someone has locked must not hold up the status that would tell of it.
        let queries = [Query::script("SET LOCAL lock_timeout = '100ms'"), Query::new(BYTES_USED)];
        let rows = Readers(self.pool.clone()).run(&queries).unwrap_or_default();
        if let Some(bytes) = rows.iter().flatten().find_map(|row| row.get::<_, Option<i64>>(0)) {
            self.bytes_used.store(bytes as u64, Ordering::Relaxed);
        }
        self.bytes_used.load(Ordering::Relaxed)
    }

    fn bytes_free(&self) -> u64 {
        self.folder.free_bytes()
    }
}
