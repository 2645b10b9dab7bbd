//! Tidies any RSS into well-formed RSS 2.0, and any Atom into well-formed Atom 1.0, in one pass.
//!
//! Only the elements that become part of an entry are written out, each in a form that feed-rs is known to read.

use std::borrow::Cow;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use super::elements::Elements;
use super::notes::{Notes, TOO_MUCH_GROWTH, Tidied, author_name};
use crate::config::Zone;
use crate::limits::{CATEGORIES, ENTITY_EXPANSION_BYTES, FEED_GROWTH, ITEMS, TOMBSTONES, URL_BYTES};
use crate::parse::document::Repair;
use crate::parse::markup::{Tag, Token, Tokens, escape_into, local, unescape};
use crate::parse::{dates, html};
use crate::sources::tombstone::Tombstone;
use crate::time::{DAY, HOUR, MINUTE};
use crate::{text, urls};

const RSS_START: &str = r#"<rss version="2.0" xmlns:c="http://purl.org/rss/1.0/modules/content/" xmlns:i="http://www.itunes.com/dtds/podcast-1.0.dtd"><channel>"#;
const ATOM_START: &str = r#"<feed xmlns="http://www.w3.org/2005/Atom">"#;
/// Elements of one item past this many are passed over.
const FIELDS: usize = 8 * CATEGORIES;

/// The feed, or one item, as it is written.
#[derive(Default)]
struct Scope {
    /// Elements that stand in for a missing one. They are written first, since feed-rs keeps the last of a name.
    stand_ins: String,
    fields: String,
    count: usize,
    notes: Notes,
}

struct Tidier<'a> {
    elements: Elements<'a>,
    url: &'a Url,
    zone: Zone,
    is_atom: bool,
    tidied: Tidied,
    feed: Scope,
    item: Option<Scope>,
    in_image: bool,
    update_period: (Duration, u32),
}

/// Tidies the document whose root element begins at `root`.
pub fn tidy(text: &str, root: usize, url: &Url, zone: Zone) -> Result<Tidied, String> {
    let mut tidier = Tidier {
        elements: Elements::new(text),
        url,
        zone,
        is_atom: false,
        tidied: Tidied::default(),
        feed: Scope::default(),
        item: None,
        in_image: false,
        update_period: (Duration::ZERO, 1),
    };
    while tidier.elements.tokens.at < root {
        match tidier.elements.tokens.next() {
            Some(Token::Other(declaration)) => tidier.elements.declare_entity(declaration),
            Some(Token::Text(text)) if text.trim().is_empty() || text.starts_with("<!") || text.contains("]>") => {}
            _ => {
                tidier.elements.repairs.insert(Repair::Noise);
            }
        }
    }
    tidier.run()
}

impl<'a> Tidier<'a> {
    fn run(mut self) -> Result<Tidied, String> {
        let Some(Token::Open(root)) = self.elements.tokens.next() else { return Err("it has no root element".into()) };
        self.root(&root);
        let mut closed = root.is_empty;
        while let Some(token) = self.elements.tokens.next().filter(|_| !closed) {
            match token {
                Token::Open(tag) => self.open(&tag),
                Token::Close(name) => match local(name).to_ascii_lowercase().as_str() {
                    "item" | "entry" => self.end_item(),
                    "image" => self.in_image = false,
                    _ => closed = name.eq_ignore_ascii_case(root.name),
                },
                _ => {}
            }
            if self.tidied.text.len() > FEED_GROWTH * self.elements.tokens.at + 2 * ENTITY_EXPANSION_BYTES {
                return Err(TOO_MUCH_GROWTH.into());
            }
            if self.tidied.items.len() > ITEMS {
                return Err(format!("it has more than {ITEMS} items"));
            }
        }
        if closed {
            self.end_item();
        } else if self.tidied.items.is_empty() {
            return Err("it breaks off before its first whole item".into());
        } else {
            self.elements.repairs.insert(Repair::BrokenTail);
        }
        let Self { mut tidied, feed, update_period: (period, times), .. } = self;
        tidied.text.extend([
            feed.stand_ins.as_str(),
            &feed.fields,
            if self.is_atom { "</feed>" } else { "</channel></rss>" },
        ]);
        tidied.hints.wait = tidied.hints.wait.max(period / times);
        Ok(Tidied { feed: feed.notes, repairs: self.elements.repairs, ..tidied })
    }

