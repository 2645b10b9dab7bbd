use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::politeness::robots::Robots;

/// Pieces that mean something to one of the parsers, in any order.
fn soup() -> impl Strategy<Value = String> {
    let pieces: Vec<_> = "<rss>|</rss>|<feed>|</feed>|<urlset>|<url>|<loc>|</loc>|</url>|<item>|</item>|<entry>|</entry>|\
        <title>|</title>|<title type='xhtml'>|<link href=|<link>|<author>|<name>|</author>|a@b.co|<description>|<content mode='base64'>|\
        <pubDate>|<enclosure url='a' type='|<image>|<![CDATA[|]]>|<!--|-->|<?|<!ENTITY a '|&a;|&#|&#xD800;|&|;|<|>|/>|\"|'|=| |\n|\0|ş|𝄞|\
        <p>|<b>|</b>|<table>|<img src=|<script>|<meta |{\"title\":1,\"items\":[|{\"url\":\"a\"}|]}|,|:|.|-|+|2024|05|10:00|Mar|\
        User-agent: *\n|Disallow: |Crawl-delay: |Request-rate: |*|$|%|1e99|/|<outline |HTTP/1.1 200\r\n|\r\n"
        .split('|')
        .collect();
    vec(select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}

fn well_formed() -> impl Strategy<Value = String> {
    let item = ("[a-zçğış]{1,8}( [A-Z0-9]{1,5}){0,3}", "[a-z&=]{1,9}", "[a-z<>&'\"]{1,30}", 1..28u8);
    (any::<bool>(), vec(item, 0..5)).prop_map(|(is_atom, items)| {
        let items = items.iter().map(|(title, path, html, day)| {
            let path = htmlize::escape_text(path);
            let html = htmlize::escape_text(html);
            if is_atom {
                format!("<entry><id>{path}</id><title>{title}</title><link href='http://a.test/?{path}'/><category term='{title}'/>\
                         <summary type='html'>{html}</summary><published>2024-03-{day:02}T10:00:00Z</published></entry>")
            } else {
                format!("<item><guid>{path}</guid><title>{title}</title><link>http://a.test/?{path}</link><category>{title}</category>\
                         <description>{html}</description><pubDate>{day} Mar 2024 10:00:00 GMT</pubDate></item>")
            }
        });
        let items: String = items.collect();
        if is_atom { format!("<feed xmlns='http://www.w3.org/2005/Atom'>{items}</feed>") } else { rss(&items) }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_input_panics_a_parser(soup in soup()) {
        for start in ["", "<rss><item>", "<feed><entry>", "<urlset><url>"] {
            let body = format!("{start}{soup}</item></entry></rss></feed>");
            match read_as("", &body) {
                Ok(document) => document.items.into_iter().for_each(|item| drop(item.fields(true))),
                Err(error) => prop_assert!(!error.to_string().contains("gave up") && !error.to_string().contains("unable to"), "{error}"),
            }
        }
        dates::parse(&soup, Zone::UTC);
        Robots::parse(soup.as_bytes(), "Kibar").deciding(&url());
        page::Page::whole(&soup, &url()).facts(Zone::UTC);
        let _ = (read_list(format!("<opml>{soup}").as_bytes()), read_list(soup.as_bytes()), crate::http::wire::tidy(soup.as_bytes(), crate::http::wire::Bodies::OfErrorsToo));
    }

    #[test]
    fn a_well_formed_feed_has_the_core_that_feed_rs_alone_reads_from_it(body in well_formed()) {
        let document = read(&body);
        prop_assert!(document.repairs.is_empty());
        let theirs = feed_rs::parser::parse(body.as_bytes()).unwrap().entries.into_iter().map(|entry| {
            (entry.id, entry.title.unwrap().content, entry.links[0].href.clone(), entry.published.unwrap().timestamp())
        });
        let ours = entries(&body).into_iter().map(|it| (it.guid.unwrap(), it.title.unwrap(), it.url.unwrap(), it.published.unwrap().secs()));
        prop_assert_eq!(Vec::from_iter(ours), Vec::from_iter(theirs));
    }
}
