//! What is remembered of a sitemap: its undated URLs, and the children of an index.

use std::collections::{BTreeMap, HashSet};

use kibar_core::http::Validators;
use kibar_core::limits::REMEMBERED_URLS;
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::{Job, Kind, Outcome, Task};
use kibar_core::model::records::SourceKind;
use kibar_core::model::rule::{Denial, Rule, Wait};
use kibar_core::parse::ParsedItem;
use kibar_core::politeness::host::backoff::LONGEST_RETRY_AFTER;
use kibar_core::sources::sitemap::{self, Child};
use kibar_core::sources::source::{SOURCE_BACKOFF, Source};
use kibar_core::text::digest;
use kibar_core::time::Time;
use url::Url;

use super::entries::{Intake, Listing};
use super::txn::Txn;
use crate::error::Result;
use crate::messages::{Fetched, Parsed};
use crate::store::{Read, keys};

/// The remembered digests are spread over this many values, so that a new URL rewrites few of them.
const BUCKETS: u64 = 16;

impl Txn<'_> {
    fn window_start(&self, source: &Source) -> Time {
        sitemap::window_start(source.last_good_poll, &self.node.config.policy, self.wall)
    }

    /// Takes in the document at a sitemap source's own URL.
    pub(super) fn take_in_sitemap(
        &mut self,
        source: &mut Source,
        items: Vec<ParsedItem>,
        children: Vec<(Url, Option<Time>)>,
        listing: Listing,
    ) -> Result<Intake> {
        let (is_archive, window_start) = (source.last_good_poll.is_none(), self.window_start(source));
        let listed = self.list_children(source, children, is_archive, window_start)?;
        if listing.is_whole {
            self.drop_children(source, &listed)?;
        }
        self.ask_children(source)?;
        self.take_in_urls(source, items, listing, is_archive, window_start)
    }

    fn take_in_urls(
        &mut self,
        source: &mut Source,
        items: Vec<ParsedItem>,
        listing: Listing,
        is_archive: bool,
        window_start: Time,
    ) -> Result<Intake> {
        let undated = items.iter().filter(|item| item.date().is_none()).map(|item| item.keys.link);
        // Later ones are known by their entries, and one that this poll has no room for must stay new.
        let appeared = self.unremembered(source.id, undated, is_archive)?;
        let admits = |item: &ParsedItem| {
            sitemap::admits(item.date(), window_start, !is_archive && appeared.contains(&item.keys.link))
        };
        self.take_in(source, items, listing, admits)
    }

    /// The digests that are new, which it then keeps if it is to `remember`. To a full memory none is new.
    fn unremembered(
        &mut self,
        source: SourceId,
        digests: impl Iterator<Item = u64>,
        remember: bool,
    ) -> Result<HashSet<u64>> {
        let (mut buckets, mut appeared) = (BTreeMap::<u64, Vec<u64>>::new(), HashSet::new());
        digests.for_each(|digest| buckets.entry(digest % BUCKETS).or_default().push(digest));
        for (bucket, mut digests) in buckets {
            let key = keys::remembered(source).number(bucket);
            let mut remembered = self.get(&key)?.unwrap_or_default();
            digests.retain(|digest| remembered.binary_search(digest).is_err());
            digests.retain(|_| remembered.len() < REMEMBERED_URLS / BUCKETS as usize);
            appeared.extend(&digests);
            if remember && !digests.is_empty() {
                remembered.extend(digests);
                remembered.sort_unstable();
                self.put(key, &remembered)?;
            }
        }
        Ok(appeared)
    }

    /// Keeps a record of each listed child that is recent, and returns the keys of all.
    fn list_children(
        &mut self,
        source: &Source,
        children: Vec<(Url, Option<Time>)>,
        is_archive: bool,
        window_start: Time,
    ) -> Result<HashSet<u64>> {
        let listed: HashSet<u64> = children.iter().map(|(url, _)| digest(url.as_str())).collect();
        let appeared = self.unremembered(source.id, listed.iter().copied(), true)?;
        for (url, modified) in children.into_iter().filter(|(url, _)| *url != source.url) {
            let key = digest(url.as_str());
            let stored = self.get(&keys::children(source.id).number(key))?;
            let is_archive = is_archive || !appeared.contains(&key);
            let child = Child {
                modified,
                ..stored.clone().unwrap_or_else(|| Child::new(url, modified, is_archive, window_start))
            };
            if stored.as_ref() != Some(&child) && (stored.is_some() || child.is_recent(window_start)) {
                self.put(keys::children(source.id).number(key), &child)?;
                if stored.is_none() {
                    self.put(keys::indexes_of(key).number(source.id.number), &source.id)?;
                }
            }
        }
        Ok(listed)
    }

    /// Forgets the children that the index no longer lists.
    fn drop_children(&mut self, source: &mut Source, listed: &HashSet<u64>) -> Result<()> {
        let going = self.forget_children(source.id, |key| !listed.contains(&key))?;
        if going.is_empty() { Ok(()) } else { self.unlist(source, |document| going.contains(&document)) }
    }

    /// Returns the keys of those that went.
    pub(super) fn forget_children(&mut self, index: SourceId, goes: impl Fn(u64) -> bool) -> Result<HashSet<u64>> {
        let stored = self.all(&keys::children(index))?.into_iter().map(|(_, child)| digest(child.url.as_str()));
        let going: HashSet<u64> = stored.filter(|key| goes(*key)).collect();
        for &key in &going {
            self.delete(keys::children(index).number(key));
            self.delete(keys::indexes_of(key).number(index.number));
        }
        Ok(going)
    }

    /// Queues the children that this poll reads. An index that is itself unchanged still has them read.
    pub(super) fn ask_children(&mut self, source: &Source) -> Result<()> {
        if source.kind != Some(SourceKind::Sitemap) {
            return Ok(());
        }
        let window_start = self.window_start(source);
        let children = self.all(&keys::children(source.id))?.into_iter().map(|(_, child)| child);
        let mut children = children.filter(|child| child.is_recent(window_start)).collect();
        sitemap::children_to_read(&mut children, self.now);
        for (place, child) in (0..).zip(children) {
            let task = Task::Child(source.id, digest(child.url.as_str()));
            let mut job = Job::new(task, Kind::Sitemap, child.url.clone(), Wait::new(self.now, Rule::Sitemaps));
            job.hop.at_home = child.url.origin() == source.url.origin();
            let dated = self.now + std::time::Duration::from_micros(place);
            self.enqueue(&Job { dated, credentials: source.credentials.clone(), ..job })?;
            self.put(
                keys::children(source.id).number(digest(child.url.as_str())),
                &Child { is_queued: true, ..child },
            )?;
        }
        Ok(())
    }

    pub(super) fn conclude_child(&mut self, id: SourceId, key: u64, fetched: &mut Fetched) -> Result<()> {
        let (Some(before), Some(mut child)) =
            (self.get(&keys::source(id))?, self.get(&keys::children(id).number(key))?)
        else {
            return Ok(());
        };
        let (mut source, mut intake) = (before.clone(), None);
        let window_start = self.window_start(&source).min(child.covered_until);
        (child.last_asked, child.is_queued) = (self.now, false);
        let (host, url) = (fetched.host.as_deref(), fetched.job.shown_url());
        match (fetched.cause_if_bad(), &fetched.outcome) {
            _ if source.stopped().is_some() => {}
            (_, Outcome::Denied(Denial { rule, reason, until })) => {
                child.not_before = until.unwrap_or_default();
                if child.error.replace(reason.clone()).as_ref() != Some(reason) {
                    let until = until.map(|until| until.to_string());
                    log::info!(host, source:% = id, url, rule:%, until, error = reason.as_str(); "child sitemap blocked");
                }
            }
            (None, Outcome::Answered(response)) => {
                (child.failures, child.error, child.covered_until) = (0, None, self.wall);
                match std::mem::take(&mut fetched.parsed) {
                    // An index within an index is against the protocol, and its children are left alone.
                    Parsed::Document(document, digest) => {
                        child.validators = Validators::of(&response.head, digest);
                        let listing = Listing { document: key, is_whole: !document.is_partial() };
                        let is_archive = std::mem::take(&mut child.is_archive);
                        source.title = source.title.take().or(document.title);
                        intake =
                            Some(self.take_in_urls(&mut source, document.items, listing, is_archive, window_start)?);
                    }
                    _ => child.validators.refresh(&response.head),
                }
            }
            (error, _) => {
                child.failures += 1;
                let asked = fetched.retry_after().unwrap_or_default().min(LONGEST_RETRY_AFTER);
                child.not_before =
                    self.now + self.node.jitter().stretch(SOURCE_BACKOFF.step(child.failures).max(asked));
                let until = child.not_before;
                log::info!(host, source:% = id, url, rule:% = Rule::SourceBackoff, until:%, error; "child sitemap failing");
                child.error = error;
            }
        }
        self.put(keys::children(id).number(key), &child)?;
        let Some(intake) = intake else { return Ok(()) };
        self.save_source(Some(&before), &mut source)?;
        self.write_intake(&source, intake)
    }
}
