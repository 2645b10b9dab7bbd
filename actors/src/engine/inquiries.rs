//! The commands that fetch while a person waits: the rules **first-add**, **check** and **preview**.

use std::cmp::Reverse;
use std::sync::Arc;

use kibar_core::http::Credentials;
use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Outcome, Urgency};
use kibar_core::model::mode::Mode;
use kibar_core::model::records::Entry;
use kibar_core::outcome::Parsed;
use kibar_core::outcome::commands::{self, NewSource};
use kibar_core::outcome::lookup::{self, public_url};
use kibar_core::parse::{Document, NotASource};
use kibar_core::politeness::robots::Robots;
use kibar_core::state::rows::{CachedPreview, HostOrigin};
use kibar_core::text::digest;
use kibar_core::time::Time;
use kibar_core::urls;
use kibar_store::Store;
use url::Url;

use super::discovery::{Discovery, Found};
use super::lifecycle::Lifecycle;
use super::listings::Listings;
use super::requester::{RequestOptions, Requester};
use super::subscriptions::checked_ref;
use super::views::{Added, Checked, ImportStatus, RobotsVerdict};
use crate::clock::Clock;
use crate::crawl::host::recall;
use crate::crawl::writer::Writer;
use crate::error::{Error, Result};
use crate::settings::Settings;

const PREVIEW_ENTRIES: usize = 20;

#[derive(Clone)]
pub struct Inquiries {
    pub(super) store: Arc<dyn Store>,
    pub(super) writer: Writer,
    pub(super) settings: Arc<Settings>,
    pub(super) clock: Clock,
    pub(super) requester: Requester,
    pub(super) discovery: Discovery,
    pub(super) listings: Listings,
    pub(super) lifecycle: Lifecycle,
}

impl Inquiries {
    /// Fetches at once and subscribes. `private` holds the lines of its credentials, if it is private.
    pub async fn add(
        &self,
        url: &str,
        private: Option<String>,
        tags: Vec<String>,
        reference: Option<String>,
    ) -> Result<Added> {
        let typed = match private {
            None => NewSource::public(public_url(url)?),
            Some(lines) => self.private_source(url, &lines)?,
        };
        let reference = checked_ref(reference)?;
        let options = RequestOptions { urgency: Urgency::FirstAdd, credentials: typed.credentials.clone() };
        let Found { url, result } = self.discovery.discover(&typed.url, &options).await?;
        let new = NewSource { url, tags, reference, ..typed };
        let subscribed =
            self.writer.write(move |state, context| commands::add(state, context, &new, result.as_deref())).await?;
        if self.settings.mode == Mode::Command {
            // No node is running that would fetch the icon later.
            self.lifecycle.quiet().await?;
        }
        let status = ImportStatus::of(&subscribed);
        let source = self.store.source(subscribed.source.id)?.unwrap_or(subscribed.source);
        let entries = self.listings.count_entries(source.id).await?;
        self.writer.sync().await?;
        Ok(Added { source: source.record(), status, entries })
    }

    fn private_source(&self, url: &str, lines: &str) -> Result<NewSource> {
        if !self.settings.config.policy.private_sources {
            return Err(Error::Refused("private sources are switched off (policy.private_sources)".into()));
        }
        let url = urls::typed(url).map_err(Error::Invalid)?;
        let credentials = Credentials::read(&url, lines).map_err(Error::Invalid)?;
        Ok(NewSource { credentials: Some(credentials), ..NewSource::public(urls::bare(url)) })
    }

