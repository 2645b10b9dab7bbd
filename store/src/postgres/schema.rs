//! Making the schema `kibar`, and bringing it up to date.

use std::sync::Arc;

use kibar_core::cluster::roster::NodeId;

use super::query::Query;
use super::session::{Pool, Session};
use super::tables::SqlTables;
use super::tree::Pairs;
use crate::error::{Error, Result};
use crate::layout::history::begin_first_history;
use crate::layout::keys;
use crate::layout::migrate::from_format2;
use crate::layout::view::{Batch, View};

/// A schema of version N has had the first N of these. One that has been released never changes.
const MIGRATIONS: [&str; 2] = [include_str!("schema/1.sql"), include_str!("schema/2.sql")];
const LIVE_NODES: &str =
    "SELECT FROM kibar.nodes WHERE renewed_at + lease_seconds * interval '1 s' > clock_timestamp()";
const OLDEST_SERVER: i32 = 14;

const LOOK_AT_SERVER: &str = "SELECT current_setting('server_version_num')::integer / 10000, \
                              current_setting('server_encoding'), \
                              EXISTS (SELECT FROM pg_namespace WHERE nspname = 'kibar'), \
                              EXISTS (SELECT FROM pg_tables WHERE schemaname = 'kibar' AND tablename = 'version')";

struct Found {
    has_schema: bool,
    version: usize,
}

/// Any number of nodes may do this at once. It is one transaction, so a kill leaves the old schema whole.
pub fn migrate(pool: &Arc<Pool>) -> Result<()> {
    if look(&**pool)?.version == MIGRATIONS.len() {
        return Ok(());
    }
    let transaction = pool.write(NodeId::default())?;
    let found = look(&*transaction)?;
    if found.version == MIGRATIONS.len() {
        return transaction.commit(Vec::new()).map(drop);
    }
    if found.version > 0 {
        // A node that joins now must either be seen here, or find the new schema.
        transaction.run_script("LOCK TABLE kibar.nodes IN EXCLUSIVE MODE")?;
        if has_live_nodes(&*transaction)? {
            let problem =
                "the database must be migrated, and an older Kibar is still using it; stop all older nodes first";
            return Err(Error::Refused(problem.into()));
        }
        log::warn!(from = found.version, to = MIGRATIONS.len(); "migrating the database; this happens once, and it is safe to stop");
    }
    // A role may own a schema that was made for it, without the right to make one.
    if !found.has_schema {
        transaction.run_script("CREATE SCHEMA kibar")?;
    }
    if found.version == 0 {
        transaction.run_script("CREATE TABLE kibar.version AS SELECT 0 AS version")?;
    }
    for migration in &MIGRATIONS[found.version..] {
        transaction.run_script(migration)?;
    }
    let tree = Pairs::tree(transaction.clone());
    if found.version == 1 {
        let seq_before = tree.get(&keys::meta())?.unwrap_or_default().summary.seq;
        from_format2::convert_in_place(&tree)?;
        SqlTables::open(&*transaction)?.catch_up(&*transaction, &tree, seq_before)?;
    }
    let mut batch = Batch::new(&tree);
    begin_first_history(&mut batch, &mut tree.get(&keys::meta())?.unwrap_or_default())?;
    batch.apply()?;
    let note_version = Query::new("UPDATE kibar.version SET version = $1").with(MIGRATIONS.len() as i32);
    transaction.commit(vec![note_version]).map(drop)
}

pub fn has_live_nodes(session: &dyn Session) -> Result<bool> {
    Ok(!session.query(Query::new(LIVE_NODES))?.is_empty())
}

/// Whether the database holds a store.
pub fn exists(session: &dyn Session) -> Result<bool> {
    Ok(look(session)?.version > 0)
}

/// Refuses a server or a schema that this Kibar cannot use.
fn look(session: &dyn Session) -> Result<Found> {
    let server = session.query(Query::new(LOOK_AT_SERVER))?.remove(0);
    let release: i32 = server.get(0);
    let encoding: &str = server.get(1);
    if release < OLDEST_SERVER {
        return Err(Error::Refused(format!(
            "the server is PostgreSQL {release}; Kibar needs {OLDEST_SERVER} or later"
        )));
    }
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(Error::Refused(format!("the database has the encoding {encoding}; make one with UTF8")));
    }
    let has_version: bool = server.get(3);
    let rows = if has_version { session.query(Query::new("SELECT version FROM kibar.version"))? } else { Vec::new() };
    let version = rows.first().map_or(0, |row| row.get::<_, i32>(0) as usize);
    if version > MIGRATIONS.len() {
        return Err(Error::Refused(format!(
            "the database has schema version {version}, and this Kibar reads up to {}; use a newer Kibar",
            MIGRATIONS.len()
        )));
    }
    Ok(Found { has_schema: server.get(2), version })
}
