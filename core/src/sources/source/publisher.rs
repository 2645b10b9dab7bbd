//! What publishers' requests make of a source.

use url::Url;

use super::Source;
use crate::model::records::SourceState;
use crate::model::rule::Rule;
use crate::politeness::publisher::{PublisherRequest, Publishers};
use crate::urls;

impl Source {
    /// Its own host and its site's: a publisher speaks for it through either.
    pub fn homes(&self) -> impl Iterator<Item = &str> {
        std::iter::once(urls::host_name(&self.url)).chain(self.site.as_ref().map(|site| site.host.as_str()))
    }

    /// Its homes, and the host that it redirects to: its entries come from any of these.
    pub fn suppliers(&self) -> impl Iterator<Item = &str> {
        self.homes().chain(self.redirected_to.as_deref())
    }

    /// Brings its state in line with the publishers' requests.
    pub fn apply_publisher_requests(&mut self, publishers: &Publishers) {
        self.publisher_stop = self.stop_requested(publishers);
        let is_held = matches!(self.publisher_stop, Some((SourceState::Held, _)));
        let held_for = self.held_in_favour_of(publishers).filter(|_| is_held);
        self.replaced_by = held_for.and_then(|(site, _)| publishers.preferred_source(site)).filter(|id| *id != self.id);
        self.preferred_by = publishers.preferring(|url| self.has_had(url)).map(String::from);
    }

    fn has_had(&self, url: &Url) -> bool {
        *url == self.url || self.former_urls.contains(url)
    }

    /// Whether nothing would stop it once it is in line with these requests.
    pub fn may_be_polled(&self, publishers: &Publishers) -> bool {
        !self.is_removed
            && !self.gone
            && (self.moved_onto.is_none() || !self.is_detached)
            && !self.is_paused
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
        self.redirected_to.as_ref().is_some_and(|host| publishers.block(host).is_some())
    }

    /// Whether its last poll was redirected to a site that has asked not to be read.
    pub fn is_blocked_at_a_redirect(&self) -> bool {
        self.denied.as_ref().is_some_and(|denial| denial.rule == Rule::Publisher)
    }
}
