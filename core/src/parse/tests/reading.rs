//! Elements are known by their namespace and their place, and outlets put fields where they like.

use super::*;

const MEDIA: &str = "http://search.yahoo.com/mrss/";

#[test]
fn an_element_is_known_by_its_namespace_however_that_is_declared() {
    let fields = format!(
        "<title xmlns='{MEDIA}'>Caption</title><title>Own</title><title xmlns='urn:other'>Other</title>\
         <encoded xmlns='http://purl.org/rss/1.0/modules/content/'>&lt;p>Whole</encoded>\
         <who:creator xmlns:who='http://purl.org/dc/elements/1.1/'>Ada</who:creator>"
    );
    let entry = item(&fields);
    assert_eq!([entry.title, entry.content, entry.author].map(Option::unwrap), ["Own", "<p>Whole</p>", "Ada"]);
    assert!(read(rss(&format!("<item>{fields}</item>"))).repairs.is_empty());

    let declared_above = format!(
        "<rss xmlns:content='{MEDIA}'><channel xmlns:c='http://purl.org/rss/1.0/modules/content/'>\
         <item><content:encoded>No</content:encoded><c:encoded>Yes</c:encoded></item></channel></rss>"
    );
    assert_eq!(entries(declared_above)[0].content.as_deref(), Some("Yes"));
}

#[test]
fn rss_may_stand_under_a_prefix() {
    for namespace in ["http://backend.userland.com/rss2", "urn:odd"] {
        let feed = format!(
            "<r:rss version='2.0' xmlns:r='{namespace}'><r:channel><r:title>Feed</r:title>\
             <r:item><r:title>One</r:title></r:item></r:channel></r:rss>"
        );
        assert_eq!((read(&feed).title.unwrap().as_str(), titles(&feed)), ("Feed", vec!["One".into()]));
    }
}

#[test]
fn what_stands_inside_an_unknown_element_is_not_the_items() {
    let entry = item(
        "<title>Own</title><görsel><title>Caption</title></görsel><özet><link>/2</link></özet>\
         <related><item><title>Other</title><guid>2</guid></item><item/></related><guid>1</guid>",
    );
    assert_eq!((entry.title.as_deref(), entry.guid.as_deref(), entry.url), (Some("Own"), Some("1"), None));
}

#[test]
fn items_without_closing_tags_stay_apart() {
    assert_eq!(
        titles(rss("<item><title>1</title><br><item><title>2</title><br><item><title>3</title>")),
        ["1", "2", "3"]
    );
}

#[test]
fn what_feed_rs_fails_on_costs_nothing() {
    let entry = item(
        "<title xml:base='http://['>T</title><author>a@b.test（Ada）</author><itunes:summary type='odd'>S</itunes:summary>\
         <x xmlns:xml='other'><y xml:base='http://['/></x><description>D</description><description/>\
         <pubDate>5 Mar 2024</pubDate><dc:date>2020-01-01</dc:date><atom:updated>soon</atom:updated>",
    );
    assert_eq!([entry.title, entry.author, entry.summary].map(Option::unwrap), ["T", "Ada", "D"]);
    assert_eq!((entry.published.unwrap().to_string().as_str(), entry.updated), ("2024-03-05T00:00:00Z", None));
    let atom =
        "<feed><rights type='odd'/><entry><content src='/c' type='xhtml'><div>a<br/>b</div></content></entry></feed>";
    assert_eq!(entries(atom)[0].content.as_deref(), Some("<div>a<br>b</div>"));
}

#[test]
fn content_is_the_fullest_text_that_the_item_has() {
    for name in ["text", "fullitem", "itunes:summary", "googleplay:description"] {
        let entry =
            item(&format!("<description>Short.</description><{name}><![CDATA[<p>All the rest.</p>]]></{name}>"));
        assert_eq!([entry.summary, entry.content].map(Option::unwrap), ["Short.", "<p>All the rest.</p>"], "{name}");
    }
    let repeated =
        item("<description><b>The same notes</b></description><itunes:summary>The same notes.</itunes:summary>");
    assert_eq!(repeated.content.unwrap(), "<b>The same notes</b>");
}

#[test]
fn an_atom_entrys_source_names_its_author_before_the_feed_does() {
    let author = |fields: &str| {
        let source = "<source><title>Blog</title><author><name>Ada</name></author></source>";
        let entry =
            entries(format!("<feed><author><name>Planet</name></author><entry>{source}{fields}</entry></feed>"))
                .remove(0);
        [entry.title, entry.author].map(Option::unwrap)
    };
    assert_eq!(author("<title>T</title>"), ["T", "Ada"]);
    assert_eq!(author("<title>T</title><author><name>Can</name></author>"), ["T", "Can"]);
}

#[test]
fn an_editor_or_a_cover_designer_is_not_the_writer() {
    let designer = "<podcast:person role='Cover Art Designer' group='visuals'>Eda</podcast:person>";
    let feed = rss(&format!("<managingEditor>a@b.test (Can)</managingEditor><item><title>T</title>{designer}</item>"));
    assert_eq!(entries(feed)[0].author, None);
    assert_eq!(item(&format!("<title>T</title>{designer}<podcast:person>Ada</podcast:person>")).author.unwrap(), "Ada");
}

