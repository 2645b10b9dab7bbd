//! The few tags of a page that matter, as the site wrote them, and when enough of the page has arrived to have them.

use crate::config::{Pages, Policy};
use crate::http::{Head, body};
use crate::limits::{HEADLESS_PAGE_BYTES, LINKED_DATA_BLOCKS, PAGE_BYTES, PAGE_TAGS};
use crate::parse::charset;
use crate::parse::markup::{Tag, Token, Tokens};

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
    /// Whether another meta tag gives a title, description, image or author.
    has_other_fact: bool,
    has_head_ended: bool,
    /// Whether the head has ended without a title, description, image or author.
    is_head_bare: bool,
    /// Whether all has been read that `head_only` allows.
    is_at_limit: bool,
}

impl<'a> Outline<'a> {
    pub fn of(html: &'a str, extent: Extent) -> Self {
        let mut outline = Self::default();
        let mut tokens = Tokens::new(html);
        let mut is_in_svg = false;
        while !outline.is_at_limit
            && let (start, Some(token)) = (tokens.at, tokens.next())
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
                Token::Open(tag) if tag.is("title") && !is_in_svg && outline.wants_title() => {
                    outline.has_title = true;
                    outline.tags.extend(["<title>", &tokens.raw_until_close("title").replace('<', "&lt;"), "</title>"]);
                }
                Token::Open(tag) if tag.is("meta") || tag.is("link") || tag.is("base") => {
                    outline.copy(&tag, tokens.since(start))
                }
                Token::Open(tag) if tag.is("svg") => is_in_svg = !tag.is_empty,
                Token::Close(name) if name.eq_ignore_ascii_case("svg") => is_in_svg = false,
                Token::Open(tag) if tag.is("body") => outline.end_head(),
                Token::Close(name) if name.eq_ignore_ascii_case("head") => outline.end_head(),
                _ => {}
            }
            let may_read_on = outline.is_head_bare && tokens.at < HEADLESS_PAGE_BYTES;
            outline.is_at_limit = extent.head_only && outline.has_head_ended && !may_read_on;
        }
        outline
    }

    fn wants_title(&self) -> bool {
        !self.has_title && (!self.has_head_ended || self.is_head_bare)
    }

    fn end_head(&mut self) {
        if !self.has_head_ended {
            self.has_head_ended = true;
            self.is_head_bare = !(self.has_title || self.has_image || self.has_other_fact || self.has_linked_article());
        }
    }

    fn has_linked_article(&self) -> bool {
        self.linked_data.iter().any(|block| block.contains("\"headline\"") || block.contains("\"author\""))
    }

    /// A tag is mended only if select would find other attributes in it, or other tags.
    fn copy(&mut self, tag: &Tag, written: &str) {
        if self.count == PAGE_TAGS {
            return;
        }
        self.count += 1;
        if tag.is_well_formed() {
            self.tags.push_str(written);
        } else {
            tag.write_well_formed(None, &mut self.tags);
        }
        if tag.get("content").is_none() {
            return;
        }
        for key in ["property", "name"].into_iter().filter_map(|name| tag.get(name)) {
            let key = key.to_ascii_lowercase();
            self.has_image |= key == "og:image";
            self.has_other_fact |= matches!(key.rsplit(':').next(), Some("title" | "description" | "image" | "author"));
        }
    }

    /// The head is always read to its end, since a robots meta tag may stand anywhere in it.
    fn is_complete(&self, extent: Extent) -> bool {
        let names_author = || self.linked_data.iter().any(|block| block.contains("\"author\""));
        self.is_at_limit || self.has_head_ended && self.has_image && (!extent.wants_everything || names_author())
    }
}

/// A body can take long to inflate and still come to nothing.
const LEAST_WORK_OF_A_LOOK: usize = PAGE_BYTES / 32;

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
        self.work += page.len().max(LEAST_WORK_OF_A_LOOK);
        page.len() == PAGE_BYTES
            || Outline::of(&charset::decode(None, head, &page).text, self.extent).is_complete(self.extent)
    }
}

pub(super) fn may_be_html(head: &Head) -> bool {
    head.text("content-type").map(str::to_ascii_lowercase).is_none_or(|kind| kind.contains("html") || kind.is_empty())
}
