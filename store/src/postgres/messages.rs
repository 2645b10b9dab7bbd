//! The table through which nodes send each other messages.
//!
//! One that asks for work stays there until that work is committed. If its node is lost first, the next holder gets it.

use kibar_core::cluster::message::{Addressee, NodeMessage, Work};
use kibar_core::cluster::roster::NodeId;
use kibar_core::state::effects::Effects;

use super::query::Query;
use super::session::Session;
use crate::error::Result;
use crate::layout::codec;

/// A hint for a lease that no one holds is not kept, since its next holder reads the store.
const SEND: &str = "INSERT INTO kibar.messages (addressee, work, body) \
                    SELECT addressee, work, body FROM unnest($1, $2, $3, $4) AS sent (addressee, is_hint, work, body) \
                    WHERE NOT is_hint OR (SELECT holder FROM kibar.leases WHERE id = -1 - addressee) IS NOT NULL";
const RECEIVE: &str = "WITH told AS (DELETE FROM kibar.messages WHERE addressee = ANY($1) AND work IS NULL \
                           RETURNING id, body), \
                       asked AS (UPDATE kibar.messages SET taken_by = $2 \
                           WHERE addressee = ANY($1) AND work IS NOT NULL AND taken_by IS DISTINCT FROM $2 \
                           RETURNING id, body) \
                       SELECT * FROM told UNION ALL SELECT * FROM asked";
const FINISH: &str = "DELETE FROM kibar.messages WHERE work = ANY($1) AND taken_by IS NOT NULL";
/// For a node that has forgotten what it had taken.
pub const GIVE_BACK: &str = "UPDATE kibar.messages SET taken_by = NULL WHERE work IS NOT NULL AND taken_by = $1";
/// Whoever waited for these has given up.
pub const FORGET_OLD: &str = "DELETE FROM kibar.messages WHERE sent_at < now() - interval '10 minutes'";

fn number(addressee: Addressee) -> i64 {
    match addressee {
        Addressee::Node(node) => node.0.into(),
        Addressee::Holder(lease) => -1 - i64::from(lease.0),
    }
}

/// The queries for what a decision has finished and what it sends.
pub fn with_commit(effects: &Effects) -> Result<Vec<Query>> {
    Ok(finish(effects.finished.iter().copied()).into_iter().chain(send(&effects.messages)?).collect())
}

fn finish(work: impl Iterator<Item = Work>) -> Option<Query> {
    let numbers = Vec::from_iter(work.map(|work| work.0 as i64));
    (!numbers.is_empty()).then(|| Query::new(FINISH).with(numbers))
}

/// The hints for one addressee share a row. A message that passes work on takes the place of the one that brought it.
pub fn send(messages: &[(Addressee, NodeMessage)]) -> Result<Vec<Query>> {
    if messages.is_empty() {
        return Ok(Vec::new());
    }
    let mut rows = Vec::<(i64, bool, Option<i64>, Vec<u8>)>::new();
    for (addressee, message) in messages {
        let addressee = number(*addressee);
        let shared = rows.iter().position(|(to, is_hint, ..)| message.is_hint() && *is_hint && *to == addressee);
        let place = shared.unwrap_or_else(|| {
            rows.push((addressee, message.is_hint(), message.work().map(|work| work.0 as i64), Vec::new()));
            rows.len() - 1
        });
        codec::append(&mut rows[place].3, message)?;
    }
    let (addressees, are_hints, work, bodies): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.into_iter().collect();
    let send = Query::new(SEND).with(addressees).with(are_hints).with(work).with(bodies);
    Ok(finish(messages.iter().filter_map(|(_, message)| message.work())).into_iter().chain([send]).collect())
}

/// Returns the messages that this node has not had yet, oldest first.
pub fn receive(session: &dyn Session, node: NodeId, addressees: &[Addressee]) -> Result<Vec<NodeMessage>> {
    let addressees = Vec::from_iter(addressees.iter().copied().map(number));
    let mut rows = session.query(Query::new(RECEIVE).with(addressees).with(i64::from(node.0)))?;
    rows.sort_by_key(|row| row.get::<_, i64>(0));
    let mut messages = Vec::new();
    for row in rows {
        match codec::decode_each(row.get(1)) {
            Ok(decoded) => messages.extend(decoded),
            Err(error) => log::warn!(error:%; "a message from another node is dropped"),
        }
    }
    Ok(messages)
}
