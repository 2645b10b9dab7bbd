//! An entry's content and summary.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use select::document::Document;
use select::predicate::Any;

use super::*;

/// The content without what every link and address has.
fn shown(html: &str) -> String {
    content(html).replace(" rel=\"noopener noreferrer\"", "").replace("http://site.test", "").replace('"', "'")
}

fn summary(html: &str) -> String {
    described(html).summary.unwrap_or_default()
}

#[test]
fn an_embed_becomes_one_plain_link() {
    assert_eq!(
        shown("<iframe src='/v' title='A <b>'><p>old</p></iframe>"),
        "<a href='/v' data-embed='iframe'>A &lt;b&gt;</a>"
    );
    assert_eq!(
        shown("<object><param name=movie value=/v><embed src=/v></object>"),
        "<a href='/v' data-embed='object'>/v</a>"
    );
    assert_eq!(shown("<iframe src='javascript:go()'></iframe><iframe src=/t width=0 height=0></iframe>"), "");
    assert_eq!(summary("Watch<iframe src='/v'></iframe>this"), "Watch this");
}

#[test]
fn an_image_keeps_its_sources_and_always_has_a_src() {
    assert_eq!(
        shown(
            "<picture><source srcset='w,1.webp 800w' type=image/webp><img srcset='/s.jpg 1x,/l.jpg 2x, javascript:x 3x' sizes=9px></picture>"
        ),
        "<picture><source type='image/webp' srcset='/a/w,1.webp 800w'><img src='/l.jpg' srcset='/s.jpg 1x, /l.jpg 2x' sizes='9px'></picture>"
    );
    assert_eq!(
        shown("<picture><source srcset=/w.webp><img alt=A></picture><img alt=B>")
            .matches("<img src='/w.webp' alt='A'>")
            .count(),
        1
    );
    assert_eq!(shown("<img src='data:,' data-src=/a.jpg><noscript><img src=/a.jpg></noscript>"), "<img src='/a.jpg'>");
    assert_eq!(
        shown("<video><track src=t.vtt kind=captions></video>"),
        "<video controls=''><track src='/a/t.vtt' kind='captions'></video>"
    );
}

#[test]
fn an_inline_image_is_kept_if_it_is_a_raster_and_no_pixel() {
    let wide = "data:image/gif;base64,R0lGODlhQABAAAAAAAAAAAAA";
    assert_eq!(shown(&format!("<img src='{wide}'>")), format!("<img src='{wide}'>"));
    assert_eq!(described(&format!("<img src='{wide}'>")).image, None);
    assert_eq!(
        shown("<img src='data:image/gif;base64,R0lGODlhAQABAAAAAAAAAAAA'><img src='data:image/svg+xml;base64,AAAA'>"),
        ""
    );
}

#[test]
fn a_footnote_leads_to_an_id_of_the_entrys_own() {
    let html = "<a href='#n'>1</a><a href='/a/b#n'>1</a><a href='#top'>up</a><li id=n>Note</li><p id=unused>x</p>";
    let here = shown(html);
    let id = here.split("id='").nth(1).unwrap().split('\'').next().unwrap();
    assert_eq!(
        here,
        format!("<a href='#{id}'>1</a><a href='#{id}'>1</a><a href='/a/b#top'>up</a><li id='{id}'>Note</li><p>x</p>")
    );
    let elsewhere = item(&format!("<link>/c</link><description><![CDATA[{html}]]></description>")).content.unwrap();
    assert!(elsewhere.contains("id=\"entry-") && !elsewhere.contains(id));
}

#[test]
fn a_formula_and_the_language_of_code_are_kept() {
    let half = "<math><semantics><mfrac><mn>1</mn><mrow><mi>n</mi><mo>+</mo><mn>2</mn></mrow></mfrac><annotation>tex</annotation></semantics></math>";
    assert_eq!((shown(half).as_str(), summary(half).as_str()), (half, "1/(n+2)"));
    assert_eq!(
        shown("<pre class=x><code class='hl language-rust'>a</code></pre>"),
        "<pre><code class='language-rust'>a</code></pre>"
    );
}

#[test]
fn text_without_tags_keeps_its_lines() {
    assert_eq!(shown("Topics:\n  00:00 Tides\n\n\nBye"), "Topics:<br>00:00 Tides<br><br>Bye");
    assert_eq!(shown("<p>One\nline</p>"), "<p>One\nline</p>");
}

