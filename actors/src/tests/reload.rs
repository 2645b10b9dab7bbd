use std::sync::{Arc, Mutex};

use kibar_core::config::Config;

use super::*;
use crate::views::Reloaded;
use crate::{Engine, Error, SourceFilter};

const FEED: &str = "http://a.test/feed0";

/// The node's config file.
#[derive(Clone, Default)]
struct File(Arc<Mutex<String>>);

impl File {
    async fn reload(&self, engine: &Engine, settings: &str) -> Result<Reloaded, Error> {
        *self.0.lock().unwrap() = world::with_test_defaults(settings);
        let file = self.clone();
        engine.lifecycle.read_settings_with(move || Config::parse(&file.0.lock().unwrap()));
        engine.lifecycle.reload().await
    }
}

#[test]
fn a_reload_names_what_it_applied_and_what_needs_a_restart_and_bad_settings_change_nothing() {
    let world = World::new("");
    let file = File::default();
    world.serve(async |engine| {
        let reloaded = file.reload(engine, "bot.version = '2'\nnetwork.max_in_flight = 9").await.unwrap();
        assert_eq!(reloaded.applied, ["bot.version"]);
        assert_eq!(reloaded.needs_restart, ["network.max_in_flight"]);
        assert_eq!(engine.config().network, world.config.network);
        for bad in ["policy.interval = 'soon'", "bot.signing_keys = ['missing']\npublic.url = 'https://b.test'"] {
            assert!(matches!(file.reload(engine, bad).await, Err(Error::Invalid(_))));
        }
        assert_eq!(engine.config().bot.user_agent(), "Kibar/2");
    });
}

#[test]
fn cadence_follows_a_reload_in_both_directions() {
    for (settings, wanted) in
        [("policy.interval = '20h'", 20 * HOUR), ("policy.interval = '2m'\npolicy.max_interval = '2m'", 2 * MINUTE)]
    {
        let world = World::new("");
        world.feeds("a.test", 1);
        world.serve(async |engine| {
            sleep(MINUTE).await;
            File::default().reload(engine, settings).await.unwrap();
            sleep(wanted * 2).await;
        });
        assert_waits(&world.web.waits(FEED), &[wanted]);
    }
}

#[test]
fn refusal_and_retry_after_outlast_a_reload() {
    let world = World::new("");
    world.feeds("a.test", 2);
    world.web.serve("http://a.test/feed1", Reply::status(429).with("retry-after", 7200));
    world.serve(async |engine| {
        sleep(MINUTE).await;
        let quick = "policy.interval = '1s'\npolicy.max_interval = '1s'\nhosts.'*.a.test'.shared = true";
        File::default().reload(engine, quick).await.unwrap();
        sleep(HOUR).await;
        let in_trouble = SourceFilter { in_trouble: true, ..SourceFilter::default() };
        let sources = engine.reads.sources(in_trouble, None, 10).await.unwrap().items;
        assert_eq!(Vec::from_iter(sources.iter().map(|it| it.host_paused_until.is_some())), [true, true]);
    });
    assert_eq!(world.web.paths("feed").len(), 2);
}

#[test]
fn one_at_a_time_and_gap_hold_while_a_reload_changes_who_owns_a_host() {
    let shared = "policy.pages = 'new'\nhosts.'*.a.test'.shared = true";
    for (before, after) in [("policy.pages = 'new'", shared), (shared, "policy.pages = 'new'")] {
        let world = World::new(before);
        for site in ["x", "y"] {
            let reply = |n| feed(&item("One", &format!("/page{n}"))).taking(7 * SECOND);
            world.subscribe((0..5).map(|n| world.web.serve(&format!("http://{site}.a.test/feed{n}"), reply(n))));
        }
        let requests_before = world.serve(async |engine| {
            sleep(20 * SECOND).await;
            File::default().reload(engine, after).await.unwrap();
            let requests = world.web.paths("").len();
            sleep(10 * MINUTE).await;
            requests
        });
        assert_eq!([world.web.paths("feed").len(), world.web.paths("page").len()], [10, 10]);
        assert!([world.web.waits("x.a.test"), world.web.waits("y.a.test")].concat().iter().all(|wait| *wait >= SECOND));
        if after == shared {
            assert!(world.web.waits("")[requests_before..].iter().all(|wait| *wait >= SECOND));
        }
    }
}

