use std::sync::atomic::Ordering;

use super::*;

fn articles(count: usize) -> Reply {
    feed(
        &(0..count)
            .map(|n| {
                format!(
                    "<item><title>T</title><link>/post/{n}</link><pubDate>2024-01-01T00:{n:02}:00Z</pubDate></item>"
                )
            })
            .collect::<String>(),
    )
}

#[test]
fn user_agent_is_on_every_request_and_nothing_else_tells_on_us() {
    let world = World::new("bot.name = 'Sample'\nbot.url = 'https://bot.test/'\npolicy.pages = 'new'");
    world.web.serve("http://b.test/feed", articles(1).with("set-cookie", "a=b"));
    world.subscribe([world.web.serve("http://a.test/feed", Reply::redirect(302, "http://b.test/feed"))]);
    world.round(false);
    let headers = world.web.select("", |seen| (seen.header("user-agent").unwrap(), seen.request.headers.len()));
    assert_eq!(headers, vec![("Sample/1.0 (+https://bot.test/)".into(), 3); 5]);
}

#[test]
fn scope_leaves_an_articles_links_and_images_alone() {
    let world = World::new("policy.pages = 'new'");
    world.web.serve(
        "http://a.test/post/0",
        page("<meta property='og:image' content='/a.jpg'><link rel='next' href='/2'><a href='/3'>"),
    );
    world.subscribe([world.web.serve("http://a.test/feed", articles(1))]);
    world.round(false);
    assert_eq!(world.web.paths(""), ["/robots.txt", "/feed", "/post/0"]);
}

#[test]
fn host_is_one_actor_whatever_the_www_the_port_or_a_shared_table() {
    let world = World::new("[hosts.'*.blogs.test']\nshared = true\npage_gap = '9s'");
    ["a.test", "www.a.test:8080", "x.blogs.test", "y.blogs.test"].into_iter().for_each(|host| world.feeds(host, 1));
    world.round(false);
    assert_waits(&world.web.waits("a.test"), &[SECOND; 3]);
    assert_waits(&world.web.waits("blogs.test"), &[9 * SECOND; 3]);
}

#[test]
fn one_at_a_time_holds_without_any_gap() {
    let world = World::new("policy.feed_gap = '0s'\npolicy.page_gap = '0s'");
    world.subscribe((0..3).map(|n| world.web.serve(&format!("http://a.test/{n}"), feed("").taking(4 * SECOND))));
    world.round(false);
    let spans = world.web.select("", |seen| (seen.at, seen.ended));
    assert!(spans.len() == 4 && spans.windows(2).all(|pair| pair[0].1 <= pair[1].0), "{spans:?}");
}

#[test]
fn gap_runs_from_the_end_of_a_response_and_a_hop_keeps_its_kind() {
    let world = World::new("policy.feed_gap = '40s'\npolicy.page_gap = '10s'");
    world.web.serve("http://a.test/new", feed(""));
    world.subscribe([world.web.serve("http://a.test/old", Reply::redirect(302, "/new").taking(20 * SECOND))]);
    world.round(false);
    assert_waits(&world.web.waits(""), &[10 * SECOND, 40 * SECOND]);
}

#[test]
fn crawl_delay_of_an_hour_slows_feeds_to_one_a_minute_and_pages_to_one_an_hour() {
    let world = World::new("policy.pages = 'new'\npolicy.interval = '1d'");
    world.robots("a.test", "User-agent: *\nCrawl-delay: 3600");
    world.subscribe([world.web.serve("http://a.test/feed", articles(3))]);
    world.feeds("a.test", 2);
    world.run_for(3 * HOUR);
    assert_waits(&world.web.waits(""), &[MINUTE; 4]);
    assert_waits(&world.web.waits("/post"), &[HOUR; 2]);
}

#[test]
fn order_is_people_then_sources_with_every_fourth_turn_for_the_newest_page() {
    let world = World::new("policy.pages = 'new'");
    world.subscribe([world.web.serve("http://a.test/news", articles(3))]);
    world.feeds("a.test", 6);
    world.serve(async |engine| {
        sleep(5 * SECOND).await;
        engine.commands.check(&world.web.serve("http://a.test/person", feed("")), None).await.unwrap();
        sleep(MINUTE).await;
    });
    assert_eq!(
        world.web.paths("").join(" "),
        "/robots.txt /news /feed0 /post/2 /feed1 /person /feed2 /post/1 /feed3 /feed4 /feed5 /post/0"
    );
}

