//! From bytes to entries, checking that the output and the time stay in line with the input.
//!
//! An input is parts joined by `|`. Every second part is repeated, since a fuzzer's inputs are too short to show
//! growth by themselves.

#![no_main]

use std::time::{Duration, Instant};

use kibar_core::config::Config;
use kibar_core::http::Head;
use kibar_core::parse::{self, Provenance};

const PART_BYTES: usize = 20_000;
/// Far more than linear work needs, so that only work which grows faster than its input is reported.
const TIME_PER_BYTE: Duration = Duration::from_micros(20);
const STARTS: [&str; 5] = [
    "<rss><channel>",
    "<rss><item><link>/a</link><description><![CDATA[",
    "<feed><entry><content type='xhtml'>",
    "<urlset>",
    "{\"title\":\"a\",\"items\":[",
];

fn spelled_out(start: &str, input: &[u8]) -> Vec<u8> {
    let mut body = Vec::from(start);
    for (place, part) in input.splitn(6, |byte| *byte == b'|').enumerate() {
        body.extend(part.repeat(if place % 2 == 0 { 1 } else { PART_BYTES / part.len().max(1) }));
    }
    body.extend(b"]]></description></item></entry></feed></rss></urlset>");
    body
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, input)) = input.split_first() else { return };
    let body = spelled_out(STARTS[usize::from(*choice) % STARTS.len()], input);
    let url = format!("http://a.test/{}/feed", "d".repeat(400)).parse().unwrap();
    let from = Provenance::new(&url, &Config::default());
    let began = Instant::now();
    let Ok(document) = parse::source(&Head::default(), &body, from) else { return };
    let size: usize = document.items.iter().map(|item| item.fields(true).size()).sum();
    assert!(size <= 30 * body.len() + 20_000 * document.items.len(), "{} bytes became {size}", body.len());
    let took = began.elapsed();
    assert!(took <= TIME_PER_BYTE * (body.len() as u32 + 20_000), "{} bytes took {took:?}", body.len());
});
