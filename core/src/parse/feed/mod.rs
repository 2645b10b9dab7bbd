//! Feeds. A document is tidied, feed-rs parses it, and its model becomes ours. Format differences end here.

mod elements;
pub(super) mod json;
mod notes;
pub(super) mod xml;

use chrono::{DateTime, Utc};
use feed_rs::model::{self, FeedType, Link, Person};
use notes::{Notes, TOO_MUCH_GROWTH, Tidied};
use url::Url;

use super::dates;
use super::document::{Document, Html, ParsedItem};
use super::html;
use crate::config::Zone;
use crate::limits::{CATEGORIES, ENCLOSURES, FEED_GROWTH, ITEMS, NAME_CHARS, TITLE_CHARS, URL_BYTES};
use crate::model::entry::EntryFields;
use crate::model::records::{Enclosure, SourceKind};
use crate::time::Time;
use crate::{text, urls};

/// What the smallest item takes in memory.
const ITEM_BYTES: usize = 1000;

pub(super) fn parse(text: &str, zone: Zone) -> Result<model::Feed, String> {
    // A parser must not be used again after an error, and its made-up ids change with the headline.
    let parser = feed_rs::parser::Builder::new()
        .sanitize_content(false)
        .id_generator(|_, _, _| String::new())
        .timestamp_parser(move |text| DateTime::from_timestamp(dates::parse(text, zone)?.secs(), 0))
        .build();
    let parsed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| parser.parse(text.as_bytes())));
    parsed.map_err(|_| "the feed parser gave up on it".to_owned())?.map_err(|error| error.to_string())
}

pub(super) fn read(tidied: Tidied, url: &Url, zone: Zone) -> Result<Document, String> {
    let feed = parse(&tidied.text, zone)?;
    let base = tidied.feed.base.as_ref().unwrap_or(url);
    let resolve = |link: &str| urls::resolve(base, link);
    let inherited = Inherited { format: feed.feed_type, url, notes: &tidied.feed, author: names(&feed.authors) };
    let mut document = Document {
        title: title(feed.title, url),
        site_url: page_link(&feed.links, base).map(urls::bare),
        icon: feed.icon.or(feed.logo).and_then(|image| resolve(&image.uri)),
        hub: tidied.hub.as_deref().and_then(resolve),
        topic: tidied.topic.as_deref().and_then(resolve),
        new_address: tidied.new_address.as_deref().and_then(resolve).map(urls::bare),
        tombstones: tidied.tombstones,
        hints: tidied.hints,
        repairs: tidied.repairs,
        ..Document::new(SourceKind::Feed, tidied.format)
    };
    let mut room = FEED_GROWTH * tidied.text.len() + ITEMS * ITEM_BYTES;
    for item in feed.entries.into_iter().zip(tidied.items).filter_map(|(entry, notes)| item(entry, notes, &inherited)) {
        room = room.checked_sub(item.size()).ok_or(TOO_MUCH_GROWTH)?;
        document.items.push(item);
    }
    document.distinguish_items();
    Ok(document)
}

/// What an item takes from its feed.
struct Inherited<'a> {
    format: FeedType,
    url: &'a Url,
    notes: &'a Notes,
    author: Option<String>,
}

fn item(entry: model::Entry, notes: Notes, feed: &Inherited) -> Option<ParsedItem> {
    let declared_base = notes.base.as_ref().or(feed.notes.base.as_ref());
    let base = declared_base.unwrap_or(feed.url);
    let resolve = |link: &str| urls::resolve(base, link);
    let is_json = feed.format == FeedType::JSON;
    let is_enclosure = |link: &Link| link.rel.as_deref() == Some("enclosure") || is_json && link.media_type.is_some();
    let (attached, links): (Vec<_>, Vec<_>) = entry.links.into_iter().partition(is_enclosure);
    let url = page_link(&links, base).or_else(|| resolve(notes.permalink.as_ref()?));

    let attached = attached.into_iter().filter_map(|link| Some((resolve(&link.href)?, link.media_type, link.length)));
    let enclosed = entry.media.into_iter().flat_map(|media| media.content);
    let enclosed =
        enclosed.filter_map(|file| Some((file.url?, file.content_type.map(|kind| kind.to_string()), file.size)));
    let mut enclosures: Vec<_> = (attached.chain(enclosed).take(ENCLOSURES))
        .map(|(url, kind, bytes)| Enclosure {
            url: url.into(),
            media_type: kind.and_then(|kind| text::line(&kind, NAME_CHARS)),
            bytes: bytes.filter(|&bytes| bytes > 0),
            seconds: None,
        })
        .collect();
    if let Some(played) = enclosures.iter_mut().find(|file| !file.is_image()) {
        played.seconds = notes.seconds;
    }

    let media = notes
        .media_images
        .iter()
        .filter(|(width, _)| *width != 1)
        .filter_map(|(width, url)| Some((width, resolve(url)?)));
    let image = (media.rev().max_by_key(|(width, _)| **width).map(|(_, url)| url.into()))
        .or_else(|| Some(enclosures.iter().find(|file| file.is_image())?.url.clone()))
        .or_else(|| Some(resolve(notes.itunes_image.as_ref()?)?.into()));

    let mut categories = Vec::new();
    for name in entry.categories.iter().filter_map(|category| text::line(&category.term, NAME_CHARS)) {
        if categories.len() < CATEGORIES && !categories.contains(&name) {
            categories.push(name);
        }
    }

    let time = |moment: DateTime<Utc>| Time::from_secs(moment.timestamp());
    // feed-rs copies an RSS item's only date into both.
    let updated = entry.updated.filter(|_| feed.format != FeedType::RSS2 || entry.updated != entry.published);
    let summary = entry.summary.map(|text| text.content);
    let content = entry.content.and_then(|content| content.body);
    let html = (summary.is_some() || content.is_some()).then(|| {
        let base = notes.content_base.as_ref().or(declared_base).or(url.as_ref()).unwrap_or(feed.url).clone();
        Html { summary, content, base }
    });
    let fields = EntryFields {
        guid: text::line(&entry.id, URL_BYTES),
        title: title(entry.title, feed.url),
        author: names(&entry.authors).or_else(|| feed.author.clone()),
        language: notes.language.as_ref().or(feed.notes.language.as_ref()).cloned(),
        published: entry.published.map(time),
        updated: updated.map(time),
        image,
        categories,
        enclosures,
        ..EntryFields::default()
    };
    let says_something = fields.title.is_some() || url.is_some() || html.is_some() || !fields.enclosures.is_empty();
    says_something.then(|| ParsedItem::new(fields, url, html))
}

/// Tidying writes every title as HTML.
fn title(title: Option<model::Text>, base: &Url) -> Option<String> {
    let html = title?.content;
    text::line(&if html.contains(['<', '&']) { html::text_of(&html, base) } else { html }, TITLE_CHARS)
}

fn names(people: &[Person]) -> Option<String> {
    let mut names = Vec::new();
    for name in people.iter().filter_map(|person| person.name.as_deref()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    text::line(&names.join(", "), NAME_CHARS)
}

/// The link that a person would follow: an alternate, and a web page before any other type.
fn page_link(links: &[Link], base: &Url) -> Option<Url> {
    let alternates = links.iter().filter(|link| link.rel.as_deref().is_none_or(|rel| rel.ends_with("alternate")));
    let is_page = |link: &&Link| link.media_type.as_deref().is_none_or(|kind| kind.contains("html"));
    alternates.clone().filter(is_page).chain(alternates).find_map(|link| urls::resolve(base, &link.href))
}
