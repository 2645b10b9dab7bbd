use kibar_core::config::Span;
use kibar_core::politeness::publisher::PublisherRequest;

use super::*;
use crate::SourceFilter;
use crate::views::Added;

fn add(world: &World, url: &str, private: Option<&str>) -> Result<Added, String> {
    world
        .command(async |engine| engine.commands.add(url, private, Default::default(), None).await)
        .map_err(|error| error.to_string())
}

#[test]
fn first_add_finds_a_pages_feed_and_skips_crawl_delay_but_not_the_gap() {
    let world = World::new("policy.icons = true");
    world.robots("a.test", "User-agent: *\nCrawl-delay: 600\nDisallow: /favicon.ico");
    world.web.serve("http://a.test/", page("<link rel=alternate type=application/atom+xml href=/feed>"));
    world.web.serve("http://a.test/feed", feed(&item("One", "/1")));
    world.web.serve("http://a.test/favicon.ico", Reply::ok(*b"GIF89a\x01\0\x01\0"));
    let added = add(&world, "http://a.test/", None).unwrap();
    assert_eq!(
        (added.source.url.as_str(), added.entries, added.source.icon.is_some()),
        ("http://a.test/feed", 1, true)
    );
    assert_waits(&world.web.waits(""), &[SECOND; 3]);
    assert_eq!(
        (add(&world, "http://a.test/feed", None).unwrap().source.id, world.web.paths("").len()),
        (added.source.id, 4)
    );
}

#[test]
fn first_add_of_a_bare_site_takes_the_news_sitemap_that_robots_txt_names() {
    let world = World::new("");
    world.robots("a.test", "Sitemap: /all.xml\nSitemap: /fresh.xml");
    world.web.serve("http://a.test/", page(""));
    world.web.serve("http://a.test/all.xml", Reply::ok("<urlset><url><loc>/1</loc></url></urlset>"));
    world.web.serve(
        "http://a.test/fresh.xml",
        Reply::ok("<urlset><url><loc>/1</loc><news:news></news:news></url></urlset>"),
    );
    assert_eq!(add(&world, "http://a.test/", None).unwrap().source.url, "http://a.test/fresh.xml");
}

