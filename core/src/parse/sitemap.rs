//! Sitemaps and their indexes, in XML or as plain text.

use std::collections::HashSet;

use url::Url;

use super::dates;
use super::document::{Document, NEWS_SITEMAP, Repair, TEXT_SITEMAP};
use super::item::ParsedItem;
use super::markup::{Tag, Token, Tokens, local, unescape};
use crate::config::Zone;
use crate::limits::{CATEGORIES, NAME_CHARS, SITEMAP_URLS, TITLE_CHARS, URL_BYTES};
use crate::model::entry::EntryFields;
use crate::model::records::SourceKind;
use crate::{text, urls};

/// The elements that hold others. Any of them ends a field that is not closed.
const CONTAINERS: [&str; 8] = ["urlset", "sitemapindex", "url", "sitemap", "image", "video", "news", "publication"];
const FIELDS: [&str; 9] =
    ["loc", "lastmod", "changefreq", "priority", "title", "publication_date", "keywords", "name", "language"];

pub fn is_root(name: &str) -> bool {
    name.eq_ignore_ascii_case("urlset") || name.eq_ignore_ascii_case("sitemapindex")
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
}

/// Whether text is a sitemap with one URL a line.
pub fn is_text(text: &str) -> bool {
    let is_url = |line: &&str| urls::has_web_scheme(line) && !line.contains(char::is_whitespace);
    2 * lines(text).filter(is_url).count() > lines(text).count()
}

pub fn read_text(text: &str, url: &Url) -> Result<Document, String> {
    let mut rows = Rows::new(TEXT_SITEMAP, url);
    for line in lines(text) {
        let link = if urls::has_web_scheme(line) { urls::resolve(url, line) } else { None };
        rows.add(Row { link, ..Row::default() })?;
    }
    rows.finish()
}

/// Reads the document whose root element begins at `root`.
pub fn read_xml(text: &str, root: usize, url: &Url, zone: Zone) -> Result<Document, String> {
    let mut tokens = Tokens::new(&text[root..]);
    let Some(Token::Open(root)) = tokens.next() else { return Err("it has no root element".into()) };
    let mut reader = XmlReader {
        tokens,
        root,
        prefix: prefix_of(root.name),
        zone,
        rows: Rows::new("sitemap", url),
        row: None,
        section: None,
    };
    if !root.is_empty && !reader.read_rows()? {
        if reader.rows.len() == 0 {
            return Err("it breaks off before its first whole URL".into());
        }
        reader.rows.document.repairs.insert(Repair::BrokenTail);
    }
    reader.rows.finish()
}

/// A `<url>`, or a `<sitemap>` of an index.
#[derive(Default)]
struct Row {
    is_child: bool,
    link: Option<Url>,
    fields: EntryFields,
}

struct Rows<'a> {
    document: Document,
    url: &'a Url,
    /// The rows that have no address cost their time too.
    useless: usize,
}

impl<'a> Rows<'a> {
    fn new(format: &str, url: &'a Url) -> Self {
        Self { document: Document::new(SourceKind::Sitemap, format), url, useless: 0 }
    }

    fn len(&self) -> usize {
        self.document.items.len() + self.document.children.len()
    }

    fn add(&mut self, row: Row) -> Result<(), String> {
        match row.link {
            None => {
                self.document.repairs.insert(Repair::NoLocation);
                self.useless += 1;
            }
            Some(link) if row.is_child => {
                self.document.format = "sitemap index".into();
                self.document.children.push((urls::bare(link), row.fields.updated));
            }
            Some(link) => self.document.items.push(ParsedItem::of_sitemap(row.fields, link)),
        }
        if self.len().max(self.useless) > SITEMAP_URLS {
            Err(format!("it lists more than {SITEMAP_URLS} URLs"))
        } else {
            Ok(())
        }
    }

    fn finish(mut self) -> Result<Document, String> {
        if self.len() == 0 && self.document.repairs.contains(&Repair::NoLocation) {
            return Err("it is a sitemap in which no row has a <loc> with a web address".into());
        }
        let mut seen = HashSet::new();
        self.document.items.retain(|item| seen.insert(item.keys.link));
        self.document.site_url = Some(urls::on_origin(self.url, "/"));
        Ok(self.document)
    }
}

struct XmlReader<'a> {
    tokens: Tokens<'a>,
    root: Tag<'a>,
    /// That of the rows.
    prefix: Option<&'a str>,
    zone: Zone,
    rows: Rows<'a>,
    row: Option<Row>,
    /// The extension of the row that is being read: `image`, `video` or `news`.
    section: Option<&'static str>,
}

