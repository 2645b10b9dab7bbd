use kibar_core::config::Config;
use kibar_core::http::Head;
use kibar_core::model::identity::KnownItem;
use kibar_core::parse::{self, Document, Provenance};

/// Reads a body that begins with `start` all the way to its entries, and once more skipping what it can.
pub fn read(start: &str, rest: &[u8]) {
    let url = "http://a.test/feed".parse().unwrap();
    let from = Provenance::new(&url, &Config::default());
    let body = [start.as_bytes(), rest].concat();
    let whole = match parse::source(&Head::default(), &body, from) {
        Ok(document) => document,
        Err(error) => {
            let error = error.to_string();
            return assert!(!error.starts_with("not a feed: unable to"), "a mended feed was refused: {error}");
        }
    };
    whole.items.iter().for_each(|item| drop(item.fields(true)));

    let known = whole
        .items
        .iter()
        .filter_map(|item| Some(KnownItem { as_written: item.as_written?, keys: item.keys, digest: item.digest }));
    let known = Vec::from_iter(known);
    let skipping =
        parse::source(&Head::default(), &body, Provenance { known_items: &|_| known.clone(), ..from }).unwrap();
    let identities = |document: &Document| Vec::from_iter(document.items.iter().map(|item| (item.keys, item.digest)));
    assert_eq!(identities(&skipping), identities(&whole));
}
