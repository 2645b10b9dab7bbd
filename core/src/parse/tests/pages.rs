use super::*;
use crate::model::page::PageFacts;
use crate::parse::page::{Extent, Watch};

const IMAGE: &str = "<meta name=OG:IMAGE content='a.jpg?x=1&amp;y=2'>";

fn config(profile: &str) -> Config {
    Config::parse(&format!("policy.profile = '{profile}'")).unwrap()
}

fn extent(profile: &str) -> Extent {
    Extent::of(&config(profile).policy)
}

fn facts(html: impl AsRef<[u8]>, profile: &str) -> PageFacts {
    page::read(&head("text/html"), html.as_ref(), &url(), &config(profile)).unwrap()
}

#[test]
fn page_fields_honour_the_charset_and_the_base() {
    let html = format!(
        "<meta charset=iso-8859-9><title>Işık <3</title>{IMAGE}<base href='/b/'><meta name=author content=Yazı>"
    );
    let facts = facts(encoding_rs::WINDOWS_1254.encode(&html).0, "reader");
    assert_eq!(facts.image.unwrap(), "http://site.test/b/a.jpg?x=1&y=2");
    assert_eq!((facts.title.unwrap().as_str(), facts.author.unwrap().as_str()), ("Işık <3", "Yazı"));
}

#[test]
fn an_image_after_the_head_is_found_unless_only_the_head_is_read() {
    let html = format!(
        "<meta name=twitter:image content=/t.jpg><script>'</head>'</script></head>{}{IMAGE}",
        "<div>".repeat(100_000)
    );
    assert!(facts(&html, "reader").image.unwrap().contains("a.jpg"));
    assert!(facts(&html, "aggregator").image.unwrap().contains("t.jpg"));
}

#[test]
fn page_once_hangs_up_when_there_is_nothing_more_to_learn() {
    let enough = |profile, html: &str| Watch::new(extent(profile)).has_enough(&head("text/html"), html.as_bytes());
    assert!(enough("reader", &format!("<title>T</title>{IMAGE}</head>")) && !enough("reader", "<head></head><body>"));
    assert!(
        enough("aggregator", "<head><title>T</title></head>")
            && !enough("aggregator", &format!("{IMAGE}<!-- </head> -->"))
    );
    assert!(Watch::new(extent("reader")).has_enough(&head("video/mp4"), b""));
}

#[test]
fn a_page_names_its_feeds_with_comments_last() {
    let link = |href| format!("<link rel='Alternate' type='application/rss+xml' href='{href}'>");
    let Err(NotASource::Page { feeds, .. }) = read_as("", format!("<html>{}{}", link("/comments/feed"), link("rss")))
    else {
        panic!("not taken for a page");
    };
    assert_eq!(feeds.iter().map(|offer| offer.url.path()).collect::<Vec<_>>(), ["/blog/rss", "/comments/feed"]);
}

fn linked(json: &str) -> String {
    format!("<script type='application/ld+json'>{json}</script>")
}

