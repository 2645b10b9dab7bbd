use super::*;
use crate::config::Config;
use crate::parse::page::{Extent, Watch};
use crate::sources::page::PageFacts;

const IMAGE: &str = "<meta name=OG:IMAGE content='a.jpg?x=1&amp;y=2'>";

fn extent(profile: &str) -> Extent {
    Extent::of(&Config::parse(&format!("policy.profile = '{profile}'")).unwrap().policy)
}

fn facts(html: impl AsRef<[u8]>, profile: &str) -> PageFacts {
    page::read(&head("text/html"), html.as_ref(), &url(), extent(profile)).unwrap()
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
    assert!(enough("reader", &format!("<title>T</title>{IMAGE}")) && !enough("reader", "<head></head><body>"));
    assert!(enough("aggregator", "<head></head>") && !enough("aggregator", &format!("{IMAGE}<!-- </head> -->")));
    assert!(Watch::new(extent("reader")).has_enough(&head("video/mp4"), b""));
}

#[test]
fn a_page_names_its_feeds_with_comments_last() {
    let link = |href| format!("<link rel='Alternate' type='application/rss+xml' href='{href}'>");
    let Err(NotASource::Page { feeds, .. }) = read_as("", format!("<html>{}{}", link("/comments/feed"), link("rss")))
    else {
        panic!("not taken for a page");
    };
    assert_eq!(feeds.iter().map(Url::path).collect::<Vec<_>>(), ["/blog/rss", "/comments/feed"]);
}
