//! The older formats, from backups that their releases wrote. Between them, those of format 1 have rows of every table.

use std::collections::BTreeSet;
use std::path::Path;

use kibar_core::model::entry::{EntryFields, StoredEntry};
use kibar_core::model::job::Lane;
use kibar_core::state::{Selection, all};
use kibar_core::text::digest;
use kibar_core::time::Time;

use super::*;
use crate::contract::first_queued;
use crate::interface::{Change, SourceScope};
use crate::layout::backup::Reader;
use crate::layout::keys;
use crate::layout::migrate::{articles, format1};
use crate::layout::view::{Batch, View};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/format-1").join(name)
}

fn rows_of(backup: &str) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
    Reader::open(&fixture(backup)).unwrap().map(Result::unwrap)
}

fn folder_with(backup: &str) -> TempFolder {
    let folder = TempFolder::default();
    fs::write(folder.path("FORMAT"), "kibar store format 1\n").unwrap();
    let db = files::open_sled(&folder.path("sled"), 0).unwrap();
    for (key, value) in rows_of(backup) {
        db.insert(key, value).unwrap();
    }
    db.flush().unwrap();
    folder
}

fn folder_of_format_2() -> TempFolder {
    let folder = TempFolder::default();
    fs::write(folder.path("FORMAT"), "kibar store format 2\n").unwrap();
    let tree = SledTree::open(&folder.path("sled"), 0).unwrap();
    tree.apply(rows_of("../format-2/backup").map(|(key, value)| (key, Some(value))).collect()).unwrap();
    tree.flush_then(|| Ok(fs::write(folder.path("sled/synced"), "0")?)).unwrap();
    folder
}

#[test]
fn every_row_of_format_1_is_carried_over() {
    let mut tables_seen = BTreeSet::new();
    for backup in ["backup", "busy-backup"] {
        let folder = folder_with(backup);
        let store = folder.try_open().unwrap();
        assert_eq!(store.verify().unwrap(), [""; 0]);
        let mut old: Vec<u8> = rows_of(backup).map(|(key, _)| key[0]).collect();
        // The timers that forget deletions have a table of their own now.
        let table_of = |key: Vec<u8>| if key[0] == b'D' { b't' } else { key[0] };
        let new: Vec<u8> = store.tree().all().map(|pair| table_of(pair.unwrap().0)).collect();
        // Each page that waits for its first attempt has gained the timer that gives it up.
        let waiting = store.tree().scan(&keys::queues()).filter(|row| row.as_ref().unwrap().1.given_up_at().is_some());
        old.extend(waiting.map(|_| b't'));
        // Each subscriber of a private source has gained an address of its own.
        for source in store.sources(SourceScope::All, Default::default()).map(Result::unwrap) {
            if source.is_private() {
                old.extend(vec![b'u'; source.subscribers.count()]);
            }
        }
        // `verify` has counted the changes, whose blocks are cut anew for those that are exported again.
        for table in old.iter().filter(|table| **table != b'c') {
            let count = |tables: &[u8]| tables.iter().filter(|other| *other == table).count();
            assert_eq!(count(&new), count(&old), "table {} of {backup}", *table as char);
        }
        tables_seen.extend(old);
    }
    assert_eq!(String::from_utf8(Vec::from_iter(tables_seen)).unwrap(), "RXabcdefghijklmnopqrstuvwxyz");
}

#[test]
fn work_that_was_under_way_in_format_1_goes_on() {
    let folder = folder_with("busy-backup");
    let store = folder.open();
    assert!(store.read(|state| state.numbering.value()).unwrap().after(4) > 1 << 32);
    let source = store.source(SOURCE).unwrap().unwrap();
    assert_eq!(source.reading.validators.etag.unwrap(), b"\"v2\"");
    assert_eq!(store.journal("127.0.2.3").unwrap().lines.len(), 23);
    assert_eq!(first_queued(&store, "127.0.2.7", Lane::Pages).unwrap().hop.url.path(), "/3");
    assert_eq!(store.robots_copies("127.0.2.7").unwrap()[0].1.rules.crawl_delay.unwrap().as_secs(), 600);

    let token = source.push.token.unwrap();
    let subscription = store.read(|state| state.hub_subscriptions.cloned(&token)).unwrap().unwrap();
    let form = subscription.form(&source.url, token);
    assert!(
        form.contains("a1378bb082948d6fe7f7c8b60401a7e0") && form.contains("secret=32f6eae5fdcc885b07e17389cdfbb3ab"),
        "{form}"
    );

    let preview = store.read(|state| state.previews.cloned(&digest("http://127.0.2.4:53913/preview")));
    assert_eq!(preview.unwrap().unwrap().result.unwrap()[0].fields.title.as_deref(), Some("Previewed"));
    let budget = store.read(|state| state.model_budget.cloned(&())).unwrap().unwrap();
    assert!(budget.next_call(60) > source.schedule.last_good_poll.unwrap());

    let unlisted = store.read(|state| {
        state.select(Selection::UnlistedEntries { kept_from_by: Time::from_micros(i64::MAX), limit: 10 })?;
        let ids = state.fingerprints.in_memory(..).into_iter().map(|(id, _)| id);
        all(ids.map(|id| Ok(state.entries.cloned(id)?.unwrap().fields.title.clone().unwrap())))
    });
    assert_eq!(unlisted.unwrap(), ["Post 1"]);
}

