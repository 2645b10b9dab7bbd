use super::*;

#[test]
fn robots_cache_lasts_24_hours_across_restarts() {
    let world = World::new("policy.max_interval = '15m'");
    world.feeds("a.test", 1);
    (0..7).for_each(|_| world.run_for(7 * HOUR));
    assert_eq!(world.web.paths("a.test")[0], "/robots.txt");
    assert_waits(&world.web.waits("robots.txt"), &[DAY, DAY]);
}

#[test]
fn robots_cache_follows_two_sites_that_redirect_to_each_other() {
    let world = World::new("");
    for (host, other) in [("a.test", "b.test"), ("b.test", "a.test")] {
        world
            .web
            .serve(&format!("http://{host}/robots.txt"), Reply::redirect(301, &format!("http://{other}/robots.txt")));
        world.feeds(host, 1);
    }
    world.round(false);
    assert_eq!((world.web.paths("robots.txt").len(), world.web.paths("feed").len()), (12, 2));
}

#[test]
fn robots_cache_is_per_origin_and_outlasts_a_crawl_delay_of_a_day() {
    let world = World::new("policy.profile = 'aggregator'");
    world.robots("a.test", "User-agent: *\nCrawl-delay: 86400");
    world.robots("www.b.test", "User-agent: *\nDisallow: /");
    ["a.test", "b.test", "www.b.test"].into_iter().for_each(|host| world.feeds(host, 1));
    world.run_for(DAY + HOUR);
    assert_eq!(world.web.paths("a.test"), ["/robots.txt", "/feed0"]);
    assert!(world.web.paths("www.b.test/feed").is_empty() && !world.web.paths("//b.test/feed").is_empty());
}

#[test]
fn robots_feeds_are_stopped_by_name_and_resume_by_themselves() {
    let world = World::new("");
    world.robots("star.test", "User-agent: *\nDisallow: /");
    world.robots("named.test", "User-agent: kibar\nDisallow: /");
    ["star.test", "named.test"].into_iter().for_each(|host| world.feeds(host, 1));
    world.run_for(HOUR);
    let states = || Vec::from_iter(world.sources().iter().map(|source| (source.state(), source.health.failures)));
    assert_eq!(states(), [(SourceState::Active, 0), (SourceState::Blocked, 0)]);
    world.robots("named.test", "");
    world.run_for(DAY);
    assert_eq!(states()[1], (SourceState::Active, 0));
}

#[test]
fn robots_pages_covers_pages_icons_and_sitemaps() {
    let world = World::new("policy.pages = 'new'\npolicy.icons = true");
    world.robots("a.test", "User-agent: *\nDisallow: /\nAllow: /open");
    let items = item("Open", "/open") + &item("Closed", "/closed");
    world.subscribe([world.web.serve("http://a.test/feed", feed(&items)), "http://a.test/sitemap.xml".into()]);
    world.round(false);
    assert_eq!(world.web.paths("a.test"), ["/robots.txt", "/feed", "/open"]);
}

#[test]
fn robots_unreachable_denies_all_and_is_retried_on_a_ladder() {
    let world = World::new("policy.profile = 'aggregator'");
    world.web.serve("http://a.test/robots.txt", Reply::status(503));
    world.feeds("a.test", 1);
    world.run_for(4 * DAY);
    assert_waits(
        &world.web.waits("a.test"),
        &[15, 30, 60, 120, 240, 480, 960, 1440, 1440].map(|minutes| minutes * MINUTE),
    );
    assert!(world.web.paths("feed").is_empty() && world.sources()[0].rule() == Rule::RobotsUnreachable);
}

#[test]
fn robots_unreachable_allows_what_the_last_good_copy_did_not_forbid() {
    let world = World::new("");
    world.robots("a.test", "User-agent: Kibar\nDisallow: /feed0");
    world.feeds("a.test", 2);
    world.round(false);
    world.web.serve("http://a.test/robots.txt", Reply::down());
    world.pass(2 * DAY);
    world.round(false);
    assert_eq!(world.web.paths("a.test"), ["/robots.txt", "/feed1", "/robots.txt", "/feed1"]);
}

#[test]
fn robots_cache_gives_way_to_an_operator_but_not_after_a_failure() {
    let world = World::new("");
    world.feeds("a.test", 1);
    world.serve(async |engine| {
        sleep(MINUTE).await;
        world.robots("a.test", "User-agent: Kibar\nDisallow: /");
        for fresh in [false, true] {
            assert_eq!(engine.commands.robots("http://a.test/feed0", None, fresh).await.unwrap().allowed, !fresh);
        }
        sleep(2 * HOUR).await;
        world.web.serve("http://a.test/robots.txt", Reply::status(503));
        for _ in 0..2 {
            assert!(engine.commands.robots("http://a.test/", None, true).await.is_err());
        }
    });
    assert_eq!(world.web.paths(""), ["/robots.txt", "/feed0", "/robots.txt", "/robots.txt"]);
}

#[test]
fn robots_cache_goes_on_from_a_redirect_that_a_round_could_not_wait_for() {
    let world = World::new("policy.profile = 'aggregator'");
    world.robots("www.a.test", "User-agent: *\nCrawl-delay: 300");
    world.web.serve("http://a.test/robots.txt", Reply::redirect(301, "http://www.a.test/robots.txt"));
    for host in ["www.a.test"; 2].into_iter().chain(["a.test"; 5]) {
        world.feeds(host, 1);
        world.round(false);
        world.pass(15 * MINUTE);
    }
    assert_eq!((world.web.paths("//a.test/robots").len(), world.web.paths("//a.test/feed").is_empty()), (1, false));
}
