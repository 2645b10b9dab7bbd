//! An entry's HTML: its plain text, its picture, and its sanitised form.

mod anchors;
mod bounded;
mod elements;
mod images;
mod place;
mod plain_text;
mod rewrite;
mod sanitiser;
mod shown;
mod style;

use std::borrow::Cow;

use elements::Element;
pub use images::Picture;
pub use place::Place;
use rewrite::Rewrite;
use url::Url;

use super::markup::{self, Tag, Token, Tokens};
use crate::limits::{CONTENT_BYTES, CONTENT_GROWTH, CONTENT_SLACK_BYTES};

pub struct Fragment {
    /// Its text, without a closing link to the entry's own page.
    pub summary: String,
    pub picture: Option<Picture>,
    /// Without anything that could run, and with absolute URLs. `None` if it was not wanted, or nothing is left.
    pub content: Option<String>,
    /// Whether the content has been cut at its limit.
    pub is_cut: bool,
}

impl Fragment {
    pub fn read(html: &str, place: Place, wants_content: bool) -> Self {
        let html = with_addresses_as_text(markup::cut(html, CONTENT_BYTES));
        let html = with_line_breaks(&html);
        let html = with_controls_as_meant(&html);
        let limit =
            if wants_content { CONTENT_BYTES.min(CONTENT_GROWTH * html.len() + CONTENT_SLACK_BYTES) } else { 0 };
        let mut budget = limit;
        loop {
            let rewrite = Rewrite::of(&html, place, budget);
            let written = rewrite.html.html.trim();
            let content = if written.is_empty() { String::new() } else { sanitiser::sanitise(written) };
            if content.len() <= limit {
                return Self {
                    content: if content.trim().is_empty() { None } else { Some(content) },
                    is_cut: wants_content && rewrite.html.is_cut,
                    picture: rewrite.picture,
                    summary: rewrite.text.into_summary(place),
                };
            }
            // The sanitiser adds tags and escapes of its own, so the budget shrinks by as much as it has added.
            budget = budget.min(written.len()) * limit / content.len() * 9 / 10;
        }
    }
}

/// The text of a fragment that is only a title or a name.
pub fn text_of(html: &str, base: &Url) -> String {
    Rewrite::of(html, Place { base, page: None, key: 0 }, 0).text.text
}

/// What sanitised content says, without markup and spaces. The text of an embed's link is ours, so it is left out.
pub fn wording_of(html: &str) -> String {
    let mut wording = String::new();
    let mut is_in_embed = false;
    for token in Tokens::new(html) {
        match token {
            Token::Open(tag) => is_in_embed = tag.get("data-embed").is_some(),
            Token::Text(text) if !is_in_embed => wording.extend(text.split_whitespace()),
            _ => is_in_embed = false,
        }
    }
    wording
}

/// The text of sanitised content, with a space wherever its tags divide words.
pub fn words_of(html: &str) -> String {
    let mut words = String::with_capacity(html.len());
    for token in Tokens::new(html) {
        match token {
            Token::Text(text) => words.push_str(&markup::unescape(text)),
            Token::Open(Tag { name, .. }) | Token::Close(name) if is_inline(name) => {}
            _ if words.is_empty() || words.ends_with(' ') => {}
            _ => words.push(' '),
        }
    }
    words
}

/// Whether an element may stand within a word. HTML's formatting elements are all among these.
pub fn is_inline(name: &str) -> bool {
    const NAMES: [&str; 19] = [
        "a", "abbr", "b", "big", "code", "em", "font", "i", "mark", "nobr", "s", "small", "span", "strike", "strong",
        "sub", "tt", "u", "wbr",
    ];
    NAMES.iter().any(|inline| name.eq_ignore_ascii_case(inline))
}

/// People put angle brackets around an address, which makes it look like a tag.
fn with_addresses_as_text(html: &str) -> Cow<'_, str> {
    if html.contains("<http") { html.replace("<http", "&lt;http").into() } else { html.into() }
}

fn with_controls_as_meant(html: &str) -> Cow<'_, str> {
    let is_control = |at: usize| html.as_bytes()[at + 1] < 0xa0;
    if !memchr::memchr_iter(0xc2, html.as_bytes()).any(is_control) {
        return html.into();
    }
    html.chars().map(crate::text::as_meant).collect::<String>().into()
}

/// Text without any tags, such as show notes, has only its lines for a structure.
fn with_line_breaks(html: &str) -> Cow<'_, str> {
    let has_tags = || Tokens::new(html).any(|token| matches!(token, Token::Open(_) | Token::Close(_)));
    if !html.trim().contains('\n') || has_tags() {
        return html.into();
    }
    let mut lines: Vec<&str> = html.trim().lines().map(str::trim).collect();
    lines.dedup_by(|line, before| line.is_empty() && before.is_empty());
    lines.join("<br>").into()
}

/// Whether text of unknown type is meant as HTML. `The <div> element` is not.
pub fn looks_like_html(text: &str) -> bool {
    Tokens::new(text).any(|token| match token {
        Token::Open(tag) => tag.is("br") || tag.is("img") && tag.get("src").is_some(),
        Token::Close(name) => {
            Element::named(name).is_some() || elements::hides_its_content(name) || name.eq_ignore_ascii_case("font")
        }
        Token::CData(_) => true,
        _ => false,
    })
}

/// Plain text as HTML, with its line breaks.
pub fn from_plain(text: &str) -> String {
    htmlize::escape_text(text.trim()).replace("\r\n", "\n").replace('\n', "<br>")
}
