//! Many hosts that hang, and many large answers at once.

use std::cell::Cell;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, stream};
use kibar_core::http::{Failure, Head};

use super::*;
use crate::net::{Body, Request, Transport};

#[test]
fn order_lets_no_number_of_hanging_hosts_hold_up_another() {
    let world = World::new("network.max_in_flight = 10\nnetwork.max_slow = 80");
    let began = world.now();
    world.subscribe((0..30).map(|n| world.web.serve(&format!("http://{n}.test/robots.txt"), feed("").taking(HOUR))));
    world.feeds("well.test", 1);
    world.run_for(10 * SECOND);
    assert_waits(&world.web.select("well.test", |seen| seen.at.since(began)), &[3 * SECOND, 4 * SECOND]);
}

const CHUNK_BYTES: usize = 50_000;
const CHUNKS: usize = 30;

/// Sites that drip a long feed, and count the bytes of the feeds that are under way.
struct Drip {
    web: Rc<web::Web>,
    unfinished: Rc<Cell<usize>>,
    most_unfinished: Rc<Cell<usize>>,
}

impl Transport for Drip {
    fn send(&self, request: Request) -> LocalBoxFuture<'_, Result<(Head, Body), Failure>> {
        if request.url.path() != "/large" {
            return self.web.send(request);
        }
        let unfinished = self.unfinished.clone();
        let most_unfinished = self.most_unfinished.clone();
        let chunks =
            stream::iter(0..=CHUNKS).then(async |number| (number, sleep(SECOND / 2).await)).map(move |(number, ())| {
                if number == CHUNKS {
                    unfinished.update(|bytes| bytes - CHUNKS * CHUNK_BYTES);
                    return Ok("</rss>".into());
                }
                unfinished.update(|bytes| bytes + CHUNK_BYTES);
                most_unfinished.update(|most| most.max(unfinished.get()));
                let start = if number == 0 { format!("<rss>{}", item("Large", "/1")) } else { String::new() };
                Ok((start + &" ".repeat(CHUNK_BYTES)).into())
            });
        Box::pin(std::future::ready(Ok((Reply::status(200).head, chunks.boxed_local()))))
    }
}

#[test]
fn large_feeds_all_arrive_within_max_memory_while_a_small_one_keeps_its_interval() {
    let settings = "network.max_memory = '16MB'\nnetwork.max_feed_size = '2MB'";
    let mut world = World::new(&format!("{settings}\n[hosts.'small.test']\ninterval = '5s'\nmax_interval = '5s'"));
    let most_unfinished = Rc::<Cell<usize>>::default();
    world.transport =
        Rc::new(Drip { web: world.web.clone(), unfinished: Rc::default(), most_unfinished: most_unfinished.clone() });
    world.subscribe((0..24).map(|n| format!("http://{n}.test/large")));
    world.feeds("small.test", 1);
    world.run_for(4 * MINUTE);
    assert_eq!(world.entries().len(), 24);
    assert!(most_unfinished.get() < 12_000_000, "{}", most_unfinished.get());
    assert_waits(&world.web.waits("small.test/feed"), &[5 * SECOND; 35]);
}

/// Sites that send 2 MB at once, and then a byte a second.
struct Stall(Rc<web::Web>);

impl Transport for Stall {
    fn send(&self, request: Request) -> LocalBoxFuture<'_, Result<(Head, Body), Failure>> {
        if request.url.path() != "/stall" {
            return self.0.send(request);
        }
        let drip = stream::repeat(()).then(async |()| (sleep(SECOND).await, Ok(" ".into())).1);
        let body = stream::iter([Ok(format!("<rss>{}", " ".repeat(2_000_000)).into())]).chain(drip);
        Box::pin(std::future::ready(Ok((Reply::status(200).head, body.boxed_local()))))
    }
}

#[test]
fn order_lets_no_stalling_hosts_keep_a_large_feed_waiting_for_memory() {
    let mut world = World::new("");
    world.transport = Rc::new(Stall(world.web.clone()));
    world.subscribe((0..60).map(|n| format!("http://{n}.test/stall")));
    let large = feed(&(item("Large", "/1") + &" ".repeat(3_000_000))).taking(SECOND);
    world.subscribe([world.web.serve("http://well.test/feed", large)]);
    world.live_until_killed(Mode::Serve, async |engine| {
        engine.lifecycle.crawl(false).await.unwrap();
        sleep(10 * SECOND).await;
        assert_eq!(world.titles(), ["Large"]);
    });
}
