use super::*;
use kibar_store::Change;

const POST: &str = "http://a.test/post";
const FACTS: &str = "<title>From the page</title><meta name=description content=About><meta name=author content=StoryWorker>\
                     <meta name=twitter:image content=/a.jpg>";

/// A world with one entry, whose page gives `reply`.
fn with_page(settings: &str, reply: Reply) -> World {
    let world = World::new(settings);
    world.web.serve(POST, reply);
    world.subscribe([world.web.serve("http://feeds.test/1", feed(&item("One", POST)))]);
    world
}

#[test]
fn page_once_serves_every_source_and_survives_an_edit() {
    let world = with_page("policy.pages = 'missing-image'", page(FACTS));
    world.round(false);
    world.web.serve("http://feeds.test/1", feed(&item("Edited", POST)));
    world.subscribe([world.web.serve("http://feeds.test/2", feed(&item("Two", &format!("{POST}?utm_source=x#top"))))]);
    world.round(true);
    let images = Vec::from_iter(world.entries().into_iter().map(|entry| entry.image.unwrap()));
    assert_eq!((world.web.paths(POST).len(), images), (1, vec!["http://a.test/a.jpg".to_owned(); 2]));
}

#[test]
fn page_fields_fill_only_what_the_source_left_empty() {
    for (pages, author) in [("missing-image", None), ("new", Some("StoryWorker"))] {
        let world = with_page(&format!("policy.pages = '{pages}'"), page(FACTS));
        world.round(false);
        let entry = world.entries().remove(0);
        assert_eq!(
            (entry.title.as_deref(), entry.author.as_deref(), entry.image.is_some()),
            (Some("One"), author, true)
        );
    }
}

#[test]
fn page_permanent_is_remembered_for_30_days() {
    let world = with_page("policy.pages = 'new'", Reply::status(404));
    for (n, (days, requests)) in [(0, 1), (29, 1), (2, 2)].into_iter().enumerate() {
        world.pass(days * DAY);
        world.subscribe([world.web.serve(&format!("http://feeds.test/more{n}"), feed(&item("Again", POST)))]);
        world.round(false);
        assert_eq!(world.web.paths(POST).len(), requests);
    }
}

#[test]
fn page_transient_retries_three_times_rests_an_hour_and_tries_once_more() {
    let world = with_page("policy.pages = 'new'", Reply::status(500));
    [45 * SECOND, 2 * DAY].into_iter().for_each(|span| world.run_for(span));
    assert_eq!(world.web.paths(POST).len(), 5);
    assert_waits(&world.web.waits(POST), &[30 * SECOND, MINUTE, 2 * MINUTE, HOUR]);
}

#[test]
fn page_refused_rests_for_retry_after_or_a_week() {
    let ladder = vec![30 * SECOND, MINUTE, 2 * MINUTE, 7 * DAY];
    for (reply, waits) in [(Reply::status(503), ladder), (Reply::status(503).with("retry-after", 7200), vec![2 * HOUR])]
    {
        let world = with_page("policy.pages = 'new'", reply);
        world.run_for(20 * DAY);
        assert_eq!(world.web.waits(POST).len(), waits.len());
        assert_waits(&world.web.waits(POST), &waits);
    }
}

#[test]
fn no_full_text_reaches_the_store_from_a_feed_or_a_page() {
    let text = format!("{}ENDING", "söz ".repeat(100));
    let world = with_page(
        "policy.profile = 'aggregator'\npolicy.pages = 'new'",
        page(&format!("<meta name=description content='{text}'>")),
    );
    world.subscribe([world
        .web
        .serve("http://feeds.test/2", feed(&format!("<item><description>{text}</description></item>")))]);
    world.round(false);
    assert!(
        world
            .entries()
            .iter()
            .all(|entry| entry.content.is_none() && entry.summary.as_ref().unwrap().chars().count() <= 300)
    );
    let stored = String::from_utf8_lossy(&world.stored_bytes()).into_owned();
    assert!(stored.contains("söz söz") && !stored.contains("ENDING"));
}

