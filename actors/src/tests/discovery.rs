use kibar_core::model::fault::ErrorCode;

use super::*;
use crate::Error;
use crate::views::Added;

const HOME: &str = "http://a.test/";
const FEED: &str = "http://a.test/feed";

fn add(world: &World, url: &str) -> Result<Added, Error> {
    world.command(async |engine| engine.commands.add(url, None, Default::default(), None).await)
}

fn discover(world: &World) -> Vec<String> {
    let offers = world.command(async |engine| engine.commands.discover(HOME).await.unwrap());
    offers.into_iter().map(|offer| offer.url.replace(HOME, "/")).collect()
}

#[test]
fn discovery_lists_tags_the_link_header_plain_links_and_sitemaps_in_that_order() {
    let world = World::new("");
    world.robots("a.test", "Sitemap: /all.xml\nSitemap: /news.xml");
    let html = "<html><head><link rel=alternate type=application/rss+xml href=/comments/feed>\
        <link rel=alternate type=application/rss+xml href=/feed></head>\
        <body><a href=/sport.rss>Sport</a><a href=/feedback>Write</a><a href=http://b.test/rss.xml>A friend</a>";
    world.web.serve(HOME, Reply::ok(html).with("link", "</atom>; rel=\"alternate\"; type=\"application/atom+xml\""));
    assert_eq!(discover(&world), ["/feed", "/atom", "/comments/feed", "/sport.rss", "/news.xml", "/all.xml"]);
    assert_eq!(world.web.paths(""), ["/robots.txt", "/"]);
    assert!(world.sources().is_empty());

    world.web.serve(FEED, feed(""));
    let added = add(&world, HOME).unwrap();
    assert_eq!(added.source.url, FEED);
    assert_eq!(added.others.len(), 5);
}

#[test]
fn discovery_guesses_only_when_it_is_allowed_to() {
    for (settings, found, requests) in [("", 0, 2), ("policy.guess_feeds = true", 1, 4)] {
        let world = World::new(settings);
        world.robots("a.test", "User-agent: *\nDisallow: /rss.xml");
        world.web.serve(HOME, page(""));
        world.web.serve("http://a.test/atom.xml", feed(""));
        assert_eq!(discover(&world).len(), found);
        assert_eq!(world.web.paths(""), ["/robots.txt", "/", "/feed", "/atom.xml"][..requests]);
    }
}

#[test]
fn first_add_finds_the_feed_of_a_page_that_was_imported_as_one() {
    let world = World::new("");
    world.subscribe([world.web.serve(HOME, page("<link rel=alternate type=application/rss+xml href=/feed>"))]);
    world.web.serve(FEED, feed(""));
    world.round(false);
    assert_eq!(add(&world, HOME).unwrap().source.url, FEED);
}

#[test]
fn first_add_fetches_a_failing_source_again_once_a_minute() {
    let world = World::new("");
    world.subscribe([FEED.into()]);
    world.round(false);
    world.web.serve(FEED, feed(&item("One", "/1")));
    assert_eq!(add(&world, FEED).unwrap().source.error_code, Some(ErrorCode::NotFound));
    world.pass(MINUTE);
    let added = add(&world, FEED).unwrap();
    assert_eq!(added.source.error_code, None);
    assert_eq!(added.entries, 1);
}

#[test]
fn first_add_passes_over_a_known_dead_feed_of_a_page() {
    let world = World::new("");
    world.subscribe(["http://a.test/dead".into()]);
    world.round(false);
    let link = |path| format!("<link rel=alternate type=application/rss+xml href={path}>");
    world.web.serve(HOME, page(&(link("/dead") + &link("/feed"))));
    world.web.serve(FEED, feed(""));
    assert_eq!(add(&world, HOME).unwrap().source.url, FEED);
}

#[test]
fn first_add_does_not_hammer_a_feed_that_serves_a_page_for_now() {
    let world = World::new("");
    add(&world, &world.web.serve(FEED, feed(""))).unwrap();
    world.web.serve(FEED, page("<title>Maintenance</title>"));
    world.round(true);
    add(&world, FEED).unwrap();
    assert_eq!(world.web.paths(FEED).len(), 2);
}

#[test]
fn first_add_subscribes_to_where_permanent_redirects_end() {
    for (status, stored) in [(301, FEED), (302, "http://a.test/old")] {
        let world = World::new("");
        world.web.serve(FEED, feed(""));
        let old = world.web.serve("http://a.test/old", Reply::redirect(status, FEED));
        assert_eq!(add(&world, &old).unwrap().source.url, stored);
        world.subscribe([old]);
        assert_eq!(world.sources().len(), 1);
    }
}

#[test]
fn first_add_gives_each_refusal_a_code() {
    for (reply, code, status, has_retry) in [
        (Reply::status(401), ErrorCode::NeedsCredentials, Some(401), false),
        (Reply::status(404), ErrorCode::NotFound, Some(404), false),
        (Reply::status(429).with("retry-after", 600), ErrorCode::RateLimited, Some(429), true),
        (Reply::status(500), ErrorCode::ServerError, Some(500), false),
        (Reply::down(), ErrorCode::Unreachable, None, false),
    ] {
        let world = World::new("");
        let Err(Error::Site(fault)) = add(&world, &world.web.serve(FEED, reply)) else { panic!("no {code}") };
        assert_eq!((fault.code, fault.upstream_status, fault.retry_at.is_some()), (code, status, has_retry));
    }
}
