//! Whose word it is that an entry says what its link's site has published.
//!
//! Any user can subscribe to a feed of their own, and that can name any link. It must not speak for the site there.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::urls::{host_name, is_within, owners_domain};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lister {
    /// A source that the operator subscribes to.
    #[default]
    Operator,
    /// A source on the link's own host, or on one above or below it.
    OwnSite,
    /// A source on this other site, which only users subscribe to.
    Stranger(String),
}

impl Lister {
    pub fn of(source_url: &Url, has_operator: bool, link: Option<&Url>) -> Self {
        if has_operator {
            return Self::Operator;
        }
        match link {
            Some(link) if !are_one_site(source_url, link) => Self::Stranger(owners_domain(source_url).into()),
            _ => Self::OwnSite,
        }
    }

    pub fn is_stranger(&self) -> bool {
        matches!(self, Self::Stranger(_))
    }

    /// After its item has been read again. A stranger's entry keeps the article that its first page has named, so only
    /// the operator can vouch for it.
    pub fn updated(&self, now: Self) -> Self {
        if self.is_stranger() && now != Self::Operator { self.clone() } else { now }
    }

    /// A page that names another site's article as its canonical one claims as much as a link to that would.
    pub fn note_canonical(&mut self, link: &Url, canonical: &Url) {
        if *self == Self::OwnSite {
            *self = Self::of(link, false, Some(canonical));
        }
    }
}

/// Two subdomains side by side may be those of strangers on one platform.
fn are_one_site(one: &Url, other: &Url) -> bool {
    let [a, b] = [one, other].map(host_name);
    owners_domain(one) == owners_domain(other) && (is_within(a, b) || is_within(b, a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_neighbour_on_a_platform_is_a_stranger() {
        let is_stranger = |source: &str, link: &str| {
            Lister::of(&source.parse().unwrap(), false, Some(&link.parse().unwrap())).is_stranger()
        };
        assert!(!is_stranger("http://feeds.paper.test/rss", "https://www.paper.test/1"));
        assert!(!is_stranger("http://paper.test/rss", "https://sport.paper.test/1"));
        assert!(is_stranger("http://eve.stack.test/rss", "https://alice.stack.test/1"));
    }
}
