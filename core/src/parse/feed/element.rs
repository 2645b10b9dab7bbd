//! The elements of a feed that we read. Each format is read into these, and its differences end there.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use crate::parse::html;
use crate::parse::markup::{Token, Tokens, local, unescape};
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
    Author,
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
    /// `prefix` is the usual one of the element's namespace, and empty for that of the feed's own format.
    pub fn of(prefix: &str, name: &str) -> Option<Self> {
        Some(match (prefix, name) {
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
            ("dc", "description") | ("itunes", "summary") => Self::OtherDescription,
            ("", "summary") => Self::Summary,
            ("atom", "summary") | ("media", "description") => Self::OtherSummary,
            ("" | "atom" | "itunes", "subtitle") | ("", "tagline") => Self::Subtitle,
            ("content", "encoded") | ("" | "xhtml", "body") => Self::Encoded,
            ("" | "atom", "content") => Self::Content,
            ("" | "atom" | "dc", "author") | ("dc", "creator") => Self::Author,
            ("itunes", "author") | ("", "managingeditor") => Self::OtherAuthor,
            ("podcast", "person") => Self::Person,
            ("" | "atom" | "media", "category") | ("dc", "subject") => Self::Category,
            ("media" | "itunes", "keywords") => Self::Keywords,
            ("" | "dc", "language") => Self::Language,
            ("", "enclosure") | ("enc", "enclosure") => Self::Enclosure,
            ("media", "content") => Self::MediaContent,
            ("media", "thumbnail") => Self::MediaThumbnail,
            ("", "image") | ("" | "atom", "logo") => Self::Image,
            ("itunes", "image") => Self::CoverArt,
            ("" | "atom" | "webfeeds", "icon") => Self::Icon,
            ("itunes", "duration") => Self::Duration,
            ("itunes" | "podcast", "season") => Self::Season,
            ("itunes" | "podcast", "episode") => Self::Episode,
            ("itunes", "explicit") => Self::Explicit,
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

    pub fn holds_html(self) -> bool {
        use Name::*;
        matches!(self, Title | OtherTitle | Description | OtherDescription | Summary | OtherSummary | Encoded | Content)
    }
}

pub struct Element<'a> {
    pub name: Name,
    /// Decoded and trimmed. None is blank.
    pub attributes: Vec<(&'a str, Cow<'a, str>)>,
    /// Decoded, with any raw tags in place.
    pub text: String,
    pub has_tags: bool,
    /// The number of the `media:group` that it stands in.
    pub group: Option<usize>,
}

impl<'a> Element<'a> {
    pub fn new(name: Name, text: String) -> Self {
        Self { name, attributes: Vec::new(), text, has_tags: false, group: None }
    }

    pub fn with(mut self, attribute: &'a str, value: Option<impl Into<Cow<'a, str>>>) -> Self {
        self.attributes.extend(value.map(|value| (attribute, value.into())));
        self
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

    pub fn is_xhtml(&self) -> bool {
        let mode = self.get("mode");
        mode == Some("xml") || mode.is_none() && self.type_mentions("xhtml")
    }

    /// The text of a child element, such as an author's `name`.
    pub fn child_text(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut tokens = Tokens::new(&self.text);
        let is_child = |token: &Token| matches!(token, Token::Open(tag) if local(tag.name).eq_ignore_ascii_case(name) && !tag.is_empty);
        tokens.find(is_child)?;
        Some(unescape(tokens.raw_until_close(name).trim())).filter(|text| !text.is_empty())
    }

    /// What it holds, as HTML.
    pub fn html(&self) -> Option<Cow<'_, str>> {
        let mut text = Cow::from(self.text());
        if self.get("mode") == Some("base64") {
            let bytes = BASE64_STANDARD.decode(text.replace(char::is_whitespace, "")).unwrap_or_default();
            text = String::from_utf8_lossy(&bytes).into_owned().into();
        }
        let is_always_html = matches!(self.name, Name::Description | Name::OtherDescription | Name::Encoded);
        let html = match self.get("type").unwrap_or_default().to_ascii_lowercase().as_str() {
            kind if is_always_html || kind.contains("html") => text,
            "" if html::looks_like_html(&text) => text,
            // Entities that are left in a title were escaped twice.
            "" if matches!(self.name, Name::Title | Name::OtherTitle) => html::from_plain(&unescape(&text)).into(),
            "text" | "plain" | "text/plain" if self.has_tags && html::looks_like_html(&text) => text,
            "" | "text" | "plain" | "text/plain" => html::from_plain(&text).into(),
            _ => return None,
        };
        Some(html).filter(|html| !html.is_empty())
    }
}

/// The elements of one item, or those of the feed itself.
pub struct Scope<'a> {
    pub elements: Vec<Element<'a>>,
    /// The feed's own URL, unless `xml:base` has named another.
    pub base: Url,
    pub has_declared_base: bool,
    /// From `xml:lang`.
    pub language: Option<String>,
}

impl<'a> Scope<'a> {
    pub fn new(base: Url, has_declared_base: bool) -> Self {
        Self { elements: Vec::new(), base, has_declared_base, language: None }
    }

    /// The elements with the first of the names, then those with the second, and so on.
    pub fn all<'s>(&'s self, names: &'s [Name]) -> impl DoubleEndedIterator<Item = &'s Element<'a>> {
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
        let text = || if element.has_tags { element.child_text("url") } else { Some(element.text().into()) };
        let link = attribute.map(Cow::from).or_else(text)?;
        urls::resolve(self.base_of(element).as_ref().unwrap_or(&self.base), &link)
    }

    /// The first address that an element with one of the names gives.
    pub fn address(&self, names: &[Name]) -> Option<Url> {
        self.all(names).find_map(|element| self.address_of(element))
    }

    pub fn link(&self, relation: &str) -> Option<Url> {
        self.all(&[Name::Link]).filter(|link| link.has_relation(relation)).find_map(|link| self.address_of(link))
    }

    pub fn language(&self) -> Option<String> {
        self.text(Name::Language).and_then(text::language).or_else(|| self.language.clone())
    }
}
