use super::*;

const FEED: &str = "http://a.test/feed";
const STEADY: &str = "policy.max_interval = '15m'";

#[test]
fn source_backoff_doubles_to_a_day_and_one_success_resets_it() {
    let world = World::new(STEADY);
    world.subscribe([world.web.serve(FEED, page("<title>Just a moment</title>"))]);
    world.run_for(4 * DAY);
    assert_waits(&world.web.waits(FEED), &[15, 30, 60, 120, 240, 480, 960, 1440, 1440].map(|minutes| minutes * MINUTE));
    world.web.serve(FEED, feed(""));
    world.run_for(2 * DAY);
    assert_eq!(world.sources()[0].health.failures, 0);
    assert_waits(world.web.waits(FEED).last_chunk::<1>().unwrap(), &[15 * MINUTE]);
}

#[test]
fn retry_after_yields_to_no_command_but_a_reset() {
    let world = World::new("");
    world.subscribe([world.web.serve(FEED, Reply::status(503).with("retry-after", 90 * 86_400))]);
    world.serve(async |engine| {
        sleep(31 * DAY + 3 * DAY).await;
        assert_waits(&world.web.waits(FEED), &[30 * DAY]);
        engine.commands.refresh(FEED.into(), Default::default()).await.unwrap();
        assert!(engine.commands.check(FEED, None).await.unwrap().error.unwrap().contains("retry-after"));
        sleep(HOUR).await;
        assert_eq!(world.web.paths(FEED).len(), 2);
        engine.commands.reset_host("a.test").await.unwrap();
        sleep(MINUTE).await;
        assert_eq!(world.web.paths(FEED).len(), 3);
    });
}

#[test]
fn refusal_pauses_the_whole_host_for_longer_each_time() {
    let world = World::new("");
    world.subscribe((0..20).map(|n| world.web.serve(&format!("{FEED}{n}"), Reply::status(429))));
    world.run_for(4 * DAY);
    let ladder: Vec<_> = (0..11).map(|n| 30 * SECOND * (1 << n)).collect();
    assert_waits(&world.web.waits(FEED), &ladder);
    assert_eq!(world.command(async |engine| engine.reads.host("a.test").await.unwrap().rule), Some(Rule::Refusal));
}

#[test]
fn refusal_slows_a_host_until_it_has_been_calm_for_six_hours() {
    let world = World::new(STEADY);
    world.subscribe([world.web.serve(FEED, Reply::status(429))]);
    world.round(false);
    world.web.serve(FEED, feed(""));
    world.run_for(8 * HOUR);
    let waits = world.web.waits(FEED);
    assert_waits(&waits[1..], &[30 * MINUTE; 10]);
    assert_waits(&waits[waits.len() - 3..], &[15 * MINUTE; 3]);
}

#[test]
fn refusal_by_one_url_alone_escalates_only_its_own_backoff() {
    let world = World::new(STEADY);
    world.subscribe([world.web.serve("http://a.test/odd", Reply::status(429))]);
    world.feeds("a.test", 1);
    world.run_for(DAY);
    assert!(world.web.waits(FEED).iter().all(|wait| *wait < 35 * MINUTE));
    assert_eq!(world.command(async |engine| engine.reads.host("a.test").await.unwrap().slowdown), 1);
}

#[test]
fn refusal_counts_for_the_host_again_once_the_url_has_given_another_answer() {
    for answer in [Reply::redirect(302, "http://b.test/feed"), Reply::status(404)] {
        let world = World::new(STEADY);
        let odd = world.web.serve("http://a.test/odd", Reply::status(429));
        world.web.serve("http://b.test/feed", feed(""));
        world.subscribe([odd.clone()]);
        world.feeds("a.test", 1);
        world.round(false);
        world.web.serve(&odd, answer);
        world.run_for(8 * HOUR);
        let slowdown = || world.command(async |engine| engine.reads.host("a.test").await.unwrap().slowdown);
        assert_eq!(slowdown(), 1);

        world.web.serve(&odd, Reply::status(429));
        world.command(async |engine| engine.commands.refresh(odd.clone(), Default::default()).await.unwrap());
        world.round(false);
        assert_eq!(slowdown(), 2);
    }
}

