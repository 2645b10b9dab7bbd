//! The [`Store`] interface over PostgreSQL.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use kibar_core::cluster::roster::NodeId;
use kibar_core::politeness::publisher::Publishers;
use kibar_core::state::{Loaded, State, Tables};
use tokio::sync::watch;
use url::Url;

use super::connection::Query;
use super::pairs::{self, Pairs};
use super::prefetch::Prefetch;
use super::server::Server;
use super::session::{Pool, Readers, Session, Transaction};
use super::tables::SqlTables;
use super::{messages, schema};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::interface::{Store, Summary};
use crate::layout::listing::HasTree;
use crate::layout::rows::Meta;
use crate::layout::tree::Tree;
use crate::layout::view::{Batch, View};
use crate::layout::{backup, codec, commit, history, keys, verify};
use crate::lock::locked;

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(200);

const LAST_COMMIT: &str = "SELECT last_commit FROM kibar.nodes WHERE id = $1";
const NOTE_COMMIT: &str = "UPDATE kibar.nodes SET last_commit = $2 WHERE id = $1";
const VACUUM: &str = "VACUUM FULL kibar.pairs, kibar.messages, kibar.sources, kibar.subscriptions, kibar.entries, \
                      kibar.stories, kibar.icons";
const BYTES_USED: &str = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class \
                          WHERE relnamespace = 'kibar'::regnamespace AND relkind = 'r'";

pub struct PostgresStore {
    pub(super) pool: Arc<Pool>,
    tables: SqlTables,
    /// Once this is set, the store writes only while that node is a member of the cluster.
    pub(super) writer: OnceLock<Writer>,
    commits: AtomicI64,
    publishers: Mutex<KnownPublishers>,
    summary: watch::Sender<Summary>,
    /// It holds none of the store, but exports and the node's address are written there.
    folder: Folder,
}

#[derive(Clone, Copy)]
pub(super) struct Writer {
    pub node: NodeId,
    /// Whether it waits for a database that went away during a commit, to learn how that ended.
    pub is_patient: bool,
}

#[derive(Default)]
struct KnownPublishers {
    /// As [`Meta::publisher_changes`] counts them. `None` before the first reading.
    changes: Option<u64>,
    requests: Arc<Publishers>,
}

impl PostgresStore {
    /// Makes or migrates the schema first, if need be.
    pub fn open(url: &Url, folder: Folder) -> Result<Self> {
        if folder.has_database() {
            log::warn!(path:% = folder.path().display(); "storage.url is set, so the store in this folder is not used");
        }
        let pool = Pool::new(Server::at(url)?);
        schema::migrate(&pool).map_err(naming_the_setting)?;
        let store = Self {
            tables: SqlTables::open(&*pool)?,
            pool,
            writer: OnceLock::new(),
            commits: AtomicI64::default(),
            publishers: Mutex::default(),
            summary: watch::Sender::default(),
            folder,
        };
        store.catch_up()?;
        Ok(store)
    }

    /// Whether the database holds a store. It changes nothing.
    pub fn exists(url: &Url) -> Result<bool> {
        schema::exists(&*Pool::new(Server::at(url)?)).map_err(naming_the_setting)
    }

    /// Fills an empty store from a backup of any format, in one transaction.
    pub fn restore(url: &Url, folder: Folder, backup: &Path) -> Result<()> {
        backup::check(backup)?;
        let store = Self::open(url, folder)?;
        let (transaction, _) = store.pool.write(NodeId::default(), Vec::new())?;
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

    /// Takes the write lock, and returns the store's meta row as it then stands.
    fn begin(&self) -> Result<(Arc<Transaction>, Meta)> {
        let node = self.writer.get().map(|writer| writer.node);
        let first = vec![last_commit(node.unwrap_or_default()), pairs::get([&keys::meta().bytes])];
        let (transaction, rows) = self.pool.write(node.unwrap_or_default(), first)?;
        if node.is_some() && rows[0].is_empty() {
            return Err(Error::Expelled);
        }
        let row = rows[1].first().ok_or_else(|| Error::Damaged("its meta row is missing".into()))?;
        let meta = codec::decode(&keys::meta(), &pairs::pair_of(row).1)?;
        self.take_in(&meta, || publishers_in(&Pairs::tree(transaction.clone())))?;
        Ok((transaction, meta))
    }

    /// Each commit leaves its number in the node's row, so that one whose answer is lost is never made twice.
    fn commit(&self, transaction: &Transaction, mut queries: Vec<Query>) -> Result<()> {
        let writer = match self.writer.get() {
            Some(writer) if !queries.is_empty() => writer,
            _ => return transaction.commit(queries).map(drop),
        };
        let number = self.commits.fetch_add(1, Ordering::Relaxed) + 1;
        queries.push(Query::new(NOTE_COMMIT).with(i64::from(writer.node.0)).with(number));
        match transaction.commit(queries) {
            Err(Error::Away(_)) if writer.is_patient && self.await_last_commit(writer.node)? == number => Ok(()),
            committed => committed.map(drop),
        }
    }

    fn await_last_commit(&self, node: NodeId) -> Result<i64> {
        loop {
            // Whoever has the lock knows that all earlier transactions have ended.
            match self.pool.write(node, vec![last_commit(node)]) {
                Ok((_, rows)) => return rows[0].first().map(|row| row.get(0)).ok_or(Error::Expelled),
                Err(Error::Away(_)) => std::thread::sleep(ASK_AGAIN_AFTER),
                Err(error) => return Err(error),
            }
        }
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

pub(super) fn last_commit(node: NodeId) -> Query {
    Query::new(LAST_COMMIT).with(i64::from(node.0))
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
        let (transaction, meta) = self.begin()?;
        let prefetch = Prefetch::new(transaction.clone());
        let mut state = State::new(self.publishers());
        if !state.decide(|tables| prefetch.load(tables), decision)? {
            transaction.commit(Vec::new())?;
            return Ok(state);
        }
        prefetch.fetch_keys(commit::keys_to_be_read(&state))?;
        let written = commit::commit(&(prefetch.clone() as Arc<dyn Tree>), &meta, &mut state)?;
        let mut queries = pairs::write(prefetch.take_writes())?;
        queries.extend(self.tables.follow(&state, written.appended)?);
        queries.extend(messages::send(&state.effects.messages)?);
        self.commit(&transaction, queries)?;
        self.take_in(&written.meta, || Ok(state.publishers.clone()))?;
        Ok(state)
    }

    fn catch_up(&self) -> Result<()> {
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
        let rows = Readers(self.pool.clone()).query(Query::new(BYTES_USED)).unwrap_or_default();
        rows.first().and_then(|row| row.get::<_, Option<i64>>(0)).unwrap_or_default() as u64
    }

    fn bytes_free(&self) -> u64 {
        self.folder.free_bytes()
    }
}
