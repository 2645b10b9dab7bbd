//! The web as it is: many hosts under one domain, many feeds on one host, and neighbours that fail.

use kibar_core::model::fault::ErrorCode;
use kibar_core::model::rule::Rule;
use kibar_core::model::warning::Warning;
use kibar_core::parse::list::Listed;
use kibar_core::time::Time;

use super::*;
use crate::{Engine, Error};

const TENTH: Duration = Duration::from_millis(100);

fn blog(number: usize) -> String {
    format!("http://blog{number}.stack.test/feed")
}

fn serve_blogs(world: &World, numbers: std::ops::Range<usize>, reply: &Reply) -> Vec<String> {
    numbers.map(|number| world.web.serve(&blog(number), reply.clone())).collect()
}

fn starts(world: &World, part: &str) -> Vec<Time> {
    world.web.select(part, |seen| seen.at)
}

fn gaps(times: &[Time]) -> Vec<Duration> {
    times.windows(2).map(|pair| pair[1].since(pair[0])).collect()
}

fn refusal(seconds: u32) -> Reply {
    Reply::status(429).with("retry-after", seconds)
}

async fn import(engine: &Engine, reference: &str, urls: impl IntoIterator<Item = String>) {
    let list = urls.into_iter().map(|url| Listed { url, ..Listed::default() }).collect();
    engine.commands.import(list, by_ref(reference)).await.unwrap();
}

async fn first_in_trouble(engine: &crate::Engine) -> crate::views::HostView {
    let in_trouble = crate::HostFilter { in_trouble: true, ..Default::default() };
    engine.reads.hosts(in_trouble, None, 1).await.unwrap().items.remove(0)
}

#[test]
fn platform_starts_its_hosts_requests_a_gap_apart_and_no_others() {
    let world = World::new("");
    world.subscribe(serve_blogs(&world, 0..30, &feed("")));
    world.subscribe((0..30).map(|n| world.web.serve(&format!("http://site{n}.com.tr/feed"), feed(""))));
    world.round(false);
    let on_platform = gaps(&starts(&world, "stack.test"));
    assert_eq!((on_platform.len(), on_platform.iter().min()), (59, Some(&TENTH)));
    assert!(on_platform.iter().sum::<Duration>() < 7 * SECOND);
    assert_eq!(gaps(&starts(&world, "com.tr/feed")), [Duration::ZERO; 29]);
}

#[test]
fn platform_keeps_its_gap_from_one_run_to_the_next() {
    for [first, second] in
        [["a.stack.test", "b.stack.test"], ["stack.test", "b.stack.test"], ["a.stack.test", "stack.test"]]
    {
        let world = World::new("policy.platform_gap = '20s'");
        for host in [first, second] {
            world.feeds(host, 1);
            world.round(false);
        }
        assert_waits(&gaps(&starts(&world, ""))[1..], &[20 * SECOND]);
    }
}

#[test]
fn platform_pauses_for_an_hour_at_most_across_a_restart_and_probes_with_a_host_that_was_well() {
    let world = World::new("policy.max_interval = '15m'");
    world.subscribe(serve_blogs(&world, 99..100, &feed("")));
    world.round(false);
    world.pass(2 * MINUTE);
    for number in 0..40 {
        world.web.serve(&blog(number).replace("feed", "robots.txt"), refusal(86_400));
    }
    world.subscribe(serve_blogs(&world, 0..40, &feed("")));
    world.round(false);
    let before = world.web.paths("").len();
    assert!((5..=6).contains(&before), "{before}");
    let paused_at = world.web.seen.borrow()[4].ended;
    world.serve(async |engine| {
        assert_eq!(engine.reads.why(&blog(30)).unwrap().rule, Rule::Platform);
        assert_eq!(engine.reads.status().await.unwrap().paused_platforms, 1);
        let first = first_in_trouble(engine).await;
        assert_eq!((first.host.as_str(), first.rule, first.slowdown), ("*.stack.test", Some(Rule::Platform), 2));
        sleep(HOUR + SECOND).await;
    });
    let probe = &world.web.seen.borrow()[before];
    assert_eq!(probe.request.url.as_str(), blog(99));
    assert!((HOUR..=HOUR + SECOND).contains(&probe.at.since(paused_at)), "{}", probe.at);
}

