//! Entries, and the selections of their fingerprints.

use std::collections::BTreeMap;
use std::time::Duration;

use kibar_core::state::Selection;

use super::*;

const SOURCE: SourceId = SourceId { number: 1 };

fn selected(store: &Arc<dyn Store>, selection: &Selection) -> BTreeMap<EntryId, Fingerprint> {
    let read = store.read(|state| {
        state.select(selection.clone())?;
        Ok(state.fingerprints.in_memory(..).into_iter().map(|(id, known)| (*id, *known)).collect())
    });
    read.unwrap()
}

pub fn an_entry_of_any_size_is_found_by_its_id(backend: impl Backend) {
    let store = backend.open();
    let id = SOURCE.entry(1 << 40);
    write(&store, |state| _ = add_source(state, "http://a.test/"));
    for bytes in [10, 1_000_000, 20_000, 0] {
        let content = noise(bytes, 1);
        write(&store, |state| put_entry(state, id, &content, fingerprint(id, Some(0))));
        let found = store.read(|state| state.entries.cloned(&id)).unwrap().unwrap();
        assert!(found.fields.content == Some(content), "{bytes} bytes");
    }
    assert_eq!(store.read(|state| state.entries.cloned(&SOURCE.entry(1))).unwrap(), None);
    assert_eq!(store.summary().counts.entries, 1);
    assert_whole(&store);
}

pub fn selections_find_all_that_match_through_random_changes(backend: impl Backend) {
    let store = backend.open();
    write(&store, |state| _ = add_source(state, "http://a.test/"));
    let mut random = fastrand::Rng::with_seed(1);
    let mut model = BTreeMap::<EntryId, Fingerprint>::new();
    let mut last_number = 0;
    for round in 0..60 {
        let mut draw = |id| {
            let mut known = fingerprint(id, Some(random.u64(..4)));
            known.keys = Keys { guid: random.u64(..3000), link: random.u64(..3000), ..Keys::default() };
            if random.bool() {
                known.unlist(NOW + Duration::from_secs(random.u64(..1000)), Duration::ZERO);
            }
            known
        };
        let changed: Vec<_> = model.keys().skip(round).step_by(37).map(|id| (*id, draw(*id))).collect();
        last_number += if round % 20 == 19 { 1 << 32 } else { 0 };
        let added: Vec<_> =
            (1..=round as u64 % 7 * 25).map(|n| SOURCE.entry(last_number + n)).map(|id| (id, draw(id))).collect();
        last_number += added.len() as u64;
        let run = model.keys().skip(random.usize(..=model.len())).take(random.usize(..90));
        let deleted: Vec<EntryId> = run.copied().collect();
        write(&store, |state| {
            changed.iter().for_each(|(id, known)| state.tables.fingerprints.put(*id, *known));
            added.iter().for_each(|(id, known)| put_entry(state, *id, "", *known));
            for id in &deleted {
                state.tables.entries.delete(*id);
                state.tables.fingerprints.delete(*id);
            }
        });
        model.extend(changed.into_iter().chain(added));
        model.retain(|id, _| !deleted.contains(id));
        let keys = (0..random.usize(..12)).map(|_| random.u64(1..3000)).collect();
        assert_selections(&store, &model, keys, NOW + Duration::from_secs(random.u64(..1000)));
    }
    assert!(model.len() > 1000);
    assert_eq!(store.summary().counts.entries, model.len() as u64);
    assert_whole(&store);
}

fn assert_selections(store: &Arc<dyn Store>, model: &BTreeMap<EntryId, Fingerprint>, keys: Vec<u64>, by: Time) {
    let assert_finds = |selection: Selection, matches: &dyn Fn(&EntryId, &Fingerprint) -> bool| {
        let found = selected(store, &selection);
        assert!(found.iter().all(|(id, known)| model.get(id) == Some(known)), "{selection:?} finds what is not there");
        let mut wanted = model.iter().filter(|(id, known)| matches(id, known));
        assert!(wanted.all(|(id, _)| found.contains_key(id)), "{selection:?} misses some");
    };
    assert_finds(Selection::ListedEntries { source: SOURCE, document: 2 }, &|_, known| known.listed_in == Some(2));
    assert_finds(Selection::EntriesWithKeys { source: SOURCE, keys: keys.clone() }, &|_, known| {
        known.keys.digests().any(|digest| keys.contains(&digest))
    });
    let hundredth_newest = model.keys().rev().nth(99);
    assert_finds(Selection::NewestEntries { source: SOURCE, count: 100 }, &|id, _| Some(id) >= hundredth_newest);
    assert_finds(Selection::UnlistedEntries { kept_from_by: by, limit: usize::MAX }, &|_, known| {
        known.kept_from().is_some_and(|from| from <= by)
    });
    let oldest_unlisted = model.values().filter_map(Fingerprint::kept_from).min();
    assert_eq!(store.deadlines().unwrap().unlisted_entry, oldest_unlisted);
}

pub fn what_a_selection_loads_does_not_grow_with_the_source(backend: impl Backend) {
    let store = backend.open();
    write(&store, |state| {
        add_source(state, "http://a.test/");
        for id in (1..=5000).map(|number| SOURCE.entry(number)) {
            put_entry(state, id, "", fingerprint(id, (id.number % 1000 == 0).then_some(0)));
        }
    });
    for selection in [
        Selection::ListedEntries { source: SOURCE, document: 0 },
        Selection::EntriesWithKeys { source: SOURCE, keys: vec![1, 2000, 3000, 4000, 5000] },
        Selection::NewestEntries { source: SOURCE, count: 5 },
        Selection::UnlistedEntries { kept_from_by: NOW, limit: 5 },
    ] {
        let loaded = selected(&store, &selection).len();
        assert!((5..500).contains(&loaded), "{selection:?} loads {loaded}");
    }
}
