//! Sitemaps and their indexes, read as a stream.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use quick_xml::Reader;
use quick_xml::events::Event;
use url::Url;

use super::dates;
use super::document::{Document, NEWS_SITEMAP, ParsedItem, Repair};
use super::markup::unescape;
use crate::config::{Size, Zone};
use crate::limits::{CATEGORIES, NAME_CHARS, NESTING, SITEMAP_BYTES, SITEMAP_URLS, TITLE_CHARS, URL_BYTES};
use crate::model::entry::EntryFields;
use crate::model::records::SourceKind;
use crate::{text, urls};

pub fn read(body: impl Read, encoding: &'static Encoding, url: &Url, zone: Zone) -> Result<Document, String> {
    let mut body = body.take(SITEMAP_BYTES as u64 + 1);
    let text =
        DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).strip_bom(true).build(&mut body);
    let mut document = Document::new(SourceKind::Sitemap, "sitemap");
    let is_whole = Walk { document: &mut document, url, zone, entry: EntryFields::default(), link: None }
        .run(BufReader::new(text))?;
    if body.limit() == 0 {
        return Err(format!("it is larger than the limit of {}", Size(SITEMAP_BYTES as u64)));
    }
    if !is_whole {
        if document.items.is_empty() && document.children.is_empty() {
            return Err("it breaks off before its first whole URL".into());
        }
        document.repairs.insert(Repair::BrokenTail);
    }
    let mut seen = std::collections::HashSet::new();
    document.items.retain(|item| seen.insert(item.keys.link));
    document.site_url = Some(urls::on_origin(url, "/"));
    Ok(document)
}

struct Walk<'a> {
    document: &'a mut Document,
    url: &'a Url,
    zone: Zone,
    entry: EntryFields,
    link: Option<Url>,
}

impl Walk<'_> {
    /// Whether the root was closed.
    fn run(mut self, text: impl BufRead) -> Result<bool, String> {
        let mut reader = Reader::from_reader(text);
        let config = reader.config_mut();
        config.allow_dangling_amp = true;
        config.allow_unmatched_ends = true;
        config.check_end_names = false;
        let mut buffer = Vec::new();
        let mut path = Vec::<String>::new();
        let mut text = String::new();
        loop {
            buffer.clear();
            match reader.read_event_into(&mut buffer) {
                Ok(Event::Start(tag)) => {
                    let name = tag.local_name().as_ref().to_ascii_lowercase();
                    if path.len() > NESTING {
                        return Err(format!("it is nested more than {NESTING} deep"));
                    } else if !path.is_empty() || is_root(&name) {
                        path.push(name);
                    }
                }
                Ok(Event::Empty(tag)) if path.is_empty() && is_root(tag.local_name().as_ref()) => return Ok(true),
                Ok(Event::End(tag)) => {
                    let Some(at) = path.iter().rposition(|open| open.eq_ignore_ascii_case(tag.local_name().as_ref()))
                    else {
                        continue;
                    };
                    if at == 0 {
                        return Ok(true);
                    }
                    // HTML inside a title is part of that title.
                    if !path[..at].iter().any(|open| open == "title") {
                        self.close(&path[at - 1], &path[at], unescape(&text).trim());
                        text.clear();
                    }
                    path.truncate(at);
                }
                Ok(Event::Text(part)) if text.len() <= 2 * URL_BYTES && path.len() > 2 => text.push_str(&part),
                Ok(Event::CData(part)) if text.len() <= 2 * URL_BYTES && path.len() > 2 => text.push_str(&part),
                Ok(Event::GeneralRef(name)) if text.len() <= 2 * URL_BYTES => text.extend(["&", name.as_ref(), ";"]),
                Ok(Event::Eof) | Err(_) => return Ok(false),
                Ok(_) => {}
            }
            if self.document.items.len() + self.document.children.len() > SITEMAP_URLS {
                return Err(format!("it lists more than {SITEMAP_URLS} URLs"));
            }
        }
    }

    fn close(&mut self, parent: &str, name: &str, text: &str) {
        let entry = &mut self.entry;
        match (parent, name) {
            ("url" | "sitemap", "loc") => self.link = urls::resolve(self.url, text),
            ("url" | "sitemap", "lastmod") => entry.updated = dates::parse(text, self.zone),
            ("image", "loc") if entry.image.is_none() => entry.image = urls::resolve(self.url, text).map(String::from),
            ("news", "title") => entry.title = text::line(&unescape(text), TITLE_CHARS),
            ("news", "publication_date") => entry.published = dates::parse(text, self.zone),
            ("news", "keywords") => {
                entry.categories =
                    text.split(',').filter_map(|word| text::line(word, NAME_CHARS)).take(CATEGORIES).collect();
            }
            ("publication", "language") => entry.language = text::line(text, 35),
            ("publication", "name") if self.document.title.is_none() => {
                self.document.title = text::line(text, TITLE_CHARS)
            }
            ("url", "news") => self.document.format = NEWS_SITEMAP.into(),
            (_, "url" | "sitemap") if is_root(parent) => match (std::mem::take(entry), self.link.take()) {
                (entry, Some(link)) if name == "url" => {
                    let mut item = ParsedItem::new(entry, Some(link), None);
                    // In a sitemap, only the URL says which page is meant.
                    item.keys.title_and_date = 0;
                    self.document.items.push(item);
                }
                (entry, Some(link)) => {
                    self.document.format = "sitemap index".into();
                    self.document.children.push((urls::bare(link), entry.updated));
                }
                _ => {}
            },
            _ => {}
        }
    }
}

pub fn is_root(name: &str) -> bool {
    name.eq_ignore_ascii_case("urlset") || name.eq_ignore_ascii_case("sitemapindex")
}
