//! The commands that only look.

use std::cmp::Reverse;
use std::time::Duration;

use kibar_core::model::ids::{Cursor, SourceId, StoryId};
use kibar_core::model::job::Sent;
use kibar_core::model::records::{Entry, SourceState, Story};
use kibar_core::sources::source::Source;
use kibar_core::time::Time;
use kibar_core::{text, urls};

use super::handle::Engine;
use super::lookup::require;
use super::views::{HostView, Paged, RobotsView, SourceView, Status};
use crate::error::{Error, Result};
use crate::node::{Mode, Node, locked};
use crate::stats::Stats;
use crate::store::values::Change;
use crate::store::{Export, Read, keys};

/// Which sources to list. All that is given must hold.
#[derive(Default)]
pub struct SourceFilter {
    pub state: Option<SourceState>,
    pub in_trouble: bool,
    pub host: Option<String>,
    pub tag: Option<String>,
    /// Part of the URL or the title.
    pub search: Option<String>,
}

fn position<T: std::str::FromStr>(after: Option<String>) -> Result<Option<T>> {
    after
        .map(|after| after.parse().map_err(|_| Error::Invalid("`after` is not the `next` of an earlier page".into())))
        .transpose()
}

/// Up to `limit` items, each given with the position after it.
fn page<T>(found: impl Iterator<Item = Result<Option<(String, T)>>>, limit: usize) -> Result<Paged<T>> {
    let mut found = found.filter_map(Result::transpose).take(limit + 1).collect::<Result<Vec<_>>>()?;
    let has_more = found.drain(limit.min(found.len())..).count() > 0;
    let next = found.last().filter(|_| has_more).map(|(position, _)| position.clone());
    Ok(Paged { items: found.into_iter().map(|(_, item)| item).collect(), next })
}

fn host_view(node: &Node, name: &str) -> Result<HostView> {
    let (record, now) = (node.store.get(&keys::host(name))?, node.clock.now());
    let state = record.map(|record| record.state).unwrap_or_default();
    let robots = node.store.all(&keys::robots_of(name))?.into_iter().map(|(key, copy)| RobotsView {
        origin: key.names().nth(1).unwrap_or_default().into(),
        group: copy.rules.group,
        crawl_delay: copy.rules.crawl_delay.map(|delay| delay.as_secs_f64()),
        read_at: copy.read_at,
        expires_at: copy.expires_at,
        error: copy.error,
    });
    let (robots, pause) = (Vec::from_iter(robots), Some(state.backoff.pause()).filter(|pause| pause.until > now));
    let in_memory = locked(&node.queued).get(name).copied().unwrap_or_default();
    Ok(HostView {
        host: name.into(),
        paused_until: pause.map(|pause| pause.until),
        rule: pause.map(|pause| pause.rule),
        pages_paused_until: state.backoff.pages.paused_until.if_after(now),
        slowdown: state.backoff.host.slowdown(now),
        crawl_delay: robots.iter().filter_map(|robots| robots.crawl_delay).reduce(f64::max),
        queued: in_memory + node.store.count(&keys::queues().name(name)),
        last_request: state.pace.any.if_after(Time::default()),
        robots,
    })
}

impl Engine {
    /// The name of the actor that owns a host, as a person typed it.
    pub(super) fn owner(&self, host: &str) -> Result<String> {
        Ok(self.node.config.owner(&urls::typed_host(host).map_err(Error::Invalid)?))
    }

    pub async fn sources(
        &self,
        filter: SourceFilter,
        after: Option<String>,
        limit: usize,
    ) -> Result<Paged<SourceView>> {
        let start = position::<SourceId>(after)?.map_or(0, |id| id.number.saturating_add(1));
        let owner = filter.host.as_deref().map(|host| self.owner(host)).transpose()?;
        let search = filter.search.as_deref().map(text::fold);
        self.read(move |node| {
            let (store, publishers) = (&node.store, node.store.publishers());
            let sources: Box<dyn Iterator<Item = Result<Option<Source>>>> = if let Some(owner) = &owner {
                let ids = store.sources_near(owner)?.split_off(&SourceId { number: start });
                Box::new(ids.into_iter().map(|id| store.get(&keys::source(id))))
            } else if filter.in_trouble || filter.state.is_some_and(SourceState::is_trouble) {
                Box::new(
                    store.scan_from(&keys::troubled_sources().number(start)).map(|id| store.get(&keys::source(id?.1))),
                )
            } else {
                Box::new(store.scan_from(&keys::sources().number(start)).map(|source| Ok(Some(source?.1))))
            };
            let is_wanted = |source: &Source| {
                let mentions = |words: &String| {
                    [Some(source.shown_url()), source.title.clone()]
                        .iter()
                        .flatten()
                        .any(|text| text::fold(text).contains(words))
                };
                filter.state.is_none_or(|state| source.state() == state)
                    && (!filter.in_trouble || source.state().is_trouble())
                    && owner.as_ref().is_none_or(|owner| urls::fits(urls::host_name(&source.url), owner))
                    && filter.tag.as_ref().is_none_or(|tag| source.tags.contains(tag))
                    && search.as_ref().is_none_or(mentions)
            };
            page(
                sources.map(|source| {
                    Ok(source?.filter(is_wanted).map(|s| (s.id.to_string(), SourceView::of(&s, &publishers))))
                }),
                limit,
            )
        })
        .await
    }

