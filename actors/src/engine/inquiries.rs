//! The requests that a person waits for: the rules **first-add**, **check** and **preview**.

use std::cmp::Reverse;
use std::time::Duration;

use kibar_core::http::Credentials;
use kibar_core::model::job::{Job, Kind, Outcome, Task, Urgency};
use kibar_core::model::records::{Entry, SourceState};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::parse::NotASource;
use kibar_core::parse::list::Listed;
use kibar_core::politeness::host::PERSON_WAITS;
use kibar_core::politeness::robots::Robots;
use kibar_core::sources::identity;
use kibar_core::text::digest;
use kibar_core::time::DAY;
use kibar_core::urls;
use tokio::sync::oneshot;
use url::Url;

use super::handle::Engine;
use super::lookup::{find, public_url};
use super::subscriptions::checked_ref;
use super::views::{Added, Checked, ImportStatus, RobotsVerdict};
use crate::error::{Error, Result};
use crate::messages::{Fetched, Followup, Parsed};
use crate::node::Mode;
use crate::scheduler::Order;
use crate::storage::Subscribed;
use crate::store::values::Timer;
use crate::store::{Read, keys};

/// How many of the feeds that a page names, or of the sitemaps that robots.txt names, are tried.
const CANDIDATES: usize = 3;
const PREVIEW_ENTRIES: usize = 20;

/// Where a search for a source ended.
enum Found {
    Known(Url),
    Fetched(Url, Box<Fetched>),
}

#[derive(Clone)]
struct Asking {
    urgency: Urgency,
    credentials: Option<Credentials>,
}

impl Engine {
    /// Has the host's actor send one request ahead of its queue, and follows it through its redirects.
    async fn inquire(&self, url: &Url, task: fn(u64) -> Task, asking: &Asking) -> Result<Box<Fetched>> {
        self.before_sending().await?;
        let rule = if asking.urgency == Urgency::FirstAdd { Rule::FirstAdd } else { Rule::Preview };
        let job = Job::new(task(0), Kind::of_unread(url), url.clone(), Wait::new(self.node.clock.now(), rule));
        let job = Job { urgency: asking.urgency, credentials: asking.credentials.clone(), ..job };
        let (asker, answer) = oneshot::channel();
        self.scheduler.do_send(Order::Inquire(Box::new(job), task, asker));
        let patience: Duration = 4 * (PERSON_WAITS + self.node.config.network.timeout.0);
        tokio::select! {
            answer = tokio::time::timeout(patience, answer) => {
                Ok(answer.map_err(|_| Error::Refused("the host has not had its turn yet; try again later".into()))??)
            }
            fatal = self.failure() => Err(fatal),
            () = self.stopping() => Err(Error::Stopping),
        }
    }

    /// Why an answer is of no use as a source, if it is not.
    fn objection(&self, fetched: &Fetched) -> Result<Option<String>> {
        let (url, Some(document)) = (&fetched.job.hop.url, fetched.parsed.document()) else {
            return Ok(Some(fetched.cause()));
        };
        // Only now is it known to be a sitemap, or whose feed it is.
        let denial = self.node.denial_of_sitemap(url, document)?;
        let block = || self.node.store.publishers().block(urls::host_name(document.site_url.as_ref()?));
        Ok(denial.or_else(block).map(|denial| denial.to_string()))
    }

    async fn try_url(&self, url: &Url, asking: &Asking) -> Result<std::result::Result<Found, (String, Box<Fetched>)>> {
        let is_known =
            |url: &Url| self.node.store.get(&keys::url(url, asking.credentials.as_ref())).map(|id| id.is_some());
        let is_adding = asking.urgency == Urgency::FirstAdd;
        if is_adding && is_known(url)? {
            return Ok(Ok(Found::Known(url.clone())));
        }
        let fetched = self.inquire(url, Task::Inquiry, asking).await?;
        let hop = &fetched.job.hop;
        Ok(match self.objection(&fetched)? {
            Some(objection) => Err((objection, fetched)),
            None if is_adding && hop.permanent && is_known(&hop.url)? => Ok(Found::Known(hop.url.clone())),
            None => Ok(Found::Fetched(url.clone(), fetched)),
        })
    }

