//! The core of an item: its id, title, link, dates and categories.
//!
//! feed-rs parses the id, the title and the categories. It loses a whole feed to one stray `&`, so it is given each item
//! as a well-formed Atom entry. Dates are read here, since it knows few of their spellings, and links because they are
//! already resolved. Summaries and content do not pass through it either, since it cuts raw HTML at the first tag.

use std::panic::{AssertUnwindSafe, catch_unwind};

use feed_rs::model::Entry;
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
        let entry = parse(&Atom::of(scope).text)?;
        let title = entry.title.map(|title| title.content).unwrap_or_default();
        let title = if title.contains(['<', '&']) { html::text_of(&title, &scope.base) } else { title };
        let published = Date::of(scope, &[Name::OtherPublished, Name::Published], zone);
        let updated = Date::of(scope, &[Name::OtherUpdated, Name::Updated], zone);
        Ok(Self {
            guid: text::line(&entry.id, URL_BYTES),
            title: text::line(&title, TITLE_CHARS),
            links: alternates(scope),
            published: published.time,
            updated: updated.time,
            categories: entry.categories.iter().filter_map(|it| text::line(&it.term, NAME_CHARS)).collect(),
            has_unreadable_date: published.is_unreadable || updated.is_unreadable,
        })
    }
}

fn alternates(scope: &Scope) -> Vec<Alternate> {
    let alternate = |link: &Element| {
        let is_page = link.get("type").is_none() || link.type_mentions("html");
        Some(Alternate { url: scope.address_of(link)?, is_page })
    };
    let links = scope.all(&[Name::Link]).filter(|link| link.has_relation("alternate"));
    let mut links: Vec<Alternate> = links.filter_map(alternate).collect();
    links.sort_by_key(|link| !link.is_page);
    links
}

#[derive(Default)]
struct Date {
    time: Option<Time>,
    is_unreadable: bool,
}

impl Date {
    /// Of several dates that can be read, the last counts.
    fn of(scope: &Scope, names: &'static [Name], zone: Zone) -> Self {
        let mut date = Self::default();
        for text in scope.all(names).map(Element::text).filter(|text| !text.is_empty()) {
            match dates::parse(text, zone) {
                Some(time) => date.time = Some(time),
                None => date.is_unreadable = true,
            }
        }
        date
    }
}

fn parse(atom: &str) -> Result<Entry, String> {
    // A parser must not be used again after an error, and its made-up ids change with the headline.
    let parser = feed_rs::parser::Builder::new().sanitize_content(false).id_generator(|_, _, _| String::new()).build();
    let parsed = catch_unwind(AssertUnwindSafe(|| parser.parse(atom.as_bytes())));
    let mut feed = parsed.map_err(|_| "the feed parser gave up on it")?.map_err(|error| error.to_string())?;
    Ok(feed.entries.pop().unwrap_or_default())
}

/// A feed of one entry. Of several elements with one name feed-rs keeps the last, so the best are written last.
struct Atom {
    text: String,
}

impl Atom {
    fn of(scope: &Scope) -> Self {
        let mut atom = Self { text: String::with_capacity(512) };
        atom.text.push_str(r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry>"#);
        for guid in scope.all(&[Name::OtherGuid, Name::Guid]) {
            atom.write("id", guid.text());
        }
        let titles = scope.all(&[Name::MediaTitle]).take(1).chain(scope.all(&[Name::OtherTitle, Name::Title]));
        for title in titles.filter_map(Element::html) {
            atom.write("title", &title);
        }
        for category in scope.all(&[Name::Category]) {
            let term = category.get("label").or(category.get("term")).unwrap_or(category.text());
            atom.write_category(term);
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

    fn write_category(&mut self, term: &str) {
        self.text.push_str(r#"<category term=""#);
        escape_into(&mut self.text, term);
        self.text.push_str(r#""/>"#);
    }
}
