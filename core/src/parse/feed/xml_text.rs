//! Reading the elements of broken XML: their real names, and their content.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use crate::limits::{CONTENT_BYTES, ENTITIES, ENTITY_EXPANSION_BYTES};
use crate::parse::document::Repair;
use crate::parse::markup::{self, Tag, Token, Tokens, escape_into, local, unescape_into};

/// An element that lacks its closing tag is read twice. This bounds how often that happens in one item.
const REWINDS_PER_ITEM: u8 = 16;

/// Part of a namespace's URI, and the prefix by which we know it. The core vocabularies have none.
const NAMESPACES: [(&str, &str); 17] = [
    ("w3.org/2005/atom", "atom"),
    ("purl.org/atom/ns", "atom"),
    ("podcastindex", "podcast"),
    ("webfeeds.org/rss", "webfeeds"),
    ("purl.oclc.org/net/rss_2.0/enc", "enc"),
    ("purl.org/rss/1.0/modules/content", "content"),
    ("purl.org/rss/1.0/modules/syndication", "sy"),
    ("purl.org/rss/1.0/modules/", "other"),
    ("purl.org/rss/1.0", ""),
    ("my.netscape.com/rdf", ""),
    ("purl.org/dc/elements", "dc"),
    ("purl.org/dc/terms", "dcterms"),
    ("search.yahoo.com/mrss", "media"),
    ("itunes.com/dtds", "itunes"),
    ("22-rdf-syntax-ns", "rdf"),
    ("w3.org/1999/xhtml", "xhtml"),
    ("rssnamespace.org/feedburner", "feedburner"),
];

pub struct XmlText<'a> {
    pub tokens: Tokens<'a>,
    pub repairs: BTreeSet<Repair>,
    prefixes: HashMap<&'a str, Option<&'static str>>,
    entities: HashMap<&'a str, &'a str>,
    expanded: usize,
    rewinds: u8,
}

/// What an element holds.
#[derive(Default)]
pub struct Content {
    /// Decoded, with any raw tags in place.
    pub text: String,
    pub has_tags: bool,
}

