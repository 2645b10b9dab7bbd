//! An item as its document gives it.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use url::Url;

use super::html::{Fragment, Picture, Place};
use crate::limits::{SHORT_SUMMARY_CHARS, SUMMARY_CHARS};
use crate::model::entry::{EntryFields, Origin, Origins};
use crate::model::identity::{AsWritten, Keys, KnownItem};
use crate::model::records::Author;
use crate::text::{self, digest};
use crate::time::Time;
use crate::urls;

/// An item's fields before it has inherited any from its feed.
pub(super) struct Draft {
    pub fields: EntryFields,
    pub url: Option<Url>,
    pub html: Option<Html>,
}

/// What the summary, the content and the image are still to be made from.
#[derive(Clone, Debug, Hash)]
pub(super) struct Html {
    pub summary: Option<String>,
    pub content: Option<String>,
    pub base: Url,
    /// The key of the item's own page.
    pub page: Option<u64>,
    /// The picture that the item names outside its HTML.
    pub picture: Option<Picture>,
}

impl Draft {
    pub fn size(&self) -> usize {
        self.fields.size()
            + self.url.as_ref().map_or(0, |url| url.as_str().len())
            + self.html.as_ref().map_or(0, Html::size)
    }
}

impl Html {
    fn size(&self) -> usize {
        let picture = self.picture.as_ref().map(|picture| &picture.url);
        self.base.as_str().len()
            + self.summary.iter().chain(&self.content).chain(picture).map(String::len).sum::<usize>()
    }
}

/// Its HTML is the costly part, and is worked on only if the item is new or changed.
#[derive(Clone, Debug)]
pub struct ParsedItem {
    pub keys: Keys,
    /// Of all that it says.
    pub digest: u64,
    /// Present if it can be skipped the next time that it is written so.
    pub as_written: Option<AsWritten>,
    /// Of its summary as published, or zero.
    pub text_digest: u64,
    /// The key of the page that it links to, or zero.
    pub page: u64,
    pub origins: Origins,
    /// Whether its content was cut at the limit. This is known once it is prepared.
    pub is_cut: bool,
    /// A skipped item has none.
    fields: Option<Arc<EntryFields>>,
    html: Option<Box<Html>>,
}

impl ParsedItem {
    /// `is_author_the_feeds` says that the feed gives this author for all its items.
    pub(super) fn new(
        Draft { mut fields, url, html }: Draft,
        is_author_the_feeds: bool,
        as_written: Option<AsWritten>,
    ) -> Self {
        let link = url.as_ref().map_or(0, urls::link_key);
        let page = url.as_ref().filter(|url| url.fragment().is_some()).map_or(link, urls::page_key);
        fields.url = url.map(String::from);
        // Were this to differ in another version, each item would merely be compared with its entry once more.
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        (&fields, &html).hash(&mut hasher);
        let text = html.as_ref().and_then(|html| html.summary.as_ref().or(html.content.as_ref()));
        let is_stand_in = is_author_the_feeds || fields.author.as_deref().is_some_and(Author::is_desk);
        let origin = |is_stand_in| if is_stand_in { Origin::StandIn } else { Origin::Item };
        Self {
            keys: Keys::of(&fields, link, text),
            digest: hasher.finish(),
            // The key of a page with a fragment is not stored.
            as_written: if page == link { as_written } else { None },
            text_digest: text.map_or(0, digest),
            page,
            origins: Origins {
                author: origin(is_stand_in),
                published: origin(fields.published.is_none()),
                ..Origins::default()
            },
            is_cut: false,
            fields: Some(Arc::new(fields)),
            html: html.map(Box::new),
        }
    }

    /// An item that was recognised without being read. It has only what its siblings and its entry are compared with.
    pub(super) fn skipped(known: &KnownItem) -> Self {
        Self {
            keys: known.keys,
            digest: known.digest,
            as_written: Some(known.as_written),
            text_digest: 0,
            page: known.keys.link,
            origins: Origins::default(),
            is_cut: false,
            fields: None,
            html: None,
        }
    }

    pub fn is_skipped(&self) -> bool {
        self.fields.is_none()
    }

    /// In a sitemap, only the URL says which page is meant.
    pub(super) fn of_sitemap(fields: EntryFields, url: Url) -> Self {
        let item = Self::new(Draft { fields, url: Some(url), html: None }, true, None);
        Self { keys: Keys { link: item.keys.link, ..Keys::default() }, ..item }
    }

    pub fn date(&self) -> Option<Time> {
        self.fields.as_ref().map_or(self.keys.date, |fields| fields.published.or(fields.updated))
    }

    /// The key by which new items are taken. In a stable sort, undated ones keep the document's order.
    pub(crate) fn newest_first(&self, wall: Time) -> Reverse<Time> {
        Reverse(self.date().unwrap_or(wall).min(wall))
    }

    pub fn link(&self) -> Option<Url> {
        self.fields.as_ref()?.url.as_ref()?.parse().ok()
    }

    pub fn title(&self) -> Option<&str> {
        self.fields.as_ref()?.title.as_deref()
    }

    pub fn updated(&self) -> Option<Time> {
        self.fields.as_ref()?.updated
    }

    pub fn last_change(&self) -> Option<Time> {
        self.fields.as_ref()?.last_change()
    }

    pub(super) fn size(&self) -> usize {
        size_of::<Self>()
            + self.fields.as_ref().map_or(0, |fields| fields.size())
            + self.html.as_ref().map_or(0, |html| html.size())
    }

    /// Does the work on its HTML, once. Without `store_content` this is the **no-full-text** rule.
    pub fn prepare(&mut self, store_content: bool) {
        let (Some(html), Some(fields)) = (self.html.take(), &mut self.fields) else { return };
        let fields = Arc::make_mut(fields);
        let place = Place { base: &html.base, page: html.page, key: self.keys.link ^ self.keys.title };
        let mut body = html.content.map(|html| Fragment::read(&html, place, store_content));
        fields.content = body.as_mut().and_then(|body| body.content.take());
        let stands_in = store_content && fields.content.is_none();
        let mut description = html.summary.map(|html| Fragment::read(&html, place, stands_in));
        fields.content = fields.content.take().or_else(|| description.as_mut()?.content.take());
        self.is_cut = body.iter().chain(&description).any(|fragment| fragment.is_cut);

        let limit = if store_content { SUMMARY_CHARS } else { SHORT_SUMMARY_CHARS };
        fields.summary = description.iter().chain(&body).find_map(|fragment| text::line(&fragment.summary, limit));
        let in_html = body.into_iter().chain(description).filter_map(|fragment| fragment.picture);
        fields.image = html.picture.into_iter().chain(in_html).min_by_key(Picture::missing_width).map(|it| it.url);
    }

    /// Returns the item with the work on its HTML done.
    pub fn prepared(&self, store_content: bool) -> Cow<'_, Self> {
        let mut item = Cow::Borrowed(self);
        if self.html.is_some() {
            item.to_mut().prepare(store_content);
        }
        item
    }

    /// Returns its fields as they are to be stored. Those of a skipped item are empty.
    pub fn fields(&self, store_content: bool) -> Arc<EntryFields> {
        self.prepared(store_content).fields.clone().unwrap_or_default()
    }
}
