//! Finding the source that a URL is, or leads to: the requests of the **discovery** rule.

use kibar_core::model::fault::Fault;
use kibar_core::model::job::Urgency;
use kibar_core::model::records::SourceKind;
use kibar_core::outcome::commands::Fetched;
use kibar_core::outcome::{JobResult, Parsed, denial_of_sitemap, lookup};
use kibar_core::parse::page::Offer;
use kibar_core::parse::{Document, NotASource};
use kibar_core::politeness::robots::Robots;
use kibar_core::sources::discovery::{CANDIDATES, guesses, is_named_like_news, is_wrong_guess, sitemaps};
use kibar_core::sources::source::Source;
use kibar_core::urls;
use url::Url;

use super::Commands;
use super::requester::RequestOptions;
use crate::error::Result;

pub struct Found {
    /// The URL that was typed, or that a page has named.
    pub url: Url,
    /// `None` if it is a source already, and was not worth a request.
    pub fetched: Option<Box<Fetched>>,
    /// The other sources of the page that named it.
    pub others: Vec<Offer>,
}

impl Found {
    fn at(url: &Url, fetched: Option<Fetched>) -> Self {
        Self { url: url.clone(), fetched: fetched.map(Box::new), others: Vec::new() }
    }

    /// Where permanent redirects have led from its URL.
    pub fn final_url(&self) -> &Url {
        self.fetched.as_ref().and_then(|fetched| fetched.move_from(&self.url)).unwrap_or(&self.url)
    }

    pub fn document(&self) -> Option<&Document> {
        self.fetched.as_ref()?.result.parsed.document()
    }

    fn offer(&self) -> Offer {
        let document = self.document();
        Offer {
            url: self.final_url().clone(),
            title: document.and_then(|document| document.title.clone()),
            kind: document.map_or(SourceKind::Feed, |document| document.kind),
        }
    }
}

enum Attempt {
    Found(Found),
    Page(WebPage),
    Failed(Fault),
}

struct WebPage {
    /// Where its redirects ended.
    url: Url,
    feeds: Vec<Offer>,
    robots: Robots,
    /// Says that the page itself is no source.
    fault: Fault,
}

impl Commands {
    /// Returns the source at `url`, or the first that works of those that the page there offers.
    pub(super) async fn find_source(&self, url: &Url, options: &RequestOptions) -> Result<Found> {
        let page = match self.try_url(url, options).await? {
            Attempt::Found(found) => return Ok(found),
            Attempt::Failed(fault) => return Err(fault.into()),
            Attempt::Page(page) => page,
        };
        let sitemaps = sitemaps(&page.url, &page.robots);
        let mut fault = Fault { detail: format!("{}, and it names no feed", page.fault), ..page.fault.clone() };
        let mut found = self.try_offers(url, &page.feeds, options, &mut fault).await?;
        if page.feeds.is_empty() {
            found = self.guess(url, &page, options).await?;
        }
        if page.feeds.is_empty() && found.is_none() {
            found = self.try_offers(url, &sitemaps, options, &mut fault).await?;
        }
        let found = found.ok_or(fault)?;
        let is_other = |offer: &Offer| offer.url != found.url && offer.url != *found.final_url();
        let others = page.feeds.into_iter().chain(sitemaps).filter(is_other).collect();
        Ok(Found { others, ..found })
    }

    /// Returns the source at `url`, or all that the page there offers. Only guesses are fetched besides the page.
    pub(super) async fn offers(&self, url: &Url, options: &RequestOptions) -> Result<Vec<Offer>> {
        let page = match self.attempt(url, options).await? {
            Attempt::Found(found) => return Ok(vec![found.offer()]),
            Attempt::Failed(fault) => return Err(fault.into()),
            Attempt::Page(page) => page,
        };
        let mut offers = page.feeds.clone();
        if offers.is_empty() {
            offers.extend(self.guess(url, &page, options).await?.as_ref().map(Found::offer));
        }
        offers.extend(sitemaps(&page.url, &page.robots));
        Ok(offers)
    }

    /// Returns the first offer that works, or of sitemaps the first with news. `fault` is told why the others do not.
    async fn try_offers(
        &self,
        typed: &Url,
        offers: &[Offer],
        options: &RequestOptions,
        fault: &mut Fault,
    ) -> Result<Option<Found>> {
        let mut plain_sitemap = None;
        let mut failing_source = None;
        for offer in offers.iter().take(CANDIDATES) {
            if !options.may_go_to(typed, &offer.url) {
                fault.detail =
                    "the page names a feed on another origin, where credentials do not go; add that feed itself".into();
                continue;
            }
            match self.try_url(&offer.url, options).await? {
                Attempt::Found(found) if !self.works(&found, options)? => drop(failing_source.get_or_insert(found)),
                Attempt::Found(found) => {
                    let is_news =
                        is_named_like_news(&offer.url) || found.document().is_none_or(Document::is_news_sitemap);
                    if offer.kind == SourceKind::Feed || is_news {
                        return Ok(Some(found));
                    }
                    plain_sitemap.get_or_insert(found);
                }
                Attempt::Failed(why) | Attempt::Page(WebPage { fault: why, .. }) => {
                    let shown = urls::shown(&offer.url, options.credentials.is_some());
                    *fault = Fault { detail: format!("the site names {shown}, but: {why}"), ..why };
                }
            }
        }
        Ok(plain_sitemap.or(failing_source))
    }

