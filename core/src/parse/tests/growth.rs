//! What comes out of a body stays in line with what went in. `bench/inputs.py` and the fuzz target measure the time.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::limits::{CONTENT_BYTES, CONTENT_GROWTH, CONTENT_SLACK_BYTES};

fn content_under_a_long_link(html: &str) -> String {
    let item = format!("<item><link>/{}/</link><description><![CDATA[{html}]]></description></item>", "d".repeat(480));
    entries(rss(&item)).remove(0).content.unwrap_or_default()
}

#[test]
fn open_formatting_tags_are_not_copied_into_every_paragraph() {
    let formatting = ["b", "i", "u", "s"].map(|name| format!("<{name} title='{}'>", "x".repeat(4000))).concat();
    let content = content_under_a_long_link(&format!("<p>{formatting}{}", "<p>x".repeat(5000)));
    assert_eq!(content.matches(">x<").count(), 5000);
    assert!(content.len() < 150_000, "{}", content.len());
}

#[test]
fn content_is_cut_between_tags_at_its_limit() {
    let content = content_under_a_long_link(&format!("<div>{}", "<img src=x>".repeat(90_000)));
    assert!(
        (900_000..=CONTENT_BYTES).contains(&content.len()) && content.ends_with("/x\"></div>"),
        "{}",
        content.len()
    );
}

#[test]
fn what_every_item_inherits_is_bounded_once() {
    let entry =
        entries(rss(&format!("<language>tr{}x</language><item><title>1</title></item>", " ".repeat(9000)))).remove(0);
    assert_eq!(entry.language.unwrap(), "tr");
    assert_eq!(titles(rss(&format!("<item><{}><title>1</title></item>", "a".repeat(9000)))), ["1"]);
}

/// A start and a piece that is repeated after it, which is the shape of every input that grows out of proportion.
fn repetitive_html() -> impl Strategy<Value = String> {
    let long = "x".repeat(300);
    let pieces = format!(
        "<p>|</p>|<b title={long}>|<i>|</b>|<a href={long}>|<a href=a>|<a href=#a id=a>|<li>|<h1>|<table>|<tr>|<td>|</table>|<div>|\
         </div>|<hr>|<img src=a>|<img srcset='a,\tb,\tc'>|<iframe src=a></iframe>|<video poster=a>|<math>|<mi>|x|&|\"|>|\u{a0}|\n"
    );
    let pieces: Vec<String> = pieces.split('|').map(String::from).collect();
    (vec(select(pieces.clone()), 0..10), vec(select(pieces), 1..4))
        .prop_map(|(start, repeated)| start.concat() + &repeated.concat().repeat(200))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn content_never_outgrows_its_source(html in repetitive_html()) {
        let with_line_breaks = html.len() + 3 * html.matches('\n').count();
        prop_assert!(content_under_a_long_link(&html).len() <= CONTENT_GROWTH * with_line_breaks + CONTENT_SLACK_BYTES);
    }
}
