//! The commands that fetch while a person waits: the rules **first-add**, **discovery**, **check** and **preview**.

use std::cmp::Reverse;

use kibar_core::known_feeds::feed_or_same;
use kibar_core::model::entry::StoredEntry;
use kibar_core::model::fault::{ErrorCode, Fault};
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Outcome, Urgency};
use kibar_core::model::mode::Mode;
use kibar_core::outcome::commands::{self, NewSource};
use kibar_core::outcome::input::{check_ref, public_url, source_url, subscribers_url};
use kibar_core::outcome::{Parsed, lookup};
use kibar_core::parse::{Document, NotASource};
use kibar_core::politeness::robots::Robots;
use kibar_core::sources::subscribers::Naming;
use kibar_core::state::rows::{CachedPreview, HostOrigin};
use kibar_core::text::digest;
use kibar_core::time::Time;
use kibar_core::urls;
use url::Url;

use super::Commands;
use super::requester::RequestOptions;
use crate::engine::reads::EntryFilter;
use crate::engine::views::{Added, Checked, ImportStatus, Offered, Paged, Previewed, RobotsVerdict};
use crate::error::{Error, Result};

const PREVIEW_ENTRIES: usize = 20;

impl Commands {
    /// Fetches at once and subscribes. `private` holds the lines of its credentials, if it is private.
    pub async fn add(
        &self,
        url: &str,
        private: Option<&str>,
        naming: Naming,
        reference: Option<String>,
    ) -> Result<Added> {
        check_ref(reference.as_deref())?;
        let config = self.node.config();
        let (typed, credentials) =
            self.node.store.try_read(|state| subscribers_url(state, url, private, reference.as_deref(), &config))??;
        let options = RequestOptions {
            reference: reference.clone(),
            ..RequestOptions::new(Urgency::FirstAdd, credentials.clone())
        };
        let mut found = self.find_source(&typed, &options).await?;
        let others = std::mem::take(&mut found.others);
        let new = NewSource { naming, reference, ..NewSource::new(found.url.clone(), credentials) };
        let subscribed = self
            .writer
            .write(move |state, context| commands::add(state, context, &new, found.fetched.as_deref()))
            .await?;
        if self.node.settings.mode == Mode::Command {
            // No node is running that would fetch the icon later.
            self.crawl.quiet(&self.node.shutdown).await?;
        }
        let status = ImportStatus::of(&subscribed);
        let source = self.node.store.source(subscribed.source.id)?.unwrap_or(subscribed.source);
        let entries = self.reads.count_entries(source.id).await?;
        self.writer.sync().await?;
        // The links of a private page may hold its secret.
        let others = if source.is_private() { Vec::new() } else { others.into_iter().map(Offered::from).collect() };
        Ok(Added { source: source.record(), status, entries, subscription: subscribed.subscription, others })
    }

    /// The sources that a page offers, best first. Nothing is subscribed.
    pub async fn discover(&self, url: &str) -> Result<Vec<Offered>> {
        let offers =
            self.offers(&public_url(&feed_or_same(url))?, &RequestOptions::new(Urgency::FirstAdd, None)).await?;
        Ok(offers.into_iter().map(Offered::from).collect())
    }

    /// Vets a feed, and stores no source or entry. `private` is as for [`Self::add`].
    pub async fn check(&self, url: &str, private: Option<&str>) -> Result<Checked> {
        let (url, credentials) = source_url(&feed_or_same(url), private, &self.node.config())?;
        let shown = |url: &Url| urls::shown(url, private.is_some());
        let result = self.fetch(&url, &RequestOptions::new(Urgency::FirstAdd, credentials)).await?;
        let last_url = &result.job.hop.url;
        let robots = self.reads.stored_robots(last_url)?;
        let mut checked = Checked {
            url: shown(&url),
            usable: true,
            final_url: (*last_url != url).then(|| shown(last_url)),
            robots: robots
                .map(|copy| RobotsVerdict { url: shown(last_url), ..RobotsVerdict::of(&copy.rules, last_url) }),
            ..Checked::default()
        };
        if let Some(mut fault) = self.objection(&result)? {
            if let Parsed::NotASource(NotASource::Page { feeds, .. }) = &result.parsed {
                fault.detail.extend(feeds.first().map(|feed| format!("; it names the feed {}", shown(&feed.url))));
            }
            checked.reject(fault);
        }
        if let (Outcome::Answered(response), Some(document)) = (&result.outcome, result.parsed.document()) {
            checked.describe(&response.head, document, self.node.clock.wall());
        }
        Ok(checked)
    }

