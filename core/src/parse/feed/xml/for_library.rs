//! The text that feed-rs gets: the publisher's own elements, less those that it would misread or fail on.

use crate::parse::feed::element::{Element, Field, Name};
use crate::parse::markup::attributes;

/// The local names that feed-rs would take for one of its fields, whatever their namespace. It also fails on some of
/// these when their `type` is odd, and panics on a person with a letter beyond ASCII beside an e-mail address.
const MISREAD: [&str; 20] = [
    "id",
    "guid",
    "title",
    "subtitle",
    "rights",
    "description",
    "summary",
    "content",
    "encoded",
    "category",
    "date",
    "pubDate",
    "published",
    "updated",
    "item",
    "entry",
    "author",
    "creator",
    "managingEditor",
    "webMaster",
];

/// feed-rs reads every version of RSS as 2.0, and of Atom as 1.0. It finds no items in the oldest ones.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Dialect {
    Rss,
    Atom,
}

impl Dialect {
    pub fn opening(self) -> &'static str {
        match self {
            Self::Rss => concat!(
                r#"<rss version="2.0" xmlns:content="http://purl.org/rss/1.0/modules/content/" "#,
                r#"xmlns:dc="http://purl.org/dc/elements/1.1/"><channel>"#
            ),
            Self::Atom => "<feed>",
        }
    }

    pub fn closing(self) -> &'static str {
        match self {
            Self::Rss => "</channel></rss>",
            Self::Atom => "</feed>",
        }
    }

    pub fn item_tags(self) -> [&'static str; 2] {
        match self {
            Self::Rss => ["<item>", "</item>"],
            Self::Atom => ["<entry>", "</entry>"],
        }
    }
}

/// An element as it is written, once it is well formed.
pub struct Written<'t> {
    pub name: &'t str,
    pub attributes: &'t str,
    pub inside: &'t str,
    pub whole: &'t str,
}

/// One item, or the head, on its way into the text for feed-rs.
pub struct Copy<'c> {
    text: &'c mut String,
    dialect: Dialect,
    is_head: bool,
    /// The fields that have an element. Of a second one, feed-rs would keep only the last, even if that is blank.
    given: Vec<Field>,
}

impl<'c> Copy<'c> {
    pub fn of_head(text: &'c mut String, dialect: Dialect) -> Self {
        Self { text, dialect, is_head: true, given: Vec::new() }
    }

    pub fn of_item(text: &'c mut String, dialect: Dialect) -> Self {
        Self { is_head: false, ..Self::of_head(text, dialect) }
    }

    /// Adds an element that gives none of the fields of feed-rs, unless it would get in the way there.
    pub fn add_other(&mut self, written: &Written) {
        let name = written.name.split_once(':').map_or(written.name, |(_, name)| name);
        if !MISREAD.contains(&name) && !changes_context(written.whole) {
            self.text.push_str(written.whole);
        }
    }

    /// Adds an element that we know, and returns the field that feed-rs will read from it.
    pub fn add(&mut self, element: &Element, written: &Written) -> Option<Field> {
        let field = self.field_of(element, written).filter(|field| !self.given.contains(field));
        let Some(field) = field else {
            self.add_other(written);
            return None;
        };
        if field != Field::Category {
            self.given.push(field);
        }
        let spellings = self.spellings(field);
        if spellings.contains(&written.name) && (field == Field::Category || has_harmless_attributes(written)) {
            self.text.push_str(written.whole);
        } else {
            self.text.extend(["<", spellings[0], ">", written.inside, "</", spellings[0], ">"]);
        }
        Some(field)
    }

    fn field_of(&self, element: &Element, written: &Written) -> Option<Field> {
        if element.has_tags {
            return None;
        }
        if element.name == Name::Category {
            return self.is_plain_category(element, written).then_some(Field::Category);
        }
        let field = match element.name {
            _ if written.inside.trim().is_empty() => return None,
            Name::Title => Field::Title,
            Name::Description | Name::Summary => Field::Summary,
            Name::Subtitle if self.is_head => Field::Summary,
            _ if self.is_head => return None,
            Name::Guid => Field::Id,
            Name::Published | Name::OtherPublished => Field::Published,
            Name::Updated | Name::OtherUpdated => Field::Updated,
            Name::Encoded | Name::Content => Field::Content,
            _ => return None,
        };
        Some(field)
    }

    /// feed-rs drops a category that is written in the manner of another format.
    fn is_plain_category(&self, element: &Element, written: &Written) -> bool {
        let is_in_its_manner = match self.dialect {
            Dialect::Rss => element.attributes.iter().all(|(name, _)| name == "domain"),
            Dialect::Atom => {
                let is_usual = |name: &str| matches!(name, "term" | "label" | "scheme");
                element.get("term").is_some() && element.attributes.iter().all(|(name, _)| is_usual(name))
            }
        };
        !self.is_head && written.name == "category" && is_in_its_manner && !changes_context(written.attributes)
    }

    /// The names under which feed-rs knows a field.
    fn spellings(&self, field: Field) -> &'static [&'static str] {
        match (field, self.dialect) {
            (Field::Id, Dialect::Rss) => &["guid"],
            (Field::Id, Dialect::Atom) => &["id"],
            (Field::Title, _) => &["title"],
            (Field::Published, Dialect::Rss) => &["pubDate", "dc:date"],
            (Field::Published, Dialect::Atom) => &["published"],
            (Field::Updated, _) => &["updated"],
            (Field::Category, _) => &["category"],
            (Field::Summary, Dialect::Rss) => &["description"],
            (Field::Summary, Dialect::Atom) if self.is_head => &["subtitle"],
            (Field::Summary, Dialect::Atom) => &["summary"],
            (Field::Content, Dialect::Rss) => &["content:encoded"],
            (Field::Content, Dialect::Atom) => &["content"],
        }
    }
}

/// feed-rs loses the feed over a base that is no URL, and over too many namespaces.
fn changes_context(markup: &str) -> bool {
    markup.contains("xmlns") || markup.contains("xml:base")
}

/// feed-rs also loses the feed over a `type` that it does not know, and over content that has both text and a `src`.
fn has_harmless_attributes(written: &Written) -> bool {
    let is_harmless = |(name, value): (&str, &str)| match name {
        "type" => matches!(value, "text" | "html"),
        _ => name != "src",
    };
    !changes_context(written.attributes) && attributes(written.attributes).all(is_harmless)
}
