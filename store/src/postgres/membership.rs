//! One node's part in the cluster: its row among the nodes, its leases, and its messages.
//!
//! A node renews one row, and holds its leases for as long as that row is there. Each of its commits writes that row
//! too, so none lands once the node has been removed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::message::{Addressee, NodeMessage};
use kibar_core::cluster::roster::{Holding, Member, NodeId, Plan, Profile, Roster};
use kibar_core::sources::source::Source;
use kibar_core::time::Time;
use tokio_postgres::Row;

use super::fence::Fence;
use super::query::Query;
use super::session::{Expected, Readers, Session, name_of_writer};
use super::store::PostgresStore;
use super::{failover, messages, pairs};
use crate::error::{Error, Result};
use crate::interface::Rows;
use crate::layout::FORMAT;
use crate::lock::locked;

/// On a new or restarted server, every node has a whole lease in which to store what it has fetched.
const IS_LOST: &str = "greatest(renewed_at, (SELECT since FROM kibar.server)) + lease_seconds * interval '1 s' \
                       < clock_timestamp()";
const REQUIRE_MEMBER: &str = "SELECT kibar.require(EXISTS (SELECT FROM kibar.nodes WHERE id = $1), 'KBEXP')";
const JOIN: &str = "INSERT INTO kibar.nodes (id, profile, lease_seconds, renewed_at, clock_ahead, store_format) \
                    VALUES ($1, $2, $3, clock_timestamp(), 0, $4)";
const RENEW: &str = "UPDATE kibar.nodes SET profile = $2, renewed_at = clock_timestamp(), \
                         clock_ahead = $3 - extract(epoch FROM clock_timestamp())::float8 \
                     WHERE id = $1 RETURNING id";
const LEAVE: &str = "DELETE FROM kibar.nodes WHERE id = $1";
const HOLDINGS: &str = "SELECT id, holder, recovered_at FROM kibar.leases ORDER BY id";
const TAKE: &str = "UPDATE kibar.leases SET holder = $1, was_handed_back = false, \
                        recovered_at = CASE WHEN was_handed_back THEN least(recovered_at, $3) ELSE $3 END \
                    WHERE id = ANY($2) AND holder IS NULL RETURNING id, holder, recovered_at";
const HAND_BACK: &str = "UPDATE kibar.leases SET holder = NULL, was_handed_back = true \
                         WHERE id = ANY($2) AND holder = $1";
const INTERRUPT: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
                         WHERE application_name = $1 AND datname = current_database() AND usename = current_user \
                             AND wait_event = 'ClientRead' AND state_change < clock_timestamp() - interval '1 s'";

pub struct Membership {
    store: Arc<PostgresStore>,
    node: NodeId,
    /// What it knows of its leases holds only on this server.
    joined_on: Mutex<Expected>,
}

impl Membership {
    /// From now on the store writes only while this node is a member. If it `is_patient`, a commit during which the
    /// database goes away waits for its return, so that an error always means that nothing was written.
    pub fn new(store: Arc<PostgresStore>, node: NodeId, is_patient: bool) -> Self {
        store.fence.get_or_init(|| Fence::new(node, is_patient));
        Self { store, node, joined_on: Mutex::new(Expected::Any) }
    }

    pub fn node(&self) -> NodeId {
        self.node
    }

    fn own(&self, sql: &str) -> Query {
        Query::new(sql).with(i64::from(self.node.0))
    }

    /// Becomes a member that holds no lease.
    pub fn join(&self, profile: &Profile, lease: Duration) -> Result<()> {
        let join = self.own(JOIN).with(to_json(profile)?).with(lease.as_secs_f64()).with(FORMAT as i32);
        failover::follow_if_changed(&self.store.pool)?;
        let server = self.store.pool.expected();
        self.store.pool.run(&[self.own(LEAVE), join, self.own(messages::GIVE_BACK)])?;
        *locked(&self.joined_on) = server;
        Ok(())
    }

    /// The leases that it still holds count as not handed back.
    pub fn leave(&self) -> Result<()> {
        self.store.pool.query(self.own(LEAVE)).map(drop)
    }