    fn root(&mut self, root: &Tag<'a>) {
        let version = root.get("version").unwrap_or_default();
        let namespace = root.get("xmlns").unwrap_or_default();
        let (_, name) = self.elements.name(root);
        self.is_atom = name == "feed" || name == "entry";
        self.tidied.format = match (&*name, &*version) {
            ("feed", "0.3") => "Atom 0.3".into(),
            ("feed" | "entry", _) => "Atom 1.0".into(),
            ("rdf", _) if namespace.contains("netscape") => "RSS 0.90".into(),
            ("rdf", _) => "RSS 1.0".into(),
            (_, "0.91" | "0.92" | "0.93" | "0.94" | "2.0") => format!("RSS {version}"),
            _ => {
                self.elements.repairs.insert(Repair::Version);
                "RSS".into()
            }
        };
        self.tidied.text.reserve(self.elements.tokens.left() + 1024);
        self.tidied.text.push_str(if self.is_atom { ATOM_START } else { RSS_START });
        self.inherit(root);
        self.item = (name == "entry").then(Scope::default);
    }

    fn scope(&mut self) -> &mut Scope {
        self.item.as_mut().unwrap_or(&mut self.feed)
    }

    fn base(&self) -> &Url {
        let own = self.item.as_ref().and_then(|item| item.notes.base.as_ref());
        own.or(self.feed.notes.base.as_ref()).unwrap_or(self.url)
    }

    fn base_of(&self, tag: &Tag) -> Option<Url> {
        urls::resolve(self.base(), &tag.get("xml:base")?).as_ref().map(urls::as_base)
    }

    fn inherit(&mut self, tag: &Tag) {
        let base = self.base_of(tag);
        let language = tag.get("xml:lang").and_then(|tag| text::language(&tag));
        let notes = &mut self.scope().notes;
        notes.base = base.or(notes.base.take());
        notes.language = language.or(notes.language.take());
    }

    fn end_item(&mut self) {
        let Some(item) = self.item.take().filter(|item| item.count > 0) else { return };
        let name = if self.is_atom { "entry" } else { "item" };
        self.tidied.text.extend(["<", name, ">", &item.stand_ins, &item.fields, "</", name, ">"]);
        self.tidied.items.push(item.notes);
    }

    fn open(&mut self, tag: &Tag<'a>) {
        let (prefix, name) = self.elements.name(tag);
        let is_core = prefix.is_empty() || prefix == "atom" && self.is_atom;
        match (if is_core { "" } else { &*prefix }, &*name) {
            ("", "item" | "entry") => {
                self.end_item();
                self.elements.begin_item();
                self.item = Some(Scope::default());
                self.in_image = false;
                self.inherit(tag);
                self.scope().notes.permalink = tag.get("rdf:about").map(String::from);
            }
            ("", "channel") => self.inherit(tag),
            ("", "image") if self.item.is_none() => self.in_image = !tag.is_empty,
            // Only what is inside these matters.
            ("", "skiphours" | "items") | ("media", "group") => {}
            _ if self.scope().count >= FIELDS => {
                self.elements.content(tag, false);
            }
            ("media", "content" | "thumbnail") => self.media(tag, &name),
            (prefix, name) if self.item.is_some() => self.item_field(tag, prefix, name),
            (prefix, name) => self.feed_field(tag, prefix, name),
        }
    }

