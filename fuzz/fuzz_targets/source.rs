use kibar_core::config::Zone;
use kibar_core::http::Head;
use kibar_core::parse::{self, Provenance};

/// Reads a body that begins with `start` all the way to its entries.
pub fn read(start: &str, rest: &[u8]) {
    let from = Provenance {
        url: &"http://a.test/feed".parse().unwrap(),
        zone: Zone::UTC,
        charset: None,
        max_feed_size: 1 << 20,
    };
    match parse::source(&Head::default(), &[start.as_bytes(), rest].concat(), from) {
        Ok(document) => document.items.into_iter().for_each(|item| drop(item.fields(true))),
        Err(error) => {
            assert!(!error.to_string().starts_with("not a feed: unable to"), "feed-rs refused a tidy feed: {error}")
        }
    }
}
