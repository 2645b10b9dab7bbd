//! One pass over a fragment, which gives its text, its picture, and the HTML that the sanitiser is to see.

use std::borrow::Cow;

use super::anchors::Anchors;
use super::bounded::{Attributes, Bounded};
use super::elements::{Class, Element};
use super::images::{self, Picture, SourceSet};
use super::place::Place;
use super::plain_text::PlainText;
use super::sanitiser::opens_an_app;
use super::shown::Shown;
use crate::limits::URL_BYTES;
use crate::parse::markup::{Tag, Token, unescape};
use crate::urls;

pub struct Rewrite<'a> {
    pub html: Bounded,
    pub text: PlainText,
    /// The first real picture, and a thumbnail only if there is no other.
    pub picture: Option<Picture>,
    place: Place<'a>,
    anchors: Anchors,
    /// The address of the image or embed just before. Its fallback often follows with the same one.
    last_address: String,
    /// What the `<source>` elements of the open `<picture>` offer.
    picture_source: Option<String>,
}

impl<'a> Rewrite<'a> {
    /// With a `budget` of zero it writes no HTML.
    pub fn of(html: &str, place: Place<'a>, budget: usize) -> Self {
        let mut rewrite = Self {
            html: Bounded::new(budget),
            text: PlainText::default(),
            picture: None,
            place,
            anchors: if budget > 0 { Anchors::of(html, place) } else { Anchors::default() },
            last_address: String::new(),
            picture_source: None,
        };
        rewrite.html.html.reserve(html.len().min(budget));
        rewrite.text.text.reserve(html.len());
        let mut tokens = Shown::new(html);
        while let Some(token) = tokens.next(|name| rewrite.html.is_open(name)) {
            match token {
                Token::Text(text) | Token::CData(text) => rewrite.write_text(text),
                Token::Open(tag) => rewrite.open(&tag),
                Token::Close(name) => Element::named(name).into_iter().for_each(|element| rewrite.close(element)),
                Token::Other(_) => {}
            }
        }
        rewrite
    }

    fn write_text(&mut self, text: &str) {
        self.text.write(text);
        self.html.write_text(text);
        if !text.trim_ascii().is_empty() {
            self.last_address.clear();
        }
    }

    fn open(&mut self, tag: &Tag) {
        let Some(element) = Element::named(tag.name) else { return self.link_to_embed(tag) };
        if element.is_block() {
            self.html.close("math");
        }
        // HTML and MathML are parsed by different rules, so neither may stand inside the other.
        if (element.class == Class::Math && element.name != "math") != self.html.is_open("math") {
            return;
        }
        self.text.open(element);
        let mut attributes = Attributes::new();
        if element.name == "img" && !self.add_image_sources(tag, &mut attributes) {
            return;
        }
        self.add_attributes(element, tag, &mut attributes);
        self.html.open(element, &attributes);
        if tag.is_empty && element.class != Class::Void {
            self.close(element);
        }
    }

    fn close(&mut self, element: Element) {
        self.text.close(element);
        self.html.close(element.name);
        if element.name == "picture" {
            self.picture_source = None;
        }
    }

    fn add_attributes<'t>(&mut self, element: Element, tag: &Tag<'t>, attributes: &mut Attributes<'t>) {
        for (name, value) in tag.attributes().filter(|(_, value)| value.len() <= URL_BYTES) {
            let Some(name) = element.attribute(name) else { continue };
            let value = unescape(value);
            let value = match name {
                "src" if element.name == "img" => None,
                "id" | "srcset" | "controls" | "data-embed" => None,
                "href" => self.link(&value).map(Cow::from),
                "src" | "poster" => urls::absolute(self.place.base, &value).map(|url| url.into_owned().into()),
                "class" => {
                    value.split_whitespace().find(|it| it.starts_with("language-")).map(|it| it.to_owned().into())
                }
                _ => Some(value),
            };
            attributes.extend(value.map(|value| (name, value)));
        }
        attributes.extend(self.anchors.id_of(tag).map(|id| ("id", id.clone().into())));
        match element.name {
            // Nothing plays by itself here, so a player without controls would be of no use.
            "audio" | "video" => attributes.push(("controls", "".into())),
            "source" => {
                let set = SourceSet::of(tag, self.place.base);
                if set.largest.is_some() {
                    attributes.push(("srcset", set.attribute.into()));
                }
                self.picture_source = set.largest.or(self.picture_source.take());
            }
            _ => {}
        }
    }

    fn link(&mut self, written: &str) -> Option<String> {
        if let Some(local) = self.anchors.local_link(written, self.place) {
            return Some(local);
        }
        let written = written.trim();
        let url = if opens_an_app(written) { written.into() } else { urls::absolute(self.place.base, written)? };
        self.text.open_link(&url);
        Some(url.into_owned())
    }

    /// Returns whether the image is kept. One that is kept always has a `src`.
    fn add_image_sources(&mut self, tag: &Tag, attributes: &mut Attributes) -> bool {
        let set = SourceSet::of(tag, self.place.base);
        let own = images::address(tag).and_then(|url| Some(urls::absolute(self.place.base, &url)?.into_owned()));
        // Beside a `srcset`, a blank image only holds the place of the real one.
        let own = own.filter(|url| set.largest.is_none() || !images::is_tracker([None, None], url));
        let source = own.or(set.largest).or(self.picture_source.take()).or_else(|| images::inline_data(tag));
        let size = images::size(tag);
        let Some(source) = source.filter(|url| !images::is_tracker(size, url)) else { return false };
        // Two equal images in a row are meant, like two emoji, unless the first one loads lazily.
        if source == std::mem::take(&mut self.last_address) {
            return false;
        }
        if tag.get("src").is_none_or(|src| src.starts_with("data:")) || tag.get("data-src").is_some() {
            self.last_address.clone_from(&source);
        }
        if self.picture.as_ref().is_none_or(Picture::is_thumbnail) {
            let found = images::picture(tag, &source, size).filter(|it| self.picture.is_none() || !it.is_thumbnail());
            self.picture = found.or(self.picture.take());
        }
        attributes.push(("src", source.into()));
        if !set.attribute.is_empty() {
            attributes.push(("srcset", set.attribute.into()));
        }
        true
    }

    /// Writes a plain link in place of a frame or a plug-in, from which a reader can put a player back.
    fn link_to_embed(&mut self, tag: &Tag) {
        let names_movie = || tag.get("name").is_some_and(|name| name.eq_ignore_ascii_case("movie") || name == "src");
        let (kind, address) = match tag.name.to_ascii_lowercase().as_str() {
            "iframe" => ("iframe", images::address(tag)),
            "embed" => ("embed", images::address(tag)),
            "object" => ("object", tag.get("data")),
            "param" if names_movie() => ("object", tag.get("value")),
            _ => return,
        };
        let Some(url) = address.as_ref().and_then(|address| urls::absolute(self.place.base, address)) else { return };
        // A player that stretches to its page often has one size of 0 or 1, and the other in per cent.
        let size = images::size(tag);
        let size = if size.contains(&None) { [None; 2] } else { size };
        if url == self.last_address || images::is_tracker(size, &url) {
            return;
        }
        let Some(link) = Element::named("a") else { return };
        self.html.open(link, &vec![("href", url.clone()), ("data-embed", kind.into())]);
        self.html.write_text(&htmlize::escape_text(tag.get("title").unwrap_or(url.clone())));
        self.html.close(link.name);
        self.text.part_words();
        self.last_address = url.into_owned();
    }
}
