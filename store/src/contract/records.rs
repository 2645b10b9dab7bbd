//! The sequence of changes, and commits as wholes.

use std::sync::atomic::{AtomicBool, Ordering};

use kibar_core::model::ids::{IconId, StoryId};
use kibar_core::model::records::{DeleteReason, RecordType, Subscription};
use kibar_core::model::whereabouts::Area;
use kibar_core::sources::icon::StoredIcon;
use kibar_core::state::rows::{StoredDeletion, StoredStory};
use kibar_core::time::DAY;

use super::*;
use crate::interface::{Change, Rows};

const SOURCE: SourceId = SourceId { number: 1 };
const STORY: StoryId = StoryId { number: 1 };

/// Each change as its `seq` and its record's id.
fn named(changes: Rows<(u64, Change)>) -> Vec<String> {
    let name = |(seq, change)| match change {
        Change::Source(id) => format!("{seq} {id}"),
        Change::Subscription(subscription) => format!("{seq} {}", subscription.id),
        Change::Entry(entry) => format!("{seq} {}", entry.id),
        Change::Icon(icon) => format!("{seq} {}", icon.id),
        Change::Story(story) => format!("{seq} {}", story.id),
        Change::Delete(delete) => format!("{seq} no {}", delete.id),
    };
    changes.map(Result::unwrap).map(name).collect()
}

fn delete_entry(state: &mut State, id: EntryId, at: Time) {
    state.tables.entries.delete(id);
    state.tables.fingerprints.delete(id);
    let delete = StoredDeletion::new(id, RecordType::Entry, DeleteReason::Expired);
    state.effects.history.deletions.push((delete, at));
}

pub fn a_record_takes_a_new_seq_only_when_a_reader_would_see_a_change(backend: impl Backend) {
    let store = backend.open();
    let mut summary = store.watch();
    let entry = SOURCE.entry(1);
    let icon = StoredIcon { id: IconId { hash: 7 }, url: "u".into(), media_type: "image/gif".into(), image: vec![1] };
    write(&store, |state| {
        state.tables.stories.put(STORY, StoredStory { id: STORY, ..StoredStory::default() });
        put_entry(state, entry, "first", fingerprint(entry, Some(0)));
        add_source(state, "http://a.test/");
        state.tables.icons.put(icon.id, icon.clone());
    });
    assert_eq!(named(store.changes_after(0)), ["1 i7", "2 s1", "3 e1-1", "4 t1"]);
    assert_eq!(summary.borrow_and_update().seq, 4);

    write(&store, |state| {
        change_source(state, SOURCE, |source| source.schedule.last_poll = Some(NOW));
        state.tables.fingerprints.put(entry, fingerprint(entry, None));
        let story = state.stories.cloned(&STORY).ok().flatten().unwrap_or_default();
        state.tables.stories.put(STORY, StoredStory { asked_sites: 3, ..story });
    });
    assert!(!summary.has_changed().unwrap());
    assert_eq!(store.source(SOURCE).unwrap().unwrap().schedule.last_poll, Some(NOW));

    write(&store, |state| {
        change_source(state, SOURCE, |source| source.about.title = Some("Renamed".into()));
        put_entry(state, entry, "edited", fingerprint(entry, None));
    });
    assert_eq!(named(store.changes_after(1)), ["4 t1", "5 s1", "6 e1-1"]);
    assert_eq!(named(store.changes_before(6)), ["5 s1", "4 t1", "1 i7"]);
    assert_eq!(store.source_records(&[SOURCE].into()).unwrap()[&SOURCE].0, 5);
    assert_eq!(store.stories_before(StoryId { number: 2 }).next().unwrap().unwrap().asked_sites, 3);
    assert_eq!(store.stories_before(STORY).count(), 0);
    assert_whole(&store);
}

pub fn subscriptions_are_changes_and_are_found_by_source_and_by_ref(backend: impl Backend) {
    let store = backend.open();
    write(&store, |state| {
        for url in ["http://a.test/", "http://b.test/"] {
            let source = add_source(state, url);
            // One ref begins with the other.
            for (number, reference) in [(1, "ada"), (2, "adam")] {
                let id = source.subscription(number);
                state.tables.subscribers.put((reference.into(), source), id);
                state
                    .tables
                    .subscriptions
                    .put(id, Subscription { id, source, reference: reference.into(), title: None, tags: vec![] });
            }
            change_source(state, source, |source| {
                source.subscribers.subscriptions = 2;
                source.subscribers.last_number = 2;
            });
        }
    });
    assert_eq!(store.changes_after(0).count(), 6);
    let second = SourceId { number: 2 };
    let sources_of = |first| store.read(|state| state.sources_of_ref("ada", first, 10)).unwrap();
    assert_eq!(sources_of(SourceId::default()), [SOURCE, second]);
    assert_eq!(sources_of(second), [second]);
    let subscriptions = store.read(|state| state.subscriptions_of(second, 10)).unwrap();
    assert_eq!(Vec::from_iter(subscriptions.iter().map(|it| &it.reference)), ["ada", "adam"]);
    assert_whole(&store);
}

