//! The few tags of a page that matter, and when enough of the page has arrived to have them.

use crate::config::{Pages, Policy};
use crate::http::{Head, body};
use crate::limits::{LINKED_DATA_BLOCKS, PAGE_BYTES, PAGE_TAGS};
use crate::parse::charset;
use crate::parse::markup::{Tag, Token, Tokens, escape_into, unescape};

/// How much of a page is worth reading.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    head_only: bool,
    /// Whether more than the image is wanted.
    wants_everything: bool,
}

impl Extent {
    pub(super) const WHOLE: Self = Self { head_only: false, wants_everything: true };

    pub fn of(policy: &Policy) -> Self {
        Self { head_only: policy.head_only, wants_everything: policy.pages == Pages::New }
    }
}

/// select overflows its stack on deep pages and is slow on big ones, so it gets these tags without any nesting.
#[derive(Default)]
pub(super) struct Outline<'a> {
    pub tags: String,
    /// The page's blocks of JSON-LD.
    pub linked_data: Vec<&'a str>,
    count: usize,
    has_image: bool,
    has_title: bool,
    has_head_ended: bool,
}

impl<'a> Outline<'a> {
    pub fn of(html: &'a str, extent: Extent) -> Self {
        let mut outline = Self::default();
        let mut tokens = Tokens::new(html);
        while let Some(token) = tokens.next()
            && !(extent.head_only && outline.has_head_ended)
        {
            match token {
                Token::Open(tag) if tag.is("script") || tag.is("style") => {
                    let text = tokens.raw_until_close(tag.name);
                    let is_linked_data =
                        tag.get("type").is_some_and(|kind| kind.to_ascii_lowercase().contains("ld+json"));
                    if is_linked_data && tokens.left() > 0 && outline.linked_data.len() < LINKED_DATA_BLOCKS {
                        outline.linked_data.push(text);
                    }
                }
                Token::Open(tag) if tag.is("title") && !outline.has_title && !outline.has_head_ended => {
                    outline.has_title = true;
                    outline.tags.push_str("<title>");
                    escape_into(&mut outline.tags, &unescape(tokens.raw_until_close("title")));
                    outline.tags.push_str("</title>");
                }
                Token::Open(tag) if tag.is("meta") || tag.is("link") || tag.is("base") => outline.copy(&tag),
                Token::Open(tag) => outline.has_head_ended |= tag.is("body"),
                Token::Close(name) => outline.has_head_ended |= name.eq_ignore_ascii_case("head"),
                _ => {}
            }
        }
        outline
    }

    fn copy(&mut self, tag: &Tag) {
        if self.count == PAGE_TAGS {
            return;
        }
        self.count += 1;
        self.tags.extend(["<", tag.name]);
        for name in ["property", "name", "itemprop", "content", "rel", "type", "href", "title"] {
            if let Some(value) = tag.get(name) {
                self.tags.extend([" ", name, "=\""]);
                escape_into(&mut self.tags, &value);
                self.tags.push('"');
            }
        }
        self.tags.push('>');
        let names_image = |name| tag.get(name).is_some_and(|key| key.eq_ignore_ascii_case("og:image"));
        self.has_image |= (names_image("property") || names_image("name")) && tag.get("content").is_some();
    }

    /// The head is always read to its end, since a robots meta tag may stand anywhere in it.
    fn is_complete(&self, extent: Extent) -> bool {
        let names_author = || self.linked_data.iter().any(|block| block.contains("\"author\""));
        self.has_head_ended && (extent.head_only || self.has_image && (!extent.wants_everything || names_author()))
    }
}

/// Watches a page arrive, for the **page-once** rule's "nothing more to learn".
pub struct Watch {
    extent: Extent,
    looked_at: usize,
    work: usize,
}

impl Watch {
    pub fn new(extent: Extent) -> Self {
        Self { extent, looked_at: 0, work: 0 }
    }

    /// Whether the connection can be closed, given all that has arrived.
    pub fn has_enough(&mut self, head: &Head, raw: &[u8]) -> bool {
        if raw.len() >= PAGE_BYTES || !may_be_html(head) {
            return true;
        }
        // Each look reads from the start. Once that adds up, look only when the page has grown by half.
        if self.work > PAGE_BYTES && raw.len() < self.looked_at + self.looked_at / 2 {
            return false;
        }
        let page = body::start(head, raw, PAGE_BYTES).unwrap_or_default();
        self.looked_at = raw.len();
        self.work = self.work + page.len() + 1000;
        page.len() == PAGE_BYTES
            || Outline::of(&charset::decode(None, head, &page).text, self.extent).is_complete(self.extent)
    }
}

pub(super) fn may_be_html(head: &Head) -> bool {
    head.text("content-type").map(str::to_ascii_lowercase).is_none_or(|kind| kind.contains("html") || kind.is_empty())
}
