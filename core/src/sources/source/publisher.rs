//! What publishers' requests make of a source.

use serde::{Deserialize, Serialize};
use url::Url;

use super::Source;
use crate::model::ids::SourceId;
use crate::model::records::SourceState;
use crate::model::rule::Rule;
use crate::politeness::publisher::{PublisherRequest, Publishers};
use crate::urls;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// The state that its own publisher's request puts it in, and why.
    pub stop: Option<(SourceState, String)>,
    /// The site whose publisher has asked us to use this source alone.
    pub preferred_by: Option<String>,
    /// The source that its publisher prefers to it.
    pub replaced_by: Option<SourceId>,
}

impl Source {
    /// Its own host and its site's: a publisher speaks for it through either.
    pub fn homes(&self) -> impl Iterator<Item = &str> {
        std::iter::once(urls::host_name(&self.url)).chain(self.about.site.as_ref().map(|site| site.host.as_str()))
    }

    /// Its homes, and the host that it redirects to: its entries come from any of these.
    pub fn suppliers(&self) -> impl Iterator<Item = &str> {
        self.homes().chain(self.moves.redirected_to.as_deref())
    }

    /// Brings its state in line with the publishers' requests.
    pub fn apply_publisher_requests(&mut self, publishers: &Publishers) {
        self.standing.stop = self.stop_requested(publishers);
        self.standing.replaced_by = None;
        if let Some((SourceState::Held, _)) = self.standing.stop
            && let Some((site, _)) = self.held_in_favour_of(publishers)
        {
            self.standing.replaced_by = publishers.preferred_source(site).filter(|id| *id != self.id);
        }
        self.standing.preferred_by = publishers.preferring(|url| self.has_had(url)).map(String::from);
    }

    fn has_had(&self, url: &Url) -> bool {
        *url == self.url || self.moves.former_urls.contains(url)
    }

    /// Whether nothing would stop it once it is in line with these requests.
    pub fn may_be_polled(&self, publishers: &Publishers) -> bool {
        !self.is_removed
            && !self.health.is_gone
            && (self.moves.moved_onto.is_none() || !self.moves.is_detached)
            && !self.choices.is_paused
            && self.stop_requested(publishers).is_none()
    }

    fn stop_requested(&self, publishers: &Publishers) -> Option<(SourceState, String)> {
        let blocked = self.homes().find_map(|host| publishers.block(host));
        let held = || {
            let (site, url) = self.held_in_favour_of(publishers)?;
            Some((SourceState::Held, format!("the publisher of {site} asked us to use only {url}")))
        };
        blocked.map(|denial| (SourceState::Blocked, denial.reason)).or_else(held)
    }

    /// The site whose publisher prefers another URL to this source's, and that URL.
    pub fn held_in_favour_of<'a>(&'a self, publishers: &'a Publishers) -> Option<(&'a str, &'a Url)> {
        self.homes().flat_map(|host| publishers.requests_for(host)).find_map(|(site, request)| match request {
            PublisherRequest::Prefer { url } if !self.has_had(url) => Some((site, url)),
            _ => None,
        })
    }

    pub fn redirects_to_a_block(&self, publishers: &Publishers) -> bool {
        self.moves.redirected_to.as_ref().is_some_and(|host| publishers.block(host).is_some())
    }

    /// Whether a request of this site's publisher concerns it.
    pub fn belongs_to(&self, site: &str) -> bool {
        self.suppliers().any(|host| urls::is_within(host, site)) || self.standing.preferred_by.as_deref() == Some(site)
    }

    pub fn is_blocked_at_a_redirect_to(&self, site: &str) -> bool {
        self.is_blocked_at_a_redirect()
            && self.moves.redirected_to.as_ref().is_some_and(|host| urls::is_within(host, site))
    }

    /// Whether its last poll was redirected to a site that has asked not to be read.
    pub fn is_blocked_at_a_redirect(&self) -> bool {
        self.health.denied.as_ref().is_some_and(|denial| denial.rule == Rule::Publisher)
    }
}
