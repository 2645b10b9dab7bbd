//! Which vocabulary an element belongs to. We know each by its usual prefix.

use std::borrow::Cow;

use crate::parse::markup::Tag;

/// Stands for the vocabulary of the feed's own format.
pub const OWN: &str = "";

/// Part of a namespace's URI, and its vocabulary. Publishers vary the scheme, the case and the ending.
const VOCABULARIES: [(&str, &str); 19] = [
    ("w3.org/2005/atom", "atom"),
    ("purl.org/atom/ns", "atom"),
    ("podcastindex", "podcast"),
    ("webfeeds.org/rss", "webfeeds"),
    ("purl.oclc.org/net/rss_2.0/enc", "enc"),
    ("purl.org/rss/1.0/modules/content", "content"),
    ("purl.org/rss/1.0/modules/syndication", "sy"),
    ("purl.org/rss/1.0/modules/", "other"),
    ("purl.org/rss/1.0", OWN),
    ("my.netscape.com/rdf", OWN),
    ("userland.com/rss", OWN),
    ("purl.org/dc/elements", "dc"),
    ("purl.org/dc/terms", "dcterms"),
    ("search.yahoo.com/mrss", "media"),
    ("itunes.com/dtds", "itunes"),
    ("google.com/schemas/play-podcasts", "googleplay"),
    ("22-rdf-syntax-ns", "rdf"),
    ("w3.org/1999/xhtml", "xhtml"),
    ("rssnamespace.org/feedburner", "feedburner"),
];

/// What the root and the channel declare for all the items.
#[derive(Hash)]
pub struct Namespaces<'a> {
    is_atom: bool,
    /// The namespace of the root element, which is the format's own whatever it is.
    own: Option<Cow<'a, str>>,
    /// Each prefix with its vocabulary, if we know that.
    prefixes: Vec<(&'a str, Option<&'static str>)>,
}

impl<'a> Namespaces<'a> {
    pub fn of_root(root: &Tag<'a>, is_atom: bool) -> Self {
        let own = match root.name.split_once(':') {
            Some((prefix, name)) if !name.eq_ignore_ascii_case("rdf") => root.get(&format!("xmlns:{prefix}")),
            _ => root.get("xmlns"),
        };
        let mut namespaces = Self { is_atom, own, prefixes: Vec::new() };
        namespaces.declare(root);
        namespaces
    }

    pub fn declare(&mut self, tag: &Tag<'a>) {
        for (key, uri) in tag.attributes() {
            if let Some(prefix) = key.strip_prefix("xmlns:") {
                self.prefixes.insert(0, (prefix, self.of_uri(uri)));
            }
        }
    }

    pub fn is_declared(&self, prefix: &str) -> bool {
        self.prefixes.iter().any(|(declared, _)| *declared == prefix)
    }

    pub fn of_uri(&self, uri: &str) -> Option<&'static str> {
        if self.own.as_deref() == Some(uri) {
            return Some(OWN);
        }
        let uri = uri.to_ascii_lowercase();
        let (_, vocabulary) = VOCABULARIES.iter().find(|(part, _)| uri.contains(part))?;
        Some(if self.is_atom && *vocabulary == "atom" { OWN } else { vocabulary })
    }

    /// A prefix that is not declared, or whose namespace we do not know, is taken to be a usual one.
    pub fn of_prefix(&self, prefix: &str) -> Cow<'static, str> {
        match self.prefixes.iter().find(|(declared, _)| *declared == prefix) {
            Some((_, Some(vocabulary))) => Cow::from(*vocabulary),
            _ if self.is_atom && prefix.eq_ignore_ascii_case("atom") => OWN.into(),
            _ => prefix.to_ascii_lowercase().into(),
        }
    }
}
