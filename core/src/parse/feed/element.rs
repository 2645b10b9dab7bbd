//! The elements of a feed that we read. Each format is read into these, and its differences end there.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use crate::config::Zone;
use crate::limits::{CONTENT_BYTES, TITLE_CHARS};
use crate::parse::document::{Repair, Repairs};
use crate::parse::markup::{self, unescape};
use crate::parse::{dates, html};
use crate::time::Time;
use crate::{text, urls};

/// What an element means. One whose name begins with `Other` stands in where the usual one is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Guid,
    OtherGuid,
    Title,
    OtherTitle,
    MediaTitle,
    Link,
    OriginalLink,
    Comments,
    Published,
    OtherPublished,
    Updated,
    OtherUpdated,
    /// HTML, whatever its attributes say.
    Description,
    OtherDescription,
    /// Plain text, unless its `type` says otherwise.
    Summary,
    OtherSummary,
    Subtitle,
    /// HTML, whatever its attributes say.
    Encoded,
    /// Plain text, unless its `type` says otherwise.
    Content,
    /// HTML that an outlet puts in an element of its own making.
    FullText,
    Author,
    /// The author of the feed that an Atom entry was copied from.
    SourceAuthor,
    OtherAuthor,
    Person,
    Category,
    Keywords,
    Language,
    Enclosure,
    MediaContent,
    MediaThumbnail,
    Image,
    CoverArt,
    Icon,
    Duration,
    Season,
    Episode,
    Explicit,
    Transcript,
    Chapters,
    NewAddress,
    Tombstone,
    TimeToLive,
    SkipHour,
    UpdatePeriod,
    UpdateFrequency,
}

impl Name {
    /// `vocabulary` is the usual prefix of the element's namespace, and empty for that of the feed's own format.
    pub fn of(vocabulary: &str, name: &str) -> Option<Self> {
        Some(match (vocabulary, name) {
            ("", "guid" | "id") => Self::Guid,
            ("atom", "id") => Self::OtherGuid,
            ("", "title") => Self::Title,
            ("dc" | "atom" | "itunes", "title") => Self::OtherTitle,
            ("media", "title") => Self::MediaTitle,
            ("" | "atom", "link") => Self::Link,
            ("feedburner", "origlink") => Self::OriginalLink,
            ("", "comments") => Self::Comments,
            ("", "pubdate" | "published" | "issued") => Self::Published,
            ("atom" | "dcterms", "pubdate" | "published" | "issued") => Self::OtherPublished,
            ("" | "dc", "date") | ("" | "dcterms", "created") => Self::OtherPublished,
            ("", "updated" | "modified") => Self::Updated,
            ("atom" | "dcterms", "updated" | "modified") => Self::OtherUpdated,
            ("", "description") => Self::Description,
            ("dc" | "googleplay", "description") | ("itunes", "summary") => Self::OtherDescription,
            ("", "summary") => Self::Summary,
            ("atom", "summary") | ("media", "description") => Self::OtherSummary,
            ("" | "atom" | "itunes", "subtitle") | ("", "tagline") => Self::Subtitle,
            ("content", "encoded") | ("" | "xhtml", "body") => Self::Encoded,
            ("" | "atom", "content") => Self::Content,
            ("", "text" | "fullitem" | "fulltext") | ("yandex", "full-text") => Self::FullText,
            ("" | "atom" | "dc", "author") | ("dc", "creator") => Self::Author,
            ("itunes" | "googleplay", "author") => Self::OtherAuthor,
            ("podcast", "person") => Self::Person,
            ("" | "atom" | "media", "category") | ("dc", "subject") => Self::Category,
            ("media" | "itunes", "keywords") => Self::Keywords,
            ("" | "dc", "language") => Self::Language,
            ("", "enclosure") | ("enc", "enclosure") => Self::Enclosure,
            ("media", "content") => Self::MediaContent,
            ("media", "thumbnail") => Self::MediaThumbnail,
            ("", "image") | ("" | "atom", "logo") => Self::Image,
            ("itunes" | "googleplay", "image") => Self::CoverArt,
            ("" | "atom" | "webfeeds", "icon") => Self::Icon,
            ("itunes", "duration") => Self::Duration,
            ("itunes" | "podcast", "season") => Self::Season,
            ("itunes" | "podcast", "episode") => Self::Episode,
            ("itunes" | "googleplay", "explicit") => Self::Explicit,
            ("podcast", "transcript") => Self::Transcript,
            ("podcast", "chapters") => Self::Chapters,
            ("itunes", "new-feed-url") => Self::NewAddress,
            (_, "deleted-entry") => Self::Tombstone,
            ("", "ttl") => Self::TimeToLive,
            ("", "hour") => Self::SkipHour,
            ("sy", "updateperiod") => Self::UpdatePeriod,
            ("sy", "updatefrequency") => Self::UpdateFrequency,
            _ => return None,
        })
    }

