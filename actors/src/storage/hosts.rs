//! A host's stored state: its clock and backoff, its journal, and its robots.txt copies.

use std::time::Duration;

use kibar_core::model::job::Outcome;
use kibar_core::model::rule::Rule;
use kibar_core::politeness::host::backoff::Backoff;
use kibar_core::politeness::robots::{Robots, RobotsAnswer, RobotsCopy};
use kibar_core::time::days;
use kibar_core::urls;
use log::{info, log};
use url::Url;

use super::txn::Txn;
use crate::error::Result;
use crate::messages::{Fetched, Followup, Parsed, ToHost, Trip};
use crate::store::values::{HostRecord, Timer};
use crate::store::{Read, keys};

/// The journal is a ring of chunks, so it holds a host's latest 512 requests or a few more.
const JOURNAL_CHUNK: usize = 16;
const JOURNAL_CHUNKS: u64 = 32;
/// Longer than any wait that a host's state can hold.
const HOST_REMEMBERED: Duration = days(45);
/// Puts a reset state ahead of every older one that is still on its way to the store.
const VERSION_LEAP: u64 = 1 << 20;

impl Txn<'_> {
    pub(super) fn record_trip(&mut self, host: &str, trip: &Trip) -> Result<()> {
        let stored = self.get(&keys::host(host))?;
        if stored.is_none() {
            self.set_timer(self.now + 2 * HOST_REMEMBERED, Timer::ForgetHost(host.into()))?;
        }
        let mut record = stored.unwrap_or_default();
        if trip.state.version > record.state.version {
            let until = trip.state.backoff.troubled_until();
            if until > self.now && until != record.state.backoff.troubled_until() {
                self.put(keys::troubled_hosts().name(host), &until)?;
            }
            record.state = trip.state.clone();
        }
        record.tail.push(trip.sent.clone());
        if record.tail.len() >= JOURNAL_CHUNK {
            self.put(keys::journal(host).number(record.chunks % JOURNAL_CHUNKS), &std::mem::take(&mut record.tail))?;
            record.chunks += 1;
        }
        self.must_flush |= trip.is_refusal;
        self.put(keys::host(host), &record)
    }

    pub(super) fn conclude_robots(&mut self, url: Url, fetched: &mut Fetched) -> Result<()> {
        let (host, origin, config) = (self.node.config.owner_of(&url), urls::origin(&url), &self.node.config);
        let (answer, file) = match (std::mem::take(&mut fetched.parsed), &fetched.outcome) {
            (_, Outcome::Postponed(wait)) => {
                let hop = &fetched.job.hop;
                if hop.count > 0 && config.owner_of(&hop.url) == host {
                    let copy = self.get(&keys::robots(&host, &origin))?.unwrap_or_default();
                    self.put(keys::robots(&host, &origin), &RobotsCopy { resume: Some(hop.clone()), ..copy })?;
                }
                self.followups.push(Followup::Tell(host, ToHost::Robots(url, Err(*wait))));
                return Ok(());
            }
            (Parsed::Robots(rules, file), _) => (RobotsAnswer::Rules(rules), Some(file)),
            // A redirect that ends here went on too long, or nowhere.
            _ if matches!(fetched.status(), Some(..=428 | 430..500)) => {
                (RobotsAnswer::Rules(Robots::default()), Some(Vec::new()))
            }
            _ => (RobotsAnswer::Unreachable { cause: fetched.cause(), retry_after: fetched.retry_after() }, None),
        };
        let key = keys::robots(&host, &origin);
        let mut copy = self.get(&key)?.unwrap_or_default();
        let (had_failed, delay_before) = (copy.error.is_some(), copy.rules.crawl_delay);
        copy.agent = config.bot.name.to_string();
        copy.update(answer, &config.policy_for(&url), self.now, self.node.jitter());
        self.put(key, &copy)?;
        match file {
            Some(file) if file.is_empty() => self.delete(keys::robots_file(&host, &origin)),
            Some(file) => self.put(keys::robots_file(&host, &origin), &file)?,
            None => {}
        }

        let (name, origin, until) = (host.as_str(), origin.as_str(), copy.expires_at);
        let (group, crawl_delay) = (copy.rules.group, copy.rules.crawl_delay.map(|delay| delay.as_secs_f64()));
        if let Some(error) = copy.error.as_deref() {
            info!(host = name, origin, rule:% = Rule::RobotsUnreachable, until:%, error; "robots.txt unreachable");
        } else if had_failed {
            info!(host = name, origin, rule:% = Rule::RobotsUnreachable, until:%; "robots.txt recovered");
        } else if copy.rules.crawl_delay != delay_before {
            info!(host = name, origin, rule:% = Rule::CrawlDelay, until:%, group:%, crawl_delay; "robots.txt sets the pace");
        } else {
            log!(self.node.trace_level(name), host = name, origin, rule:% = Rule::RobotsCache, until:%, group:%, crawl_delay; "read robots.txt");
        }
        self.followups.push(Followup::Tell(host, ToHost::Robots(url, Ok(Box::new(copy)))));
        Ok(())
    }

    /// Ends the life of a good copy. The wait after a failed attempt is never shortened.
    pub fn expire_robots(&mut self, url: Url) -> Result<()> {
        let host = self.node.config.owner_of(&url);
        let key = keys::robots(&host, &urls::origin(&url));
        let Some(mut copy) = self.get(&key)?.filter(|copy| copy.error.is_none() && copy.expires_at > self.now) else {
            return Ok(());
        };
        copy.expires_at = self.now;
        self.put(key, &copy)?;
        self.followups.push(Followup::Tell(host, ToHost::Robots(url, Ok(Box::new(copy)))));
        Ok(())
    }

    /// Lifts a host's pause and slowdown.
    pub fn reset_host(&mut self, host: &str) -> Result<()> {
        let Some(mut record) = self.get(&keys::host(host))? else { return Ok(()) };
        record.state.backoff = Backoff::default();
        record.state.version += VERSION_LEAP;
        self.delete(keys::troubled_hosts().name(host));
        self.followups.push(Followup::Tell(host.into(), ToHost::Reset(record.state.version)));
        info!(host, rule:% = Rule::Refusal; "reset by the operator");
        self.put(keys::host(host), &record)
    }

    pub(super) fn forget_host_if_unused(&mut self, host: &str) -> Result<()> {
        let Some(HostRecord { state, .. }) = self.get(&keys::host(host))? else { return Ok(()) };
        if state.pace.any + HOST_REMEMBERED > self.now {
            return self.set_timer(self.now + 2 * HOST_REMEMBERED, Timer::ForgetHost(host.into()));
        }
        for (key, _) in self.all(&keys::robots_of(host))? {
            self.delete(keys::robots_file(host, key.names().nth(1).unwrap_or_default()));
            self.delete(key);
        }
        self.delete(keys::host(host));
        self.delete(keys::troubled_hosts().name(host));
        self.delete_all(&keys::journal(host))
    }
}
