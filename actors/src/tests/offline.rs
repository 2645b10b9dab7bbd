use kibar_core::http::Failure;

use super::*;

const HEALTHY: &str = "http://healthy.test/feed";

fn url(number: usize) -> String {
    format!("http://{number}.test/feed")
}

fn kill(world: &World, numbers: std::ops::Range<usize>) {
    for number in numbers {
        world.web.serve(&url(number), Reply::down());
        world.web.serve(&format!("http://{number}.test/robots.txt"), Reply::down());
    }
}

/// A world whose hosts have all answered once.
fn answering(hosts: usize) -> World {
    let world = World::new("network.max_in_flight = 1\npolicy.max_interval = '15m'");
    world.subscribe((0..hosts).map(|number| world.web.serve(&url(number), feed(""))));
    world.round(false);
    world
}

#[test]
fn offline_counts_no_failures_says_so_and_probes_one_host_every_30_seconds() {
    let world = answering(80);
    world.pass(HOUR);
    world.web.seen.borrow_mut().clear();
    world.web.is_unplugged.set(true);
    world.serve(async |engine| {
        sleep(140 * SECOND).await;
        let probes = world.web.select("", |seen| (seen.at, seen.request.url.origin())).split_off(50);
        assert!(probes.len() == 4, "{} probes", probes.len());
        assert!(probes.windows(2).all(|pair| pair[1].0.since(pair[0].0) >= 30 * SECOND && pair[0].1 != pair[1].1));
        assert_eq!(world.sources().iter().filter(|source| source.health.failures > 0).count(), 50);
        assert!(engine.lifecycle.problem().await.unwrap().contains("no host can be reached"));
        let waiting = world.sources().into_iter().find(|source| source.health.failures == 0).unwrap();
        assert_eq!(engine.reads.why(waiting.url.as_str()).unwrap().rule, Rule::Offline);
        world.web.is_unplugged.set(false);
        sleep(20 * MINUTE).await;
        assert_eq!(engine.lifecycle.problem().await, None);
    });
    assert!(world.sources().iter().all(|source| source.state() == SourceState::Active));
}

#[test]
fn offline_is_not_brought_on_by_hosts_that_never_answered() {
    let world = World::new("network.max_in_flight = 1");
    kill(&world, 0..100);
    world.subscribe((0..100).map(url).chain([world.web.serve(HEALTHY, feed(""))]));
    world.run_for(25 * SECOND);
    assert_eq!(world.web.paths(HEALTHY).len(), 1);
}

#[test]
fn offline_ends_at_the_first_probe_if_the_host_that_answered_last_is_well() {
    for is_round in [false, true] {
        let world = answering(90);
        kill(&world, 0..89);
        world.pass(HOUR);
        if is_round {
            world.round(true)
        } else {
            world.run_for(45 * SECOND)
        }
        assert_eq!(world.web.paths(&url(89)).len(), 2);
    }
}

#[test]
fn offline_ends_within_minutes_however_many_dead_hosts_answered_later_than_a_healthy_one() {
    let world = answering(300);
    world.web.seen.borrow_mut().clear();
    kill(&world, 0..60);
    kill(&world, 61..300);
    world.pass(HOUR);
    world.live(Mode::Serve, async |engine| {
        engine.lifecycle.crawl(true).await.unwrap();
        sleep(8 * MINUTE).await;
    });
    assert_eq!(world.web.paths(&url(60)).len(), 1);
}

fn out_of_descriptors() -> Reply {
    Reply { failure: Some(Failure::Own("Too many open files".into())), ..Reply::status(0) }
}

#[test]
fn own_fault_counts_against_no_source_and_has_less_sent_at_once() {
    let world = World::new("");
    let web = world.web.clone();
    let with_four_descriptors = move |_: &_| {
        let now = web.calendar.now();
        let open = web.select("", |seen| seen.ended > now && seen.ended.since(seen.at) > SECOND / 10);
        if open.iter().filter(|is_open| **is_open).count() < 4 {
            feed("").taking(SECOND / 2)
        } else {
            out_of_descriptors()
        }
    };
    world.subscribe((0..40).map(|number| world.web.route(&url(number), with_four_descriptors.clone())));
    world.round(false);
    assert!(world.sources().iter().all(|source| source.state() == SourceState::Active));
    assert!(world.web.paths("feed").len() < 120, "{}", world.web.paths("feed").len());
}

#[test]
fn own_fault_that_lasts_is_reported_and_is_not_taken_for_a_robots_txt() {
    let world = World::new("");
    world.web.serve("http://a.test/robots.txt", out_of_descriptors());
    world.feeds("a.test", 1);
    world.round(false);
    world.serve(async |engine| {
        sleep(10 * MINUTE).await;
        assert!(engine.lifecycle.problem().await.unwrap().contains("Too many open files"));
        assert!(
            engine
                .commands
                .check("http://a.test/feed0", None)
                .await
                .unwrap()
                .error
                .unwrap()
                .contains("Too many open files")
        );
        assert!(world.web.paths("feed").is_empty() && world.web.paths("").len() < 40);
        world.robots("a.test", "");
        sleep(MINUTE).await;
        assert_eq!(engine.lifecycle.problem().await, None);
    });
    assert_eq!(world.sources()[0].state(), SourceState::Active);
}

#[test]
fn robots_cache_takes_a_407_for_no_answer() {
    let world = World::new("policy.profile = 'aggregator'");
    world.web.serve("http://a.test/robots.txt", Reply::status(407));
    world.feeds("a.test", 1);
    world.round(false);
    assert_eq!(world.sources()[0].rule(), Rule::RobotsUnreachable);
}
