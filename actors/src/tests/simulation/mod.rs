//! Weeks of the real actors against unruly sites, with restarts, kills and jumps of the clock.

mod auditor;
mod freshness;
mod sites;
mod stage;

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering;

use auditor::{AGGREGATOR, Promises, READER};
use fastrand::Rng;
use kibar_core::politeness::publisher::PublisherRequest;
use sites::{CROWDED, Sites, host_of, moment};
use stage::{HONEST, Meddling, Stage};

use super::*;

const PROFILES: [(&str, Promises); 2] = [
    ("policy.pages = 'missing-image'\npolicy.icons = true", READER),
    ("policy.profile = 'aggregator'\npolicy.pages = 'new'", AGGREGATOR),
];
/// The sites behave at the end for this long, in which all backoffs run out.
const CALM: Duration = Duration::from_hours(72);
/// Its publisher asks to be left alone halfway.
const BLOCKED: usize = 3;

/// Returns the first breach of each rule.
fn simulate(
    seed: u64,
    hosts: usize,
    days: u32,
    (settings, promises): (&str, Promises),
    meddling: Meddling,
) -> BTreeMap<&'static str, String> {
    let mut world = World::new(&format!("{settings}\nhosts.'{}'.feed_gap = '20m'", host_of(CROWDED)));
    let mut random = Rng::with_seed(seed);
    let start = world.now();
    let end = world.now() + DAY * days;
    let sites = Sites::random(&mut random, hosts, start, end - CALM);
    let stage = Stage::set(&mut world, sites, promises, meddling, |_| true);
    let mut is_blocked = false;
    let mut lives = 0;
    while world.now() < end {
        let until = moment(&mut random, world.now(), world.now() + 2 * DAY).min(end);
        let is_killed = random.bool();
        world.pass(SECOND * random.u32(..600));
        world.live_until_killed(Mode::Serve, async |engine| {
            engine.lifecycle.crawl(false).await.unwrap();
            for skew in [random.i64(-6 * 3600..6 * 3600), 0] {
                sleep(until.since(world.now()) / 3).await;
                world.skew.store(skew, Ordering::Relaxed);
            }
            if !is_blocked && world.now().since(start) > DAY * days / 2 {
                engine.commands.apply_request(&host_of(BLOCKED), PublisherRequest::Block, None, false).await.unwrap();
                stage.auditor.borrow_mut().block(BLOCKED, world.now());
                is_blocked = true;
            }
            sleep(until.since(world.now())).await;
            if !is_killed {
                return engine.lifecycle.stop().await.unwrap();
            }
            // A kill right after a request has something to lose.
            let before = stage.auditor.borrow().requests;
            while stage.auditor.borrow().requests == before && world.now() < until + HOUR {
                sleep(Duration::from_millis(200)).await;
            }
        });
        stage.auditor.borrow_mut().node_stopped(world.now(), is_killed);
        lives += 1;
    }
    let mut violations = stage.auditor.borrow().violations.clone();
    violations.extend(lack_of_progress(&world, &stage).map(|what| ("progress", what)));
    let requests = stage.auditor.borrow().requests;
    let entries = world.store.summary().counts.entries;
    println!(
        "seed {seed}: {hosts} hosts, {days} days, {lives} lives, {requests} requests, {entries} entries, {} rules broken",
        violations.len()
    );
    violations
}