    fn feed_field(&mut self, tag: &Tag, prefix: &str, name: &str) {
        match (prefix, name) {
            ("", "url") if self.in_image => {
                let url = self.text(tag);
                self.feed.fields.push_str("<image>");
                self.write("url", "", &url, false);
                self.feed.fields.push_str("</image>");
            }
            _ if self.in_image => {
                self.text(tag);
            }
            ("", "title") | ("dc", "title") => self.title(tag, !prefix.is_empty()),
            ("" | "atom", "link") => match tag.get("rel").as_deref() {
                Some("hub") => self.tidied.hub = self.tidied.hub.take().or(tag.get("href").map(String::from)),
                Some("self") => self.tidied.topic = tag.get("href").map(String::from),
                _ => self.link(tag),
            },
            ("", "icon" | "logo") if self.is_atom => {
                let url = self.text(tag);
                self.write(name, "", &url, false);
            }
            ("", "author" | "managingeditor") | ("dc", "creator") | ("itunes" | "atom", "author") => self.author(tag),
            ("" | "dc", "language") => self.feed.notes.language = text::language(&self.text(tag)),
            ("itunes", "new-feed-url") => self.tidied.new_address = Some(self.text(tag)),
            (_, "deleted-entry") => self.tombstone(tag),
            ("", "ttl") => self.tidied.hints.wait = MINUTE * self.text(tag).parse().unwrap_or(0),
            ("", "hour") => {
                self.tidied.hints.skip_hours |= self.text(tag).parse().map_or(0, |hour: u8| 1 << (hour % 24))
            }
            ("sy", "updatefrequency") => self.update_period.1 = self.text(tag).parse().unwrap_or(1).max(1),
            ("sy", "updateperiod") => {
                self.update_period.0 = match self.text(tag).to_ascii_lowercase().as_str() {
                    "hourly" => HOUR,
                    "daily" => DAY,
                    "weekly" => 7 * DAY,
                    "monthly" => 30 * DAY,
                    "yearly" => 365 * DAY,
                    _ => Duration::ZERO,
                }
            }
            _ => {
                self.elements.content(tag, false);
            }
        }
    }

    fn item_field(&mut self, tag: &Tag, prefix: &str, name: &str) {
        let is_atom = self.is_atom;
        let pick = |rss, atom| if is_atom { atom } else { rss };
        let stands_in = !prefix.is_empty() && prefix != "content";
        match (prefix, name) {
            ("" | "dc" | "atom" | "itunes", "title") => self.title(tag, stands_in),
            ("" | "atom", "link") => self.link(tag),
            ("", "guid" | "id") | ("atom", "id") => {
                let id = self.text(tag);
                let is_link = id.starts_with("http://") || id.starts_with("https://");
                if tag
                    .get("isPermaLink")
                    .map_or(is_link, |is| is.eq_ignore_ascii_case("true") && (is_link || id.starts_with('/')))
                {
                    self.scope().notes.permalink = Some(id.clone());
                }
                self.write(pick("guid", "id"), "", &id, stands_in);
            }
            ("" | "dc" | "media", "description") | ("" | "atom" | "itunes", "summary") => {
                let html = self.html(tag, name == "summary" && prefix != "itunes" || prefix == "media");
                self.write(pick("description", "summary"), pick("", " type=\"html\""), &html, stands_in);
            }
            ("content", "encoded") | ("" | "atom", "content") | ("" | "xhtml", "body") => {
                self.scope().notes.content_base = self.base_of(tag);
                let html = self.html(tag, name == "content");
                let language = tag.get("xml:lang").and_then(|tag| text::language(&tag));
                let notes = &mut self.scope().notes;
                notes.language = language.or(notes.language.take());
                self.write(pick("c:encoded", "content"), pick("", " type=\"html\""), &html, stands_in);
            }
            ("" | "atom" | "dcterms", "pubdate" | "published" | "issued") => {
                self.date(tag, pick("pubDate", "published"), stands_in)
            }
            ("" | "dc", "date") | ("" | "dcterms", "created") => self.date(tag, pick("pubDate", "published"), true),
            ("" | "atom" | "dcterms", "updated" | "modified") => self.date(tag, "updated", stands_in),
            ("" | "atom" | "itunes", "author") | ("dc", "creator") => self.author(tag),
            ("" | "atom", "category") | ("dc", "subject") => {
                let text = self.text(tag);
                let term = tag.get("label").or(tag.get("term")).unwrap_or(text.into());
                if is_atom {
                    self.write_empty("category", [("term", Some(term))])
                } else {
                    self.write("category", "", &term, false)
                }
            }
            ("", "enclosure") => self.enclosure(tag, "url"),
            ("", "image") => {
                let text = self.elements.content(tag, false).text;
                let url = Tokens::new(&text).find_map(|token| match token {
                    Token::Text(url) if url.trim().starts_with("http") => Some(unescape(url).into()),
                    _ => None,
                });
                let notes = &mut self.scope().notes;
                notes.itunes_image = notes.itunes_image.take().or(url);
            }
            ("itunes", "image") => self.scope().notes.itunes_image = tag.get("href").map(String::from),
            ("itunes", "duration") => {
                let add =
                    |sum: u64, part: &str| sum.checked_mul(60)?.checked_add(part.split('.').next()?.parse().ok()?);
                self.scope().notes.seconds = self.text(tag).split(':').try_fold(0, add);
            }
            ("" | "dc", "language") => self.scope().notes.language = text::language(&self.text(tag)),
            _ => {
                self.elements.content(tag, false);
            }
        }
    }

