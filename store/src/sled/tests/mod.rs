//! The contract, and what only this back end has to prove: its files, and its older formats.

mod migration;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Kind, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::politeness::robots::RobotsAnswer;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::tree::SledTree;
use super::{SledStore, files};
use crate::contract::{
    Backend, NOW, add_source, assert_whole, change_source, contract_tests, fingerprint, noise, put_entry, write,
};
use crate::error::{Error, Result};
use crate::folder::{Folder, power_cut};
use crate::interface::{Listing, Store};
use crate::layout::codec;
use crate::layout::key::Key;
use crate::layout::listing::HasTree;
use crate::layout::tree::Tree;
use crate::layout::view::View;

const SOURCE: SourceId = SourceId { number: 1 };

struct TempFolder(TempDir);

impl Default for TempFolder {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl TempFolder {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn lock(&self) -> Folder {
        Folder::lock(self.0.path()).unwrap().unwrap()
    }

    fn try_open(&self) -> Result<SledStore> {
        SledStore::open(self.lock(), 64 << 20)
    }
}

impl Backend for TempFolder {
    fn open(&self) -> Arc<dyn Store> {
        Arc::new(self.try_open().unwrap())
    }
}

contract_tests!(TempFolder, cfg(test));

/// Commits entries of 200 KB, which would make pages too large for sled's log if they were stored whole.
fn add_large_entries(store: &Arc<dyn Store>, numbers: std::ops::Range<u64>, must_sync: bool) {
    for id in numbers.map(|number| SOURCE.entry(number)) {
        write(store, |state| {
            put_entry(state, id, &noise(200_000, id.number), fingerprint(id, Some(0)));
            state.effects.must_sync = must_sync;
        });
    }
}

#[test]
fn a_row_can_gain_a_field_at_any_depth() {
    #[derive(Serialize, Deserialize)]
    struct Old {
        name: String,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct New {
        name: String,
        #[serde(default)]
        label: Option<String>,
    }
    let key = Key::<(Vec<New>, u8)>::table(b's');
    let bytes = codec::encode(&key, &(vec![Old { name: "kept".into() }], 7)).unwrap();
    assert_eq!(codec::decode(&key, &bytes).unwrap(), (vec![New { name: "kept".into(), label: None }], 7));
}

#[test]
fn work_for_another_host_can_be_stored() {
    let url = "http://a.test/robots.txt".parse().unwrap();
    let job =
        Job::new(Task::Poll(SOURCE), Kind::Feed, "http://a.test/".parse().unwrap(), Wait::new(NOW, Rule::Redirect));
    for message in [HostMessage::Job(Box::new(job)), HostMessage::Robots(url, Ok(RobotsAnswer::File(vec![255])))] {
        let key = Key::<HostMessage>::table(b'q');
        assert_eq!(codec::decode(&key, &codec::encode(&key, &message).unwrap()).unwrap(), message);
    }
}

#[test]
fn a_snapshot_keeps_what_is_overwritten_or_deleted_and_hides_what_is_added() {
    let folder = TempFolder::default();
    let tree = SledTree::open(&folder.path("sled"), 0).unwrap();
    let pair = |key: u8, size: usize| (vec![key], vec![key; size]);
    let before = Vec::from_iter((0..200).step_by(2).map(|key| pair(key, usize::from(key) * 100)));
    tree.apply(before.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect()).unwrap();
    let snapshot = tree.snapshot();
    let mut pairs = snapshot.all();
    let mut seen = Vec::from_iter(pairs.next());
    tree.apply((0..220).map(|key| (vec![key], (key % 3 > 0).then(|| vec![1]))).collect()).unwrap();
    seen.extend(pairs);
    assert!(seen.into_iter().map(Result::unwrap).eq(before));
    assert_eq!(snapshot.get_bytes(&[1]).unwrap(), None);
    assert_eq!(tree.value(&[2]).unwrap(), Some(vec![1]));
}

#[test]
fn a_power_cut_that_discards_all_unsynced_writes_loses_no_synced_commit() {
    power_cut::begin_recording();
    let folder = TempFolder::default();
    let store = folder.open();
    write(&store, |state| _ = add_source(state, "http://a.test/"));
    for round in 0..4 {
        add_large_entries(&store, 10 * round + 1..10 * round + 6, false);
        add_large_entries(&store, 10 * round + 6..10 * round + 7, true);
        add_large_entries(&store, 10 * round + 7..10 * round + 11, false);
        let survivor = TempFolder::default();
        power_cut::copy_what_survives(&folder.path(""), &survivor.path(""));
        let survivor = survivor.open();
        assert_eq!(survivor.summary().counts.entries, 10 * round + 6);
        assert_whole(&survivor);
    }
    assert_eq!(
        fs::read_dir(folder.path("sled/blobs")).unwrap().count(),
        0,
        "sled has written files that it never syncs"
    );
}

#[test]
fn a_log_that_is_cut_short_is_reported_as_damage_and_never_opens_as_an_older_store() {
    for tenths_left in [0, 1, 3, 5, 7] {
        let folder = TempFolder::default();
        write(&folder.open(), |state| _ = add_source(state, "http://a.test/"));
        add_large_entries(&folder.open(), 1..8, true);
        add_large_entries(&folder.open(), 8..15, true);
        files::wait_until_closed(&folder.path("sled")).unwrap();
        let log = fs::File::options().write(true).open(folder.path("sled/db")).unwrap();
        log.set_len(log.metadata().unwrap().len() * tenths_left / 10).unwrap();
        let read_all = |store: SledStore| store.changes_after(0).try_fold(0, |count, change| change.map(|_| count + 1));
        match folder.try_open().and_then(read_all) {
            Err(error @ Error::Damaged(_)) => assert!(error.to_string().contains("restore")),
            other => panic!("with {tenths_left} tenths left: {other:?}"),
        }
    }
}

#[test]
fn a_restored_store_has_the_same_rows_and_a_history_of_its_own() {
    let original = TempFolder::default();
    let store = original.open();
    write(&store, |state| _ = add_source(state, "http://a.test/"));
    add_large_entries(&store, 1..3, false);
    store.backup(&mut fs::File::create(original.path("backup")).unwrap()).unwrap();
    let copy = TempFolder::default();
    SledStore::restore(copy.lock(), &original.path("backup")).unwrap();
    let restored = copy.open();
    assert!(restored.changes_after(0).map(Result::unwrap).eq(store.changes_after(0).map(Result::unwrap)));
    assert_ne!(restored.summary().epoch, store.summary().epoch);
    assert!(restored.read(|state| state.numbering.value()).unwrap().after(1) > 1 << 32);
}

#[test]
fn losing_an_acknowledged_change_that_no_export_shows_is_noticed_too() {
    let folder = TempFolder::default();
    write(&folder.open(), |state| _ = add_source(state, "http://a.test/"));
    let old_epoch = folder.open().summary().epoch;
    files::wait_until_closed(&folder.path("sled")).unwrap();
    let earlier = TempFolder::default();
    fs::create_dir(earlier.path("sled")).unwrap();
    for name in ["FORMAT", "sled/conf", "sled/db"] {
        fs::copy(folder.path(name), earlier.path(name)).unwrap();
    }
    let store = folder.open();
    write(&store, |state| change_source(state, SOURCE, |source| source.revision += 1));
    write(&store, |state| state.effects.must_sync = true);
    fs::copy(folder.path("sled/synced"), earlier.path("sled/synced")).unwrap();
    assert!(matches!(earlier.try_open(), Err(Error::Damaged(_))));

    fs::remove_file(earlier.path("sled/synced")).unwrap();
    let accepted = earlier.open();
    assert_ne!(accepted.summary().epoch, old_epoch);
    assert!(accepted.read(|state| state.numbering.value()).unwrap().after(1) > 1 << 32);
}

#[test]
fn compacting_returns_the_space_and_leaves_no_trace_of_what_was_deleted() {
    let folder = TempFolder::default();
    let store = folder.open();
    let is_on_disk = || {
        let files = fs::read_dir(folder.path("sled")).unwrap().filter_map(|file| fs::read(file.unwrap().path()).ok());
        files.into_iter().any(|bytes| bytes.windows(11).any(|window| window == b"secret.test"))
    };
    write(&store, |state| {
        add_source(state, "http://a.test/");
        state.tables.hosts.put("secret.test".into(), Default::default());
    });
    (0..5).for_each(|_| add_large_entries(&store, 1..10, true));
    assert!(is_on_disk());
    write(&store, |state| {
        state.tables.hosts.delete("secret.test".into());
        for id in (1..10).map(|number| SOURCE.entry(number)) {
            state.tables.entries.delete(id);
            state.tables.fingerprints.delete(id);
        }
    });
    let before = store.bytes_used();
    store.compact().unwrap();
    assert!(store.bytes_used() < before / 2, "{} of {before}", store.bytes_used());
    assert!(!is_on_disk());
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}
