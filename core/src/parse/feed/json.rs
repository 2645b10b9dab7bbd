//! JSON Feed. feed-rs loses a whole feed to one odd field, so it gets only the fields that it can read.

use std::collections::BTreeMap;
use std::hash::Hash;

use serde_json::value::RawValue;
use url::Url;

use super::collector::{self, FeedOutline, Format};
use super::element::{Element, Field, Name, Scope};
use crate::limits::{CATEGORIES, ITEMS};
use crate::parse::document::{Document, Repair, Repairs};
use crate::parse::provenance::Provenance;
use crate::urls;

/// Values stay unparsed until they are wanted, so that unknown fields cost no memory however they nest.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// How many places near the end of a broken document are tried as the end of its last whole item.
const CUTS: usize = 8;

/// A member of an object, and the element that it stands for.
struct Member {
    key: &'static str,
    name: Name,
    relation: Option<&'static str>,
    /// What feed-rs reads from it.
    field: Option<Field>,
}

const fn for_library(key: &'static str, name: Name, field: Field) -> Member {
    Member { key, name, relation: None, field: Some(field) }
}

const fn ours(key: &'static str, name: Name) -> Member {
    Member { key, name, relation: None, field: None }
}

const FEED_MEMBERS: [Member; 7] = [
    for_library("title", Name::Title, Field::Title),
    for_library("description", Name::Subtitle, Field::Summary),
    ours("language", Name::Language),
    ours("home_page_url", Name::Link),
    Member { relation: Some("self"), ..ours("feed_url", Name::Link) },
    ours("icon", Name::Image),
    ours("favicon", Name::Icon),
];
const ITEM_MEMBERS: [Member; 12] = [
    for_library("id", Name::Guid, Field::Id),
    for_library("title", Name::Title, Field::Title),
    for_library("summary", Name::Summary, Field::Summary),
    for_library("content_html", Name::Encoded, Field::Content),
    for_library("content_text", Name::Content, Field::Content),
    for_library("date_published", Name::Published, Field::Published),
    for_library("date_modified", Name::Updated, Field::Updated),
    ours("url", Name::Link),
    Member { relation: Some("related"), ..ours("external_url", Name::Link) },
    ours("language", Name::Language),
    ours("image", Name::MediaThumbnail),
    ours("banner_image", Name::MediaThumbnail),
];

struct Json;

