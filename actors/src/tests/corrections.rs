use kibar_core::time::Time;

use super::*;

const MAP: &str = "http://a.test/map.xml";
const PAGE: &str = "http://a.test/0";

fn list(world: &World, changed: [Time; 3]) {
    let rows = changed
        .iter()
        .enumerate()
        .map(|(n, at)| format!("<url><loc>http://a.test/{n}</loc><lastmod>{at}</lastmod></url>"));
    world.web.serve(MAP, Reply::ok(format!("<urlset>{}</urlset>", String::from_iter(rows))));
}

fn name(world: &World, name: &str) {
    world.web.serve(
        PAGE,
        page(&format!(
            "<title>Raid</title><meta name=description content='{name}'><meta property=og:image content=/{name}.jpg>"
        )),
    );
}

fn said(world: &World) -> String {
    let entry = world.entries().into_iter().find(|entry| entry.url.as_deref() == Some(PAGE)).unwrap();
    format!("{} {}", entry.summary.unwrap(), entry.image.unwrap())
}

fn begin() -> (World, Time) {
    let world = World::new("policy.pages = 'new'");
    let start = world.now() - HOUR;
    list(&world, [start; 3]);
    name(&world, "Named");
    world.subscribe([MAP.to_owned()]);
    world.round(false);
    (world, start)
}

#[test]
fn page_corrected_is_read_again_twice_at_most_and_an_hour_apart() {
    let (world, start) = begin();
    for (now_named, shown) in [("A", "A"), ("B", "B"), ("C", "B")] {
        world.pass(MINUTE);
        name(&world, now_named);
        list(&world, [world.now(), start, start]);
        world.round(true);
        if now_named == "B" {
            assert!(said(&world).starts_with('A'));
            world.run_for(2 * HOUR);
        }
        assert_eq!(said(&world), format!("{shown} http://a.test/{shown}.jpg"));
    }
    world.command(async |engine| engine.commands.refresh_entry(PAGE).await.unwrap());
    assert_eq!(said(&world), "C http://a.test/C.jpg");
    for (title, summary) in [("Just a moment", Some("C")), ("Raid ends", None)] {
        world.web.serve(PAGE, page(&format!("<title>{title}</title>")));
        assert_eq!(
            world.command(async |engine| engine.commands.refresh_entry(PAGE).await.unwrap()).summary.as_deref(),
            summary
        );
    }
}

#[test]
fn page_corrected_is_not_read_again_when_all_dates_move_or_after_two_days() {
    for (wait, others_move) in [(HOUR, true), (3 * DAY, false)] {
        let (world, start) = begin();
        world.pass(wait);
        let others = if others_move { world.now() } else { start };
        list(&world, [world.now(), others, others]);
        world.round(true);
        assert_eq!(world.web.paths(PAGE).len(), 1);
    }
}

#[test]
fn page_corrected_leaves_what_the_feed_itself_says() {
    let world = World::new("policy.pages = 'new'");
    name(&world, "Named");
    world.subscribe([world.web.serve("http://a.test/feed", feed(&item("Raid", "/0")))]);
    world.round(false);
    world.web.serve(PAGE, page("<title>Other</title><meta name=description content=Short>"));
    let entry = world.command(async |engine| engine.commands.refresh_entry("e1-1").await.unwrap());
    assert_eq!([entry.title, entry.summary, entry.image], [Some("Raid".into()), Some("Short".into()), None]);
}
