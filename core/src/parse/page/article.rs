//! The article on a page, found by a port of Readability and sanitised like any content.

use dom_smoothie::Readability;
use url::Url;

use crate::limits::{ARTICLE_PAGE_ELEMENTS, NESTING, URL_BYTES};
use crate::parse::html::{Fragment, Place, is_inline};
use crate::parse::markup::{Tag, Token, Tokens};
use crate::urls;

/// With less text than this outside its links, what was found is a notice or a menu.
const LEAST_CHARS: usize = 250;

/// Their content is not markup, or is never shown.
const LEFT_OUT: [&str; 10] =
    ["script", "style", "svg", "template", "textarea", "title", "xmp", "select", "noembed", "noframes"];
/// They would change how the parser reads the rest.
const NOT_COPIED: [&str; 6] = ["html", "head", "body", "plaintext", "frameset", "base"];
const VOID: [&str; 11] = ["area", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track"];
/// The next of its kind ends one of these.
const CLOSING_TAG_OPTIONAL: [&str; 7] = ["p", "li", "dt", "dd", "tr", "td", "th"];

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum NoArticle {
    #[error("the page holds no article that can be found; it may need a sign-in or scripts")]
    NotFound,
    #[error("the page asks with noindex or noarchive that no copy of it is kept (rule full-text)")]
    Withheld,
}

/// `base` is what the page's relative links count from.
pub fn extract(html: &str, url: &Url, base: &Url) -> Result<String, NoArticle> {
    let found = Readability::new(bounded(html), None, None).and_then(|mut page| page.parse());
    let found = found.map_err(|_| NoArticle::NotFound)?;
    let key = urls::page_key(url);
    let place = Place { base: &urls::as_base(base), page: Some(key), key };
    let content = Fragment::read(&found.content, place, true).content;
    content.filter(|content| chars_outside_links(content) >= LEAST_CHARS).ok_or(NoArticle::NotFound)
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The page with few and shallow elements, all closed in order. An HTML parser then has no formatting to reopen.
fn bounded(html: &str) -> String {
    let mut copy = ShallowCopy::default();
    let mut tokens = Tokens::new(html);
    while let (start, Some(token)) = (tokens.at, tokens.next()) {
        match token {
            Token::Open(tag) if is_among(&LEFT_OUT, tag.name) && !tag.is_empty => _ = tokens.raw_until_close(tag.name),
            Token::Open(tag) if is_among(&LEFT_OUT, tag.name) || is_among(&NOT_COPIED, tag.name) => {}
            Token::Open(_) if copy.elements == ARTICLE_PAGE_ELEMENTS => break,
            Token::Open(tag) => copy.open(&tag),
            Token::Close(name) => copy.close(name),
            Token::Text(_) => copy.html.push_str(&tokens.since(start).replace('<', "&lt;")),
            Token::CData(_) | Token::Other(_) => {}
        }
    }
    copy.html
}

#[derive(Default)]
struct ShallowCopy<'a> {
    html: String,
    open: Vec<&'a str>,
    elements: usize,
}

impl<'a> ShallowCopy<'a> {
    fn open(&mut self, tag: &Tag<'a>) {
        let is_void = is_among(&VOID, tag.name);
        if !is_inline(tag.name) && !is_void {
            self.close_from(self.open.iter().position(|name| is_inline(name)));
        }
        if is_among(&CLOSING_TAG_OPTIONAL, tag.name) && self.open.last().is_some_and(|last| tag.is(last)) {
            self.close(tag.name);
        }
        if self.open.len() == NESTING && !is_void {
            return;
        }
        self.elements += 1;
        self.html.extend(["<", tag.name]);
        for (name, value) in tag.attributes() {
            if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') && value.len() <= URL_BYTES {
                self.html.extend([" ", name, "=\"", &value.replace('"', "&quot;"), "\""]);
            }
        }
        self.html.push('>');
        if !is_void {
            self.open.push(tag.name);
        }
    }

    fn close(&mut self, name: &str) {
        self.close_from(self.open.iter().rposition(|open| open.eq_ignore_ascii_case(name)));
    }

    fn close_from(&mut self, depth: Option<usize>) {
        for name in self.open.drain(depth.unwrap_or(self.open.len())..).rev() {
            self.html.extend(["</", name, ">"]);
        }
    }
}

fn chars_outside_links(content: &str) -> usize {
    let mut is_in_link = false;
    let mut count = 0;
    for token in Tokens::new(content) {
        match token {
            Token::Open(tag) if tag.is("a") => is_in_link = true,
            Token::Close("a") => is_in_link = false,
            Token::Text(text) if !is_in_link => count += text.trim().chars().count(),
            _ => {}
        }
    }
    count
}
