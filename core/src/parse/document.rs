//! What a source's body holds, whatever its format.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use url::Url;

use super::html::Scan;
use crate::limits::{SHORT_SUMMARY_CHARS, SUMMARY_CHARS};
use crate::model::entry::EntryFields;
use crate::model::records::SourceKind;
use crate::politeness::cadence::Hints;
use crate::sources::identity::{self, Keys};
use crate::text::{self, digest};
use crate::time::Time;
use crate::urls;

pub(super) const NEWS_SITEMAP: &str = "news sitemap";

#[derive(Clone, Debug)]
pub struct Document {
    pub kind: SourceKind,
    /// Like `RSS 2.0`.
    pub format: String,
    pub title: Option<String>,
    pub site_url: Option<Url>,
    pub icon: Option<Url>,
    /// Its WebSub hub, and the URL under which the hub knows it.
    pub hub: Option<Url>,
    pub topic: Option<Url>,
    pub hints: Hints,
    pub items: Vec<ParsedItem>,
    /// The sitemaps that an index lists, with the dates of their last change.
    pub children: Vec<(Url, Option<Time>)>,
    pub repairs: BTreeSet<Repair>,
}

impl Document {
    pub(super) fn new(kind: SourceKind, format: impl Into<String>) -> Self {
        Self {
            kind,
            format: format.into(),
            title: None,
            site_url: None,
            icon: None,
            hub: None,
            topic: None,
            hints: Hints::default(),
            items: Vec::new(),
            children: Vec::new(),
            repairs: BTreeSet::new(),
        }
    }

    /// Leaves out repeated items, and the keys that several share.
    pub(super) fn distinguish_items(&mut self) {
        let mut keys =
            identity::distinguish(self.items.iter().map(|item| (item.keys, item.date().is_some()))).into_iter();
        self.items.retain_mut(|item| keys.next().flatten().map(|keys| item.keys = keys).is_some());
    }

    pub fn is_news_sitemap(&self) -> bool {
        self.format == NEWS_SITEMAP
    }

    /// Whether it broke off, so that an entry's absence from it means nothing.
    pub fn is_partial(&self) -> bool {
        self.repairs.contains(&Repair::BrokenTail)
    }
}

/// What had to be mended before a document could be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Repair {
    #[error("bytes that do not belong to the named encoding")]
    BadBytes,
    #[error("noise before the root")]
    Noise,
    #[error("a missing or unknown version")]
    Version,
    #[error("a bare & or <")]
    BareMarkup,
    #[error("entities that XML does not define")]
    Entities,
    #[error("control characters")]
    Controls,
    #[error("raw HTML inside an element")]
    RawHtml,
    #[error("an undeclared prefix")]
    Prefix,
    #[error("an element that is not closed")]
    Unclosed,
    #[error("a date that cannot be read")]
    Date,
    #[error("a field of the wrong type")]
    FieldType,
    #[error("a broken tail")]
    BrokenTail,
}

/// An item as published. Its HTML is the costly part, and is worked on only if the item is new or changed.
#[derive(Clone, Debug)]
pub struct ParsedItem {
    pub keys: Keys,
    pub digest: u64,
    fields: Arc<EntryFields>,
    html: Option<Box<Html>>,
}

#[derive(Clone, Debug, Hash)]
pub(super) struct Html {
    pub summary: Option<String>,
    pub content: Option<String>,
    pub base: Url,
}

impl ParsedItem {
    pub(super) fn new(mut fields: EntryFields, url: Option<Url>, html: Option<Html>) -> Self {
        let link = url.as_ref().map_or(0, urls::link_key);
        fields.url = url.map(String::from);
        let EntryFields {
            guid, url, title, author, image, categories, enclosures, language, published, updated, ..
        } = &fields;
        // Were this to differ in another version, each item would merely be compared with its entry once more.
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        (guid, url, title, author, image, categories, enclosures, language, published, updated, &html)
            .hash(&mut hasher);
        let text = html.as_ref().and_then(|html| html.summary.as_ref().or(html.content.as_ref()));
        let name = title.as_ref().or(text).or(enclosures.first().map(|enclosure| &enclosure.url)).or(url.as_ref());
        let date = published.or(*updated).unwrap_or_default().secs() as u64;
        let title_and_date = name.map_or(0, |name| digest(name) ^ digest(date.to_le_bytes()));
        let keys = Keys { guid: guid.as_ref().map_or(0, digest), link, title_and_date };
        Self { keys, digest: hasher.finish(), fields: Arc::new(fields), html: html.map(Box::new) }
    }

    pub fn date(&self) -> Option<Time> {
        self.fields.published.or(self.fields.updated)
    }

    /// Does the work on its HTML, once. Without `store_content` this is the **no-full-text** rule.
    pub fn prepare(&mut self, store_content: bool) {
        let Some(html) = self.html.take() else { return };
        let scan = |fragment: &Option<String>| fragment.as_ref().map(|fragment| Scan::of(fragment, &html.base));
        let scans = [scan(&html.summary), scan(&html.content)];
        let scans = || scans.iter().flatten();
        let fields = Arc::make_mut(&mut self.fields);
        let limit = if store_content { SUMMARY_CHARS } else { SHORT_SUMMARY_CHARS };
        fields.summary = scans().find_map(|scan| text::line(&scan.text, limit));
        fields.image =
            fields.image.take().or_else(|| scans().rev().find_map(|scan| Some(scan.image.as_ref()?.to_string())));
        if store_content {
            fields.content = scans().rev().find_map(|scan| scan.sanitised(&html.base));
        }
    }

    /// Returns its fields as they are to be stored.
    pub fn fields(&self, store_content: bool) -> Arc<EntryFields> {
        let mut item = self.clone();
        item.prepare(store_content);
        item.fields
    }
}