pub fn deletions_are_kept_until_they_are_forgotten(backend: impl Backend) {
    let store = backend.open();
    write(&store, |state| {
        add_source(state, "http://a.test/");
        for id in [SOURCE.entry(1), SOURCE.entry(2)] {
            put_entry(state, id, "", fingerprint(id, None));
        }
    });
    write(&store, |state| delete_entry(state, SOURCE.entry(1), NOW));
    write(&store, |state| delete_entry(state, SOURCE.entry(2), NOW + DAY));
    assert_eq!(named(store.changes_after(0)), ["1 s1", "4 no e1-1", "5 no e1-2"]);
    let kept_of =
        |source| Vec::from_iter(store.kept_deletions([Area::of_source(source)].into()).map(|it| it.unwrap().0));
    assert_eq!([kept_of(SOURCE), kept_of(SourceId { number: 9 })], [vec![4, 5], vec![]]);
    assert_eq!(store.deadlines().unwrap().deletion, Some(NOW));

    write(&store, |state| state.effects.history.forget_deletions_by = Some(NOW));
    assert_eq!(named(store.changes_after(0)), ["1 s1", "5 no e1-2"]);
    assert_eq!(store.summary().horizon, 4);
    assert_eq!(store.deadlines().unwrap().deletion, Some(NOW + DAY));
    assert_whole(&store);
}

pub fn a_commit_that_fails_writes_nothing(backend: impl Backend) {
    let store = backend.open();
    let written = store.transact(&mut |state| {
        add_source(state, "http://a.test/");
        let without_entry = SOURCE.entry(1);
        state.tables.fingerprints.put(without_entry, fingerprint(without_entry, None));
        Ok(true)
    });
    assert!(written.is_err());
    assert_eq!(store.source(SOURCE).unwrap(), None);
    assert_eq!(store.summary().seq, 0);
}

pub fn a_backup_or_a_check_sees_one_moment_while_commits_go_on(backend: impl Backend) {
    /// Commits whenever it is written to, which it could not if the backup held commits up.
    struct CommittingWriter<F>(F);
    impl<F: FnMut()> std::io::Write for CommittingWriter<F> {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            (self.0)();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let store = backend.open();
    write(&store, |state| _ = add_source(state, "http://a.test/"));
    let rewrite = |round: u64| {
        write(&store, |state| {
            for id in (1..=40).map(|n| SOURCE.entry(n * round % 300 + 1)) {
                put_entry(state, id, &noise(2000, round + id.number), fingerprint(id, Some(round % 3)));
            }
        });
    };
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (1..100).for_each(rewrite);
            is_done.store(true, Ordering::Relaxed);
        });
        while !is_done.load(Ordering::Relaxed) {
            assert_whole(&store);
        }
    });
    let seq_before = store.summary().seq;
    store.backup(&mut CommittingWriter(|| rewrite(1))).unwrap();
    assert!(store.summary().seq > seq_before);
}

pub fn compacting_keeps_every_change_and_cursor_while_commits_go_on(backend: impl Backend) {
    let store = backend.open();
    write(&store, |state| _ = add_source(state, "http://a.test/"));
    let add = |id: EntryId| write(&store, |state| put_entry(state, id, &noise(3000, id.number), fingerprint(id, None)));
    (1..=200).for_each(|number| add(SOURCE.entry(number)));
    write(&store, |state| delete_entry(state, SOURCE.entry(1), NOW));
    let epoch = store.summary().epoch;
    let mut last = 200;
    std::thread::scope(|scope| {
        let compacting = scope.spawn(|| store.compact().unwrap());
        while !compacting.is_finished() {
            last += 1;
            add(SOURCE.entry(last));
        }
    });
    write(&store, |state| state.effects.must_sync = true);
    drop(store);

    let store = backend.open();
    assert_eq!(store.summary().epoch, epoch);
    let mut expected = Vec::from_iter((2..=200).map(|number| format!("{} {}", number + 1, SOURCE.entry(number))));
    expected.push("202 no e1-1".into());
    expected.extend((201..=last).map(|number| format!("{} {}", number + 2, SOURCE.entry(number))));
    assert_eq!(named(store.changes_after(1)), expected);
    assert_whole(&store);
}