    /// The hosts that have been sent something, or only those that are paused or slowed.
    pub async fn hosts(&self, in_trouble: bool, after: Option<String>, limit: usize) -> Result<Paged<HostView>> {
        self.read(move |node| {
            let (after, now) = (after.unwrap_or_default(), node.clock.now());
            let names: Box<dyn Iterator<Item = Result<Option<String>>>> = if in_trouble {
                let troubled = node.store.scan_from(&keys::troubled_hosts().name(&after));
                Box::new(
                    troubled.map(|host| {
                        host.map(|(key, until)| key.names().next().filter(|_| until > now).map(String::from))
                    }),
                )
            } else {
                Box::new(
                    node.store.scan_from(&keys::host(&after)).map(|host| Ok(host?.0.names().next().map(String::from))),
                )
            };
            let view = |name: String| host_view(node, &name).map(|view| (name, view));
            page(names.map(|name| name?.filter(|name| *name != after).map(view).transpose()), limit)
        })
        .await
    }

    pub async fn host(&self, host: &str) -> Result<HostView> {
        let name = self.owner(host)?;
        self.read(move |node| host_view(node, &name)).await
    }

    /// A host's journal, oldest first.
    pub fn requests(&self, host: &str, within: Option<Duration>) -> Result<Vec<Sent>> {
        let (store, name) = (&self.node.store, self.owner(host)?);
        let mut sent = store.get(&keys::host(&name))?.unwrap_or_default().tail;
        sent.extend(store.all(&keys::journal(&name))?.into_iter().flat_map(|(_, chunk)| chunk));
        sent.retain(|sent| within.is_none_or(|within| sent.at + within >= self.node.clock.wall()));
        sent.sort_by_key(|sent| sent.at);
        sent.dedup();
        Ok(sent)
    }

    /// One source's entries with the newest first, or all entries with the latest change first.
    pub async fn entries(&self, source: Option<String>, after: Option<String>, limit: usize) -> Result<Paged<Entry>> {
        let after = position::<u64>(after)?;
        self.read(move |node| {
            let store = &node.store;
            let Some(source) = source else {
                let entries = store.changes_before(after.unwrap_or(u64::MAX)).map(|change| match change? {
                    (seq, Change::Entry(entry)) => Ok(Some((seq.to_string(), *entry))),
                    _ => Ok(None),
                });
                return page(entries, limit);
            };
            let mut known = store.fingerprints(require(store, &source)?.id)?;
            known.sort_by_key(|known| Reverse((known.date, known.number)));
            let start = after.map_or(0, |after| {
                known.iter().position(|known| known.number == after).map_or(known.len(), |at| at + 1)
            });
            page(
                known[start..]
                    .iter()
                    .map(|known| Ok(store.entry(known.seq)?.map(|entry| (known.number.to_string(), entry)))),
                limit,
            )
        })
        .await
    }

    /// The newest first.
    pub async fn stories(&self, min_sites: usize, after: Option<String>, limit: usize) -> Result<Paged<Story>> {
        let before = position::<StoryId>(after)?.map_or(u64::MAX, |id| id.number);
        self.read(move |node| {
            let stories = node.store.scan_before(&keys::stories().number(before)).map(|mark| {
                match node.store.change(mark?.1.seq)? {
                    Some(Change::Story(story)) if story.sources.len() >= min_sites => {
                        Ok(Some((story.id.to_string(), story)))
                    }
                    _ => Ok(None),
                }
            });
            page(stories, limit)
        })
        .await
    }

    pub fn stats(&self) -> Stats {
        locked(&self.node.stats).clone()
    }

    pub async fn status(&self) -> Result<Status> {
        let (stats, running) = (self.stats(), self.node.mode != Mode::Command);
        let problem = self.disk_problem().or_else(|| stats.is_offline.then(|| "no host can be reached".into()));
        self.read(move |node| {
            let (meta, now, mut paused_hosts) = (node.store.meta(), node.clock.now(), 0);
            for host in node.store.scan(&keys::troubled_hosts()) {
                let (key, until) = host?;
                let record = key.names().next().filter(|_| until > now).map(|name| node.store.get(&keys::host(name)));
                paused_hosts += usize::from(
                    record.transpose()?.flatten().is_some_and(|record| record.state.backoff.pause().until > now),
                );
            }
            Ok(Status {
                running,
                paused_hosts,
                problem,
                store_bytes: node.store.bytes_on_disk(),
                seq: meta.seq,
                counts: meta.counts,
                started: running.then(|| node.clock.began()),
                requests: stats.request_count(),
                in_flight: stats.in_flight,
                queued: stats.queued,
                lag_seconds: stats.minutes.back().map_or(0.0, |minute| minute.lag),
            })
        })
        .await
    }

    /// The records changed after `since`. Reading it blocks on the disk.
    pub async fn export(&self, since: Option<Cursor>, limit: Option<usize>) -> Result<Export> {
        self.read(move |node| Export::new(node.store.clone(), since, limit)).await
    }

    /// Waits until there is a change after `since`, or the node stops.
    pub async fn changed(&self, since: Option<Cursor>) {
        let mut meta = self.node.store.watch();
        // A cursor that is not valid here is not waited on, so that its error comes at once.
        let has_news = |meta: &crate::store::values::Meta| {
            since.map_or(meta.seq > 0, |since| (since.epoch, since.seq) != (meta.epoch, meta.seq))
        };
        tokio::select! {
            _ = meta.wait_for(has_news) => {}
            () = self.stopping() => {}
        }
    }
}
