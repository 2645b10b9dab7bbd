//! One connection to the server, used in the blocking style of the [`Store`](crate::Store) interface.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Waker};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::runtime::{Builder, Handle};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use super::server::{Server, with_causes};
use crate::error::{Error, Result};

const CONNECT_WITHIN: Duration = Duration::from_secs(5);

/// Every statement is meant to use an index, which the planner cannot tell of a table that is new or grows fast.
const SETTINGS: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; \
                        SET jit = off; SET plan_cache_mode = force_generic_plan; SET client_min_messages = error";

/// A thread that only watches the sockets and the timers. The caller's own thread does the reading and writing.
static REACTOR: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("the system allows an event loop");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

/// Waits for a future on any thread, even that of an actor.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let _within_reactor = REACTOR.enter();
    // An actor's task may have used up its budget, and would not get a new one while it blocks here.
    futures_executor::block_on(tokio::task::unconstrained(future))
}

/// A statement with its parameters.
pub struct Query {
    sql: String,
    parameters: Vec<Box<dyn ToSql + Sync>>,
}

impl Query {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), parameters: Vec::new() }
    }

    pub fn with(mut self, parameter: impl ToSql + Sync + 'static) -> Self {
        self.parameters.push(Box::new(parameter));
        self
    }
}

type DriverResult<T> = std::result::Result<T, tokio_postgres::Error>;
/// Moves the bytes of a connection while it is polled, and ends with the connection.
type Driver = Pin<Box<dyn Future<Output = DriverResult<()>> + Send>>;

/// After an error it must be dropped, which also rolls its transaction back.
pub struct Connection {
    client: Client,
    driver: Driver,
    prepared: HashMap<String, Statement>,
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let is_io = std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>());
            let cause = with_causes(&error);
            return if is_io || error.is_closed() { Self::Away(cause) } else { Self::Failed(cause) };
        };
        // These are the classes of a lost connection, a read-only standby or a timed-out transaction, a deadlock,
        // a lack of disk or connections, a lock, and a shutdown.
        let may_pass =
            ["08", "25", "40", "53", "55", "57"].iter().any(|class| refusal.code().code().starts_with(class));
        let cause = refusal.message().to_owned();
        if may_pass { Self::Away(cause) } else { Self::Failed(format!("PostgreSQL says: {cause}")) }
    }
}

fn no_answer(within: Duration) -> Error {
    Error::Away(format!("it has not answered within {} s", within.as_secs()))
}

impl Connection {
    pub fn open(server: &Server) -> Result<Self> {
        let connecting =
            async { tokio::time::timeout(CONNECT_WITHIN, server.config.connect(server.tls.clone())).await };
        let connected = block_on(connecting).map_err(|_| no_answer(CONNECT_WITHIN))?;
        let (client, driver) = connected.map_err(|error| {
            Error::Away(error.as_db_error().map_or_else(|| with_causes(&error), |refusal| refusal.message().into()))
        })?;
        let mut connection = Self { client, driver: Box::pin(driver), prepared: HashMap::new() };
        connection.run_script(SETTINGS, CONNECT_WITHIN)?;
        Ok(connection)
    }

    /// Whether the server has not hung up while the connection was idle.
    pub fn is_open(&mut self) -> bool {
        let mut driver = tokio::task::unconstrained(&mut self.driver);
        Pin::new(&mut driver).poll(&mut Context::from_waker(Waker::noop())).is_pending()
    }

    /// Sends all the queries at once, and returns the rows of each.
    pub fn run(&mut self, queries: &[Query], within: Duration) -> Result<Vec<Vec<Row>>> {
        let Self { client, driver, prepared } = self;
        for query in queries {
            if !prepared.contains_key(&query.sql) {
                prepared.insert(query.sql.clone(), drive(driver, within, client.prepare(&query.sql))?);
            }
        }
        let send = async |query: &Query| {
            let parameters = Vec::from_iter(query.parameters.iter().map(AsRef::as_ref));
            client.query(&prepared[&query.sql], &parameters).await
        };
        drive(driver, within, try_join_all(queries.iter().map(&send)))
    }

    pub fn run_script(&mut self, script: &str, within: Duration) -> Result<()> {
        drive(&mut self.driver, within, self.client.batch_execute(script))
    }
}

fn drive<T>(driver: &mut Driver, within: Duration, request: impl Future<Output = DriverResult<T>>) -> Result<T> {
    block_on(async {
        tokio::select! {
            biased;
            answer = request => Ok(answer?),
            ended = driver => Err(Error::Away(ended.map_or_else(|error| with_causes(&error), |()| "it hung up".into()))),
            () = tokio::time::sleep(within) => Err(no_answer(within)),
        }
    })
}
