//! An entry's HTML: its plain text, its first real image, and its sanitised form.

use std::borrow::Cow;
use std::cell::RefCell;

use url::Url;

use super::markup::{Tag, Token, Tokens, escape_into, unescape};
use crate::limits::{CONTENT_BYTES, NESTING, URL_BYTES};
use crate::urls;

/// HTML reopens these in every later block, so each one left open multiplies the work.
const MOST_OPEN_FORMATTING: usize = 8;
const LONGEST_TEXT: usize = 4096;
/// An element that the sanitiser drops. It parts a text wherever HTML moves that text to, as a comment would not.
const BREAK: &str = "<x></x>";

#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// Its content is never shown.
    Hidden,
    Block,
    /// A block that the next of its name closes.
    Item,
    Formatting,
    Inline,
    Void,
}

/// The elements that are kept, or whose content must go. Of any other, only the tags are dropped.
fn class(name: &str) -> Option<(&'static str, Class)> {
    macro_rules! table {
        ($($class:ident: $($name:literal)+;)+) => {
            match name { $($($name => Some(($name, Class::$class)),)+)+ _ => None }
        };
    }
    table! {
        Hidden: "script" "style" "template" "iframe" "svg" "textarea" "title" "select";
        Block: "div" "blockquote" "pre" "ul" "ol" "dl" "table" "thead" "tbody" "tfoot" "caption" "figure" "figcaption"
            "h1" "h2" "h3" "h4" "h5" "h6" "article" "section" "aside" "header" "footer" "details" "summary" "center";
        Item: "p" "li" "dt" "dd" "tr" "td" "th";
        Formatting: "a" "b" "i" "u" "s" "em" "strong" "code" "small" "strike" "tt";
        Inline: "span" "abbr" "cite" "q" "sub" "sup" "del" "ins" "mark" "kbd" "samp" "var" "time" "bdi" "ruby" "rt" "rp"
            "audio" "video";
        Void: "br" "hr" "img" "source";
    }
}

fn class_of(name: &str) -> Option<(&'static str, Class)> {
    class(name).or_else(|| class(&name.to_ascii_lowercase()))
}

/// One pass over a fragment.
#[derive(Default)]
pub struct Scan {
    pub text: String,
    pub image: Option<Url>,
    /// The same fragment with known tags only, balanced and of bounded depth: ammonia is quadratic in nesting.
    bounded: String,
    last_break: usize,
    open: Vec<(&'static str, Class)>,
}

impl Scan {
    pub fn of(html: &str, base: &Url) -> Self {
        let html = &html[..html.floor_char_boundary(CONTENT_BYTES)];
        let mut scan = Self {
            bounded: String::with_capacity(html.len() + 256),
            text: String::with_capacity(html.len()),
            ..Self::default()
        };
        let mut tokens = Tokens::new(html);
        while let Some(token) = tokens.next() {
            match token {
                Token::Text(text) | Token::CData(text) => {
                    scan.text.push_str(&if text.contains('&') { htmlize::unescape(text) } else { text.into() });
                    scan.write_text(text);
                }
                Token::Open(tag) => match class_of(tag.name) {
                    Some((name, Class::Hidden)) if !tag.is_empty => {
                        tokens.raw_until_close(name);
                    }
                    Some((_, Class::Hidden)) | None => {}
                    Some((name, class)) => scan.open(name, class, &tag, base),
                },
                Token::Close(name) => class_of(name).into_iter().for_each(|(name, class)| scan.close(name, class)),
                Token::Other(_) => {}
            }
        }
        scan
    }

    fn open(&mut self, name: &'static str, class: Class, tag: &Tag, base: &Url) {
        if matches!(class, Class::Block | Class::Item | Class::Void) {
            self.part_words();
        }
        if class == Class::Item && self.open.last() == Some(&(name, class)) {
            self.close(name, class);
        }
        let formatting = || self.open.iter().filter(|(_, class)| *class == Class::Formatting).count();
        if class != Class::Void {
            if self.open.len() >= NESTING || class == Class::Formatting && formatting() >= MOST_OPEN_FORMATTING {
                return;
            }
            self.open.push((name, class));
        }
        self.bounded.extend(["<", name]);
        let image = if name == "img" { image_source(tag) } else { None };
        if self.image.is_none() && image.as_ref().is_some_and(|source| is_real_image(tag, source)) {
            self.image = image.as_ref().and_then(|source| urls::resolve(base, source));
        }
        // A lazy image gets its real source in place of its placeholder.
        let is_kept = |key: &str| name != "img" || !key.eq_ignore_ascii_case("src");
        let attributes = tag.attributes().filter(|(key, _)| is_kept(key)).map(|(key, value)| (key, unescape(value)));
        for (key, value) in image.map(|source| ("src", source)).into_iter().chain(attributes) {
            if value.len() <= URL_BYTES {
                self.bounded.extend([" ", key, "=\""]);
                escape_into(&mut self.bounded, &value);
                self.bounded.push('"');
            }
        }
        self.bounded.push('>');
        if tag.is_empty && class != Class::Void {
            self.close(name, class);
        }
    }