fn one_of(names: &[&'static str], name: &str) -> Option<&'static str> {
    names.iter().copied().find(|known| known.eq_ignore_ascii_case(local(name)))
}

fn prefix_of(name: &str) -> Option<&str> {
    Some(name.split_once(':')?.0)
}

impl<'a> XmlReader<'a> {
    /// Returns whether the root was closed after the last row.
    fn read_rows(&mut self) -> Result<bool, String> {
        let mut rows_at_close = None;
        while let Some(token) = self.tokens.next() {
            match token {
                Token::Open(tag) => self.open(&tag)?,
                Token::Close(name) => match one_of(&CONTAINERS, name) {
                    Some("urlset" | "sitemapindex") => {
                        self.end_unclosed_row()?;
                        if rows_at_close.replace(self.rows.len()).is_some_and(|rows| rows < self.rows.len()) {
                            self.rows.document.repairs.insert(Repair::SecondRoot);
                        }
                    }
                    Some("url" | "sitemap") if self.is_core(name) => self.end_row()?,
                    closed if closed == self.section => self.section = None,
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(self.row.is_none() && rows_at_close == Some(self.rows.len()))
    }

    /// Whether an element belongs to the sitemap protocol itself, by its prefix.
    fn is_core(&self, name: &str) -> bool {
        name.split_once(':').is_none_or(|(prefix, _)| self.prefix == Some(prefix))
    }

    fn open(&mut self, tag: &Tag<'a>) -> Result<(), String> {
        if tag.is_empty {
            return Ok(());
        }
        if self.row.is_none() && one_of(&["url", "sitemap"], tag.name).is_some() {
            self.prefix = prefix_of(tag.name).or(self.prefix);
        }
        match one_of(&CONTAINERS, tag.name) {
            Some(name @ ("url" | "sitemap")) if self.is_core(tag.name) => {
                self.begin_row(name == "sitemap")?;
                self.take_bare_location();
            }
            section @ Some("image" | "video" | "news") => self.section = section,
            _ => {}
        }
        if self.section == Some("news") {
            self.rows.document.format = NEWS_SITEMAP.into();
        }
        let Some(field) = one_of(&FIELDS, tag.name) else { return Ok(()) };
        let is_own = self.is_core(tag.name) && (self.section.is_none() || field == "lastmod");
        let has_link = self.row.as_ref().map(|row| row.link.is_some());
        // A second location in a row, or one outside any, begins a row whose start is missing.
        if field == "loc" && is_own && has_link != Some(false) {
            self.begin_row(local(self.root.name).eq_ignore_ascii_case("sitemapindex"))?;
        }
        let value = self.field_text(tag);
        self.set_field(if is_own { None } else { self.section.or(Some("other")) }, field, unescape(&value).trim());
        Ok(())
    }

    fn begin_row(&mut self, is_child: bool) -> Result<(), String> {
        self.end_unclosed_row()?;
        self.row = Some(Row { is_child, ..Row::default() });
        Ok(())
    }

    fn end_unclosed_row(&mut self) -> Result<(), String> {
        if self.row.is_some() {
            self.rows.document.repairs.insert(Repair::Unclosed);
        }
        self.end_row()
    }

    fn end_row(&mut self) -> Result<(), String> {
        self.section = None;
        self.row.take().map_or(Ok(()), |row| self.rows.add(row))
    }

    /// Some generators write a row's address without a `<loc>` around it.
    fn take_bare_location(&mut self) {
        let before = self.tokens.clone();
        match (self.tokens.next(), &mut self.row) {
            (Some(Token::Text(text) | Token::CData(text)), Some(row)) if urls::has_web_scheme(text.trim()) => {
                row.link = urls::resolve(self.rows.url, &unescape(text));
                self.rows.document.repairs.insert(Repair::BareLocation);
            }
            (Some(Token::Open(_) | Token::Close(_)), _) => self.tokens = before,
            _ => {}
        }
    }

    /// Reads to the end of a field. HTML inside it is passed over, and its text is kept.
    fn field_text(&mut self, field: &Tag) -> String {
        let mut value = String::new();
        loop {
            let before = self.tokens.clone();
            let name = match self.tokens.next() {
                None => return value,
                Some(Token::Close(name)) if name.eq_ignore_ascii_case(field.name) => return value,
                Some(Token::Text(text) | Token::CData(text)) if value.len() <= 2 * URL_BYTES => {
                    value.push_str(&text[..text.floor_char_boundary(4 * URL_BYTES)]);
                    continue;
                }
                Some(Token::Close(name) | Token::Open(Tag { name, .. })) => name,
                Some(_) => continue,
            };
            if one_of(&CONTAINERS, name).or(one_of(&FIELDS, name)).is_some() {
                self.rows.document.repairs.insert(Repair::Unclosed);
                self.tokens = before;
                return value;
            }
        }
    }

    fn set_field(&mut self, section: Option<&str>, name: &str, value: &str) {
        let Some(Row { link, fields, .. }) = &mut self.row else { return };
        let Rows { document, url, .. } = &mut self.rows;
        let mut date = || {
            let date = dates::parse(value, self.zone);
            if date.is_none() && !value.is_empty() {
                document.repairs.insert(Repair::Date);
            }
            date
        };
        match (section, name) {
            (None, "loc") => *link = urls::resolve(url, value),
            (None, "lastmod") => fields.updated = date(),
            (Some("image"), "loc") if fields.image.is_none() => {
                fields.image = urls::resolve(url, value).map(Into::into)
            }
            (Some("news"), "title") => fields.title = text::line(&unescape(value), TITLE_CHARS),
            (Some("news"), "publication_date") => fields.published = date(),
            (Some("news"), "keywords") => {
                let words = value.split(',').filter_map(|word| text::line(word, NAME_CHARS));
                fields.categories = words.take(CATEGORIES).collect();
            }
            (Some("news"), "language") => {
                fields.language = text::language(value);
                document.language = document.language.take().or(fields.language.clone());
            }
            (Some("news"), "name") if document.title.is_none() => document.title = text::line(value, TITLE_CHARS),
            _ => {}
        }
    }
}
