//! The copy of the records that a reader service queries. It is written in the same transaction as the store.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use kibar_core::model::records::{Line, Record, RecordType};
use kibar_core::state::{State, Table};
use kibar_core::time::Time;
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};

use super::query::Query;
use super::session::Session;
use crate::error::{Error, Result};
use crate::interface::{Change, Counts, Listing};
use crate::layout::keys;
use crate::layout::rows::{Block, StoredChange};
use crate::layout::tree::Tree;
use crate::layout::view::View;

const TABLES: [&str; 5] = ["sources", "subscriptions", "entries", "stories", "icons"];
/// The years 1 to 9999. PostgreSQL does not read the others as exports spell them.
const STORABLE_TIMES: Range<Time> = Time::from_secs(-62_135_596_800)..Time::from_secs(253_402_300_800);
const RECORDS_PER_FILL: usize = 256;

const COLUMNS: &str = "SELECT attname::text FROM pg_attribute \
                       WHERE attrelid = ('kibar.' || $1)::regclass AND attnum > 0 AND NOT attisdropped";

pub struct SqlTables {
    /// For each table, the statement that stores a JSON array of export lines in it.
    upserts: BTreeMap<&'static str, String>,
}

impl SqlTables {
    pub fn open(session: &dyn Session) -> Result<Self> {
        let columns = session.run(&TABLES.map(|table| Query::new(COLUMNS).with(table)))?;
        let mut upserts = BTreeMap::new();
        for (table, columns) in TABLES.into_iter().zip(columns) {
            let assignments = columns.iter().map(|row| format!("\"{0}\" = excluded.\"{0}\"", row.get::<_, &str>(0)));
            let upsert = format!(
                "INSERT INTO kibar.{table} SELECT * FROM json_populate_recordset(NULL::kibar.{table}, $1::text::json) \
                 ON CONFLICT (id) DO UPDATE SET {}",
                Vec::from_iter(assignments).join(", ")
            );
            upserts.insert(table, upsert);
        }
        Ok(Self { upserts })
    }

    /// The queries that bring the tables up to a commit, which has appended these changes.
    pub fn follow(&self, state: &State, appended: Block) -> Result<Vec<Query>> {
        // Each of these has just been written, and so is in memory.
        let record_of = |change| match change {
            StoredChange::Source(id) => Some(Record::Source(state.sources.get(&id).ok()??.record())),
            StoredChange::Subscription(id) => Some(Record::Subscription(state.subscriptions.cloned(&id).ok()??)),
            StoredChange::Entry(entry) => Some(Record::Entry(entry.into_record().into())),
            StoredChange::Story(id) => Some(Record::Story(state.stories.get(&id).ok()??.record())),
            StoredChange::Icon(id) => Some(Record::Icon(state.icons.cloned(&id).ok()??.into_record())),
            StoredChange::Delete(_) => None,
        };
        let records = appended.into_iter().filter_map(|(seq, change)| Some((seq, record_of(change)?)));
        let mut queries = self.store(records.collect())?;
        queries.extend(delete("entries", &state.fingerprints));
        queries.extend(delete("subscriptions", &state.subscriptions));
        queries.extend(delete("sources", &state.sources));
        queries.extend(delete("stories", &state.stories));
        queries.extend(delete("icons", &state.icons));
        Ok(queries)
    }

