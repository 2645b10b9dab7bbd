//! The fields of entries and sources, besides their text.

use super::*;
use crate::model::records::{Author, Podcast};

fn path(url: Option<impl AsRef<str>>) -> String {
    url.map(|url| url.as_ref().replace("http://site.test", "")).unwrap_or_default()
}

#[test]
fn the_original_link_beats_a_proxys_and_rdf_about_is_a_guid() {
    assert_eq!(
        path(item("<link>http://proxy.test/1</link><feedburner:origLink>/real</feedburner:origLink>").url),
        "/real"
    );
    let [entry] =
        entries("<rdf:RDF><item rdf:about='http://site.test/1'><title>T</title></item></rdf:RDF>").try_into().unwrap();
    assert_eq!([entry.guid, entry.url].map(path), ["/1", "/1"]);
}

#[test]
fn enclosures_come_in_order_without_doubles_and_with_one_file_of_each_group() {
    let entry = item(
        "<media:content url='/b.jpg'><media:description>Alt</media:description></media:content><media:content url='/a.mp3' fileSize='9'/>\
         <media:group><media:content url='/low.mp4'/><media:content url='/high.mp4' isDefault='true' duration='7'/></media:group>\
         <enclosure url='/a.mp3' type='audio/mpeg'/><enclosure url='magnet:?xt=urn:1'/>",
    );
    let files =
        Vec::from_iter(entry.enclosures.iter().map(|file| (path(Some(&file.url)), file.bytes.or(file.seconds))));
    let wanted = [("/a.mp3", Some(9)), ("magnet:?xt=urn:1", None), ("/b.jpg", None), ("/high.mp4", Some(7))];
    assert_eq!(files, wanted.map(|(url, number)| (url.to_owned(), number)));
}

#[test]
fn the_image_is_a_real_picture_and_a_thumbnail_only_for_want_of_a_larger() {
    let image = |fields: &str| path(item(&format!("<title>T</title>{fields}")).image);
    let tiny = "<media:thumbnail url='/tiny.jpg' width='72'/>";
    assert_eq!(image(tiny), "/tiny.jpg");
    assert_eq!(
        image(&format!("{tiny}<description><img src='/s.jpg' width='90'><img src='/large.jpg'></description>")),
        "/large.jpg"
    );
    assert_eq!(
        image("<media:content url='http://0.gravatar.com/avatar/1' medium='image'/><media:thumbnail url='/v.mp4'/>"),
        ""
    );
    assert_eq!(
        image(
            "<media:content url='/clip' medium='video'/><description><img class='avatar' src='/me.jpg'></description>"
        ),
        ""
    );
}

#[test]
fn authors_keep_their_pages_and_a_podcasts_network_only_stands_in() {
    let atom = "<feed><entry><title>T</title><author><name>Ada &amp; Co</name><uri>/ada</uri></author><dc:author>Can</dc:author></entry></feed>";
    let author = |name: &str, url: Option<&str>| Author { name: name.into(), url: url.map(String::from) };
    let entry = entries(atom).remove(0);
    assert_eq!(entry.authors, [author("Ada & Co", Some("http://site.test/ada")), author("Can", None)]);
    assert_eq!(entry.author.unwrap(), "Ada & Co, Can");
    assert_eq!(
        item("<title>T</title><itunes:author>Network</itunes:author><dc:creator>Ada</dc:creator>").author.unwrap(),
        "Ada"
    );
}

#[test]
fn an_episode_has_its_numbers_and_inherits_whether_it_is_explicit() {
    let episode = "<item><enclosure url='/7.mp3'/><itunes:season>2</itunes:season><podcast:episode>7</podcast:episode>\
                   <podcast:transcript url='/7.vtt'/><itunes:subtitle>Tides</itunes:subtitle><itunes:keywords>sea, moon,sea</itunes:keywords></item>";
    let entry = entries(rss(&format!("{episode}<itunes:explicit>no</itunes:explicit>"))).remove(0);
    let transcript_url = Some("http://site.test/7.vtt".into());
    assert_eq!(
        entry.podcast,
        Some(Podcast {
            season: Some(2),
            episode: Some(7.into()),
            explicit: Some(false),
            transcript_url,
            chapters_url: None
        })
    );
    assert_eq!((entry.summary.unwrap().as_str(), entry.categories), ("Tides", vec!["sea".into(), "moon".into()]));
    assert_eq!(item("<title>T</title>").podcast, None);
}

#[test]
fn categories_may_stand_in_an_element_of_their_own() {
    assert_eq!(item("<title>T</title><categories><category>Sea</category></categories>").categories, ["Sea"]);
}

