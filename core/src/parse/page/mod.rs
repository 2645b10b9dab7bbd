//! What a web page says about itself.

mod article;
mod linked_data;
mod offers;
mod outline;
mod site_name;
mod wishes;

use std::borrow::Cow;
use std::cmp::Reverse;

pub use article::NoArticle;
use linked_data::LinkedData;
pub use offers::Offer;
pub use outline::{Extent, Watch};
use outline::{Outline, may_be_html};
use select::document::Document;
use select::predicate::Name;
use site_name::SiteNames;
use url::Url;
use wishes::Wishes;

use super::html::Picture;
use super::markup::unescape;
use super::{charset, dates};
use crate::config::{Config, Zone};
use crate::http::{Failure, Head, body};
use crate::limits::{ARTICLE_PAGE_BYTES, AUTHORS, NAME_CHARS, PAGE_BYTES, SUMMARY_CHARS, TITLE_CHARS};
use crate::model::page::PageFacts;
use crate::model::records::Author;
use crate::time::Time;
use crate::{text, urls};

const IMAGES: &[&str] = &["og:image", "og:image:url", "og:image:secure_url", "twitter:image", "twitter:image:src"];
const HEADLINES: usize = 8;
const DATES: &[&str] = &["article:published_time", "datePublished", "pubdate", "DC.date.issued", "date"];

/// The facts that a page lets us take. What is not HTML has none.
pub fn read(head: &Head, raw: &[u8], url: &Url, config: &Config) -> Result<PageFacts, Failure> {
    if !may_be_html(head) {
        return Ok(PageFacts::default());
    }
    let policy = config.policy_for(url);
    let bytes = body::start(head, raw, PAGE_BYTES)?;
    let page = Page::parse(&charset::decode(config.charset_for(url), head, &bytes).text, url, Extent::of(&policy));
    Ok(page.wishes(head, config).apply(page.facts(policy.zone)).shortened(&policy))
}

/// The **full-text** rule: as [`read`], and with the page's article.
pub fn read_whole(
    head: &Head,
    raw: &[u8],
    url: &Url,
    config: &Config,
) -> Result<(PageFacts, Result<String, NoArticle>), Failure> {
    if !may_be_html(head) {
        return Ok((PageFacts::default(), Err(NoArticle::NotFound)));
    }
    let bytes = body::start(head, raw, ARTICLE_PAGE_BYTES)?;
    let html = charset::decode(config.charset_for(url), head, &bytes).text;
    let page = Page::whole(&html, url);
    let wishes = page.wishes(head, config);
    let article =
        if wishes.allow_a_copy() { article::extract(&html, url, &page.base) } else { Err(NoArticle::Withheld) };
    let policy = config.policy_for(url);
    Ok((wishes.apply(page.facts(policy.zone)).shortened(&policy), article))
}

/// Whether the X-Robots-Tag of an answer says `noai`.
pub fn refuses_ai(head: &Head, config: &Config) -> bool {
    let mut wishes = Wishes::default();
    head.lines("x-robots-tag").for_each(|directives| wishes.read(directives, config.bot.name.as_str()));
    wishes.no_ai
}

pub(super) struct Page {
    tags: Document,
    linked_data: LinkedData,
    url: Url,
    base: Url,
}

fn line(value: &str, limit: usize) -> Option<String> {
    text::line(&unescape(value), limit)
}

/// Open Graph wants the address of a profile as the author, which sites also write without a scheme or a host.
fn is_address(name: &str) -> bool {
    let starts_with_host = |(host, _): (&str, &str)| host.is_empty() || host.contains('.') && !host.contains(' ');
    name.contains("://") || name.split_once('/').is_some_and(starts_with_host)
}

impl Page {
    fn parse(html: &str, url: &Url, extent: Extent) -> Self {
        let outline = Outline::of(html, extent);
        let tags = Document::from(outline.tags.as_str());
        let base = tags.find(Name("base")).find_map(|base| urls::resolve(url, base.attr("href")?));
        let linked_data = LinkedData::of(&outline.linked_data);
        Self { base: base.unwrap_or_else(|| url.clone()), url: url.clone(), tags, linked_data }
    }

    pub(crate) fn whole(html: &str, url: &Url) -> Self {
        Self::parse(&html[..html.floor_char_boundary(PAGE_BYTES)], url, Extent::WHOLE)
    }

