//! The two ways to run queries: each on any idle connection, or all in one transaction.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use kibar_core::cluster::roster::NodeId;
use kibar_core::time::DAY;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::Row;

use super::connection::{Connection, Query, block_on};
use super::server::Server;
use crate::error::{Error, Result};
use crate::lock::locked;

/// A burst of API requests must not use up the server's connections.
const CONCURRENT_READS: usize = 8;
const IDLE_CONNECTIONS: usize = CONCURRENT_READS + 4;
/// An actor may be waiting for a single query, and a stop for that actor.
const ANSWER_WITHIN: Duration = Duration::from_secs(8);
/// A transaction may have to wait for the write lock, or count all entries.
const ANSWER_IN_TRANSACTION_WITHIN: Duration = Duration::from_secs(60);

/// One writer at a time, in the whole cluster, holds this from its first read to its commit. So `seq` has no gaps,
/// and no decision rests on a row that another node has changed. The number spells "kibar".
const TAKE_WRITE_LOCK: &str = "SELECT pg_advisory_xact_lock(461329555826)";
/// The timeout is for a writer that freezes when no other node is there to interrupt it.
const DESCRIBE_WRITER: &str =
    "SELECT set_config('application_name', $1, true), set_config('idle_in_transaction_session_timeout', '30s', true)";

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

pub struct Pool {
    server: Server,
    idle: Mutex<Vec<Connection>>,
    readers: Semaphore,
}

impl Pool {
    pub fn new(server: Server) -> Arc<Self> {
        Arc::new(Self { server, idle: Mutex::default(), readers: Semaphore::new(CONCURRENT_READS) })
    }

    fn take(&self) -> Result<Connection> {
        let mut idle = locked(&self.idle);
        while let Some(mut connection) = idle.pop() {
            if connection.is_open() {
                return Ok(connection);
            }
        }
        drop(idle);
        Connection::open(&self.server)
    }

    fn put_back(&self, connection: Connection) {
        let mut idle = locked(&self.idle);
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
    }

    /// Runs what cannot be part of a transaction, and may take hours.
    pub fn run_long_script(&self, script: &str) -> Result<()> {
        self.take()?.run_script(script, DAY)
    }

    /// Waits until one more read may begin.
    pub fn admit_reader(&self) -> SemaphorePermit<'_> {
        block_on(self.readers.acquire()).expect("the semaphore is never closed")
    }

    /// Begins a transaction that sees the store as it is at one moment.
    pub fn snapshot(self: &Arc<Self>) -> Result<Arc<Transaction>> {
        let transaction = self.transaction()?;
        transaction.query(Query::new("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))?;
        Ok(transaction)
    }

    /// Begins a transaction that holds the write lock, and returns it with the rows of its first queries.
    pub fn write(self: &Arc<Self>, node: NodeId, first: Vec<Query>) -> Result<(Arc<Transaction>, Vec<Vec<Row>>)> {
        let mut queries = vec![
            Query::new("BEGIN ISOLATION LEVEL READ COMMITTED"),
            Query::new(DESCRIBE_WRITER).with(name_of_writer(node)),
            Query::new(TAKE_WRITE_LOCK),
        ];
        let own_queries = queries.len();
        queries.extend(first);
        let transaction = self.transaction()?;
        let rows = transaction.run(&queries)?.split_off(own_queries);
        Ok((transaction, rows))
    }

    fn transaction(self: &Arc<Self>) -> Result<Arc<Transaction>> {
        Ok(Arc::new(Transaction { pool: self.clone(), connection: Mutex::new(Some(self.take()?)) }))
    }
}

impl Session for Pool {
    fn run(&self, queries: &[Query]) -> Result<Vec<Vec<Row>>> {
        let mut connection = self.take()?;
        // The idle connections are likely to be as dead as this one.
        let rows = connection.run(queries, ANSWER_WITHIN).inspect_err(|_| locked(&self.idle).clear())?;
        self.put_back(connection);
        Ok(rows)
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

/// One that is dropped without a commit closes its connection, and so writes nothing.
pub struct Transaction {
    pool: Arc<Pool>,
    /// `None` once it has ended or failed.
    connection: Mutex<Option<Connection>>,
}

impl Transaction {
    /// Runs the last queries, and returns their rows once they are committed.
    pub fn commit(&self, mut last: Vec<Query>) -> Result<Vec<Vec<Row>>> {
        last.push(Query::new("COMMIT"));
        let mut rows = self.run(&last)?;
        rows.pop();
        locked(&self.connection).take().into_iter().for_each(|connection| self.pool.put_back(connection));
        Ok(rows)
    }

    pub fn run_script(&self, script: &str) -> Result<()> {
        self.on_connection(|connection| connection.run_script(script, ANSWER_IN_TRANSACTION_WITHIN))
    }

    fn on_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut slot = locked(&self.connection);
        let mut connection = slot.take().ok_or_else(|| Error::Away("the transaction has ended".into()))?;
        let value = work(&mut connection)?;
        *slot = Some(connection);
        Ok(value)
    }
}

impl Session for Transaction {
    fn run(&self, queries: &[Query]) -> Result<Vec<Vec<Row>>> {
        self.on_connection(|connection| connection.run(queries, ANSWER_IN_TRANSACTION_WITHIN))
    }
}
