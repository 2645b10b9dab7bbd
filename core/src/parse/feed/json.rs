//! Reading a JSON Feed into elements, so that a field of the wrong type costs only that field.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;
use url::Url;

use super::collector::Collector;
use super::element::{Element, Name, Scope};
use crate::config::Zone;
use crate::limits::{CATEGORIES, CONTENT_BYTES};
use crate::parse::document::{Document, Repair};

/// Values stay unparsed until they are wanted, so that unknown fields cost no memory however they nest.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// How many places near the end of a broken document are tried as the end of its last whole item.
const CUTS: usize = 8;
/// A field, the element that it stands for, and that element's attribute.
type Field = (&'static str, Name, Option<(&'static str, &'static str)>);
const PLAIN: Option<(&str, &str)> = Some(("type", "text"));
const FEED_FIELDS: [Field; 7] = [
    ("title", Name::Title, PLAIN),
    ("description", Name::Subtitle, PLAIN),
    ("language", Name::Language, None),
    ("home_page_url", Name::Link, None),
    ("feed_url", Name::Link, Some(("rel", "self"))),
    ("icon", Name::Image, None),
    ("favicon", Name::Icon, None),
];
const ITEM_FIELDS: [Field; 12] = [
    ("id", Name::Guid, None),
    ("title", Name::Title, PLAIN),
    ("url", Name::Link, None),
    ("external_url", Name::Link, Some(("rel", "related"))),
    ("summary", Name::Summary, PLAIN),
    ("content_html", Name::Encoded, None),
    ("content_text", Name::Content, PLAIN),
    ("date_published", Name::Published, None),
    ("date_modified", Name::Updated, None),
    ("language", Name::Language, None),
    ("image", Name::MediaThumbnail, None),
    ("banner_image", Name::MediaThumbnail, None),
];

pub fn read(text: &str, url: &Url, zone: Zone) -> Result<Document, String> {
    let mut reader = Reader::default();
    // A raw control character is an error inside a string, and a space does as well as one outside.
    let text = text.replace(|c| c < ' ', " ");
    let mut mended = String::new();
    let feed = match serde_json::Deserializer::from_str(&text).into_iter::<Object>().next() {
        Some(Ok(feed)) => feed,
        failed => {
            let mut cuts = text.rmatch_indices('}').take(CUTS).map(|(at, _)| format!("{}]}}", &text[..=at]));
            mended.extend(cuts.find(|cut| serde_json::from_str::<Object>(cut).is_ok()));
            reader.repairs.insert(Repair::BrokenTail);
            let cause = failed.and_then(Result::err).map(|error| error.to_string()).unwrap_or_default();
            serde_json::from_str(&mended).map_err(|_| format!("it is broken JSON ({cause})"))?
        }
    };
    let mut collector = Collector::new(text.len(), zone);
    let items = reader.field::<Vec<&RawValue>>(&feed, "items").unwrap_or_default();
    for item in items.into_iter().filter_map(|item| serde_json::from_str(item.get()).ok()) {
        collector.add(&reader.item(&item, url))?;
    }
    let format = match reader.text(&feed, "version").filter(|version| version.contains("jsonfeed.org")) {
        Some(version) if version.ends_with("1.1") => "JSON Feed 1.1",
        Some(_) => "JSON Feed 1",
        None if collector.is_empty() || !feed.contains_key("title") => {
            return Err("it is JSON, but not a JSON Feed".into());
        }
        None => {
            reader.repairs.insert(Repair::Version);
            "JSON Feed"
        }
    };
    let scope = reader.feed(&feed, url);
    collector.finish(&scope, url, format.into(), reader.repairs)
}

#[derive(Default)]
struct Reader {
    repairs: BTreeSet<Repair>,
}

impl Reader {
    fn feed(&mut self, feed: &Object, url: &Url) -> Scope<'static> {
        let mut scope = self.scope(feed, &FEED_FIELDS, url);
        for hub in self.members::<Object>(feed, "hubs") {
            // A hub may speak another protocol, such as rssCloud.
            let kind = self.text(&hub, "type").unwrap_or_default();
            if ["websub", "pubsubhubbub"].iter().any(|name| kind.trim().eq_ignore_ascii_case(name)) {
                scope
                    .elements
                    .extend(self.text(&hub, "url").map(|url| Element::new(Name::Link, url).with("rel", Some("hub"))));
            }
        }
        scope
    }

    fn item(&mut self, item: &Object, url: &Url) -> Scope<'static> {
        let mut scope = self.scope(item, &ITEM_FIELDS, url);
        // An item of a link blog may have no page of its own.
        if !item.contains_key("url") {
            scope.elements.extend(self.text(item, "external_url").map(|url| Element::new(Name::Link, url)));
        }
        for attachment in self.members::<Object>(item, "attachments") {
            let enclosure = Element::new(Name::Enclosure, String::new())
                .with("url", self.text(&attachment, "url"))
                .with("type", self.text(&attachment, "mime_type"))
                .with("length", self.text(&attachment, "size_in_bytes"))
                .with("duration", self.text(&attachment, "duration_in_seconds"));
            scope.elements.push(enclosure);
        }
        scope.elements.extend(self.members(item, "tags").into_iter().map(|tag| Element::new(Name::Category, tag)));
        scope
    }

    /// The elements of these fields, and the authors, which feeds and items both have.
    fn scope(&mut self, object: &Object, fields: &[Field], url: &Url) -> Scope<'static> {
        let mut scope = Scope::new(url.clone(), false);
        for &(field, name, attribute) in fields {
            let Some(text) = self.text(object, field) else { continue };
            let mut element = Element::new(name, text);
            element.attributes.extend(attribute.map(|(key, value)| (key, value.into())));
            scope.elements.push(element);
        }
        for field in ["authors", "author"] {
            for author in self.members::<Object>(object, field) {
                let name = self.text(&author, "name").unwrap_or_default();
                scope.elements.push(Element::new(Name::Author, name).with("href", self.text(&author, "url")));
            }
            scope.elements.extend(self.members(object, field).into_iter().map(|name| Element::new(Name::Author, name)));
        }
        scope
    }

    fn field<'a, T: serde::Deserialize<'a>>(&mut self, object: &Object<'a>, name: &str) -> Option<T> {
        serde_json::from_str(object.get(name)?.get()).unwrap_or_else(|_| {
            self.repairs.insert(Repair::FieldType);
            None
        })
    }

    /// A string, or a number as it is written.
    fn text(&mut self, object: &Object, name: &str) -> Option<String> {
        let raw = object.get(name)?.get();
        let is_number = raw.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        let mut text = if is_number { raw.to_owned() } else { self.field(object, name)? };
        if text.len() > CONTENT_BYTES {
            text.truncate(crate::parse::markup::cut(&text, CONTENT_BYTES).len());
            self.repairs.insert(Repair::Limit);
        }
        Some(text).filter(|text| !text.trim().is_empty())
    }

    /// Those members of a list that have the type. One value may stand in the list's place.
    fn members<'a, T: serde::Deserialize<'a>>(&mut self, object: &Object<'a>, name: &str) -> Vec<T> {
        let Some(&raw) = object.get(name) else { return Vec::new() };
        let members: Vec<&RawValue> = serde_json::from_str(raw.get()).unwrap_or_else(|_| vec![raw]);
        if members.len() > CATEGORIES {
            self.repairs.insert(Repair::Limit);
        }
        members.into_iter().take(CATEGORIES).filter_map(|raw| serde_json::from_str(raw.get()).ok()).collect()
    }
}
