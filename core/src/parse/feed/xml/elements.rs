//! Reading the elements of a well-formed item or head with quick-xml, by namespace.

use std::borrow::Cow;

use quick_xml::events::{BytesStart, Event};
use quick_xml::name::ResolveResult;
use quick_xml::{NsReader, Reader as PlainReader, Result};

use super::for_library::{Copy, Written};
use super::namespaces::{Namespaces, OWN};
use crate::config::Zone;
use crate::limits::{ATTRIBUTES, FIELDS};
use crate::parse::document::{Repair, Repairs};
use crate::parse::feed::element::{Element, Name, Scope};
use crate::parse::markup::unescape;
use crate::text;

/// How many elements like `media:group` are looked into, one inside the other.
const CONTAINERS: usize = 4;

pub struct Reader<'t, 'r> {
    text: &'t str,
    xml: NsReader<&'t [u8]>,
    namespaces: &'r Namespaces<'r>,
    /// The namespace that the item declares for itself.
    own: Option<String>,
    zone: Zone,
    scope: Scope,
    copy: Copy<'r>,
    repairs: &'r mut Repairs,
}

/// What the elements around an element say about it.
#[derive(Clone, Copy, Default)]
struct Within {
    depth: usize,
    /// The number of its `media:group`.
    group: Option<usize>,
    /// The `media:content` of an image, whose title is not the item's.
    picture: bool,
    /// Atom's `source`, which describes the feed that the entry was copied from.
    source: bool,
}

impl<'t, 'r> Reader<'t, 'r> {
    pub fn new(
        text: &'t str,
        namespaces: &'r Namespaces<'r>,
        zone: Zone,
        scope: Scope,
        copy: Copy<'r>,
        repairs: &'r mut Repairs,
    ) -> Self {
        let mut xml = NsReader::from_str(text);
        xml.config_mut().expand_empty_elements = true;
        xml.resolver_mut().set_max_namespace_bindings((CONTAINERS + 3) * ATTRIBUTES);
        Self { text, xml, namespaces, own: None, zone, scope, copy, repairs }
    }

    pub fn read(mut self) -> Result<Scope> {
        let Event::Start(tag) = self.xml.read_event()? else { return Ok(self.scope) };
        if let (ResolveResult::Bound(namespace), _) = self.xml.resolver().resolve_element(tag.name()) {
            self.own = Some(namespace.0.to_owned());
        }
        let outermost = element(Name::OtherGuid, &tag);
        self.inherit(&outermost);
        // In RSS 1.0, this names the item.
        self.scope.elements.extend(outermost.get("rdf:about").map(|about| Element::new(Name::OtherGuid, about.into())));
        self.read_children(Within::default())?;
        Ok(self.scope)
    }

    /// Takes in what an element says about all that stands inside it.
    fn inherit(&mut self, element: &Element) {
        if let Some(base) = self.scope.base_of(element) {
            self.scope.base = base;
            self.scope.has_declared_base = true;
        }
        if let Some(language) = element.get("xml:lang").and_then(text::language) {
            self.scope.language = Some(language);
        }
    }

    fn position(&self) -> usize {
        self.xml.buffer_position() as usize
    }

