//! Reading RSS and Atom, however broken, into elements.

use url::Url;

use super::collector::Collector;
use super::element::{Element, Name, Scope};
use super::xml_text::XmlText;
use crate::config::Zone;
use crate::limits::FIELDS;
use crate::parse::document::{Document, Repair};
use crate::parse::markup::{Tag, Token, local, unescape};
use crate::{text, urls};

struct Reader<'a> {
    xml: XmlText<'a>,
    is_atom: bool,
    collector: Collector,
    feed: Scope<'a>,
    item: Option<Scope<'a>>,
    /// The number of the `media:group` that is open.
    group: Option<usize>,
    /// Whether the `media:content` of an image is open, whose title is not the item's.
    is_in_picture: bool,
}

/// Reads the document whose root element begins at `root`.
pub fn read(text: &str, root: usize, url: &Url, zone: Zone) -> Result<Document, String> {
    let mut xml = XmlText::new(text);
    xml.read_prolog(root);
    let Some(Token::Open(root)) = xml.tokens.next() else { return Err("it has no root element".into()) };
    let (_, root_name) = xml.name(&root);
    let format = format_of(&root_name, &root).unwrap_or_else(|| {
        xml.repairs.insert(Repair::Version);
        "RSS".into()
    });
    let mut reader = Reader {
        xml,
        is_atom: format.starts_with("Atom"),
        collector: Collector::new(text.len(), zone),
        feed: Scope::new(url.clone(), false),
        item: None,
        group: None,
        is_in_picture: false,
    };
    inherit(&mut reader.feed, &root);
    if root_name == "entry" {
        reader.begin_item(&root)?;
    }
    if reader.read_to_end_of(&root)? {
        reader.end_item()?;
    } else if reader.collector.is_empty() {
        return Err("it breaks off before its first whole item".into());
    } else {
        reader.xml.repairs.insert(Repair::BrokenTail);
    }
    reader.collector.finish(&reader.feed, url, format, reader.xml.repairs)
}

fn format_of(name: &str, root: &Tag) -> Option<String> {
    let version = root.get("version").unwrap_or_default();
    Some(match (name, &*version) {
        ("feed", "0.3") => "Atom 0.3".into(),
        ("feed" | "entry", _) => "Atom 1.0".into(),
        ("rdf", _) if root.get("xmlns").is_some_and(|namespace| namespace.contains("netscape")) => "RSS 0.90".into(),
        ("rdf", _) => "RSS 1.0".into(),
        (_, "0.91" | "0.92" | "0.93" | "0.94" | "2.0") => format!("RSS {version}"),
        _ => return None,
    })
}

/// Takes in what a tag says about all that stands inside it.
fn inherit(scope: &mut Scope, tag: &Tag) {
    if let Some(base) = tag.get("xml:base").and_then(|base| urls::resolve(&scope.base, &base)) {
        scope.base = urls::as_base(&base);
        scope.has_declared_base = true;
    }
    scope.language = tag.get("xml:lang").and_then(|tag| text::language(&tag)).or(scope.language.take());
}

impl<'a> Reader<'a> {
    /// Returns whether the root was closed.
    fn read_to_end_of(&mut self, root: &Tag) -> Result<bool, String> {
        if root.is_empty {
            return Ok(true);
        }
        while let Some(token) = self.xml.tokens.next() {
            match token {
                Token::Open(tag) => self.open(&tag)?,
                Token::Close(name) if name.eq_ignore_ascii_case(root.name) => return Ok(true),
                Token::Close(name) => match local(name).to_ascii_lowercase().as_str() {
                    "item" | "entry" => self.end_item()?,
                    "group" => self.group = None,
                    "content" => self.is_in_picture = false,
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(false)
    }

    fn open(&mut self, tag: &Tag<'a>) -> Result<(), String> {
        let (prefix, name) = self.xml.name(tag);
        let prefix = if prefix == "atom" && self.is_atom { "" } else { &*prefix };
        match (prefix, &*name) {
            ("", "item" | "entry") => self.begin_item(tag)?,
            ("", "channel") => inherit(&mut self.feed, tag),
            ("media", "group") => self.group = if tag.is_empty { None } else { Some(self.xml.tokens.at) },
            ("media", "content") => {
                let kind = tag.get("medium").or(tag.get("type"));
                let is_picture = kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("image"));
                self.is_in_picture = is_picture && !tag.is_empty;
                self.read_element(Name::MediaContent, tag);
            }
            ("media", "title") if self.is_in_picture => drop(self.xml.content(tag, false)),
            // Only what is inside these matters.
            ("", "skiphours" | "items" | "categories") => {}
            (prefix, name) => match Name::of(prefix, name) {
                Some(name) => self.read_element(name, tag),
                None => drop(self.xml.content(tag, false)),
            },
        }
        Ok(())
    }

    fn begin_item(&mut self, tag: &Tag) -> Result<(), String> {
        self.end_item()?;
        self.xml.begin_item();
        let mut item = Scope::new(self.feed.base.clone(), self.feed.has_declared_base);
        inherit(&mut item, tag);
        // In RSS 1.0, this names the item.
        item.elements.extend(tag.get("rdf:about").map(|about| Element::new(Name::OtherGuid, about.into())));
        self.item = Some(item);
        Ok(())
    }

    fn end_item(&mut self) -> Result<(), String> {
        self.group = None;
        self.is_in_picture = false;
        self.item.take().map_or(Ok(()), |item| self.collector.add(&item))
    }

    fn read_element(&mut self, name: Name, tag: &Tag<'a>) {
        let attributes = tag.attributes().map(|(key, value)| (key, unescape(value.trim())));
        let attributes = attributes.filter(|(_, value)| !value.is_empty()).collect();
        let mut element = Element { attributes, group: self.group, ..Element::new(name, String::new()) };
        // An element that gives an address in an attribute is often left open, and what it holds is read by itself.
        let has_address = ["href", "url"].iter().any(|attribute| element.get(attribute).is_some());
        let has_text = name == Name::Person || name.holds_html() || name == Name::Category;
        if has_text || !has_address && name != Name::MediaContent {
            let is_xhtml = element.is_xhtml();
            let content = self.xml.content(tag, is_xhtml);
            if content.has_tags && !is_xhtml && name.holds_html() {
                self.xml.repairs.insert(Repair::RawHtml);
            }
            element.text = content.text;
            element.has_tags = content.has_tags;
        }
        let scope = self.item.as_mut().unwrap_or(&mut self.feed);
        if scope.elements.len() < FIELDS {
            scope.elements.push(element);
        } else {
            self.xml.repairs.insert(Repair::Limit);
        }
    }
}