#[test]
fn platform_pauses_also_when_its_refusals_are_spread_over_the_minute() {
    let world = World::new("");
    world.serve(async |engine| {
        for number in 0..3 {
            assert_eq!(engine.reads.status().await.unwrap().paused_platforms, 0);
            import(engine, "ada", serve_blogs(&world, number..number + 1, &refusal(600))).await;
            sleep(15 * SECOND).await;
        }
        assert_eq!(engine.reads.status().await.unwrap().paused_platforms, 1);
    });
}

#[test]
fn crowded_platforms_count_all_polls_of_their_hosts_and_let_a_refresh_go_first() {
    let world = World::new("policy.platform_gap = '2s'");
    let urls = Vec::from_iter((0..600).map(|n| world.web.serve(&format!("{}{n}/", blog(n / 20)), feed(""))));
    world.serve(async |engine| {
        import(engine, "ada", urls.clone()).await;
        sleep(10 * SECOND).await;
        let first = first_in_trouble(engine).await;
        assert!(first.crowded.unwrap().starts_with("*.stack.test is 20 min behind"));
        engine.commands.refresh(urls[599].clone(), Default::default()).await.unwrap();
        sleep(9 * SECOND).await;
        assert_eq!(world.web.paths(&urls[599]).len(), 1);
        let wait = engine.reads.why(&urls[598]).unwrap().next_at.unwrap().since(world.now());
        assert!((15 * MINUTE..25 * MINUTE).contains(&wait), "{wait:?}");
    });
}

#[test]
fn one_wave_of_parallel_failures_counts_as_one() {
    for (status, pause) in [(429, 30 * SECOND), (500, MINUTE)] {
        let world = World::new("hosts.'a.test'.parallel = 12");
        world.subscribe((0..12).map(|n| world.web.serve(&format!("http://a.test/{n}"), Reply::status(status))));
        world.round(false);
        let host = world.command(async |engine| engine.reads.host("a.test").await.unwrap());
        assert_waits(&[host.paused_until.unwrap().since(host.last_request.unwrap())], &[pause]);
    }
}

#[test]
fn platform_pause_is_lifted_by_a_reset_of_its_domain() {
    let world = World::new("");
    world.subscribe(serve_blogs(&world, 0..5, &refusal(3000)));
    world.serve(async |engine| {
        sleep(10 * SECOND).await;
        engine.commands.reset_host("*.stack.test").await.unwrap();
        serve_blogs(&world, 0..5, &feed(""));
        assert_eq!(
            engine
                .reads
                .hosts(crate::HostFilter { in_trouble: true, ..Default::default() }, None, 10)
                .await
                .unwrap()
                .items
                .len(),
            0
        );
    });
}

#[test]
fn platform_lets_a_person_and_another_refs_first_poll_go_before_a_long_import() {
    let world = World::new("");
    world.serve(async |engine| {
        import(engine, "hoarder", serve_blogs(&world, 0..700, &feed(""))).await;
        sleep(SECOND).await;
        let began = world.now();
        engine
            .commands
            .add(&serve_blogs(&world, 1000..1001, &feed(""))[0], None, Default::default(), None)
            .await
            .unwrap();
        import(engine, "newcomer", serve_blogs(&world, 1001..1002, &feed(""))).await;
        sleep(2 * SECOND).await;
        assert_eq!(world.web.paths(&blog(1001)).len(), 1);
        assert!(world.now().since(began) < 4 * SECOND);
    });
    assert!(gaps(&starts(&world, "")).iter().all(|gap| *gap >= TENTH));
}

#[test]
fn offline_counts_a_platform_as_one() {
    let world = World::new("policy.max_interval = '15m'");
    world.subscribe(serve_blogs(&world, 0..80, &feed("")));
    world.round(false);
    serve_blogs(&world, 0..80, &Reply::down());
    world.serve(async |engine| {
        sleep(20 * MINUTE).await;
        assert_eq!(engine.lifecycle.problem().await, None);
    });
    assert!(world.sources().iter().all(|source| source.health.failures == 1));
}

#[test]
fn host_down_does_not_count_sources_that_were_failing_already() {
    let world = World::new("policy.max_interval = '15m'");
    let reply = |n| if n % 4 == 1 { Reply::status(500) } else { feed("") };
    world.subscribe(
        (0..40)
            .map(|n| world.web.serve(&format!("http://a.test/{}{n}", ["fine", "x", "fine", "fine"][n % 4]), reply(n))),
    );
    world.run_for(12 * HOUR);
    assert!(world.web.waits("/fine0").iter().all(|wait| *wait < 18 * MINUTE));
}