    /// Brings the tables up to all of a store's changes after `seq`.
    pub fn catch_up(&self, session: &dyn Session, tree: &Arc<dyn Tree>, seq: u64) -> Result<()> {
        let has_rows = seq > 0;
        let mut records = Vec::new();
        for change in tree.changes_after(seq) {
            let (seq, change) = change?;
            let record = match change {
                Change::Source(id) => tree.get(&keys::source(&id))?.map(|stored| Record::Source(stored.row.record())),
                Change::Subscription(subscription) => Some(Record::Subscription(subscription)),
                Change::Entry(entry) => Some(Record::Entry(entry.into_record().into())),
                Change::Story(story) => Some(Record::Story(story.record())),
                Change::Icon(icon) => Some(Record::Icon(icon.into_record())),
                Change::Delete(deleted) if has_rows => {
                    session.query(delete_ids(table_of(deleted.of), vec![deleted.id]))?;
                    None
                }
                Change::Delete(_) => None,
            };
            records.extend(record.map(|record| (seq, record)));
            if records.len() == RECORDS_PER_FILL {
                session.run(&self.store(std::mem::take(&mut records))?)?;
            }
        }
        session.run(&self.store(records)?).map(drop)
    }

    /// Returns a problem for each table that has not as many rows as the store has records.
    pub fn verify(&self, session: &dyn Session, counts: &Counts) -> Result<Vec<String>> {
        let sources = counts.sources.values().sum();
        let mut problems = Vec::new();
        for (table, expected) in
            [("sources", sources), ("entries", counts.entries), ("stories", counts.stories), ("icons", counts.icons)]
        {
            let rows: i64 = session.query(Query::new(format!("SELECT count(*) FROM kibar.{table}")))?[0].get(0);
            if rows as u64 != expected {
                problems.push(format!("the table kibar.{table} has {rows} rows, and the store has {expected} {table}"));
            }
        }
        Ok(problems)
    }

    fn store(&self, records: Vec<(u64, Record)>) -> Result<Vec<Query>> {
        let mut lines = BTreeMap::<&str, Vec<Line>>::new();
        for (seq, mut record) in records {
            let table = match &mut record {
                Record::Source(_) => "sources",
                Record::Subscription(_) => "subscriptions",
                Record::Story(_) => "stories",
                Record::Icon(_) => "icons",
                Record::Entry(entry) => {
                    entry.published.take_if(|time| !STORABLE_TIMES.contains(time));
                    entry.updated.take_if(|time| !STORABLE_TIMES.contains(time));
                    "entries"
                }
                Record::Delete(_) | Record::Cursor { .. } => continue,
            };
            lines.entry(table).or_default().push(Line { seq: Some(seq), record });
        }
        lines.into_iter().map(|(table, lines)| Ok(Query::new(&self.upserts[table]).with(to_json(&lines)?))).collect()
    }
}

fn delete<K: Ord + Clone + ToString, V>(table: &str, rows: &Table<K, V>) -> Option<Query> {
    let ids = Vec::from_iter(rows.changes().filter(|row| row.after.is_none()).map(|row| row.key.to_string()));
    (!ids.is_empty()).then(|| delete_ids(table, ids))
}

fn delete_ids(table: &str, ids: Vec<String>) -> Query {
    Query::new(format!("DELETE FROM kibar.{table} WHERE id = ANY($1)")).with(ids)
}

fn table_of(record: RecordType) -> &'static str {
    match record {
        RecordType::Source => "sources",
        RecordType::Subscription => "subscriptions",
        RecordType::Entry => "entries",
        RecordType::Story => "stories",
        RecordType::Icon => "icons",
    }
}

fn to_json(lines: &[Line]) -> Result<String> {
    let mut json = Vec::new();
    lines.serialize(&mut serde_json::Serializer::with_formatter(&mut json, WithoutNul)).map_err(io::Error::from)?;
    String::from_utf8(json).map_err(|error| Error::Failed(error.to_string()))
}

/// PostgreSQL's text cannot hold U+0000, so this writes U+FFFD for it.
struct WithoutNul;

impl Formatter for WithoutNul {
    fn write_char_escape<W: ?Sized + io::Write>(&mut self, writer: &mut W, escape: CharEscape) -> io::Result<()> {
        match escape {
            CharEscape::AsciiControl(0) => writer.write_all("\u{fffd}".as_bytes()),
            other => CompactFormatter.write_char_escape(writer, other),
        }
    }
}
