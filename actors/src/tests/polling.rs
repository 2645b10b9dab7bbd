use kibar_core::model::records::DeleteReason;

use super::*;
use kibar_store::Change;

const FEED: &str = "http://a.test/feed";

fn poll(world: &World, items: &str) {
    world.subscribe([world.web.serve(FEED, feed(items))]);
    world.round(true);
}

fn with_guid(guid: &str, title: &str, link: &str) -> String {
    format!("<item><guid isPermaLink='false'>{guid}</guid><title>{title}</title><link>{link}</link></item>")
}

#[test]
fn conditional_sends_back_the_validators_of_the_last_good_answer() {
    let world = World::new("");
    world.subscribe([FEED.into()]);
    let good = |etag| feed(&item("One", "/1")).with("etag", etag);
    for reply in [
        good("W/\"ş\""),
        Reply::status(304).with("etag", "2"),
        good("3"),
        page("").with("etag", "bad"),
        feed(""),
        feed(""),
    ] {
        world.web.serve(FEED, reply);
        world.round(true);
        world.pass(HOUR);
    }
    let sent = world.web.select(FEED, |seen| seen.header("if-none-match").unwrap_or_default());
    assert_eq!(sent, ["", "W/\"ş\"", "2", "3", "3", ""]);
}

#[test]
fn cadence_polls_on_every_run_of_cron_and_on_none_between() {
    let world = World::new("policy.profile = 'aggregator'");
    world.feeds("a.test", 30);
    for _ in 0..4 {
        let began = world.now();
        world.round(false);
        world.pass(5 * MINUTE);
        world.round(false);
        world.pass((began + 15 * MINUTE - SECOND).since(world.now()));
    }
    assert_eq!(world.web.paths("feed").len(), 4 * 30);
}

#[test]
fn cadence_is_lengthened_by_cache_control() {
    let world = World::new("");
    world.subscribe([world.web.serve(FEED, feed("").with("cache-control", "public, max-age=18000"))]);
    world.run_for(11 * HOUR);
    assert_waits(&world.web.waits(FEED), &[5 * HOUR]);
}

#[test]
fn redirect_moves_a_source_on_the_third_permanent_poll_and_keeps_its_ids() {
    let world = World::new("");
    world.web.serve("http://b.test/feed", feed(&item("One", "/1")));
    world.subscribe([FEED.into()]);
    for (status, host) in [(301, "a.test"), (302, "a.test"), (301, "a.test"), (308, "a.test"), (301, "b.test")] {
        world.web.serve(FEED, Reply::redirect(status, "http://b.test/feed"));
        world.round(true);
        assert_eq!(world.sources()[0].url.host_str(), Some(host));
    }
    world.subscribe([FEED.into()]);
    assert_eq!((world.sources().len(), world.entries().len()), (1, 1));
}

#[test]
fn redirect_onto_another_source_holds_it_until_that_one_goes() {
    let world = World::new("");
    world.subscribe([world.web.serve(FEED, Reply::redirect(301, "/feed0"))]);
    world.feeds("a.test", 1);
    (0..3).for_each(|_| world.round(true));
    let [double, other] = world.sources().try_into().unwrap();
    assert_eq!((double.state(), double.same_as), (SourceState::Held, Some(other.id)));
    world.command(async |engine| engine.subscriptions.remove(other.id.to_string(), None).await.unwrap());
    assert_eq!(world.sources()[0].state(), SourceState::Active);
}

#[test]
fn redirect_stops_after_five_hops_and_a_410_until_a_refresh() {
    let world = World::new("");
    world.subscribe([
        world.web.serve(FEED, Reply::redirect(302, FEED)),
        world.web.serve("http://b.test/", Reply::status(410)),
    ]);
    world.round(false);
    assert_eq!((world.web.paths(FEED).len(), world.sources()[0].error().unwrap()), (6, "more than 5 redirects".into()));
    world.run_for(3 * DAY);
    assert_eq!((world.web.paths("b.test").len(), world.sources()[1].state()), (2, SourceState::Gone));
    world.command(async |engine| {
        engine.subscriptions.refresh(world.web.serve("http://b.test/", feed(""))).await.unwrap()
    });
    world.round(false);
    assert_eq!(world.sources()[1].state(), SourceState::Active);
}

#[test]
fn identity_survives_edits_rotating_guids_and_tracking_parameters() {
    let world = World::new("");
    let dated = |link| format!("<item><title>C</title><link>{link}</link><pubDate>2024-01-01</pubDate></item>");
    poll(&world, &[dated("/c"), with_guid("b1", "B", "/b?utm_source=1"), with_guid("a", "A", "/a")].concat());
    let seq = world.store.summary().seq;
    poll(&world, &[dated("/c"), with_guid("b2", "B", "/b?utm_source=2"), with_guid("a", "A", "/a")].concat());
    assert_eq!(world.store.summary().seq, seq, "nothing that a reader sees has changed");
    poll(&world, &[dated("/moved"), with_guid("b3", "B edited", "/b"), with_guid("a", "A edited", "/a2")].concat());
    assert_eq!(world.titles(), ["C", "A edited", "B edited"]);
}

#[test]
fn identity_ignores_shared_keys_and_repeated_items() {
    let world = World::new("");
    let shared = |title| with_guid("x", title, "/");
    poll(&world, &[shared("B"), shared("A"), shared("A")].concat());
    poll(&world, &[shared("C"), shared("B")].concat());
    poll(&world, &shared("D"));
    assert_eq!(world.titles(), ["A", "B", "C", "D"]);
}

#[test]
fn identity_takes_the_newest_1000_and_holds_a_future_date_to_first_seen() {
    let world = World::new("");
    let dated = |n: i64| format!("<item><title>{n}</title><pubDate>{}</pubDate></item>", 1_600_000_000 + n);
    poll(&world, &(0..1200).chain([900_000_000]).map(dated).collect::<String>());
    let entries = world.entries();
    assert_eq!((entries.len(), entries[0].title.as_deref()), (1000, Some("201")));
    assert_eq!(entries[999].published, Some(entries[999].first_seen));
}

#[test]
fn identity_expires_only_what_the_source_no_longer_lists() {
    let world = World::new("storage.keep = '10d'");
    poll(&world, &(item("Kept", "/1") + &item("Dropped", "/2")));
    world.web.serve(FEED, feed(&item("Kept", "/1")));
    world.run_for(9 * DAY);
    assert_eq!(world.entries().len(), 2);
    world.run_for(2 * DAY);
    assert_eq!(world.titles(), ["Kept"]);
    assert!(
        world
            .changes()
            .any(|change| matches!(change, Change::Delete(delete) if delete.reason == DeleteReason::Expired))
    );
}