#[test]
fn google_plays_fields_stand_in_for_those_of_itunes() {
    let entry = item(
        "<title>T</title><googleplay:author>Ada</googleplay:author><googleplay:image href='http://a.test/1.jpg'/>\
         <googleplay:explicit>Yes</googleplay:explicit>",
    );
    assert_eq!([entry.author, entry.image].map(Option::unwrap), ["Ada", "http://a.test/1.jpg"]);
    assert_eq!(entry.podcast.unwrap().explicit, Some(true));
}

#[test]
fn an_episodes_number_is_an_integer_unless_it_has_a_fraction() {
    for (written, json) in [("100.5", "100.5"), ("7", "7"), ("7.0", "7"), ("NaN", "null"), ("-1", "null")] {
        let podcast = item(&format!("<title>T</title><podcast:episode>{written}</podcast:episode>")).podcast;
        assert_eq!(serde_json::to_string(&podcast.and_then(|podcast| podcast.episode)).unwrap(), json);
    }
}

#[test]
fn a_flash_player_is_no_enclosure() {
    let players = "<media:content url='/v/1' type='application/x-shockwave-flash'/><enclosure url='/player.swf?v=1'/>";
    assert_eq!(item(&format!("<title>T</title>{players}")).enclosures, []);
}

#[test]
fn a_counter_is_dropped_from_a_srcset() {
    let html = content("<img src='/a.jpg' srcset='https://pixel.wp.com/b.gif 1x, /b.jpg 2x'>");
    assert_eq!(html, r#"<img src="http://site.test/a.jpg" srcset="http://site.test/b.jpg 2x">"#);
}

#[test]
fn a_link_may_open_an_app_but_run_nothing() {
    for (link, is_kept) in
        [("tel:+90", true), ("GEO:41,29", true), ("webcal://a.test/", true), ("intent:x", false), ("data:,x", false)]
    {
        assert_eq!(content(&format!("<a href='{link}'>x</a>")).contains(link), is_kept, "{link}");
    }
}

#[test]
fn a_c1_control_is_the_windows_character_that_was_meant() {
    let entry = item("<title>Afrin\u{92}de &#147;su&#148;</title><description>Van\u{92}da\u{85} kar</description>");
    assert_eq!(
        [entry.title, entry.summary, entry.content].map(Option::unwrap),
        ["Afrin’de “su”", "Van’da… kar", "Van’da… kar"]
    );
}

#[test]
fn force_zone_overrides_the_zone_that_a_date_names() {
    let published = |force: bool, date: &str| {
        let config =
            Config::parse(&format!("hosts.'site.test' = {{ zone = 'Europe/Istanbul', force_zone = {force} }}"))
                .unwrap();
        let feed = rss(&format!("<item><title>T</title><pubDate>{date}</pubDate></item>"));
        let document = source(&head(""), feed.as_bytes(), Provenance::new(&url(), &config)).unwrap();
        document.items[0].date().unwrap().to_string()
    };
    assert_eq!(published(false, "Tue, 05 Mar 2024 13:00:00 GMT"), "2024-03-05T13:00:00Z");
    for date in ["Tue, 05 Mar 2024 13:00:00 GMT", "5 Mart 2024 13:00 UTC", "2024-03-05T13:00:00+03:00", "1709632800"] {
        assert_eq!(published(true, date), "2024-03-05T10:00:00Z", "{date}");
    }
}

#[test]
fn an_outline_that_is_commented_out_is_no_subscription() {
    let opml = "<opml><outline isComment='true' xmlUrl='a.test'/><outline isComment='true'><outline xmlUrl='b.test'></outline>\
                </outline><outline isComment='false' xmlUrl='c.test'/></opml>";
    let list = read_list(opml.as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(list.lines.iter().map(|(_, listed)| &listed.url)), ["c.test"]);
}

#[test]
fn a_table_may_have_turkish_headers_and_its_ignored_columns_are_named() {
    for header in ["Yayın;Kategori;RSS Adresi;Not", "BAŞLIK;Etiket;Adres;Not", "Yayın Adı;Etiketler;Bağlantı;Not"]
    {
        let list = read_list(format!("{header}\nKule;Gündem;https://kule.test/rss;x\n").as_bytes()).unwrap();
        let listed = &list.lines[0].1;
        assert_eq!((listed.title.as_deref(), &listed.tags[..]), (Some("Kule"), &["Gündem".to_owned()][..]), "{header}");
        assert_eq!(list.notes, [r#"the column "Not" is ignored"#]);
    }
}

#[test]
fn a_summary_loses_the_words_of_a_read_more_link_that_its_feed_has_dropped() {
    for words in ["Devamı için tıklayınız...", "HABERİN DEVAMI İÇİN TIKLAYIN", "[Click here to read more]"] {
        let entry = item(&format!("<title>T</title><description>Vapur kalktı. {words}</description>"));
        assert_eq!(entry.summary.unwrap(), "Vapur kalktı.");
    }
}
