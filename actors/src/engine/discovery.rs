//! Finding the source that a URL is, or leads to.

use std::sync::Arc;

use kibar_core::model::job::Urgency;
use kibar_core::outcome::{JobResult, Parsed, denial_of_sitemap, lookup};
use kibar_core::parse::{Document, NotASource};
use kibar_core::urls;
use kibar_store::Store;
use url::Url;

use super::requester::{RequestOptions, Requester};
use crate::crawl::host::recall;
use crate::error::{Error, Result};
use crate::settings::Settings;

/// How many of the feeds that a page names, or of the sitemaps that robots.txt names, are tried.
const CANDIDATES: usize = 3;

pub struct Found {
    pub url: Url,
    /// `None` if it is a source already, and so was not fetched.
    pub result: Option<Box<JobResult>>,
}

enum Attempt {
    Found(Found),
    Unusable { objection: String, result: Box<JobResult> },
}

#[derive(Clone)]
pub struct Discovery {
    pub store: Arc<dyn Store>,
    pub settings: Arc<Settings>,
    pub requester: Requester,
}

fn is_named_like_news(url: &Url) -> bool {
    ["news", "haber"].iter().any(|word| url.path().to_lowercase().contains(word))
}

impl Discovery {
    /// Returns the source at `url`, or the one that the page there leads to.
    pub async fn discover(&self, url: &Url, options: &RequestOptions) -> Result<Found> {
        let (objection, result) = match self.try_url(url, options).await? {
            Attempt::Found(found) => return Ok(found),
            Attempt::Unusable { objection, result } => (objection, result),
        };
        let Parsed::NotASource(NotASource::Page { feeds, .. }) = &result.parsed else {
            return Err(Error::Refused(objection));
        };
        let tries_sitemaps = feeds.is_empty() && url.path() == "/";
        let candidates = if tries_sitemaps { self.sitemaps_of(&result.job.hop.url)? } else { feeds.clone() };
        let mut objection = format!("{objection}, and it names no feed");
        for candidate in candidates.into_iter().take(CANDIDATES) {
            if options.credentials.is_some() && candidate.origin() != url.origin() {
                objection =
                    "the page names a feed on another origin, where credentials do not go; add that feed itself".into();
                continue;
            }
            match self.try_url(&candidate, options).await? {
                Attempt::Found(found) => {
                    let document = found.result.as_ref().and_then(|result| result.parsed.document());
                    let is_news = is_named_like_news(&candidate) || document.is_none_or(Document::is_news_sitemap);
                    if is_news || !tries_sitemaps {
                        return Ok(found);
                    }
                }
                Attempt::Unusable { objection: why, .. } => {
                    let shown = urls::shown(&candidate, options.credentials.is_some());
                    objection = format!("the site names {shown}, but: {why}");
                }
            }
        }
        Err(Error::Refused(objection))
    }

    /// The sitemaps that a page's robots.txt names, with those that look like news first.
    fn sitemaps_of(&self, page: &Url) -> Result<Vec<Url>> {
        let copy = recall::stored_robots(&*self.store, &self.settings.config, page)?.unwrap_or_default();
        let mut sitemaps: Vec<Url> = copy.rules.sitemaps.iter().filter_map(|link| urls::resolve(page, link)).collect();
        sitemaps.sort_by_key(|url| !is_named_like_news(url));
        Ok(sitemaps)
    }

    async fn try_url(&self, url: &Url, options: &RequestOptions) -> Result<Attempt> {
        let is_adding = options.urgency == Urgency::FirstAdd;
        let is_known =
            |url: &Url| self.store.read(|state| lookup::source_at(state, url, options.credentials.as_ref()).is_some());
        if is_adding && is_known(url)? {
            return Ok(Attempt::Found(Found { url: url.clone(), result: None }));
        }
        let result = Box::new(self.requester.fetch(url, options).await?);
        if let Some(objection) = self.objection(&result)? {
            return Ok(Attempt::Unusable { objection, result });
        }
        let hop = &result.job.hop;
        if is_adding && hop.permanent && is_known(&hop.url)? {
            return Ok(Attempt::Found(Found { url: hop.url.clone(), result: None }));
        }
        Ok(Attempt::Found(Found { url: url.clone(), result: Some(result) }))
    }

    /// Returns why an answer is of no use as a source, if it is not.
    pub fn objection(&self, result: &JobResult) -> Result<Option<String>> {
        let Some(document) = result.parsed.document() else { return Ok(Some(result.cause())) };
        // Only now is it known to be a sitemap, or whose feed it is.
        let url = &result.job.hop.url;
        let denial = self.store.read(|state| denial_of_sitemap(state, &self.settings.config, url, document))?;
        let block = || self.store.publishers().block(urls::host_name(document.site_url.as_ref()?));
        Ok(denial.or_else(block).map(|denial| denial.to_string()))
    }
}
