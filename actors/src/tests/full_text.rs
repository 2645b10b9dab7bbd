use kibar_core::outcome::edit::Edit;

use super::articles::publish;
use super::*;

fn article(head: &str) -> Reply {
    let text = "<p>The ferry was mended at last, and the town, which had waited for a year, paid for it.</p>".repeat(6);
    Reply::ok(format!(
        "<html><head><meta property=og:image content=/1.jpg>{head}</head><body><nav><a href=/>Menu</a></nav>\
         <article>{text}<p><a href=more onclick=go()>More</a> of it is told elsewhere.<script>go()</script></article>"
    ))
}

fn extract(world: &World, entry: &str) -> Result<String, String> {
    let entry = world.command(async |engine| engine.commands.extract(entry, None).await);
    entry.map(|entry| entry.full_content.unwrap()).map_err(|error| error.to_string())
}

#[test]
fn full_text_is_taken_once_and_only_where_all_allow_it() {
    let mut world = World::new("policy.full_text = true");
    world.robots("a.test", "User-agent: *\nDisallow: /closed");
    let pages = [
        ("/open", article("")),
        ("/closed", article("")),
        ("/unarchived", article("<meta name=robots content=noarchive>")),
        ("/bare", page("<title>Sign in</title>")),
    ];
    let items = String::from_iter(pages.iter().rev().map(|(path, _)| item("Ferry", path)));
    for (path, reply) in pages {
        world.web.serve(&format!("http://a.test{path}"), reply);
    }
    publish(&world, "http://a.test/feed", &items);
    let before = world.entries();
    for _ in 0..2 {
        let content = extract(&world, "e1-1").unwrap();
        assert!(content.contains("mended") && content.contains("http://a.test/more"), "{content}");
        assert!(!content.contains("Menu") && !content.contains("go()"), "{content}");
        for (entry, cause) in [("e1-2", "robots.txt"), ("e1-3", "noarchive"), ("e1-4", "no article")] {
            assert!(extract(&world, entry).unwrap_err().contains(cause), "{entry}");
        }
    }
    assert_eq!(world.web.paths("a.test")[2..], ["/open", "/unarchived", "/bare"]);
    assert_eq!(world.entries()[1..], before[1..]);
    world.config.policy.full_text = false;
    assert!(extract(&world, "e1-1").unwrap_err().contains("policy.full_text"));
}

#[test]
fn full_text_of_a_marked_source_shares_the_one_reading_of_each_page() {
    let world = World::new("policy.full_text = true\npolicy.pages = 'new'");
    world.web.serve("http://a.test/1", article(""));
    publish(&world, "http://a.test/feed", "");
    let edit = Edit { wants_full_text: Some(true), ..Edit::default() };
    world.command(async |engine| engine.commands.edit("s1".into(), edit).await.unwrap());
    publish(&world, "http://a.test/feed", &item("Ferry", "/1"));
    let entry = world.entries().remove(0);
    assert!(entry.full_content.unwrap().contains("mended") && entry.image.is_some());
    assert_eq!(world.web.paths("a.test/1").len(), 1);
}

#[test]
fn history_keeps_a_planted_article_from_a_newcomer() {
    let world = World::new("policy.full_text = true\npolicy.pages = 'never'");
    let post = |link| feed(&item("Ferry", link).replace("</item>", "<guid>one</guid></item>"));
    let add = |url: &str, user: &str| {
        let added =
            async |engine: &crate::Engine| engine.commands.add(url, None, Default::default(), Some(user.into())).await;
        world.command(added).unwrap().source.id
    };
    world.web.serve("http://eve.test/1", article(""));
    let planted = add(&world.web.serve("http://eve.test/feed", post("http://eve.test/1")), "eve");
    extract(&world, "e1-1").unwrap();
    let real = world.web.serve("http://a.test/feed", post("http://a.test/1"));
    let edit = Edit { url: Some(real.clone()), ..Edit::default() };
    world.command(async |engine| engine.commands.edit("s1".into(), edit).await.unwrap());
    world.round(true);
    let joined = add(&real, "ada");
    assert_ne!(joined, planted);
    assert!(world.entries().iter().all(|entry| entry.source != joined || entry.full_content.is_none()));
}