    fn text(&mut self, tag: &Tag) -> String {
        self.elements.content(tag, false).text.trim().to_owned()
    }

    /// An element's content as HTML. With `is_typed`, its `type` says how it is written, and none means plain text.
    fn html(&mut self, tag: &Tag, is_typed: bool) -> String {
        let kind = tag.get("type").unwrap_or_default().to_ascii_lowercase();
        let mode = tag.get("mode").unwrap_or_default();
        let is_xhtml = kind.contains("xhtml") && mode.is_empty() || mode == "xml";
        let mut content = self.elements.content(tag, is_xhtml);
        if mode == "base64" {
            let bytes = BASE64_STANDARD.decode(content.text.replace(char::is_whitespace, "")).unwrap_or_default();
            content.text = String::from_utf8_lossy(&bytes).into();
        }
        if content.has_tags && !is_xhtml {
            self.elements.repairs.insert(Repair::RawHtml);
        }
        match kind.as_str() {
            _ if !is_typed || kind.contains("html") => content.text,
            "" if html::looks_like_html(&content.text) => content.text,
            "text" | "plain" | "text/plain" if content.has_tags && html::looks_like_html(&content.text) => content.text,
            "" | "text" | "plain" | "text/plain" => html::from_plain(&content.text),
            _ => String::new(),
        }
    }

    /// Writes a title as HTML, whatever it came as.
    fn title(&mut self, tag: &Tag, stands_in: bool) {
        let is_typed = tag.get("type").is_some();
        let mut title = self.html(tag, is_typed);
        if !is_typed && !html::looks_like_html(&title) {
            // Entities that are left were escaped twice, and are decoded later with the rest.
            title = html::from_plain(&unescape(&title));
        }
        self.write("title", "", &title, stands_in);
    }

    fn date(&mut self, tag: &Tag, name: &str, stands_in: bool) {
        let text = self.text(tag);
        if dates::parse(&text, self.zone).is_some() {
            self.write(name, "", &text, stands_in);
        } else if !text.is_empty() {
            self.elements.repairs.insert(Repair::Date);
        }
    }

    fn tombstone(&mut self, tag: &Tag) {
        self.elements.content(tag, false);
        let guid = tag.get("ref").and_then(|guid| text::line(&guid, URL_BYTES)).map(text::digest);
        let when = tag.get("when").and_then(|when| dates::parse(&when, self.zone));
        if let Some((guid, when)) = guid.zip(when).filter(|_| self.tidied.tombstones.len() < TOMBSTONES) {
            self.tidied.tombstones.push(Tombstone { guid, when });
        }
    }

