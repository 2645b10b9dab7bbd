//! The contract, and what only this back end has to prove. These tests need a server:
//! `pg_virtualenv cargo test --workspace -- --ignored postgres::`

mod concurrency;
mod failover;
mod membership;
mod tables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kibar_core::config::DatabaseUrl;
use kibar_core::model::job::{Job, Kind, Lane, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::state::rows::QueuePlace;
use kibar_core::time::MINUTE;
use tempfile::TempDir;

use super::PostgresStore;
use super::connection::Connection;
use super::query::Query;
use super::server::Servers;
use crate::contract::{Backend, NOW, add_source, assert_whole, contract_tests, first_queued, noise, write};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::interface::Store;
use crate::sled::SledStore;

/// A new database on the server that the `PG` variables name.
struct TempDatabase {
    url: DatabaseUrl,
    folders: TempDir,
}

fn url_of(database: &str) -> DatabaseUrl {
    let [user, password, port] = ["PGUSER", "PGPASSWORD", "PGPORT"].map(|name| std::env::var(name).expect(name));
    format!("postgres://{user}:{password}@127.0.0.1:{port}/{database}").parse().unwrap()
}

fn connect(url: &DatabaseUrl) -> Connection {
    Servers::at(url).unwrap().connect().unwrap()
}

impl Default for TempDatabase {
    fn default() -> Self {
        let name = format!("kibar_test_{:x}", fastrand::u64(..));
        connect(&url_of("postgres")).run([&Query::script(format!("CREATE DATABASE {name}"))], MINUTE).unwrap();
        Self { url: url_of(&name), folders: tempfile::tempdir().unwrap() }
    }
}

impl TempDatabase {
    fn path(&self, name: &str) -> PathBuf {
        self.folders.path().join(name)
    }

    fn new_folder(&self) -> Folder {
        Folder::lock(&self.path(&fastrand::u64(..).to_string())).unwrap().unwrap()
    }

    fn try_open(&self) -> Result<Arc<PostgresStore>> {
        PostgresStore::open(&self.url, self.new_folder()).map(Arc::new)
    }

    fn restore(&self, backup: &Path) -> Result<()> {
        PostgresStore::restore(&self.url, self.new_folder(), backup)
    }

    /// The first column of each row, which must be text.
    fn sql(&self, sql: &str) -> Vec<String> {
        connect(&self.url).run(&[Query::new(sql)], MINUTE).unwrap()[0].iter().map(|row| row.get(0)).collect()
    }
}

impl Backend for TempDatabase {
    fn open(&self) -> Arc<dyn Store> {
        self.try_open().unwrap()
    }
}

contract_tests!(TempDatabase, ignore = "needs PostgreSQL");

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nodes_that_start_and_write_at_once_make_one_schema_and_one_sequence_without_gaps() {
    let database = TempDatabase::default();
    std::thread::scope(|scope| {
        for node in 0..4 {
            let database = &database;
            scope.spawn(move || {
                let store = database.open();
                for number in 0..25 {
                    write(&store, |state| _ = add_source(state, &format!("http://a.test/{node}/{number}")));
                }
            });
        }
    });
    let store = database.open();
    assert_eq!(Vec::from_iter(store.changes_after(0).map(|change| change.unwrap().0)), Vec::from_iter(1..=100));
    assert_whole(&store);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_schema_is_refused() {
    let database = TempDatabase::default();
    database.open();
    database.sql("UPDATE kibar.version SET version = 99");
    assert!(matches!(database.try_open(), Err(Error::Refused(why)) if why.contains("version 99")));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn keys_that_no_index_would_take_are_kept_apart() {
    let store = TempDatabase::default().open();
    let hosts = ["a", "b"].map(|end| noise(5000, 1) + end);
    let job =
        |page| Job::new(Task::Page(page), Kind::Page, "http://a.test/".parse().unwrap(), Wait::new(NOW, Rule::Gap));
    for (page, host) in (1..).zip(&hosts) {
        write(&store, |state| state.tables.queue.put(QueuePlace::of(host, &job(page)), job(page)));
    }
    assert_eq!(hosts.each_ref().map(|host| first_queued(&store, host, Lane::Pages)), [Some(job(1)), Some(job(2))]);
    write(&store, |state| state.tables.queue.delete(QueuePlace::of(&hosts[0], &job(1))));
    assert_eq!(store.first_of_each_queue().unwrap(), [(hosts[1].clone(), job(2))]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_moves_in_from_sled_and_out_again_with_every_change() {
    let database = TempDatabase::default();
    let through_sled = |backup: &Path, name: &str| {
        let folder = || Folder::lock(&database.path(name)).unwrap().unwrap();
        SledStore::restore(folder(), backup).unwrap();
        Arc::new(SledStore::open(folder(), 0).unwrap()) as Arc<dyn Store>
    };
    let back_up = |store: &Arc<dyn Store>| {
        store.backup(&mut std::fs::File::create(database.path("backup")).unwrap()).unwrap();
        database.path("backup")
    };
    let changes = |store: &Arc<dyn Store>| Vec::from_iter(store.changes_after(0).map(Result::unwrap));

    let first = through_sled(&fixture("format-1/busy-backup"), "first");
    database.restore(&back_up(&first)).unwrap();
    let second = database.open();
    let third = through_sled(&back_up(&second), "third");
    assert!(!changes(&first).is_empty());
    for store in [&second, &third] {
        assert_eq!(changes(store), changes(&first));
        assert_ne!(store.summary().epoch, first.summary().epoch);
        assert_whole(store);
    }
    assert!(matches!(database.restore(&database.path("backup")), Err(Error::Refused(why)) if why.contains("has data")));
}