    /// The contents of the meta tags with these names, in the order of the names.
    fn metas<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        names.iter().flat_map(|name| {
            self.tags.find(Name("meta")).filter_map(move |meta| {
                let mut keys = ["property", "name", "itemprop"].into_iter().filter_map(|key| meta.attr(key));
                if keys.any(|key| key.eq_ignore_ascii_case(name)) { meta.attr("content") } else { None }
            })
        })
    }

    fn wishes(&self, head: &Head, config: &Config) -> Wishes {
        let agent = config.bot.name.as_str();
        let mut wishes = Wishes::default();
        for directives in head.lines("x-robots-tag").chain(self.metas(&["robots", agent])) {
            wishes.read(directives, agent);
        }
        wishes
    }

    /// The **page-fields** rule.
    pub(crate) fn facts(&self, zone: Zone) -> PageFacts {
        let site = SiteNames::new(
            self.metas(&["og:site_name", "application-name"]).chain(self.linked_data.site_names()),
            &self.url,
        );
        let descriptions = self.metas(&["og:description", "description", "twitter:description"]);
        // HTML decodes no entity inside a script, but many templates write them there all the same.
        let images = self.metas(IMAGES).map(Cow::from).chain(self.linked_data.images().map(unescape));

        let pictures = images.filter_map(|link| urls::resolve(&self.base, &link));
        let mut pictures = pictures.map(|url| Picture { url: url.into(), width: None });
        PageFacts {
            title: self.title(&site),
            description: descriptions
                .chain(self.linked_data.texts("description"))
                .find_map(|it| line(it, SUMMARY_CHARS)),
            image: pictures.find(Picture::is_real).map(|picture| picture.url),
            published: self.published(zone),
            section: self.metas(&["article:section"]).find_map(|section| line(section, NAME_CHARS)),
            canonical: self.canonical().map(String::from),
            genre: self.linked_data.genre(),
            ..PageFacts::by(self.authors(&site))
        }
    }

    /// The title as a browser's tab shows it.
    pub(crate) fn tab_title(&self) -> Option<String> {
        text::line(&self.tags.find(Name("title")).next()?.text(), TITLE_CHARS)
    }

    /// Of several dates, the first of those that say most.
    fn published(&self, zone: Zone) -> Option<Time> {
        let written = self.linked_data.texts("datePublished").map(unescape).chain(self.metas(DATES).map(Cow::from));
        let read = written.filter_map(|date| dates::parse_with_exactness(&date, zone));
        read.min_by_key(|(_, exactness)| Reverse(*exactness)).map(|(time, _)| time)
    }

    fn title(&self, site: &SiteNames) -> Option<String> {
        let headlines = self.metas(&["og:title", "twitter:title"]).chain(self.linked_data.texts("headline"));
        let headlines = Vec::from_iter(headlines.filter_map(|headline| line(headline, TITLE_CHARS)).take(HEADLINES));
        if let Some(title) = headlines.first() {
            let title = site.strip(title).unwrap_or(title);
            let bare = headlines.iter().find_map(|headline| SiteNames::strip_beyond(title, headline));
            return Some(bare.unwrap_or(title).to_owned());
        }
        let title = self.tab_title()?;
        let before_bar = || Some(title.rsplit_once(" | ")?.0);
        Some(site.strip(&title).or_else(before_bar).unwrap_or(&title).to_owned())
    }

    /// The authors of the first place that names a person, or else a desk. The site itself is none.
    fn authors(&self, site: &SiteNames) -> Vec<Author> {
        let author = |name: &str, url: Option<&str>| {
            let name = line(name, NAME_CHARS).filter(|name| !is_address(name) && !site.has(name))?;
            let is_no_name = name.contains('@') || !name.contains(char::is_alphabetic);
            let url = url.and_then(|url| urls::resolve(&self.base, &unescape(url))).map(String::from);
            (!is_no_name).then_some(Author { name, url })
        };
        let mut places = vec![Vec::from_iter(self.linked_data.people().filter_map(|(name, url)| author(name, url)))];
        for name in ["article:author", "articleAuthor", "author"] {
            places.push(self.metas(&[name]).filter_map(|name| author(name, None)).collect());
        }
        places.retain(|authors| !authors.is_empty());
        let is_only_desks = |authors: &Vec<Author>| authors.iter().all(|author| Author::is_desk(&author.name));
        let mut authors = places.into_iter().min_by_key(is_only_desks).unwrap_or_default();
        authors.dedup_by(|author, before| author.name == before.name);
        authors.truncate(AUTHORS);
        authors
    }

    /// Some sites name their home page on every page, which says nothing about the article.
    fn canonical(&self) -> Option<Url> {
        let is_canonical = |rel: &str| rel.split_whitespace().any(|rel| rel.eq_ignore_ascii_case("canonical"));
        let links = self.tags.find(Name("link")).filter(|link| link.attr("rel").is_some_and(is_canonical));
        let named = links.filter_map(|link| link.attr("href")).chain(self.metas(&["og:url"]));
        named.filter_map(|link| urls::resolve(&self.base, link)).find(|url| !urls::is_home_page(url))
    }

    pub(crate) fn offers(&self, head: &Head, html: &str) -> Vec<Offer> {
        offers::offers(head, html, &self.url, &self.base)
    }
}