    /// Starts its lease anew, and returns the cluster as it then is.
    pub fn renew(&self, profile: &Profile, now: Time) -> Result<Roster> {
        let members = format!(
            "SELECT id, profile, lease_seconds, extract(epoch FROM clock_timestamp() - renewed_at)::float8, \
                 {IS_LOST}, clock_ahead FROM kibar.nodes ORDER BY id"
        );
        let renew = self.own(RENEW).with(to_json(profile)?).with(now.micros() as f64 / 1e6);
        failover::follow_if_changed(&self.store.pool)?;
        let rows = self.store.pool.run(&[renew, Query::new(members), Query::new(HOLDINGS)])?;
        if rows[0].is_empty() {
            return Err(Error::Expelled);
        }
        let members = rows[1].iter().map(member_of).collect::<Result<_>>()?;
        Ok(Roster { members, holdings: rows[2].iter().map(holding_of).collect() })
    }

    /// Ends the transaction of another node, if that is writing and has kept the server waiting for a second.
    pub fn interrupt(&self, node: NodeId) -> Result<()> {
        self.store.pool.query(Query::new(INTERRUPT).with(name_of_writer(node))).map(drop)
    }

    /// Removes the nodes whose lease has run out, which frees what they held. Returns them.
    pub fn expel_lost(&self) -> Result<Vec<NodeId>> {
        let expel = Query::new(format!("DELETE FROM kibar.nodes WHERE {IS_LOST} AND id <> $1 RETURNING id"));
        let transaction = self.store.pool.write(self.node)?;
        let rows = transaction.commit(vec![expel.with(i64::from(self.node.0)), Query::new(messages::FORGET_OLD)])?;
        Ok(rows[0].iter().map(|row| node_of(row.get(0))).collect())
    }

    /// Takes those of the plan's leases that are still free, and returns them.
    pub fn take(&self, plan: &Plan, now: Time) -> Result<Vec<Holding>> {
        let transaction = self.store.pool.write(self.node)?;
        let take = self.own(TAKE).with(numbers(&plan.take)).with(now.micros());
        let taken = transaction.run(&[self.own(REQUIRE_MEMBER), take])?.remove(1);
        if plan.is_all_or_none && taken.len() < plan.take.len() {
            return Ok(Vec::new());
        }
        transaction.commit(vec![Query::new(messages::FORGET_OLD)])?;
        Ok(taken.iter().map(holding_of).collect())
    }

    /// All that was sent under these leases must have been stored.
    pub fn hand_back(&self, leases: &[Lease]) -> Result<()> {
        self.store.pool.query(self.own(HAND_BACK).with(numbers(leases))).map(drop)
    }

    pub fn send(&self, messages: &[(Addressee, NodeMessage)]) -> Result<()> {
        self.store.pool.run(&messages::send(messages)?).map(drop)
    }

    /// Takes the new messages for this node and for these leases. It fails if the node has to join anew.
    pub fn receive(&self, leases: &[Lease]) -> Result<Vec<NodeMessage>> {
        if *locked(&self.joined_on) != self.store.pool.expected() {
            return Err(Error::OtherServer);
        }
        let addressees = leases.iter().copied().map(Addressee::Holder).chain([Addressee::Node(self.node)]);
        messages::receive(&*self.store.pool, self.node, &Vec::from_iter(addressees))
    }

    pub fn sources_in(&self, shard: Lease) -> Rows<Source> {
        pairs::sources_in(Arc::new(Readers(self.store.pool.clone())), shard)
    }
}

fn to_json(profile: &Profile) -> Result<String> {
    Ok(serde_json::to_string(profile).map_err(std::io::Error::from)?)
}

fn numbers(leases: &[Lease]) -> Vec<i16> {
    leases.iter().map(|lease| lease.0 as i16).collect()
}

fn node_of(number: i64) -> NodeId {
    NodeId(number as u32)
}

fn member_of(row: &Row) -> Result<Member> {
    let duration = |column: usize| Duration::try_from_secs_f64(row.get(column)).unwrap_or_default();
    Ok(Member {
        id: node_of(row.get(0)),
        profile: serde_json::from_str(row.get(1)).map_err(std::io::Error::from)?,
        lease: duration(2),
        silent_for: duration(3),
        is_lost: row.get(4),
        clock_ahead: row.get(5),
    })
}

fn holding_of(row: &Row) -> Holding {
    Holding {
        lease: Lease(row.get::<_, i16>(0) as u16),
        holder: row.get::<_, Option<i64>>(1).map(node_of),
        recovered_at: Time::from_micros(row.get(2)),
    }
}
