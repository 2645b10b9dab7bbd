//! The rows that are not records, and the listings.

use std::time::Duration;

use kibar_core::config::Span;
use kibar_core::model::ids::{IconId, StoryId};
use kibar_core::model::job::{Kind, Outcome, Task};
use kibar_core::model::journal::{DayTotals, Sent};
use kibar_core::model::records::SourceState;
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::politeness::host::HostState;
use kibar_core::politeness::publisher::{PublisherRequest, Publishers, StandingRequest};
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::sources::sitemap::Child;
use kibar_core::sources::websub::HubSubscription;
use kibar_core::state::rows::{
    ArticlePage, Bookmark, CachedPreview, HostOrigin, Minute, QueuePlace, RunState, SiteIcon, Timer, TimerId,
};
use kibar_core::state::{Selection, Table, Tables, WritesPublishers};
use kibar_core::stories::budget::Budget;
use kibar_core::time::{DAY, HOUR};
use kibar_core::webhook::Delivered;

use super::*;
use crate::interface::SourceScope;

const SOURCE: SourceId = SourceId { number: 1 };

fn job(task: Task, date: Time) -> Job {
    Job::new(task, Kind::Page, "http://a.test/".parse().unwrap(), Wait::new(date, Rule::Order))
}

fn robots_origin() -> HostOrigin {
    HostOrigin { host: "a.test".into(), origin: "http://a.test".into() }
}

fn assert_round_trip<K: Ord + Clone, V: Clone + PartialEq>(
    backend: &impl Backend,
    table: fn(&mut Tables) -> &mut Table<K, V>,
    key: K,
    row: V,
) {
    let name = std::any::type_name::<V>();
    write(&backend.open(), |state| {
        table(&mut state.tables).put(key.clone(), row.clone());
        state.effects.must_sync = true;
    });
    let store = backend.open();
    let stored = || {
        let mut state = State::new(store.publishers());
        state.decide(|tables| store.load(tables), |state| table(&mut state.tables).cloned(&key)).unwrap()
    };
    assert!(stored() == Some(row), "{name} has changed");
    write(&store, |state| table(&mut state.tables).delete(key.clone()));
    assert!(stored().is_none(), "{name} is still there");
}

pub fn every_kind_of_row_comes_back_after_reopening_and_can_be_deleted(backend: impl Backend) {
    let url = || "http://a.test/".parse().unwrap();
    let mut publishers = Publishers::default();
    let request = PublisherRequest::Slow { interval: Span(DAY), gap: None };
    publishers.set(
        "a.test",
        StandingRequest {
            request,
            at: NOW,
            note: Some("by mail".into()),
            source: None,
            is_purge: false,
            is_purging: false,
        },
    );
    write(&backend.open(), |state| state.set_publishers(publishers.clone()));
    assert_eq!(*backend.open().publishers(), publishers);

    let backend = &backend;
    assert_round_trip(
        backend,
        |state| &mut state.run,
        (),
        RunState { is_open: true, recovered_at: NOW, is_free_of_text: true },
    );
    assert_round_trip(backend, |state| &mut state.minutes, (), vec![Minute { lag: 0.5, ..Minute::default() }]);
    assert_round_trip(backend, |state| &mut state.children, (SOURCE, u64::MAX), Child::new(url(), None, true, NOW));
    assert_round_trip(backend, |state| &mut state.remembered, (SOURCE, 3), vec![1, u64::MAX]);
    assert_round_trip(
        backend,
        |state| &mut state.hub_subscriptions,
        u128::MAX,
        HubSubscription::new(SOURCE, url(), url(), 9),
    );
    assert_round_trip(backend, |state| &mut state.pages, 5, ArticlePage::Failed { until: NOW });
    let preview = CachedPreview { until: NOW, result: Err("no".into()), fault: None, title: None, url: None };
    assert_round_trip(backend, |state| &mut state.previews, 5, preview);
    let delivered = Delivered::up_to(Default::default());
    assert_round_trip(backend, |state| &mut state.webhook, (), delivered);
    let looking = SiteIcon::Looking { untried: vec![url()], sources: vec![SOURCE] };
    assert_round_trip(backend, |state| &mut state.site_icons, "http://a.test".into(), looking);
    assert_round_trip(backend, |state| &mut state.icon_holders, IconId { hash: u128::MAX }, 2);
    assert_round_trip(backend, |state| &mut state.robots, robots_origin(), RobotsCopy::default());
    assert_round_trip(backend, |state| &mut state.robots_files, robots_origin(), vec![0, 255].into());
    assert_round_trip(backend, |state| &mut state.host_days, "a.test".into(), vec![DayTotals::default()]);
    assert_round_trip(backend, |state| &mut state.platforms, "a.test".into(), Default::default());
    assert_round_trip(backend, |state| &mut state.troubled_platforms, (), [("a.test".into(), NOW)].into());
    assert_round_trip(backend, |state| &mut state.story_of, SOURCE.entry(1), StoryId { number: 2 });
    assert_round_trip(backend, |state| &mut state.bookmarks, (), vec![Bookmark { at: NOW, seq: 3 }]);
    assert_round_trip(backend, |state| &mut state.model_budget, (), Budget::default());
}

