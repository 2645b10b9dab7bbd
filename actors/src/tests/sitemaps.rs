use kibar_core::time::Time;

use super::*;

const SITEMAP: &str = "http://a.test/map";

fn listing(root: &str, tag: &str, rows: &[(&str, Option<Time>)]) -> Reply {
    let row = |(path, date): &(&str, Option<Time>)| {
        format!(
            "<{tag}><loc>{path}</loc>{}</{tag}>",
            date.map(|date| format!("<lastmod>{date}</lastmod>")).unwrap_or_default()
        )
    };
    Reply::ok(format!("<{root}>{}</{root}>", rows.iter().map(row).collect::<String>()))
}

fn urls(rows: &[(&str, Option<Time>)]) -> Reply {
    listing("urlset", "url", rows)
}

fn paths(world: &World) -> Vec<String> {
    world.entries().into_iter().map(|entry| entry.url.unwrap().replace("http://a.test", "")).collect()
}

#[test]
fn sitemaps_take_what_is_recent_or_has_appeared_and_never_the_archive() {
    let world = World::new("policy.pages = 'missing-image'");
    let ago = |world: &World, days| Some(world.now() - DAY * days);
    world.web.serve("http://a.test/new", page("<title>From the page</title>"));
    let mut rows = vec![("/new", ago(&world, 1)), ("/old", ago(&world, 3)), ("/undated", None)];
    world.subscribe([world.web.serve(SITEMAP, urls(&rows))]);
    world.round(false);
    assert_eq!(world.titles(), ["From the page"]);
    world.pass(9 * DAY);
    rows.extend([("/while-away", ago(&world, 8)), ("/appeared", None)]);
    world.web.serve(SITEMAP, urls(&rows));
    world.round(false);
    assert_eq!(paths(&world), ["/new", "/while-away", "/appeared"]);
}

#[test]
fn sitemaps_of_an_index_are_read_ten_a_poll_least_recently_read_first() {
    let world = World::new("");
    let children: Vec<_> = (0..12).map(|n| format!("/child{n}")).collect();
    for child in &children {
        world
            .web
            .serve(&format!("http://a.test{child}"), urls(&[(&format!("{child}/archive"), None)]).with("etag", "1"));
    }
    let mut rows: Vec<_> = children.iter().map(|child| (child.as_str(), None)).collect();
    rows.push(("/child-of-1999", Some(world.now() - 999 * DAY)));
    world.subscribe([world.web.serve(SITEMAP, listing("sitemapindex", "sitemap", &rows))]);
    (0..2).for_each(|_| world.round(true));
    let read =
        world.web.select("child", |seen| (seen.request.url.path().to_owned(), seen.header("if-none-match").is_some()));
    assert_eq!(read.len(), 20);
    assert!(
        read[..12].iter().all(|(path, is_conditional)| children.contains(path) && !is_conditional)
            && read[12..].iter().all(|row| row.1)
    );
    assert!(world.entries().is_empty());

    world.web.serve("http://a.test/added", urls(&[("/news", None), ("/child0/archive", None)]));
    world.web.serve(SITEMAP, listing("sitemapindex", "sitemap", &[("/added", None)]));
    world.round(true);
    assert_eq!(paths(&world), ["/news"]);
}

#[test]
fn sitemaps_keep_a_quiet_childs_entries_and_take_its_news_when_it_wakes() {
    let world = World::new("storage.keep = '5d'");
    for rows in [&[("/a", Some(world.now()))][..], &[("/a", Some(world.now())), ("/undated", None)]] {
        world.web.serve("http://a.test/child", urls(rows));
        world.subscribe([world
            .web
            .serve(SITEMAP, listing("sitemapindex", "sitemap", &[("/child", Some(world.now()))]))]);
        world.run_for(8 * DAY);
    }
    assert_eq!((paths(&world), world.entries()[0].id.number), (vec!["/a".to_owned(), "/undated".to_owned()], 1));
}

