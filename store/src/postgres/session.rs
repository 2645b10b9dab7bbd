//! The two ways to run queries: each group in a transaction of its own, or many groups in one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use kibar_core::cluster::roster::NodeId;
use kibar_core::time::DAY;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::Row;

use super::connection::{Connection, block_on};
use super::query::Query;
use super::server::Servers;
use crate::error::{Error, Result};
use crate::lock::locked;

/// A burst of API requests must not use up the server's connections.
const CONCURRENT_READS: usize = 8;
const IDLE_CONNECTIONS: usize = CONCURRENT_READS + 4;
/// An actor may be waiting for a single query, and a stop for that actor.
const ANSWER_WITHIN: Duration = Duration::from_secs(8);
/// A transaction may have to wait for the write lock, or count all entries.
const ANSWER_IN_TRANSACTION_WITHIN: Duration = Duration::from_secs(60);

/// Every statement is meant to use an index, which the planner cannot tell of a table that is new or grows fast.
const SETTINGS: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; \
                        SET LOCAL jit = off; SET LOCAL client_min_messages = error; \
                        SELECT set_config('synchronous_commit', 'on', true) \
                            WHERE current_setting('synchronous_commit') = 'off'";

/// Takes the lock that orders the commits of the whole cluster, so that `seq` rises. The number spells "kibar".
pub fn take_write_lock() -> Query {
    Query::script("SELECT pg_advisory_xact_lock(461329555826)")
}

pub trait Session: Send + Sync {
    /// Sends all the queries at once, and returns the rows of each.
    fn run(&self, queries: &[Query]) -> Result<Vec<Vec<Row>>>;

    fn query(&self, query: Query) -> Result<Vec<Row>> {
        Ok(self.run(&[query])?.pop().unwrap_or_default())
    }
}

/// The name under which the server lists a node's connection while that writes.
pub fn name_of_writer(node: NodeId) -> String {
    format!("kibar node {node} writing")
}

/// Which server a pool expects to find. `failover` says why that matters.
#[derive(Clone, PartialEq)]
pub enum Expected {
    /// Before the schema has been looked at.
    Any,
    /// As `kibar.server_identity()` gives it.
    Server(String),
}

#[derive(Clone, Copy)]
enum Purpose {
    Single,
    Snapshot,
    Writing(NodeId),
}

pub struct Pool {
    servers: Servers,
    idle: Mutex<Vec<Connection>>,
    readers: Semaphore,
    expected: Mutex<Expected>,
    has_met_other_server: Mutex<bool>,
}

impl Pool {
    pub fn new(servers: Servers) -> Arc<Self> {
        Arc::new(Self {
            servers,
            idle: Mutex::default(),
            readers: Semaphore::new(CONCURRENT_READS),
            expected: Mutex::new(Expected::Any),
            has_met_other_server: Mutex::default(),
        })
    }

    pub fn expected(&self) -> Expected {
        locked(&self.expected).clone()
    }

    /// From now on, a transaction on any other server fails before it has read or written anything.
    pub fn expect(&self, identity: String) {
        *locked(&self.expected) = Expected::Server(identity);
        *locked(&self.has_met_other_server) = false;
    }

    pub fn has_met_other_server(&self) -> bool {
        *locked(&self.has_met_other_server)
    }

    fn take(&self) -> Result<Connection> {
        let mut idle = locked(&self.idle);
        while let Some(mut connection) = idle.pop() {
            if connection.is_open() {
                return Ok(connection);
            }
        }
        drop(idle);
        self.servers.connect()
    }

    fn put_back(&self, connection: Connection) {
        let mut idle = locked(&self.idle);
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
    }

    /// Ends the transaction in which an error has happened.
    fn clean_up(&self, mut connection: Connection, error: &Error) {
        match error {
            // The idle connections are likely to be as dead as this one.
            Error::Away(_) => return locked(&self.idle).clear(),
            Error::OtherServer => *locked(&self.has_met_other_server) = true,
            _ => {}
        }
        if connection.run([&Query::script("ROLLBACK")], ANSWER_WITHIN).is_ok() {
            self.put_back(connection);
        }
    }

    /// Runs what cannot be part of a transaction, and may take hours.
    pub fn run_long_script(&self, script: &str) -> Result<()> {
        self.take()?.run([&Query::script(script)], DAY).map(drop)
    }

    /// Waits until one more read may begin.
    pub fn admit_reader(&self) -> SemaphorePermit<'_> {
        block_on(self.readers.acquire()).expect("the semaphore is never closed")
    }

    /// A transaction that sees the store as it is at one moment.
    pub fn snapshot(self: &Arc<Self>) -> Result<Arc<Transaction>> {
        self.transaction(vec![Query::script(opening(Purpose::Snapshot, &self.expected()))])
    }

    /// A transaction that holds the write lock.
    pub fn write(self: &Arc<Self>, node: NodeId) -> Result<Arc<Transaction>> {
        self.transaction(vec![Query::script(opening(Purpose::Writing(node), &self.expected())), take_write_lock()])
    }

    /// As [`Self::write`], on whichever server answers.
    pub fn write_on_any_server(self: &Arc<Self>, node: NodeId) -> Result<Arc<Transaction>> {
        self.transaction(vec![Query::script(opening(Purpose::Writing(node), &Expected::Any)), take_write_lock()])
    }

    fn transaction(self: &Arc<Self>, unsent: Vec<Query>) -> Result<Arc<Transaction>> {
        let open = Open { connection: self.take()?, unsent };
        Ok(Arc::new(Transaction { pool: self.clone(), open: Mutex::new(Some(open)) }))
    }
}

