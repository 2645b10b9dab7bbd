//! One connection to the server, used in the blocking style of the [`Store`](crate::Store) interface.

use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Waker};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::runtime::{Builder, Handle};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::query::Query;
use crate::error::{Error, Result, with_causes};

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

type DriverResult<T> = std::result::Result<T, tokio_postgres::Error>;
/// Moves the bytes of a connection while it is polled, and ends with the connection.
type Driver = Pin<Box<dyn Future<Output = DriverResult<()>> + Send>>;

/// It keeps nothing in its session, since a pooler may give that to another client after each transaction.
pub struct Connection {
    client: Client,
    driver: Driver,
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let is_io = std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>());
            let cause = with_causes(&error);
            return if is_io || error.is_closed() { Self::Away(cause) } else { Self::Failed(cause) };
        };
        let cause = refusal.message().to_owned();
        match refusal.code().code().split_at_checked(2).unwrap_or_default() {
            // These are our own, for `kibar.require`.
            ("KB", "EXP") => Self::Expelled,
            ("KB", "NEW") => Self::OtherServer,
            ("KB", "OLD") | ("40", _) => Self::Conflict,
            // A value, a constraint, a limit like that of an index, and a trigger.
            ("22" | "23" | "54" | "P0", _) => Self::RowRefused(cause),
            // A lost connection, a read-only standby or a timed-out transaction, a lack of disk or connections, a lock,
            // and a shutdown.
            ("08" | "25" | "53" | "55" | "57", _) => Self::Away(cause),
            // What a function in someone's index or trigger may raise. Our own raise only the codes above.
            ("0A" | "20" | "21" | "27" | "2F" | "38" | "39" | "44", _) | ("42", "704") => Self::RowRefused(cause),
            _ if refusal.where_().is_some() => Self::RowRefused(cause),
            _ => Self::Failed(format!("PostgreSQL says: {cause}")),
        }
    }
}

fn no_answer(within: Duration) -> String {
    format!("it has not answered within {} s", within.as_secs())
}

impl Connection {
    pub fn open(config: &Config, tls: MakeRustlsConnect, within: Duration) -> Result<Self, String> {
        let connecting = async { tokio::time::timeout(within, config.connect(tls)).await };
        let connected = block_on(connecting).map_err(|_| no_answer(within))?;
        let (client, driver) = connected.map_err(|error| {
            error.as_db_error().map_or_else(|| with_causes(&error), |refusal| refusal.message().into())
        })?;
        Ok(Self { client, driver: Box::pin(driver) })
    }

    /// Whether the server has not hung up while the connection was idle.
    pub fn is_open(&mut self) -> bool {
        let mut driver = tokio::task::unconstrained(&mut self.driver);
        Pin::new(&mut driver).poll(&mut Context::from_waker(Waker::noop())).is_pending()
    }

    /// Sends all the queries at once, and returns the rows of each.
    pub fn run<'q>(&mut self, queries: impl IntoIterator<Item = &'q Query>, within: Duration) -> Result<Vec<Vec<Row>>> {
        drive(&mut self.driver, within, try_join_all(queries.into_iter().map(|query| query.send(&self.client))))
    }
}

fn drive<T>(driver: &mut Driver, within: Duration, request: impl Future<Output = DriverResult<T>>) -> Result<T> {
    block_on(async {
        tokio::select! {
            biased;
            answer = request => Ok(answer?),
            ended = driver => Err(Error::Away(ended.map_or_else(|error| with_causes(&error), |()| "it hung up".into()))),
            () = tokio::time::sleep(within) => Err(Error::Away(no_answer(within))),
        }
    })
}