#[test]
fn pixels_and_hidden_text_go_and_take_nothing_else_with_them() {
    let pixels =
        "<img src=/a width=1 height=1><img src=/b style='width:0;height:0'><img src='http://pixel.wp.com/b.gif'>";
    assert_eq!(
        shown(&format!("{pixels}<img src=/rule width=600 height=1>")),
        "<img src='/rule' width='600' height='1'>"
    );
    for hidden in [
        "<div style='DISPLAY: none !important'><div>x</div>x</div>",
        "<p hidden>x",
        "<b><span hidden>x</b>",
        "<img hidden src=/x>",
    ] {
        assert_eq!(summary(&format!("a {hidden}<p>b")), "a b", "{hidden}");
        assert!(!shown(&format!("a {hidden}<p>b")).contains('x'), "{hidden}");
    }
}

#[test]
fn a_summary_leaves_out_closing_words_that_only_point_to_the_entry() {
    for ending in [
        " <a href='/a/b?utm_source=rss#more'>Read more</a> &raquo;",
        " [<a href='/a/b'>Devamı için tıklayınız</a>]",
        "<p>The post <a href=/a/b>Title</a> appeared first on <a href='/'>Site</a>.</p>",
        " <a href=/a/b>More</a><p><a href=/a/b>Başlık</a> yazısı ilk önce <a href='/'>Site</a> üzerinde ortaya çıktı.</p>",
    ] {
        assert_eq!(summary(&format!("Text.{ending}")), "Text.", "{ending}");
    }
    assert_eq!(summary("See <a href=/other>this</a>"), "See this");
    assert_eq!(summary("<a href=/a/b>This</a> is the text"), "This is the text");
}

fn hostile_html() -> impl Strategy<Value = String> {
    let pieces: Vec<_> = "<a href=|<img src=|<img srcset=|<img data-src=|<source srcset=|<source src=|<track src=|<video poster=|\
        <iframe src=|<object data=|<embed src=|<math href=|<mi |<a data-embed=|<code class=|<p id=|<a name=| style=| onerror=| srcdoc=|\
        javascript:go()|JaVa&#x09;script:go()|data:text/html,x|data:image/svg+xml;base64,AAAA|data:image/png;base64,AAAA|vbscript:x|\
        http://a.test/x|//a.test|#a|a| 2x|, |'|\"|>|>|>|/>|<math>|</math>|<mtext>|<mglyph>|<annotation-xml encoding=text/html>|<svg>|\
        <table>|<td>|<style>|</style>|<noscript>|</noscript>|<script>|<!--|-->|<form>|<picture>|</p>|&lt;|&quot;"
        .split('|')
        .collect();
    vec(select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

/// Parses the content as a browser would, and returns what in it could run or load a frame.
fn hazards(content: &str) -> Vec<String> {
    const ACTIVE: &str =
        "script style iframe frame object embed svg form base meta link noscript template annotation-xml mglyph";
    let is_web = |url: &str| url.starts_with("http://") || url.starts_with("https://");
    let mut hazards = Vec::new();
    for node in Document::from(content).find(Any) {
        let Some(element) = node.name() else { continue };
        hazards.extend(ACTIVE.split(' ').find(|name| *name == element).map(String::from));
        for (name, value) in node.attrs() {
            let is_safe = match name {
                "href" => element == "a" && (is_web(value) || value.starts_with("#entry-")),
                "src" | "poster" => is_web(value) || element == "img" && value.starts_with("data:image/png;"),
                "srcset" => value.split(", ").all(is_web),
                "id" => value.starts_with("entry-"),
                _ => !name.starts_with("on") && !["style", "srcdoc", "name", "data", "action"].contains(&name),
            };
            hazards.extend((!is_safe).then(|| format!("{element} {name}={value}")));
        }
    }
    hazards
}

#[test]
fn the_search_for_hazards_finds_them() {
    assert_eq!(hazards("<iframe></iframe><img src='javascript:x' onerror=x><a href=//a>").len(), 4);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_that_runs_or_loads_a_frame_gets_into_content(html in hostile_html()) {
        prop_assert_eq!(hazards(&content(&html)), [""; 0]);
    }
}

#[test]
fn what_only_looks_like_a_tracker_or_a_tag_is_kept() {
    assert_eq!(shown("<img src='/blank.gif' data-srcset='/a.jpg 800w'>"), "<img src='/a.jpg' srcset='/a.jpg 800w'>");
    assert_eq!(shown("<iframe src='/v' width='100%' height='0'></iframe>"), "<a href='/v' data-embed='iframe'>/v</a>");
    assert_eq!(shown("Notes\n<https://pod.test/x>"), "Notes<br>&lt;https://pod.test/x&gt;");
    assert_eq!(summary("<main>one</main><address>two</address><nav>three</nav>"), "one two three");
}

#[test]
fn content_is_not_cut_inside_a_tag() {
    let data = "A".repeat(crate::limits::CONTENT_BYTES);
    assert_eq!(shown(&format!("<p>Text</p><img src='data:image/png;base64,{data}'>")), "<p>Text</p>");
}