#[test]
fn refusal_by_403_pauses_the_host_for_a_source_and_only_pages_for_a_page() {
    let world = World::new("policy.profile = 'aggregator'\npolicy.pages = 'new'");
    world.web.serve("http://a.test/1", Reply::status(403));
    world.subscribe([
        world.web.serve(FEED, feed(&item("One", "/1"))),
        world.web.serve("http://b.test/", Reply::status(403)),
    ]);
    world.round(false);
    let [a, b] = ["a.test", "b.test"].map(|host| world.command(async |engine| engine.reads.host(host).await.unwrap()));
    assert_eq!((a.rule, a.pages_paused_until.is_some(), b.rule), (None, true, Some(Rule::Refusal)));
}

#[test]
fn host_down_takes_five_sources_and_sends_one_probe_after_each_pause() {
    let world = World::new("");
    world.subscribe((0..20).map(|n| world.web.serve(&format!("{FEED}{n}"), Reply::status(500))));
    world.run_for(4 * HOUR);
    let pauses = [1, 2, 4, 8, 16, 32, 60, 60].map(|minutes| minutes * MINUTE);
    assert_waits(&world.web.waits(FEED), &[&[SECOND; 4][..], &pauses].concat());
}

#[test]
fn retry_after_from_two_urls_in_a_row_pauses_the_whole_host() {
    let world = World::new("");
    let in_maintenance = Reply::status(503).with("retry-after", 7200);
    world.subscribe((0..4).map(|n| world.web.serve(&format!("http://a.test/feed{n}"), in_maintenance.clone())));
    world.run_for(3 * HOUR);
    assert_waits(&world.web.waits("feed"), &[SECOND, 2 * HOUR]);
    assert_eq!(world.web.paths("feed").len(), 3);
}

#[test]
fn restart_with_a_change_of_shared_lifts_no_pause_but_a_reset_does() {
    let plain = World::new("").config;
    let shared = World::new("hosts.'*.blogs.test'.shared = true").config;
    for (before, after) in [(&plain, &shared), (&shared, &plain)] {
        let mut world = World::new("");
        world.config = before.clone();
        world.subscribe([world.web.serve("http://a.blogs.test/busy", Reply::status(429).with("retry-after", 7200))]);
        world.round(false);
        world.config = after.clone();
        world.feeds("a.blogs.test", 1);
        world.run_for(HOUR);
        assert_eq!(world.web.paths(""), ["/robots.txt", "/busy"]);
        let host = world.command(async |engine| engine.reads.host("a.blogs.test").await.unwrap());
        assert_eq!((host.rule, host.slowdown), (Some(Rule::Refusal), 2));
        world.command(async |engine| engine.commands.reset_host("a.blogs.test").await.unwrap());
        world.web.serve("http://a.blogs.test/busy", feed(""));
        world.run_for(MINUTE);
        assert_eq!(world.web.paths("feed0").len(), 1);
    }
}

#[test]
fn why_names_retry_after_and_no_time_within_the_hosts_pause() {
    // The pause and the source's own wait each get a jitter, so either may be the longer one.
    let world = World::new("");
    let hosts = Vec::from_iter((0..12).map(|number| format!("h{number}.test")));
    let refusal = || Reply::status(429).with("retry-after", 86_400);
    world.subscribe(hosts.iter().map(|host| world.web.serve(&format!("http://{host}/feed"), refusal())));
    world.round(false);
    world.command(async |engine| {
        for host in &hosts {
            let paused_until = engine.reads.host(host).await.unwrap().paused_until.unwrap();
            let why = engine.reads.why(&format!("http://{host}/feed")).unwrap();
            assert!(why.next_at.unwrap() >= paused_until);
            assert_eq!(why.rule, Rule::RetryAfter);
        }
    });
}

#[test]
fn resetting_all_hosts_of_a_site_makes_no_host_of_the_pattern() {
    let world = World::new("");
    world.subscribe([world.web.serve("http://x.a.test/feed", Reply::status(429))]);
    world.round(false);
    world.command(async |engine| {
        let reset = engine.commands.reset_host("*.a.test").await.unwrap();
        assert_eq!((reset.host.as_str(), reset.paused_until), ("x.a.test", None));
        assert_eq!(engine.reads.hosts(crate::HostFilter::default(), None, 10).await.unwrap().items.len(), 1);
    });
}
