use super::*;
use crate::model::records::SourceState;
use crate::outcome::sweep::{Deadlines, next_sweep, sweep};

use crate::state::effects::Followup;
use crate::time::{DAY, MINUTE};

#[test]
fn a_poll_adds_new_items_oldest_first_and_edits_known_ones_in_place() {
    let mut case = Case::new("policy.pages = 'never'");
    let id = case.subscribe(FEED, "");
    case.poll(id, 200, &[("Two", "/2"), ("One", "/1")]);
    assert_eq!(case.entries(), ["e1-1 One", "e1-2 Two"]);

    case.poll(id, 200, &[("Three", "/3"), ("Two, corrected", "/2"), ("One", "/1")]);
    assert_eq!(case.entries(), ["e1-1 One", "e1-2 Two, corrected", "e1-3 Three"]);
    assert_eq!(Vec::from_iter(case.state.entries.changes().map(|change| change.key.number)), [2, 3]);
    assert_eq!(case.state.effects.new_entries, 1);
}

#[test]
fn a_failed_poll_backs_its_source_off_and_tells_the_scheduler_and_the_host() {
    let mut case = Case::new("");
    let id = case.subscribe(FEED, "");
    case.poll(id, 500, &[]);
    assert_eq!(case.source(id).state(), SourceState::Failing);
    assert_eq!(case.source(id).error().unwrap(), "HTTP 500 Internal Server Error");
    let committed = Followup::Committed("a.test".into());
    assert_eq!(case.state.effects.followups, [Followup::PollEnded(id, Some(case.now + 15 * MINUTE)), committed]);
}

#[test]
fn a_poll_that_shares_no_entry_with_the_one_before_warns_of_a_gap() {
    let mut case = Case::new("");
    let id = case.subscribe(FEED, "");
    let mut warnings = Vec::new();
    for items in [&[("One", "/1")][..], &[("Two", "/2"), ("One", "/1")], &[("Three", "/3")]] {
        case.poll(id, 200, items);
        warnings.push(case.state.effects.log.iter().any(|line| line.message.starts_with("possible-gap")));
    }
    assert_eq!(warnings, [false, false, true]);
}

#[test]
fn page_once_queues_one_job_for_a_page_that_two_sources_link_to() {
    let mut case = Case::new("policy.pages = 'new'");
    for url in [FEED, "http://a.test/other"] {
        let id = case.subscribe(url, "");
        case.poll(id, 200, &[("One", "http://b.test/1")]);
    }
    let queue = case.state.queue.in_memory(..);
    assert_eq!(Vec::from_iter(queue.iter().map(|(place, _)| &place.host)), ["b.test"]);
}

#[test]
fn expiry_deletes_an_old_entry_only_once_it_is_no_longer_listed() {
    let mut case = Case::new("storage.keep = '10d'");
    let id = case.subscribe(FEED, "");
    case.poll(id, 200, &[("Two", "/2"), ("One", "/1")]);
    let expires_at = case.now + 10 * DAY;
    case.pass(2 * DAY);
    case.poll(id, 200, &[("Two", "/2")]);
    assert!(case.state.effects.followups.contains(&Followup::SweepAt(expires_at)));
    case.pass(7 * DAY);
    case.apply(sweep);
    assert_eq!(case.entries().len(), 2);

    case.pass(DAY);
    case.apply(sweep);
    assert_eq!(case.deleted(), ["e1-1"]);
    assert_eq!(case.entries(), ["e1-2 Two"]);
}

#[test]
fn the_next_sweep_is_at_the_earliest_deadline() {
    let mut case = Case::new("storage.keep = '10d'");
    let now = case.now;
    let mut next = |deadlines: Deadlines| case.apply(|_, context| Ok(next_sweep(&deadlines, context)));
    assert_eq!(next(Deadlines::default()), None);
    let timer = Some(now + 20 * DAY);
    assert_eq!(next(Deadlines { timer, unlisted_entry: Some(now), deletion: Some(now) }), Some(now + 10 * DAY));
    assert_eq!(next(Deadlines { timer, unlisted_entry: None, deletion: Some(now - 29 * DAY) }), Some(now + DAY));
}

#[test]
fn expiry_waits_a_week_after_an_old_entry_is_dropped_even_if_keep_is_shortened() {
    let mut case = Case::new("policy.pages = 'never'");
    let id = case.subscribe(FEED, "");
    case.poll(id, 200, &[("Two", "/2"), ("One", "/1")]);
    case.pass(100 * DAY);
    case.poll(id, 200, &[]);
    case.config.storage.keep.0 = 30 * DAY;
    case.pass(6 * DAY);
    case.apply(sweep);
    case.poll(id, 200, &[("Two", "/2")]);
    assert_eq!(case.entries(), ["e1-1 One", "e1-2 Two"]);
    case.pass(DAY);
    case.apply(sweep);
    assert_eq!(case.entries(), ["e1-2 Two"]);
}

#[test]
fn a_tombstone_withdraws_its_entry_until_it_is_published_anew() {
    let mut case = Case::new("policy.pages = 'never'");
    let id = case.subscribe(FEED, "");
    let item = |day| format!("<item><guid>a</guid><title>One</title><pubDate>2024-03-0{day}</pubDate></item>");
    case.poll_with(id, 200, &item(1));
    case.poll_with(
        id,
        200,
        "<at:deleted-entry ref='a' when='2024-03-02T00:00:00Z'><link href='/a'/></at:deleted-entry>",
    );
    assert_eq!(case.deleted(), ["e1-1"]);
    case.poll_with(id, 200, &item(1));
    assert_eq!(case.entries(), [""; 0]);
    case.poll_with(id, 200, &item(3));
    assert_eq!(case.entries(), ["e1-2 One"]);
}