/// The script that begins a transaction. The server stops waiting for a lock before we do, or its sessions would pile up.
fn opening(purpose: Purpose, expected: &Expected) -> String {
    let (isolation, within) = match purpose {
        Purpose::Single => ("READ COMMITTED", ANSWER_WITHIN),
        Purpose::Snapshot => ("REPEATABLE READ READ ONLY", ANSWER_IN_TRANSACTION_WITHIN),
        Purpose::Writing(_) => ("READ COMMITTED", ANSWER_IN_TRANSACTION_WITHIN),
    };
    let seconds = within.as_secs() - 1;
    let mut script = format!("BEGIN ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = '{seconds}s'; {SETTINGS}");
    if let Purpose::Writing(node) = purpose {
        // The timeout is for a writer that freezes when no other node is there to interrupt it.
        let name = name_of_writer(node);
        script += &format!("; SET LOCAL application_name = '{name}'");
        script += "; SET LOCAL idle_in_transaction_session_timeout = '30s'";
    }
    if let Expected::Server(identity) = expected {
        let identity = identity.replace(['\'', '\\'], "");
        script += &format!("; SELECT kibar.require(kibar.server_identity() = '{identity}', 'KBNEW')");
    }
    script
}

impl Session for Pool {
    fn run(&self, queries: &[Query]) -> Result<Vec<Vec<Row>>> {
        let mut connection = self.take()?;
        let [begin, commit] = [opening(Purpose::Single, &self.expected()), "COMMIT".into()].map(Query::script);
        match connection.run([&begin].into_iter().chain(queries).chain([&commit]), ANSWER_WITHIN) {
            Ok(rows) => {
                self.put_back(connection);
                Ok(rows.into_iter().skip(1).take(queries.len()).collect())
            }
            Err(error) => {
                self.clean_up(connection, &error);
                Err(error)
            }
        }
    }
}

/// The pool, for the reads of which there can be many at once.
pub struct Readers(pub Arc<Pool>);

impl Session for Readers {
    fn run(&self, queries: &[Query]) -> Result<Vec<Vec<Row>>> {
        let _admitted = self.0.admit_reader();
        self.0.run(queries)
    }
}

/// It begins with its first queries. One that is dropped without a commit closes its connection, and so writes nothing.
pub struct Transaction {
    pool: Arc<Pool>,
    /// `None` once it has ended or failed.
    open: Mutex<Option<Open>>,
}

struct Open {
    connection: Connection,
    /// These share the trip of the next queries.
    unsent: Vec<Query>,
}

impl Transaction {
    /// Ends a snapshot, and goes on as a transaction that may write. It does not take the write lock.
    pub fn begin_writing(&self, node: NodeId) {
        if let Some(open) = &mut *locked(&self.open) {
            let opening = opening(Purpose::Writing(node), &self.pool.expected());
            open.unsent.push(Query::script(format!("COMMIT; {opening}")));
        }
    }

    /// Runs the last queries, and returns their rows once they are committed.
    pub fn commit(&self, mut last: Vec<Query>) -> Result<Vec<Vec<Row>>> {
        last.push(Query::script("COMMIT"));
        let mut rows = self.run(&last)?;
        rows.pop();
        locked(&self.open).take().into_iter().for_each(|open| self.pool.put_back(open.connection));
        Ok(rows)
    }

    /// Writes nothing, and returns the error.
    pub fn roll_back<T>(&self, error: Error) -> Result<T> {
        if let Some(open) = locked(&self.open).take() {
            self.pool.clean_up(open.connection, &error);
        }
        Err(error)
    }

    pub fn run_script(&self, script: &str) -> Result<()> {
        self.query(Query::script(script)).map(drop)
    }
}

impl Session for Transaction {
    fn run(&self, queries: &[Query]) -> Result<Vec<Vec<Row>>> {
        let mut slot = locked(&self.open);
        let Open { mut connection, unsent } =
            slot.take().ok_or_else(|| Error::Away("the transaction has ended".into()))?;
        match connection.run(unsent.iter().chain(queries), ANSWER_IN_TRANSACTION_WITHIN) {
            Ok(mut rows) => {
                *slot = Some(Open { connection, unsent: Vec::new() });
                Ok(rows.split_off(unsent.len()))
            }
            Err(error) => {
                self.pool.clean_up(connection, &error);
                Err(error)
            }
        }
    }
}