#[test]
fn first_add_refuses_with_the_reason_and_stores_nothing() {
    let world = World::new("");
    world.robots("closed.test", "User-agent: Kibar\nDisallow: /");
    world.web.serve("http://a.test/page", page("<title>Shop</title>"));
    world.web.serve("http://busy.test/", Reply::status(429).with("retry-after", 600));
    for (url, words) in [
        ("http://a.test/page", "a web page titled \"Shop\""),
        ("http://closed.test/", "robots.txt line 2"),
        ("http://busy.test/", "HTTP 429"),
        ("http://busy.test/other", "(rule refusal); try again after 2024-10-04T00:01"),
    ] {
        let error = add(&world, url, None).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    assert!(world.sources().is_empty());
}

#[test]
fn redirect_takes_no_credentials_to_another_origin_and_they_are_shown_nowhere() {
    let world = World::new("");
    world.web.serve("http://a.test/old?key=hush", Reply::redirect(301, "/new"));
    world.web.serve("http://a.test/new", Reply::redirect(301, "http://b.test/hush"));
    world.web.serve("http://b.test/hush", feed(&item("One", "#1")));
    add(&world, "http://a.test/old?key=hush", Some("Bearer hush")).unwrap();
    assert_eq!(world.web.select("", |seen| seen.header("authorization").is_some()), [false, true, true, false, false]);
    (0..3).for_each(|_| world.round(true));
    assert_eq!(world.sources()[0].url.host_str(), Some("a.test"));
    let shown = world.command(async |engine| {
        let export = Vec::from_iter(engine.reads.export(None, None).await.unwrap());
        format!(
            "{export:?}{:?}{:?}{:?}",
            engine.reads.requests("a.test", None).await,
            engine.reads.requests("b.test", None).await,
            engine.reads.why("s1")
        )
    });
    assert!(shown.contains("[private]") && !shown.contains("hush"), "{shown}");
}

#[test]
fn check_reports_on_a_feed_and_stores_no_source() {
    let world = World::new("");
    let items: String = (1..=3)
        .map(|age| format!("<item><title>A & B</title><pubDate>{}</pubDate></item>", world.now() - DAY * age))
        .collect();
    let checked = world.command(async |engine| {
        engine.commands.check(&world.web.serve("http://a.test/", feed(&items).with("etag", "x")), None).await.unwrap()
    });
    assert_eq!(
        (checked.usable, checked.entries, checked.posts_per_day, checked.etag.as_deref()),
        (true, 3, Some(1.0), Some("x"))
    );
    assert_eq!((checked.repairs, world.store.summary().seq), (vec!["a bare & or <".to_owned()], 0));
}

#[test]
fn preview_keeps_the_scheduled_pace_and_is_cached_for_an_interval() {
    let world = World::new("");
    world.robots("a.test", "User-agent: *\nCrawl-delay: 20");
    let url = world.web.serve("http://a.test/feed", feed(&item("One", "/1")));
    for (wait, requests) in [(0, 1), (14, 1), (2, 2)] {
        world.pass(wait * MINUTE);
        assert_eq!(world.command(async |engine| engine.commands.preview(&url).await.unwrap()).entries.items.len(), 1);
        assert_eq!(world.web.paths("feed").len(), requests);
    }
    assert_waits(&world.web.waits(""), &[20 * SECOND]);
    assert!(world.sources().is_empty());
}

#[test]
fn egress_is_interactive_for_add_and_check_alone() {
    let world = World::new("");
    let [added, checked, previewed] =
        ["1", "2", "3"].map(|n| world.web.serve(&format!("http://a.test/feed{n}"), feed("")));
    add(&world, &added, None).unwrap();
    world.command(async |engine| {
        (engine.commands.check(&checked, None).await.unwrap(), engine.commands.preview(&previewed).await.unwrap())
    });
    world.round(true);
    assert_eq!(world.web.select("feed", |seen| seen.request.is_interactive), [true, true, false, false]);
}

#[test]
fn a_hosts_sources_are_listed_page_by_page_and_follow_a_move() {
    let world = World::new("hosts.'*.blogs.test'.shared = true");
    ["a.test", "www.a.test:81", "news.a.test", "aa.test", "x.blogs.test", "blogs.test"]
        .into_iter()
        .for_each(|host| world.feeds(host, 1));
    world.web.serve("http://b.test/moved", feed(""));
    world.subscribe([world.web.serve("http://a.test/old", Reply::redirect(301, "http://b.test/moved"))]);
    (0..3).for_each(|_| world.round(true));
    let listed = |host: &str| {
        world.command(async |engine| {
            let mut ids = Vec::new();
            let mut after = None;
            loop {
                let filter = SourceFilter { host: Some(host.into()), ..SourceFilter::default() };
                let page = engine.reads.sources(filter, after, 1).await.unwrap();
                ids.extend(page.items.iter().map(|source| source.record.id.number));
                after = page.next;
                if after.is_none() {
                    return ids;
                }
            }
        })
    };
    assert_eq!(
        ["a.test", "*.a.test", "y.blogs.test", "b.test"].map(listed),
        [vec![1, 2], vec![1, 2, 3], vec![5, 6], vec![7]]
    );
}

#[test]
fn publisher_block_stops_queued_work_subdomains_redirects_and_feeds_hosted_elsewhere() {
    let world = World::new("policy.feed_gap = '1m'");
    world.feeds("news.a.test", 5);
    world.subscribe([world
        .web
        .serve("http://burner.test/", feed(&format!("<link>http://www.a.test/</link>{}", item("One", "/1"))))]);
    world.subscribe([world
        .web
        .serve("http://short.test/", Reply::redirect(302, "http://a.test/feed").taking(20 * SECOND))]);
    world.serve(async |engine| {
        sleep(10 * SECOND).await;
        assert_eq!(
            engine.commands.apply_request("A.test", PublisherRequest::Block, None, true).await.unwrap().len(),
            6
        );
        world.web.seen.borrow_mut().clear();
        sleep(HOUR).await;
    });
    world.run_for(DAY);
    assert!(world.web.paths("a.test").is_empty() && world.web.paths("burner").is_empty() && world.entries().is_empty());
    world.command(async |engine| engine.commands.clear_requests("a.test", None, None).await.unwrap());
    world.run_for(HOUR);
    assert_eq!((world.titles(), world.web.paths("//a.test/feed").is_empty()), (vec!["One".to_owned()], false));
}

#[test]
fn publisher_slow_outlasts_now_and_prefer_holds_the_other_sources() {
    let world = World::new("");
    world.feeds("a.test", 2);
    let slow = PublisherRequest::Slow { interval: Span(DAY), gap: Some(Span(MINUTE)) };
    let prefer = PublisherRequest::Prefer { url: world.web.serve("http://a.test/chosen", feed("")).parse().unwrap() };
    [prefer, slow].into_iter().for_each(|request| {
        _ = world.command(async |engine| engine.commands.apply_request("a.test", request, None, false).await.unwrap())
    });
    world.web.seen.borrow_mut().clear();
    (0..2).for_each(|_| world.round(true));
    world.run_for(DAY + HOUR);
    assert_waits(&world.web.waits("chosen"), &[DAY]);
    assert_waits(&world.web.waits(""), &[DAY, MINUTE]);
    assert_eq!(
        Vec::from_iter(world.sources().iter().map(|s| s.state())),
        [SourceState::Held, SourceState::Held, SourceState::Active]
    );
}

#[test]
fn first_add_leaves_no_icon_asking_for_robots_txt_over_and_over() {
    let world = World::new("policy.icons = true\npolicy.quick_add = false");
    world.subscribe([world.web.serve("http://busy.test/", Reply::status(429).with("retry-after", 600))]);
    world.web.serve("http://site.test/robots.txt", Reply::redirect(301, "http://busy.test/robots.txt"));
    world.serve(async |engine| {
        sleep(5 * SECOND).await;
        engine
            .commands
            .add(
                &world.web.serve("http://a.test/", feed("<link>http://site.test/</link>")),
                None,
                Default::default(),
                None,
            )
            .await
            .unwrap();
        sleep(HOUR).await;
    });
    assert_eq!(world.web.paths("site.test")[..2], ["/robots.txt", "/favicon.ico"]);
}

#[test]
fn publisher_purge_reaches_a_source_that_redirects_to_the_site() {
    let world = World::new("");
    world.web.serve("http://b.test/feed", feed(&item("One", "/1")));
    world.subscribe([world.web.serve("http://a.test/feed", Reply::redirect(302, "http://b.test/feed"))]);
    world.round(false);
    let affected = world.command(async |engine| {
        engine.commands.apply_request("b.test", PublisherRequest::Block, None, true).await.unwrap()
    });
    assert_eq!((affected.len(), world.entries().len()), (1, 0));
}

#[test]
fn publisher_prefer_refuses_what_is_no_feed_and_says_so_when_it_becomes_none() {
    let world = World::new("");
    world.feeds("a.test", 1);
    let prefer = |reply| {
        let request = PublisherRequest::Prefer { url: world.web.serve("http://a.test/page", reply).parse().unwrap() };
        world.command(async |engine| engine.commands.apply_request("a.test", request, None, false).await.is_ok())
    };
    assert!(!prefer(page("")) && world.sources().len() == 1);
    assert!(prefer(feed("")));
    world.web.serve("http://a.test/page", page(""));
    world.round(false);
    assert!(world.sources()[1].error().unwrap().contains("clear the requests of a.test"));
    let why = world.command(async |engine| engine.reads.why("http://a.test/feed0").unwrap());
    assert!(why.reason.contains("that source is failing: it is a web page"), "{}", why.reason);
    world.command(async |engine| engine.commands.clear_requests("a.test", None, None).await.unwrap());
    assert_eq!(world.sources()[1].error().unwrap(), "it is a web page, not a feed");
}

#[test]
fn check_does_not_take_a_feed_that_has_died_for_a_busy_one() {
    let world = World::new("");
    let item =
        |n| format!("<item><title>{n}</title><pubDate>{}</pubDate></item>", world.now() - 200 * DAY + MINUTE * n);
    let url = world.web.serve("http://a.test/", feed(&String::from_iter((0..3).map(item))));
    let checked = world.command(async |engine| engine.commands.check(&url, None).await.unwrap());
    assert_eq!(checked.warnings, [kibar_core::model::warning::Warning::Stale]);
    assert!((0.009..0.011).contains(&checked.posts_per_day.unwrap()));
}

#[test]
fn publisher_clear_does_not_take_a_longer_name_for_the_site() {
    let world = World::new("");
    world.subscribe([world.web.serve("http://short.test/", Reply::redirect(302, "http://media.test/feed"))]);
    for site in ["a.test", "media.test"] {
        world.command(async |engine| {
            engine.commands.apply_request(site, PublisherRequest::Block, None, false).await.unwrap()
        });
    }
    world.round(false);
    let cleared =
        |site| world.command(async |engine| engine.commands.clear_requests(site, None, None).await.unwrap()).len();
    assert_eq!([cleared("a.test"), cleared("media.test")], [0, 1]);
}

#[test]
fn requests_counts_a_run_of_like_answers_and_each_days_totals() {
    let world = World::new("policy.interval = '6h'\npolicy.max_interval = '6h'");
    let url = world.web.serve("http://a.test/feed", feed("").with("etag", 1));
    world.subscribe([url.clone()]);
    world.round(false);
    world.web.serve(&url, Reply::status(304));
    world.run_for(3 * DAY);
    let (journal, days) = world.command(async |engine| {
        (
            engine.reads.requests("a.test", None).await.unwrap(),
            engine.reads.daily_requests("a.test", None).await.unwrap(),
        )
    });
    let unchanged = world.web.paths("feed").len() as u64 - 1;
    let polls = journal.items.iter().filter(|sent| sent.url == url);
    assert_eq!(Vec::from_iter(polls.map(|sent| (sent.status, sent.count))), [(Some(200), 1), (Some(304), unchanged)]);
    assert_eq!(days.len(), 3);
    assert_eq!(days.iter().map(|day| day.not_modified).sum::<u64>(), unchanged);
    assert_eq!(days.iter().map(|day| day.requests).sum::<u64>(), world.web.paths("").len() as u64);
}