    /// Vets a feed, and stores no source or entry.
    pub async fn check(&self, url: &str) -> Result<Checked> {
        let url = public_url(url)?;
        let result = self.requester.fetch(&url, &RequestOptions::public(Urgency::FirstAdd)).await?;
        let last_url = &result.job.hop.url;
        let mut error = self.discovery.objection(&result)?;
        if let (Some(error), Parsed::NotASource(NotASource::Page { feeds, .. })) = (&mut error, &result.parsed) {
            error.extend(feeds.first().map(|feed| format!("; it names the feed {feed}")));
        }
        let robots = recall::stored_robots(&*self.store, &self.settings.config, last_url)?;
        let mut checked = Checked {
            url: url.to_string(),
            usable: error.is_none(),
            error,
            final_url: (*last_url != url).then(|| last_url.to_string()),
            robots: robots.map(|copy| RobotsVerdict::of(&copy.rules, last_url)),
            ..Checked::default()
        };
        if let (Outcome::Answered(response), Some(document)) = (&result.outcome, result.parsed.document()) {
            checked.describe(&response.head, document, self.clock.wall());
        }
        Ok(checked)
    }

    /// A source's newest entries, from the store if it has any. Nothing is subscribed.
    pub async fn preview(&self, url: &str) -> Result<Vec<Entry>> {
        if let Some(source) = self.store.read(|state| lookup::find(state, url))??.filter(|source| !source.is_private())
        {
            let stored = self.listings.entries(Some(source.id.to_string()), None, PREVIEW_ENTRIES).await?.items;
            if !stored.is_empty() {
                return Ok(stored);
            }
        }
        let url = public_url(url)?;
        if let Some(denial) = self.store.publishers().block(urls::host_name(&url)) {
            return Err(Error::Refused(denial.to_string()));
        }
        let key = digest(url.as_str());
        let preview = match self.store.read(|state| state.previews.get(&key).cloned())? {
            Some(cached) if cached.until > self.clock.now() => cached,
            _ => {
                let preview = self.fetch_preview(&url).await?;
                let cached = preview.clone();
                self.writer.apply(move |state, _| commands::cache_preview(state, key, cached.clone())).await?;
                preview
            }
        };
        Ok(preview.result.map_err(Error::Refused)?.into_iter().map(StoredEntry::into_record).collect())
    }

    async fn fetch_preview(&self, url: &Url) -> Result<CachedPreview> {
        let policy = self.settings.config.policy_for(url);
        let host = self.settings.config.owner_of(url);
        let last_request = || self.store.read(|state| state.hosts.get(&host).map(|host| host.pace.source));
        let before = last_request()?.unwrap_or_default();
        let result = match self.discovery.discover(url, &RequestOptions::public(Urgency::Preview)).await {
            Ok(found) => {
                let document = found.result.as_ref().and_then(|result| result.parsed.document());
                Ok(document.map_or(Vec::new(), |it| newest_entries(it, policy.store_content, self.clock.wall())))
            }
            // A refusal is worth remembering only if it cost a request.
            Err(Error::Refused(why)) if last_request()?.unwrap_or_default() > before => Err(why),
            Err(error) => return Err(error),
        };
        Ok(CachedPreview { until: self.clock.now() + policy.interval.0, result })
    }

    /// The RFC 9309 verdict for the bot, or for another `agent`. robots.txt is fetched if the copy has expired, which
    /// `fresh` makes it do.
    pub async fn robots(&self, url: &str, agent: Option<&str>, fresh: bool) -> Result<RobotsVerdict> {
        let url = public_url(url)?;
        let result = self.requester.read_robots(&url, fresh).await?;
        let copy = recall::stored_robots(&*self.store, &self.settings.config, &url)?;
        let copy =
            copy.filter(|copy| copy.expires_at > self.clock.now()).ok_or_else(|| Error::Refused(result.cause()))?;
        if let Some(error) = copy.error {
            return Err(Error::Refused(format!("robots.txt is unreachable until {}: {error}", copy.expires_at)));
        }
        let Some(agent) = agent else { return Ok(RobotsVerdict::of(&copy.rules, &url)) };
        let origin = HostOrigin::of(&url, &self.settings.config);
        let file = self.store.read(|state| state.robots_files.get(&origin).cloned())?;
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
