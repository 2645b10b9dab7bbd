//! The **publisher** rule: what publishers have asked of the operator.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::withdrawal::{Occurrence, Withdrawals};
use crate::config::Span;
use crate::model::ids::SourceId;
use crate::model::rule::{Denial, Rule};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PublisherRequest {
    Block,
    Slow { interval: Span, gap: Option<Span> },
    Prefer { url: Url },
    NoBriefs,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RequestKind {
    Block,
    Slow,
    Prefer,
    NoBriefs,
}

crate::display::display_as_name!(RequestKind);

impl PublisherRequest {
    pub fn kind(&self) -> RequestKind {
        match self {
            Self::Block => RequestKind::Block,
            Self::Slow { .. } => RequestKind::Slow,
            Self::Prefer { .. } => RequestKind::Prefer,
            Self::NoBriefs => RequestKind::NoBriefs,
        }
    }
}

/// A request as the operator recorded it. It stands until it is cleared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandingRequest {
    pub request: PublisherRequest,
    pub at: Time,
    pub note: Option<String>,
    /// The source at the URL that the publisher prefers.
    #[serde(default)]
    pub source: Option<SourceId>,
    /// Whether a block also keeps out the site's articles where other sites list them.
    #[serde(default)]
    pub is_purge: bool,
    /// Set until such a block has found all the entries that were stored before it.
    #[serde(default)]
    pub is_purging: bool,
}

/// The shortest times that the publishers of a host allow. Zero is no limit.
#[derive(Clone, Copy, Default)]
pub struct RequestedPace {
    pub interval: Duration,
    pub gap: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Publishers {
    /// The standing requests of each site. A site may have one of each kind.
    sites: BTreeMap<String, Vec<StandingRequest>>,
    #[serde(default)]
    pub withdrawals: Withdrawals,
}

impl Publishers {
    pub fn set(&mut self, site: &str, mut new: StandingRequest) {
        let standing = self.sites.entry(site.to_owned()).or_default();
        new.is_purge |= new.request == PublisherRequest::Block && standing.iter().any(|old| old.is_purge);
        new.is_purging |= new.request == PublisherRequest::Block && standing.iter().any(|old| old.is_purging);
        let replaced = standing.iter().find(|old| old.request.kind() == new.request.kind());
        new.note = new.note.or_else(|| replaced?.note.clone());
        standing.retain(|old| old.request.kind() != new.request.kind());
        standing.push(new);
    }

    /// Clears a site's requests, or that of one kind. Returns whether there was anything to clear.
    pub fn clear(&mut self, site: &str, only: Option<RequestKind>) -> bool {
        let Some(standing) = self.sites.get_mut(site) else { return false };
        let cleared = standing.extract_if(.., |it| only.is_none_or(|kind| kind == it.request.kind())).count();
        self.sites.retain(|_, standing| !standing.is_empty());
        cleared > 0
    }

    pub fn end_purging(&mut self, site: &str) {
        self.sites.get_mut(site).into_iter().flatten().for_each(|standing| standing.is_purging = false);
    }

    pub(crate) fn refuses_briefs(&self, host: &str) -> bool {
        self.requests_for(host).any(|(_, request)| *request == PublisherRequest::NoBriefs)
    }

    /// Returns every request with its site.
    pub fn all(&self) -> impl Iterator<Item = (&str, &StandingRequest)> {
        self.sites.iter().flat_map(|(site, standing)| standing.iter().map(move |request| (site.as_str(), request)))
    }

    /// Returns the requests of every site that `host` lies in, each with its site.
    pub(crate) fn requests_for<'a>(&'a self, host: &'a str) -> impl Iterator<Item = (&'a str, &'a PublisherRequest)> {
        let sites = crate::urls::sites_of(host).take_while(|_| !self.sites.is_empty());
        sites.flat_map(|site| self.sites.get(site).into_iter().flatten().map(move |standing| (site, &standing.request)))
    }

    /// Returns a site whose publisher prefers a URL that `matches`.
    pub(crate) fn preferring(&self, matches: impl Fn(&Url) -> bool) -> Option<&str> {
        let prefers =
            |standing: &StandingRequest| matches!(&standing.request, PublisherRequest::Prefer { url } if matches(url));
        self.all().find(|(_, standing)| prefers(standing)).map(|(site, _)| site)
    }

    pub(crate) fn preferred_source(&self, site: &str) -> Option<SourceId> {
        self.sites.get(site)?.iter().find_map(|standing| standing.source)
    }

    pub fn block(&self, host: &str) -> Option<Denial> {
        let (site, _) = self.requests_for(host).find(|(_, request)| **request == PublisherRequest::Block)?;
        Some(Denial::new(Rule::Publisher, format!("the publisher of {site} asked us not to read it"), None))
    }

    /// Whether [`Self::bans`] can be true. It spares reading every new entry's link.
    pub fn has_bans(&self) -> bool {
        !self.withdrawals.is_empty() || self.all().any(|(_, standing)| standing.is_purge)
    }

    /// Whether an entry is a withdrawn article, or links to a purged site.
    pub fn bans(&self, occurrence: &Occurrence) -> bool {
        let sites = occurrence.link.iter().flat_map(|link| crate::urls::sites_of(crate::urls::host_name(link)));
        let mut requests = sites.filter_map(|site| self.sites.get(site)).flatten();
        requests.any(|standing| standing.is_purge) || self.withdrawals.cover(occurrence)
    }

    pub fn pace(&self, host: &str) -> RequestedPace {
        let mut pace = RequestedPace::default();
        for (_, request) in self.requests_for(host) {
            if let PublisherRequest::Slow { interval, gap } = request {
                pace.interval = pace.interval.max(interval.0);
                pace.gap = pace.gap.max(gap.unwrap_or_default().0);
            }
        }
        pace
    }
}
