//! What every back end must do. A back end runs all of it with [`contract_tests`].

pub mod entries;
pub mod records;
pub mod rows;

use std::sync::Arc;

use kibar_core::model::entry::{EntryFields, StoredEntry};
use kibar_core::model::identity::Keys;
use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::job::{Job, Lane};
use kibar_core::sources::fingerprint::{Fingerprint, Unlisted};
use kibar_core::sources::source::Source;
use kibar_core::state::State;
use kibar_core::time::Time;

use crate::interface::Store;

pub const NOW: Time = Time::from_secs(20_000 * 86_400);

/// A place for one store.
pub trait Backend: Default {
    /// Opens the store, which is empty the first time. All handles from earlier calls have been dropped.
    fn open(&self) -> Arc<dyn Store>;
}

/// Defines a test of each part of the contract for a [`Backend`], and gives each the attribute.
macro_rules! contract_tests {
    ($backend:ty, $attribute:meta) => {
        crate::contract::contract_tests! { $backend, $attribute;
            rows::every_kind_of_row_comes_back_after_reopening_and_can_be_deleted,
            rows::a_queue_gives_each_lanes_first_job_and_is_counted,
            rows::timers_are_selected_in_order_up_to_a_time,
            rows::a_hosts_journal_keeps_its_latest_requests_and_goes_with_the_host,
            rows::a_run_of_like_answers_is_one_line_and_a_failure_ends_it,
            records::compacting_keeps_every_change_and_cursor_while_commits_go_on,
            rows::sources_are_listed_by_scope_and_counted_by_state,
            records::a_record_takes_a_new_seq_only_when_a_reader_would_see_a_change,
            records::subscriptions_are_changes_and_are_found_by_source_and_by_ref,
            records::deletions_are_kept_until_they_are_forgotten,
            records::a_commit_that_fails_writes_nothing,
            records::a_backup_or_a_check_sees_one_moment_while_commits_go_on,
            entries::an_entry_of_any_size_is_found_by_its_id,
            entries::selections_find_all_that_match_through_random_changes,
            entries::what_a_selection_loads_does_not_grow_with_the_source,
        }
    };
    ($backend:ty, $attribute:meta; $($module:ident::$test:ident,)+) => {$(
        #[test]
        #[$attribute]
        fn $test() {
            crate::contract::$module::$test(<$backend>::default());
        }
    )+};
}
pub(crate) use contract_tests;

/// Decides and commits. The decision may pass over a row that is not loaded, since it is run again with that row.
pub fn write(store: &Arc<dyn Store>, mut decision: impl FnMut(&mut State)) {
    let always_commit = &mut |state: &mut State| {
        decision(state);
        Ok(true)
    };
    store.transact(always_commit).unwrap();
}

pub fn first_queued(store: &Arc<dyn Store>, host: &str, lane: Lane) -> Option<Job> {
    store.read(|state| Ok(state.first_queued(host, lane)?.cloned())).unwrap()
}

pub fn assert_whole(store: &Arc<dyn Store>) {
    assert_eq!(store.verify().unwrap(), [""; 0]);
}

/// Adds a source that has room for any entry's number.
pub fn add_source(state: &mut State, url: &str) -> SourceId {
    let mut numbering = state.numbering.value().unwrap_or_default();
    let mut source = Source::new(numbering.next_source(), url.parse().unwrap(), None, NOW);
    source.reading.last_entry_number = u64::MAX;
    let id = source.id;
    state.tables.numbering.put((), numbering);
    state.tables.addresses.put(source.address(), id);
    state.tables.sources.put(id, source);
    id
}

pub fn change_source(state: &mut State, id: SourceId, change: impl FnOnce(&mut Source)) {
    if let Ok(Some(mut source)) = state.sources.cloned(&id) {
        change(&mut source);
        state.tables.sources.put(id, source);
    }
}

/// The entry's number is its guid's digest too.
pub fn fingerprint(id: EntryId, listed_in: Option<u64>) -> Fingerprint {
    let keys = Keys { guid: id.number, ..Keys::default() };
    let unlisted = listed_in.is_none().then_some(Unlisted { since: NOW, kept_from: NOW });
    Fingerprint {
        keys,
        digest: 0,
        date: NOW,
        first_seen: NOW,
        listed_in,
        filled: false,
        unlisted,
        reader_version: 0,
        is_cut: false,
        as_written: None,
        rereads: None,
    }
}

pub fn put_entry(state: &mut State, id: EntryId, content: &str, fingerprint: Fingerprint) {
    let fields = EntryFields { content: Some(content.into()), ..EntryFields::default() };
    state.tables.entries.put(id, StoredEntry::new(id, fields.into(), NOW));
    state.tables.fingerprints.put(id, fingerprint);
}

/// Text that does not compress well.
pub fn noise(bytes: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}
