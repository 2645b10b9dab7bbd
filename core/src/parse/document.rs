//! What a source's body holds, whatever its format.

use std::collections::BTreeSet;

use url::Url;

use super::item::ParsedItem;
use crate::model::identity::{self, Likeness};
use crate::model::records::SourceKind;
use crate::model::tombstone::Tombstone;
use crate::politeness::cadence::Hints;
use crate::time::Time;

pub(super) const TEXT_SITEMAP: &str = "text sitemap";
pub(super) const NEWS_SITEMAP: &str = "news sitemap";

#[derive(Clone, Debug)]
pub struct Document {
    pub kind: SourceKind,
    /// Like `RSS 2.0`.
    pub format: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub language: Option<String>,
    pub site_url: Option<Url>,
    pub icon: Option<Url>,
    /// Its logo or cover.
    pub image: Option<Url>,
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
    pub repairs: Repairs,
}

impl Document {
    pub(super) fn new(kind: SourceKind, format: impl Into<String>) -> Self {
        Self {
            kind,
            format: format.into(),
            title: None,
            description: None,
            language: None,
            image: None,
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
        self.items.retain_mut(|item| {
            let Some(own) = keys.next().flatten() else { return false };
            item.keys = own;
            true
        });
    }

    /// About how many bytes of memory it holds.
    pub fn size(&self) -> usize {
        let children = self.children.iter().map(|(url, _)| size_of::<Url>() + url.as_str().len());
        self.items.iter().map(ParsedItem::size).chain(children).sum()
    }

    /// The dates of its items and of its children.
    pub fn dates(&self) -> impl Iterator<Item = Time> {
        self.items.iter().filter_map(ParsedItem::date).chain(self.children.iter().filter_map(|(_, date)| *date))
    }

    pub fn is_text_sitemap(&self) -> bool {
        self.format == TEXT_SITEMAP
    }

    pub fn is_news_sitemap(&self) -> bool {
        self.format == NEWS_SITEMAP
    }

    /// Whether it broke off, so that an entry's absence from it means nothing.
    pub fn is_partial(&self) -> bool {
        self.repairs.contains(&Repair::BrokenTail)
    }
}

pub type Repairs = BTreeSet<Repair>;

/// What had to be mended before a document could be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Repair {
    #[error("bytes that do not belong to the named encoding")]
    BadBytes,
    #[error("a header and a declaration that name different encodings")]
    TwoEncodings,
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
    #[error("rows after the end of the root")]
    SecondRoot,
    #[error("an address without <loc> around it")]
    BareLocation,
    #[error("a row without an address, which is left out")]
    NoLocation,
    #[error("fields past a limit, which are left out")]
    Limit,
    #[error("a broken tail")]
    BrokenTail,
}