    /// The sanitiser searches all the rest of a text for each character that it escapes. Breaks keep the texts short.
    fn write_text(&mut self, text: &str) {
        // HTML joins all the text that strays between a table's cells into one.
        let is_astray = matches!(self.open.last(), Some(("table" | "thead" | "tbody" | "tfoot" | "tr", _)));
        if is_astray && !text.trim_ascii().is_empty() {
            self.bounded.push_str(BREAK);
        }
        if self.bounded.len() + text.len() < self.last_break + LONGEST_TEXT && !text.contains('<') {
            return self.bounded.push_str(text);
        }
        for c in text.chars() {
            let may_be_in_entity = c.is_ascii_alphanumeric() || matches!(c, '#' | ';');
            if self.bounded.len() >= self.last_break + LONGEST_TEXT && !may_be_in_entity {
                self.bounded.push_str(BREAK);
                self.last_break = self.bounded.len();
            }
            if c == '<' { self.bounded.push_str("&lt;") } else { self.bounded.push(c) }
        }
    }

    fn part_words(&mut self) {
        if !self.text.ends_with(' ') {
            self.text.push(' ');
        }
    }

    fn close(&mut self, name: &str, class: Class) {
        if matches!(class, Class::Block | Class::Item) {
            self.part_words();
        }
        let Some(at) = self.open.iter().rposition(|(open, _)| *open == name) else { return };
        for (name, _) in self.open.drain(at..).rev() {
            self.bounded.extend(["</", name, ">"]);
        }
    }

    /// The fragment without anything that could run, and with absolute URLs. `None` if nothing is left.
    pub fn sanitised(&self, base: &Url) -> Option<String> {
        thread_local! {
            static CLEANER: RefCell<ammonia::Builder<'static>> = RefCell::new(cleaner());
        }
        let base = urls::as_base(base);
        let document = CLEANER.with_borrow_mut(|cleaner| {
            cleaner.url_relative(ammonia::UrlRelative::RewriteWithBase(base)).clean(self.bounded.trim())
        });
        let mut bytes = Vec::with_capacity(self.bounded.len() + 256);
        document.write_to(&mut bytes).ok()?;
        let clean = encoding_rs::UTF_8.decode_without_bom_handling(&bytes).0;
        (!clean.trim().is_empty()).then(|| clean.into_owned())
    }
}

fn cleaner() -> ammonia::Builder<'static> {
    let mut cleaner = ammonia::Builder::default();
    cleaner
        .url_schemes(["http", "https", "mailto"].into())
        .add_tags(["audio", "video", "source", "section", "tfoot"])
        .add_generic_attributes(["dir"])
        .add_tag_attributes("audio", ["src", "controls"])
        .add_tag_attributes("video", ["src", "controls", "poster", "width", "height"])
        .add_tag_attributes("source", ["src", "type"])
        // ammonia does not know that `cite` holds a URL.
        .rm_tag_attributes("blockquote", ["cite"])
        .rm_tag_attributes("q", ["cite"])
        .rm_tag_attributes("del", ["cite"])
        .rm_tag_attributes("ins", ["cite"]);
    cleaner
}

fn image_source<'a>(tag: &Tag<'a>) -> Option<Cow<'a, str>> {
    let rank = |key: &str| {
        ["data-src", "data-lazy-src", "data-original", "src"].iter().position(|name| key.eq_ignore_ascii_case(name))
    };
    let sources = tag.attributes().filter_map(|(key, value)| Some((rank(key)?, value.trim())));
    sources
        .filter(|(_, source)| !source.is_empty() && !source.starts_with("data:"))
        .min()
        .map(|(_, source)| unescape(source))
}

/// Whether an image is a picture, and not a tracking pixel, an emoji or a button.
fn is_real_image(tag: &Tag, source: &str) -> bool {
    const MARKS: [&str; 16] = [
        "/emoji/",
        "twemoji",
        "/smilies/",
        "/emoticons/",
        "feedburner.com/~",
        "feedblitz.com/~",
        "stats.wordpress.com",
        "pixel.wp.com",
        "doubleclick.net",
        "medium.com/_/stat",
        "/pixel.",
        "/pixel?",
        "/spacer.",
        "/blank.gif",
        "/1x1.",
        "gravatar.com/avatar",
    ];
    let is_tiny = |size: &str| size.trim().trim_end_matches("px").parse::<u32>().is_ok_and(|pixels| pixels <= 32);
    let rules_out = |key: &str, value: &str| match key.trim() {
        "width" | "height" => is_tiny(value),
        "display" => value.trim() == "none",
        "class" => value.contains("emoji") || value.contains("smiley"),
        _ => false,
    };
    let styles = |style: &str| {
        style.split(';').filter_map(|style| style.split_once(':')).any(|(key, value)| rules_out(key, value))
    };
    let source = source.to_ascii_lowercase();
    !MARKS.iter().any(|mark| source.contains(mark))
        && !tag
            .attributes()
            .any(|(key, value)| rules_out(&key.to_ascii_lowercase(), value) || key == "style" && styles(value))
}

/// Whether text of unknown type is meant as HTML. `The <div> element` is not.
pub fn looks_like_html(text: &str) -> bool {
    Tokens::new(text).any(|token| match token {
        Token::Open(tag) => tag.is("br") || tag.is("img") && tag.get("src").is_some(),
        Token::Close(name) => class_of(name).is_some() || name.eq_ignore_ascii_case("font"),
        Token::CData(_) => true,
        _ => false,
    })
}

/// Plain text as HTML, with its line breaks.
pub fn from_plain(text: &str) -> String {
    htmlize::escape_text(text.trim()).replace("\r\n", "\n").replace('\n', "<br>")
}
