//! The table through which nodes send each other messages.

use std::collections::BTreeMap;

use kibar_core::cluster::message::{Addressee, NodeMessage};

use super::connection::Query;
use super::session::Session;
use crate::error::Result;
use crate::layout::codec;

/// A hint for a lease that no one holds is not kept, since its next holder reads the store.
const SEND: &str = "INSERT INTO kibar.messages (addressee, body) \
                    SELECT addressee, body FROM unnest($1::bigint[], $2::boolean[], $3::bytea[]) \
                        AS sent (addressee, is_hint, body) \
                    WHERE NOT is_hint OR (SELECT holder FROM kibar.leases WHERE id = -1 - addressee) IS NOT NULL";
const RECEIVE: &str = "DELETE FROM kibar.messages WHERE addressee = ANY($1) RETURNING id, body";
/// Whoever waited for these has given up.
pub const FORGET_OLD: &str = "DELETE FROM kibar.messages WHERE sent_at < now() - interval '10 minutes'";

fn number(addressee: Addressee) -> i64 {
    match addressee {
        Addressee::Node(node) => node.0.into(),
        Addressee::Holder(lease) => -1 - i64::from(lease.0),
    }
}

/// Those for one addressee share a row, and keep their order.
pub fn send(messages: &[(Addressee, NodeMessage)]) -> Result<Option<Query>> {
    if messages.is_empty() {
        return Ok(None);
    }
    let mut bodies = BTreeMap::<(i64, bool), Vec<u8>>::new();
    for (addressee, message) in messages {
        codec::append(bodies.entry((number(*addressee), message.is_hint())).or_default(), message)?;
    }
    let (addressees, are_hints): (Vec<i64>, Vec<bool>) = bodies.keys().copied().unzip();
    let query = Query::new(SEND).with(addressees).with(are_hints).with(Vec::from_iter(bodies.into_values()));
    Ok(Some(query))
}

/// Takes the messages out of the table, oldest first.
pub fn receive(session: &dyn Session, addressees: &[Addressee]) -> Result<Vec<NodeMessage>> {
    let mut rows = session.query(Query::new(RECEIVE).with(Vec::from_iter(addressees.iter().copied().map(number))))?;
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
