//! What a web page says about itself, and when enough of it has arrived.

use select::document::Document;
use select::predicate::Name;
use url::Url;

use super::charset;
use super::markup::{Token, Tokens, escape_into, unescape};
use crate::config::{Pages, Policy};
use crate::http::{Failure, Head, body};
use crate::limits::{NAME_CHARS, PAGE_BYTES, PAGE_TAGS, SUMMARY_CHARS, TITLE_CHARS};
use crate::sources::page::PageFacts;
use crate::{text, urls};

/// How much of a page is worth reading.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    head_only: bool,
    /// Whether the rest of the head matters once the image is known.
    whole_head: bool,
}

impl Extent {
    pub fn of(policy: &Policy) -> Self {
        Self { head_only: policy.head_only, whole_head: policy.pages == Pages::New }
    }
}

/// The few tags that matter, without any nesting: select overflows its stack on deep pages, and is slow on big ones.
struct Outline {
    tags: String,
    is_complete: bool,
}

impl Outline {
    fn of(html: &str, extent: Extent) -> Self {
        let mut tokens = Tokens::new(html);
        let mut tags = String::new();
        let mut count = 0;
        let mut has_image = false;
        let mut has_title = false;
        let mut head_ended = false;
        while let Some(token) = tokens.next() {
            match token {
                Token::Open(tag) if tag.is("script") || tag.is("style") => {
                    tokens.raw_until_close(tag.name);
                }
                Token::Open(tag) if tag.is("title") && !has_title && !head_ended => {
                    has_title = true;
                    tags.push_str("<title>");
                    escape_into(&mut tags, &unescape(tokens.raw_until_close("title")));
                    tags.push_str("</title>");
                }
                Token::Open(tag) if (tag.is("meta") || tag.is("link") || tag.is("base")) && count < PAGE_TAGS => {
                    count += 1;
                    tags.extend(["<", tag.name]);
                    for name in ["property", "name", "content", "rel", "type", "href", "title"] {
                        if let Some(value) = tag.get(name) {
                            tags.extend([" ", name, "=\""]);
                            escape_into(&mut tags, &value);
                            tags.push('"');
                        }
                    }
                    tags.push('>');
                    let names_image = |name| tag.get(name).is_some_and(|key| key.eq_ignore_ascii_case("og:image"));
                    has_image |= (names_image("property") || names_image("name")) && tag.get("content").is_some();
                }
                Token::Open(tag) => head_ended |= tag.is("body"),
                Token::Close(name) => head_ended |= name.eq_ignore_ascii_case("head"),
                _ => {}
            }
            if extent.head_only && head_ended {
                break;
            }
        }
        let has_enough = has_image && (head_ended || has_title && !extent.whole_head);
        Self { tags, is_complete: if extent.head_only { head_ended } else { has_enough } }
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
            || Outline::of(&charset::decode(head.text("content-type"), &page).0, self.extent).is_complete
    }
}

fn may_be_html(head: &Head) -> bool {
    head.text("content-type").map(str::to_ascii_lowercase).is_none_or(|kind| kind.contains("html") || kind.is_empty())
}

/// A page's facts. What is not HTML has none.
pub fn read(head: &Head, raw: &[u8], url: &Url, extent: Extent) -> Result<PageFacts, Failure> {
    if !may_be_html(head) {
        return Ok(PageFacts::default());
    }
    let bytes = body::start(head, raw, PAGE_BYTES)?;
    Ok(Page::parse(&charset::decode(head.text("content-type"), &bytes).0, url, extent).facts())
}

pub(super) struct Page {
    tags: Document,
    base: Url,
}

impl Page {
    fn parse(html: &str, url: &Url, extent: Extent) -> Self {
        let tags = Document::from(Outline::of(html, extent).tags.as_str());
        let base = tags.find(Name("base")).find_map(|base| urls::resolve(url, base.attr("href")?));
        Self { base: base.unwrap_or_else(|| url.clone()), tags }
    }

    pub(crate) fn whole(html: &str, url: &Url) -> Self {
        Self::parse(&html[..html.floor_char_boundary(PAGE_BYTES)], url, Extent { head_only: false, whole_head: true })
    }

    /// The contents of the meta tags with these names, in the order of the names.
    fn metas<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        names.iter().flat_map(|name| {
            self.tags.find(Name("meta")).filter_map(move |meta| {
                let mut keys = ["property", "name"].into_iter().filter_map(|key| meta.attr(key));
                meta.attr("content").filter(|_| keys.any(|key| key.eq_ignore_ascii_case(name)))
            })
        })
    }

    pub(crate) fn facts(&self) -> PageFacts {
        const IMAGES: &[&str] =
            &["og:image", "og:image:url", "og:image:secure_url", "twitter:image", "twitter:image:src"];
        let line = |names, limit| self.metas(names).find_map(|value| text::line(&unescape(value), limit));
        let title = || text::line(&self.tags.find(Name("title")).next()?.text(), TITLE_CHARS);
        let mut authors = self.metas(&["author", "article:author"]).filter(|name| !name.contains("://"));
        PageFacts {
            title: line(&["og:title", "twitter:title"], TITLE_CHARS).or_else(title),
            description: line(&["og:description", "description", "twitter:description"], SUMMARY_CHARS),
            image: self.metas(IMAGES).find_map(|link| urls::resolve(&self.base, link)).map(String::from),
            author: authors.find_map(|name| text::line(name, NAME_CHARS)),
        }
    }

    /// The feeds that it names, with those of comments last.
    pub(crate) fn feeds(&self) -> Vec<Url> {
        let links = self.tags.find(Name("link")).filter_map(|link| {
            let lower = |name| link.attr(name).unwrap_or_default().to_ascii_lowercase();
            let kind = lower("type");
            let href = lower("href");
            let is_feed = ["rss+xml", "atom+xml", "rdf+xml", "feed+json"].iter().any(|feed| kind.contains(feed))
                || kind == "application/json" && href.contains("feed")
                || kind.ends_with("/xml");
            let url = urls::resolve(&self.base, link.attr("href")?)?;
            let is_comments = href.contains("comments") || lower("title").contains("comments");
            (is_feed && lower("rel").split_whitespace().any(|rel| rel == "alternate")).then_some((is_comments, url))
        });
        let mut links: Vec<_> = links.collect();
        links.sort_by_key(|(is_comments, _)| *is_comments);
        links.into_iter().map(|(_, url)| urls::bare(url)).collect()
    }
}