#[test]
fn why_explains_the_children_of_an_index() {
    let world = World::new("policy.max_interval = '15m'");
    world.robots("a.test", "User-agent: *\nDisallow: /closed");
    world.web.serve("http://a.test/well", urls(&[]));
    world.web.serve("http://cdn.test/busy", Reply::status(503).with("retry-after", 7200));
    let rows = ["http://a.test/well", "http://cdn.test/busy", "http://a.test/closed"].map(|url| (url, None));
    world.subscribe([world.web.serve(SITEMAP, listing("sitemapindex", "sitemap", &rows))]);
    world.round(false);
    let whys = world.command(async |engine| rows.map(|(url, _)| engine.reads.why(url).unwrap()));
    assert!(whys.iter().all(|why| why.reason.contains("child of the sitemap index s1")), "{whys:?}");
    assert_eq!((whys[0].rule, whys[0].next_at), (Rule::Sitemaps, Some(world.sources()[0].schedule.next.until)));
    assert!(whys[1].next_at > Some(world.now() + HOUR) && whys[1].reason.contains("HTTP 503"));
    assert_eq!((whys[2].allowed, whys[2].rule), (false, Rule::RobotsPages));
    world.command(async |engine| engine.commands.remove("s1".into(), Leaver::Everyone).await.unwrap());
    assert_eq!(world.command(async |engine| engine.reads.why(rows[0].0).unwrap().rule), Rule::Scope);
}

#[test]
fn robots_pages_stops_a_source_that_turns_out_to_be_a_sitemap() {
    let world = World::new("");
    world.robots("a.test", "User-agent: *\nDisallow: /");
    world.subscribe([world.web.serve(SITEMAP, urls(&[("/new", Some(world.now()))]))]);
    world.run_for(2 * DAY);
    assert_eq!(
        (world.web.paths(SITEMAP).len(), paths(&world).len(), world.sources()[0].state()),
        (1, 0, SourceState::Blocked)
    );
}

#[test]
fn sitemaps_of_an_index_within_an_index_are_read_in_the_same_poll_and_go_with_it() {
    let world = World::new("storage.keep = '1d'");
    let index =
        |children: &[&str]| listing("sitemapindex", "sitemap", &Vec::from_iter(children.iter().map(|it| (*it, None))));
    world.web.serve("http://a.test/inner", index(&["/leaf", "/inner", "/map"]));
    world.web.serve("http://a.test/leaf", urls(&[("/news", Some(world.now()))]));
    world.subscribe([world.web.serve(SITEMAP, index(&["/inner"]))]);
    world.round(false);
    assert_eq!(
        (world.web.paths("").split_off(1), paths(&world)),
        (["/map", "/inner", "/leaf"].map(String::from).to_vec(), vec!["/news".into()])
    );
    world.web.serve(SITEMAP, index(&[]));
    world.run_for(2 * DAY);
    assert_eq!((world.web.paths("leaf").len(), paths(&world).len()), (1, 0));
}

#[test]
fn sitemaps_keep_their_window_open_until_all_of_it_is_taken() {
    let world = World::new("");
    let names: Vec<String> = (0..1100).map(|n| format!("/{n}")).collect();
    let rows = Vec::from_iter(names.iter().map(|name| (name.as_str(), Some(world.now() - 47 * HOUR))));
    world.subscribe([world.web.serve(SITEMAP, urls(&rows))]);
    world.round(false);
    world.pass(2 * HOUR);
    world.round(false);
    assert_eq!(world.entries().len(), 1100);
}

#[test]
fn sitemaps_take_nothing_of_the_archive_when_the_first_reading_breaks_off() {
    let world = World::new("");
    let mut cut = urls(&[("/old1", None), ("/old2", None)]);
    cut.body.truncate(45);
    for reply in [cut, urls(&[("/old1", None), ("/old2", None)]), urls(&[("/old2", None), ("/new", None)])] {
        world.subscribe([world.web.serve(SITEMAP, reply)]);
        world.round(true);
    }
    assert_eq!(paths(&world), ["/new"]);
}

#[test]
fn a_failing_child_is_a_warning_of_its_index_until_it_is_read() {
    let world = World::new("");
    world.subscribe([world.web.serve(SITEMAP, listing("sitemapindex", "sitemap", &[("/child", None)]))]);
    let counts = [Reply::status(500), urls(&[])].map(|reply| {
        world.web.serve("http://a.test/child", reply);
        world.round(true);
        world.pass(HOUR);
        Vec::from_iter(world.store.summary().counts.warnings.keys().map(ToString::to_string)).concat()
    });
    assert_eq!(counts, ["children", ""]);
}

#[test]
fn an_index_that_becomes_a_feed_lets_its_childrens_entries_expire() {
    let world = World::new("storage.keep = '1d'\npolicy.pages = 'never'");
    world.web.serve("http://a.test/child", urls(&[("/1", Some(world.now()))]));
    world.subscribe([world.web.serve(SITEMAP, listing("sitemapindex", "sitemap", &[("/child", None)]))]);
    world.round(false);
    assert_eq!(paths(&world), ["/1"]);
    world.web.serve(SITEMAP, feed(&item("Two", "/2")));
    world.run_for(3 * DAY);
    assert_eq!(paths(&world), ["/2"]);
}