    /// The source at `url`, or the one that the page there leads to.
    async fn discover(&self, url: &Url, asking: &Asking) -> Result<Found> {
        let (objection, fetched) = match self.try_url(url, asking).await? {
            Ok(found) => return Ok(found),
            Err(refused) => refused,
        };
        let Parsed::NotASource(NotASource::Page { feeds, .. }) = &fetched.parsed else {
            return Err(Error::Refused(objection));
        };
        let (mut candidates, mut objection) = (feeds.clone(), format!("{objection}, and it names no feed"));
        let is_named_news = |url: &Url| ["news", "haber"].iter().any(|word| url.path().to_lowercase().contains(word));
        if feeds.is_empty() && url.path() == "/" {
            let (page, copy) = (&fetched.job.hop.url, self.node.robots_copy(&fetched.job.hop.url)?.unwrap_or_default());
            candidates = copy.rules.sitemaps.iter().filter_map(|link| urls::resolve(page, link)).collect();
            candidates.sort_by_key(|url| !is_named_news(url));
        }
        for candidate in candidates.into_iter().take(CANDIDATES) {
            let is_elsewhere = asking.credentials.is_some() && candidate.origin() != url.origin();
            if is_elsewhere {
                objection =
                    "the page names a feed on another origin, where credentials do not go; add that feed itself".into();
                continue;
            }
            match self.try_url(&candidate, asking).await? {
                Ok(Found::Fetched(_, fetched))
                    if feeds.is_empty()
                        && !is_named_news(&candidate)
                        && fetched.parsed.document().is_some_and(|d| !d.is_news_sitemap()) => {}
                Ok(found) => return Ok(found),
                Err((why, _)) => {
                    objection =
                        format!("the site names {}, but: {why}", urls::shown(&candidate, asking.credentials.is_some()))
                }
            }
        }
        Err(Error::Refused(objection))
    }

    /// Fetches at once and subscribes. `private` holds the lines of its credentials, if it is private.
    pub async fn add(
        &self,
        url: &str,
        private: Option<String>,
        tags: Vec<String>,
        by: Option<String>,
    ) -> Result<Added> {
        let (url, credentials) = match private {
            None => (public_url(url)?, None),
            Some(_) if !self.node.config.policy.private_sources => {
                return Err(Error::Refused("private sources are switched off (policy.private_sources)".into()));
            }
            Some(lines) => {
                let url = urls::typed(url).map_err(Error::Invalid)?;
                (urls::bare(url.clone()), Some(Credentials::read(&url, &lines).map_err(Error::Invalid)?))
            }
        };
        let (by, asking) = (checked_ref(by)?, Asking { urgency: Urgency::FirstAdd, credentials });
        let (url, fetched) = match self.discover(&url, &asking).await? {
            Found::Known(url) => (url, None),
            Found::Fetched(url, fetched) => (url, Some(fetched)),
        };
        let stored = self.writer.write(move |txn| {
            let Subscribed { source, is_new } =
                txn.subscribe(url, asking.credentials, &Listed { tags, ..Listed::default() }, &by)?;
            if let Some(denial) = source.stopped().filter(|denial| denial.rule == Rule::Publisher) {
                return Err(Error::Refused(denial.to_string()));
            } else if let Some(mut fetched) = fetched.filter(|_| is_new) {
                let next = txn.conclude_poll(source.id, &mut fetched)?;
                txn.followups.extend(next.map(|at| Followup::Due(source.id, at)));
            } else if source.state() == SourceState::Gone {
                txn.update_source(source.id, |txn, source| {
                    source.refresh(txn.now);
                    Ok(())
                })?;
            }
            Ok((source, is_new))
        });
        let (source, is_new) = stored.await?;
        if self.node.mode == Mode::Command {
            self.quiet().await?;
        }
        let (store, status) = (&self.node.store, if is_new { ImportStatus::Added } else { ImportStatus::Known });
        let entries = store.fingerprints(source.id)?.len();
        Ok(Added { source: store.get(&keys::source(source.id))?.unwrap_or(source).record(), status, entries })
    }

    /// Vets a feed, and stores no source or entry.
    pub async fn check(&self, url: &str) -> Result<Checked> {
        let url = public_url(url)?;
        let fetched =
            self.inquire(&url, Task::Inquiry, &Asking { urgency: Urgency::FirstAdd, credentials: None }).await?;
        let (last, mut error) = (&fetched.job.hop.url, self.objection(&fetched)?);
        if let (Some(error), Parsed::NotASource(NotASource::Page { feeds, .. })) = (&mut error, &fetched.parsed) {
            error.extend(feeds.first().map(|feed| format!("; it names the feed {feed}")));
        }
        let mut checked = Checked {
            url: url.to_string(),
            usable: error.is_none(),
            error,
            final_url: (*last != url).then(|| last.to_string()),
            robots: self.node.robots_copy(last)?.map(|copy| RobotsVerdict::of(&copy.rules, last)),
            ..Checked::default()
        };
        if let (Outcome::Answered(response), Some(document)) = (&fetched.outcome, fetched.parsed.document()) {
            let header = |name| response.head.bytes(name).map(|value| String::from_utf8_lossy(value).into_owned());
            (checked.etag, checked.last_modified) = (header("etag"), header("last-modified"));
            (checked.format, checked.title) = (Some(document.format.clone()), document.title.clone());
            checked.hub = document.hub.as_ref().map(Url::to_string);
            checked.repairs = document.repairs.iter().map(ToString::to_string).collect();
            let dates = || document.items.iter().filter_map(|item| item.date());
            (checked.entries, checked.newest) = (document.items.len(), dates().max());
            let span = checked.newest.zip(dates().min()).map(|(newest, oldest)| newest.since(oldest));
            checked.posts_per_day = span
                .filter(|span| !span.is_zero())
                .map(|span| (dates().count() - 1) as f64 / span.div_duration_f64(DAY));
        }
        Ok(checked)
    }

