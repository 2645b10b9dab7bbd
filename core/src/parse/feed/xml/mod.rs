//! RSS and Atom, however broken.

mod elements;
mod for_library;
mod layout;
mod mend;
mod namespaces;

use layout::Layout;
use mend::Mender;
use namespaces::Namespaces;

use super::collector::{self, FeedOutline, Format};
use super::element::Scope;
use crate::config::Zone;
use crate::parse::document::{Document, Repair, Repairs};
use crate::parse::markup::{Tag, Token, Tokens, local};
use crate::parse::provenance::Provenance;
use crate::urls;
use elements::Reader;
use for_library::{Copy, Dialect};

struct Xml<'a> {
    mender: Mender<'a>,
    namespaces: Namespaces<'a>,
    dialect: Dialect,
    zone: Zone,
}

/// Reads the document whose root element begins at `root`.
pub fn read(text: &str, root: usize, from: Provenance) -> Result<Document, String> {
    let mut repairs = Repairs::new();
    let (prolog, text) = text.split_at(root);
    let Some(Token::Open(root)) = Tokens::of_xml(text).next() else { return Err("it has no root element".into()) };
    let format = format_of(&root).unwrap_or_else(|| {
        repairs.insert(Repair::Version);
        "RSS".into()
    });
    let is_atom = ["feed", "entry"].iter().any(|name| local(root.name).eq_ignore_ascii_case(name));
    let dialect = if is_atom { Dialect::Atom } else { Dialect::Rss };
    let mut namespaces = Namespaces::of_root(&root, is_atom);
    let layout = Layout::of(text, &mut namespaces)?;
    if !layout.is_whole {
        repairs.insert(Repair::BrokenTail);
    }
    let xml = Xml { mender: Mender::new(prolog, &mut repairs), namespaces, dialect, zone: from.zone };

    let mut opening = dialect.opening().to_owned();
    let head = Scope::new(urls::as_base(from.url), false);
    let head = xml.read(&layout.head, head, Copy::of_head(&mut opening, dialect), &mut repairs)?;
    let outline = FeedOutline { format, head, items: layout.items, opening, closing: dialect.closing(), repairs };
    let document = collector::read(&xml, &outline, from)?;
    if document.is_partial() && document.items.is_empty() {
        return Err("it breaks off before its first whole item".into());
    }
    Ok(document)
}

fn format_of(root: &Tag) -> Option<String> {
    let version = root.get("version").unwrap_or_default();
    Some(match (local(root.name).to_ascii_lowercase().as_str(), &*version) {
        ("feed", "0.3") => "Atom 0.3".into(),
        ("feed" | "entry", _) => "Atom 1.0".into(),
        ("rdf", _) if root.get("xmlns").is_some_and(|namespace| namespace.contains("netscape")) => "RSS 0.90".into(),
        ("rdf", _) => "RSS 1.0".into(),
        (_, "0.91" | "0.92" | "0.93" | "0.94" | "2.0") => format!("RSS {version}"),
        _ => return None,
    })
}

impl Xml<'_> {
    fn read(&self, written: &str, scope: Scope, copy: Copy, repairs: &mut Repairs) -> Result<Scope, String> {
        let mended = self.mender.mend(written, repairs);
        let reader = Reader::new(&mended, &self.namespaces, self.zone, scope, copy, repairs);
        reader.read().map_err(|error| format!("unable to read its XML: {error}"))
    }
}

impl Format for Xml<'_> {
    fn read_item(
        &self,
        written: &str,
        head: &Scope,
        copy: &mut String,
        repairs: &mut Repairs,
    ) -> Result<Scope, String> {
        let [open, close] = self.dialect.item_tags();
        copy.push_str(open);
        let item = Scope::new(head.base.clone(), head.has_declared_base);
        let item = self.read(written, item, Copy::of_item(copy, self.dialect), repairs)?;
        copy.push_str(close);
        Ok(item)
    }

    /// Declared entities share one limit, so with those an item depends on all that stands before it.
    fn surroundings(&self) -> Option<impl std::hash::Hash> {
        (!self.mender.has_entities()).then_some((&self.namespaces, self.dialect))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_well_formed_item_reaches_feed_rs_as_its_publisher_wrote_it() {
        let item = "<item><title>Q&amp;A &#351;</title><link>/1</link><guid isPermaLink='false'>1</guid>\
                    <pubDate>5 Mart 2024</pubDate><category domain=\"d\">Sea</category><görsel><a b='c'/></görsel>\
                    <description><![CDATA[<p>One]]></description><content:encoded>&lt;p>Two</content:encoded></item>";
        let Some(Token::Open(root)) = Tokens::of_xml("<rss>").next() else { unreachable!() };
        let repairs = &mut Repairs::new();
        let namespaces = Namespaces::of_root(&root, false);
        let xml = Xml { mender: Mender::new("", repairs), namespaces, dialect: Dialect::Rss, zone: Zone::UTC };
        let mut copy = String::new();
        xml.read_item(item, &Scope::new("http://a.test".parse().unwrap(), false), &mut copy, repairs).unwrap();
        assert_eq!(copy, item);
    }
}