#[test]
fn host_down_probes_with_a_source_that_last_answered_well_though_it_is_not_due() {
    let world = World::new("");
    let old = "<item><title>Old</title><pubDate>2020-01-01T00:00:00Z</pubDate></item>";
    world.subscribe([world.web.serve("http://a.test/quiet", feed(old))]);
    world.round(false);
    world.subscribe((0..7).map(|n| world.web.serve(&format!("http://a.test/broken{n}"), Reply::status(500))));
    world.run_for(15 * MINUTE + 3 * SECOND);
    let paths = world.web.paths("");
    assert_eq!(paths[6..9], ["/broken4", "/quiet", "/broken5"]);
}

#[test]
fn host_down_is_soon_over_when_a_new_list_begins_with_its_broken_sources() {
    let world = World::new("");
    world.subscribe((0..20).map(|n| world.web.serve(&format!("http://a.test/broken{n}"), Reply::status(500))));
    world.feeds("a.test", 30);
    world.run_for(HOUR);
    assert_eq!(world.sources().iter().filter(|source| source.health.has_succeeded).count(), 30);
}

#[test]
fn refusal_of_one_users_url_pauses_the_host_for_a_minute_at_most_and_does_not_slow_it() {
    let world = World::new("");
    let typed = world.web.serve("http://a.test/typed", refusal(86_400));
    world.command(async |engine| {
        for private in [None, Some("Bearer ada")] {
            engine.commands.add(&typed, private, Default::default(), None).await.unwrap_err();
            let host = engine.reads.host("a.test").await.unwrap();
            assert_eq!((host.paused_until, host.slowdown), (Some(world.now() + MINUTE), 1));
            sleep(MINUTE).await;
        }
        world.web.serve(&typed, feed(""));
        engine.commands.add(&typed, Some("Bearer ada"), Default::default(), None).await.unwrap_err();
        engine.commands.add(&typed, Some("Bearer bob"), Default::default(), None).await.unwrap();
    });
    assert_eq!(world.web.paths("typed").len(), 3);
}

#[test]
fn host_paused_is_a_warning_from_when_a_poll_will_be_an_hour_late_until_it_is_made() {
    let world = World::new("policy.max_interval = '15m'");
    world.feeds("a.test", 1);
    world.subscribe([world.web.serve("http://a.test/busy", refusal(86_400))]);
    let is_warned = || world.sources()[0].warnings.has(Warning::HostPaused);
    world.serve(async |engine| {
        sleep(10 * MINUTE).await;
        assert!(!is_warned());
        sleep(10 * MINUTE).await;
        assert!(is_warned());
        world.web.serve("http://a.test/busy", feed(""));
        engine.commands.reset_host("a.test").await.unwrap();
        sleep(MINUTE).await;
        assert!(!is_warned());
    });
    assert_eq!(world.web.paths("feed0").len(), 2);
}

#[test]
fn crowded_hosts_tell_true_times_and_give_a_newcomer_a_turn() {
    let world = World::new("policy.feed_gap = '10s'");
    let url = |n: usize| world.web.serve(&format!("http://a.test/feed{n}/"), feed(""));
    world.serve(async |engine| {
        import(engine, "hoarder", (0..200).map(url)).await;
        sleep(MINUTE).await;
        let told = [20, 100, 199].map(|n| (n, engine.reads.why(&url(n)).unwrap()));
        let host = first_in_trouble(engine).await;
        assert!(host.crowded.unwrap().starts_with("a.test is 32 min behind"));
        assert_eq!(engine.reads.status().await.unwrap().crowded_hosts, 1);
        import(engine, "newcomer", [url(1000)]).await;
        sleep(21 * SECOND).await;
        assert_eq!(world.web.paths("feed1000").len(), 1);
        sleep(40 * MINUTE).await;
        for (n, why) in told {
            let (told, sent) = (why.next_at.unwrap(), starts(&world, &url(n))[0]);
            assert_eq!(why.rule, Rule::Crowded);
            assert!(told.max(sent).since(told.min(sent)) < 30 * SECOND, "{n}: {told} and {sent}");
        }
    });
}

