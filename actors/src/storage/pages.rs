//! Article pages: the queue of waiting ones, and the memory of those that were read or failed.

use kibar_core::model::job::{Job, Kind, Outcome, Task};
use kibar_core::model::records::{Entry, SourceKind};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::sources::page::{self, Attempts, FAILURE_REMEMBERED};
use kibar_core::sources::source::Source;
use kibar_core::urls;
use url::Url;

use super::txn::Txn;
use crate::error::Result;
use crate::messages::{Fetched, Parsed};
use crate::store::values::{Page, Timer};
use crate::store::{Read, keys};

/// More entries than this behind one page are all the same front page, and those past it go without.
const ENTRIES_PER_PAGE: usize = 1000;

fn page_of(entry: &Entry) -> Option<Url> {
    entry.url.as_ref()?.parse().ok()
}

impl Txn<'_> {
    /// The **page-once** rule, for a new entry. Returns whether a page that was read before has filled it.
    pub(super) fn want_page(&mut self, source: &Source, entry: &mut Entry) -> Result<bool> {
        let (config, kind) = (&self.node.config, source.kind.unwrap_or(SourceKind::Feed));
        // The table of the page's own host decides, since that is the host that would be asked.
        let Some(url) = page_of(entry) else { return Ok(false) };
        let Some(wanted) = page::wanted(entry, kind, &config.policy_for(&url)) else { return Ok(false) };
        let key = urls::page_key(&url);
        let (mut entries, attempts, rest) = match self.get(&keys::page(key))? {
            Some(Page::Read(facts)) => return Ok(facts.fill(entry, wanted)),
            Some(Page::Failed { until }) if until > self.now => return Ok(false),
            Some(Page::Waiting { entries, attempts, rest }) => (entries, attempts, rest),
            _ => {
                let job = Job::new(Task::Page(key), Kind::Page, url, Wait::new(self.now, Rule::Order));
                // A private source's pages are kept out of the journal too, and get none of its credentials.
                self.enqueue(&Job {
                    dated: entry.date(),
                    credentials: source.is_private().then(Default::default),
                    ..job
                })?;
                (Vec::new(), Attempts::default(), None)
            }
        };
        entries.extend((entries.len() < ENTRIES_PER_PAGE).then_some((entry.id, wanted)));
        self.put(keys::page(key), &Page::Waiting { entries, attempts, rest }).map(|()| false)
    }

    pub(super) fn conclude_page(&mut self, key: u64, fetched: &mut Fetched) -> Result<()> {
        let Some(Page::Waiting { entries, mut attempts, .. }) = self.get(&keys::page(key))? else { return Ok(()) };
        let (job, status) = (&fetched.job, fetched.status());
        let rest = match (&fetched.parsed, &fetched.outcome) {
            (Parsed::Page(facts), _) => {
                for (entry, wanted) in entries {
                    self.fill_entry(entry, |entry| facts.fill(entry, wanted))?;
                }
                let remembered = FAILURE_REMEMBERED.max(self.node.config.storage.keep.0);
                self.set_timer(self.now + remembered, Timer::ForgetPage(key))?;
                return self.put(keys::page(key), &Page::Read(facts.clone()));
            }
            (_, Outcome::Denied(denial)) => match denial.until.filter(|_| denial.rule == Rule::RobotsUnreachable) {
                Some(until) => Some(Wait::new(until, denial.rule)),
                None => {
                    self.delete(keys::page(key));
                    return Ok(());
                }
            },
            (_, outcome) if page::may_pass(outcome) => {
                attempts.retry(matches!(status, Some(429 | 503)), fetched.retry_after(), self.now, self.node.jitter())
            }
            _ => None,
        };
        let wait = rest.unwrap_or(Wait::new(self.now + FAILURE_REMEMBERED, Rule::PagePermanent));
        let host = fetched.host.as_deref().unwrap_or_default();
        let (url, error) = (job.shown_url(), fetched.cause());
        log::log!(self.node.trace_level(host), host, url, rule:% = wait.rule, until:% = wait.until, error; "page not read");
        if rest.is_none() {
            self.set_timer(wait.until, Timer::ForgetPage(key))?;
            return self.put(keys::page(key), &Page::Failed { until: wait.until });
        }
        // A page that has had no attempt yet keeps the age by which it is given up.
        let due = if fetched.trip.is_some() { wait } else { job.due };
        self.set_timer(wait.until, Timer::Retry(Box::new(Job { due, ..job.clone() })))?;
        self.put(keys::page(key), &Page::Waiting { entries, attempts, rest })
    }

    /// Forgets how a page ended, unless it is being asked for anew.
    pub(super) fn forget_page(&mut self, key: u64) -> Result<()> {
        if !matches!(self.get(&keys::page(key))?, Some(Page::Waiting { .. })) {
            self.delete(keys::page(key));
        }
        Ok(())
    }

    pub(super) fn forget_page_of(&mut self, entry: &Entry) -> Result<()> {
        page_of(entry).map_or(Ok(()), |url| self.forget_page(urls::page_key(&url)))
    }
}
