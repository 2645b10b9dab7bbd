use kibar_core::sources::subscribers::Naming;

use super::articles::{dated, listed, publish};
use super::*;
use crate::{EntryOrder, PrivateEntries};

fn found(world: &World, text: &str) -> Vec<String> {
    listed(world, |filter| {
        filter.search = Some(text.into());
        filter.order = Some(EntryOrder::Relevance);
    })
}

fn add(world: &World, url: &str, private: Option<&str>, reference: &str, tag: &str) {
    let naming = Naming { tags: vec![tag.into()], ..Naming::default() };
    world.command(async |engine| engine.commands.add(url, private, naming, Some(reference.into())).await.unwrap());
}

#[test]
fn words_are_found_as_people_type_them() {
    let world = World::new("");
    let [afrin, quake, town, vote, city, mail, tokyo] = [
        "Afrin'de sağanak",
        "Depremde okullar kapandı",
        "Muş'ta kar",
        "Seçim ittifakı yasası",
        "Łódź Straße l'Alsace",
        "E-posta 3.393",
        "東京都の天気",
    ];
    let titles = [afrin, quake, town, "Mustafa", vote, "İttifakı bozan seçim", city, mail, tokyo];
    let items = String::from_iter(titles.iter().enumerate().map(|(n, title)| item(title, &format!("/{n}"))));
    let long = "<item><title>Uzun</title><author>Ada Ece</author><category>Spor</category>\
                <description><![CDATA[<p>zep<b>lin</b></p><p>u&ccedil;tu</p>]]></description></item>";
    publish(&world, "http://a.test/feed", &format!("<language>tr</language>{items}{long}"));
    for (typed, title) in [
        ("afrinde", afrin),
        ("AFRİN?", afrin),
        ("\"afrin’de saganak\"", afrin),
        ("depremler okullari", quake),
        ("“seçim ittifakı”", vote),
        ("yasa\"", vote),
        ("lodz strasse alsace", city),
        ("eposta 3393", mail),
        ("posta", mail),
        ("京都", tokyo),
        ("zeplin uc\u{327}tu ece", "Uzun"),
    ] {
        assert_eq!(found(&world, typed), [title], "{typed}");
    }
    assert_eq!(found(&world, "Muş"), [town, "Mustafa"]);
    for typed in ["\"ittifakı seçim\"", "都京", "(*:", "linuçtu"] {
        assert_eq!(found(&world, typed), [""; 0], "{typed}");
    }
    assert_eq!(listed(&world, |filter| filter.category = Some("spor".into())), ["Uzun"]);
    assert_eq!(listed(&world, |filter| filter.author = Some("ada ece".into())), ["Uzun"]);
}

#[test]
fn the_index_is_made_only_when_asked_for_and_anew_when_it_is_damaged() {
    let world = World::new("");
    let folder = world.folder.path().join("index");
    publish(&world, "http://a.test/feed", &(item("Vapur", "/1") + &item("Vapur gizli", "/2")));
    assert_eq!((listed(&world, |_| {}).len(), folder.exists()), (2, false));
    assert_eq!(found(&world, "vapur").len(), 2);
    world.command(async |engine| engine.commands.withdraw("http://a.test/2", None).await.unwrap());
    assert_eq!(found(&world, "vapur"), ["Vapur"]);
    for file in std::fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "idx") {
            let mut bytes = std::fs::read(&file).unwrap();
            bytes[..20].fill(0xff);
            std::fs::write(file, bytes).unwrap();
        }
    }
    assert_eq!(found(&world, "vapur"), ["Vapur"]);
    world.command(async |engine| engine.commands.compact().await.unwrap());
    assert!(!folder.exists());
}

#[test]
fn a_timeline_has_one_refs_entries_with_same_as_followed_and_no_doubles() {
    let world = World::new("");
    let post = |host: &str| format!("<item><guid>7</guid><title>Both</title><link>http://{host}/7</link></item>");
    let old = world.web.serve("http://a.test/old", feed(&(post("a.test") + &dated(&world, "Old", "/0", DAY))));
    let new = world.web.serve("http://b.test/new", feed(&(post("b.test") + &dated(&world, "New", "/1", HOUR))));
    let secret = world.web.serve("http://a.test/secret", feed(&dated(&world, "Secret", "/2", 2 * HOUR)));
    add(&world, &old, None, "ada", "News");
    add(&world, &secret, Some(""), "ada", "Mine");
    add(&world, &new, None, "bob", "Mine");
    world.web.serve(&old, Reply::redirect(301, &new));
    (0..3).for_each(|_| world.round(true));

    let timeline = |reference: &str, tag: Option<&str>| {
        listed(&world, |filter| {
            filter.reference = Some(reference.into());
            filter.tag = tag.map(String::from);
        })
    };
    assert_eq!(timeline("ada", None), ["Both", "New", "Secret", "Old"]);
    assert_eq!(timeline("ada", Some("mine")), ["Secret"]);
    assert_eq!(timeline("bob", None), ["Both", "New"]);
    assert_eq!(timeline("eve", None), [""; 0]);
    assert!(!listed(&world, |_| {}).contains(&"Secret".into()) && found(&world, "secret").is_empty());
    assert!(listed(&world, |filter| filter.private = PrivateEntries::Shown).contains(&"Secret".into()));
}

#[test]
fn all_of_a_first_document_is_backlog_even_if_it_takes_two_polls() {
    let world = World::new("");
    let items = |count| String::from_iter((0..count).rev().map(|n| item(&format!("Post {n}"), &format!("/{n}"))));
    publish(&world, "http://a.test/feed", &items(1001));
    world.round(true);
    publish(&world, "http://a.test/feed", &items(1002));
    let news = Vec::from_iter(world.entries().into_iter().filter(|entry| !entry.backlog).map(|it| it.title.unwrap()));
    assert_eq!((world.entries().len(), news), (1002, vec!["Post 1001".to_owned()]));
}

#[test]
fn discovery_moves_a_listed_home_page_to_its_feed_once() {
    let world = World::new("");
    let naming = |path: &str| page(&format!("<link rel=alternate type=application/rss+xml href={path}>"));
    world.web.serve("http://a.test/feed", feed(&item("One", "/1")));
    world.web.serve("http://b.test/next", naming("/last"));
    world.subscribe([
        world.web.serve("http://a.test/", naming("/feed")),
        world.web.serve("http://b.test/", naming("/next")),
    ]);
    world.run_for(HOUR);
    let sources = Vec::from_iter(world.sources().iter().map(|source| format!("{} {}", source.url, source.state())));
    assert_eq!(sources, ["http://a.test/feed active", "http://b.test/next failing"]);
}
