//! Noticing a server that may have lost commits: a promoted replica, a recovery to an earlier time, a restored dump.
//!
//! The database notes which server it was last written on. A plain restart cannot be told from those, and is treated alike.

use std::sync::Arc;

use kibar_core::cluster::roster::NodeId;

use super::query::Query;
use super::session::{Pool, Session};
use super::tree::Pairs;
use crate::error::Result;
use crate::layout::history::skip_lost_changes;
use crate::layout::view::Batch;

const LOOK: &str = "SELECT kibar.server_identity(), identity FROM kibar.server";
/// A lease that seems handed back may have been taken since, so its hosts are to wait a gap.
const ADOPT: &str = "UPDATE kibar.server SET identity = kibar.server_identity(), since = clock_timestamp(); \
                     UPDATE kibar.leases SET was_handed_back = false";

/// Makes the server that now answers safe to use, and has the pool expect it.
pub fn follow_server(pool: &Arc<Pool>) -> Result<()> {
    let transaction = pool.write_on_any_server(NodeId::default())?;
    let found = transaction.query(Query::new(LOOK))?.remove(0);
    let identity: String = found.get(0);
    let is_another = identity != found.get::<_, &str>(1);
    if is_another {
        skip_lost_changes(&mut Batch::new(&Pairs::tree(transaction.clone())))?;
        transaction.run_script(ADOPT)?;
    }
    transaction.commit(Vec::new())?;
    if is_another {
        log::warn!("the database server has been restarted or replaced, so ids and seq skip all that it may have lost");
    }
    pool.expect(identity);
    Ok(())
}

/// As [`follow_server`], but it does not wait for the write lock if the server is the one that was last written on.
pub fn find_server(pool: &Arc<Pool>) -> Result<()> {
    let found = pool.query(Query::new(LOOK))?.remove(0);
    if found.get::<_, &str>(0) != found.get::<_, &str>(1) {
        return follow_server(pool);
    }
    pool.expect(found.get(0));
    Ok(())
}

/// Does nothing unless a transaction has failed because the server was another.
pub fn follow_if_changed(pool: &Arc<Pool>) -> Result<()> {
    if pool.has_met_other_server() { follow_server(pool) } else { Ok(()) }
}
