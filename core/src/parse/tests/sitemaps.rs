use super::*;
use crate::http::body::tests::gzip;

#[test]
fn a_news_sitemap_gives_title_date_and_image() {
    let sitemap = " <?xml version='1.0'?><s:urlset><s:url><s:loc> http://site.test/a?b=1&c=2&amp;d </s:loc>\
        <i:image><i:loc>/a.jpg</i:loc><i:title>Photo</i:title></i:image><n:news><n:title>Vapur &amp; <b>iskele</b>&hellip;</n:title>\
        <n:publication_date>2024-03-05T10:00+03:00</n:publication_date></n:news></s:url></s:urlset>";
    for body in [sitemap.as_bytes(), &gzip(sitemap.as_bytes())] {
        let [entry] = entries(body).try_into().unwrap();
        let fields =
            [entry.url, entry.title, entry.image, entry.published.map(|date| date.to_string())].map(Option::unwrap);
        assert_eq!(
            fields,
            ["http://site.test/a?b=1&c=2&d", "Vapur & iskele…", "http://site.test/a.jpg", "2024-03-05T07:00:00Z"]
        );
    }
}

#[test]
fn an_index_lists_its_children() {
    let index = read(
        "<sitemapindex><sitemap><loc>/a.xml</loc><lastmod>2024-03-05</lastmod></sitemap><sitemap><loc>/b.xml</loc></sitemap></sitemapindex>",
    );
    let children: Vec<_> = index.children.iter().map(|(url, date)| (url.path(), date.is_some())).collect();
    assert_eq!(children, [("/a.xml", true), ("/b.xml", false)]);
}

#[test]
fn a_sitemap_may_have_50_000_urls_and_no_more() {
    let sitemap = |count| {
        format!("<urlset>{}</urlset>", (0..count).map(|n| format!("<url><loc>/{n}</loc></url>")).collect::<String>())
    };
    assert_eq!(read(sitemap(50_000)).items.len(), 50_000);
    assert!(read_as("", sitemap(50_001)).unwrap_err().to_string().contains("more than 50000 URLs"));
}

fn paths(body: &str) -> Vec<String> {
    entries(body).into_iter().map(|entry| entry.url.unwrap().replace("http://site.test", "")).collect()
}

#[test]
fn a_fault_in_one_row_costs_no_other_and_is_noted() {
    for (row, repair) in [
        ("<url><loc>/2</loc>", Repair::Unclosed),
        ("<url><loc>/2<lastmod>2024-03-05</url>", Repair::Unclosed),
        ("<url><loc>/2</loc><image:image><image:loc>/2.jpg", Repair::Unclosed),
        ("</urlset><urlset><s:url><s:loc>/2</s:loc></s:url>", Repair::SecondRoot),
        ("<url>http://site.test/2</url>", Repair::BareLocation),
        ("<url><loc>/2</loc></url><url><lastmod>2024-03-05</lastmod></url>", Repair::NoLocation),
        ("<url><loc>/2</loc><lastmod>1 < 2</lastmod></url>", Repair::Date),
    ] {
        let body = format!("<urlset><url><loc>/1</loc></url>{row}<url><loc>/3</loc></url></urlset>");
        assert_eq!(paths(&body), ["/1", "/2", "/3"], "{row}");
        assert_eq!(Vec::from_iter(read(&body).repairs), [repair], "{row}");
    }
}

#[test]
fn an_index_without_any_address_is_a_failure() {
    let error =
        read_as("", "<sitemapindex><sitemap><lastmod>2024-03-05</lastmod></sitemap></sitemapindex>").unwrap_err();
    assert!(error.to_string().contains("no row has a <loc>"), "{error}");
}

#[test]
fn a_text_sitemap_has_one_url_a_line() {
    assert_eq!(paths("\u{feff}http://site.test/1\r\n\r\nhttp://site.test/2?a&b\r\n# note"), ["/1", "/2?a&b"]);
    assert!(read_as("", "Moved to\nhttp://site.test/1").is_err());
}