impl<'a> XmlText<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            tokens: Tokens::new(text),
            repairs: Default::default(),
            prefixes: Default::default(),
            entities: Default::default(),
            expanded: 0,
            rewinds: 0,
        }
    }

    /// Reads what stands before the root element, which begins at `root`.
    pub fn read_prolog(&mut self, root: usize) {
        while self.tokens.at < root {
            match self.tokens.next() {
                Some(Token::Other(declaration)) => self.declare_entity(declaration),
                Some(Token::Text(text)) if text.trim().is_empty() || text.starts_with("<!") || text.contains("]>") => {}
                _ => _ = self.repairs.insert(Repair::Noise),
            }
        }
    }

    /// Takes in an `<!ENTITY name "text">`. Its text is never expanded further, and nothing is fetched for it.
    fn declare_entity(&mut self, declaration: &'a str) {
        let parts = declaration.strip_prefix("<!ENTITY").and_then(|rest| rest.trim().split_once(char::is_whitespace));
        if let Some((name, value)) = parts
            && self.entities.len() < ENTITIES
            && let Some(value) = value.trim().strip_prefix(['"', '\''])
        {
            self.entities.insert(name, value.trim_end_matches('>').trim_end().trim_end_matches(['"', '\'']));
        }
    }

    pub fn begin_item(&mut self) {
        self.rewinds = 0;
    }

    /// The usual prefix of an element's namespace, and its local name in lower case.
    pub fn name(&mut self, tag: &Tag<'a>) -> (Cow<'a, str>, Cow<'a, str>) {
        for (key, uri) in tag.attributes() {
            if let Some(prefix) = key.strip_prefix("xmlns:")
                && self.prefixes.len() < 1000
            {
                let uri = uri.to_ascii_lowercase();
                self.prefixes
                    .insert(prefix, NAMESPACES.iter().find(|(part, _)| uri.contains(part)).map(|(_, usual)| *usual));
            }
        }
        let lower = |name: &'a str| -> Cow<str> {
            if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
                name.to_ascii_lowercase().into()
            } else {
                name.into()
            }
        };
        let Some((prefix, name)) = tag.name.split_once(':') else { return ("".into(), lower(tag.name)) };
        let usual = self.prefixes.get(prefix).copied().unwrap_or_else(|| {
            self.repairs.insert(Repair::Prefix);
            None
        });
        (usual.map_or_else(|| lower(prefix), Cow::from), lower(name))
    }

    fn decode(&mut self, into: &mut String, text: &str) {
        if text.starts_with('<') {
            self.repairs.insert(Repair::BareMarkup);
        }
        unescape_into(into, text, |name| {
            let value = self.entities.get(name).copied();
            self.expanded += value.map_or(0, str::len);
            if value.is_none() {
                self.repairs.insert(if name.is_empty() { Repair::BareMarkup } else { Repair::Entities });
            }
            value.map(|value| if self.expanded > ENTITY_EXPANSION_BYTES { "" } else { value })
        });
    }

    /// Reads to the end of the element that `tag` opened. With `is_xhtml`, text is never taken for escaped HTML.
    pub fn content(&mut self, tag: &Tag, is_xhtml: bool) -> Content {
        let mut content = Content::default();
        if tag.is_empty {
            return content;
        }
        let mut same_name = 0;
        let mut depth = usize::from(is_xhtml);
        let mut first_tag = None;
        loop {
            let before = self.tokens.clone();
            let (name, step) = match self.tokens.next() {
                Some(Token::Text(text)) if depth == 0 => {
                    self.decode(&mut content.text, text);
                    continue;
                }
                // Inside raw HTML an entity already means what it means in HTML.
                Some(Token::Text(text)) => {
                    content.text.push_str(text);
                    continue;
                }
                Some(Token::CData(text)) => {
                    if is_xhtml {
                        escape_into(&mut content.text, text)
                    } else {
                        content.text.push_str(text)
                    }
                    continue;
                }
                Some(Token::Other(_)) => continue,
                Some(Token::Close(name)) if name.eq_ignore_ascii_case(tag.name) && same_name == 0 => break,
                Some(Token::Close(name)) => (name, -1),
                Some(Token::Open(inner)) => (inner.name, isize::from(!inner.is_empty)),
                None => ("channel", -1),
            };
            if ["item", "entry", "channel", "feed"].iter().any(|bound| local(name).eq_ignore_ascii_case(bound)) {
                self.repairs.insert(Repair::Unclosed);
                self.tokens = before;
                if let Some((tokens, length)) = first_tag
                    && self.rewinds < REWINDS_PER_ITEM
                {
                    self.tokens = tokens;
                    content.has_tags = false;
                    self.rewinds += 1;
                    content.text.truncate(length);
                }
                break;
            }
            let raw = self.tokens.since(before.at);
            first_tag.get_or_insert((before, content.text.len()));
            content.has_tags = true;
            content.text.push_str(&if name.contains(':') {
                raw.replacen(name, local(name), 1).into()
            } else {
                Cow::from(raw)
            });
            same_name += if name.eq_ignore_ascii_case(tag.name) { step } else { 0 };
            if !["br", "hr", "img"].iter().any(|void| name.eq_ignore_ascii_case(void)) {
                depth = depth.saturating_add_signed(step).max(is_xhtml.into());
            }
        }
        if content.text.len() > CONTENT_BYTES {
            self.repairs.insert(Repair::Limit);
            content.text.truncate(markup::cut(&content.text, CONTENT_BYTES).len());
        }
        if content.text.bytes().fold(false, |found, byte| found | is_control(byte)) {
            self.repairs.insert(Repair::Controls);
            let spaced = content.text.replace(['\x0b', '\x0c'], " ");
            content.text = spaced.replace(|c| u8::try_from(c).is_ok_and(is_control), "");
        }
        if content.text.contains('\r') {
            content.text = content.text.replace("\r\n", "\n").replace('\r', "\n");
        }
        content
    }
}

fn is_control(byte: u8) -> bool {
    byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')
}
