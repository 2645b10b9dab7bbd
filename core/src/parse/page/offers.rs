//! The sources that a web page offers: the first steps of the **discovery** rule.

use std::collections::HashSet;

use url::Url;

use crate::http::Head;
use crate::limits::{NAME_CHARS, OFFERS};
use crate::model::records::SourceKind;
use crate::parse::markup::{Tag, Token, Tokens, unescape};
use crate::{text, urls};

#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub url: Url,
    pub title: Option<String>,
    pub kind: SourceKind,
}

impl Offer {
    fn of_feed(url: Url, title: &str) -> Self {
        Self { url: urls::bare(url), title: text::line(title, NAME_CHARS), kind: SourceKind::Feed }
    }

    fn is_of_comments(&self) -> bool {
        let names = text::fold(&format!("{} {}", self.url, self.title.as_deref().unwrap_or_default()));
        ["comments", "yorum akişi", "kommentar-feed"].iter().any(|words| names.contains(words))
    }
}

/// What its `<link>` tags and its Link header name, with feeds of comments last, and then its plain links to feeds.
pub fn offers(head: &Head, html: &str, page: &Url, base: &Url) -> Vec<Offer> {
    let mut declared = Vec::new();
    let mut linked = Vec::new();
    let mut tokens = Tokens::new(html);
    while let Some(token) = tokens.next() {
        match token {
            Token::Open(tag) if tag.is("script") => drop(tokens.raw_until_close("script")),
            Token::Open(tag) if tag.is("link") && declared.len() < OFFERS => {
                declared.extend(alternate(|name| tag.get(name).map(String::from), base));
            }
            Token::Open(tag) if tag.is("a") && linked.len() < OFFERS => {
                let label = tokens.clone().take(4).find_map(|token| match token {
                    Token::Text(label) if !label.trim().is_empty() => Some(label),
                    Token::Close(name) if name.eq_ignore_ascii_case("a") => Some(""),
                    _ => None,
                });
                linked.extend(plain_link(&tag, label.unwrap_or_default(), page, base));
            }
            _ => {}
        }
    }
    for link in head.links() {
        let parameter = |name: &str| if name == "href" { Some(link.target) } else { link.parameter(name) };
        declared.extend(alternate(|name| parameter(name).map(String::from), page));
    }
    declared.sort_by_key(Offer::is_of_comments);
    linked.sort_by_key(Offer::is_of_comments);
    let mut seen = HashSet::new();
    declared.into_iter().chain(linked).filter(|offer| seen.insert(offer.url.clone())).take(OFFERS).collect()
}

fn is_feed_type(kind: &str) -> bool {
    ["rss+xml", "atom+xml", "rdf+xml", "feed+json"].iter().any(|feed| kind.contains(feed))
}

fn alternate(attribute: impl Fn(&str) -> Option<String>, base: &Url) -> Option<Offer> {
    let lower = |name| attribute(name).unwrap_or_default().to_ascii_lowercase();
    let kind = lower("type");
    let is_feed =
        is_feed_type(&kind) || kind == "application/json" && lower("href").contains("feed") || kind.ends_with("/xml");
    let is_alternate = lower("rel").split_whitespace().any(|rel| rel == "alternate");
    if !is_feed || !is_alternate {
        return None;
    }
    let url = urls::resolve(base, &attribute("href")?)?;
    Some(Offer::of_feed(url, &attribute("title").unwrap_or_default()))
}

/// A link to another site's feed is more likely part of a blogroll, so it counts only at a feed service.
fn plain_link(tag: &Tag, label: &str, page: &Url, base: &Url) -> Option<Offer> {
    let href = tag.get("href")?;
    let lower = href.to_ascii_lowercase();
    let has_type = tag.get("type").is_some_and(|kind| is_feed_type(&kind));
    if !has_type && !["rss", "feed", "atom", ".xml"].iter().any(|word| lower.contains(word)) {
        return None;
    }
    let url = urls::resolve(base, &href)?;
    let site = urls::owners_domain(&url);
    let is_at_a_service = site == "feedburner.com" && url.path() != "/" && urls::host_name(&url).starts_with("feeds");
    let is_own = site == urls::owners_domain(page) && (has_type || is_plainly_a_feed(&url));
    (is_own || is_at_a_service).then(|| Offer::of_feed(url, &tag.get("title").unwrap_or(unescape(label))))
}

fn is_plainly_a_feed(url: &Url) -> bool {
    let path = url.path().to_ascii_lowercase();
    let file = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let says_feed = ["rss", "feed", "atom"].iter().any(|word| path.contains(word)) || file == "index.xml";
    let is_asked_for = url.query_pairs().any(|(name, value)| {
        matches!(&*name, "feed" | "format" | "type") && matches!(&*value, "rss" | "rss2" | "atom")
    });
    (says_feed && urls::is_named_like_a_feed(url) && !file.contains("sitemap")) || file == "feed.json" || is_asked_for
}