    /// A source's newest entries, from the store if it has any. Nothing is subscribed.
    pub async fn preview(&self, url: &str) -> Result<Previewed> {
        let url = &feed_or_same(url);
        if let Some(source) = self.node.store.try_read(|state| lookup::source_to_preview(state, url))?? {
            let filter = EntryFilter { source: Some(source.id.to_string()), ..EntryFilter::default() };
            let items = self.reads.entries(filter, None, PREVIEW_ENTRIES).await?.items;
            if !items.is_empty() {
                return Ok(Previewed {
                    url: Some(source.shown_url()),
                    title: source.about.title,
                    entries: Paged::whole(items),
                });
            }
        }
        let url = public_url(url)?;
        if let Some(denial) = self.node.store.publishers().block(urls::host_name(&url)) {
            return Err(Fault::from(denial).into());
        }
        let key = digest(url.as_str());
        let preview = match self.node.store.read(|state| state.previews.cloned(&key))? {
            Some(cached) if cached.until > self.node.clock.now() => cached,
            _ => {
                let preview = self.fetch_preview(&url).await?;
                let cached = preview.clone();
                self.writer.change(move |state, _| commands::cache_preview(state, key, cached.clone())).await?;
                preview
            }
        };
        let entries = preview.result.map_err(|why| preview.fault.map_or(Error::Refused(why), Error::Site))?;
        let items = entries.into_iter().map(StoredEntry::into_record).collect();
        Ok(Previewed { url: preview.url, title: preview.title, entries: Paged::whole(items) })
    }

    async fn fetch_preview(&self, url: &Url) -> Result<CachedPreview> {
        let policy = self.node.config().policy_for(url);
        let host = self.node.config().owner_of(url);
        let last_request = || self.reads.host_state(&host).map(|host| host.pace.source);
        let before = last_request()?;
        let found = self.find_source(url, &RequestOptions::new(Urgency::Preview, None)).await;
        let until = self.node.clock.now() + policy.interval.0;
        match found {
            Ok(found) => {
                let document = found.document();
                let entries = document.map(|it| newest_entries(it, policy.store_content, self.node.clock.wall()));
                let title = document.and_then(|document| document.title.clone());
                Ok(CachedPreview {
                    until,
                    result: Ok(entries.unwrap_or_default()),
                    fault: None,
                    title,
                    url: Some(found.final_url().to_string()),
                })
            }
            // A refusal is worth remembering only if it cost a request.
            Err(Error::Site(fault)) if last_request()? > before => {
                Ok(CachedPreview { until, result: Err(fault.to_string()), fault: Some(fault), title: None, url: None })
            }
            Err(error) => Err(error),
        }
    }

    /// The RFC 9309 verdict for the bot, or for another `agent`. robots.txt is fetched if the copy has expired, which
    /// `fresh` makes it do.
    pub async fn robots(&self, url: &str, agent: Option<&str>, fresh: bool) -> Result<RobotsVerdict> {
        let url = public_url(url)?;
        let result = self.read_robots(&url, fresh).await?;
        let copy = self.reads.stored_robots(&url)?;
        let copy = copy.filter(|copy| copy.expires_at > self.node.clock.now()).ok_or_else(|| result.fault())?;
        if let Some(error) = copy.error {
            let detail = format!("robots.txt is unreachable until {}: {error}", copy.expires_at);
            return Err(Fault { retry_at: Some(copy.expires_at), ..Fault::new(ErrorCode::Robots, detail) }.into());
        }
        let Some(agent) = agent else { return Ok(RobotsVerdict::of(&copy.rules, &url)) };
        let origin = HostOrigin::of(&url, &self.node.config());
        let file = self.node.store.read(|state| state.robots_files.cloned(&origin))?;
        Ok(RobotsVerdict::of(&Robots::parse(&file.unwrap_or_default(), agent), &url))
    }
}

/// The entries belong to no source, and are numbered from one.
fn newest_entries(document: &Document, store_content: bool, wall: Time) -> Vec<StoredEntry> {
    let mut items = Vec::from_iter(&document.items);
    items.sort_by_key(|item| Reverse(item.date()));
    let numbered = (1..).zip(items).take(PREVIEW_ENTRIES);
    numbered
        .map(|(number, item)| StoredEntry::new(SourceId::default().entry(number), item.fields(store_content), wall))
        .collect()
}
