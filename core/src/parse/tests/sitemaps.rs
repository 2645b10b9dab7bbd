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
