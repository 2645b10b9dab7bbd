//! The cadence rule beside two simpler ones, at equal numbers of requests. `docs/performance.md` has the figures.

use fastrand::Rng;
use kibar_core::time::Time;

use super::auditor::READER;
use super::sites::{Site, Sites, WINDOW, moment};
use super::stage::{HONEST, Stage};
use super::*;

/// The node watches for a week before the measuring starts.
const WARM_UP: u32 = 7;

/// A feed's posts. Its rate is log-uniform from one a month to 300 a day. Seven in ten keep office hours somewhere in
/// the world, one post in twenty starts a burst, and one feed in ten is abandoned at some moment.
fn posts(random: &mut Rng, from: Time, to: Time) -> Vec<Time> {
    let per_day = 9000_f64.powf(random.f64()) / 30.0;
    let morning = random.usize(..24);
    let has_nights = random.u8(..10) < 7;
    let last = if random.u8(..10) == 0 { moment(random, from, to) } else { to };
    let mut posts = Vec::new();
    let mut at = from;
    loop {
        at = at + DAY.mul_f64(-(1.0 - random.f64()).ln() / per_day / if has_nights { 1.8 } else { 1.0 });
        if at > last {
            posts.sort();
            return posts;
        }
        if !has_nights || (at.hour() + 24 - morning) % 24 < 12 || random.u8(..9) == 0 {
            posts.push(at);
            let burst = if random.u8(..20) == 0 { random.u8(2..6) } else { 0 };
            posts.extend((0..burst).map(|_| moment(random, at, at + 30 * MINUTE)));
        }
    }
}

struct Figures {
    mean: f64,
    p95: f64,
    per_feed: f64,
    missed: usize,
}

/// From the delay, in minutes, of each measured post of each feed. `None` is a post that was missed.
fn figures(name: &str, delays: Vec<Vec<Option<f64>>>) -> Figures {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let seen: Vec<Vec<f64>> = delays.iter().map(|feed| feed.iter().flatten().copied().collect()).collect();
    let mut all = seen.concat();
    let means = Vec::from_iter(seen.iter().filter(|feed| !feed.is_empty()).map(|feed| mean(feed)));
    all.sort_by(f64::total_cmp);
    let figures = Figures {
        mean: mean(&all),
        p95: all[all.len() * 95 / 100],
        per_feed: mean(&means),
        missed: delays.concat().len() - all.len(),
    };
    let Figures { mean, p95, per_feed, missed } = figures;
    println!("| {name} | {mean:.1} | {p95:.0} | {per_feed:.0} | {missed} of {} |", all.len() + missed);
    figures
}

