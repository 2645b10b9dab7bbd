//! Making the schema `kibar`, and bringing it up to date.

use std::sync::Arc;

use kibar_core::cluster::roster::NodeId;

use super::connection::Query;
use super::pairs::Pairs;
use super::session::{Pool, Session};
use crate::error::{Error, Result};
use crate::layout::history::begin_first_history;
use crate::layout::keys;
use crate::layout::view::{Batch, View};

/// A schema of version N has had the first N of these. One that has been released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema/1.sql")];
const OLDEST_SERVER: i32 = 14;

const LOOK_AT_SERVER: &str = "SELECT current_setting('server_version_num')::integer / 10000, \
                              current_setting('server_encoding'), \
                              EXISTS (SELECT FROM pg_namespace WHERE nspname = 'kibar'), \
                              EXISTS (SELECT FROM pg_tables WHERE schemaname = 'kibar' AND tablename = 'version')";

struct Found {
    has_schema: bool,
    version: usize,
}

/// Any number of nodes may do this at once.
pub fn migrate(pool: &Arc<Pool>) -> Result<()> {
    if look(&**pool)?.version == MIGRATIONS.len() {
        return Ok(());
    }
    let (transaction, _) = pool.write(NodeId::default(), Vec::new())?;
    let found = look(&*transaction)?;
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
    let mut batch = Batch::new(&tree);
    begin_first_history(&mut batch, &mut tree.get(&keys::meta())?.unwrap_or_default())?;
    batch.apply()?;
    let note_version = Query::new("UPDATE kibar.version SET version = $1").with(MIGRATIONS.len() as i32);
    transaction.commit(vec![note_version]).map(drop)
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