    async fn guess(&self, typed: &Url, page: &WebPage, options: &RequestOptions) -> Result<Option<Found>> {
        if !self.node.config().policy_for(&page.url).guess_feeds || !options.may_go_to(typed, &page.url) {
            return Ok(None);
        }
        for url in guesses(&page.url, &page.robots) {
            match self.try_url(&url, options).await? {
                Attempt::Found(found) if self.works(&found, options)? => return Ok(Some(found)),
                Attempt::Failed(fault) if !is_wrong_guess(fault.code) => return Err(fault.into()),
                _ => {}
            }
        }
        Ok(None)
    }

    /// A source that is known is found even if it fails.
    fn works(&self, found: &Found, options: &RequestOptions) -> Result<bool> {
        if let Some(fetched) = &found.fetched {
            return Ok(fetched.result.is_good_for_a_source());
        }
        let known = self.known_source(&found.url, options)?;
        Ok(known.is_some_and(|known| known.about.kind.is_some() && known.health.failures == 0))
    }

    /// For `add`, the source that subscribing to this URL would give.
    fn known_source(&self, url: &Url, options: &RequestOptions) -> Result<Option<Source>> {
        if options.urgency != Urgency::FirstAdd {
            return Ok(None);
        }
        let RequestOptions { credentials, reference, .. } = options;
        let now = self.node.clock.now();
        Ok(self
            .node
            .store
            .read(|state| lookup::source_to_join(state, url, credentials.as_ref(), reference.as_deref(), now))?)
    }

    /// As [`Self::attempt`], but a known source is fetched only if the **first-add** rule says so, and is found even if
    /// it fails again.
    async fn try_url(&self, url: &Url, options: &RequestOptions) -> Result<Attempt> {
        let Some(known) = self.known_source(url, options)? else { return self.attempt(url, options).await };
        if known.may_have_been_replaced_at(url, self.node.clock.now())
            && let Attempt::Found(found) = self.attempt(url, options).await?
        {
            return Ok(Attempt::Found(found));
        }
        if !known.is_worth_fetching(&self.node.store.publishers(), self.node.clock.now()) {
            return Ok(Attempt::Found(Found::at(url, None)));
        }
        // Validators that came with an import cover no stored entries, and whoever adds a feed wants to see some.
        let options = RequestOptions { known_source: known.about.kind.map(|_| known.id), ..options.clone() };
        let result = self.fetch(&known.url, &options).await?;
        Ok(match self.web_page(&result)? {
            // It was imported as a feed, and has never been one.
            Some(page) if known.about.kind.is_none() => Attempt::Page(page),
            _ => Attempt::Found(Found::at(url, Some(Fetched { asked: known.url, result }))),
        })
    }

    async fn attempt(&self, url: &Url, options: &RequestOptions) -> Result<Attempt> {
        let result = self.fetch(url, options).await?;
        if let Some(page) = self.web_page(&result)? {
            return Ok(Attempt::Page(page));
        }
        if let Some(fault) = self.objection(&result)? {
            return Ok(Attempt::Failed(fault));
        }
        Ok(Attempt::Found(Found::at(url, Some(Fetched { asked: url.clone(), result }))))
    }

    fn web_page(&self, result: &JobResult) -> Result<Option<WebPage>> {
        let Parsed::NotASource(NotASource::Page { feeds, .. }) = &result.parsed else { return Ok(None) };
        let url = result.job.hop.url.clone();
        let robots = self.reads.stored_robots(&url)?.unwrap_or_default().rules;
        Ok(Some(WebPage { url, feeds: feeds.clone(), robots, fault: result.fault() }))
    }

    /// Returns why an answer is of no use as a source, if it is not.
    pub(super) fn objection(&self, result: &JobResult) -> Result<Option<Fault>> {
        let Some(document) = result.parsed.document() else { return Ok(Some(result.fault())) };
        // Only now is it known to be a sitemap, or whose feed it is.
        let url = &result.job.hop.url;
        let denial = self.node.store.read(|state| denial_of_sitemap(state, &self.node.config(), url, document))?;
        let block = || self.node.store.publishers().block(urls::host_name(document.site_url.as_ref()?));
        Ok(denial.or_else(block).map(Fault::from))
    }
}
