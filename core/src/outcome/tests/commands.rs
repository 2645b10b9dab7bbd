use super::*;
use crate::outcome::commands::{Leaver, continue_unsubscribing, unsubscribe};
use crate::outcome::lookup::find;

use crate::outcome::sweep::sweep;
use crate::outcome::{publishers, run};
use crate::politeness::publisher::PublisherRequest;

#[test]
fn a_source_goes_with_its_last_ref_and_after_its_entries() {
    let mut case = Case::new("");
    let id = case.subscribe(FEED, "ada");
    assert_eq!(case.subscribe(FEED, "bob"), id);
    case.poll(id, 200, &[("One", "/1")]);
    let mut drop_ref = |name: &str| {
        case.try_apply(|state, context| unsubscribe(state, context, FEED, &Leaver::Ref(name.into())))
            .map(|it| it.refs_left)
    };
    assert_eq!(drop_ref("eve"), Err(Rejection::NotFound("this ref has no such source".into())));
    assert_eq!(drop_ref("ada"), Ok(1));
    assert_eq!(drop_ref("bob"), Ok(0));
    assert_eq!(case.deleted(), ["u1-2", "e1-1", "s1"]);
}

#[test]
fn a_large_source_is_removed_in_bounded_steps_that_a_sweep_can_finish() {
    let mut case = Case::new("policy.pages = 'never'");
    let id = source_with_2400_entries(&mut case);
    assert!(
        case.try_apply(|state, context| unsubscribe(state, context, FEED, &Leaver::Operator)).unwrap().is_unfinished
    );
    assert_eq!(case.deleted().len(), 1000);
    assert_eq!(case.try_apply(|state, _| find(state, "s1")), Ok(None));
    assert!(case.apply(|state, context| continue_unsubscribing(state, context, id)));
    assert_eq!(case.source(id).due(&Default::default()), None);
    assert_ne!(case.subscribe(FEED, ""), id);

    case.apply(sweep);
    assert_eq!(case.deleted().len(), 401);
    assert_eq!(case.deleted().last(), Some(&"s1"));
}

#[test]
fn only_an_unclean_stop_makes_ids_skip_ahead() {
    let mut case = Case::new("");
    let first = case.subscribe(FEED, "");
    case.apply(run::start);
    case.apply(|state, _| run::set_open(state, false));
    case.apply(run::start);
    assert_eq!(case.subscribe("http://a.test/2", "").number, 2);

    case.apply(run::start);
    assert!(case.state.effects.must_sync);
    assert!(case.subscribe("http://a.test/3", "").number > 1 << 32);
    case.poll(first, 200, &[("One", "/1")]);
    assert!(case.source(first).reading.last_entry_number > 1 << 32);
}

#[test]
fn a_purge_that_was_interrupted_is_finished_by_the_sweeps() {
    let mut case = Case::new("policy.pages = 'never'");
    let id = source_with_2400_entries(&mut case);
    case.try_apply(|state, context| {
        publishers::record_request(state, context, "a.test", &PublisherRequest::Block, None, true)?;
        Ok(publishers::begin_purge(state, id)?)
    })
    .unwrap();
    assert!(!case.apply(|state, context| publishers::continue_purge(state, context, id)));
    case.apply(sweep);
    case.apply(sweep);
    assert_eq!(case.entries(), [""; 0]);
    assert!(case.state.timers.in_memory(..).is_empty());
}

fn source_with_2400_entries(case: &mut Case) -> SourceId {
    let id = case.subscribe(FEED, "");
    for poll in 0..3 {
        let paths: Vec<String> = (0..800).map(|n| format!("/{poll}/{n}")).collect();
        case.poll(id, 200, &Vec::from_iter(paths.iter().map(|path| ("Title", path.as_str()))));
    }
    id
}