#[test]
fn order_lets_no_hanging_host_starve_the_others() {
    let world = World::new("network.max_in_flight = 4\npolicy.interval = '1m'\npolicy.max_interval = '1m'");
    for n in 0..100 {
        world.subscribe([world.web.serve(&format!("http://slow{n}.test/"), feed("").taking(25 * SECOND))]);
    }
    world.feeds("quick.test", 1);
    world.run_for(HOUR);
    assert_waits(&world.web.waits("quick.test/feed")[2..], &[MINUTE; 30]);
}

#[test]
fn round_bounds_the_pages_of_an_interval_and_gives_them_up_after_a_week() {
    let world = World::new("policy.pages = 'new'\npolicy.pages_per_round = 2");
    world.subscribe([world.web.serve("http://a.test/feed", articles(9))]);
    world.run_for(20 * MINUTE);
    assert_eq!(world.web.paths("/post").len(), 4);
    world.pass(8 * DAY);
    world.run_for(HOUR);
    assert_eq!((world.web.paths("/post").len(), world.store.summary().counts.waiting), (4, 0));
}

#[test]
fn round_gives_up_old_pages_that_newer_ones_keep_overtaking() {
    let world = World::new("policy.pages = 'new'\npolicy.pages_per_round = 1\npolicy.interval = '1d'");
    let calendar = world.web.calendar.clone();
    let three_a_day = move |_: &_| {
        feed(&String::from_iter((0..3).map(|n| item("T", &format!("/post/{}/{n}", calendar.now().secs())))))
    };
    world.subscribe([world.web.route("http://a.test/feed", three_a_day)]);
    world.run_for(30 * DAY);
    let waiting = world.store.summary().counts.waiting;
    assert!((10..=18).contains(&waiting), "{waiting}");
}

#[test]
fn restart_shortens_no_wait_and_repeats_no_request() {
    let world = World::new("policy.feed_gap = '10m'\npolicy.interval = '1d'");
    world.web.serve("http://a.test/new", feed(""));
    world.subscribe([world.web.serve("http://a.test/old", Reply::redirect(302, "/new"))]);
    (0..4).for_each(|_| world.run_for(4 * MINUTE));
    assert_eq!(world.web.paths(""), ["/robots.txt", "/old", "/new"]);
    assert_waits(&world.web.waits("")[1..], &[10 * MINUTE]);
}

#[test]
fn restart_after_a_kill_polls_again_what_was_lost_but_remembers_a_refusal() {
    let world = World::new("");
    let refusing = world.web.serve("http://a.test/feed", Reply::status(429).with("retry-after", 7200));
    let slower = world.web.serve("http://b.test/feed", feed(&item("One", "/1")).taking(Duration::from_millis(300)));
    world.subscribe([refusing, slower]);
    world.live_until_killed(Mode::Serve, async |engine| {
        engine.lifecycle.crawl(false).await.unwrap();
        while world.web.paths("feed").len() < 2 {
            sleep(Duration::from_millis(10)).await;
        }
    });
    let is_lost = world.sled.is_some();
    assert_eq!(world.titles().is_empty(), is_lost);
    world.run_for(MINUTE);
    assert_eq!(world.titles(), ["One"]);
    assert_eq!(world.web.paths("a.test/feed").len(), 1);
    assert_eq!(world.web.paths("b.test/feed").len(), if is_lost { 2 } else { 1 });
}

#[test]
fn restart_after_a_kill_first_waits_a_full_gap() {
    let world = World::new("policy.page_gap = '50s'");
    world.live_until_killed(Mode::Serve, async |engine| engine.lifecycle.crawl(false).await.unwrap());
    let began = world.now();
    world.feeds("a.test", 1);
    world.round(false);
    assert_waits(&world.web.select("robots", |seen| seen.at.since(began)), &[50 * SECOND]);
}

#[test]
fn restart_rule_lets_no_jump_of_the_wall_clock_touch_a_running_wait() {
    let world = World::new("");
    world.subscribe([world.web.serve("http://a.test/feed", Reply::status(503).with("retry-after", 7200))]);
    world.serve(async |_| {
        for skew in [86_400, -86_400, 0] {
            sleep(50 * MINUTE).await;
            world.skew.store(skew, Ordering::Relaxed);
        }
    });
    assert_waits(&world.web.waits("feed"), &[2 * HOUR]);
}