#[test]
fn icons_are_tried_in_order_shared_for_30_days_and_stored_once() {
    let world = World::new("policy.icons = true");
    for host in ["a.test", "b.test"] {
        world.web.serve(&format!("http://{host}/favicon.ico"), page("<title>Not found</title>"));
        world.web.serve(&format!("http://{host}/apple-touch-icon.png"), Reply::ok(*b"GIF89a\x01\0\x01\0"));
        world.subscribe(
            ["1", "2"]
                .map(|n| world.web.serve(&format!("http://{host}/{n}"), feed("<image><url>/icon.png</url></image>"))),
        );
    }
    let asked = || Vec::from_iter(world.web.paths("a.test").into_iter().filter(|path| path.contains("icon")));
    world.run_for(29 * DAY);
    assert_eq!(asked(), ["/icon.png", "/favicon.ico", "/apple-touch-icon.png"]);
    world.run_for(2 * DAY);
    assert_eq!(asked().len(), 6);
    let icons = Vec::from_iter(
        world.changes().filter_map(|change| if let Change::Icon(icon) = change { Some(icon.id) } else { None }),
    );
    assert!(icons.len() == 1 && world.sources().iter().all(|source| source.about.icon == Some(icons[0])));
}

#[test]
fn page_fields_beat_the_feeds_own_author_and_a_lastmod_and_outlast_an_edit() {
    let world = World::new("policy.pages = 'new'");
    let head = "<meta name=author content=Writer><meta property=article:published_time content=2024-03-05>";
    for path in ["inherits", "own", "mapped"] {
        world.web.serve(&format!("http://a.test/{path}"), page(head));
    }
    let sitemap = format!("<urlset><url><loc>/mapped</loc><lastmod>{}</lastmod></url></urlset>", world.now());
    world.subscribe([world.web.serve("http://a.test/map", Reply::ok(sitemap))]);
    for title in ["Draft", "Final"] {
        let own = "<item><link>/own</link><author>Ada</author><pubDate>2024-01-01</pubDate></item>";
        let items = format!("<managingEditor>Desk</managingEditor>{own}{}", item(title, "/inherits"));
        world.subscribe([world.web.serve("http://a.test/feed", feed(&items))]);
        world.round(true);
    }
    let fields = Vec::from_iter(
        world
            .entries()
            .into_iter()
            .map(|it| format!("{} {:.10}", it.author.unwrap(), it.published.unwrap().to_string())),
    );
    assert_eq!(fields, ["Writer 2024-03-05", "Ada 2024-01-01", "Writer 2024-03-05"]);
}

#[test]
fn three_useless_pages_in_a_row_are_a_warning_until_one_is_of_use() {
    let world = World::new("policy.pages = 'new'");
    world.web.serve("http://a.test/1", page("<title>Only a title</title>"));
    world.web.serve("http://a.test/3", page("<meta name=description content=Text>"));
    let warned = [0, 1, 2, 3].map(|n| {
        world.subscribe([world.web.serve("http://a.test/feed", feed(&item(&n.to_string(), &format!("/{n}"))))]);
        world.round(true);
        world.sources()[0].warnings.has(kibar_core::model::warning::Warning::Pages)
    });
    assert_eq!(warned, [false, false, true, false]);
}

#[test]
fn icons_that_feeds_declare_are_their_own_and_the_sites_is_shared_by_the_rest() {
    let world = World::new("policy.icons = true");
    for name in ["ada.gif", "favicon.ico"] {
        world.web.serve(&format!("http://a.test/{name}"), Reply::ok(format!("GIF89a{name}")));
    }
    let declaring = |icon| feed(&format!("<image><url>{icon}</url></image>"));
    let feeds = [declaring("/ada.gif"), declaring("/missing.gif"), feed(""), declaring("/ada.gif")];
    world.subscribe((0..).zip(feeds).map(|(n, reply)| world.web.serve(&format!("http://a.test/feed{n}"), reply)));
    world.round(false);
    let icons = Vec::from_iter(world.sources().iter().map(|source| source.about.icon.unwrap()));
    assert!(icons[0] == icons[3] && icons[1] == icons[2] && icons[0] != icons[1]);
    assert_eq!([".gif", ".ico"].map(|part| world.web.paths(part).len()), [2, 1]);
}