#[test]
fn robots_groups_are_chosen_anew_when_a_reload_renames_the_bot() {
    let world = World::new("policy.feed_gap = '1m'");
    world.robots("a.test", "User-agent: Other\nDisallow: /");
    world.feeds("a.test", 3);
    world.serve(async |engine| {
        sleep(30 * SECOND).await;
        File::default().reload(engine, "bot.name = 'Other'").await.unwrap();
        sleep(HOUR).await;
    });
    assert_eq!(world.web.paths("feed").len(), 1);
}

#[test]
fn robots_feeds_is_judged_anew_when_a_reload_loosens_it() {
    let world = World::new("policy.robots_for_feeds = 'all'");
    world.robots("a.test", "User-agent: *\nDisallow: /");
    world.feeds("a.test", 1);
    world.serve(async |engine| {
        sleep(MINUTE).await;
        assert_eq!(world.sources()[0].state(), SourceState::Blocked);
        File::default().reload(engine, "").await.unwrap();
        sleep(MINUTE).await;
    });
    assert_eq!(world.sources()[0].state(), SourceState::Active);
}

#[test]
fn a_hosts_journal_and_its_reset_reach_across_a_change_of_shared() {
    let shared = "hosts.'*.a.test'.shared = true";
    for (before, after) in [("", shared), (shared, "")] {
        let world = World::new(before);
        world.feeds("x.a.test", 1);
        world.web.serve("http://x.a.test/feed0", Reply::status(429).with("retry-after", 7200));
        world.serve(async |engine| {
            sleep(MINUTE).await;
            File::default().reload(engine, after).await.unwrap();
            assert_eq!(engine.reads.requests("x.a.test", None).await.unwrap().items.len(), 2);
            world.web.serve("http://x.a.test/feed0", feed(""));
            engine.commands.reset_host("*.a.test").await.unwrap();
            engine.commands.refresh("http://x.a.test/feed0".into(), Default::default()).await.unwrap();
            sleep(MINUTE).await;
            assert_eq!(engine.reads.status().await.unwrap().paused_hosts, 0);
        });
        assert_eq!(world.web.paths("feed").len(), 2);
    }
}

#[test]
fn credentials_are_not_sent_while_private_sources_are_switched_off() {
    let world = World::new("");
    let file = File::default();
    world.web.serve(FEED, feed(""));
    world.serve(async |engine| {
        engine.commands.add(FEED, Some("Bearer hush"), Default::default(), None).await.unwrap();
        file.reload(engine, "policy.private_sources = false").await.unwrap();
        sleep(DAY).await;
        assert_eq!(world.web.paths(FEED).len(), 1);
        assert_eq!(world.sources()[0].state(), SourceState::Blocked);
        file.reload(engine, "").await.unwrap();
        sleep(MINUTE).await;
        assert_eq!(world.sources()[0].state(), SourceState::Active);
    });
}

#[test]
fn no_full_text_is_claimed_only_when_the_last_stored_text_has_gone() {
    let mut world = World::new("");
    world.subscribe([world.web.serve(FEED, feed("<item><guid>1</guid><description>Text</description></item>"))]);
    world.round(false);
    world.config.policy.store_content = false;
    let remains = |world: &World| world.command(async |engine| engine.commands.text_remains().await.unwrap());
    assert!(remains(&world));
    world.command(async |engine| engine.commands.remove(FEED.into(), Leaver::Everyone).await.unwrap());
    assert!(!remains(&world));
}

#[test]
fn the_charts_outlive_a_restart_and_the_status_says_what_needs_attention() {
    let world = World::new("");
    world.subscribe((0..5).map(|n| format!("http://{n}.test/missing")));
    world.round(false);
    world.serve(async |engine| {
        assert_eq!(engine.reads.stats().all_minutes().iter().map(|minute| minute.requests).sum::<u64>(), 10);
        let [concern] = engine.reads.status().await.unwrap().concerns.try_into().unwrap();
        assert_eq!(concern.text, "5 sources are failing");
        assert!(concern.urgent);
    });
}

#[test]
fn a_search_that_stops_early_goes_on_where_it_stopped() {
    let world = World::new("");
    world.feeds("a.test", 5);
    world.command(async |engine| {
        let filter = || SourceFilter { search: Some("feed4".into()), most_scanned: Some(3), ..SourceFilter::default() };
        let first = engine.reads.sources(filter(), None, 10).await.unwrap();
        assert!(first.items.is_empty());
        let second = engine.reads.sources(filter(), first.next, 10).await.unwrap();
        assert_eq!(second.items[0].record.url, "http://a.test/feed4");
        assert_eq!(second.next, None);
    });
}