pub fn a_queue_gives_each_lanes_first_job_and_is_counted(backend: impl Backend) {
    let store = backend.open();
    let old_page = job(Task::Page(1), NOW);
    let new_page = job(Task::Page(2), NOW + HOUR);
    let hub = job(Task::Hub(1), NOW);
    for _ in 0..2 {
        write(&store, |state| {
            for (host, job) in [("a.test", &old_page), ("a.test", &new_page), ("a.test", &hub), ("a.test.b", &hub)] {
                state.tables.queue.put(QueuePlace::of(host, job), job.clone());
            }
        });
    }
    assert_eq!(store.summary().counts.waiting, 4);
    assert_eq!(store.queue_length("a.test").unwrap(), 3);
    assert_eq!(store.first_of_each_queue().unwrap().len(), 3);
    assert_eq!(first_queued(&store, "a.test", Lane::Pages), Some(new_page.clone()));
    let selected = store.read(|state| {
        state.select(Selection::Queue("a.test".into()))?;
        Ok(state.queue.in_memory(..).into_iter().filter(|(place, _)| place.host == "a.test").count())
    });
    assert_eq!(selected.unwrap(), 3);

    write(&store, |state| state.tables.queue.delete(QueuePlace::of("a.test", &new_page)));
    assert_eq!(first_queued(&store, "a.test", Lane::Pages), Some(old_page));
    assert_eq!(first_queued(&store, "a.test", Lane::Icons), None);
    assert_eq!(store.summary().counts.waiting, 3);
}

pub fn timers_are_selected_in_order_up_to_a_time(backend: impl Backend) {
    let store = backend.open();
    let id = |hours: u32| TimerId::of(NOW + HOUR * hours, &Timer::ForgetPage(1));
    write(&store, |state| {
        [3, 1, 2].into_iter().for_each(|hours| state.tables.timers.put(id(hours), Timer::ForgetPage(1)))
    });
    assert_eq!(store.deadlines().unwrap().timer, Some(NOW + HOUR));
    let due = store.read(|state| {
        state.select(Selection::DueTimers { by: NOW + 2 * HOUR, limit: 10 })?;
        Ok(Vec::from_iter(state.timers.in_memory(..=id(2)).into_iter().map(|(id, _)| *id)))
    });
    assert_eq!(due.unwrap(), [id(1), id(2)]);
}