    /// A source's newest entries, from the store if it has any. Nothing is subscribed.
    pub async fn preview(&self, url: &str) -> Result<Vec<Entry>> {
        let store = &self.node.store;
        if let Some(source) = find(store, url)?.filter(|source| !source.is_private()) {
            let stored = self.entries(Some(source.id.to_string()), None, PREVIEW_ENTRIES).await?.items;
            if !stored.is_empty() {
                return Ok(stored);
            }
        }
        let url = public_url(url)?;
        if let Some(denial) = store.publishers().block(urls::host_name(&url)) {
            return Err(Error::Refused(denial.to_string()));
        }
        let (key, now, policy) = (digest(url.as_str()), self.node.clock.now(), self.node.config.policy_for(&url));
        if let Some((_, cached)) = store.get(&keys::preview(key))?.filter(|(until, _)| *until > now) {
            return cached.map_err(Error::Refused);
        }
        let last_request = || {
            store.get(&keys::host(&self.node.config.owner_of(&url))).map(|host| host.map(|host| host.state.pace.source))
        };
        let before = last_request()?.unwrap_or_default();
        let result = match self.discover(&url, &Asking { urgency: Urgency::Preview, credentials: None }).await {
            Ok(Found::Fetched(_, fetched)) => Ok(self.newest_of(*fetched, policy.store_content)),
            // A wait is no result, and the person was told when to try again.
            Err(Error::Refused(why)) if last_request()?.unwrap_or_default() > before => Err(why),
            other => return other.map(|_| Vec::new()),
        };
        let cached = (self.node.clock.now() + policy.interval.0, result.clone());
        let cache = self.writer.write(move |txn| {
            txn.set_timer(cached.0, Timer::ForgetPreview(key))?;
            txn.put(keys::preview(key), &cached)
        });
        cache.await?;
        result.map_err(Error::Refused)
    }

    fn newest_of(&self, fetched: Fetched, store_content: bool) -> Vec<Entry> {
        let (Parsed::Document(mut document, _), wall) = (fetched.parsed, self.node.clock.wall()) else {
            return Vec::new();
        };
        document.items.sort_by_key(|item| Reverse(item.date()));
        let entries = (1..).zip(document.items.into_iter().take(PREVIEW_ENTRIES)).map(|(number, item)| {
            let mut entry = Entry { first_seen: wall, ..item.into_entry(store_content) };
            entry.id.number = number;
            identity::hold_dates(&mut entry, wall);
            entry
        });
        entries.collect()
    }

    /// The RFC 9309 verdict for the bot, or for another `agent`. robots.txt is fetched if the copy has expired, which
    /// `fresh` makes it do.
    pub async fn robots(&self, url: &str, agent: Option<&str>, fresh: bool) -> Result<RobotsVerdict> {
        let url = public_url(url)?;
        if fresh {
            let url = url.clone();
            self.writer.write(move |txn| txn.expire_robots(url)).await?;
        }
        let fetched =
            self.inquire(&url, Task::Verdict, &Asking { urgency: Urgency::Preview, credentials: None }).await?;
        let copy = self.node.robots_copy(&url)?.filter(|copy| copy.expires_at > self.node.clock.now());
        let copy = copy.ok_or_else(|| Error::Refused(fetched.cause()))?;
        if let Some(error) = copy.error {
            return Err(Error::Refused(format!("robots.txt is unreachable until {}: {error}", copy.expires_at)));
        }
        let Some(agent) = agent else { return Ok(RobotsVerdict::of(&copy.rules, &url)) };
        let file = self.node.store.get(&keys::robots_file(&self.node.config.owner_of(&url), &urls::origin(&url)))?;
        Ok(RobotsVerdict::of(&Robots::parse(&file.unwrap_or_default(), agent), &url))
    }
}
