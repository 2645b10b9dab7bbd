use super::*;

#[test]
fn a_panic_in_a_host_a_fetch_a_parser_or_storage_costs_that_one_poll_and_no_permit() {
    let world = World::new("network.max_in_flight = 1");
    world.subscribe(
        ["host", "fetch", "parser", "storage"]
            .map(|actor| world.web.serve(&format!("http://a.test/panic/{actor}"), feed(""))),
    );
    world.feeds("a.test", 1);
    world.round(false);
    let errors = Vec::from_iter(
        world.sources().iter().map(|source| source.error().is_some_and(|error| error.contains("fault in Kibar"))),
    );
    assert_eq!((errors, world.sources()[4].state()), (vec![true, true, true, true, false], SourceState::Active));
    assert!(world.web.waits("").iter().all(|wait| *wait >= SECOND));
}

#[test]
fn a_stalled_or_oversized_answer_fails_its_source_alone() {
    let world = World::new("network.max_feed_size = '1KB'");
    let sitemap = format!("<urlset>{}</urlset>", " ".repeat(5000));
    let replies = [feed("").taking(HOUR), feed(&" ".repeat(1000)), Reply::ok(sitemap)];
    world.subscribe((0..).zip(replies).map(|(n, reply)| world.web.serve(&format!("http://{n}.test/"), reply)));
    world.round(false);
    let errors = Vec::from_iter(world.sources().iter().map(|source| source.error().unwrap_or_default()));
    assert_eq!(
        errors,
        ["no whole answer within 30s (network.timeout)", "the body is larger than the limit of 1KB", ""]
    );
}

#[test]
fn below_min_free_nothing_is_sent() {
    let mut world = World::new("");
    world.feeds("a.test", 1);
    world.config.storage.min_free.0 = u64::MAX;
    world.serve(async |engine| {
        assert!(engine.commands.check("http://a.test/feed0", None).await.unwrap().error.unwrap().contains("min_free"));
        sleep(HOUR).await;
    });
    assert!(world.web.paths("").is_empty() && world.sources()[0].health.failures == 0);
}

#[test]
fn a_stop_waits_for_the_answer_that_is_under_way() {
    let world = World::new("");
    world.subscribe([world.web.serve("http://a.test/", feed(&item("One", "/1")).taking(8 * SECOND))]);
    world.run_for(2 * SECOND);
    assert_eq!(
        (world.titles(), world.store.read(|state| state.run.cloned(&())).unwrap().unwrap().is_open),
        (vec!["One".to_owned()], false)
    );
}

#[test]
fn the_store_levels_off_under_a_steady_load() {
    let world = World::new("storage.keep = '5d'\npolicy.pages = 'new'\npolicy.interval = '4h'");
    let calendar = world.web.calendar.clone();
    let news = move |_: &_| {
        let number = calendar.now().secs() / 43_200;
        feed(&item(&format!("News {number}"), &format!("http://site{number}.test/")))
    };
    world.subscribe([world.web.route("http://a.test/", news)]);
    let sizes = [200, 100].map(|days| {
        world.run_for(days * DAY);
        world.stored_bytes().len()
    });
    assert!(sizes[1] < sizes[0] * 105 / 100, "{sizes:?}");
}

#[test]
fn a_panic_while_a_host_takes_in_a_job_or_an_answer_costs_none_of_its_queue() {
    let world = World::new("");
    let paths = ["1", "panic/host-answer", "2", "panic/host-queue", "3"];
    world.subscribe(paths.map(|path| world.web.serve(&format!("http://a.test/{path}"), feed(""))));
    world.round(false);
    assert_eq!(Vec::from_iter(world.sources().iter().map(|source| source.health.failures)), [0, 1, 0, 1, 0]);
    assert_eq!(world.sources()[4].state(), SourceState::Active);
}