pub fn a_hosts_journal_keeps_its_latest_requests_and_goes_with_the_host(backend: impl Backend) {
    let store = backend.open();
    let mut paused = HostState::default();
    paused.backoff.host.paused_until = NOW + HOUR;
    let sent = |number| {
        let outcome = Outcome::Postponed(Wait::new(NOW, Rule::Gap));
        Sent::new(&job(Task::Page(1), NOW), &outcome, Rule::Gap, NOW + Duration::from_secs(number), Duration::ZERO)
    };
    for hundred in 0..10 {
        write(&store, |state| {
            state.tables.hosts.put("a.test".into(), paused.clone());
            state.tables.hosts.put("b.test".into(), HostState::default());
            state.tables.robots.put(robots_origin(), RobotsCopy::default());
            state.effects.history.requests = (0..100).map(|n| ("a.test".into(), sent(100 * hundred + n))).collect();
        });
    }
    let journal = store.journal("a.test").unwrap();
    assert!(journal.lines.len() < 1000 && journal.lines.ends_with(&Vec::from_iter((488..1000).map(sent))));
    assert!((journal.lines[0].at..=sent(500).at).contains(&journal.whole_since.unwrap()));
    let names = |first, troubled_at| Vec::from_iter(store.hosts(first, troubled_at).map(|host| host.unwrap().0));
    assert_eq!(names("", None), ["a.test", "b.test"]);
    assert_eq!(names("b", None), ["b.test"]);
    assert_eq!(names("", Some(NOW)), ["a.test"]);
    assert_eq!(names("", Some(NOW + HOUR)), [""; 0]);
    assert_eq!(store.robots_copies("a.test").unwrap(), [("http://a.test".into(), RobotsCopy::default())]);

    write(&store, |state| state.tables.hosts.delete("a.test".into()));
    assert_eq!(names("", Some(NOW)), [""; 0]);
    assert!(store.journal("a.test").unwrap().lines.is_empty() && store.robots_copies("a.test").unwrap().is_empty());
}

pub fn a_run_of_like_answers_is_one_line_and_a_failure_ends_it(backend: impl Backend) {
    let store = backend.open();
    let outcome = Outcome::Postponed(Wait::new(NOW, Rule::Gap));
    for (hour, status) in (0..).zip([304, 304, 304, 429, 429, 304, 304]) {
        let sent = Sent::new(&job(Task::Poll(SOURCE), NOW), &outcome, Rule::Gap, NOW + HOUR * hour, Duration::ZERO);
        let sent = Sent { status: Some(status), kind: Kind::Feed, ..sent };
        write(&store, |state| state.effects.history.requests = vec![("a.test".into(), sent.clone())]);
    }
    let journal = store.journal("a.test").unwrap();
    let lines = Vec::from_iter(journal.lines.iter().map(|line| (line.status.unwrap(), line.count, line.first_at)));
    assert_eq!(lines, [(304, 3, Some(NOW)), (429, 1, None), (429, 1, None), (304, 2, Some(NOW + 5 * HOUR))]);
    assert_eq!(journal.whole_since, None);
}

pub fn sources_are_listed_by_scope_and_counted_by_state(backend: impl Backend) {
    let store = backend.open();
    let double = SourceId { number: 3 };
    write(&store, |state| {
        for url in ["http://www.a.test/", "http://nota.test/", "http://a.test/"] {
            add_source(state, url);
        }
        change_source(state, double, |source| source.moves.moved_onto = Some(SOURCE));
        state.tables.children.put((double, 8), Child::new("http://a.test/child".parse().unwrap(), None, false, NOW));
    });
    let numbers = |scope, first| {
        Vec::from_iter(store.sources(scope, SourceId { number: first }).map(|source| source.unwrap().id.number))
    };
    assert_eq!(numbers(SourceScope::All, 2), [2, 3]);
    assert_eq!(numbers(SourceScope::Within("a.test"), 0), [1, 3]);
    assert_eq!(numbers(SourceScope::InTrouble, 0), [3]);
    assert_eq!(store.summary().counts.sources, [(SourceState::New, 2), (SourceState::Held, 1)].into());
    assert_eq!(store.index_with_child(8).unwrap(), Some(double));

    write(&store, |state| {
        _ = state.select(Selection::Duplicates(SOURCE));
        _ = state.select(Selection::Children(double));
        for id in Vec::from_iter(state.sources.in_memory(..).into_iter().map(|(id, _)| *id)) {
            change_source(state, id, |source| source.moves.moved_onto = None);
        }
        for key in Vec::from_iter(state.children.in_memory(..).into_iter().map(|(key, _)| *key)) {
            state.tables.children.delete(key);
        }
    });
    assert_eq!(store.summary().counts.sources, [(SourceState::New, 3)].into());
    assert_eq!(numbers(SourceScope::InTrouble, 0), [0; 0]);
    assert_eq!(store.index_with_child(8).unwrap(), None);
    assert_whole(&store);
}