pub fn read(text: &str, from: Provenance) -> Result<Document, String> {
    let mut repairs = Repairs::new();
    // A raw control character is an error inside a string, and a space does as well as one outside.
    let text = text.replace(|c| c < ' ', " ");
    let mut mended = String::new();
    let feed = match serde_json::Deserializer::from_str(&text).into_iter::<Object>().next() {
        Some(Ok(feed)) => feed,
        failed => {
            let mut cuts = text.rmatch_indices('}').take(CUTS).map(|(at, _)| format!("{}]}}", &text[..=at]));
            mended.extend(cuts.find(|cut| serde_json::from_str::<Object>(cut).is_ok()));
            repairs.insert(Repair::BrokenTail);
            let cause = failed.and_then(Result::err).map(|error| error.to_string()).unwrap_or_default();
            serde_json::from_str(&mended).map_err(|_| format!("it is broken JSON ({cause})"))?
        }
    };
    let mut reader = Reader { repairs: &mut repairs };
    let items = reader.field::<Vec<&RawValue>>(&feed, "items").unwrap_or_default();
    let items = Vec::from_iter(items.into_iter().map(RawValue::get).filter(|item| item.starts_with('{')));
    if items.len() > ITEMS {
        return Err(format!("it has more than {ITEMS} items"));
    }
    let version = reader.text(&feed, "version").filter(|version| version.contains("jsonfeed.org"));
    let format = match &version {
        Some(version) if version.ends_with("1.1") => "JSON Feed 1.1",
        Some(_) => "JSON Feed 1",
        None => "JSON Feed",
    };
    let mut members = vec![r#""version":"https://jsonfeed.org/version/1.1""#.to_owned()];
    let head = reader.feed(&feed, &urls::as_base(from.url), &mut members);
    if head.all(&[Name::Title]).next().is_none() {
        members.push(r#""title":"""#.into());
    }
    if version.is_none() {
        repairs.insert(Repair::Version);
    }
    let opening = format!(r#"{{{},"items":["#, members.join(","));
    let outline = FeedOutline { format: format.into(), head, items, opening, closing: "]}", repairs };
    let document = collector::read(&Json, &outline, from)?;
    if version.is_none() && (document.items.is_empty() || !feed.contains_key("title")) {
        return Err("it is JSON, but not a JSON Feed".into());
    }
    Ok(document)
}

impl Format for Json {
    fn read_item(
        &self,
        written: &str,
        head: &Scope,
        copy: &mut String,
        repairs: &mut Repairs,
    ) -> Result<Scope, String> {
        let mut members = Vec::new();
        let item =
            Reader { repairs }.item(&serde_json::from_str(written).unwrap_or_default(), &head.base, &mut members);
        copy.extend([if copy.ends_with('[') { "{" } else { ",{" }, &members.join(","), "}"]);
        Ok(item)
    }

    fn surroundings(&self) -> Option<impl Hash> {
        Some(())
    }
}

/// Each method that takes a `copy` adds to it the members that feed-rs is to read.
struct Reader<'r> {
    repairs: &'r mut Repairs,
}

impl Reader<'_> {
    fn feed(&mut self, feed: &Object, url: &Url, copy: &mut Vec<String>) -> Scope {
        let mut scope = self.scope(feed, &FEED_MEMBERS, url, copy);
        for hub in self.list::<Object>(feed, "hubs") {
            // A hub may speak another protocol, such as rssCloud.
            let kind = self.text(&hub, "type").unwrap_or_default();
            if ["websub", "pubsubhubbub"].iter().any(|name| kind.trim().eq_ignore_ascii_case(name)) {
                let link = self.text(&hub, "url").map(|url| Element::new(Name::Link, url).with("rel", Some("hub")));
                scope.elements.extend(link);
            }
        }
        scope
    }

    fn item(&mut self, item: &Object, url: &Url, copy: &mut Vec<String>) -> Scope {
        let mut scope = self.scope(item, &ITEM_MEMBERS, url, copy);
        // An item of a link blog may have no page of its own.
        if self.text(item, "url").is_none() {
            scope.elements.extend(self.text(item, "external_url").map(|url| Element::new(Name::Link, url)));
        }
        for attachment in self.list::<Object>(item, "attachments") {
            let enclosure = Element::new(Name::Enclosure, String::new())
                .with("url", self.text(&attachment, "url"))
                .with("type", self.text(&attachment, "mime_type"))
                .with("length", self.text(&attachment, "size_in_bytes"))
                .with("duration", self.text(&attachment, "duration_in_seconds"));
            scope.elements.push(enclosure);
        }
        let tags = self.list::<&RawValue>(item, "tags").into_iter().map(RawValue::get);
        let tags = Vec::from_iter(tags.filter(|tag| serde_json::from_str::<String>(tag).is_ok()));
        scope.elements.extend(tags.iter().map(|_| left_to_library(Name::Category, Field::Category)));
        copy.push(format!(r#""tags":[{}]"#, tags.join(",")));
        scope
    }

    /// The elements of these members, and the authors, which feeds and items both have.
    fn scope(&mut self, object: &Object, members: &[Member], url: &Url, copy: &mut Vec<String>) -> Scope {
        let mut scope = Scope::new(url.clone(), false);
        for Member { key, name, relation, field } in members {
            let Some(text) = self.text(object, key) else { continue };
            let element = match *field {
                None => Element::new(*name, text).with("rel", *relation),
                // feed-rs would take the text beside the HTML for a summary.
                Some(field) if scope.elements.iter().any(|element| element.left_to_library == Some(field)) => continue,
                Some(field) => {
                    let written = object[*key].get();
                    let quote = if is_number(written) { "\"" } else { "" };
                    copy.push(format!(r#""{key}":{quote}{written}{quote}"#));
                    left_to_library(*name, field).with("type", Some("text"))
                }
            };
            scope.elements.push(element);
        }
        for key in ["authors", "author"] {
            for author in self.list::<Object>(object, key) {
                let name = self.text(&author, "name").unwrap_or_default();
                scope.elements.push(Element::new(Name::Author, name).with("href", self.text(&author, "url")));
            }
            scope.elements.extend(self.list(object, key).into_iter().map(|name| Element::new(Name::Author, name)));
        }
        scope
    }

    fn field<'a, T: serde::Deserialize<'a>>(&mut self, object: &Object<'a>, key: &str) -> Option<T> {
        serde_json::from_str(object.get(key)?.get()).unwrap_or_else(|_| {
            self.repairs.insert(Repair::FieldType);
            None
        })
    }

    /// A string that is not blank, or a number as it is written.
    fn text(&mut self, object: &Object, key: &str) -> Option<String> {
        let written = object.get(key)?.get();
        let text: String = if is_number(written) { written.to_owned() } else { self.field(object, key)? };
        Some(text).filter(|text| !text.trim().is_empty())
    }

    /// Those values of a list that have the type. One value may stand in the list's place.
    fn list<'a, T: serde::Deserialize<'a>>(&mut self, object: &Object<'a>, key: &str) -> Vec<T> {
        let Some(&written) = object.get(key) else { return Vec::new() };
        let values: Vec<&RawValue> = serde_json::from_str(written.get()).unwrap_or_else(|_| vec![written]);
        if values.len() > CATEGORIES {
            self.repairs.insert(Repair::Limit);
        }
        values.into_iter().take(CATEGORIES).filter_map(|value| serde_json::from_str(value.get()).ok()).collect()
    }
}

fn left_to_library(name: Name, field: Field) -> Element {
    Element { left_to_library: Some(field), ..Element::new(name, String::new()) }
}

fn is_number(written: &str) -> bool {
    written.starts_with(|c: char| c.is_ascii_digit() || c == '-')
}
