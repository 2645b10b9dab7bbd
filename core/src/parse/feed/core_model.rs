//! The core of an item, which feed-rs parses: its id, title, link, dates and categories.
//!
//! feed-rs loses a whole feed to one stray `&`, so it is given each item as a well-formed Atom entry. Summaries and
//! content do not pass through it, since it cuts raw HTML at the first tag.

use std::panic::{AssertUnwindSafe, catch_unwind};

use chrono::{DateTime, Utc};
use feed_rs::model::{Entry, Link};
use url::Url;

use super::element::{Element, Name, Scope};
use crate::config::Zone;
use crate::limits::{NAME_CHARS, TITLE_CHARS, URL_BYTES};
use crate::parse::markup::escape_into;
use crate::parse::{dates, html};
use crate::text;
use crate::time::Time;

pub struct Core {
    pub guid: Option<String>,
    pub title: Option<String>,
    /// The alternate links that are web addresses, with those to web pages first.
    pub links: Vec<Alternate>,
    pub published: Option<Time>,
    pub updated: Option<Time>,
    pub categories: Vec<String>,
    pub has_unreadable_date: bool,
}

pub struct Alternate {
    pub url: Url,
    pub is_page: bool,
}

impl Core {
    pub fn of(scope: &Scope, zone: Zone) -> Result<Self, String> {
        let atom = Atom::of(scope, zone);
        let entry = parse(&atom.text)?;
        let time = |moment: DateTime<Utc>| Time::from_secs(moment.timestamp());
        let title = entry.title.map(|title| title.content).unwrap_or_default();
        let title = if title.contains(['<', '&']) { html::text_of(&title, &scope.base) } else { title };
        let mut links: Vec<Alternate> = entry.links.iter().filter_map(Alternate::of).collect();
        links.sort_by_key(|link| !link.is_page);
        Ok(Self {
            guid: text::line(&entry.id, URL_BYTES),
            title: text::line(&title, TITLE_CHARS),
            links,
            published: entry.published.map(time),
            updated: entry.updated.map(time),
            categories: entry.categories.iter().filter_map(|it| text::line(&it.term, NAME_CHARS)).collect(),
            has_unreadable_date: atom.has_unreadable_date,
        })
    }
}

impl Alternate {
    fn of(link: &Link) -> Option<Self> {
        Some(Self {
            url: link.href.parse().ok()?,
            is_page: link.media_type.as_ref().is_none_or(|it| it.contains("html")),
        })
    }
}

fn parse(atom: &str) -> Result<Entry, String> {
    // A parser must not be used again after an error, and its made-up ids change with the headline.
    let parser = feed_rs::parser::Builder::new()
        .sanitize_content(false)
        .id_generator(|_, _, _| String::new())
        .timestamp_parser(|text| DateTime::from_timestamp(text.parse().ok()?, 0))
        .build();
    let parsed = catch_unwind(AssertUnwindSafe(|| parser.parse(atom.as_bytes())));
    let mut feed = parsed.map_err(|_| "the feed parser gave up on it")?.map_err(|error| error.to_string())?;
    Ok(feed.entries.pop().unwrap_or_default())
}

/// A feed of one entry. Of several elements with one name feed-rs keeps the last, so the best are written last.
struct Atom {
    text: String,
    has_unreadable_date: bool,
}

impl Atom {
    fn of(scope: &Scope, zone: Zone) -> Self {
        let mut atom = Self { text: String::with_capacity(1024), has_unreadable_date: false };
        atom.text.push_str(r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry>"#);
        for guid in scope.all(&[Name::OtherGuid, Name::Guid]) {
            atom.write("id", guid.text());
        }
        let titles = scope.all(&[Name::MediaTitle]).take(1).chain(scope.all(&[Name::OtherTitle, Name::Title]));
        for title in titles.filter_map(Element::html) {
            atom.write("title", &title);
        }
        for link in scope.all(&[Name::Link]).filter(|link| link.has_relation("alternate")) {
            let Some(url) = scope.address_of(link) else { continue };
            atom.write_empty("link", &[("href", Some(url.as_str())), ("type", link.get("type"))]);
        }
        for date in scope.all(&[Name::OtherPublished, Name::Published]) {
            atom.write_date("published", date.text(), zone);
        }
        for date in scope.all(&[Name::OtherUpdated, Name::Updated]) {
            atom.write_date("updated", date.text(), zone);
        }
        for category in scope.all(&[Name::Category]) {
            let term = category.get("label").or(category.get("term")).unwrap_or(category.text());
            atom.write_empty("category", &[("term", Some(term))]);
        }
        atom.text.push_str("</entry></feed>");
        atom
    }

    fn write(&mut self, name: &str, text: &str) {
        if !text.is_empty() {
            let text = if text.contains("]]>") { &text.replace("]]>", "]]]]><![CDATA[>") } else { text };
            self.text.extend(["<", name, "><![CDATA[", text, "]]></", name, ">"]);
        }
    }

    /// feed-rs knows few spellings of dates, so it gets them as seconds.
    fn write_date(&mut self, name: &str, text: &str, zone: Zone) {
        match dates::parse(text, zone) {
            Some(date) => self.write(name, &date.secs().to_string()),
            None => self.has_unreadable_date |= !text.is_empty(),
        }
    }

    fn write_empty(&mut self, name: &str, attributes: &[(&str, Option<&str>)]) {
        self.text.extend(["<", name]);
        for (key, value) in attributes.iter().filter_map(|(key, value)| Some((*key, (*value)?))) {
            self.text.extend([" ", key, "=\""]);
            escape_into(&mut self.text, value);
            self.text.push('"');
        }
        self.text.push_str("/>");
    }
}
