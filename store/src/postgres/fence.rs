//! What lets a node commit only while it is a member of the cluster, and never twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use kibar_core::cluster::roster::NodeId;

use super::failover;
use super::query::Query;
use super::session::{Pool, Session, Transaction};
use crate::error::{Error, Result};

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(200);

/// This comes last, since the node cannot renew its lease from then until the commit.
const NOTE_COMMIT: &str = "WITH noted AS (UPDATE kibar.nodes SET last_commit = $2 WHERE id = $1 AND given_up < $2 RETURNING id) \
     SELECT kibar.require(count(*) = 1, 'KBEXP') FROM noted";
const GIVE_UP: &str = "UPDATE kibar.nodes SET given_up = $2 WHERE id = $1 RETURNING last_commit";

pub struct Fence {
    pub node: NodeId,
    /// Whether it waits for a database that went away during a commit, to learn how that ended.
    is_patient: bool,
    commits: AtomicI64,
}

impl Fence {
    pub fn new(node: NodeId, is_patient: bool) -> Self {
        Self { node, is_patient, commits: AtomicI64::default() }
    }

    /// Each commit leaves its number in the node's row, which tells whether one whose answer is lost has landed.
    pub fn commit(&self, pool: &Arc<Pool>, transaction: &Transaction, mut queries: Vec<Query>) -> Result<()> {
        let number = self.commits.fetch_add(1, Ordering::Relaxed) + 1;
        queries.push(self.query(NOTE_COMMIT, number));
        match transaction.commit(queries) {
            Err(Error::Away(_)) if self.is_patient && self.has_landed(pool, number)? => Ok(()),
            committed => committed.map(drop),
        }
    }

    /// If it has not, it no longer can.
    fn has_landed(&self, pool: &Arc<Pool>, number: i64) -> Result<bool> {
        loop {
            match failover::follow_if_changed(pool).and_then(|()| pool.query(self.query(GIVE_UP, number))) {
                Ok(rows) => return Ok(rows.first().ok_or(Error::Expelled)?.get::<_, i64>(0) == number),
                Err(Error::Away(_) | Error::OtherServer) => std::thread::sleep(ASK_AGAIN_AFTER),
                Err(error) => return Err(error),
            }
        }
    }

    fn query(&self, sql: &str, number: i64) -> Query {
        Query::new(sql).with(i64::from(self.node.0)).with(number)
    }
}
