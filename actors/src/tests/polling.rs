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
        engine.commands.refresh(world.web.serve("http://b.test/", feed("")), Default::default()).await.unwrap()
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
fn expiry_takes_only_what_the_source_no_longer_lists() {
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

/// Serves the reply with an ETag, and a 304 to whoever has that.
fn serve_conditionally(world: &World, reply: Reply) -> String {
    world.web.route(FEED, move |request| match web::header(request, "if-none-match") {
        Some(_) => Reply::status(304),
        None => reply.clone().with("etag", "1"),
    })
}

fn conditional_polls(world: &World) -> Vec<bool> {
    world.web.select(FEED, |seen| seen.header("if-none-match").is_some())
}

#[test]
fn conditional_saves_no_validator_of_a_cut_document_until_it_comes_twice() {
    let world = World::new("");
    let cut = |count| {
        Reply::ok(format!("<rss>{}<item><ti", String::from_iter((0..count).map(|n| item("T", &format!("/{n}"))))))
    };
    for count in [1, 2, 2, 2] {
        world.subscribe([serve_conditionally(&world, cut(count))]);
        world.round(true);
    }
    assert_eq!((conditional_polls(&world), world.entries().len()), (vec![false, false, false, true], 2));
}

#[test]
fn conditional_saves_no_validator_until_all_items_are_taken_and_comes_back_soon() {
    let world = World::new("");
    let items = String::from_iter(
        (0..2100).map(|n| format!("<item><guid>{n}</guid><pubDate>2020-01-01</pubDate><title>{n}</title></item>")),
    );
    world.subscribe([serve_conditionally(&world, feed(&items))]);
    world.run_for(15 * HOUR);
    assert_waits(&world.web.waits(FEED), &[15 * MINUTE, 15 * MINUTE, 12 * HOUR]);
    assert_eq!((&conditional_polls(&world)[..4], world.entries().len()), (&[false, false, false, true][..], 2100));
}

#[test]
fn conditional_sends_only_the_date_to_a_server_that_cannot_match_its_own_etag() {
    let world = World::new("");
    for title in ["One", "One", "Two", "Two"] {
        let reply = feed(&item(title, "/1")).with("etag", format!("{title}-gzip")).with("last-modified", "then");
        world.subscribe([world.web.serve(FEED, reply)]);
        world.round(true);
    }
    assert_eq!(conditional_polls(&world), [false, true, false, false]);
    assert_eq!(world.web.select(FEED, |seen| seen.header("if-modified-since")).pop(), Some(Some("then".into())));
}

#[test]
fn conditional_keeps_the_etag_of_a_server_that_ignored_it_only_while_it_gave_no_date() {
    let world = World::new("");
    let undated = feed("").with("etag", "empty");
    let dated = feed(&item("One", "/1")).with("etag", "one").with("last-modified", "then");
    for reply in [&undated, &undated, &dated, &dated] {
        world.subscribe([world.web.serve(FEED, reply.clone())]);
        world.round(true);
    }
    assert_eq!(conditional_polls(&world), [false, true, true, true]);
}

#[test]
fn conditional_is_left_out_by_a_full_refresh_which_reads_every_item_anew() {
    let mut world = World::new("policy.store_content = false");
    world.subscribe([serve_conditionally(&world, feed("<item><guid>1</guid><description>Text</description></item>"))]);
    world.round(false);
    world.config.policy.store_content = true;
    for is_full in [false, true, false] {
        world.command(async |engine| {
            engine.commands.refresh(FEED.into(), crate::RefreshOptions { is_full, waits: false }).await.unwrap()
        });
        world.round(false);
    }
    assert_eq!(conditional_polls(&world), [false, true, false, true]);
    assert_eq!(world.entries()[0].content.as_deref(), Some("Text"));
}

#[test]
fn redirect_to_a_410_makes_a_source_gone_only_if_it_is_permanent() {
    let world = World::new("");
    world.web.serve("http://b.test/", Reply::status(410));
    let redirect =
        |status| world.web.serve(&format!("http://a.test/{status}"), Reply::redirect(status, "http://b.test/"));
    world.subscribe([302, 301].map(redirect));
    world.round(false);
    assert_eq!(Vec::from_iter(world.sources().iter().map(|it| it.state())), [SourceState::Failing, SourceState::Gone]);
}

#[test]
fn redirect_loop_that_sets_a_cookie_says_so() {
    let world = World::new("");
    world.web.serve("http://a.test/gate", Reply::redirect(302, FEED));
    world.subscribe([world.web.serve(FEED, Reply::redirect(302, "/gate").with("set-cookie", "-"))]);
    world.round(false);
    assert!(world.sources()[0].error().unwrap().contains("want its cookie back"));
}

#[test]
fn redirect_moves_a_source_whose_new_feed_url_has_been_valid_three_times() {
    const NEW: &str = "http://b.test/feed";
    let naming =
        |url| feed(&format!("<itunes:new-feed-url>{url}</itunes:new-feed-url>{}", item("One", "http://a.test/1")));
    for (new_feed, polls, moved_to) in
        [(naming(NEW), 2, FEED), (naming(NEW), 3, NEW), (naming(FEED), 5, FEED), (page(""), 5, FEED)]
    {
        let world = World::new("");
        world.web.serve(NEW, new_feed);
        world.subscribe([serve_conditionally(&world, naming(NEW))]);
        for _ in 0..polls {
            world.round(true);
            world.pass(DAY);
        }
        assert_eq!((world.sources()[0].url.as_str(), world.entries().len()), (moved_to, 1));
    }
}