#[test]
fn first_add_says_at_once_when_too_many_people_wait_before_it() {
    let world = World::new("");
    let began = world.now();
    let answers = world.serve(async |engine| {
        let add = async |n| {
            let url = world.web.serve(&format!("http://a.test/{n}"), feed(""));
            (engine.commands.add(&url, None, Default::default(), None).await.err(), world.now().since(began))
        };
        futures_util::future::join_all((0..70).map(add)).await
    });
    assert_eq!(answers.iter().filter(|(error, _)| error.is_none()).count(), 31);
    for (error, took) in answers {
        match error {
            Some(Error::Site(fault)) => assert!(took < SECOND && fault.retry_at > Some(began + 30 * SECOND)),
            other => assert!(other.is_none() && took < 36 * SECOND, "{other:?} after {took:?}"),
        }
    }
}

#[test]
fn one_at_a_time_gives_way_to_parallel_with_gaps_in_each_track_unless_there_is_a_crawl_delay() {
    for (robots, together) in [("", 3), ("User-agent: *\nCrawl-delay: 1", 1)] {
        let world = World::new("hosts.'a.test'.parallel = 3");
        world.robots("a.test", robots);
        world.feeds("a.test", 9);
        world.round(false);
        let starts = starts(&world, "feed");
        let waves = Vec::from_iter(starts.chunk_by(|a, b| a == b));
        assert!(waves.iter().all(|wave| wave.len() == together), "{waves:?}");
        assert_eq!(gaps(&Vec::from_iter(waves.iter().map(|wave| wave[0]))), vec![SECOND + TENTH; 9 / together - 1]);
    }
}

#[test]
fn challenge_is_no_content_and_no_robots_txt_whatever_its_status() {
    let world = World::new("policy.pages = 'new'");
    let mut challenge = page("<title>Human Verification</title>").with("x-amzn-waf-action", "challenge");
    challenge.head.status = 202;
    world.web.serve("http://guarded.test/robots.txt", challenge.clone());
    let post = world.web.serve("http://guarded.test/post", challenge);
    let listing = world.web.serve("http://a.test/feed", feed(&format!("<item><link>{post}</link></item>")));
    world.subscribe([
        listing,
        world.web.serve("http://guarded.test/feed", feed(&item("Trap", "/1")).with("cf-mitigated", "challenge")),
    ]);
    world.round(false);
    assert_eq!(world.titles(), [""]);
    assert_eq!(world.sources()[1].error_code(), Some(ErrorCode::Challenge));
    let host = world.command(async |engine| engine.reads.host("guarded.test").await.unwrap());
    assert!(host.robots[0].error.as_ref().unwrap().contains("bot.signing_keys"));
}

#[test]
fn growth_slows_a_source_whose_links_are_new_at_every_poll_and_says_why() {
    let world = World::new("storage.max_growth = '100KB'\npolicy.max_interval = '15m'");
    let calendar = world.web.calendar.clone();
    let text = format!("<description>{}</description>", "word ".repeat(10_000));
    let flood = move |_: &_| {
        feed(&format!("<item><title>{0}</title><link>/{0}</link><guid>{0}</guid>{text}</item>", calendar.now().secs()))
    };
    world.subscribe([world.web.route("http://a.test/feed", flood)]);
    world.run_for(4 * DAY);
    // Each entry takes a little over 50 KB, and four days are allowed in advance.
    assert_eq!(world.entries().len(), 16);
    assert!(world.sources()[0].warnings.has(Warning::Flood));
    world.web.serve("http://a.test/feed", Reply::status(304));
    world.run_for(DAY);
    assert!(!world.sources()[0].warnings.has(Warning::Flood));
}

#[test]
fn items_and_rows_that_come_to_nothing_count_toward_the_limits() {
    let world = World::new("");
    let empty_rows = Reply::ok(format!(
        "<urlset><url><loc>http://a.test/1</loc></url>{}</urlset>",
        "<url><loc>:</loc></url>".repeat(50_001).replace(':', "x:")
    ));
    world.subscribe([
        world.web.serve("http://a.test/feed", feed(&"<item/>".repeat(50_001))),
        world.web.serve("http://a.test/map", empty_rows),
    ]);
    world.round(false);
    assert!(world.sources().iter().all(|source| source.error().unwrap().contains("more than 50000")));
}
