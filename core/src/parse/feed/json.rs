//! Tidies a JSON Feed, so that a field of the wrong type costs only that field.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::notes::{Notes, Tidied, author_name};
use crate::limits::{CATEGORIES, CONTENT_BYTES, ENCLOSURES, ITEMS};
use crate::parse::document::Repair;
use crate::parse::html;

/// Values stay unparsed until they are wanted, so that unknown fields cost no memory however they nest.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// How many places near the end of a broken document are tried as the end of its last whole item.
const CUTS: usize = 8;

pub fn tidy(text: &str) -> Result<Tidied, String> {
    let mut tidier = Tidier(Tidied::default());
    // A raw control character is an error inside a string, and a space does as well as one outside.
    let text = text.replace(|c| c < ' ', " ");
    let mut mended = String::new();
    let feed = match serde_json::Deserializer::from_str(&text).into_iter::<Object>().next() {
        Some(Ok(feed)) => feed,
        failed => {
            let mut cuts = text.rmatch_indices('}').take(CUTS).map(|(at, _)| format!("{}]}}", &text[..=at]));
            mended.extend(cuts.find(|cut| serde_json::from_str::<Object>(cut).is_ok()));
            tidier.0.repairs.insert(Repair::BrokenTail);
            let cause = failed.and_then(Result::err).map(|error| error.to_string()).unwrap_or_default();
            serde_json::from_str(&mended).map_err(|_| format!("it is broken JSON ({cause})"))?
        }
    };
    let version = tidier.text(&feed, "version").filter(|version| version.contains("jsonfeed.org"));
    let items = tidier.field::<Vec<&RawValue>>(&feed, "items").unwrap_or_default();
    if items.len() > ITEMS {
        return Err(format!("it has more than {ITEMS} items"));
    }
    let items = items.into_iter().filter_map(|item| serde_json::from_str(item.get()).ok());
    let items: Vec<Value> = items.filter_map(|item| tidier.item(&item)).collect();
    tidier.0.format = match version {
        Some(version) if version.ends_with("1.1") => "JSON Feed 1.1".into(),
        Some(_) => "JSON Feed 1".into(),
        None if items.is_empty() || !feed.contains_key("title") => return Err("it is JSON, but not a JSON Feed".into()),
        None => {
            tidier.0.repairs.insert(Repair::Version);
            "JSON Feed".into()
        }
    };
    tidier.0.feed.language = tidier.language(&feed);
    tidier.0.topic = tidier.text(&feed, "feed_url");
    tidier.0.hub = tidier.objects(&feed, "hubs").iter().find_map(|hub| tidier.websub_hub(hub));
    let mut tidy = tidier.copy(&feed, &["home_page_url", "icon", "favicon"]);
    tidy.insert("version".into(), "https://jsonfeed.org/version/1.1".into());
    tidy.entry("title").or_insert("".into());
    tidy.insert("items".into(), items.into());
    Ok(Tidied { text: Value::Object(tidy).to_string(), ..tidier.0 })
}

struct Tidier(Tidied);

impl Tidier {
    fn field<'a, T: serde::Deserialize<'a>>(&mut self, object: &Object<'a>, name: &str) -> Option<T> {
        serde_json::from_str(object.get(name)?.get()).unwrap_or_else(|_| {
            self.0.repairs.insert(Repair::FieldType);
            None
        })
    }

    /// A string, or a number as it is written.
    fn text(&mut self, object: &Object, name: &str) -> Option<String> {
        let raw = object.get(name)?.get();
        let is_number = raw.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        let mut text = if is_number { raw.to_owned() } else { self.field(object, name)? };
        text.truncate(text.floor_char_boundary(CONTENT_BYTES));
        Some(text).filter(|text| !text.trim().is_empty())
    }

    fn language(&mut self, object: &Object) -> Option<String> {
        crate::text::language(&self.text(object, "language")?)
    }

    /// A hub may speak another protocol, such as rssCloud.
    fn websub_hub(&mut self, hub: &Object) -> Option<String> {
        let kind = self.text(hub, "type")?;
        let is_websub = ["websub", "pubsubhubbub"].iter().any(|name| kind.trim().eq_ignore_ascii_case(name));
        self.text(hub, "url").filter(|_| is_websub)
    }

    /// The members of a list, or the one value that stands in its place.
    fn list<'a>(object: &Object<'a>, name: &str) -> Vec<&'a RawValue> {
        object.get(name).map(|&raw| serde_json::from_str(raw.get()).unwrap_or_else(|_| vec![raw])).unwrap_or_default()
    }

    fn objects<'a>(&self, object: &Object<'a>, name: &str) -> Vec<Object<'a>> {
        Self::list(object, name)
            .into_iter()
            .take(ENCLOSURES)
            .filter_map(|raw| serde_json::from_str(raw.get()).ok())
            .collect()
    }

    fn strings(object: &Object, name: &str) -> Vec<String> {
        Self::list(object, name)
            .into_iter()
            .take(CATEGORIES)
            .filter_map(|raw| serde_json::from_str(raw.get()).ok())
            .collect()
    }

    /// These text fields, with the title (as HTML) and the authors, which feeds and items both have.
    fn copy(&mut self, object: &Object, names: &[&str]) -> Map<String, Value> {
        let mut tidy: Map<_, _> =
            names.iter().filter_map(|&name| Some((name.into(), self.text(object, name)?.into()))).collect();
        tidy.extend(self.text(object, "title").map(|title| ("title".into(), html::from_plain(&title).into())));
        let mut authors = Vec::new();
        for name in ["authors", "author"] {
            authors.extend(self.objects(object, name).iter().filter_map(|author| self.text(author, "name")));
            authors.extend(Self::strings(object, name));
        }
        let authors = authors.iter().filter_map(|name| author_name(name)).map(|name| json!({"name": name}));
        tidy.insert("authors".into(), authors.collect());
        tidy
    }

    fn item(&mut self, item: &Object) -> Option<Value> {
        let mut tidy =
            self.copy(item, &["id", "url", "external_url", "content_html", "date_published", "date_modified"]);
        tidy.extend(self.text(item, "summary").map(|text| ("summary".into(), html::from_plain(&text).into())));
        if let Some(text) = self.text(item, "content_text") {
            tidy.entry("content_html").or_insert_with(|| html::from_plain(&text).into());
        }
        if !["url", "title", "content_html", "summary"].iter().any(|name| tidy.contains_key(*name)) {
            return None;
        }
        let number =
            |text: Option<String>| text?.parse::<f64>().ok().filter(|number| *number > 0.0).map(|number| number as u64);
        let mut notes = Notes { language: self.language(item), ..Notes::default() };
        notes
            .media_images
            .extend(self.text(item, "image").or_else(|| self.text(item, "banner_image")).map(|url| (0, url)));
        notes.permalink = self.text(item, "id").filter(|id| id.starts_with("http"));
        let mut attachments = Vec::new();
        for attachment in self.objects(item, "attachments") {
            let Some(url) = self.text(&attachment, "url") else { continue };
            let kind = self.text(&attachment, "mime_type").unwrap_or_default();
            let size = number(self.text(&attachment, "size_in_bytes"));
            notes.seconds = notes.seconds.or(number(self.text(&attachment, "duration_in_seconds")));
            attachments.push(json!({"url": url, "mime_type": kind, "size_in_bytes": size}));
        }
        tidy.insert("attachments".into(), attachments.into());
        tidy.insert("tags".into(), Self::strings(item, "tags").into());
        self.0.items.push(notes);
        Some(tidy.into())
    }
}
