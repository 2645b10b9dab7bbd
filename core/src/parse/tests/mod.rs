//! One test for each kind of oddity, with the value that a reader should get.

mod content;
mod feeds;
mod fields;
mod growth;
mod lists;
mod pages;
mod properties;
mod reading;
mod sitemaps;

use url::Url;

use super::*;
use crate::config::{Config, Zone};
use crate::model::entry::EntryFields;

fn url() -> Url {
    "http://site.test/blog/feed.xml".parse().unwrap()
}

fn head(content_type: &str) -> Head {
    Head { status: 200, headers: vec![("content-type".into(), content_type.into())] }
}

fn read_as(content_type: &str, body: impl AsRef<[u8]>) -> Result<Document, NotASource> {
    source(&head(content_type), body.as_ref(), Provenance::new(&url(), &Config::default()))
}

fn read(body: impl AsRef<[u8]>) -> Document {
    read_as("text/html", body).unwrap()
}

fn entries(body: impl AsRef<[u8]>) -> Vec<EntryFields> {
    read(body).items.into_iter().map(|item| EntryFields::clone(&item.fields(true))).collect()
}

fn item(fields: &str) -> EntryFields {
    let [entry] = entries(rss(&format!("<item>{fields}</item>"))).try_into().unwrap();
    entry
}

fn described(html: &str) -> EntryFields {
    item(&format!("<link>/a/b</link><description><![CDATA[{html}]]></description>"))
}

fn content(html: &str) -> String {
    described(html).content.unwrap_or_default()
}

fn titles(body: impl AsRef<[u8]>) -> Vec<String> {
    entries(body).into_iter().map(|entry| entry.title.unwrap_or_default()).collect()
}

fn rss(items: &str) -> String {
    format!("<rss version=\"2.0\"><channel><title>Sample</title>{items}</channel></rss>")
}

fn read_list(file: &[u8]) -> Result<list::List, String> {
    list::read(file, list::ListLimit::UPLOAD)
}