    fn is_date(self) -> bool {
        matches!(self, Self::Published | Self::OtherPublished | Self::Updated | Self::OtherUpdated)
    }
}

/// What feed-rs reads of an item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Id,
    Title,
    Published,
    Updated,
    Category,
    Summary,
    Content,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Date {
    At(Time),
    Unreadable,
}

#[derive(Clone)]
pub struct Element {
    pub name: Name,
    /// Decoded and trimmed. None is blank.
    pub attributes: Vec<(String, String)>,
    /// The field that feed-rs reads from this element. Until it has, the element has no text and no date.
    pub left_to_library: Option<Field>,
    /// Decoded, unless it has tags.
    pub text: String,
    pub date: Option<Date>,
    pub has_tags: bool,
    /// The texts of its `name`, `uri` and `url`.
    pub children: Vec<(&'static str, String)>,
    /// The number of the `media:group` that it stands in.
    pub group: Option<usize>,
}

impl Element {
    pub fn new(name: Name, text: String) -> Self {
        Self {
            name,
            attributes: Vec::new(),
            left_to_library: None,
            text,
            date: None,
            has_tags: false,
            children: Vec::new(),
            group: None,
        }
    }

    pub fn with(mut self, attribute: &str, value: Option<impl Into<String>>) -> Self {
        self.attributes.extend(value.map(|value| (attribute.into(), value.into())));
        self
    }

    /// Sets its text, within the limit and without control characters.
    pub fn set_text(&mut self, mut text: String, repairs: &mut Repairs) {
        if text.len() > CONTENT_BYTES {
            repairs.insert(Repair::Limit);
            text.truncate(markup::cut(&text, CONTENT_BYTES).len());
        }
        if text.bytes().fold(false, |found, byte| found | is_control(byte)) {
            repairs.insert(Repair::Controls);
            text = text.replace(['\x0b', '\x0c'], " ").replace(|c| u8::try_from(c).is_ok_and(is_control), "");
        }
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        self.text = text;
    }

    /// Reads its text as a date, if that is what it gives.
    pub fn read_date(&mut self, zone: Zone) {
        if self.name.is_date() && !self.text().is_empty() {
            self.date = Some(dates::parse(self.text(), zone).map_or(Date::Unreadable, Date::At));
        }
    }

    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name.eq_ignore_ascii_case(attribute)).map(|(_, value)| &**value)
    }

    pub fn text(&self) -> &str {
        self.text.trim()
    }

    /// Whether its `rel` is this one. An element without one is an alternate.
    pub fn has_relation(&self, relation: &str) -> bool {
        let written = self.get("rel").unwrap_or("alternate");
        written.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(relation))
    }

    /// Whether its `type` holds a word, in any case.
    pub fn type_mentions(&self, word: &str) -> bool {
        self.get("type").is_some_and(|kind| kind.to_ascii_lowercase().contains(word))
    }

    /// The text of a child element, such as an author's `name`.
    pub fn child_text(&self, name: &str) -> Option<&str> {
        let (_, text) = self.children.iter().find(|(child, _)| *child == name)?;
        Some(text.trim()).filter(|text| !text.is_empty())
    }

    /// What it holds, as HTML.
    pub fn html(&self) -> Option<Cow<'_, str>> {
        let mut text = Cow::from(self.text());
        if self.get("mode") == Some("base64") {
            let bytes = BASE64_STANDARD.decode(text.replace(char::is_whitespace, "")).unwrap_or_default();
            text = String::from_utf8_lossy(&bytes).into_owned().into();
        }
        let is_always_html =
            matches!(self.name, Name::Description | Name::OtherDescription | Name::Encoded | Name::FullText)
                || self.get("mode") == Some("xml");
        let html = match self.get("type").unwrap_or_default().to_ascii_lowercase().as_str() {
            kind if is_always_html || kind.contains("html") => text,
            "" if html::looks_like_html(&text) => text,
            // Entities that are left in a title were escaped twice.
            "" if matches!(self.name, Name::Title | Name::OtherTitle) => html::from_plain(&unescape(&text)).into(),

            "" | "text" | "plain" | "text/plain" => html::from_plain(&text).into(),
            _ => return None,
        };
        Some(html).filter(|html| !html.is_empty())
    }
}

