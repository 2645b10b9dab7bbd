//! The tables for plain SQL hold what an export holds.

use std::collections::BTreeMap;

use kibar_core::model::entry::{EntryFields, StoredEntry};
use kibar_core::time::Time;
use serde_json::Value;

use super::*;
use crate::contract::{change_source, fingerprint, put_entry};
use crate::export::Export;

/// Each row as JSON by its id, with times spelled as in an export.
fn rows(database: &TempDatabase) -> BTreeMap<String, Value> {
    let tables = ["sources", "subscriptions", "entries", "stories", "icons"];
    let rows =
        tables.into_iter().flat_map(|table| database.sql(&format!("SELECT to_json(t)::text FROM kibar.{table} t")));
    by_id(rows.map(|row| serde_json::from_str(&row.replace("+00:00\"", "Z\"")).unwrap()))
}

fn exported(store: &Arc<dyn Store>) -> BTreeMap<String, Value> {
    let lines =
        Export::new(store.clone(), None, None).unwrap().map(|line| serde_json::to_value(line.unwrap()).unwrap());
    records_by_id(lines)
}

/// The records that are no deletion or cursor, without their type.
fn records_by_id(lines: impl Iterator<Item = Value>) -> BTreeMap<String, Value> {
    by_id(lines.filter_map(|mut line| {
        let kind = line.as_object_mut()?.remove("type")?;
        (kind != "delete" && kind != "cursor").then_some(line)
    }))
}

fn by_id(records: impl Iterator<Item = Value>) -> BTreeMap<String, Value> {
    records.map(|record| (record["id"].as_str().unwrap().to_owned(), record)).collect()
}

fn assert_tables_match_export(database: &TempDatabase) {
    let exported = exported(&database.open());
    assert!(!exported.is_empty());
    assert_eq!(rows(database), exported);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restore_fills_the_tables_with_every_field_of_the_export() {
    for backup in ["format-1/backup", "format-1/busy-backup", "format-2/backup"] {
        let database = TempDatabase::default();
        database.restore(&fixture(backup)).unwrap();
        assert_tables_match_export(&database);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_tables_follow_changes_and_deletions_and_verify_misses_a_lost_row() {
    let database = TempDatabase::default();
    let store = database.open();
    let mut source = Default::default();
    write(&store, |state| {
        source = add_source(state, "http://a.test/");
        for id in [1, 2, 3].map(|number| source.entry(number)) {
            put_entry(state, id, "first", fingerprint(id, None));
        }
    });
    write(&store, |state| {
        change_source(state, source, |source| source.about.title = Some("Named".into()));
        put_entry(state, source.entry(1), "second", fingerprint(source.entry(1), None));
        state.tables.entries.delete(source.entry(2));
        state.tables.fingerprints.delete(source.entry(2));
    });
    assert_eq!(database.sql("SELECT content FROM kibar.entries ORDER BY id"), ["second", "first"]);
    assert_tables_match_export(&database);
    database.sql("DELETE FROM kibar.entries WHERE content = 'first'");
    assert_eq!(store.verify().unwrap(), ["the table kibar.entries has 1 rows, and the store has 2 entries"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_postgresql_cannot_hold_does_not_stop_a_commit() {
    let database = TempDatabase::default();
    let fields = EntryFields {
        title: Some("a\0b \\u0000".into()),
        published: Some(Time::from_secs(-300_000_000_000)),
        ..EntryFields::default()
    };
    write(&database.open(), |state| {
        let id = add_source(state, "http://a.test/").entry(1);
        state.tables.entries.put(id, StoredEntry::new(id, fields.clone().into(), NOW));
        state.tables.fingerprints.put(id, fingerprint(id, None));
    });
    assert_eq!(database.sql("SELECT title FROM kibar.entries WHERE published IS NULL"), ["a\u{fffd}b \\u0000"]);
}

/// The dump is of the second release, and is never made anew: a later schema must migrate it.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_of_schema_1_opens_whole() {
    let database = TempDatabase::default();
    let read = |name: &str| std::fs::read_to_string(fixture("format-2").join(name)).unwrap();
    connect(&database.url).run([&Query::script(read("postgres-schema-1.sql"))], MINUTE).unwrap();
    let store = database.open();
    assert_whole(&store);
    let found = exported(&store);
    let released = records_by_id(read("export.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()));
    assert!(found.keys().eq(released.keys()));
    for (id, mut record) in released {
        // Schema 1 gave a source the tags of its subscribers. It is exported again without them.
        if id.starts_with('s') && record["tags"] == serde_json::json!(["news"]) {
            record["tags"] = Value::Array(Vec::new());
            record["seq"] = found[&id]["seq"].clone();
        }
        // A story is exported again, with more about each of its sources.
        if id.starts_with('t') {
            record["seq"] = found[&id]["seq"].clone();
            for (place, source) in record["sources"].as_array_mut().unwrap().iter_mut().enumerate() {
                for field in ["entry", "published"] {
                    source[field] = found[&id]["sources"][place][field].clone();
                }
            }
        }
        assert!(record.as_object().unwrap().iter().all(|(field, value)| found[&id][field] == *value), "{id}");
    }
    write(&store, |state| _ = add_source(state, "http://new.test/"));
    assert_tables_match_export(&database);
}

/// The dump is of the third release, and is never made anew.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_of_schema_2_opens_whole() {
    let database = TempDatabase::default();
    let read = |name: &str| std::fs::read_to_string(fixture("format-3").join(name)).unwrap();
    connect(&database.url).run([&Query::script(read("postgres-schema-2.sql"))], MINUTE).unwrap();
    let store = database.open();
    assert_whole(&store);
    let released = records_by_id(read("export.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()));
    assert_eq!(exported(&store), released);
    write(&store, |state| _ = add_source(state, "http://new.test/"));
    assert_tables_match_export(&database);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_migration_waits_for_older_nodes_to_stop_and_then_keeps_them_out() {
    let database = TempDatabase::default();
    let dump = std::fs::read_to_string(fixture("format-2/postgres-schema-1.sql")).unwrap();
    connect(&database.url).run([&Query::script(dump)], MINUTE).unwrap();
    let join =
        "INSERT INTO kibar.nodes (id, profile, lease_seconds, renewed_at, clock_ahead) VALUES (7, '', 30, now(), 0)";
    database.sql(join);
    assert!(matches!(database.try_open(), Err(Error::Refused(why)) if why.contains("stop all older nodes")));
    assert_eq!(database.sql("SELECT version::text FROM kibar.version"), ["1"]);

    database.sql("UPDATE kibar.nodes SET renewed_at = now() - interval '1 min'");
    database.open();
    assert!(connect(&database.url).run([&Query::script(join)], MINUTE).is_err());
}