    fn author(&mut self, tag: &Tag) {
        let content = self.elements.content(tag, false);
        let name =
            content.text.split_once("<name").and_then(|(_, rest)| rest.split_once('>')?.1.split("</name").next());
        let name = match name {
            Some(name) => html::text_of(name, self.url),
            None if html::looks_like_html(&content.text) => html::text_of(&content.text, self.url),
            None if content.has_tags => return,
            None => unescape(&content.text).into(),
        };
        let Some(name) = author_name(&name) else { return };
        if self.is_atom {
            self.scope().fields.push_str("<author>");
            self.write("name", "", &name, false);
            self.scope().fields.push_str("</author>");
        } else {
            self.write(if self.item.is_some() { "author" } else { "i:author" }, "", &name, false);
        }
    }

    fn link(&mut self, tag: &Tag) {
        let rel = tag.get("rel").map(|rel| rel.to_ascii_lowercase());
        if rel.as_deref() == Some("enclosure") {
            return self.enclosure(tag, "href");
        }
        let href = tag.get("href").unwrap_or_else(|| self.text(tag).into());
        let href =
            self.base_of(tag).and_then(|base| urls::resolve(&base, &href)).map_or(href, |url| url.to_string().into());
        if self.is_atom {
            self.write_empty("link", [("href", Some(href)), ("rel", rel.map(Into::into)), ("type", tag.get("type"))]);
        } else if rel.is_none_or(|rel| rel == "alternate") {
            self.write("link", "", &href, false);
        }
    }

    fn enclosure(&mut self, tag: &Tag, attribute: &str) {
        let Some(url) = tag.get(attribute).and_then(|url| urls::resolve(self.base(), &url)) else { return };
        let url = Some(url.as_str().into());
        let kind = ("type", tag.get("type"));
        let length = ("length", tag.get("length"));
        if self.is_atom {
            self.write_empty("link", [("href", url), ("rel", Some("enclosure".into())), kind, length]);
        } else {
            self.write_empty("enclosure", [("url", url), kind, length]);
        }
    }

    fn media(&mut self, tag: &Tag, name: &str) {
        let Some(url) = tag.get("url") else { return };
        let kind = tag.get("medium").or(tag.get("type"));
        if name == "thumbnail"
            || kind.map_or_else(|| !urls::is_named_like_sound_or_video(&url), |kind| kind.starts_with("image"))
        {
            // A full image of unknown width is taken to be larger than a thumbnail.
            let width = tag.get("width").and_then(|width| width.parse().ok());
            let width = width.unwrap_or(if name == "thumbnail" { 100 } else { 1000 });
            self.scope().notes.media_images.push((width, url.into()));
            self.scope().count += 1;
        }
    }

    fn write(&mut self, name: &str, attributes: &str, text: &str, stands_in: bool) {
        if text.trim().is_empty() {
            return;
        }
        let scope = self.scope();
        scope.count += 1;
        let text = if text.contains("]]>") { &text.replace("]]>", "]]]]><![CDATA[>") } else { text };
        let out = if stands_in { &mut scope.stand_ins } else { &mut scope.fields };
        out.extend(["<", name, attributes, "><![CDATA[", text, "]]></", name, ">"]);
    }

    /// Writes an element of attributes alone, unless its first one is blank.
    fn write_empty<const N: usize>(&mut self, name: &str, attributes: [(&str, Option<Cow<str>>); N]) {
        if attributes[0].1.as_ref().is_none_or(|value| value.is_empty()) {
            return;
        }
        let scope = self.scope();
        scope.count += 1;
        scope.fields.extend(["<", name]);
        for (key, value) in attributes.iter().filter_map(|(key, value)| Some((*key, value.as_ref()?))) {
            scope.fields.extend([" ", key, "=\""]);
            escape_into(&mut scope.fields, value);
            scope.fields.push('"');
        }
        scope.fields.push_str("/>");
    }
}