fn is_control(byte: u8) -> bool {
    byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')
}

/// The elements of one item, or those of the feed itself.
#[derive(Clone)]
pub struct Scope {
    pub elements: Vec<Element>,
    /// The feed's own URL, unless `xml:base` has named another.
    pub base: Url,
    pub has_declared_base: bool,
    /// From `xml:lang`.
    pub language: Option<String>,
}

impl Scope {
    pub fn new(base: Url, has_declared_base: bool) -> Self {
        Self { elements: Vec::new(), base, has_declared_base, language: None }
    }

    /// The elements with the first of the names, then those with the second, and so on.
    pub fn all<'s>(&'s self, names: &'s [Name]) -> impl DoubleEndedIterator<Item = &'s Element> {
        names.iter().flat_map(|name| self.elements.iter().filter(move |element| element.name == *name))
    }

    /// The first text that is not blank.
    pub fn text(&self, name: Name) -> Option<&str> {
        self.elements.iter().filter(|element| element.name == name).map(Element::text).find(|text| !text.is_empty())
    }

    /// The base that an element names for itself.
    pub fn base_of(&self, element: &Element) -> Option<Url> {
        urls::resolve(&self.base, element.get("xml:base")?).as_ref().map(urls::as_base)
    }

    /// The address that an element gives, in one of the usual attributes or as its text.
    pub fn address_of(&self, element: &Element) -> Option<Url> {
        let attribute = ["href", "url", "rdf:resource"].iter().find_map(|name| element.get(name));
        let text = || if element.has_tags { element.child_text("url") } else { Some(element.text()) };
        urls::resolve(self.base_of(element).as_ref().unwrap_or(&self.base), attribute.or_else(text)?)
    }

    /// The first address that an element with one of the names gives.
    pub fn address(&self, names: &[Name]) -> Option<Url> {
        self.all(names).find_map(|element| self.address_of(element))
    }

    pub fn link(&self, relation: &str) -> Option<Url> {
        self.all(&[Name::Link]).filter(|link| link.has_relation(relation)).find_map(|link| self.address_of(link))
    }

    /// The alternate links that are web addresses, with those to web pages first.
    pub fn alternates(&self) -> Vec<Alternate> {
        let alternate = |link: &Element| {
            let is_page = link.get("type").is_none() || link.type_mentions("html");
            Some(Alternate { url: self.address_of(link)?, is_page })
        };
        let links = self.all(&[Name::Link]).filter(|link| link.has_relation("alternate"));
        let mut links: Vec<Alternate> = links.filter_map(alternate).collect();
        links.sort_by_key(|link| !link.is_page);
        links
    }

    /// Its title as plain text. Of several, the last counts.
    pub fn title(&self) -> Option<String> {
        let titles = self.all(&[Name::OtherTitle, Name::Title]).rev().chain(self.all(&[Name::MediaTitle]).take(1));
        let title = titles.into_iter().find_map(Element::html)?;
        let title = if title.contains(['<', '&']) { html::text_of(&title, &self.base).into() } else { title };
        text::line(&title, TITLE_CHARS)
    }

    pub fn language(&self) -> Option<String> {
        self.text(Name::Language).and_then(text::language).or_else(|| self.language.clone())
    }
}

pub struct Alternate {
    pub url: Url,
    pub is_page: bool,
}
