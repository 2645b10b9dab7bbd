//! What a source's body holds, whatever its format.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use url::Url;

use super::html::{Fragment, Place};
use crate::limits::{SHORT_SUMMARY_CHARS, SUMMARY_CHARS};
use crate::model::entry::EntryFields;
use crate::model::records::SourceKind;
use crate::politeness::cadence::Hints;
use crate::sources::identity::{self, Keys, Likeness};
use crate::sources::tombstone::Tombstone;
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
    /// Where it says that it has moved to.
    pub new_address: Option<Url>,
    pub hints: Hints,
    pub items: Vec<ParsedItem>,
    pub tombstones: Vec<Tombstone>,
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
            new_address: None,
            hints: Hints::default(),
            tombstones: Vec::new(),
            items: Vec::new(),
            children: Vec::new(),
            repairs: BTreeSet::new(),
        }
    }

    /// Leaves out repeated items, and the keys that several share.
    pub(super) fn distinguish_items(&mut self) {
        let items = self.items.iter().map(|item| Likeness { keys: item.keys, text: item.text_digest });
        let mut keys = identity::distinguish(items).into_iter();
        self.items.retain_mut(|item| keys.next().flatten().map(|keys| item.keys = keys).is_some());
    }

    /// About how many bytes of memory it holds.
    pub fn size(&self) -> usize {
        let children = self.children.iter().map(|(url, _)| size_of::<Url>() + url.as_str().len());
        self.items.iter().map(ParsedItem::size).chain(children).sum()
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
    #[error("an address without <loc> around it")]
    BareLocation,
    #[error("a row without an address, which is left out")]
    NoLocation,
    #[error("a broken tail")]
    BrokenTail,
}

/// An item as published. Its HTML is the costly part, and is worked on only if the item is new or changed.
#[derive(Clone, Debug)]
pub struct ParsedItem {
    pub keys: Keys,
    pub digest: u64,
    /// Of its summary as published, or zero.
    pub text_digest: u64,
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
        Self {
            keys: Keys::of(&fields, link, text),
            digest: hasher.finish(),
            text_digest: text.map_or(0, digest),
            fields: Arc::new(fields),
            html: html.map(Box::new),
        }
    }

    /// In a sitemap, only the URL says which page is meant.
    pub(super) fn of_sitemap(fields: EntryFields, url: Url) -> Self {
        let item = Self::new(fields, Some(url), None);
        Self { keys: Keys { link: item.keys.link, ..Keys::default() }, ..item }
    }

    pub fn date(&self) -> Option<Time> {
        self.fields.published.or(self.fields.updated)
    }

    pub fn last_change(&self) -> Option<Time> {
        self.fields.last_change()
    }

    pub(super) fn size(&self) -> usize {
        let html = self.html.iter().flat_map(|html| html.summary.iter().chain(&html.content)).map(String::len);
        size_of::<Self>() + self.fields.size() + html.sum::<usize>()
    }

    /// Does the work on its HTML, once. Without `store_content` this is the **no-full-text** rule.
    pub fn prepare(&mut self, store_content: bool) {
        let Some(html) = self.html.take() else { return };
        let fields = Arc::make_mut(&mut self.fields);
        let page = fields.url.as_ref().and_then(|url| url.parse().ok());
        let place =
            Place { base: &urls::as_base(&html.base), page: page.as_ref(), key: self.keys.link ^ self.keys.title };
        let mut body = html.content.map(|html| Fragment::read(&html, place, store_content));
        fields.content = body.as_mut().and_then(|body| body.content.take());
        let stands_in = store_content && fields.content.is_none();
        let mut description = html.summary.map(|html| Fragment::read(&html, place, stands_in));
        fields.content = fields.content.take().or_else(|| description.as_mut()?.content.take());

        let limit = if store_content { SUMMARY_CHARS } else { SHORT_SUMMARY_CHARS };
        fields.summary = description.iter().chain(&body).find_map(|fragment| text::line(&fragment.summary, limit));
        let picture = body.into_iter().chain(description).find_map(|fragment| fragment.picture);
        fields.image = fields.image.take().or(picture.map(|picture| picture.url));
    }

    /// Returns its fields as they are to be stored.
    pub fn fields(&self, store_content: bool) -> Arc<EntryFields> {
        let mut item = self.clone();
        item.prepare(store_content);
        item.fields
    }
}