#[test]
fn a_migration_that_was_stopped_at_any_step_is_finished_by_the_next_start() {
    for (from, old_folder) in [(1, (|| folder_with("backup")) as fn() -> TempFolder), (2, folder_of_format_2)] {
        // Each step is the name that the new database has, the folder's format, and whether the old database is whole.
        let steps =
            [("sled.partial", from, true), ("sled.next", from, true), ("sled.next", 3, true), ("sled.next", 3, false)];
        for (name, format, has_old_database) in steps {
            let done = old_folder();
            let summary = done.open().summary();
            assert!(summary.counts.entries > 0);
            files::wait_until_closed(&done.path("sled")).unwrap();

            let stopped = old_folder();
            fs::rename(done.path("sled"), stopped.path(name)).unwrap();
            fs::write(stopped.path("FORMAT"), format!("kibar store format {format}\n")).unwrap();
            if !has_old_database {
                fs::remove_file(stopped.path("sled/db")).unwrap();
            }
            assert_eq!(stopped.open().summary(), summary, "from {from}: {name} in format {format}");
            assert_eq!(fs::read_dir(stopped.path("")).unwrap().count(), 2);
        }
    }
}

#[test]
fn a_power_cut_right_after_a_migration_loses_nothing() {
    let folder = folder_with("backup");
    power_cut::begin_recording();
    let summary = folder.open().summary();
    let survivor = TempFolder::default();
    power_cut::copy_what_survives(&folder.path(""), &survivor.path(""));
    assert_eq!(survivor.open().summary(), summary);
}

#[test]
fn a_restore_refuses_a_folder_of_format_1_with_data_without_migrating_it() {
    let folder = folder_with("backup");
    assert!(matches!(SledStore::restore(folder.lock(), &fixture("backup")), Err(Error::Refused(_))));
    assert_eq!(fs::read_to_string(folder.path("FORMAT")).unwrap(), "kibar store format 1\n");
}

#[test]
fn the_refs_of_format_1_become_subscriptions_that_an_old_cursor_gets() {
    let old_source = |(key, value): (Vec<u8>, Vec<u8>)| {
        (key[0] == b's').then(|| postcard::from_bytes::<format1::Source>(&value).unwrap())
    };
    let mut refs = Vec::new();
    let mut subscriptions = Vec::new();
    for backup in ["backup", "busy-backup"] {
        let sources = Vec::from_iter(rows_of(backup).filter_map(old_source));
        let old_seq = sources.iter().map(|source| source.seq).max().unwrap();
        for source in sources {
            refs.extend(source.refs.into_iter().filter(|reference| !reference.is_empty()));
        }
        let folder = folder_with(backup);
        for change in folder.open().changes_after(old_seq) {
            if let (_, Change::Subscription(subscription)) = change.unwrap() {
                subscriptions.push(subscription.reference);
            }
        }
    }
    assert!(!refs.is_empty());
    assert_eq!(subscriptions, refs);
}

#[test]
fn private_entries_and_later_posts_at_one_link_get_articles_of_their_own() {
    let folder = TempFolder::default();
    let store = folder.try_open().unwrap();
    store
        .transact(&mut |state| {
            for is_private in [false, true] {
                let source = add_source(state, "http://a.test/");
                change_source(state, source, |source| source.credentials = is_private.then(Default::default));
                for (number, link) in [(1, "latest"), (2, "latest"), (3, "log#1"), (4, "log#2")] {
                    let id = source.entry(number);
                    let url = Some(format!("http://a.test/{link}"));
                    let fields = EntryFields { url, title: Some(number.to_string()), ..EntryFields::default() };
                    let mut known = fingerprint(id, None);
                    known.keys.link = digest(link);
                    state.tables.entries.put(id, StoredEntry::new(id, fields.into(), NOW));
                    state.tables.fingerprints.put(id, known);
                }
            }
            Ok(true)
        })
        .unwrap();
    articles::mark_articles(&mut Batch::new(&store.tree())).unwrap();
    let key = |change: Result<_>| {
        if let (_, Change::Entry(entry)) = change.unwrap() { Some(entry.article_key()) } else { None }
    };
    assert_eq!(BTreeSet::from_iter(store.changes_after(0).filter_map(key)).len(), 8);
}
