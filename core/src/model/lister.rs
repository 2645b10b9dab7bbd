//! Whose word it is that an entry says what its link's site has published.
//!
//! Any user can subscribe to a feed of their own, and that can name any link. It must not speak for the site there.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::urls::owners_domain;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lister {
    /// A source that the operator subscribes to.
    #[default]
    Operator,
    /// A source on the link's own site.
    OwnSite,
    /// A source on this other site, which only users subscribe to.
    Stranger(String),
}

impl Lister {
    pub fn of(source_url: &Url, has_operator: bool, link: Option<&Url>) -> Self {
        if has_operator {
            return Self::Operator;
        }
        let site = owners_domain(source_url);
        match link {
            Some(link) if owners_domain(link) != site => Self::Stranger(site.into()),
            _ => Self::OwnSite,
        }
    }

    pub fn is_stranger(&self) -> bool {
        matches!(self, Self::Stranger(_))
    }

    /// A page that names another site's article as its canonical one claims as much as a link to that would.
    pub fn note_canonical(&mut self, link: &Url, canonical: &Url) {
        if *self == Self::OwnSite {
            *self = Self::of(link, false, Some(canonical));
        }
    }
}