fn lack_of_progress(world: &World, stage: &Stage) -> Option<String> {
    let auditor = stage.auditor.borrow();
    let now = world.now();
    let mut stored = HashSet::new();
    if let Some(twice) = world
        .entries()
        .into_iter()
        .filter_map(|entry| entry.summary.or(entry.url))
        .find(|url| !stored.insert(url.clone()))
    {
        return Some(format!("{twice} is stored twice"));
    }
    let is_blocked = |site, feed| stage.sites.route(site, feed).any(|site| site == BLOCKED);
    let urls: Vec<_> = stage.sites.feeds().filter(|(_, feed)| feed.defect.is_none()).map(|(url, _)| url).collect();
    // A sitemap's first poll takes only the last 48 hours.
    let is_owed = |&(site, feed, post): &(usize, usize, usize), at: &kibar_core::time::Time| {
        let is_sitemap = || urls.iter().any(|url| url.ends_with(&format!("/feed/{site}/{feed}/sitemap.xml")));
        !is_blocked(site, feed) && (stage.sites.0[site].feeds[feed].posts[post] + 40 * HOUR > *at || !is_sitemap())
    };
    let mut missing = auditor
        .delivered
        .iter()
        .filter(|((site, feed, post), _)| !stored.contains(&format!("http://{}/post/{feed}/{post}", host_of(*site))));
    if let Some((post, _)) = missing.find(|(post, at)| is_owed(post, at)) {
        return Some(format!("post {post:?} was delivered and is not stored"));
    }
    for url in &urls {
        let path = &url[url.find("/feed/")?..];
        let [site, feed] = [2, 3].map(|part| path.split('/').nth(part).unwrap().parse::<usize>().unwrap());
        let is_forbidden = stage
            .sites
            .route(site, feed)
            .any(|site| auditor.promises.forbids(stage.sites.0[site].robots_at(now), path));
        let is_crowded = stage.sites.route(site, feed).any(|site| site == CROWDED);
        let longest = if is_crowded { CALM } else { auditor.promises.longest_interval.mul_f64(1.1) + HOUR };
        let is_overdue = auditor.polled.get(path).is_none_or(|at| now.since(*at) > longest);
        if is_overdue && !is_forbidden && !is_blocked(site, feed) && stage.sites.0[site].feeds[feed].gone_at.is_none() {
            return Some(format!("{url} is no longer polled"));
        }
    }
    let waiting = world.store.summary().counts.waiting;
    let problems = world.store.verify().unwrap();
    // A page that comes back from a week's rest, or an icon, may be waiting for its gap just now.
    (waiting > 2 + urls.len() as u64 / 200 || !problems.is_empty())
        .then(|| format!("{waiting} jobs still wait; {problems:?}"))
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// `SIM_SEED`, `SIM_HOSTS` and `SIM_DAYS` choose another run.
fn breaks_no_promise(profile: (&str, Promises)) {
    let seed = setting("SIM_SEED", 1);
    let hosts = setting("SIM_HOSTS", 12);
    let days = setting("SIM_DAYS", 7);
    let violations = simulate(seed, hosts as usize, days as u32, profile, HONEST);
    assert!(violations.is_empty(), "SIM_SEED={seed}: {violations:#?}");
}

#[test]
fn a_reader_breaks_no_promise() {
    breaks_no_promise(PROFILES[0]);
}

#[test]
fn an_aggregator_breaks_no_promise() {
    breaks_no_promise(PROFILES[1]);
}

#[test]
fn a_healthy_source_loses_few_polls_to_broken_neighbours() {
    let seed = setting("SIM_SEED", 1);
    for (settings, promises) in PROFILES {
        let run = |is_wanted| {
            // No host is crowded here. On one that is, each attempt at a broken feed must cost another its turn.
            let mut world = World::new(settings);
            let hosts = setting("SIM_HOSTS", 12).min(100) as usize;
            let sites = Sites::random(&mut Rng::with_seed(seed), hosts, world.now(), world.now() + DAY);
            let stage = Stage::set(&mut world, sites.with_defects_alone(), promises, HONEST, is_wanted);
            world.run_for(if promises.is_strict { DAY / 2 } else { 2 * DAY });
            stage
        };
        let [with_them, without_them] = [run(|_| true), run(|feed| feed.defect.is_none())];
        let harmed = with_them.auditor.borrow().harmed_by_neighbours(&without_them.auditor.borrow());
        assert_eq!(harmed, None, "SIM_SEED={seed}");
    }
}

#[test]
fn the_auditor_notices_rules_that_are_broken_on_purpose() {
    let lax = "policy.pages = 'new'\npolicy.page_gap = '0s'\npolicy.feed_delay_cap = '0s'\npolicy.interval = '10m'\nbot.name = 'Other'";
    let meddling = Meddling {
        request: |request| request.headers.retain(|(name, _)| name != "If-None-Match"),
        reply: |reply| match reply.head.status {
            429 | 503 => *reply = Reply::status(500),
            410 => *reply = Reply::status(404),
            200 if reply.body.ends_with(b"</urlset>") => *reply = feed(&item("Old", "/archive")),
            _ => {}
        },
    };
    let broken = simulate(1, 24, 5, (lax, Promises { pages_per_round: 5, ..AGGREGATOR }), meddling);
    let expected =
        "user-agent gap crawl-delay round robots-feeds robots-pages conditional cadence refusal sitemaps progress";
    assert!(expected.split(' ').all(|rule| broken.contains_key(rule)), "{:?}", broken.keys());
}