#[test]
fn page_fields_name_the_writer_and_never_the_site() {
    let site = "<meta property=og:site_name content='Örnek Gazete'><meta name=author content='ORNEK GAZETE'>";
    let graph = r##"{"@graph": [{"@type": "Person", "@id": "#p", "name": "Ada"}, {"@type": ["NewsArticle"], "author": {"@id": "#p"}}]}"##;
    for (more, author) in [
        (linked(graph), Some("Ada")),
        (
            linked(
                "/*<![CDATA[*/[{\"@type\": \"BlogPosting\", \"x\": \"a\nb\", \"author\": [\"Ada\", {\"name\": \"Can\"}]}]/*]]>*/",
            ),
            Some("Ada, Can"),
        ),
        (linked(r#"{"@type": "Article", "author": {"@type": "Organization", "name": "Ajans"}}"#), None),
        (
            linked(r#"{"@type": "Article", "author": {"@type": "Person", "name": "site.test"}}"#)
                + "<meta name=articleAuthor content=Ada>",
            Some("Ada"),
        ),
        ("<meta property=article:author content='https://social.test/ada'>".into(), None),
    ] {
        assert_eq!(facts(format!("{site}{more}"), "aggregator").author.as_deref(), author, "{more}");
    }
}

#[test]
fn page_fields_give_the_date_the_canonical_link_and_a_title_without_the_site() {
    let article = linked(
        r#"{"@type": "NewsArticle", "datePublished": "2024-03-05T13:00:00+03:00", "image": [{"url": "/a.jpg"}]}"#,
    );
    let found =
        facts(format!("<title>Vapur | iskele | Gazete</title><link rel=canonical href=/vapur>{article}"), "aggregator");
    assert_eq!(
        [found.title, found.canonical, found.image, found.published.map(|date| date.to_string())].map(Option::unwrap),
        ["Vapur | iskele", "http://site.test/vapur", "http://site.test/a.jpg", "2024-03-05T10:00:00Z"]
    );
    let found = facts("<title>Ankara - İzmir</title><link rel=canonical href=/>", "aggregator");
    assert_eq!((found.title.as_deref(), found.canonical), (Some("Ankara - İzmir"), None));
}

#[test]
fn page_wishes_for_all_bots_or_for_ours_limit_what_is_taken() {
    for (meta, header, taken) in [
        ("<meta name=ROBOTS content='follow, NOINDEX'>", "", ""),
        ("<meta name=kibar content=none>", "", ""),
        ("<meta name=otherbot content=noindex>", "otherbot: noindex, nosnippet", "tdi"),
        ("<meta name=robots content='max-snippet: 0, max-image-preview:large'>", "", "ti"),
        ("<meta name=robots content='max-snippet:-1, max-image-preview:none'>", "", "td"),
        ("", "unavailable_after: 25 Jun 2099 15:00:00 PST, noimageindex", "td"),
        ("", "otherbot: noindex, Kibar: nosnippet", "ti"),
    ] {
        let mut head = head("text/html");
        head.headers.push(("x-robots-tag".into(), header.into()));
        let html = format!("<title>T</title><meta name=description content=D>{IMAGE}{meta}");
        let facts = page::read(&head, html.as_bytes(), &url(), &config("reader")).unwrap();
        let letters = [facts.title.map(|_| 't'), facts.description.map(|_| 'd'), facts.image.map(|_| 'i')];
        assert_eq!(String::from_iter(letters.into_iter().flatten()), taken, "{meta} {header}");
    }
}

#[test]
fn page_fields_read_entities_in_linked_data_and_take_no_avatar_or_video_for_the_image() {
    let article = linked(
        r#"{"@type": "Article", "datePublished": "2024-03-05T13:00:00&#x2B;03:00", "image": "/a.jpg?w=1&amp;h=2"}"#,
    );
    let others = "<meta property=og:image content=/avatar/1><meta property=og:image content=/a.mp4>";
    let found = facts(format!("{others}{article}"), "aggregator");
    assert_eq!(found.published.unwrap().to_string(), "2024-03-05T10:00:00Z");
    assert_eq!(found.image.unwrap(), "http://site.test/a.jpg?w=1&h=2");
}

#[test]
fn page_fields_look_past_what_is_no_writers_name() {
    let by = |name| format!("<meta property=article:author content='{name}'><meta name=author content=Ada>");
    let person = r##"{"@type": "Person", "@id": "#p", "name": "Ada"}"##;
    let article = r##"{"@type": "Article", "author": {"@id": "#p", "url": "/ada"}}"##;
    for html in [
        by("www.social.test/ada"),
        by("/yazarlar/ada"),
        by("Örnek Gazete") + "<meta property=og:site_name content='Örnek Gazete - Son Dakika'>",
        linked(r#"{"@type": "Article", "author": []}"#) + &linked(&format!("[{person}, {article}]")),
    ] {
        assert_eq!(facts(&html, "aggregator").author.as_deref(), Some("Ada"), "{html}");
    }
}

#[test]
fn page_once_reads_on_past_a_head_that_says_nothing() {
    let late = |head: &str, gap| {
        format!("<head>{head}</head><svg><title>Icon</title></svg><p>{}<title>Late</title>{IMAGE}", "x".repeat(gap))
    };
    let found = facts(late("<meta charset=utf-8>", 45_000), "aggregator");
    assert_eq!((found.title.as_deref(), found.image.is_some()), (Some("Late"), true));
    assert_eq!(facts(late("", 140_000), "aggregator").image, None);
    assert_eq!(facts(late("<meta name=description content=D>", 10), "aggregator").image, None);
    let enough = |gap| {
        Watch::new(extent("aggregator"))
            .has_enough(&head("text/html"), format!("</head>{}", "x".repeat(gap)).as_bytes())
    };
    assert_eq!([enough(100_000), enough(140_000)], [false, true]);
}

#[test]
fn page_fields_take_the_most_exact_date_the_bare_headline_and_a_person_before_a_desk() {
    let article = linked(
        r#"{"@type": "Article", "datePublished": "2024-03-05 18:11", "headline": "Vapur", "author": "Haber Merkezi"}"#,
    );
    let metas = "<meta name=date content='2024-03-05T18:11:00+02:00'><meta property=og:title content='Vapur | Kule Haber'>\
                 <meta name=author content=Ada><meta property=article:section content=Gündem>";
    let found = facts(format!("{article}{metas}"), "aggregator");
    assert_eq!(
        [found.published.map(|date| date.to_string()), found.title, found.author, found.section].map(Option::unwrap),
        ["2024-03-05T16:11:00Z", "Vapur", "Ada", "Gündem"]
    );
}

#[test]
fn page_fields_find_authors_in_nested_lists() {
    let article = linked(r#"{"@type": "Article", "author": [[{"name": "Ada"}, "Can"]]}"#);
    assert_eq!(facts(article, "aggregator").author.unwrap(), "Ada, Can");
}

#[test]
fn no_tag_hidden_in_an_attribute_reaches_select() {
    let html = format!("<meta a=b=\"{}\">{IMAGE}", "<div>".repeat(50_000));
    assert!(facts(html, "reader").image.is_some());
}

#[test]
fn what_readability_is_given_and_what_it_gives_are_bounded() {
    let formatting =
        String::from_iter(["b", "i", "a", "em"].map(|tag| format!("<{tag} title='{}'>", "x".repeat(4000))));
    let url = "http://a.test/1".parse().unwrap();
    for body in [format!("<p>{formatting}{}", "<p>A ferry, mended.".repeat(30_000)), "<div>Deep, ".repeat(50_000)] {
        let read = crate::parse::page::read_whole(&Default::default(), body.as_bytes(), &url, &Default::default());
        assert!(read.unwrap().1.unwrap().len() <= crate::limits::CONTENT_BYTES);
    }
}