/// `SIM_HOSTS` and `SIM_DAYS` choose another size.
#[test]
fn cadence_is_fresher_than_a_fixed_or_a_proportional_interval() {
    let feeds = super::setting("SIM_HOSTS", 24) as usize;
    let days = super::setting("SIM_DAYS", 4) as u32;
    let mut world = World::new("");
    let mut random = Rng::with_seed(super::setting("SIM_SEED", 1));
    let start = world.now() + DAY * WARM_UP;
    let span = DAY * days;
    let sites =
        Sites((0..feeds).map(|_| Site::calm(posts(&mut random, start - 90 * DAY, start + span + DAY))).collect());
    let stage = Stage::set(&mut world, sites, READER, HONEST, |_| true);
    let polls = world.serve(async |engine| {
        sleep(DAY * WARM_UP).await;
        let before = engine.reads.stats().polls;
        sleep(span).await;
        let polls = engine.reads.stats().polls - before;
        sleep(DAY).await;
        polls as f64
    });
    println!("{feeds} feeds, {days} days, {:.1} polls a feed a day", polls / feeds as f64 / f64::from(days));

    let posts = |site: usize| &stage.sites.0[site].feeds[0].posts;
    let measured =
        |site: usize| posts(site).iter().copied().enumerate().filter(|(_, at)| (start..start + span).contains(at));
    let delays = |seen_at: &dyn Fn(usize, usize, Time) -> Option<Time>| {
        let of_feed = |site| {
            measured(site).map(|(post, at)| Some(seen_at(site, post, at)?.since(at).as_secs_f64() / 60.0)).collect()
        };
        (0..feeds).map(of_feed).collect()
    };
    let every = |interval: &dyn Fn(usize) -> Duration| {
        delays(&|site, post, at| {
            let step = interval(site).as_secs_f64();
            let phase = (site as f64 * 0.618).fract();
            let poll =
                start + Duration::from_secs_f64(((at.since(start).as_secs_f64() / step - phase).ceil() + phase) * step);
            (posts(site).partition_point(|other| *other <= poll) <= post + WINDOW).then_some(poll)
        })
    };
    let kibar =
        figures("Kibar", delays(&|site, post, _| stage.auditor.borrow().delivered.get(&(site, 0, post)).copied()));
    let fixed = figures("Fixed interval", every(&|_| span.mul_f64(feeds as f64 / polls)));
    // It is even told each feed's true count of posts in advance.
    let total: usize = (0..feeds).map(|site| measured(site).count()).sum();
    let proportional = figures(
        "Proportional to the rate",
        every(&|site| span.mul_f64(total as f64 / polls / measured(site).count().max(1) as f64)),
    );
    assert!(kibar.mean < 0.6 * fixed.mean && kibar.mean < proportional.mean && kibar.missed <= fixed.missed);
}

/// One host has time for a poll of each feed every five and a half hours, as with 20,000 feeds at the default gap.
#[test]
fn crowded_hosts_are_fresher_than_round_robin() {
    const ROUND: Duration = Duration::from_mins(330);
    let feeds = super::setting("SIM_HOSTS", 24) as usize;
    let span = DAY * super::setting("SIM_DAYS", 6) as u32;
    let gap = ROUND.as_millis() / feeds as u128;
    let mut random = Rng::with_seed(super::setting("SIM_SEED", 1));
    for profile in ["reader", "aggregator"] {
        let mut world = World::new(&format!("policy.profile = '{profile}'\npolicy.feed_gap = '{gap}ms'"));
        let start = world.now() + 2 * DAY;
        let mut site = Site::calm(Vec::new());
        let new_feed = |_| Site::calm(posts(&mut random, start - 90 * DAY, start + span)).feeds.remove(0);
        site.feeds = (0..feeds).map(new_feed).collect();
        let stage = Stage::set(&mut world, Sites(vec![site]), READER, HONEST, |_| true);
        world.run_for(span + 5 * DAY);

        let auditor = stage.auditor.borrow();
        let mut delays = Vec::new();
        let mut longest_wait = Duration::ZERO;
        for (number, feed) in stage.sites.0[0].feeds.iter().enumerate() {
            let polls = &auditor.good_polls[&format!("/feed/0/{number}/rss")];
            let next_poll = |post: &Time| polls[polls.partition_point(|poll| poll < post)].since(*post).as_secs_f64();
            delays.extend(feed.posts.iter().filter(|post| (start..start + span).contains(post)).map(next_poll));
            longest_wait = polls.windows(2).map(|pair| pair[1].since(pair[0])).fold(longest_wait, Duration::max);
        }
        // Under round-robin, with as many requests as were really sent, an entry waits half a round on average.
        let requests = auditor.good_polls.values().flatten().filter(|at| (start..start + span).contains(at)).count();
        let round_robin = span.as_secs_f64() * feeds as f64 / requests as f64 / 2.0;
        let mean = delays.iter().sum::<f64>() / delays.len() as f64;
        let hours = longest_wait.div_duration_f64(HOUR);
        println!(
            "| {profile} | {:.0} | {:.0} | {:.2} | {hours:.0} |",
            mean / 60.0,
            round_robin / 60.0,
            mean / round_robin
        );
        assert!(mean < 0.65 * round_robin && longest_wait < 2 * DAY);
    }
}
