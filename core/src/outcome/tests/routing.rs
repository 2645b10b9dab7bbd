//! What one node of a cluster does with work that is another's.

use super::*;
use crate::cluster::lease::Lease;
use crate::cluster::message::{Addressee, NodeMessage};
use crate::outcome::routing::route;

use crate::state::effects::Followup;

fn holds_all_but_b(lease: Lease) -> bool {
    lease != Lease::of_host("b.test")
}

fn assert_b_is_told(case: &Case, id: SourceId) {
    let [(Addressee::Holder(lease), NodeMessage::SourceDue(source, at))] = case.state.effects.messages[..] else {
        panic!("{:?}", case.state.effects.messages)
    };
    assert_eq!((lease, source, at), (Lease::of_host("b.test"), id, case.now));
}

#[test]
fn a_new_source_is_announced_to_the_node_that_holds_its_host() {
    let mut case = Case::new("");
    let [own, other] = case.apply(|state, context| {
        let new = [FEED, "http://b.test/feed"].map(|url| NewSource::new(url.parse().unwrap(), None));
        let ids = [subscribe(state, context, &new[0])?.source.id, subscribe(state, context, &new[1])?.source.id];
        route(state, context, holds_all_but_b)?;
        Ok(ids)
    });
    assert_eq!(case.state.effects.followups, [Followup::SourceDue(own, case.now)]);
    assert_b_is_told(&case, other);
}

#[test]
fn a_redirected_poll_goes_on_at_the_node_that_holds_the_next_host() {
    let mut case = Case::new("");
    let id = case.subscribe(FEED, "");
    let job = case.source(id).job(Wait::new(case.now, Rule::Cadence));
    let head = Head { status: 302, headers: vec![("location".into(), b"http://b.test/feed".into())] };
    let result = JobResult::new(Some("a.test".into()), job, Outcome::Answered(Response { head, body: Vec::new() }));
    case.apply(|state, context| {
        jobs::conclude(state, context, &result)?;
        route(state, context, holds_all_but_b)
    });
    assert_eq!(case.source(id).shard(), Lease::of_host("b.test"));
    assert_b_is_told(&case, id);
    assert!(matches!(case.state.effects.followups[..], [Followup::PollEnded(..), Followup::Committed(_)]));
}

#[test]
fn the_node_that_polls_a_source_hears_of_each_change_that_another_makes() {
    let mut case = Case::new("");
    let id = case.subscribe("http://b.test/feed", "");
    case.apply(|state, context| {
        crate::outcome::sources::change(state, id, |source| source.choices.is_paused = true)?;
        route(state, context, holds_all_but_b)
    });
    let [(Addressee::Holder(lease), NodeMessage::SourceChanged(source))] = case.state.effects.messages[..] else {
        panic!("{:?}", case.state.effects.messages)
    };
    assert_eq!((lease, source), (Lease::of_host("b.test"), id));
}
