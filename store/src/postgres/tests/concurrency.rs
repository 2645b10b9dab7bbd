//! Decisions that read without a lock, and are made again if what they read has changed.

use kibar_core::cluster::roster::NodeId;
use kibar_core::model::ids::SourceId;
use kibar_core::state::{Loaded, State};
use kibar_core::time::SECOND;

use super::*;

fn put_off(state: &mut State, id: SourceId) -> Loaded<()> {
    let mut source = state.sources.cloned(&id)?.unwrap();
    source.schedule.next.until = source.schedule.next.until + SECOND;
    state.tables.sources.put(id, source);
    Ok(())
}

fn with_one_source(database: &TempDatabase) -> (Arc<dyn Store>, SourceId) {
    let store = database.open();
    write(&store, |state| _ = add_source(state, "http://a.test/"));
    (store, SourceId { number: 1 })
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_poll_without_news_is_committed_while_another_node_holds_the_write_lock() {
    let database = TempDatabase::default();
    let (store, id) = with_one_source(&database);
    let due = || store.source(id).unwrap().unwrap().schedule.next.until;
    let before = due();
    let other = database.try_open().unwrap().pool.write(NodeId(9)).unwrap();
    other.run_script("").unwrap();
    store.write(|state| Ok(put_off(state, id)?)).unwrap().unwrap();
    assert_eq!(due(), before + SECOND);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_change_is_lost_between_nodes_that_write_one_source_with_and_without_the_lock() {
    let database = TempDatabase::default();
    let (store, id) = with_one_source(&database);
    let before = store.source(id).unwrap().unwrap().schedule.next.until;
    std::thread::scope(|scope| {
        for is_exported in [false, false, true, true] {
            let store = database.open();
            let change = move |state: &mut State| {
                put_off(state, id)?;
                let mut source = state.sources.cloned(&id)?.unwrap();
                source.about.title.get_or_insert_default().extend(is_exported.then_some('x'));
                state.tables.sources.put(id, source);
                Ok(())
            };
            scope.spawn(move || (0..25).for_each(|_| _ = store.write(change).unwrap().unwrap()));
        }
    });
    let source = store.source(id).unwrap().unwrap();
    assert_eq!(source.schedule.next.until, before + 100 * SECOND);
    assert_eq!(source.about.title, Some("x".repeat(50)));
    assert_whole(&store);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_decision_is_made_again_if_a_row_has_come_into_a_range_that_it_read() {
    let database = TempDatabase::default();
    let [store, other] = [database.open(), database.open()];
    let job = Job::new(Task::Page(1), Kind::Page, "http://a.test/".parse().unwrap(), Wait::new(NOW, Rule::Gap));
    let mut seen = Vec::new();
    let written = store.write(|state| {
        seen.push(state.first_queued("a.test", Lane::Pages)?.is_some());
        if seen.len() == 1 {
            write(&other, |state| state.tables.queue.put(QueuePlace::of("a.test", &job), job.clone()));
        }
        state.effects.must_sync = true;
        Ok(())
    });
    written.unwrap().unwrap();
    assert_eq!(seen, [false, true]);
}