    fn read_children(&mut self, within: Within) -> Result<()> {
        loop {
            let start = self.position();
            match self.xml.read_event()? {
                Event::Start(tag) => self.read_child(&tag, start, within)?,
                Event::End(_) | Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn read_child(&mut self, tag: &BytesStart, start: usize, within: Within) -> Result<()> {
        let vocabulary = self.vocabulary(tag);
        let local_name = tag.local_name();
        let local_name = lower_case(local_name.as_ref());
        let inner = Within { depth: within.depth + 1, ..within };
        let name = match (vocabulary.as_deref(), &*local_name) {
            (Some(OWN | "atom"), "author") if within.source => Some(Name::SourceAuthor),
            _ if within.source || within.depth == CONTAINERS => None,
            (Some(OWN), "channel") => {
                self.inherit(&element(Name::Link, tag));
                return self.read_children(inner);
            }
            (Some(OWN), "skiphours" | "items" | "categories") => return self.read_children(inner),
            (Some(OWN | "atom"), "source") => return self.read_children(Within { source: true, ..inner }),
            (Some("media"), "group") => return self.read_children(Within { group: Some(start), ..inner }),
            (Some("media"), "content") => {
                let file = Element { group: within.group, ..element(Name::MediaContent, tag) };
                let kind = file.get("medium").or(file.get("type"));
                let picture = kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("image"));
                if self.has_room() {
                    self.scope.elements.push(file);
                }
                return self.read_children(Within { picture, ..inner });
            }
            (Some("media"), "title") if within.picture => None,
            (Some(vocabulary), name) => Name::of(vocabulary, name),
            (None, _) => None,
        };
        let inside = self.xml.read_to_end(tag.name())?;
        let written = Written {
            name: tag.name().0,
            attributes: tag.attributes_raw(),
            inside: &self.text[inside.start as usize..inside.end as usize],
            whole: &self.text[start..self.position()],
        };
        match name {
            Some(name) if self.has_room() => self.add(Element { group: within.group, ..element(name, tag) }, &written),
            _ => {
                self.copy.add_other(&written);
                Ok(())
            }
        }
    }

    fn has_room(&mut self) -> bool {
        let has_room = self.scope.elements.len() < FIELDS;
        if !has_room {
            self.repairs.insert(Repair::Limit);
        }
        has_room
    }

    /// Leaves the element's text to feed-rs if that reads it.
    fn add(&mut self, mut element: Element, written: &Written) -> Result<()> {
        element.has_tags = has_tags(written.inside)?;
        element.left_to_library = self.copy.add(&element, written);
        if element.has_tags {
            element.children = children(written.inside)?;
            element.set_text(written.inside.into(), self.repairs);
        } else if element.left_to_library.is_none() {
            element.set_text(text_of(written.inside)?, self.repairs);
        }
        element.read_date(self.zone);
        self.scope.elements.push(element);
        Ok(())
    }

    /// Returns `None` for an element without a prefix in a namespace that we do not know.
    fn vocabulary(&mut self, tag: &BytesStart) -> Option<Cow<'static, str>> {
        let prefix = tag.name().0.split_once(':').map(|(prefix, _)| prefix);
        match (self.xml.resolver().resolve_element(tag.name()).0, prefix) {
            (ResolveResult::Bound(namespace), _) if self.own.as_deref() == Some(namespace.0) => Some(OWN.into()),
            (ResolveResult::Bound(namespace), _) => match self.namespaces.of_uri(namespace.0) {
                Some("xhtml") if prefix.is_none() => Some(OWN.into()),
                Some(vocabulary) => Some(vocabulary.into()),
                None => prefix.map(|prefix| prefix.to_ascii_lowercase().into()),
            },
            (_, None) => Some(OWN.into()),
            (_, Some(prefix)) => {
                if !self.namespaces.is_declared(prefix) {
                    self.repairs.insert(Repair::Prefix);
                }
                Some(self.namespaces.of_prefix(prefix))
            }
        }
    }
}

fn lower_case(name: &str) -> Cow<'_, str> {
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) { name.to_ascii_lowercase().into() } else { name.into() }
}

/// An element with the tag's attributes, as yet without text.
fn element(name: Name, tag: &BytesStart) -> Element {
    let mut element = Element::new(name, String::new());
    for attribute in tag.attributes().with_checks(false).flatten() {
        let value = unescape(attribute.value.trim());
        if !value.is_empty() {
            element.attributes.push((attribute.key.0.into(), value.into_owned()));
        }
    }
    element
}

fn has_tags(inside: &str) -> Result<bool> {
    if !inside.contains('<') {
        return Ok(false);
    }
    let mut xml = PlainReader::from_str(inside);
    loop {
        match xml.read_event()? {
            Event::Start(_) | Event::Empty(_) => return Ok(true),
            Event::Eof => return Ok(false),
            _ => {}
        }
    }
}

/// The text that stands in an element, decoded and without any tags.
fn text_of(inside: &str) -> Result<String> {
    let mut text = String::with_capacity(inside.len());
    let mut xml = PlainReader::from_str(inside);
    loop {
        match xml.read_event()? {
            Event::Text(piece) => text.push_str(&piece),
            Event::CData(piece) => text.push_str(&piece),
            Event::GeneralRef(entity) => text.push_str(&unescape(&format!("&{};", &*entity))),
            Event::Eof => return Ok(text),
            _ => {}
        }
    }
}

/// The children that say who a person is or where an image is, each with its text.
fn children(inside: &str) -> Result<Vec<(&'static str, String)>> {
    let mut children = Vec::new();
    let mut xml = PlainReader::from_str(inside);
    loop {
        match xml.read_event()? {
            Event::Start(tag) => {
                let is_it = |name: &&str| tag.local_name().as_ref().eq_ignore_ascii_case(name);
                let name = ["name", "uri", "url"].into_iter().find(is_it);
                if let Some(name) = name.filter(|name| children.iter().all(|(known, _)| known != name)) {
                    children.push((name, text_of(&xml.read_text(tag.name())?)?));
                }
            }
            Event::Eof => return Ok(children),
            _ => {}
        }
    }
}