#[test]
fn comments_and_the_page_that_a_link_post_is_about_have_their_own_fields() {
    let entry = item(
        "<link>/1</link><comments>/1#talk</comments><slash:comments>3</slash:comments><atom:link rel='related' href='/far'/>",
    );
    assert_eq!([entry.url, entry.comments_url, entry.external_url].map(path), ["/1", "/1#talk", "/far"]);
    let json = r#"{"version": "https://jsonfeed.org/version/1", "items": [{"url": "/1", "external_url": "/far"}]}"#;
    assert_eq!(path(entries(json).remove(0).external_url), "/far");
    for none in ["null", "\"\""] {
        assert_eq!(path(entries(json.replace("\"/1\"", none)).remove(0).url), "/far");
    }
}

#[test]
fn a_media_type_may_be_written_in_capitals() {
    let entry = item(
        "<link>/1</link><atom:link rel='replies' type='Text/HTML' href='/talk'/>\
         <media:content url='/1.png' type='Image/PNG'><media:title>Caption</media:title></media:content>",
    );
    assert_eq!(path(entry.comments_url), "/talk");
    assert_eq!(entry.title, None);
}

#[test]
fn a_feed_describes_itself_and_its_site_is_a_web_page() {
    let feed = read(rss(
        "<atom:link href='/blog/feed.xml' type='application/rss+xml'/><link>/blog/</link><description>A &lt;b&gt;sea&lt;/b&gt;</description>\
         <language>fr_ca</language><image><title>Logo</title><url>/logo.png</url></image><itunes:image href='/cover.jpg'/>",
    ));
    assert_eq!([feed.site_url, feed.icon, feed.image].map(path), ["/blog/", "/logo.png", "/cover.jpg"]);
    assert_eq!([feed.title, feed.description, feed.language].map(Option::unwrap), ["Sample", "A sea", "fr-CA"]);
    assert_eq!(path(read(rss("<link>/blog/feed.xml</link>")).site_url), "/");
}

#[test]
fn a_language_is_a_bcp_47_tag_or_is_left_out() {
    let tags = ["TR", "zh-hant-tw", "en_US.UTF-8", "es-419", "English", "", "e-n"]
        .map(|tag| crate::text::language(tag).unwrap_or_default());
    assert_eq!(tags, ["tr", "zh-Hant-TW", "en-US", "es-419", "", "", ""]);
}

#[test]
fn the_hosts_charset_settles_what_a_feeds_labels_leave_in_doubt() {
    let body = encoding_rs::WINDOWS_1254
        .encode("<?xml encoding='utf-8'?><rss version='2.0'><item><title>Işık</title></item></rss>")
        .0;
    let read = |settings, content_type| {
        let document =
            source(&head(content_type), &body, Provenance::new(&url(), &Config::parse(settings).unwrap())).unwrap();
        (document.items[0].fields(true).title.clone().unwrap(), Vec::from_iter(document.repairs))
    };
    assert_eq!(read("", "text/xml").1, [Repair::BadBytes]);
    assert_eq!(read("", "text/xml; charset=latin1"), ("Iþýk".into(), vec![Repair::TwoEncodings]));
    assert_eq!(read("hosts.'site.test'.charset = 'windows-1254'", "text/xml; charset=latin1"), ("Işık".into(), vec![]));
}

#[test]
fn opml_categories_become_tags() {
    let list = read_list(
        b"<opml><outline text='Folder'><outline xmlUrl='a.test' category='/News/Local, Sea'/></outline></opml>",
    );
    assert_eq!(list.unwrap().lines[0].1.tags, ["Folder", "News", "Local", "Sea"]);
}

#[test]
fn a_player_is_no_image_and_of_two_thumbnails_the_wider_is_taken() {
    let image = |fields: &str| path(item(&format!("<title>T</title>{fields}")).image);
    assert_eq!(image("<media:content url='/embed/abc'/><media:thumbnail url='/a.jpg' width='480'/>"), "/a.jpg");
    assert_eq!(
        image("<media:thumbnail url='/a.jpg' width='72'/><description><img src='/b.jpg' width='190'></description>"),
        "/b.jpg"
    );
}

#[test]
fn the_title_of_an_attached_picture_is_not_the_entrys() {
    let title = |medium| {
        let media =
            format!("<media:content url='/1' medium='{medium}'><media:title>Name</media:title></media:content>");
        item(&format!("<description>Text</description>{media}")).title
    };
    assert_eq!([title("image"), title("video")], [None, Some("Name".into())]);
}

#[test]
fn authors_past_the_limit_are_reported() {
    for (count, is_reported) in [(20, false), (21, true)] {
        let creators = String::from_iter((0..count).map(|number| format!("<dc:creator>Ada {number}</dc:creator>")));
        let document = read(rss(&format!("<item><title>T</title>{creators}</item>")));
        assert_eq!(document.items[0].fields(true).authors.len(), 20);
        assert_eq!(document.repairs.contains(&Repair::Limit), is_reported);
    }
}

#[test]
fn a_feeds_address_is_not_its_site() {
    for link in ["https://blog.test/?feed=rss2", "https://feeds.feedburner.com/blog"] {
        let site_url = read(rss(&format!("<link>{link}</link>"))).site_url;
        assert_ne!(site_url.as_ref().map(Url::as_str), Some(link));
    }
}
