use super::*;
use crate::model::records::Enclosure;
use crate::time::{DAY, HOUR};

fn atom_entry(fields: &str) -> EntryFields {
    let feed =
        format!("<feed xml:lang=\"tr\"><author><name>Desk</name></author><entry><id>1</id>{fields}</entry></feed>");
    entries(feed).remove(0)
}

#[test]
fn every_format_is_known_by_its_content() {
    let item = "<item><title>One</title><link>/1</link></item>";
    let entry = "<entry><title>One</title><link href='/1'/></entry>";
    for (format, body) in [
        ("RSS 0.90", format!("<rdf:RDF xmlns='http://my.netscape.com/rdf/simple/0.9/'><channel/>{item}</rdf:RDF>")),
        ("RSS 0.91", format!("<rss version='0.91'><channel>{item}</channel></rss>")),
        ("RSS 1.0", format!("<rdf:RDF xmlns='http://purl.org/rss/1.0/'><channel></channel>{item}</rdf:RDF>")),
        ("RSS 2.0", format!("<rss version='2.0' xmlns='http://odd.test/'><channel></channel>{item}</rss>")),
        ("RSS", format!("<br /><b>Warning</b>: line 3 <?xml version='1.0'?><RSS><CHANNEL>{item}</CHANNEL></RSS>junk")),
        ("Atom 0.3", format!("<feed version='0.3' xmlns='http://purl.org/atom/ns#'>{entry}</feed>")),
        ("Atom 1.0", "<a:feed xmlns:a='http://www.w3.org/2005/Atom'><a:entry><a:title>One</a:title><a:link href='/1'/></a:entry></a:feed>".into()),
        ("JSON Feed 1", r#"{"version": "https://jsonfeed.org/version/1", "items": [{"title": "One", "url": "/1"}]}"#.into()),
    ] {
        let [entry] = entries(&body).try_into().unwrap();
        assert_eq!(read(&body).format, format);
        assert_eq!((entry.title.unwrap().as_str(), entry.url.unwrap().as_str()), ("One", "http://site.test/1"), "{format}");
    }
}

#[test]
fn a_feed_reads_the_same_in_any_named_charset_and_with_any_line_ends() {
    let feed = |declared: &str| {
        format!("\n<?xml version='1.0'{declared}?>\n{}", rss("<item><title>Işık\nşöleni</title></item>"))
    };
    let turkish = |text: &str| encoding_rs::WINDOWS_1254.encode(text).0.to_vec();
    let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for (content_type, body) in [
        ("text/xml", feed("").replace('\n', "\r\n").into_bytes()),
        ("text/xml; charset=iso-8859-1", format!("\u{feff}{}", feed("")).into_bytes()),
        ("text/xml", feed(" encoding='UTF-16'").into_bytes()),
        ("text/xml", turkish(&feed(" encoding='windows-1254'"))),
        ("text/xml;Charset=\"ISO-8859-9\"", turkish(&feed(" encoding='UTF-8'"))),
        ("text/xml", wide(&format!("\u{feff}{}", feed("")), u16::to_be_bytes)),
        ("text/xml", wide(feed(" encoding='UTF-16'").trim(), u16::to_le_bytes)),
    ] {
        let entry = read_as(content_type, body).unwrap().items.remove(0).fields(true);
        assert_eq!(entry.title.as_ref().unwrap(), "Işık şöleni");
    }
}

#[test]
fn titles_become_the_plain_text_that_was_meant() {
    for (written, meant) in [
        ("Q&A: 1 < 2 & x<y", "Q&A: 1 < 2 & x<y"),
        ("Caf&eacute;&nbsp;&#x15F;&#0;&#146; &nosuch;", "Café ş’ &nosuch;"),
        ("It&amp;#8217;s &amp;amp; more", "It’s & more"),
        ("Lan\u{1}tern\u{b}repair", "Lantern repair"),
        ("<a href='/a'>Kites</a> <b>fly</b>", "Kites fly"),
        ("&lt;em&gt;Big&lt;/em&gt; news", "Big news"),
        ("The &lt;div&gt; element", "The <div> element"),
        ("<![CDATA[a ]]]]><![CDATA[> b]]>", "a ]]> b"),
    ] {
        assert_eq!(item(&format!("<title>{written}</title>")).title.unwrap(), meant);
    }
    assert_eq!(atom_entry("<title type='text'>&lt;b&gt;x&lt;/b&gt;</title>").title.unwrap(), "<b>x</b>");
    assert_eq!(atom_entry("<title type='xhtml'><div>a &lt; <b>b</b></div></title>").title.unwrap(), "a < b");
}

#[test]
fn an_odd_field_costs_that_field_and_an_odd_item_that_item() {
    let entry = item("<title>Open<link>/a?b=1&copy=2</link><br><pubDate>soon</pubDate><x:y z=\"<\"/><description/>");
    assert_eq!((entry.title.unwrap().as_str(), entry.published), ("Open", None));
    assert_eq!(entry.url.unwrap(), "http://site.test/a?b=1&copy=2");
    assert_eq!(titles(rss("<item><title>1</title><item/><item><title>2</title></item></item>")), ["1", "2"]);
    assert_eq!(atom_entry("<title>T</title><content type='bad type'>x</content><summary/>").title.unwrap(), "T");
    let json = r#"{"title": 7, "items": [3, {"id": 41, "title": "A", "tags": "x", "author": "Me", "url": []}], "expired": "no"}"#;
    let [entry] = entries(json).try_into().unwrap();
    assert_eq!(
        (entry.guid.unwrap(), entry.categories, entry.author.unwrap()),
        ("41".into(), vec!["x".into()], "Me".into())
    );
}

#[test]
fn an_unclosed_comment_or_cdata_costs_no_other_item() {
    for odd in ["<!-- x", "<![CDATA[x]>"] {
        let items = format!(
            "<item><title>1</title><description>{odd}</description></item><item><title><![CDATA[2]]></title></item>"
        );
        assert_eq!(titles(rss(&items)), ["1", "2"]);
    }
}

#[test]
fn a_long_base_or_an_inherited_field_cannot_multiply_a_feeds_size() {
    let feed = |base: usize, count| {
        format!("<rss xml:base='/{}/'><item>{}</item></rss>", "a".repeat(base), "<enclosure url='e'/>".repeat(count))
    };
    assert_eq!(entries(feed(3000, 1))[0].enclosures[0].url, "http://site.test/e");
    let authors = String::from_iter(
        (0..20).map(|n| format!("<author><name>{n}</name><uri>/{}</uri></author>", "a".repeat(4000))),
    );
    let inherited = format!("<feed>{authors}{}</feed>", "<entry><title>1</title></entry>".repeat(100));
    assert!(read_as("", inherited).unwrap_err().to_string().contains("many times its size"));
}

#[test]
fn a_broken_tail_keeps_the_whole_items() {
    for body in [
        "<rss><channel><item><title>1</title></item><item><title>2</ti",
        r#"{"version": "https://jsonfeed.org/version/1", "items": [{"title": "1"}, {"title": "2", "author": {}, "u"#,
    ] {
        assert_eq!(titles(body), ["1"]);
        assert!(read(body).is_partial());
    }
}

#[test]
fn what_is_no_feed_is_a_failure_that_says_what_it_is() {
    for (body, words) in [
        (&b"<!doctype html><html><title>Just a moment...</title>"[..], "a web page titled \"Just a moment...\""),
        (b"", "empty"),
        (b"{\"error\": \"denied\"}", "not a JSON Feed"),
        (b"<Error><Code>NoSuchKey</Code></Error>", "<Error>"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\0", "image/png"),
        (b"<rss><channel><item><title>cut", "breaks off"),
    ] {
        let error = read_as("application/rss+xml", body).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(read(rss("")).items.is_empty());
}

#[test]
fn declared_entities_are_expanded_once_and_no_further() {
    let doctype = "<!DOCTYPE rss [<!ENTITY a \"ha\"><!ENTITY b \"&a;&a;\"><!ENTITY c SYSTEM \"file:///x\">]>";
    assert_eq!(titles(format!("{doctype}{}", rss("<item><title>&a; &b; &c;</title></item>"))), ["ha &a;&a; &c;"]);
}

#[test]
fn an_emoji_may_be_written_as_two_surrogate_entities() {
    let title = "<item><title>&#55357;&#56832; &#xD83D;&#xde00; &#55357;!</title></item>";
    assert_eq!(titles(rss(title)), ["😀 😀 \u{fffd}!"]);
}

#[test]
fn the_link_is_the_page_and_is_always_a_web_address() {
    let links = "<link rel='self' href='/s'/><link type='application/pdf' href='/p'/>\
                 <link type='Text/HTML' xml:base='/x/' href='a'/>";
    assert_eq!(atom_entry(links).url.unwrap(), "http://site.test/x/a");
    assert_eq!(
        item("<comments>/c</comments><guid>http://site.test/g</guid><title>T</title>").url.unwrap(),
        "http://site.test/g"
    );
    assert_eq!(item("<guid isPermaLink='false'>http://site.test/g</guid><title>T</title>").url, None);
    let entry = item("<title>T</title><link>javascript:go()</link><media:thumbnail url='data:image/gif,x'/>");
    assert_eq!((entry.url, entry.image), (None, None));
}

#[test]
fn the_author_is_inherited_and_loses_its_address() {
    for written in [
        "a@b.test (Örnek Yazar)",
        "Örnek Yazar &lt;a@b.test&gt;",
        "a@b.test（Örnek Yazar）",
        "\"Örnek Yazar\" <a@b.test>",
    ] {
        assert_eq!(item(&format!("<title>T</title><author>{written}</author>")).author.unwrap(), "Örnek Yazar");
    }
    let entry = atom_entry("<title>T</title><source><title>Other</title></source>");
    assert_eq!((entry.author.unwrap().as_str(), entry.language.unwrap().as_str()), ("Desk", "tr"));
}

#[test]
fn page_fields_give_the_order_of_an_entrys_images() {
    let fields = [
        "<media:group><media:content url='/v.mp4'/><media:thumbnail url='/0.jpg'/></media:group>",
        "<enclosure url='/1.jpg' type='image/jpeg'/>",
        "<itunes:image href='/2.jpg'/>",
        "<description><img src='/p.gif' width=1><img class='emoji' src='/e.png'><img src='data:,' data-src='/3.jpg'></description>",
    ];
    for first in 0..4 {
        assert_eq!(item(&fields[first..].concat()).image.unwrap(), format!("http://site.test/{first}.jpg"));
    }
}

#[test]
fn a_podcast_has_its_enclosure_and_length() {
    let entry = item(
        "<enclosure url='e.mp3' type='audio/mpeg' length='9'/><media:content url='e.mp3'/><itunes:duration>12:05</itunes:duration>",
    );
    let url = "http://site.test/blog/e.mp3".into();
    let media_type = Some("audio/mpeg".into());
    assert_eq!(entry.enclosures, [Enclosure { url, media_type, bytes: Some(9), seconds: Some(725) }]);
}

#[test]
fn content_is_sanitised_with_absolute_urls() {
    assert_eq!(
        content("<P onclick='x()'>a<script>x()</script><a href='javascript:x()'>b</a><img src=i.png><video poster=p>"),
        r#"<p>a<a rel="noopener noreferrer">b</a><img src="http://site.test/a/i.png"><video poster="http://site.test/a/p" controls=""></video></p>"#
    );
    let entry = item("<description><p>One &amp; <b>two</b></p><p>three</p></description>");
    assert_eq!(entry.content.unwrap(), "<p>One &amp; <b>two</b></p><p>three</p>");
    assert_eq!(entry.summary.unwrap(), "One & two three");
    assert_eq!(atom_entry("<content>1 &lt; 2\nso</content>").content.unwrap(), "1 &lt; 2<br>so");
}

#[test]
fn text_astray_in_a_table_comes_before_it() {
    let html = "<table> <tr>a &amp; <td>b</td></tr>c</table>";
    assert_eq!(content(html), "a &amp; c<table> <tbody><tr><td>b</td></tr></tbody></table>");
}

#[test]
fn a_long_text_comes_through_the_sanitiser_unchanged() {
    let text = "&amp;&nbsp;ş".repeat(2000);
    assert_eq!(content(&text), text);
}

#[test]
fn deep_nesting_is_flattened_and_keeps_its_text() {
    let deep = content(&format!("{}text", "<div><b>".repeat(50_000)));
    assert!(deep.contains("text") && deep.len() < 2000, "{}", deep.len());
}

#[test]
fn no_full_text_keeps_a_short_summary_alone() {
    let body =
        rss(&format!("<item><content:encoded><img src='/i.jpg'>{}END</content:encoded></item>", "söz ".repeat(200)));
    let entry = EntryFields::clone(&read(body).items.remove(0).fields(false));
    assert_eq!((entry.content, entry.image.unwrap().as_str()), (None, "http://site.test/i.jpg"));
    assert!((290..=300).contains(&entry.summary.unwrap().chars().count()));
}

#[test]
fn hints_and_repairs_are_noted() {
    let document = read(rss("<ttl>60</ttl><skipHours><hour>1</hour><hour>24</hour></skipHours><title>a & b</title>"));
    assert_eq!((document.hints.wait, document.hints.skip_hours), (HOUR, 0b11));
    assert_eq!(Vec::from_iter(document.repairs), [Repair::BareMarkup]);
    let syndicated = rss("<sy:updatePeriod>daily</sy:updatePeriod><sy:updateFrequency>2</sy:updateFrequency>");
    assert_eq!(read(syndicated).hints.wait, DAY / 2);
}

#[test]
fn input_past_a_limit_is_refused() {
    let error = |body: String| read_as("", body).unwrap_err().to_string();
    assert!(error(rss(&"<item><title>x</title></item>".repeat(50_001))).contains("more than 50000 items"));
    assert!(error(rss(&" ".repeat(20_000_000))).contains("larger than the limit of 20MB"));
}

#[test]
fn a_json_feed_names_only_a_websub_hub() {
    let hubs = r#"[{"type": "rssCloud", "url": "/cloud"}, {"type": "WebSub", "url": "/hub"}]"#;
    let feed = format!(r#"{{"version": "https://jsonfeed.org/version/1.1", "hubs": {hubs}, "items": []}}"#);
    assert_eq!(read(feed).hub.unwrap().path(), "/hub");
}
