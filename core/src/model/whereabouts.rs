//! Where an article is on the web, in digests by which a takedown finds its entries without reading them.
//!
//! These are stored, so they must not change within a format.

use serde::{Deserialize, Serialize};

use super::article::Article;
use super::ids::SourceId;
use crate::sites::site_of;
use crate::text::digest;
use crate::time::Time;
use crate::urls::is_tracking;

/// What sites put before their name, or in a query, for another edition of the same page.
const EDITIONS: [&str; 5] = ["www.", "m.", "mobile.", "mobil.", "amp."];
const AMP_PARAMETERS: [&str; 6] = ["amp", "amp=", "amp=1", "amp=true", "outputtype=amp", "m=1"];

/// A link without all that differs between the desktop, mobile and AMP addresses of one article.
pub struct ArticleAddress<'a> {
    pub host: &'a str,
    pub digest: u64,
}

impl<'a> ArticleAddress<'a> {
    /// `link` is as the `url` crate writes it. This runs for every new entry, and so does not parse it again.
    pub fn of(link: &'a str) -> Option<Self> {
        let (_, rest) = link.split('#').next()?.split_once("://")?;
        let (authority, target) = rest.split_once('/')?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut host = authority.rsplit('@').next()?.trim_end_matches('.');
        while let Some(rest) = EDITIONS.iter().find_map(|label| host.strip_prefix(label)).filter(|it| it.contains('.'))
        {
            host = rest;
        }
        let mut address = String::with_capacity(link.len());
        address.push_str(host);
        for segment in path.split('/').filter(|segment| !["", "amp"].contains(segment)) {
            address.push('/');
            push_segment(&mut address, segment);
        }
        let is_of_edition = |parameter: &str| AMP_PARAMETERS.iter().any(|it| it.eq_ignore_ascii_case(parameter));
        for parameter in query.split('&').filter(|it| !it.is_empty() && !is_tracking(it) && !is_of_edition(it)) {
            address.extend(["&", parameter]);
        }
        let name = match host.rsplit_once(':') {
            Some((name, _)) if !host.ends_with(']') => name,
            _ => host,
        };
        Some(Self { host: name, digest: digest(address) })
    }
}

fn push_segment(address: &mut String, segment: &str) {
    if !segment.contains(['%', '.']) {
        return address.push_str(segment);
    }
    let segment = percent_encoding::percent_decode_str(segment).decode_utf8_lossy().replace(".amp.", ".");
    address.push_str(segment.strip_suffix(".amp").unwrap_or(&segment));
}

/// A set of entries that the store can list: those at one site, of one canonical page, or of one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Area(pub u32);

impl Area {
    pub fn of_site(host: &str) -> Self {
        Self(digest(site_of(host)) as u32)
    }

    pub fn of_canonical(page_key: u64) -> Self {
        Self(page_key as u32)
    }

    pub fn of_source(source: SourceId) -> Self {
        Self(digest(source.number.to_le_bytes()) as u32)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Whereabouts {
    site: Option<Area>,
    address: u32,
    canonical: Option<Area>,
}

impl Whereabouts {
    pub fn of(link: Option<&str>, article: Article) -> Self {
        let address = link.and_then(ArticleAddress::of);
        Self {
            site: address.as_ref().map(|address| Area::of_site(address.host)),
            address: address.map_or(0, |address| address.digest as u32),
            canonical: if let Article::Canonical(key) = article { Some(Area::of_canonical(key)) } else { None },
        }
    }

    pub fn areas(self) -> impl Iterator<Item = Area> {
        self.site.into_iter().chain(self.canonical)
    }
}

/// Where a takedown has still to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lead {
    All(Area),
    /// Within a site, the entries at one address, and those with one date, which may be the article under a new link.
    Article {
        site: Area,
        address: u32,
        date: Option<Time>,
    },
}

impl Lead {
    pub fn to_article(link: &str, date: Option<Time>) -> Option<Self> {
        let address = ArticleAddress::of(link)?;
        Some(Self::Article { site: Area::of_site(address.host), address: address.digest as u32, date })
    }

    pub fn area(self) -> Area {
        match self {
            Self::All(area) | Self::Article { site: area, .. } => area,
        }
    }

    /// Whether an entry with this date is worth reading.
    pub fn points_to(self, entry: Whereabouts, entry_date: Time) -> bool {
        match self {
            Self::All(area) => entry.areas().any(|its| its == area),
            Self::Article { site, address, date } => {
                entry.site == Some(site) && (entry.address == address || date == Some(entry_date))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_articles_editions_have_one_address() {
        let address = |link| ArticleAddress::of(link).unwrap().digest;
        for edition in [
            "https://m.a.test/haber/%c5%9f.html",
            "http://amp.a.test/amp/haber/%C5%9F.html?utm_source=x#top",
            "http://www.a.test/haber/%C5%9F.amp.html",
            "http://a.test/haber/%C5%9F.html/amp/?outputType=amp",
        ] {
            assert_eq!(address(edition), address("http://a.test/haber/%C5%9F.html"), "{edition}");
        }
        for other in ["http://b.a.test/1", "http://a.test/1?id=2", "http://a.test/camp/1", "http://a.test:81/1"] {
            assert_ne!(address(other), address("http://a.test/1"), "{other}");
        }
    }
}
